from collections import Counter
from itertools import combinations, product
from math import log, prod

import numpy as np
import pytest

from suffice.errors import InputError
from suffice.theory import (
    Point,
    Votes,
    accuracy_limit,
    best_strategy,
    difficulty,
    overtakes,
    vote_accuracy,
    wrong_answer_kl,
)

STEP_BACK, COT = [0.64, 0.35, 0.01], [0.6, 0.2, 0.2]


def score(answers, gold):
    counts = Counter(answer for answer in answers if answer is not None)
    leaders = [answer for answer in counts if counts[answer] == max(counts.values())]
    return leaders.count(gold) / max(len(leaders), 1)


def test_the_papers_worked_example():
    assert vote_accuracy(STEP_BACK, [1, 3, 5]) == pytest.approx([0.640, 0.709, 0.757], abs=5e-4)
    assert vote_accuracy(COT, [1, 3, 5]) == pytest.approx([0.600, 0.696, 0.769], abs=5e-4)
    assert vote_accuracy(COT, 10, method="paper") == pytest.approx(0.97725, abs=1e-5)
    assert type(vote_accuracy(COT, 5)) is float


def test_lemma_1():
    table = np.random.default_rng(0).dirichlet([1, 1, 1], 50)
    p, q, r = table.T
    assert vote_accuracy(table, 3) == pytest.approx(3 * p**2 - 2 * p**3 + 2 * p * q * r)
    assert vote_accuracy(table, 5) == pytest.approx(
        6 * p**5 - 15 * p**4 + 10 * p**3 + 15 * p**2 * q * r * (q + r)
    )


@pytest.mark.parametrize("n", [1, 2, 4, 6])
def test_exact_equals_enumeration_with_ties_and_missing_answers(n):
    chances = {0: 0.25, 1: 0.3, 2: 0.2, 3: 0.1, None: 0.15}
    expected = sum(
        prod(chances[a] for a in answers) * score(answers, 0)
        for answers in product(chances, repeat=n)
    )
    assert vote_accuracy([0.25, 0.3, 0.2, 0.1], n, no_vote=0.15) == pytest.approx(expected)


def test_a_large_vote_equals_simulation():
    shares = [0.1, 0.09, *[0.045] * 18]
    counts = np.random.default_rng(0).multinomial(200, shares, 100_000)
    leaders = counts == counts.max(axis=1, keepdims=True)
    simulated = (leaders[:, 0] / leaders.sum(axis=1)).mean()
    assert vote_accuracy(shares, 200) == pytest.approx(simulated, abs=0.005)


@pytest.mark.parametrize(("answers", "n"), [(1, 7), (2, 1000), (20, 200), (100, 30)])
def test_equally_likely_answers_win_equally_often(answers, n):
    assert vote_accuracy([1 / answers] * answers, n) == pytest.approx(1 / answers, abs=1e-10)


@pytest.mark.parametrize("method", ["exact", "paper"])
def test_a_table_of_questions_and_several_sizes(method):
    table = [COT, [1, 0, 0], [0, 1, 0], [0, 0, 0]]
    result = vote_accuracy(table, [3, 9], method, no_vote=[0, 0, 0, 1])
    assert result[0, 1] == pytest.approx(vote_accuracy(COT, 9, method))
    assert result[1:] == pytest.approx(np.array([[1, 1], [0, 0], [0, 0]]))


@pytest.mark.parametrize(
    ("shares", "kind", "limit"),
    [
        ([0.3, 0.2, 0.2, 0.2, 0.1], "easy", 1),
        ([0.1 + 0.2, 0.3, 0.3, 0.1], "moderate", 1 / 3),
        ([0.4, 0.5, 0.1], "hard", 0),
    ],
)
def test_theorems_1_to_3(shares, kind, limit):
    assert (difficulty(shares), accuracy_limit(shares)) == (kind, limit)
    curve = vote_accuracy(shares, [1, 3, 10, 40, 1500])
    assert curve[-1] == pytest.approx(limit, abs=1e-3)
    assert (np.diff(curve) * (-1 if kind == "hard" else 1) > -1e-12).all()


def test_a_question_that_is_never_answered_is_hard():
    assert difficulty([[0, 0], [0.1, 0]]).tolist() == ["hard", "easy"]


def test_theorem_4_holds_on_the_papers_example():
    assert overtakes(COT, STEP_BACK)
    assert not overtakes(STEP_BACK, COT)
    assert not overtakes(COT, COT)
    assert vote_accuracy(COT, 40) > vote_accuracy(STEP_BACK, 40)


@pytest.mark.parametrize(
    ("challenger", "incumbent"),
    [
        ([0.9, 0.1], [0.8, 0.05, 0.05, 0.05, 0.05]),
        ([0.05, *[0.19] * 5], [0.42, 0.58]),
    ],
)
def test_theorem_4_has_counterexamples(challenger, incumbent):
    assert overtakes(challenger, incumbent)
    assert (vote_accuracy(challenger, [30, 40]) < vote_accuracy(incumbent, [30, 40])).all()


def test_kl_of_wrong_answers():
    assert wrong_answer_kl(COT) == pytest.approx(0)
    assert wrong_answer_kl([0.5, 0.5, 0]) == pytest.approx(log(2))
    assert wrong_answer_kl([0.6, 0.3, 0.1], possible=4) == pytest.approx(0.75 * log(3))
    assert np.isnan(wrong_answer_kl([1, 0]))


def test_the_best_strategy_depends_on_the_budget():
    curves = {
        name: [Point(n, n * cost, vote_accuracy(shares, n)) for n in (1, 3, 5)]
        for name, shares, cost in [("step_back", STEP_BACK, 2), ("cot", COT, 1)]
    }
    assert [best_strategy(curves, n=n)[0] for n in (1, 3, 5)] == ["step_back", "step_back", "cot"]
    assert best_strategy(curves, cost=3) == ("cot", curves["cot"][1])
    assert best_strategy(curves, cost=0.5) is None


@pytest.mark.parametrize(
    "arguments",
    [
        ([], 3),
        (0.5, 3),
        ([0.6, 0.6], 3),
        ([0.5, 0.2], 3),
        ([1.2, -0.2], 3),
        ([float("nan"), 1], 3),
        ([[1], [0.5, 0.5]], 3),
        (COT, 0),
        (COT, 2.5),
        (COT, 10**6),
        (COT, 3, "guess"),
    ],
)
def test_bad_input_is_refused(arguments):
    with pytest.raises(InputError):
        vote_accuracy(*arguments)


@pytest.mark.parametrize("n", [1, 2, 4, 7, 8, 20])
def test_recorded_votes_average_every_subset(n):
    questions = [[*"aaabbc", None, None], [*"abcd"], [None, None], [*"bb"], [*"aabb"]]
    expected = [
        np.mean([score(subset, "a") for subset in combinations(answers, min(n, len(answers)))])
        for answers in questions
    ]
    assert Votes.count((answers, "a") for answers in questions).accuracy(n) == pytest.approx(
        expected
    )


def test_a_split_is_random_and_shares_no_sample():
    votes = Votes.count([([*"aaaaabbbc", None], "a")] * 2000)
    pilot, rest = votes.split(4, np.random.default_rng(0))
    assert (pilot.samples == 4).all()
    assert (rest.counts >= 0).all()
    assert (pilot.counts + rest.counts == votes.counts).all()
    assert pilot.counts.mean(axis=0) == pytest.approx([0.4, 2, 1.2, 0.4], abs=0.06)
