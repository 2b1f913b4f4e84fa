"""The limit on a reply's size, which keeps a runaway server from filling memory."""

from suffice.backends import Choice, Reply, Request

MAX_CHOICE_BYTES = 4_000_000
"""About a million tokens."""


class TooLarge(Exception):
    """Stop reading."""


def oversized_reply(request: Request) -> Reply:
    """Cut-off choices, which cost money and never vote. An error would invite a retry."""
    return Reply([Choice("", "length")] * request.n)
