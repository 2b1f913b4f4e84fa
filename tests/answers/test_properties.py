from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from suffice.answers import KINDS, extract_answer, reader_for

PIECES = [
    *"0179.,-+/^=%$*(){}[]<>|_:?\"' \n\\xAeé²√−٣\x00", "\\boxed{", "\\frac{", "\\text{", "\\pm",
    "\\cup", "\\overline{", "\\approx", "Answer: ", "the answer is ", "#### ", " or ", " and ",
    " is ", "yes", "no", "one", " cm", "million", "</think>", '{"a":', "```", "9" * 400,
]  # fmt: skip
replies = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.mark.parametrize("kind", [*KINDS, {}])
@seeded
@given(lead=st.sampled_from(["", "Answer: ", "\\boxed{"]), reply=replies)
def test_any_reply_gives_text_with_a_key_or_no_vote(kind, lead, reply):
    reader = reader_for(kind)
    answer = reader.extract(lead + reply + "}" * ("{" in lead))
    assert answer is None or answer.strip()
    assert reader.same(answer or reply, answer or reply)


@pytest.mark.parametrize("kind", KINDS)
@seeded
@given(thought=replies, reply=replies)
def test_reasoning_changes_nothing(kind, thought, reply):
    assert extract_answer(f"<think>{thought}</think>{reply}", kind) == extract_answer(reply, kind)


@pytest.mark.parametrize("kind", ["auto", "number", "math"])
@seeded
@given(top=st.integers(-(10**30), 10**30), bottom=st.integers(1, 10**6))
def test_every_spelling_of_a_number_gives_the_same_exact_text(kind, top, bottom):
    spellings = [rf"\boxed{{\frac{{{top}}}{{{bottom}}}}}", f"Answer: {3 * top:,}/{3 * bottom}."]
    (answer,) = {extract_answer(spelling, kind) for spelling in spellings}
    assert Fraction(answer) == Fraction(top, bottom)
    assert extract_answer(f"The answer is {answer}.", kind) == answer
