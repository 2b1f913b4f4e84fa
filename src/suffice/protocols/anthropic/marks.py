"""Where to mark a prompt for Anthropic's cache, which keeps only what ends at a mark.

Writing costs a quarter more than plain input, so only what will be read again is marked. The
user's own marks stay. Ours go after the last of theirs, because a mark that lasts five minutes
may not come before one that lasts an hour.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from suffice._messages import Caching, Message, parts_of
from suffice.protocols.anthropic.blocks import SYSTEM_ROLES
from suffice.protocols.neutral import MARK

_MOST_MARKS = 4
_OURS = {MARK: {"type": "ephemeral"}}


def marked(
    messages: Sequence[Message], caching: Caching, params: Mapping[str, Any]
) -> Sequence[Message]:
    if params.get(MARK):  # Anthropic then puts a mark on the last block.
        return messages
    # System messages are sent first, wherever they stand.
    messages = sorted(messages, key=lambda message: message["role"] not in SYSTEM_ROLES)
    counts = list(map(_count, messages))
    room = _MOST_MARKS - sum(counts) - sum(MARK in tool for tool in params.get("tools", ()))
    first_free = max((place + 1 for place, count in enumerate(counts) if count), default=0)

    wanted: dict[int, Message] = {}
    """Marked messages by their place, the most useful first."""
    if caching.reread is None:
        wanted |= _at_opening(messages, caching.opening) or _at_end(messages, len(messages))
    for place, message in _at_end(messages, caching.reread or caching.shared).items():
        wanted.setdefault(place, message)
    for place in [place for place in wanted if place >= first_free][: max(room, 0)]:
        messages[place] = wanted[place]
    return messages


def _count(message: Message) -> int:
    holders = [message, *parts_of(message), *(message.get("tool_calls") or ())]
    return sum(bool(holder.get(MARK)) for holder in holders)


def _at_end(messages: Sequence[Message], count: int) -> dict[int, Message]:
    return {count - 1: {**messages[count - 1], **_OURS}} if count else {}


def _at_opening(messages: Sequence[Message], opening: str) -> dict[int, Message]:
    """The cache matches whole blocks, so the text that all prompts share gets one of its own."""
    for place in reversed(range(len(messages))) if opening else ():
        message = messages[place]
        *before, last = parts_of(message) or [{}]
        if message["role"] == "user" and (text := last.get("text", "")).startswith(opening):
            halves = [{**last, "text": opening, **_OURS}, {**last, "text": text[len(opening) :]}]
            return {place: {**message, "content": [*before, *halves]}}
    return {}
