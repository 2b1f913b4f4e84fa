from itertools import product

import numpy as np
import pytest

from suffice.errors import InputError
from suffice.theory import Votes, archetypes, predict_accuracy, vote_accuracy

SIZES = [1, 5, 10, 40]


def questions(generator, count):
    """Neither this mix nor its wrong answers are of the predictor's family."""
    right = generator.beta(0.7, 0.4, (count, 1))
    return np.hstack([right, (1 - right) * generator.dirichlet([0.4] * 6, count)])


def pilot_of(generator, shares):
    return Votes(np.pad(generator.multinomial(8, shares), [(0, 0), (1, 0)]))


def test_archetypes_agree_with_the_exact_vote():
    grid = list(product(archetypes.RIGHT, archetypes.SCATTER, archetypes.NO_VOTE))
    for index in range(0, len(grid), 37):
        right, scatter, blank = grid[index]
        wrong = scatter ** np.arange(250)
        shares = (1 - blank) * np.array([right, *(1 - right) * wrong / wrong.sum()])
        expected = vote_accuracy(shares, 11, no_vote=blank)
        assert archetypes.accuracy(11)[index] == pytest.approx(expected, abs=1e-6)


def test_each_archetypes_likelihood_adds_up_to_one():
    evidence = [row for row in product(range(7), repeat=4) if sum(row[:3]) == 6]
    assert archetypes.likelihood(np.array(evidence)).sum(axis=0) == pytest.approx(1)


def test_it_beats_the_law_and_its_intervals_cover():
    generator = np.random.default_rng(0)
    shares = questions(generator, 300)
    truth = vote_accuracy(shares, SIZES).mean(axis=0)
    ours, law, covered, covered_new = [], [], [], []
    for _ in range(25):
        pilot = pilot_of(generator, shares)
        predictions = predict_accuracy(pilot, SIZES)
        ours.append([p.accuracy for p in predictions] - truth)
        law.append(vote_accuracy(pilot.probabilities, SIZES, "paper").mean(axis=0) - truth)
        few = predict_accuracy(pilot_of(generator, generator.choice(shares, 30)), SIZES)
        for p, small, real in zip(predictions, few, truth, strict=True):
            covered.append(p.interval[0] < real < p.interval[1])
            covered_new.append(small.interval_new[0] < real < small.interval_new[1])
            assert p.interval[1] - p.interval[0] < 0.1
    assert np.abs(ours).mean() < min(0.01, np.abs(law).mean() / 1.5)
    assert min(np.mean(covered), np.mean(covered_new)) > 0.85


@pytest.mark.parametrize(("answer", "expected"), [("a", 1), ("b", 0), (None, 0)])
def test_a_unanimous_pilot(answer, expected):
    for p in predict_accuracy(Votes.count([([answer] * 8, "a")] * 50), SIZES):
        assert p.accuracy == pytest.approx(expected, abs=0.01)
        low, high = p.interval_new
        assert 0 <= low <= p.accuracy <= high <= 1
        assert 0.05 < high - low < 0.12


def test_one_sample_of_one_question_says_little():
    (prediction,) = predict_accuracy(Votes.count([(["a"], "a")]), [10])
    assert prediction.interval_new[0] < 0.3


def test_sizes_past_the_limit_are_refused():
    with pytest.raises(InputError, match="up to 256"):
        predict_accuracy(Votes.count([(["a"], "a")]), [1000])
    with pytest.raises(InputError, match="up to 256"):
        predict_accuracy(Votes.count([(["a"] * 300, "a")]), [5])
