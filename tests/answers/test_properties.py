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


QUESTIONS = ["", "How much is it?", "What did the report find?"]
UNITS = ["mg", "g", "ms", "m", "s", "mW", "MW", "km", "days", "business days", "%", "€", "pens"]
QUALIFIED = [
    "at least {}", "at most {}", "about {}", "not {}", "up to {}", "{} or more", "{} increase",
    "{} decrease", "{} per year", "{} per month", "{} (before tax)", "{} east", "{} too few",
]  # fmt: skip
amounts = st.builds("{} {}".format, st.integers(1, 10**6), st.sampled_from(UNITS))
forms = st.sampled_from(
    ["The answer is {}.", "Answer: **{}**", "<answer>{}</answer>", r"\boxed{{{}}}"]
)


def two_of(values):
    return st.lists(st.sampled_from(values), min_size=2, max_size=2, unique=True)


def are_one_vote(reader, form, *answers):
    votes = [reader.extract(form.format(answer)) for answer in answers]
    return None not in votes and reader.same(*votes)


@pytest.mark.parametrize("kind", ["auto", "number", "math", "text"])
@seeded
@given(st.sampled_from(QUESTIONS), forms, amounts, two_of(["{}", *QUALIFIED]))
def test_a_qualifier_keeps_answers_apart(kind, question, form, amount, qualifiers):
    reader = reader_for(kind, question)
    assert are_one_vote(reader, form, amount, amount)
    assert not are_one_vote(reader, form, *(wording.format(amount) for wording in qualifiers))


@pytest.mark.parametrize("kind", ["auto", "number", "math", "text"])
@seeded
@given(st.sampled_from(QUESTIONS), forms, st.integers(0, 10**6), two_of(UNITS))
def test_a_unit_keeps_answers_apart(kind, question, form, number, units):
    answers = [f"{number} {unit}" for unit in units]
    assert not are_one_vote(reader_for(kind, question), form, *answers)


PARTS = ["INV-0042", "not", "refund", "Oslo", "v2", "17", "kg", "3.10", "and", "late", "a_b", "5%"]


@pytest.mark.parametrize("kind", ["auto", "text"])
@seeded
@given(st.sampled_from(QUESTIONS), forms, st.lists(st.sampled_from(PARTS), min_size=2, max_size=5))
def test_a_vote_is_never_a_piece_of_what_was_stated(kind, question, form, parts):
    said = " ".join(parts)
    assert reader_for(kind, question).extract(form.format(said)) in (said, None)


ANSWERS = [
    "29", "29 pencils", "29 pens", "29 Pencils", "$29", "x = 29", "30", "30 cm", "30 centimetres",
    "30 cm east", "Oslo", "oslo", "`oslo`", "unknown", "I don't know", "1, 2", "2, 1",
]  # fmt: skip


@pytest.mark.parametrize("kind", ["auto", "number", "math"])
@seeded
@given(answers=st.lists(st.sampled_from(ANSWERS), max_size=7), data=st.data())
def test_groups_and_their_names_do_not_depend_on_order(kind, answers, data):
    groupings = [reader_for(kind).grouping(), reader_for(kind).grouping()]
    for answer, other in zip(answers, data.draw(st.permutations(answers)), strict=True):
        groupings[0].add(answer)
        groupings[1].add(other)
    assert groupings[0].names == groupings[1].names
