"""The bounds on text, against a real tokenizer and the ways that mock servers count."""

import random
from string import ascii_lowercase

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from suffice._tokens import TokenRange, count_text
from tests.tokens.texts import WRITTEN, corpus

TEXTS = corpus(seed=1, sizes=[40, 300, 3000])
ENGLISH = " ".join(WRITTEN["English"]) + " "
PIECES = [
    " ",
    "  ",
    "\n",
    "\t",
    "\x1c",
    "\xa0",
    "\u2003",
    "\u3000",
    "’",
    "\ud800",
    " the",
    "é",
    "7",
]
ANY_TEXT = st.lists(st.sampled_from(PIECES) | st.text(st.characters())).map("".join)


@pytest.fixture(scope="module")
def real():
    tokenizer = Tokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


@pytest.mark.parametrize("kind", TEXTS)
def test_the_real_count_is_within_the_bounds(real, kind):
    for text in TEXTS[kind]:
        least, _, most = count_text(text)
        assert least <= real(text) <= most


def test_english_is_bounded_closely(real):
    text = ENGLISH * 10
    least, likely, most = count_text(text)
    assert most <= 1.6 * real(text)
    assert likely == pytest.approx(real(text), rel=0.1)
    assert least >= 0.7 * real(text)


def test_common_words_do_not_vouch_for_random_ones_between_them(real):
    rng = random.Random(0)
    words = (ENGLISH * 5).split()
    text = " ".join(
        rng.choice([word, "".join(rng.choices(ascii_lowercase, k=4))]) for word in words
    )
    assert real(text) <= count_text(text).most


def test_code_is_estimated_well(real):
    text = "".join(TEXTS["Python code"])
    assert count_text(text).likely == pytest.approx(real(text), rel=0.25)


@given(ANY_TEXT, st.sampled_from([1, 1, 50]))
def test_any_text_has_ordered_bounds_that_hold_for_mocks(piece, times):
    text = piece * times
    size = len(text.encode("utf-8", "surrogatepass"))
    least, likely, most = count_text(text)
    assert 0 <= least <= likely <= most <= size
    for mock in (size // 4, -(-size // 4), len(text) // 4, len(text.split())):
        assert least <= mock <= most


@pytest.mark.parametrize("record", [512, 1024, 2048, 4096])
def test_a_sample_does_not_fall_in_time_with_records(real, record):
    piece = (WRITTEN["English"][1] * 5)[: record // 2] + "7" * (record // 2)
    least, _, most = count_text(piece * 2048)
    assert least <= len(piece.split()) * 2048
    assert real(piece) * 2048 <= most


def test_a_huge_mixed_text_is_bounded(real):
    parts = [ENGLISH, *(TEXTS[kind][-1] + " " for kind in ("digits", "coined words", "Thai"))]
    costs = {part: real(part) for part in parts}
    chosen = random.Random(0).choices(parts, [20, 2, 2, 1], k=2000)
    least, _, most = count_text("".join(chosen))
    assert least <= sum(costs[part] for part in chosen) <= most


def test_huge_english_stays_closely_bounded(real):
    assert count_text(ENGLISH * 4000).most <= 1.6 * real(ENGLISH) * 4000


def test_ranges_sum_by_field():
    assert TokenRange.total([TokenRange(1, 2, 3), TokenRange(10, 20, 30)]) == (11, 22, 33)
    assert TokenRange.total([]) == count_text("") == (0, 0, 0)
