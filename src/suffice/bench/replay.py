"""Replays recorded answers through a controller, and compares rules at equal accuracy."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from heapq import heappop, heappush
from itertools import cycle, islice, repeat
from math import inf
from typing import NamedTuple
from zlib import crc32

import numpy as np

from suffice.control import Adaptive, Billing, Controller, Decision, Verdict
from suffice.control.billing import Margins, Tariff
from suffice.control.cases import Answers, Case
from suffice.control.learner import Learner, Limits
from suffice.control.poll import Offer, Poll
from suffice.errors import InputError
from suffice.recording import RecordedArm, RecordedQuestion
from suffice.result import Vote


class Replayed(NamedTuple):
    """One question, replayed once."""

    verdict: Verdict
    stop: str
    samples: int
    cost: float
    time: float


@dataclass(frozen=True, slots=True)
class Replay:
    """Its figures are means over the questions."""

    questions: Sequence[RecordedQuestion]
    runs: Sequence[Sequence[Replayed]]
    """For each question, one for each repeat."""

    def scores(self, *, split_ties: bool = False) -> list[float]:
        """Each question's accuracy. `split_ties` scores a plain vote whose ties fall at random."""
        return [
            sum(score(run.verdict, question.golds, split_ties) for run in runs) / len(runs)
            for question, runs in zip(self.questions, self.runs, strict=True)
        ]

    def costs(self) -> list[float]:
        return [sum(run.cost for run in runs) / len(runs) for runs in self.runs]

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.scores()))

    @property
    def cost(self) -> float:
        """Dollars, or completion tokens if there were no prices."""
        return float(np.mean(self.costs()))

    @property
    def samples(self) -> float:
        return float(np.mean([run.samples for runs in self.runs for run in runs]))

    @property
    def time(self) -> float:
        """A reply takes one unit for each completion token."""
        return float(np.mean([run.time for runs in self.runs for run in runs]))


def score(verdict: Verdict, golds: Sequence[str], split_ties: bool) -> float:
    if verdict.answer is None:
        return 0.0
    top = verdict.votes[verdict.answer]
    if split_ties and top == max(verdict.votes.values()):
        return (
            sum(verdict.votes.get(gold) == top for gold in golds)
            / Counter(verdict.votes.values())[top]
        )
    return float(verdict.answer in golds)


def replay(
    questions: Sequence[RecordedQuestion],
    controller: Controller,
    budget: int,
    *,
    arms: Sequence[str] | None = None,
    prices: Mapping[str, Tariff] | None = None,
    repeats: int = 1,
    seed: int = 0,
    replace: bool = True,
) -> Replay:
    """Run each question `repeats` times with a cap of `budget` samples.

    Samples are drawn with replacement, or if not `replace`, repeat only once all are used. For
    one seed, an arm's n-th sample is the same under every controller and budget. Everything
    launched is charged, even if it is cancelled.
    `arms` defaults to the first question's. `prices` has each arm's `Billing`, or its dollars per
    million tokens as (in, out) or (in, out, cached).
    """
    names, rates, usual = _arms(questions, budget, repeats, arms, prices)
    if isinstance(controller, Adaptive):
        controller = controller.for_arms(names).within(budget)
    streams = [draws(questions, name, budget, repeats, seed, replace) for name in names]
    runs = []
    for question, *picks in zip(questions, *streams, strict=True):
        priced = _priced(question, names, rates, usual)
        runs.append(
            [
                _RecordedSource(controller, priced, drawn, budget).play()
                for drawn in zip(*picks, strict=True)
            ]
        )
    return Replay(questions, runs)


def replay_learning(
    questions: Sequence[RecordedQuestion],
    learner: Learner,
    budget: int,
    *,
    prices: Mapping[str, Tariff] | None = None,
    seed: int = 0,
) -> Iterator[tuple[Replayed, Case | None, Answers]]:
    """Run each question once and in turn, as traffic from which `learner` learns.

    Each comes with the case that it became, if any, and its answers. The rest is as in `replay`.
    """
    names, rates, usual = _arms(questions, budget, 1, learner.profile.arms, prices)
    draw = random.Random(seed).random
    for question in questions:
        priced = _priced(question, names, rates, usual)
        drawn = [(int(draw() * n) for n in repeat(len(arm.recorded.answers))) for arm in priced]
        turn = learner.begin(Limits(budget))
        source = _RecordedSource(turn, priced, drawn, budget)
        replayed, home = source.play(), learner.home
        one_call = source.paid[home] / max(len(source.answers[home]), 1)
        yield replayed, learner.finish(turn, source.answers, source.paid, one_call), source.answers


def _arms(
    questions: Sequence[RecordedQuestion],
    budget: int,
    repeats: int,
    arms: Sequence[str] | None,
    prices: Mapping[str, Tariff] | None,
) -> tuple[list[str], list[Billing], list[float]]:
    """Each arm's name, its billing, and the usual length of its replies."""
    if not questions or budget < 1 or repeats < 1:
        raise InputError("A replay needs questions, and a budget and repeats of 1 or more.")
    names = list(questions[0].arms if arms is None else arms)
    for name in names:
        if prices is not None and name not in prices:
            raise InputError(f"No price for {name}. Price every arm, or none.")
        if lacking := [q.id for q in questions if name not in q.arms]:
            raise InputError(f"Question {lacking[0]} has no recorded answers from {name}.")
    rates = [Billing(0, 1e6) if prices is None else Billing(*prices[name]) for name in names]
    # The runtime also plans by the length of a model's replies to other questions.
    usual = [float(np.mean([q.arms[name].mean_reply for q in questions])) for name in names]
    return names, rates, usual


def draws(
    questions: Sequence[RecordedQuestion],
    arm: str,
    budget: int,
    repeats: int,
    seed: int,
    replace: bool = True,
) -> Iterator[list[list[int]]]:
    """For each question and repeat, which recorded answers the arm gives, in order."""
    for place, question in enumerate(questions):
        key, recorded = (seed, crc32(arm.encode()), place), len(question.arms[arm].answers)
        if replace:
            picks = np.random.default_rng(key).random((budget, repeats)) * recorded
            yield picks.astype(int).T.tolist()
        else:
            yield [list(islice(cycle(order), budget)) for order in _orders(key, recorded, repeats)]


@lru_cache(maxsize=8192)
def _orders(key: tuple[int, ...], recorded: int, repeats: int) -> Sequence[Sequence[int]]:
    """A report replays each arm under many rules and caps, all in these orders."""
    orders: list[list[int]] = (
        np.random.default_rng(key).random((recorded, repeats)).argsort(0).T.tolist()
    )
    return orders


class _PricedArm(NamedTuple):
    """An arm on one question, with what its billing means for a prompt of that size."""

    recorded: RecordedArm
    billing: Billing
    cost: float
    margins: Margins
    shares_requests: bool
    waits_for_cache: bool


def _priced(
    question: RecordedQuestion,
    names: Sequence[str],
    billings: Sequence[Billing],
    usual_replies: Sequence[float],
) -> list[_PricedArm]:
    arms = []
    for name, billing, reply in zip(names, billings, usual_replies, strict=True):
        size = question.arms[name].prompt_tokens, reply
        offer = billing.vote_cost(*size), billing.margins(*size)
        sharing = billing.shares_requests(*size), billing.waits_for_cache(*size)
        arms.append(_PricedArm(question.arms[name], billing, *offer, *sharing))
    return arms


class _RecordedSource:
    """A poll's source of samples from a recording. A reply takes a unit of time for each token."""

    def __init__(
        self,
        controller: Controller,
        arms: Sequence[_PricedArm],
        drawn: Sequence[Iterable[int]],
        budget: int,
    ) -> None:
        self._poll = Poll(controller, len(arms))
        self._arms, self._budget = arms, budget
        self._picks = [iter(picks) for picks in drawn]
        self._in_flight: list[tuple[float, int, float, int, Vote]] = []
        """Each sample's end, place, start, arm and vote."""
        self._cached_at = [inf] * len(arms)
        self._samples, self._now = 0, 0.0
        self.paid = [0.0] * len(arms)

    @property
    def answers(self) -> list[list[str | None]]:
        return [tally.answers for tally in self._poll.tallies]

    def play(self) -> Replayed:
        try:
            self._poll.run(self).send(None)
        except StopIteration as end:
            return Replayed(
                self._poll.verdict(), end.value, self._samples, sum(self.paid), self._now
            )
        raise AssertionError("A replay never waits.")

    def offer(self, arm: int) -> Offer:
        return Offer(self._budget - self._samples, self._arms[arm].cost, self._arms[arm].margins)

    async def start(self, decision: Decision, arms: Sequence[int]) -> bool:
        affordable = arms[: self._budget - self._samples]
        self._samples += len(affordable)
        for arm in dict.fromkeys(affordable):
            picks = islice(self._picks[arm], affordable.count(arm))
            votes = [self._arms[arm].recorded.vote(pick) for pick in picks]
            if self._arms[arm].shares_requests:
                self._request(arm, votes)
            else:
                for vote in votes:
                    self._request(arm, [vote])
        return bool(arms)

    async def collect(self) -> None:
        self._now = min(self._in_flight[0][0], self._mark_late())
        while self._in_flight and self._in_flight[0][0] == self._now:
            _, place, started, arm, vote = heappop(self._in_flight)
            self._poll.ended(arm, place)
            self._poll.count(arm, vote, place, self._now - started)
        self._mark_late()

    def _request(self, arm: int, votes: Sequence[Vote]) -> None:
        """The prompt is taken to be cached only once the first reply has come."""
        billing, start, cached_at = self._arms[arm].billing, self._now, self._cached_at[arm]
        if start < cached_at < inf and self._arms[arm].waits_for_cache:
            start = cached_at
        lengths = [vote.completion_tokens for vote in votes]
        prompt, end = votes[0].prompt_tokens, start + max(lengths)
        self.paid[arm] += billing.request_cost(prompt, sum(lengths), repeated=start >= cached_at)
        self._cached_at[arm] = min(cached_at, end)
        for vote in votes:
            heappush(self._in_flight, (end, self._poll.started(arm), start, arm, vote))

    def _mark_late(self) -> float:
        due = inf
        for arm in range(len(self._arms)):
            sent = [sample[2] for sample in self._in_flight if sample[3] == arm]
            due = min(due, self._poll.mark_late(arm, sent, self._now))
        return due


def cost_at_accuracy(curve: Iterable[tuple[float, float]], accuracy: float) -> float | None:
    """What a swept rule pays for `accuracy`, from its (cost, accuracy) at each setting.

    The rule may mix any two settings. Below its cheapest setting it pays for that one.
    None means that no setting is accurate enough.
    """
    points = list(curve)
    enough = [(c, a) for c, a in points if a >= accuracy]
    mixed = [
        low + (high - low) * (accuracy - worse) / (better - worse)
        for low, worse in points
        if worse < accuracy
        for high, better in enough
    ]
    return min([c for c, _ in enough] + mixed, default=None)
