"""A completion's JSON as a Reply. Nothing about its shape is trusted."""

from collections.abc import Sequence
from typing import Any

from suffice._messages import Choice, Limits, Reply, Tokens, ToolCall
from suffice.protocols.base import (
    MAX_COUNT,
    Garbled,
    Reported,
    check_depth,
    check_document,
    read_tier,
)
from suffice.protocols.openai_usage import CHAT_USAGE

_FINISHED = frozenset(
    {"", "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence"}
)
_FAILED = frozenset({"error", "abort"})
_REFUSED = frozenset({"content_filter", "refusal"})
_WANTED_BACK = frozenset({"reasoning_content", "reasoning_details", "extra_content"})
"""DeepSeek's, OpenRouter's and Gemini's fields of a message, which the next turn must hold."""


def read_reply(body: Any, n: int, limits: Limits | None) -> Reply:
    check_document(body)
    listed = body.get("choices")
    if not isinstance(listed, list) or not listed:
        raise Garbled("it has no choices")
    choices = [choice for raw in listed[:n] if (choice := _read_choice(raw))]
    if not choices:
        raise Reported({"error": listed[0].get("error") or "generation was aborted"})
    usage, tier = body.get("usage"), read_tier(body.get("service_tier"))
    if not isinstance(usage, dict):
        return Reply(choices, limits=limits, tier=tier)
    tokens = CHAT_USAGE.read(usage)
    # llama.cpp, known by its timings, counts only one of several choices.
    if tokens and (_too_few(tokens, choices) or (len(listed) > 1 and "timings" in body)):
        tokens = None
    return Reply(choices, tokens, _read_cost(usage), limits, tier)


def read_text(content: object) -> str:
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        texts = [part.get("text") for part in content if part.get("type") == "text"]
        if all(isinstance(text, str) for text in texts):
            return "".join(texts)
    raise Garbled("its content is not text")


def read_reasoning(message: dict[str, Any]) -> str:
    reasoning = message.get("reasoning") or message.get("reasoning_content")
    return reasoning if isinstance(reasoning, str) else ""


def _read_choice(raw: object) -> Choice | None:
    """None if the server failed while writing it."""
    if not isinstance(raw, dict):
        raise Garbled("a choice is not an object")
    reason = raw.get("finish_reason") or ""
    if not isinstance(reason, str):
        raise Garbled("a finish reason is not text")
    reason = reason.lower()
    if reason in _FAILED or raw.get("error"):
        return None
    message = raw.get("message")
    if not isinstance(message, dict):
        if reason in _REFUSED:
            return Choice("", "refused")
        raise Garbled("a choice has no message")
    text, reasoning = read_text(message.get("content")), read_reasoning(message)
    if (refusal := message.get("refusal")) or reason in _REFUSED:
        return Choice(text or read_text(refusal), "refused")
    if reason not in _FINISHED:
        return Choice(text, "length", reasoning=reasoning)
    opaque = None if _WANTED_BACK.isdisjoint(message) else _read_opaque(message)
    if calls := message.get("tool_calls"):
        return Choice(text, "tool_calls", _read_calls(calls), reasoning, opaque)
    return Choice(text, "stop", (), reasoning, opaque)


def _read_opaque(message: dict[str, Any]) -> dict[str, Any] | None:
    # DeepSeek wants a call's reasoning back even if it is empty.
    unset: Sequence[object] = (None, []) if message.get("tool_calls") else (None, [], "")
    kept = {name: v for name, v in message.items() if name in _WANTED_BACK and v not in unset}
    check_depth(kept)
    return kept or None


def _read_calls(calls: object) -> Sequence[ToolCall]:
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        raise Garbled("its tool calls are not a list of objects")
    check_depth(calls)
    return tuple(map(ToolCall.from_message, calls))


def _too_few(tokens: Tokens, choices: Sequence[Choice]) -> bool:
    """Whether the count can't cover the text, since a word takes a token at least."""
    if len(choices) == 1:
        return tokens.completion == 0 and bool(choices[0].text)
    return tokens.completion < sum(len(choice.text.split(maxsplit=2000)) for choice in choices)


def _read_cost(usage: dict[str, Any]) -> float | None:
    if "cost" not in usage:
        return None
    costs = [usage["cost"]]
    if usage.get("is_byok"):  # OpenRouter's cost is then only its fee.
        details = usage.get("cost_details")
        costs.append(details.get("upstream_inference_cost") if isinstance(details, dict) else None)
    if all(type(cost) in (int, float) and 0 <= cost < MAX_COUNT for cost in costs):
        return float(sum(costs))
    return None
