"""From a finished vote to its Result, with the true reason for stopping."""

from collections import Counter
from collections.abc import Mapping, Sequence

from suffice.control import Verdict
from suffice.result import NoVote, Result, Sample, Step, StopReason, Usage
from suffice.runtime.lane import Lane

_PARROT_CONFIDENCE = 0.5
_ADVICE = {
    "identical_replies": "The backend gave the same text every time, so the votes count as one. "
    "Raise the temperature, and check that the server samples and doesn't cache.",
    "no_answer": "No reply held an answer of the kind asked for.",
    "rejected": "The check rejected every answer.",
}


def conclude(
    verdict: Verdict,
    trace: Sequence[Sample | Step],
    texts: Mapping[str, str | None],
    seconds: float,
    stop: StopReason,
    error: str | None,
    lanes: Sequence[Lane],
) -> Result:
    answer, votes, confidence, p_correct = verdict
    samples = [event for event in trace if isinstance(event, Sample)]
    if stop not in ("error", "cancelled"):
        backers = [lane for lane in lanes if answer in lane.tally.counts]
        failure = next((lane.failure for lane in lanes if lane.failure), None)
        if backers and all(lane.is_parroting for lane in backers):
            stop, error = "identical_replies", _ADVICE["identical_replies"]
            confidence, p_correct = min(confidence, _PARROT_CONFIDENCE), None
        elif stop in ("budget", "hard") and failure and all(a.failure for a in lanes if a.started):
            stop, error = "backend_failed", str(failure)
        elif not votes and stop != "deadline":
            stop, error = _why_no_votes(samples)
    return Result(
        answer,
        stop,
        None if answer is None else texts.get(answer),
        dict(sorted(votes.items(), key=lambda vote: -vote[1])),
        confidence,
        p_correct,
        Usage.of(samples, seconds),
        error,
        tuple(trace),
    )


def _why_no_votes(samples: Sequence[Sample]) -> tuple[NoVote, str | None]:
    """The commonest way in which the samples failed."""
    counts: Counter[NoVote] = Counter()
    details: dict[NoVote, str | None] = {
        "budget": "The budget can't cover one sample's worst case."
    }
    for sample in samples:
        if sample.outcome != "voted" and sample.outcome != "cancelled":
            counts[sample.outcome] += 1
            details[sample.outcome] = sample.text
    reason: NoVote = max(counts, key=counts.__getitem__, default="budget")
    return reason, _ADVICE.get(reason) or details[reason]
