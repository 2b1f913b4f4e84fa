"""The most tokens that a provider can bill for one image.

Providers shrink a large image and then count the tiles or patches that cover it. Where their
rounding is not published, the formulas here round up. An image whose size can't be read, as with
any link, costs the model's ceiling. Nothing is ever fetched.
"""

import base64
import io
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

Size = tuple[int, int]

# A JPEG's size comes after its metadata, which can run long. Most need only the first try.
_HEADER_CHARACTERS = (4096, 262_144)
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,")
_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP", re.DOTALL)
_OTHER_MEDIA = re.compile(r"\.(pdf|mp[34]|mov|webm|wav)($|[?#])|//(www\.)?youtu\.?be", re.I)
_SNAPSHOT = re.compile(r"-(\d{4}-\d\d-\d\d|latest)$")


class _Tiles(NamedTuple):
    """OpenAI's older rule: fit in 2,048 pixels, shorter side in 768, then 512-pixel tiles."""

    base: int
    each: int

    def tokens(self, size: Size | None, detail: object) -> int:
        if detail == "low":
            return self.base
        short, long = sorted(size or (768, 2048))
        scale = min(1, 2048 / long, 768 / short)
        return self.base + self.each * _cover((short * scale, long * scale), 512)


class _Patches(NamedTuple):
    """OpenAI's newer rule: 32-pixel patches, up to a number that depends on the detail."""

    percent: int
    low: int = 6144
    high: int = 6144
    auto: int = 6144
    original: int = 6144

    def tokens(self, size: Size | None, detail: object) -> int:
        if detail == "low":
            ceiling = self.low
        elif detail == "high":
            ceiling = self.high
        else:
            ceiling = self.auto if detail in (None, "auto") else self.original
        patches = min(ceiling, _cover(size, 32)) if size else ceiling
        # One more, because OpenAI does not say how it rounds.
        return patches * self.percent // 100 + 1


# Where sources disagree on a model's multiplier or its patches, this has the larger.
_OPENAI: dict[str, _Tiles | _Patches] = {
    r"(chat)?gpt-4o|gpt-4-turbo|gpt-4\.1": _Tiles(85, 170),
    r"gpt-4o-mini": _Tiles(2833, 5667),
    r"gpt-5(\.1)?(-chat)?": _Tiles(70, 140),
    r"o1|o1-pro|o3": _Tiles(75, 150),
    r"gpt-(4\.1|5)-mini": _Patches(162),
    r"gpt-(4\.1|5)-nano": _Patches(246),
    r"o4-mini": _Patches(172),
    r"gpt-5\.2": _Patches(120),
    r"gpt-5\.4": _Patches(120, 6144, 2500, 2500, 10_000),
    r"gpt-5\.4-mini": _Patches(162, 6144, 2500, 2500, 10_000),
    r"gpt-5\.4-nano": _Patches(246, 6144, 2500, 2500, 10_000),
    r"gpt-5\.5": _Patches(120, 256, 2500, 10_000, 10_000),
    r"gpt-5\.6(-sol|-terra|-luna)?|gpt-6-astra": _Patches(120, 256, 2500, 30_000, 30_000),
}
_CLAUDE_BEFORE_4_7 = re.compile(r"claude-(3-.*|(haiku|sonnet|opus)-4([-.][0-6])?(-\d{8})?)")


def most_image_tokens(part: Mapping[str, Any], provider: str, model: str) -> int | None:
    """An upper bound for an OpenAI-shaped content part, or None if there is none."""
    if part.get("type") != "image_url" or provider not in ("openai", "google", "anthropic"):
        return None
    image = part.get("image_url")
    if not isinstance(image, Mapping):
        image = {"url": image}
    url, detail = image.get("url"), image.get("detail")
    if not isinstance(url, str):
        return None
    # Gemini takes PDFs and video in this shape too, and bills them by the page or second.
    if url[:5].lower() == "data:" and url[5:11].lower() != "image/":
        return None
    if provider == "google" and _OTHER_MEDIA.search(url[:2048]):
        return None
    size = _read_size(url)
    name = _SNAPSHOT.sub("", model.lower().rpartition("/")[2])
    if provider == "google":
        return _gemini(size, name)
    if provider == "anthropic":
        return _claude(size, name)
    known = [rule for names, rule in _OPENAI.items() if re.fullmatch(names, name)]
    return max(rule.tokens(size, detail) for rule in known or _OPENAI.values())


def _claude(size: Size | None, name: str) -> int:
    # Older documentation gives a token for 750 pixels, a little more than 28-pixel patches.
    ceiling = 1640 if _CLAUDE_BEFORE_4_7.fullmatch(name) else 4784
    if size is None:
        return ceiling
    return min(ceiling, max(_cover(size, 28), math.ceil(size[0] * size[1] / 750)))


def _gemini(size: Size | None, name: str) -> int:
    # The resolution is set outside the part, so Gemini 3 is taken at its highest.
    if name.startswith("gemini-3"):
        return 2240
    # Before that, an image is 258 tokens, and a larger one as much again for each crop of it.
    # No ceiling is stated. Sixteen crops cover the 3,072 pixels that an image is shrunk to.
    if size is None:
        crops = 16
    elif max(size) <= 384:
        crops = 0
    else:
        side = min(768, max(256, min(size) / 1.5))
        # Gemini 2.5 gives about 2,048 tokens for its default, so never count on fewer.
        crops = min(16, max(8, _cover(size, side)))
    tokens = 258 * (1 + crops)
    return tokens if name.startswith("gemini-2") else max(tokens, 2240)


def _cover(size: tuple[float, float], side: float) -> int:
    # Rounding first keeps a float's last bit from adding a row.
    across, down = (max(1, math.ceil(round(length / side, 9))) for length in size)
    return across * down


def _read_size(url: str) -> Size | None:
    prefix = _DATA_URL.match(url)
    if not prefix:
        return None
    start = prefix.end()
    import imagesize  # Most programs send no images.

    for length in _HEADER_CHARACTERS:
        try:
            header = base64.b64decode(url[start : start + length], validate=True)
        except ValueError:
            return None
        # The library also parses formats that no provider takes, such as SVG.
        if not _SIGNATURE.match(header):
            return None
        width, height = imagesize.get(io.BytesIO(header))
        if width > 0 and height > 0:
            return width, height
    return None
