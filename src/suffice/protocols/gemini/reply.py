"""Gemini's response, or a stream of them, as a Reply."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson
from google.genai import types

from suffice._messages import Choice, Reply, Request, Tokens, ToolCall
from suffice.errors import BadKey
from suffice.protocols.base import Garbled, read_count, read_tier
from suffice.protocols.gemini.request import MADE_UP_ID

_BLOCKED = frozenset(
    {"SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"}
    | {"ESCALATION", "MODEL_ARMOR", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"}
)
_MALFORMED = frozenset({"MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"})


@dataclass(slots=True)
class _Candidate:
    request: Request
    texts: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    finish: str | None = None
    opaque: dict[str, Any] | None = None

    def add(self, candidate: types.Candidate) -> None:
        if candidate.finish_reason:
            self.finish = candidate.finish_reason.value
        for part in (candidate.content and candidate.content.parts) or []:
            if part.function_call:
                self.calls.append(self._tool_call(part.function_call, part))
                continue
            self.opaque = _signature(part) or self.opaque
            if part.text and not part.thought:
                self.texts.append(part.text.encode(errors="replace").decode())  # No surrogates.
                if self.request.on_text:
                    self.request.on_text(Choice(self.texts[-1]))

    def _tool_call(self, call: types.FunctionCall, part: types.Part) -> ToolCall:
        # Clients need an id that no earlier turn of the conversation has used.
        name = call.id or f"{MADE_UP_ID}{len(self.request.messages)}_{len(self.calls)}"
        arguments = orjson.dumps(call.args or {}).decode()
        return ToolCall(name, call.name or "", arguments, opaque=_signature(part))

    def choice(self) -> Choice:
        text = "".join(self.texts)
        if self.finish is None:
            raise Garbled("it ended without a finish reason")
        if self.finish == "PUP_LIMITED_DISABLED":
            raise BadKey("Google has restricted this account. Ask Google, or use another key.")
        if self.finish == "STOP":
            calls = tuple(self.calls)
            return Choice(text, "tool_calls" if calls else "stop", calls, opaque=self.opaque)
        if self.finish in _MALFORMED:
            return Choice("")
        return Choice(text, "refused" if self.finish in _BLOCKED else "length")


class Gathered:
    def __init__(self, request: Request) -> None:
        self._request, self._n = request, request.n
        self._candidates: dict[int, _Candidate] = {}
        self._usage: types.GenerateContentResponseUsageMetadata | None = None
        self._blocked = False
        self._tier: str | None = None

    def add(self, response: types.GenerateContentResponse) -> None:
        self._usage = response.usage_metadata or self._usage
        if self._usage and (tier := self._usage.service_tier):
            self._tier = tier.value
        if response.prompt_feedback and response.prompt_feedback.block_reason:
            self._blocked = True
        for position, candidate in enumerate(response.candidates or []):
            index = position if candidate.index is None else candidate.index
            self._candidates.setdefault(index, _Candidate(self._request)).add(candidate)

    def reply(self, headers: Mapping[str, str]) -> Reply:
        tier = read_tier(self._tier or headers.get("x-gemini-service-tier"))
        if self._blocked:
            return Reply([Choice("", "refused")] * self._n, self._tokens(), tier=tier)
        if not self._candidates:
            raise Garbled("it has no candidates")
        choices = [self._candidates[i].choice() for i in sorted(self._candidates)[: self._n]]
        tokens = self._tokens()
        if tokens and tokens.completion == 0 and any(choice.text for choice in choices):
            tokens = None
        return Reply(choices, tokens, tier=tier)

    def _tokens(self) -> Tokens | None:
        def count(name: str) -> int:
            return (
                read_count(vars(self._usage) if self._usage else None, f"{name}_token_count") or 0
            )

        if not count("prompt"):
            return None
        prompt, thoughts = count("prompt") + count("tool_use_prompt"), count("thoughts")
        # The candidates' count may or may not hold the thoughts. The total holds them once.
        written = count("total") - prompt
        if written < max(count("candidates"), thoughts, 1):
            written = count("candidates") + thoughts
        return Tokens(prompt, written, thoughts, min(count("cached_content"), prompt))


def _signature(part: types.Part) -> dict[str, Any] | None:
    """Gemini wants it back on the next turn. This is where its own chat endpoint puts it."""
    if not part.thought_signature:
        return None
    signature = base64.b64encode(part.thought_signature).decode()
    return {"extra_content": {"google": {"thought_signature": signature}}}
