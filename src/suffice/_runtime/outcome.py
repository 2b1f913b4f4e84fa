"""From a finished vote to its Result, with the true reason for stopping."""

from collections import Counter
from collections.abc import Sequence

from suffice._runtime.votes import Votes
from suffice.control.poll import Poll
from suffice.result import NoVote, Result, Sample, Step, StopReason, Usage

_REPEATED_CONFIDENCE = 0.5
_ADVICE = {
    "identical_replies": "The backend gave the same text every time, so the votes count as one. "
    "Raise the temperature, and check that the server samples and doesn't cache.",
    "no_answer": "No reply held an answer of the kind asked for.",
    "rejected": "The check rejected every answer.",
}


def conclude(
    poll: Poll,
    votes: Votes,
    trace: Sequence[Sample | Step],
    seconds: float,
    stop: StopReason,
    error: str | None,
) -> Result:
    answer, counts, confidence, p_correct = poll.verdict()
    trace = tuple(votes.as_counted(each) if isinstance(each, Sample) else each for each in trace)
    samples = [event for event in trace if isinstance(event, Sample)]
    if stop not in ("error", "cancelled"):
        backers = [arm for arm, tally in enumerate(poll.tallies) if answer in tally.counts]
        asked = {arm for arm, tally in enumerate(poll.tallies) if tally.votes}
        if backers and all(map(votes.repeats_itself, backers)):
            stop, error = "identical_replies", _ADVICE["identical_replies"]
            confidence, p_correct = min(confidence, _REPEATED_CONFIDENCE), None
        elif stop in ("budget", "hard") and votes.failures and asked <= votes.failures.keys():
            stop, error = "backend_failed", str(votes.failures[min(votes.failures)])
        elif not counts and stop != "deadline":
            stop, error = _why_no_votes(samples)
    return Result(
        answer,
        stop,
        votes.reply_for(answer),
        dict(sorted(counts.items(), key=lambda vote: -vote[1])),
        confidence,
        p_correct,
        Usage.of(samples, seconds),
        error,
        trace,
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
