"""Bounds on a text's tokens, without a tokenizer.

No byte-level tokenizer makes more than one token of a byte, so `most` starts from the UTF-8
bytes. Digits, capitals, punctuation, line breaks and everything outside ASCII stay at that full
price, because some chat model's tokenizer comes close to it for each. Only three things are
cheaper. A space before a letter is free, since it joins the word. A space between two spaces
costs a quarter. A small letter that continues a word costs a fraction of a token.

That fraction depends on the language. Every vocabulary holds most English words whole, but cuts
Finnish or made-up words every two letters or so. The text is therefore read in short windows, and
a window counts as English so far as it holds different words from a list of very common ones.
Two surcharges catch the names, jargon and random strings within English: one for each third
consonant in a row, and one for each letter past a word's fifth. A last allowance, which grows
as the square root of the letters, covers the bad luck that a short text can have.

`likely` weighs the same counts to match OpenAI's o200k tokenizer. `least` is a little under the
number of words, since tokenizers do not join words across a space. A text over 256 KB is judged
by a sample of that size, with a further margin.

This is a tested bound and not a proof. It is held to the tokenizers of chat models, which
benchmarks/token_bound.py measures. It is thinnest where half the words of an English text are
short made-up ones, and a tokenizer that expands characters first (NFKC) can exceed even the bytes.
Claude's tokenizer from 4.7 on is not public. It is reported to make up to 1.47 times the tokens of
the one before it, which can be more than the headroom here.
"""

import math
import re
import string
from collections.abc import Iterable
from typing import NamedTuple


class TokenRange(NamedTuple):
    """What a text comes to, without the tokens that a chat template adds."""

    least: int
    likely: int
    most: int

    @classmethod
    def total(cls, ranges: Iterable["TokenRange"]) -> "TokenRange":
        """The sum of each field. A tuple's `+` would join them instead."""
        return cls(*map(sum, zip((0, 0, 0), *ranges, strict=True)))


# Words that other languages also use often, such as "in", "is", "was" and "to", are left out.
_COMMON_WORDS = b"""
    the of and that it with his they be this have from or one had by but not what were when your
    can said there use each which she how their if other about out many then them these some would
    make like him into time has look two more could people than first been who its now find did
    get made may you are for should must any only such does because between after before where
    while those our just very most same both through without under why know think good new way
    own here being used using following given number much every never always shall
    The This That It If What When You They She How There These But And Which
"""
_ENGLISH = frozenset(_COMMON_WORDS.split())
_WINDOW = 256
_MAX_WINDOWS = 32
_BYTES_PER_COMMON_WORD = 36

_MAX_READ = 262_144
"""A longer text is judged by pieces from all over it, this many bytes in all."""
_PIECE = 512


def _marker(members: Iterable[int]) -> bytes:
    chosen = set(members)
    return bytes(b"01"[byte in chosen] for byte in range(256))


_SMALL = _marker(string.ascii_lowercase.encode())
_LETTER = _marker(string.ascii_letters.encode())
_CONSONANT = _marker(b"bcdfghjklmnpqrstvwxzBCDFGHJKLMNPQRSTVWXZ")
_DIGIT = _marker(string.digits.encode())
_SPACE = _marker(b" ")
_NEWLINE = _marker(b"\n")
_ASCII = bytes(range(128))
# Curly quotes and the long dash are one token each, like their ASCII forms.
_TYPOGRAPHY = re.compile("’|“|”|—".encode())
# A character's likely tokens, by its first byte: alphabets, then CJK and symbols, then emoji.
_SCRIPTS = [
    (each, bytes(byte for byte in range(256) if not first <= byte <= last))
    for each, first, last in [(0.37, 0xC2, 0xE0), (0.8, 0xE1, 0xEF), (2.3, 0xF0, 0xF4)]
]
# These bytes begin letters of other scripts, and never one of Unicode's spaces.
_OTHER_LETTER = _marker([*range(0xC3, 0xE1), *range(0xE4, 0xF5)])


def count_text(text: str) -> TokenRange:
    """Bounds on the tokens of `text`, and an estimate. `most` never exceeds its UTF-8 bytes."""
    data = text.encode("utf-8", "surrogatepass")
    size = len(data)
    if size <= _MAX_READ:
        least, likely, most = _weigh(data)
    else:
        read = b"".join(_spread(data, _PIECE, _MAX_READ // _PIECE))
        least, likely, most = (tokens * size / len(read) for tokens in _weigh(read))
        # The pieces may be a little unlike the rest.
        least, most = least * 0.9, most * 1.05
    # Mock servers count four bytes or four characters to a token.
    upper = min(size, math.ceil(max(most, size / 4)))
    lower = min(int(least), len(text) // 4)
    return TokenRange(lower, min(upper, max(lower, math.ceil(likely))), upper)


def _weigh(data: bytes) -> tuple[float, float, float]:
    """The least, likely and most tokens, before rounding."""
    if not data:
        return 0, 0, 0
    plain = data.isascii()
    if not plain:
        data = _TYPOGRAPHY.sub(b"'", data)

    # A mask has one bit for each byte, so `mask >> 1` marks the bytes that follow its own.
    small = int(data.translate(_SMALL), 2)
    letter = int(data.translate(_LETTER), 2)
    consonant = int(data.translate(_CONSONANT), 2)
    digit = int(data.translate(_DIGIT), 2)
    space = int(data.translate(_SPACE), 2)
    gap = space | int(data.translate(_NEWLINE), 2) if b"\n" in data else space
    script = 0 if plain else int(data.translate(_OTHER_LETTER), 2)

    continuing = small & letter >> 1
    twice = continuing & continuing >> 1
    inner = continuing.bit_count()
    late = (twice & twice >> 2 & continuing >> 4).bit_count()
    clusters = (continuing & consonant & consonant >> 1 & consonant >> 2).bit_count()
    # English has under 4 clusters in 100 letters. More are a sign of random words among it.
    suspect = 3 * max(0, clusters - 0.04 * inner)
    foreign = min(inner, inner * (1 - _english_share(data)) + suspect)
    joined = (letter & space >> 1).bit_count()
    padding = (space & space >> 1 & space << 1).bit_count()
    most = (
        (len(data) - inner - joined - padding)
        + 0.25 * padding
        + 0.05 * inner
        + 0.45 * foreign
        + 0.5 * late
        + 0.6 * clusters
        + math.sqrt(inner)
    )
    least = 0.9 * ((letter | digit | script) & gap >> 1).bit_count()

    beyond = b"" if plain else data.translate(None, _ASCII)
    marks = len(data) - len(beyond) - (letter | digit | space).bit_count()
    likely = (
        (letter & ~(letter >> 1)).bit_count()  # Words.
        + 0.12 * (foreign + late)
        + 0.7 * clusters
        + 0.35 * (letter & ~small & letter >> 1).bit_count()  # Capitals within a word.
        + (digit & ~(digit >> 1)).bit_count()  # Numbers.
        + 0.3 * digit.bit_count()
        + 0.35 * marks
        + sum(each * len(beyond.translate(None, others)) for each, others in _SCRIPTS if beyond)
    )
    return least, likely, most


def _english_share(data: bytes) -> float:
    """How much of the text is English, from 0 to 1."""
    count = min(_MAX_WINDOWS, -(-len(data) // _WINDOW))
    windows = _spread(data, _WINDOW, count) if count > 1 else [data]
    english = 0.0
    for window in windows:
        found = len(_ENGLISH.intersection(window.split()))
        english += min(1, found * _BYTES_PER_COMMON_WORD / len(window))
    return english / count


def _spread(data: bytes, length: int, count: int) -> list[bytes]:
    """A piece from each of `count` equal stretches of the text."""
    stretch = len(data) / count
    play = max(0, stretch - length)
    # Steps of the golden ratio keep the pieces from falling in time with records of a fixed size.
    starts = (int(i * stretch + i * 0.618034 % 1 * play) for i in range(count))
    return [data[start : start + length] for start in starts]
