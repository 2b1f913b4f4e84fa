"""A Solver's `Learner`, joined to its questions, its store and its user's labels.

A store keeps the profile, and the plan on which each finished question ended. On a resume the
question follows that plan again, so its stored samples end it as before, whatever has been learnt
since. It has been counted already, and teaches nothing more.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

import orjson

from suffice._budget import Budget
from suffice._question import Prompt, Question
from suffice._runtime.resume import Notebook, QuestionLog
from suffice.answers import AUTO, Kind
from suffice.control import Controller, Profile, Savings
from suffice.control.cases import UNSEEN, Answers, Case, distinct
from suffice.control.learner import Learner, Limits
from suffice.control.routing import Plan
from suffice.errors import InputError
from suffice.recording.grading import spelt_as_in
from suffice.result import Result, Sample, Usage

_MOST_DISPUTES = 500
_Asked = tuple[Prompt, Kind]


class Dispute(NamedTuple):
    """A question on which cheaper arms differed from the first, so its gold answer would teach.

    Attributes:
        question: As it was asked. Give it to `Solver.label`.
        answers: By arm, the answer of each sample. None is a sample without a vote.
    """

    question: Prompt
    answers: dict[str, list[str | None]]

    def gold_number(self, gold: str, kind: Kind) -> int:
        """The number that this question's case has for the answer."""
        names = distinct(list(self.answers.values()))
        spelt = spelt_as_in(names, gold, kind, Question.parse(self.question).text)
        if spelt not in names and kind == AUTO:
            # A store keeps no schema, so `suffice label` can't tell that its answers are records.
            spelt = spelt_as_in(names, gold, {"type": "object"})
        return names.index(spelt) + 1 if spelt in names else UNSEEN


class Lesson(NamedTuple):
    """One question's part in the learning."""

    controller: Controller
    end: Callable[[Result | None], None]
    """Call it once, however the question ends."""
    stands_in: bool = False
    """It starts on other arms than the first."""


class Lessons:
    """`is_priced` says that costs are in dollars."""

    def __init__(self, learner: Learner, *, is_priced: bool) -> None:
        self.learner, self._is_priced = learner, is_priced
        self._names = learner.profile.arms
        self._disputes: dict[int, tuple[Dispute, Kind]] = {}
        """By their cases' numbers. They alone hold text, and are no part of the profile."""

    @property
    def savings(self) -> Savings:
        return self.learner.savings("usd" if self._is_priced else "tokens")

    def begin(
        self,
        budget: Budget,
        samples: float,
        asked: _Asked | None = None,
        notebook: Notebook | None = None,
        log: QuestionLog | None = None,
    ) -> Lesson:
        """Without `asked`, no text is kept, and the question can't be labelled.

        `samples` is the most that the budget allows, or the question's share of a batch's total.
        """
        learner = self.learner
        if notebook and log and log.is_begun:
            plan = learner.plain  # It was cut short, or ran without learning.
            if kept := notebook.plan_of(log.key):
                plan = Plan._make(tuple(x) if type(x) is list else x for x in orjson.loads(kept))
            return Lesson(learner.rule.following(plan), lambda _: None)
        cost = budget.usd if self._is_priced else budget.tokens
        rule = learner.begin(Limits(samples, cost or math.inf))

        def end(result: Result | None) -> None:
            if not (result and result.samples) or result.stop_reason in ("error", "cancelled"):
                learner.abandon(rule)
                return
            answers, costs = self._by_arm(result, is_check=bool(rule.check))
            case = learner.finish(rule, answers, costs, self._one_call(result))
            dispute = case if case and case.challenge(learner.home) else None
            if dispute and asked:
                self._remember(dispute.number, asked, answers)
            if notebook and log:
                notebook.keep_plan(log.key, orjson.dumps(tuple(rule.plan)).decode())
                if case:
                    self.save(notebook)
                if dispute:
                    notebook.keep_dispute(log.key, dispute.number, answers)

        return Lesson(rule, end, bool(rule.plan.steps))

    def resume(self, notebook: Notebook, kind: Kind) -> None:
        """Go on from the store's profile, unless this one has seen more."""
        stored = notebook.profile and Profile.from_json(notebook.profile, "in the store")
        if stored and _extent(stored) >= _extent(self.learner.profile):
            if stored != self.learner.profile:
                self.learner.adopt(stored)
                self._disputes.clear()
            # A case's number is the count of questions so far, which other profiles reach too.
            kept = {case.number: case.samples for case in stored.cases}
            for number, item, answers in notebook.disputes:
                if kept.get(number) == Case.of(number, answers).samples:
                    self._remember(number, (item.question, item.kind_under(kind)), answers)

    def save(self, notebook: Notebook) -> None:
        notebook.keep_profile(self.learner.profile.to_json())

    def disputes(self, count: int) -> list[Dispute]:
        chosen: list[Dispute] = []
        for case in self.learner.profile.disputed():
            if len(chosen) < count and case.number in self._disputes:
                dispute, _ = self._disputes[case.number]
                if all(dispute.question != other.question for other in chosen):
                    chosen.append(dispute)
        return chosen

    def label(self, question: Prompt, gold: str) -> None:
        found = {n: each for n, each in self._disputes.items() if each[0].question == question}
        if not found:
            raise InputError("That question isn't in dispute. Label those that disputes() gives.")
        for number, (dispute, kind) in found.items():
            self.learner.label(number, dispute.gold_number(gold, kind))

    def _by_arm(self, result: Result, *, is_check: bool) -> tuple[Answers, list[float]]:
        """Each arm's answers, and what they cost."""
        # An arm that is down for a while mustn't be learnt as one that disagrees.
        unanswered = ("cancelled", "backend_failed") if is_check else ("cancelled",)
        answers: dict[str, list[str | None]] = {name: [] for name in self._names}
        costs = dict.fromkeys(self._names, 0.0)
        for sample in result.samples:
            if sample.arm in answers:
                costs[sample.arm] += self._cost(sample)
                if sample.outcome not in unanswered:
                    answers[sample.arm].append(sample.answer)
        return list(answers.values()), list(costs.values())

    def _one_call(self, result: Result) -> float:
        """The mean cost of the home arm's samples that paid for the prompt. Others may share it."""
        by_tokens_read: dict[int, list[float]] = defaultdict(list)
        for sample in result.samples:
            first = next((call.tokens for call in sample.calls if call.replied), None)
            if first and sample.arm == self._names[self.learner.home]:
                by_tokens_read[first.prompt - first.cached].append(self._cost(sample))
        return fmean(by_tokens_read[max(by_tokens_read)]) if by_tokens_read else 0.0

    def _cost(self, sample: Sample) -> float:
        spent = Usage.of([sample])
        return (spent.usd or 0) if self._is_priced else spent.tokens

    def _remember(self, number: int, asked: _Asked, answers: Answers) -> None:
        named = dict(zip(self._names, map(list, answers), strict=True))
        self._disputes[number] = Dispute(asked[0], named), asked[1]
        if len(self._disputes) > _MOST_DISPUTES:
            del self._disputes[next(iter(self._disputes))]


def _extent(profile: Profile) -> tuple[int, int]:
    return profile.questions, profile.labels
