"""Bounds on a prompt's tokens, for when no server has counted them yet."""

from suffice._tokens.images import most_image_tokens
from suffice._tokens.text import TokenRange, count_text

__all__ = ["TokenRange", "count_text", "most_image_tokens"]
