"""Choosing a plan: try every small one on the remembered cases, and take the best that is safe.

A plan's cost on the cases can be counted exactly, and so can how often its answer differs from the
home arm's. What that does to accuracy is less sure, since only a gold answer says who was right.
So a plan's loss is its differences times their harm: the chance that the home arm was right, less
the chance that the stand-ins were.

Without labels the harm is a guess, from how the arms agree. Weak arms agree with a strong one more
than with each other, since it is their only common ground. Arms that agree with each other as much
as with the home arm are more nearly its equals, or else err alike. And where even the best of them
seldom agrees with it, the task is hard for all, so both are often wrong. The guess is never
below `_LEAST_HARM`, and a plan may lose `tolerance * _LEAST_HARM`. So it should differ on no
more than `tolerance` of the questions, and on fewer if the stand-ins look weak.

Labels replace the guess, little by little. Three kinds of difference each have their own harm:
several arms against the home arm alone, several against the home arm and fewer others, and the
rest. Where labels show that stand-ins are right as often as the home arm, their differences cost
nothing, and plans grow bolder.

The best of many plans on few cases is partly lucky, so each is charged for some differences that
it didn't show. Among the safe plans, the best has the least log(cost) + `_WORTH` * loss. It seldom
uses all that may be lost, so a bolder plan is named too, with the share of questions that it can
be given.

A set of cases is an integer with a bit for each, which makes a search take milliseconds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations, combinations_with_replacement
from math import log, sqrt
from typing import NamedTuple

from suffice.control.cases import NO_VOTE, Case, difference
from suffice.control.profile import Profile
from suffice.control.routing import Plan

TOLERANCE = 0.05
_LEAST_HARM = 0.18
_MOST_HARM = 0.7
_HARM_SLOPE = 3.5
_LONE_HARM = 0.55
"""The least guess for an answer that only one arm gave."""
_GUESS_WEIGHT, _FIRM_WEIGHT = 3.0, 30.0
"""How many labels a guess counts as: where the home arm stood alone against several, and elsewhere.

A plan may have hundreds of the other differences, so a few lucky labels mustn't excuse them.
"""
_UNSEEN, _LUCK = 0.6, 0.3
"""A plan is charged this many more differences, and this many standard errors."""
_UNSEEN_OWN = 0.2
"""The same for one sample of the home arm, whose differences are small."""
_LABEL_LUCK = 0.9
"""Labels are charged this much harm that they didn't show."""
_WORTH, _LABELLED_WORTH = 15.0, 80.0
"""A point of accuracy is worth this many percent of the cost: more, once labels measure it."""
_MOST_ARMS, _MOST_STEPS, LONGEST_RUN = 5, 5, 6
_FEWEST_CASES = 10

_Slot = tuple[int, int]
"""An arm, and which of its samples."""


class Forecast(NamedTuple):
    """What a plan is expected to do, for each question."""

    plan: Plan
    cost: float
    loss: float = 0.0
    """In accuracy, with the charge for luck."""
    hoped_loss: float = 0.0
    """The same, if it has been unlucky so far."""
    taken: float = 0.0
    """The share of questions that never reach the home arm."""


class Choice(NamedTuple):
    safe: Forecast
    bold: Forecast
    share: float
    """Of questions, that may go to `bold`."""
    is_promising: bool
    """More cases might show that some stand-ins save a useful amount."""

    @property
    def cost(self) -> float:
        return self.safe.cost + self.share * (self.bold.cost - self.safe.cost)


def choose(
    forecasts: Sequence[Forecast], tolerance: float, effort: float, *, labelled: bool
) -> Choice:
    """The first of `forecasts` is the home arm's own vote, which is always safe."""
    limit = tolerance * _LEAST_HARM / max(effort, 1)
    worth = (_LABELLED_WORTH if labelled else _WORTH) * min(effort, 4)

    overhead = 0.02 * forecasts[0].cost  # Audits go on, however cheap the plan.

    def badness(cost: float, loss: float) -> float:
        return log(cost + overhead) + worth * loss

    allowed = [each for each in forecasts[1:] if tolerance and each.loss <= limit]
    safe = min([forecasts[0], *allowed], key=lambda each: badness(each.cost, each.loss))
    best, bold, share = badness(safe.cost, safe.loss), safe, 0.0
    for each in forecasts:
        if each.loss > limit:
            part = (limit - safe.loss) / (each.loss - safe.loss)
            if (mixed := badness(safe.cost + part * (each.cost - safe.cost), limit)) < best:
                best, bold, share = mixed, each, part
    plain = min(each.cost for each in forecasts if not each.plan.steps)
    is_promising = any(
        (plain - each.cost) * min(limit / max(each.hoped_loss, 1e-9), 1) > 0.15 * plain
        for each in forecasts
    )
    return Choice(safe, bold, share, is_promising)


@lru_cache(maxsize=4)  # `solve` makes a Solver for each question.
def forecast(profile: Profile) -> Sequence[Forecast]:
    """For the home arm's own vote, and then for every other plan that the cases can judge."""
    found = (_lengthened(each, profile) for each in _Search(profile).forecasts())
    return tuple(filter(None, found))


def _lengthened(found: Forecast, profile: Profile) -> Forecast | None:
    """In a calibrated plan, a run of one very cheap arm must be long and unanimous.

    An arm's chance agreements with itself are too rare for a few recorded samples to show.
    """
    steps, cost = found.plan.steps, profile.cost
    is_run = len(steps) > 1 and len({*steps}) == 1
    if not (is_run and profile.accuracy and cost[steps[0]] < cost[profile.home] / 30):
        return found
    if {*found.plan.quorums} != {len(steps)}:
        return None
    plan = found.plan._replace(steps=steps[:1] * LONGEST_RUN, quorums=(LONGEST_RUN,) * LONGEST_RUN)
    spares = found.taken * cost[steps[0]] * (LONGEST_RUN - len(steps))
    return found._replace(plan=plan, cost=found.cost + spares)


class _Column:
    """A number for each case, which can be summed over any set of them."""

    def __init__(self) -> None:
        self._cases: dict[float, int] = defaultdict(int)

    def add(self, case: int, value: float) -> None:
        if value:
            self._cases[round(value, 2)] |= case

    def total(self, cases: int) -> float:
        return sum([value * (cases & those).bit_count() for value, those in self._cases.items()])


class _Source:
    """One slot's answers, or the home arm's single samples, set against the home arm's vote."""

    def __init__(self) -> None:
        self.asked = self.backed = self.matches = 0
        self.differences, self.harms = _Column(), _Column()

    def add(self, bit: int, case: Case, shares: dict[int, float], answer: int | None) -> None:
        self.asked |= bit
        winner = next(iter(shares), None)
        if answer == winner:
            self.matches |= bit
        elif winner and answer != 0:
            self.differences.add(bit, difference(shares, answer))
            if case.gold is not None:
                right = shares.get(case.gold, 0) if answer is None else answer == case.gold
                self.harms.add(bit, (winner == case.gold) - right)


class _Search:
    def __init__(self, profile: Profile) -> None:
        self._home = home = profile.home
        self._cost = [max(cost, 1e-4 * max(profile.cost), 1e-12) for cost in profile.cost]
        self._cases = cases = [case for case in profile.cases if case.samples[home]]
        self._views = len(cases) / len({case.number for case in cases}) if cases else 1
        """Cases for each question. Those of one question share much of their luck."""
        self._labelled = self._sided = 0
        """The cases with a gold answer, and those in which another arm sided with the home arm."""
        self._own, self._vote_sizes = _Source(), _Column()
        self._slots: dict[_Slot, _Source] = defaultdict(_Source)
        self._same: dict[tuple[_Slot, _Slot], int] = defaultdict(int)
        self._agreeing_in: dict[tuple[_Slot, ...], list[list[int]]] = {}
        alike: dict[Case, int] = defaultdict(int)
        for place, case in enumerate(cases):
            alike[case._replace(number=0)] |= 1 << place
        for case, bits in alike.items():
            self._add(bits, case)
        self._arms = self._likeliest_arms()
        self._harm = self._guess_harm()

    def forecasts(self) -> Iterator[Forecast]:
        own = [case.samples[self._home] for case in self._cases]
        plain = Plan(self._home, retry=any(NO_VOTE in answers and any(answers) for answers in own))
        yield from self._endings(plain, (1 << len(self._cases)) - 1, 0.0, [])
        for length in range(1, _MOST_STEPS + 1):
            for steps in combinations_with_replacement(self._arms, length):
                slots = tuple((arm, steps[:i].count(arm)) for i, arm in enumerate(steps))
                cases = -1
                for slot in slots:
                    cases &= self._slots[slot].asked if slot in self._slots else 0
                if cases.bit_count() >= _FEWEST_CASES and not any(map(self._is_echo, slots)):
                    for quorums in _quorums(length):
                        yield from self._try(
                            plain._replace(steps=steps, quorums=quorums), slots, cases
                        )

    def _add(self, bits: int, case: Case) -> None:
        shares, own = case.shares(self._home), case.samples[self._home]
        backers = case.backers(self._home)
        sided = backers[next(iter(shares), 0)]
        if case.gold is not None:
            self._labelled |= bits
        if len(own) > 1:
            self._own.add(bits, case, shares, None)
            self._vote_sizes.add(bits, _vote_size(own))
        repeats = _MOST_STEPS if len(case.samples) <= 4 else 3  # The work goes as slots squared.
        by_answer: dict[int, list[_Slot]] = defaultdict(list)
        for arm, answers in enumerate(case.samples):
            for repeat, answer in enumerate(() if arm == self._home else answers[:repeats]):
                source = self._slots[arm, repeat]
                source.add(bits, case, shares, answer)
                if answer:
                    by_answer[answer].append((arm, repeat))
                    if backers[answer] > max(sided, 1):
                        source.backed |= bits
        if sided:
            self._sided |= bits
        for slots in by_answer.values():
            for slot in slots:
                for other in slots:
                    self._same[slot, other] |= bits

    def _likeliest_arms(self) -> list[int]:
        """The few that agree most with the home arm for their cost, the cheapest first."""

        def promise(arm: int) -> float:
            return log(self._agreement(arm) + 0.01) - 0.15 * log(self._cost[arm])

        arms = [arm for arm, repeat in self._slots if not repeat]
        return sorted(sorted(arms, key=promise)[-_MOST_ARMS:], key=self._cost.__getitem__)

    def _agreement(self, arm: int) -> float:
        source = self._slots[arm, 0]
        return source.matches.bit_count() / source.asked.bit_count()

    def _is_echo(self, slot: _Slot) -> bool:
        """Whether this sample has always repeated its arm's first, and so tells nothing."""
        first = slot[0], 0
        varied = (self._same[first, first] | self._same[slot, slot]) & ~self._same[first, slot]
        return slot != first and not varied & self._slots[slot].asked

    def _guess_harm(self) -> float:
        together = with_home = 0.0
        for one, other in combinations([(arm, 0) for arm in self._arms], 2):
            both = self._slots[one].asked & self._slots[other].asked
            together += self._same[one, other].bit_count()
            with_home += max((self._slots[s].matches & both).bit_count() for s in (one, other))
        if not with_home:
            return _LONE_HARM
        harm = _HARM_SLOPE * (1 - together / with_home) * max(map(self._agreement, self._arms))
        return min(max(harm, _LEAST_HARM), _MOST_HARM)

    def _agreeing(self, slots: tuple[_Slot, ...]) -> list[list[int]]:
        """For each slot and each n, the cases in which n or more of these slots gave its answer."""
        if slots not in self._agreeing_in:
            self._agreeing_in[slots] = rows = []
            for slot in slots:
                row = [-1] + [0] * len(slots)
                for other in slots:
                    same = self._same[slot, other]
                    for n in range(len(slots), 0, -1):
                        row[n] |= row[n - 1] & same
                rows.append(row)
        return self._agreeing_in[slots]

    def _try(self, plan: Plan, slots: tuple[_Slot, ...], cases: int) -> Iterator[Forecast]:
        """`Plan.follow`, on all the cases at once."""
        going, spent, taken = cases, 0.0, []
        for done, slot in enumerate(slots, 1):
            spent += self._cost[slot[0]] * going.bit_count()
            rows = self._agreeing(slots[:done])
            if (enough := plan.quorums[done - 1]) <= done:
                taken.append((self._slots[slot], going & rows[-1][enough]))
                going &= ~rows[-1][enough]
            ahead = enumerate(plan.quorums[done:], 1)
            if (hopeful := min([quorum - more for more, quorum in ahead], default=0)) > 0:
                within_reach = 0
                for row in rows:
                    within_reach |= row[hopeful]
                going &= within_reach
        return self._endings(plan, cases, spent, taken)

    def _endings(
        self, plan: Plan, cases: int, spent: float, taken: Sequence[tuple[_Source, int]]
    ) -> Iterator[Forecast]:
        """The plan with a vote of the home arm for what is left, and then with one sample."""
        count, left, matches = max(cases.bit_count(), 1), cases, 0
        loss = hoped = 0.0
        for source, those in taken:
            left &= ~those
            matches += (those & source.matches).bit_count()
        share = (cases & ~left).bit_count() / count
        if taken:
            plan = plan._replace(confidence=(matches + 1) / (share * count + 2))
            backed = [(source, those & source.backed) for source, those in taken]
            lone = [(source, those & ~source.backed) for source, those in taken]
            for likely, error in (
                self._loss(backed, ~self._sided, self._harm, _GUESS_WEIGHT),
                self._loss(backed, self._sided, self._harm, _FIRM_WEIGHT),
                self._loss(lone, cases, max(self._harm, _LONE_HARM), _FIRM_WEIGHT),
            ):
                loss, hoped = loss + likely + _LUCK * error, hoped + likely - error
            unseen = self._views * _UNSEEN * max(self._harm, _LONE_HARM / plan.quorums[0])
            if 2 * (cases & self._labelled).bit_count() > count:
                # A calibration's one choice may stand for good, and more arms give luck more tries.
                unseen *= max(1.5 * len(self._arms) / plan.quorums[0], 1)
            loss, hoped = (loss + unseen) / count, hoped / count

        # Only cases with several samples of the home arm show what its vote costs and gains.
        voted = cases & self._own.asked
        size = (self._vote_sizes.total(voted & left) + 2) / ((voted & left).bit_count() + 1)
        once = self._cost[self._home] * (1 - share if cases else 1)
        yield Forecast(plan, spent / count + once * size, loss, hoped, share)
        if voted:
            likely, error = self._loss([(self._own, voted)], left, _LONE_HARM, _GUESS_WEIGHT)
            unseen = self._views * _UNSEEN_OWN * _LONE_HARM * (1 - share)
            if not self._own.differences.total(voted):
                # An arm that has never varied is likely one that can't.
                unseen *= min(_FEWEST_CASES * self._views / voted.bit_count(), 1)
            loss += (likely + unseen) / voted.bit_count()
            hoped += likely / voted.bit_count()
        if voted or count >= _FEWEST_CASES:
            yield Forecast(plan._replace(once=True), spent / count + once, loss, hoped, share)

    def _loss(
        self, answers: Sequence[tuple[_Source, int]], within: int, guess: float, trust: float
    ) -> tuple[float, float]:
        """The right answers lost on these cases, and the standard error of that."""
        differences = labelled = harm = 0.0
        for source, cases in answers:
            differences += source.differences.total(cases & within)
            if known := cases & within & self._labelled:
                labelled += source.differences.total(known)
                harm += source.harms.total(known)
        weight = trust + labelled / self._views
        rate = (trust * guess + harm / self._views) / weight
        doubt = _LABEL_LUCK * min(labelled / self._views, 1) / weight
        return differences * (rate + doubt), sqrt(differences * self._views) * max(
            rate, _LEAST_HARM
        )


def _quorums(length: int) -> list[tuple[int, ...]]:
    """A fixed number of votes, or a lead of two or more over all the other samples together."""
    fixed = [(votes,) * length for votes in range(min(length, 2), length + 1)]
    # With any other lead, the last step could never end a question.
    leads = range(length - 2, 1, -2)
    return fixed + [tuple((lead + done + 2) // 2 for done in range(length)) for lead in leads]


def _vote_size(answers: Sequence[int]) -> int:
    """About how many samples a vote takes: until one answer leads by two."""
    for size in range(2, len(answers)):
        first, second, *_ = *sorted(map(answers[:size].count, {*answers} - {0}))[::-1], 0, 0
        if first - second >= 2:
            return size
    return len(answers)
