"""An outcome in OpenAI's shape: one completion, or the chunks of a stream."""

import secrets
import time
from typing import Any

from suffice._messages import Choice
from suffice.result import Usage
from suffice.server.voting import Outcome

Document = dict[str, Any]


def completion(model: str, outcome: Outcome) -> Document:
    message, finish = _message(outcome.choice)
    return {
        **_head(model, "chat.completion"),
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": finish}],
        "usage": _usage(outcome.result.usage),
        "suffice": _vote(outcome),
    }


def chunks(model: str, outcome: Outcome, *, include_usage: bool) -> list[Document]:
    message, finish = _message(outcome.choice)
    if calls := message.get("tool_calls"):
        message["tool_calls"] = [{**call, "index": index} for index, call in enumerate(calls)]
    head = _head(model, "chat.completion.chunk") | ({"usage": None} if include_usage else {})
    events = [
        {**head, "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": end}]}
        for delta, end in ((message, None), ({}, finish))
    ]
    if include_usage:
        events.append({**head, "choices": [], "usage": _usage(outcome.result.usage)})
    for event in events[1:]:
        event["suffice"] = _vote(outcome)
    return events


def _head(model: str, kind: str) -> Document:
    name = f"chatcmpl-{secrets.token_hex(12)}"
    return {"id": name, "object": kind, "created": int(time.time()), "model": model}


def _message(choice: Choice) -> tuple[Document, str]:
    message: Document = {"role": "assistant", "content": choice.text, "refusal": None}
    if choice.finish == "tool_calls":
        calls = [call.to_message() for call in choice.tool_calls]
        message |= {"content": choice.text or None, "tool_calls": calls}
    elif choice.finish == "refused":
        # OpenAI's own way: a model's refusal ends normally, and a filter leaves no words.
        message |= {"content": None, "refusal": choice.text or None}
        return message, "stop" if choice.text else "content_filter"
    return message, choice.finish


def _usage(usage: Usage) -> Document:
    return {
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "total_tokens": usage.tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }


def _vote(outcome: Outcome) -> Document:
    """Never `Result.error`, which may name the upstream."""
    result, usage = outcome.result, outcome.result.usage
    return {
        "answer": result.answer,
        "votes": result.votes,
        "confidence": result.confidence,
        "p_correct": result.p_correct,
        "stop_reason": outcome.stop_reason,
        "samples": usage.samples,
        "calls": usage.calls,
        "usd": usage.usd,
        "estimated": usage.estimated,
        **({"savings": outcome.savings._asdict()} if outcome.savings else {}),
    }
