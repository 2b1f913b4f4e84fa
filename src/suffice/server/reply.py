"""An outcome as any protocol's answer, with the vote in a field and in headers."""

from suffice._messages import Tokens
from suffice.protocols.base import Document
from suffice.protocols.caller import Answer
from suffice.server.voting import Outcome

_IN_HEADERS = "confidence", "stop_reason", "samples", "usd"
"""Never the answer, which is a model's text."""


def answer_of(outcome: Outcome) -> tuple[Answer, dict[str, str]]:
    usage, vote = outcome.result.usage, _vote(outcome)
    written = sum(c.tokens.cache_write for sample in outcome.result.samples for c in sample.calls)
    totals = usage.prompt_tokens, usage.completion_tokens, usage.reasoning_tokens
    shown = {**vote, "confidence": round(outcome.result.confidence, 4)}
    headers = {
        f"x-suffice-{name.replace('_', '-')}": str(shown[name])
        for name in _IN_HEADERS
        if shown[name] is not None
    }
    tokens = Tokens(*totals, usage.cached_tokens, written)
    return Answer(outcome.choice, tokens, {"suffice": vote}), headers


def _vote(outcome: Outcome) -> Document:
    """Never `Result.error`, which may name the upstream."""
    result, usage = outcome.result, outcome.result.usage
    return {
        "answer": result.answer,
        "votes": result.votes,
        "confidence": result.confidence,
        "fields": result.fields,
        "p_correct": result.p_correct,
        "stop_reason": outcome.stop_reason,
        "samples": usage.samples,
        "calls": usage.calls,
        "usd": usage.usd,
        "estimated": usage.estimated,
        **({"savings": outcome.savings._asdict()} if outcome.savings else {}),
    }
