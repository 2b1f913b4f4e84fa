"""The paper's section 6: choosing for each question, by the gold answer or by the model's advice.

The paper's oracles choose on the very samples that score them, so they gain even between copies of
one arm. A held-out oracle chooses on half of a question's samples and is scored on the other half.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from suffice.bench.graded import Graded, GradedArm, sizes_up_to
from suffice.bench.names import split_name
from suffice.bench.statistics import Statistic
from suffice.strategies.advisers import JudgeDifficulty
from suffice.theory import Votes, difficulty
from suffice.theory.plurality import Floats

_SPLITS = 3


@dataclass(frozen=True, slots=True)
class UpperBounds:
    """Oracles at one N. They look at the gold answers, so no real run can do as well."""

    n: int
    vanilla: float
    """Not an oracle: the best single arm's plain vote."""
    difficulty: float
    """The best single arm, if it answered hard questions once and voted on the others."""
    strategy: float
    """The best arm for each question."""
    combined: float


@dataclass(frozen=True, slots=True)
class HeldOutOracles:
    """The best plain vote's accuracy, and what each oracle gains on it."""

    n: int
    vanilla: float
    difficulty: Statistic
    strategy: Statistic
    combined: Statistic


@dataclass(frozen=True, slots=True)
class Subset:
    """The questions that half of an arm's samples put in a class, scored on the other half."""

    questions: int
    accuracy: Mapping[int, Statistic]
    """By N."""
    gain: Statistic
    """Of the largest vote on one sample."""


@dataclass(frozen=True, slots=True)
class Judged:
    """Following the model's advice at one N."""

    n: int
    vanilla: float
    accuracy: float
    gain: Statistic
    oracle: float
    """The upper bound for the same choice."""
    cost: float
    """With that of the advice."""


def upper_bounds(arms: Sequence[GradedArm]) -> list[UpperBounds]:
    votes = [arm.votes for arm in arms]
    sizes = sizes_up_to(max(arm.samples for arm in arms)) if arms else []
    return [UpperBounds(n, *_oracles(votes, votes, n).mean(axis=1).tolist()) for n in sizes]


def held_out_oracles(arms: Sequence[GradedArm]) -> list[HeldOutOracles]:
    arms = [arm for arm in arms if arm.samples > 1]
    if not arms or not (splits := [_halves(arms, seed) for seed in range(_SPLITS)])[0]:
        return []
    sizes, rows = sizes_up_to(min(arm.samples for arm in arms) // 2), []
    for n in sizes:
        both_ways = [_oracles(*way, n) for a, b in splits for way in ((a, b), (b, a))]
        plain, *oracles = np.mean(both_ways, axis=0)
        gains = (Statistic.difference(scores, plain, 3 * len(sizes)) for scores in oracles)
        rows.append(HeldOutOracles(n, float(plain.mean()), *gains))
    return rows


def subsets(arm: GradedArm) -> dict[str, Subset]:
    """Easy and hard. Moderate questions are in neither."""
    (seen,), (new,) = _halves([arm], 0)
    classes = difficulty(seen.strongest().probabilities)
    scores = {n: new.accuracy(n) for n in sizes_up_to(arm.samples // 2)}
    found = {}
    for name in ("easy", "hard"):
        if (among := classes == name).any():
            curve = {n: Statistic.share(each[among]) for n, each in scores.items()}
            gain = Statistic.difference(scores[max(scores)][among], scores[1][among])
            found[name] = Subset(int(among.sum()), curve, gain)
    return found


def _halves(arms: Sequence[GradedArm], seed: int) -> list[list[Votes]]:
    """Each arm's first half, and each one's second, on the questions that have all samples."""
    complete = np.all([arm.votes.samples >= arm.samples for arm in arms], axis=0)
    if not complete.any():
        return []
    generator = np.random.default_rng(seed)
    halves = [a.votes.among(complete).split(a.samples // 2, generator) for a in arms]
    return [list(half) for half in zip(*halves, strict=True)]


def _oracles(seen: Sequence[Votes], scored: Sequence[Votes], n: int) -> Floats:
    """Each question's score under the best plain vote and under each of the three oracles."""
    once, plain = (
        np.array([[v.accuracy(k) for v in side] for side in (seen, scored)]) for k in (1, n)
    )
    hard = np.array([difficulty(votes.strongest().probabilities) == "hard" for votes in seen])
    # A vote can help even on a hard question, if many samples have no answer.
    spared = np.where(hard & (once[0] > plain[0]), once, plain)

    def best_arm(table: Floats) -> Floats:
        return np.asarray(table[1, table[0].mean(axis=1).argmax()])

    def best_for_each(table: Floats) -> Floats:
        # A tie goes to the arm that is best on the whole.
        picks = (table[0] + 1e-6 * table[0].mean(axis=1, keepdims=True)).argmax(axis=0)
        return np.asarray(table[1, picks, np.arange(len(picks))])

    return np.array(
        [pick(table) for pick in (best_arm, best_for_each) for table in (plain, spared)]
    )


def judged(graded: Graded) -> tuple[dict[str, list[Judged]], dict[str, list[Judged]]]:
    """The paper's Adaptive method for each arm, and its Dynamic method for each model."""
    arms = {arm.name: arm for arm in graded.voting}
    adaptive, dynamic = {}, {}
    for name, adviser in graded.advisers.items():
        model, strategy, options = split_name(name)
        if strategy == JudgeDifficulty.name:
            for arm in (arm for arm in arms.values() if split_name(arm.name)[0] == model):
                adaptive[arm.name] = list(_by_difficulty(adviser, arm))
        elif options and all(f"{model}/{option}" in arms for option in options):
            dynamic[model] = list(_by_choice(adviser, [arms[f"{model}/{o}"] for o in options]))
    return adaptive, dynamic


def _by_difficulty(adviser: GradedArm, arm: GradedArm) -> Iterator[Judged]:
    hard = _share_saying(adviser, "hard")
    for n in sizes_up_to(arm.samples):
        plain, oracle, *_ = _oracles([arm.votes], [arm.votes], n)
        scores = hard * arm.votes.accuracy(1) + (1 - hard) * plain
        costs = adviser.costs() + hard * arm.costs() + (1 - hard) * arm.costs(n)
        yield _judged(n, plain, scores, oracle, costs)


def _by_choice(adviser: GradedArm, arms: Sequence[GradedArm]) -> Iterator[Judged]:
    """As under `control.ModelsChoice`, advice that can't be used picks the first arm."""
    others = [_share_saying(adviser, str(number)) for number in range(2, len(arms) + 1)]
    picked, votes = np.array([1 - sum(others), *others]), [arm.votes for arm in arms]
    for n in sizes_up_to(min(arm.samples for arm in arms)):
        plain, _, oracle, _ = _oracles(votes, votes, n)
        scores = (picked * [arm.votes.accuracy(n) for arm in arms]).sum(axis=0)
        costs = adviser.costs() + (picked * [arm.costs(n) for arm in arms]).sum(axis=0)
        yield _judged(n, plain, scores, oracle, costs)


def _share_saying(adviser: GradedArm, advice: str) -> Floats:
    return np.array([r.answers.count(advice) / len(r.answers) for r in adviser.recorded])


def _judged(n: int, plain: Floats, scores: Floats, oracle: Floats, costs: Floats) -> Judged:
    vanilla, accuracy, bound, cost = (float(x.mean()) for x in (plain, scores, oracle, costs))
    return Judged(n, vanilla, accuracy, Statistic.difference(scores, plain), bound, cost)
