import random

import pytest

from suffice.control import (
    ESC,
    AdaptiveConsistency,
    Certified,
    Fixed,
    JudgedDifficulty,
    LeadBy,
    ModelsChoice,
    ModelSwitch,
)
from suffice.errors import InputError
from tests.control.worlds import drawn, play, tally


@pytest.mark.parametrize(
    ("controller", "scripts", "stop", "answer", "samples"),
    [
        (Fixed(), ["aab"], "budget", "a", [16]),
        (Fixed(5), ["aab"], "budget", "a", [5]),
        (Fixed(50), ["a", "b"], "budget", "a", [16, 0]),
        (AdaptiveConsistency(), ["a"], "settled", "a", [4]),
        (AdaptiveConsistency(), ["b" + "a" * 9], "settled", "a", [7]),
        (AdaptiveConsistency(), ["-"], "budget", None, [16]),
        (LeadBy(3), ["ab-aaaa"], "settled", "a", [6]),
        (ESC(3), ["aabaabbbb"], "settled", "b", [9]),
        (ESC(2), ["abacadaebb"], "settled", "b", [10]),
        (ESC(3), ["---aaa"], "settled", "a", [6]),
        (ModelSwitch(3), ["a", "b"], "settled", "a", [3, 0]),
        (ModelSwitch(3), ["aac", "b"], "settled", "b", [3, 3]),
        (ModelSwitch(4), ["aabb", "cccd"], "hard", "c", [4, 4]),
        (Certified(), ["a"], "settled", "a", [9]),
        (Certified(), ["aab"], "budget", "a", [16]),
        (Certified(), ["-"], "hard", None, [16]),
        (JudgedDifficulty(), [iter(["hard"]), "a"], "hard", "a", [1, 1]),
        (JudgedDifficulty(), [iter(["easy"]), "a"], "budget", "a", [1, 15]),
        (JudgedDifficulty(), ["-", "a"], "budget", "a", [1, 15]),
        (ModelsChoice(), ["2", "a", "b"], "budget", "b", [1, 0, 15]),
        (ModelsChoice(), ["0", "a", "b"], "budget", "a", [1, 15, 0]),
        (ModelsChoice(), ["7", "a", "b"], "budget", "a", [1, 15, 0]),
    ],
)
def test_each_rule_does_as_published(controller, scripts, stop, answer, samples):
    stopped, verdict, tallies = play(controller, *scripts)
    assert (stopped, verdict.answer, drawn(tallies)) == (stop, answer, samples)


def test_advice_is_no_vote_and_never_takes_the_only_sample():
    assert play(ModelsChoice(), "1", "a", budget=2)[1].votes == {"a": 1}
    assert play(ModelsChoice(), "1", "a", budget=1)[1].votes == {"a": 1}


def test_a_fixed_vote_waits_for_every_sample_that_it_started():
    assert not Fixed(2).decide([tally("a", room=5, pending=1)]).stop


@pytest.mark.parametrize("threshold", [0.8, 0.95, 0.99])
def test_adaptive_consistency_decides_as_its_authors_package_does(threshold):
    theirs = pytest.importorskip("adaptive_consistency").BetaStoppingCriteria(threshold)
    for first in range(1, 31):
        for second in range(min(first, 40 - first) + 1):
            answers = "a" * first + "b" * second
            ours = AdaptiveConsistency(threshold).decide([tally(answers, room=1)])
            assert bool(ours.stop) == theirs.should_stop(list(answers))["stop"]


def wrongly_settled(controller, shares, trials=300, budget=120):
    rng, wrong = random.Random(0), 0
    for _ in range(trials):
        answers = map(str, rng.choices(range(len(shares)), shares, k=budget))
        stop, verdict, _ = play(controller, answers, budget=budget)
        wrong += stop == "settled" and verdict.answer != "0"
    return wrong / trials


@pytest.mark.parametrize("shares", [[101, 100], [101, 100, 100], [101] + [100] * 9])
def test_the_certificate_holds_on_near_ties(shares):
    assert wrongly_settled(Certified(0.1), shares) <= 0.1


def test_a_threshold_checked_repeatedly_gives_no_such_bound():
    assert wrongly_settled(AdaptiveConsistency(0.9), [101, 100]) > 0.2


@pytest.mark.parametrize("rule", [Fixed, LeadBy, ESC, ModelSwitch, AdaptiveConsistency, Certified])
def test_a_bad_setting_is_refused(rule):
    with pytest.raises(InputError):
        rule(0)
