"""OpenAI's fields for its prompt cache, which both of its protocols have."""

from collections.abc import Mapping
from typing import Any

from suffice._messages import Caching, Request, parts_of
from suffice.protocols.failures import Failure

BREAKPOINT = "prompt_cache_breakpoint"
_FIELDS = "prompt_cache_key", "prompt_cache_options", BREAKPOINT


class CacheFields:
    """Sends them until the server refuses one."""

    def __init__(self, *, official: bool) -> None:
        self._official = official
        self._are_taken = True

    def fields(self, caching: Caching, body: Mapping[str, Any]) -> dict[str, Any]:
        """What to set in a neutral body. A user who has set a field keeps control of it."""
        fields: dict[str, Any] = {}
        if not self._are_taken:
            return fields
        # Other servers have no use for a key, and some refuse a field that they don't know.
        if caching.key and self._official and "prompt_cache_key" not in body:
            fields["prompt_cache_key"] = caching.key
        messages = list(body["messages"])
        is_marked = any(BREAKPOINT in part for m in messages for part in parts_of(m))
        if caching.reread is not None and not (is_marked or "prompt_cache_options" in body):
            # In this mode only what ends at a breakpoint is written, and so surcharged.
            fields["prompt_cache_options"] = {"mode": "explicit"}
            if caching.reread and (parts := parts_of(last := messages[caching.reread - 1])):
                marked = {**parts[-1], BREAKPOINT: {"mode": "explicit"}}
                messages[caching.reread - 1] = {**last, "content": [*parts[:-1], marked]}
                fields["messages"] = messages
        return fields

    def learn(self, failure: Failure, request: Request) -> bool:
        """Whether the failure was over these fields, which are left out from now on."""
        if not (request.caching and self._are_taken and any(map(failure.names, _FIELDS))):
            return False
        self._are_taken = False
        return True
