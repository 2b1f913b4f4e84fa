"""The bounds on images, from files that Pillow writes."""

import base64
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from suffice._tokens import most_image_tokens

LINK = "https://images.example/cat.png"


def as_url(data):
    return "data:image/png;base64," + base64.b64encode(data).decode()


def picture(width, height, form="PNG", **options):
    file = io.BytesIO()
    Image.new("L", (width, height)).save(file, form, **options)
    return as_url(file.getvalue())


def most(url, model, provider="openai", **more):
    part = {"type": "image_url", "image_url": {"url": url, **more}}
    return most_image_tokens(part, provider, model)


@pytest.mark.parametrize(
    ("provider", "model", "size", "tokens"),
    [
        ("openai", "gpt-4o", (1024, 1024), 765),
        ("openai", "gpt-4o-2024-08-06", (2048, 4096), 1105),
        ("openai", "gpt-4o-mini", (64, 64), 8500),
        ("openai", "openai/gpt-5", (64, 64), 210),
        ("openai", "gpt-4.1-mini", (1024, 1024), 1659),
        ("openai", "gpt-5.5", (1024, 1024), 1229),
        ("openai", "gpt-5.4", (3000, 3000), 3001),
        ("openai", "unheard-of", (64, 64), 8500),
        ("anthropic", "claude-sonnet-4-5-20250929", (1000, 1000), 1334),
        ("anthropic", "claude-sonnet-4-20250514", (3000, 3000), 1640),
        ("anthropic", "claude-opus-4-7", (3000, 3000), 4784),
        ("anthropic", "unheard-of", (56, 57), 6),
        ("google", "gemini-2.5-flash", (384, 384), 258),
        ("google", "models/gemini-2.0-flash", (1980, 1380), 2322),
        ("google", "gemini-3-pro", (64, 64), 2240),
        ("google", "unheard-of", (64, 64), 2240),
    ],
)
def test_a_known_size_follows_the_formula(provider, model, size, tokens):
    assert most(picture(*size), model, provider) == tokens


@pytest.mark.parametrize(
    ("provider", "model", "detail", "tokens"),
    [
        ("openai", "gpt-4o", "low", 85),
        ("openai", "gpt-4o", "auto", 1445),
        ("openai", "gpt-4o-mini", None, 48_169),
        ("openai", "gpt-5.5", "high", 3001),
        ("openai", "gpt-5.5", None, 12_001),
        ("openai", "gpt-5.6", "original", 36_001),
        ("openai", "unheard-of", None, 48_169),
        ("anthropic", "unheard-of", None, 4784),
        ("google", "unheard-of", None, 4386),
    ],
)
def test_a_link_costs_the_ceiling(provider, model, detail, tokens):
    assert most(LINK, model, provider, detail=detail) == tokens


@pytest.mark.parametrize("form", ["PNG", "JPEG", "GIF", "WEBP"])
def test_each_format_is_read(form):
    assert most(picture(320, 160, form), "gpt-5.5") == 61


def test_a_size_after_long_metadata_is_read():
    assert most(picture(320, 160, "JPEG", icc_profile=bytes(100_000)), "gpt-5.5") == 61


@pytest.mark.parametrize("form", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_cut_header_gives_the_size_or_the_ceiling(form):
    url = picture(320, 160, form)
    assert {most(url[:end], "gpt-5.5") for end in range(22, 300)} == {61, 12_001}


@given(st.sampled_from([b"", b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"GIF89a"]), st.binary())
def test_a_broken_file_stays_under_the_ceiling(signature, rest):
    assert 0 < most(as_url(signature + rest), "gpt-4o") <= 1445


def test_what_has_no_bound():
    assert most(LINK, "gpt-4o", "elsewhere") is None
    assert most(None, "gpt-4o") is None
    assert most("data:application/pdf;base64,AAAA", "gemini-3-pro", "google") is None
    assert most("https://files.example/talk.mp4?x=1", "gemini-3-pro", "google") is None
    for kind in ("input_audio", "file"):
        assert most_image_tokens({"type": kind, kind: {}}, "openai", "gpt-4o") is None
