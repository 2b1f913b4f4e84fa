"""Learning from traffic which arms can stand in for the first, with no labels.

Some questions are picked at random, before anything is known of them, to be checked. A checked
question gets the home arm's answer, and the cheaper arms are asked too. Each becomes a case in
the profile, and from time to time `planning.py` chooses plans from the cases. No other question
becomes a case, since what a plan chose to sample is a biased sample.

The first few dozen questions are all checked. After that, checks may add a share to the bill that
shrinks as traffic passes. So they are frequent while the home arm is being paid for anyway, and
rare once stand-ins do the work. Where no plan looks like saving much, they almost stop. While
stand-ins are in use they never fall below `_AUDIT`, and each difference brings the next check
sooner. If `changes.py` finds that the cases no longer fit, they are dropped and learning restarts.

A `Learner` has no clock and does no I/O, so a replay runs the same one as production. It is the
only writer of what is learnt. Each question gets a `Turn`, whose decisions are those of the pure
`Routing` rule under the learner's newest plan. In a batch, hundreds of questions start before the
first has ended, and they would otherwise all pay for what is by then known to be needless.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import NamedTuple

from suffice.control import planning
from suffice.control.adaptive import Adaptive
from suffice.control.cases import Answers, Case, difference
from suffice.control.changes import Changes
from suffice.control.planning import Choice, Forecast
from suffice.control.profile import Profile
from suffice.control.routing import WAIT, Plan
from suffice.control.savings import Accounts, Savings
from suffice.control.state import Decision, Tally, Verdict

_UNCHECKED = 4
"""A Solver that is asked only this many questions pays nothing for learning."""
_FIRST_CHECKS = 20
_BLIND_CHANCE = 0.1
"""Of a check, until those first ones come back."""
_SPEND = 24.0
"""After n questions, checks may add this / n to the bill."""
_IDLE_SPEND = 0.002
"""What they may add where nothing looks like paying."""
_AUDIT = 0.015
_KEPT_CASES = 600
_STEADY = 16
"""After this many cases in which an arm repeated itself, it is seldom sampled twice."""
_RECHECK = 0.1
_CHEAPER = 0.6
"""An arm is worth checking if its sample costs under this part of what the home arm does."""
_PRICED = 5
"""Checks after which an arm's own costs replace a guess."""
_CHECK_WORTH = 1e-4
"""Under a tight total, samples that could change an answer go first."""


class Limits(NamedTuple):
    """One question's budget. `cost` is in the arms' unit."""

    samples: float = math.inf
    cost: float = math.inf


class _Check(NamedTuple):
    chance: float
    """That the question would be checked."""
    samples: Sequence[int]
    """How many to take from each arm but the home arm."""
    votes: bool
    """Whether the home arm votes, or gives one sample."""


class Turn:
    """One question's controller."""

    def __init__(
        self, learner: "Learner", limits: Limits, draw: float, check: _Check | None
    ) -> None:
        self._learner, self._limits, self._draw = learner, limits, draw
        self.check, self.era = check, learner.era
        self.expected = learner.forecast_for(limits, draw)
        """The plan that it was dealt, which a check sets aside."""
        self.plan = self.expected.plan
        """The plan behind its latest decision."""
        if check:
            self.plan = Plan(learner.home, once=not check.votes, alone=True)

    @property
    def patience(self) -> float | None:
        return self._learner.rule.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        home = tallies[self.plan.home]
        if not self.check:
            newest = self._learner.forecast_for(self._limits, self._draw)
            if home.votes or home.pending:
                self.plan = self.plan._replace(once=newest.plan.once, retry=newest.plan.retry)
            else:
                # A second sample may prove needless by the time that the first is in.
                once = newest.plan.once or self._learner.is_about_to_learn
                self.expected, self.plan = newest, newest.plan._replace(once=once)
        decision = self._learner.rule.following(self.plan).decide(tallies)
        if not self.check:
            return decision
        is_answered = bool(decision.stop and home.counts)
        # Under a tight budget the others come last, so as to take nothing that the answer needs.
        is_roomy = (
            self._limits.cost == math.inf and self._limits.samples >= sum(self.check.samples) + 8
        )
        if is_answered or (is_roomy and not decision.stop):
            launch = self._unasked(self.check, tallies)
            if any(launch):
                launch = [sum(pair) for pair in zip_longest(launch, decision.launch, fillvalue=0)]
                return Decision(
                    "checking cheaper arms", launch, worth=decision.worth or _CHECK_WORTH
                )
        is_awaited = any(tally.pending > tally.late for tally in tallies if tally is not home)
        return WAIT if is_answered and is_awaited else decision

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        return self._learner.rule.following(self.plan).verdict(tallies)

    def _unasked(self, check: _Check, tallies: Sequence[Tally]) -> list[int]:
        unit = tallies[self.plan.home].cost or 1
        return [
            min(max(wanted - len(tally.votes) - tally.pending, 0), tally.room)
            * self._learner.may_be_cheaper(arm, tally.cost / unit)
            for arm, (wanted, tally) in enumerate(zip(check.samples, tallies, strict=True))
        ]


class Learner:
    """Starts from `rule`'s profile if it has one, which must be of these arms."""

    def __init__(self, arms: Sequence[str], rule: Adaptive, seed: int = 0) -> None:
        self.rule = rule
        self.era = 0
        """Counts the fresh starts. A check that began before one says nothing of today."""
        self._accounts, self._seed = Accounts(), seed
        self._checking = 0
        self.adopt(rule.profile or Profile.blank(arms))

    def adopt(self, profile: Profile) -> None:
        """Go on from this profile, in place of what has been learnt."""
        self._start, self.home = profile, profile.home
        self._cases, self._questions = list(profile.cases), profile.questions
        self._random = random.Random(f"{self._seed} {profile.questions}")
        self._begun, self._age = 0, profile.questions if profile.cases else 0
        self._paid = [0.0] * len(profile.arms)
        self._priced = [0] * len(profile.arms)
        self._changes = Changes()
        self._replan()

    @property
    def profile(self) -> Profile:
        cases, cost = tuple(self._cases), self._costs()
        return replace(self._start, questions=self._questions, cost=cost, cases=cases)

    @property
    def has_cases(self) -> bool:
        return bool(self._cases)

    @property
    def is_about_to_learn(self) -> bool:
        return len(self._cases) < _FIRST_CHECKS <= len(self._cases) + self._checking

    def savings(self, unit: str) -> Savings:
        return self._accounts.read(unit, self._cost[self.home])

    def may_be_cheaper(self, arm: int, guess: float) -> bool:
        """`guess` is its cost in samples of the home arm, going by prices alone."""
        if self._cost[arm]:
            return self._cost[arm] < _CHEAPER * self._plain_cost
        return guess < 2

    def forecast_for(self, limits: Limits, draw: float) -> Forecast:
        choice = self._choice(limits.samples)
        chosen = choice.bold if draw < choice.share else choice.safe
        worst = sum([self._cost[arm] for arm in (*chosen.plan.steps, self.home)])
        # Stand-ins that disagree must leave the home arm enough for a long reply.
        return chosen if 2 * worst <= limits.cost or not chosen.plan.steps else self._choice(1).safe

    def begin(self, limits: Limits) -> Turn:
        self._begun += 1
        self._age += 1
        check, chance = None, self._chance_of_check(limits)
        if self._random.random() < chance:
            again = self._random.random() < _RECHECK
            samples = [self._repeats(arm, again=again) for arm in range(len(self._cost))]
            check = _Check(chance, samples, again or not self._is_steady[self.home])
            self._checking += 1
        turn = Turn(self, limits, self._random.random(), check)
        self._changes.opened(turn)
        return turn

    def abandon(self, turn: Turn) -> None:
        """The question was cut short, and teaches nothing."""
        self._checking -= bool(turn.check)
        self._changes.closed(turn)

    def finish(self, turn: Turn, answers: Answers, costs: Sequence[float]) -> Case | None:
        """Learn from a question, and give its case if it became one. `costs` are by arm."""
        self._checking -= bool(turn.check)
        self._questions += 1
        plan, own, expected = turn.plan, answers[self.home], turn.expected
        stood_in = not own and bool(plan.follow(answers).taken)
        exposed = not turn.check and bool(plan.steps or plan.once)
        self._accounts.add(sum(costs), checked=bool(turn.check), stood_in=stood_in, exposed=exposed)
        if own and not plan.steps:
            self._accounts.add_home(costs[self.home], len(own), voted=not plan.once)
        if turn.era != self.era:
            return None
        case = None
        if turn.check and any(own):
            case = Case.of(self._questions, answers)
            self._audit(case, expected, turn.check.chance)
            self._keep(case, costs)
        is_telling = plan.steps and len(self._cases) >= 2 * _FIRST_CHECKS
        self._changes.closed(turn, (stood_in, expected.taken) if is_telling else None)
        if self._changes.found:
            self.era += 1
            self._cases, self._changes, self._age = [], Changes(), 0
            self._replan()
        return case

    def label(self, number: int, gold: int) -> None:
        self._cases = [c._replace(gold=gold) if c.number == number else c for c in self._cases]
        self._forget_plans()

    def _audit(self, case: Case, expected: Forecast, chance: float) -> None:
        """Score a plan on a case that had no part in choosing it."""
        plan = expected.plan
        taken, _, unasked = plan.follow(case.samples)
        if unasked or not (plan.steps or plan.once):
            return
        shares = case.shares(self.home)
        differed = difference(shares, taken) if taken or plan.once else 0.0
        self._accounts.add_check(differed, chance)
        self._changes.add_check(differed, expected.taken * (1 - plan.confidence))

    def _keep(self, case: Case, costs: Sequence[float]) -> None:
        self._cases.append(case)
        del self._cases[: -max(_KEPT_CASES, len(self._start.cases))]
        for arm, (answers, cost) in enumerate(zip(case.samples, costs, strict=True)):
            if answers and cost:
                # A running mean, which in the end follows the kept cases.
                self._priced[arm] = count = min(self._priced[arm] + 1, _KEPT_CASES)
                self._paid[arm] += (cost / len(answers) - self._paid[arm]) / count
        self._unplanned += 1
        if self._unplanned >= max(len(self._cases) // 10, 3):
            self._replan()

    def _costs(self) -> tuple[float, ...]:
        """A profile's costs may be in another unit, so they are scaled to those seen here."""
        before, home = self._start.cost, self.home
        if before[home] and self._priced[home] < _PRICED:
            return before
        scale = self._paid[home] / before[home] if before[home] else 0
        return tuple(paid or scale * old for paid, old in zip(self._paid, before, strict=True))

    def _replan(self) -> None:
        self._unplanned = 0
        self._forget_plans()
        is_priced = self._start.cost[self.home] or self._priced[self.home] >= _PRICED
        self._cost = self._costs() if is_priced else (0.0,) * len(self._paid)
        self._is_steady = [self._repeats_itself(arm) for arm in range(len(self._cost))]
        self._plain_cost = self._choice(1).cost

    def _forget_plans(self) -> None:
        """They are searched for again when next needed, so that many labels cost one search."""
        self._choices: dict[float, Choice] = {}
        self._forecasts: Sequence[Forecast] = ()

    def _repeats_itself(self, arm: int) -> bool:
        repeated = [case.samples[arm] for case in self._cases if len(case.samples[arm]) > 1]
        return len(repeated) >= _STEADY and all(len({*each} - {0}) < 2 for each in repeated)

    def _choice(self, samples: float) -> Choice:
        """Among the plans that leave a sample for the home arm."""
        samples = min(samples, planning.LONGEST_RUN + 1)
        if samples not in self._choices:
            self._forecasts = self._forecasts or planning.forecast(self.profile)
            fitting = [each for each in self._forecasts if len(each.plan.steps) < samples]
            self._choices[samples] = self.rule.choose(fitting, self.profile)
        return self._choices[samples]

    def _repeats(self, arm: int, *, again: bool) -> int:
        """A few samples of a very cheap arm may stand in where one can't."""
        if arm == self.home:
            return 0
        is_tiny = 0 < self._cost[arm] < self._plain_cost / 10
        if not is_tiny or (self._is_steady[arm] and not again):
            return 1
        return 3 if len(self._cost) == 2 else 2

    def _chance_of_check(self, limits: Limits) -> float:
        if self._begun <= _UNCHECKED or limits.samples < 2 or not self.rule.tolerance:
            return 0.0
        if len(self._cases) + self._checking < _FIRST_CHECKS:
            return 1.0
        if not self._cost[self.home]:
            return _BLIND_CHANCE
        choice, home = self._choice(limits.samples), self.home
        checking = self._cost[home] if self._is_steady[home] else self._forecasts[0].cost
        for arm, cost in enumerate(self._cost):
            checking += cost * self._repeats(arm, again=False) * self.may_be_cheaper(arm, 0)
        spend = _IDLE_SPEND + _SPEND / self._age * (1 if choice.is_promising else 0.1)
        chance = spend * choice.cost / max(checking - choice.cost, choice.cost / 20)
        if choice.safe.plan.steps or choice.share:
            chance = max(chance, _AUDIT * min(1, 2 - 2 * choice.cost / self._plain_cost))
        return min(chance * self._changes.suspicion, 0.9)
