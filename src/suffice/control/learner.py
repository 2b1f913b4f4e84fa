"""Learning from traffic which arms can answer in place of the first, with no labels.

Some questions are picked at random, before anything is known of them, to be checked. A checked
question gets the home arm's answer, and the cheaper arms are asked too. Each becomes a case in
the profile, and from time to time `planning.py` chooses a plan from the cases. No other question
becomes a case, since what a plan chose to sample is a biased sample.

The first few dozen questions are all checked. After that, checks may add a share to the bill that
shrinks as traffic passes. So they are frequent while the home arm is being paid for anyway, and
rare once other arms do the work. They almost stop where no plan looks like saving much, and are
more frequent where one looks like saving far more than the plan in use. While other arms answer,
checks never fall below `_AUDIT`, and each difference brings the next one sooner.
If `changes.py` finds that the cases no longer fit, they are dropped and learning restarts.

A `Learner` has no clock and does no I/O, so a replay runs the same one as production. It is the
only writer of what is learnt. Each question gets a `QuestionRule`, whose decisions are those of the
pure `Routing` rule under the learner's newest plan. A question that opens before anything is learnt
must pay for the home arm, so a batch opens no more at once than `most_open`.
"""

import math
import random
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import fmean
from typing import NamedTuple

from suffice.control import planning
from suffice.control.adaptive import Adaptive
from suffice.control.cases import Answers, Case, difference, shares, variation, vote_size
from suffice.control.changes import Agreement, ChangeDetector
from suffice.control.losses import STEADY_CASES
from suffice.control.planning import Choice, Forecast
from suffice.control.profile import Profile
from suffice.control.routing import WAIT, Plan
from suffice.control.savings import Savings, SavingsTotals
from suffice.control.sharing import in_turn
from suffice.control.state import Decision, Tally, Verdict

_UNCHECKED = 4
"""A Solver that is asked only this many questions pays nothing for learning."""
_FIRST_CHECKS = 26
_ENOUGH_TO_START = 22
"""A batch waits for this many of the first checks, and not for all, since a few may be slow."""
_CHANCE_BEFORE_CASES = 0.1
"""The chance of a further check, until the first ones have shown what the home arm costs."""
_SPEND = 12.0
"""After n questions, checks may add this / n to the bill."""
_UNPROMISING_PART = 0.25
"""The part of that which they get where nothing looks like paying."""
_PER_PROMISE = 1.5
"""They get this much more of it if a promising plan costs e times less than the one in use."""
_LEAST_SPEND = 0.002
_AUDIT = 0.02
_KEPT_CASES = 600
_RESAMPLE_CHANCE = 0.05
"""The share of checks that repeat arms which seem not to vary, and ask those that seem useless."""
_CHEAPER, _MUCH_CHEAPER = 0.6, 0.1
"""Parts of the home arm's cost, under which an arm is worth checking, and worth repeating."""
_CHEAPER_BY_GUESS = 2.0
"""Until an arm has been paid for, its replies may prove much shorter than was guessed."""
_CHECKS_TO_PRICE = 5
"""After these, an arm's own costs replace a guess."""
_CHECK_WORTH = 1e-4
"""Under a tight total, samples that could change an answer go first."""
_USUAL_VOTE = 8
"""Nearly every vote ends within this many samples."""


class Limits(NamedTuple):
    """One question's budget. `cost` is in the arms' unit."""

    samples: float = math.inf
    cost: float = math.inf


class _Check(NamedTuple):
    chance: float
    """The chance that the question had of being checked."""
    samples: Sequence[int]
    """How many to take from each arm but the home arm."""
    repeats: bool
    """The home arm votes, whether or not it has been seen to vary."""


class QuestionRule:
    """One question's controller."""

    def __init__(self, learner: "Learner", limits: Limits, check: _Check | None) -> None:
        self._learner, self._limits = learner, limits
        self._rule = learner.unhurried if check else learner.rule
        self.check, self.restarts = check, learner.restarts
        self.expected = learner.forecast_for(limits)
        """The learner's choice for this question, which a check sets aside."""
        self.plan = learner.plain._replace(alone=True) if check else self.expected.plan
        """The plan behind its latest decision."""

    @property
    def patience(self) -> float | None:
        return self._rule.patience

    def decide(self, tallies: Sequence[Tally]) -> Decision:
        home = tallies[self.plan.home]
        self._update_plan(has_started=bool(home.votes or home.pending))
        decision = self._rule.following(self.plan).decide(tallies)
        return self._with_check(decision, self.check, tallies) if self.check else decision

    def verdict(self, tallies: Sequence[Tally]) -> Verdict:
        return self._rule.following(self.plan).verdict(tallies)

    def _update_plan(self, *, has_started: bool) -> None:
        """Follow the newest plan. Once the home arm `has_started`, only its ending can change."""
        learner, plan = self._learner, self.plan
        # A second sample may prove needless by the time that the first is in.
        may_wait = learner.awaits_first_checks and not has_started
        if self.check:
            once = not self.check.repeats and (learner.is_steady[plan.home] or may_wait)
            self.plan = plan._replace(once=once)
            return
        newest = learner.forecast_for(self._limits)
        if has_started:
            new = newest.plan
            self.plan = plan._replace(
                once=new.once, retry=new.retry, lone_confidence=new.lone_confidence
            )
        else:
            self.expected = newest
            self.plan = newest.plan._replace(once=newest.plan.once or may_wait)

    def _with_check(self, decision: Decision, check: _Check, tallies: Sequence[Tally]) -> Decision:
        home, limits = tallies[self.plan.home], self._limits
        is_answered = bool(decision.stop and home.counts)
        # Under a tight budget the others come last, so as to take nothing that the answer needs.
        is_roomy = limits.cost == math.inf and limits.samples >= sum(check.samples) + _USUAL_VOTE
        may_ask = is_answered or (is_roomy and not decision.stop)
        if may_ask and any(unasked := self._unasked(check, tallies)):
            launch = [sum(pair) for pair in zip_longest(unasked, decision.launch, fillvalue=0)]
            return Decision("checking cheaper arms", launch, worth=decision.worth or _CHECK_WORTH)
        is_awaited = any(tally.pending > tally.late for tally in tallies if tally is not home)
        return WAIT if is_answered and is_awaited else decision

    def _unasked(self, check: _Check, tallies: Sequence[Tally]) -> list[int]:
        dearest = _CHEAPER_BY_GUESS * tallies[self.plan.home].cost
        return [
            min(max(wanted - len(tally.votes) - tally.pending, 0), tally.room)
            if self._learner.is_priced(arm) or tally.cost < dearest
            else 0
            for arm, (wanted, tally) in enumerate(zip(check.samples, tallies, strict=True))
        ]


class _EvenDraws:
    """Random draws that succeed once in each stretch whose chances add up to 1.

    Independent draws would leave long gaps between checks, in which a change would go unseen.
    """

    def __init__(self, source: random.Random) -> None:
        self._source, self._total, self._next = source, 0.0, source.random()

    def draw(self, chance: float) -> bool:
        if not 0 < chance < 1:
            return chance >= 1
        self._total += chance
        if self._total < self._next:
            return False
        self._next = math.floor(self._next) + 1 + self._source.random()
        return True


class Learner:
    """Starts from `rule`'s profile if it has one, which must be of these arms."""

    def __init__(self, arms: Sequence[str], rule: Adaptive, seed: int = 0) -> None:
        self.rule = rule
        self.unhurried = Adaptive(rule.effort, abstain=rule.abstain, profile=rule.profile)
        """For checks, since the spare samples of a hurry would multiply the cost of learning."""
        self.restarts = 0
        """A check that began before the latest restart says nothing of today."""
        self._totals, self._seed = SavingsTotals(), seed
        self._open_checks = 0
        self._cases: list[Case] = []
        self.adopt(rule.profile or Profile.blank(arms))

    def adopt(self, profile: Profile) -> None:
        """Go on from this profile, in place of what has been learnt."""
        self._start, self.home = profile, profile.home
        self.plain = Plan(profile.home, peers=profile.peers)
        """The home arm's own vote."""
        self._questions, self._begun = profile.questions, 0
        self._random = random.Random(f"{self._seed} {profile.questions}")
        self._draws = _EvenDraws(self._random)
        self._mean_paid = [0.0] * len(profile.arms)
        self._times_paid = [0] * len(profile.arms)
        self._start_from(profile.cases, profile.questions if profile.cases else 0)

    @property
    def profile(self) -> Profile:
        cases, cost = tuple(self._cases), self._costs()
        return replace(self._start, questions=self._questions, cost=cost, cases=cases)

    @property
    def has_cases(self) -> bool:
        return bool(self._cases)

    @property
    def awaits_first_checks(self) -> bool:
        """Whether the checks in flight are about to show if the home arm varies."""
        return len(self._cases) < STEADY_CASES <= len(self._cases) + self._open_checks

    @property
    def most_open(self) -> float:
        """How many questions a batch should have open. It grows with what has been learnt."""
        if self.rule.hurry or not self.rule.tolerance:
            return math.inf
        cases = len(self._cases)
        if cases < _ENOUGH_TO_START and cases + self._open_checks >= _FIRST_CHECKS:
            return 1
        return _UNCHECKED + _FIRST_CHECKS + self._age / 4

    def savings(self, unit: str) -> Savings:
        return self._totals.read(unit, self._cost[self.home], self._vote_size)

    def is_priced(self, arm: int) -> bool:
        return bool(self._cost[arm])

    def forecast_for(self, limits: Limits) -> Forecast:
        chosen = self._choice(limits.samples).safe
        worst = sum([self._cost[arm] for arm in (*chosen.plan.steps, self.home)])
        # Arms that disagree must leave the home arm enough for a long reply.
        return chosen if 2 * worst <= limits.cost or not chosen.plan.steps else self._choice(1).safe

    def begin(self, limits: Limits) -> QuestionRule:
        self._begun += 1
        self._age += 1
        check, chance = None, self._chance_of_check(limits)
        if self._draws.draw(chance):
            resample = self._random.random() < _RESAMPLE_CHANCE
            repeats = resample or len(self._cases) + self._open_checks < STEADY_CASES
            check = _Check(chance, self._samples_to_check(limits, resample=resample), repeats)
            self._open_checks += 1
        question = QuestionRule(self, limits, check)
        self._changes.opened(question)
        return question

    def abandon(self, question: QuestionRule) -> None:
        """The question was cut short, and teaches nothing."""
        self._open_checks -= bool(question.check)
        self._changes.closed(question)

    def finish(
        self, question: QuestionRule, answers: Answers, costs: Sequence[float], one_call: float
    ) -> Case | None:
        """Learn from a question, and give its case if it became one.

        `costs` are by arm. `one_call` is what a sample of the home arm would have cost with no
        other to share its prompt, or 0 if that arm gave no reply.
        """
        plan, check, own = question.plan, question.check, in_turn(answers, self.plain.voters)
        self._open_checks -= bool(check)
        self._questions += 1
        stood_in = not any(own) and any(map(any, answers))
        may_differ = stood_in or (not check and bool(plan.steps or plan.once))
        self._totals.add(sum(costs), checked=bool(check), stood_in=stood_in, may_differ=may_differ)
        if one_call and not plan.steps:
            paid = sum([costs[arm] for arm in plan.voters])
            self._totals.add_home(one_call, paid, voted=not plan.once)
        if question.restarts != self.restarts:
            return None
        case = None
        if check and any(own):
            case = Case.of(self._questions, answers)
            self._audit(case, question.expected, check.chance)
            self._keep(case, costs)
        is_taken = not own and bool(plan.follow(answers).taken)
        agreement = Agreement(is_taken, question.expected.taken, len(self._cases))
        self._changes.closed(question, agreement if plan.steps else None)
        if self._changes.found:
            self.restarts += 1
            self._start_from((), age=0)
        return case

    def label(self, number: int, gold: int) -> None:
        self._cases = [c._replace(gold=gold) if c.number == number else c for c in self._cases]
        self._forget_choices()

    def _start_from(self, cases: Sequence[Case], age: int) -> None:
        """`age` counts the questions from which the cases were picked."""
        self._cases, self._age, self._changes = list(cases), age, ChangeDetector()
        self._replan()

    def _audit(self, case: Case, expected: Forecast, chance: float) -> None:
        """Score a plan on a case that had no part in choosing it."""
        plan = expected.plan
        taken, _, unasked = plan.follow(case.samples)
        if unasked or not (plan.steps or plan.once):
            return
        votes = in_turn(case.samples, plan.voters)
        if taken:
            differed = difference(shares(votes), taken)
        else:
            differed = variation(votes, case.samples[plan.home]) if plan.once else 0.0
        self._totals.add_check(differed, chance)
        self._changes.add_check(differed, expected.taken * (1 - plan.confidence))

    def _keep(self, case: Case, costs: Sequence[float]) -> None:
        self._cases.append(case)
        del self._cases[: -max(_KEPT_CASES, len(self._start.cases))]
        for arm, (answers, cost) in enumerate(zip(case.samples, costs, strict=True)):
            if answers and cost:
                # A running mean, which in the end follows the kept cases.
                self._times_paid[arm] = count = min(self._times_paid[arm] + 1, _KEPT_CASES)
                self._mean_paid[arm] += (cost / len(answers) - self._mean_paid[arm]) / count
        self._new_cases += 1
        if self._new_cases >= max(len(self._cases) // 10, 3):
            self._replan()

    def _costs(self) -> tuple[float, ...]:
        """A profile's costs may be in another unit, so they are scaled to those seen here."""
        before, paid, home = self._start.cost, self._mean_paid, self.home
        if before[home] and self._times_paid[home] < _CHECKS_TO_PRICE:
            return before
        scale = paid[home] / before[home] if before[home] else 0
        return tuple(new or scale * old for new, old in zip(paid, before, strict=True))

    def _replan(self) -> None:
        self._new_cases = 0
        self._forget_choices()
        is_priced = self._start.cost[self.home] or self._times_paid[self.home] >= _CHECKS_TO_PRICE
        self._cost = self._costs() if is_priced else (0.0,) * len(self._mean_paid)
        self.is_steady = [self._repeats_itself(arm) for arm in range(len(self._cost))]
        own = (in_turn(case.samples, self.plain.voters) for case in self._cases)
        votes = [answers for answers in own if len(answers) > 1]
        self._vote_size = fmean(map(vote_size, votes)) if votes else 1.0
        """The mean samples in a vote of the home arm, or 1 if it has never given a second."""

    def _forget_choices(self) -> None:
        """Plans are searched again when next needed, so that many labels cost one search."""
        self._choices: dict[float, Choice] = {}
        self._forecasts: Sequence[Forecast] = ()

    def _repeats_itself(self, arm: int) -> bool:
        repeated = [case for case in self._cases if len(case.samples[arm]) > 1]
        has_varied = any(case.varies(arm) for case in repeated)
        return len(repeated) >= STEADY_CASES and not has_varied

    def _choice(self, samples: float) -> Choice:
        """The best of the plans that leave the home arm one of so many samples."""
        samples = min(samples, planning.MOST_STEPS + 1)
        if samples not in self._choices:
            profile = self.profile
            self._forecasts = self._forecasts or planning.forecast(profile)
            choice = self.rule.choose(self._forecasts, profile, samples)
            if self._vote_size == 1:
                # Budgets may have allowed no second sample, which doesn't show that one is enough.
                plan = choice.safe.plan._replace(once=False)
                choice = choice._replace(safe=choice.safe._replace(plan=plan))
            self._choices[samples] = choice
        return self._choices[samples]

    def _samples_to_check(self, limits: Limits, *, resample: bool) -> list[int]:
        """A count for each arm. Those that no promising plan uses are asked only now and then."""
        choice, home_cost = self._choice(limits.samples), self._cost[self.home]
        asks_all = resample or not choice.promising_arms or len(self._cases) < 2 * _FIRST_CHECKS

        def to_explore(arm: int, cost: float) -> int:
            is_wanted = asks_all or arm in choice.promising_arms
            if arm in self.plain.voters or cost > _CHEAPER * home_cost or not is_wanted:
                return 0
            # A few samples of a very cheap arm may do where one can't.
            may_vary = resample or not self.is_steady[arm]
            return 3 if may_vary and 0 < cost < _MUCH_CHEAPER * choice.home_cost else 1

        # The plan in use can be audited only on a case with a sample for each of its steps.
        steps = choice.safe.plan.steps
        return [max(to_explore(arm, cost), steps.count(arm)) for arm, cost in enumerate(self._cost)]

    def _chance_of_check(self, limits: Limits) -> float:
        if self._begun <= _UNCHECKED or limits.samples < 2 or not self.rule.tolerance:
            return 0.0
        if len(self._cases) + self._open_checks < _FIRST_CHECKS:
            return 1.0
        if not self._cost[self.home]:
            return _CHANCE_BEFORE_CASES
        choice = self._choice(limits.samples)
        samples, usual = self._samples_to_check(limits, resample=False), choice.safe.cost
        checked = self._cost[self.home] * (1 if self.is_steady[self.home] else self._vote_size)
        checked += sum([count * cost for count, cost in zip(samples, self._cost, strict=True)])
        spend = _SPEND / self._age * (1 if choice.promising_arms else _UNPROMISING_PART)
        spend *= 1 + _PER_PROMISE * max(math.log(usual / choice.promised_cost), 0)
        chance = (spend + _LEAST_SPEND) * usual / max(checked - usual, usual / 20)
        if choice.safe.plan.steps:
            chance = max(chance, _AUDIT * min(1, 2 - 2 * usual / choice.home_cost))
        return min(chance * self._changes.suspicion, 0.9)
