from dataclasses import replace
from math import log

import pytest

from suffice.bench import candidates
from suffice.bench.advice import advise
from suffice.bench.names import split_name
from suffice.bench.replay import replay
from suffice.control import Billing, Fixed
from suffice.errors import InputError
from suffice.recording import RecordedArm, RecordedQuestion
from tests.bench.recordings import analysed, graded, question, simulated


@pytest.fixture(autouse=True)
def few_replays(monkeypatch):
    monkeypatch.setattr(candidates, "REPLAYS", 300)


def test_curves_and_costs():
    result = analysed([question(cot="aab"), question(cot="a--")], {"m": (1, 10)})
    curve = result.curves["m/cot"]
    assert [p.n for p in curve] == [1, 2, 3]
    assert [p.accuracy for p in curve] == pytest.approx([1 / 2, 2 / 3, 1])
    assert [p.cost for p in curve] == pytest.approx([910e-6, 1820e-6, 2730e-6])


def test_several_right_answers_split_the_vote_in_every_table():
    answers = "a" * 30 + "b" * 30 + "c" * 30 + "x" * 70
    result = analysed([replace(question(n, cot=answers), other_golds=["b", "c"]) for n in range(9)])
    arm = result.arms["m/cot"]
    assert (arm.accuracy, arm.hard, arm.limit) == (90 / 160, 1, 0)
    assert result.held_out_oracles[-1].vanilla < 0.1
    assert list(result.subsets["m/cot"]) == ["hard"]
    assert result.forecasts["m/cot"].real[-1] < 0.1


def test_cost_is_in_tokens_unless_every_model_has_a_price():
    result = analysed([question(cot="a", **{"org/big/cot": "a"})], {"m": (1, 10)})
    assert (result.unit, result.arms["m/cot"].sample_cost) == ("tokens", 100)
    assert "no price for org/big" in result.notes[0]


def test_n_is_rounds_or_branches_for_iterative_strategies():
    arms = {
        "debate(rounds=3)": "aaab",
        "debate": "aabb",
        "self_refine(rounds=1,early_stop=False)": "ab",
        "tree_of_thoughts(branches=5)": "a",
    }
    result = analysed([question(**arms)])
    assert {k: [(p.n, round(p.accuracy, 6)) for p in c] for k, c in result.curves.items()} == {
        "m/debate(rounds=N)": [(2, 0.5), (3, 0.75)],
        "m/self_refine(rounds=N,early_stop=False)": [(1, 0.5)],
        "m/tree_of_thoughts(branches=N)": [(5, 1)],
    }
    assert result.upper_bounds == []


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("org/model/debate(agents=2,rounds=3)", ("org/model", "debate", ["agents=2", "rounds=3"])),
        ("model (new)/cot", ("model (new)", "cot", [])),
        ("model (new)/debate(rounds=3)", ("model (new)", "debate", ["rounds=3"])),
        ("cot", ("", "cot", [])),
    ],
)
def test_arm_names(name, parts):
    assert split_name(name) == parts


def test_the_best_strategy_changes_with_the_budget():
    arms = {"cheap/cot": "aaabc", "dear/cot": "aaaab"}
    result = analysed([question(**arms)], {"cheap": (10, 10), "dear": (100, 100)})
    assert {best.strategy for best in result.best_by_n[:2]} == {"dear/cot"}
    assert [(b.budget, b.strategy, b.point.n) for b in result.best_by_cost] == [
        (0.001, "cheap/cot", 1),
        (0.005, "cheap/cot", 5),
    ]


def test_difficulty_kl_and_theorem_4():
    recording = [
        question(cot="aaabc", direct="aaabb"),
        question(cot="aabb-", direct="aabb-"),
        question(cot="abbbb", direct="abbbb"),
        question(cot="aaaaa", direct="aaaaa"),
    ]
    cot, direct = analysed(recording).arms.values()
    assert (cot.easy, cot.moderate, cot.hard, cot.limit) == (0.5, 0.25, 0.25, 0.625)
    assert (cot.kl, direct.kl) == pytest.approx((0, log(2) / 3))
    assert (cot.overtaken_by, direct.overtaken_by) == ({"m/direct": 0}, {"m/cot": 1})


def test_oracles():
    recording = [
        question(cot="aab", direct="bbb"),
        question(cot="abb", direct="bbb"),
        question(cot="bbb", direct="aaa"),
    ]
    last = analysed(recording).upper_bounds[-1]
    assert (last.n, last.vanilla, last.difficulty, last.strategy, last.combined) == pytest.approx(
        (3, 1 / 3, 4 / 9, 2 / 3, 7 / 9)
    )


def test_an_oracle_is_never_below_the_plain_vote():
    for bound in analysed([question(cot="abb-------")]).upper_bounds:
        assert bound.combined == bound.difficulty >= bound.vanilla


def test_the_pilot_is_kept_apart_from_the_real_votes():
    # The one right sample is in the pilot or outside it, so only one side can see it.
    forecast = analysed([question(cot="abbb")]).forecasts["m/cot"]
    assert (forecast.paper_law[0] > 0.1) != (forecast.real[0] > 0.1)


def test_forecasts_and_stopping_on_a_simulated_model():
    result = analysed(simulated({"cot": 0.7}, questions=300, samples=20))
    forecast, stopping = result.forecasts["m/cot"], result.stopping["m/cot"]
    assert [p.accuracy for p in forecast.predicted] == pytest.approx(forecast.real, abs=0.04)
    assert stopping.vanilla[-1].cost == 2000
    assert stopping.adaptive[-1].cost < 1200
    assert stopping.adaptive[0] == stopping.vanilla[0]
    assert stopping.adaptive[-1].accuracy > stopping.adaptive[0].accuracy + 0.05
    assert stopping.saving > 1


def test_no_saving_is_claimed_where_voting_does_not_help():
    assert analysed([question(cot="aaaa")]).stopping["m/cot"].saving is None


def test_arms_are_compared_on_the_same_questions():
    recording = [question(cot="b", direct="a"), question(cot="a"), question(gold=None, cot="a")]
    result = analysed(recording, {"m": (1, 1)})
    assert (result.questions, result.arms["m/cot"].accuracy, len(result.notes)) == (1, 0, 2)


@pytest.mark.parametrize(
    "recording", [[], [question(gold=None, cot="a")], [question(cot="a"), question(direct="a")]]
)
def test_nothing_to_compare(recording):
    with pytest.raises(InputError):
        analysed(recording)


class TestAdvice:
    pilot = simulated({"small/cot": 0.6, "large/cot": 0.9}, questions=200, samples=8)

    def advise(self, **limits):
        return advise(graded(self.pilot, {"small": (1, 1), "large": (50, 50)}), **limits)

    def test_it_stops_buying_samples_that_add_little(self):
        advice = self.advise()
        best = max(option.accuracy for option in advice.options["large/cot"])
        assert advice.choice.arm == "large/cot"
        assert 1 < advice.choice.n < 40
        assert advice.choice.accuracy >= best - 0.03
        assert advice.choice.cost <= advice.choice.n * 0.005

    def test_limits_and_targets(self):
        assert self.advise(samples=1).choice.n == 1
        assert self.advise(cost=0.001).choice.cost <= 0.001
        modest = self.advise(target=0.7).choice
        assert (modest.arm, modest.accuracy >= 0.7) == ("small/cot", True)
        assert "Nothing within the budget" in " ".join(self.advise(target=1).notes)

    def test_impossible_limits(self):
        with pytest.raises(InputError, match="one sample costs"):
            self.advise(cost=1e-6)
        with pytest.raises(InputError, match="needs a price"):
            advise(graded(self.pilot), cost=1)

    def test_a_very_deep_recording(self):
        deep = graded([question(cot="a" * 300), question(cot="aaaa")])
        assert advise(deep).choice.accuracy > 0.9


@pytest.mark.parametrize(
    ("price", "dollars"),
    [((1, 5), 8 * 2050), ((1, 5, 0.1), 2050 + 7 * 250), (Billing(1, 5, choices=True), 2400)],
)
def test_analyses_and_replays_cost_a_vote_by_the_same_rules(price, dollars):
    questions = [
        RecordedQuestion(1, None, "7", "number", {"m/cot": RecordedArm(["7"] * 8, [10] * 8, 2000)})
    ]
    fixed = replay(questions, Fixed(), 8, prices={"m/cot": price})
    curve = analysed(questions, {"m": price}).curves["m/cot"]
    assert fixed.cost == pytest.approx(curve[-1].cost) == pytest.approx(dollars / 1e6)
