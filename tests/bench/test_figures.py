"""Figures must not depend on luck that a reader can't see."""

from random import Random

import numpy as np
import orjson
import pytest

from suffice.bench import candidates, oracles
from suffice.bench.advice import advise
from suffice.bench.candidates import FIXED, ROUTED, Candidate
from suffice.bench.code import code_for
from suffice.bench.decision import decide, save_profile
from suffice.bench.graded import grade
from suffice.bench.names import labels
from suffice.bench.pages import advice_page, analysis_page
from suffice.bench.scaling import averages, compare
from suffice.bench.sources import Recording
from suffice.bench.statistics import Statistic
from suffice.bench.unlabelled import savings
from suffice.control import Profile
from suffice.theory import Votes
from tests.bench.recordings import analysed, graded, question, simulated


@pytest.fixture(autouse=True)
def few_replays(monkeypatch):
    monkeypatch.setattr(candidates, "REPLAYS", 100)


def test_the_order_of_lines_changes_nothing():
    questions = simulated({"cot": 0.7, "direct": 0.6}, questions=40, samples=6)
    one, other = (
        orjson.dumps(analysed(lines), option=orjson.OPT_NON_STR_KEYS)
        for lines in (questions, questions[::-1])
    )
    assert one == other


def test_copies_of_one_arm_show_no_winner_and_no_held_out_gain():
    whole = simulated({"cot": 0.6}, questions=100, samples=20)
    winners, gains, flattered = 0, [], []
    for seed in range(20):
        random, questions = Random(seed), []
        for each in whole:
            answers = random.sample(each.arms["m/cot"].answers, 20)
            questions.append(question(each.id, **{f"s{i}": answers[i::5] for i in range(5)}))
        copies = graded(questions)
        winners += any(pair.lead.is_clear for pair in compare(copies).pairs)
        gains.append(oracles.held_out_oracles(copies.arms)[-1].strategy)
        bound = oracles.upper_bounds(copies.arms)[1]
        flattered.append(bound.strategy - bound.vanilla)
    assert winners <= 2
    assert sum(gain.is_clear for gain in gains) <= 2
    assert abs(np.mean([gain.value for gain in gains])) < 0.01 < 0.1 < min(flattered)


def test_a_real_oracle_gain_survives_being_held_out():
    questions = [question(cot="aaaa", direct="bbbb"), question(cot="bbbb", direct="aaaa")] * 20
    gain = oracles.held_out_oracles(graded(questions).arms)[0].strategy
    assert (gain.value, gain.is_clear) == (0.5, True)


@pytest.mark.parametrize("questions", [10, 100])
def test_intervals_cover_the_truth(questions):
    generator = np.random.default_rng(0)
    draws = generator.random((400, 2, questions)) < [[0.9], [0.8]]
    shares = [Statistic.share(first * 1.0) for first, _ in draws]
    gaps = [Statistic.difference(first * 1.0, second * 1.0) for first, second in draws]
    assert np.mean([share.low <= 0.9 <= share.high for share in shares]) > 0.92
    assert np.mean([gap.low <= 0.1 <= gap.high for gap in gaps]) > 0.92


def test_the_crossover_is_shown():
    # The first is right more often, but its wrong answers agree.
    questions = [question(step_back="aaaaaaaaa", cot="aaaaabcde")] * 150
    questions += [question(step_back="aabbbbbbb", cot="aaaaabcde")] * 100
    comparison = compare(graded(questions))
    assert [best.strategy for best in comparison.best_by_n[::5]] == ["m/step_back", "m/cot"]
    (crossover,) = comparison.crossovers
    assert (crossover.n, crossover.after, crossover.clear) == (3, "m/cot", True)


def test_an_arm_that_runs_out_of_samples_is_not_overtaken():
    assert not compare(graded([question(cot="aa", direct="abb", step_back="bbb")])).crossovers


def test_an_average_counts_each_data_set_equally():
    small = graded([question(cot="a"), question(cot="b")] * 10)
    large = graded([question(cot="a")] * 200)
    (average,) = averages([small, large, graded([question(direct="a")])])
    (point,) = average.curves["m/cot"]
    assert point.accuracy == pytest.approx(0.75)
    assert np.ptp(point.interval) == pytest.approx(2 * 1.96 * 0.5 / 20**0.5 / 2, abs=0.01)


def test_the_paper_pays_for_a_prompt_once():
    curves = [compare(graded([question(cot="aab")]), prompt_once=p).curves for p in (False, True)]
    assert [curve["m/cot"][-1].cost for curve in curves] == pytest.approx([300, 280])


def test_pass_at_k():
    votes = Votes.count([("abbb", "a"), ("b", "a"), ("ba", "a")])
    assert votes.pass_at(3) == pytest.approx([0.75, 0, 1])
    assert votes.pass_at(1) == pytest.approx([0.25, 0, 0.5])


def test_votes_help_on_easy_questions_and_harm_on_hard_ones():
    questions = [question(cot="aaab" * 5), question(cot="abbb" * 5)] * 100
    found = oracles.subsets(graded(questions).arms[0])
    assert found["hard"].gain.high < 0 < found["easy"].gain.low


def test_following_the_models_advice():
    advice = {"judge_difficulty": ["hard"], "pick_strategy(cot,direct)": ["2"]}
    lost = {"judge_difficulty": ["easy"], "pick_strategy(cot,direct)": "-"}
    result = analysed(
        [question(cot="abb", direct="aaa", **advice), question(cot="aab", direct="bbb", **lost)]
    )
    adaptive, dynamic = result.judged_difficulty["m/cot"][-1], result.judged_strategy["m"][-1]
    assert (adaptive.vanilla, adaptive.accuracy, adaptive.cost) == pytest.approx((0.5, 2 / 3, 300))
    assert (dynamic.vanilla, dynamic.accuracy, dynamic.oracle, dynamic.cost) == (0.5, 1, 1, 400)


def test_labels_are_for_print_and_stay_distinct():
    names = ["m/cot", "m/debate(rounds=N,early_stop=False)", "m/debate(early_stop=False)"]
    assert [*labels(names).values()] == ["Chain of thought", "Debate", "Debate (rounds=2)"]
    assert len({*labels(["m/debate", "m/debate(early_stop=False)"]).values()}) == 2


class TestDecision:
    def choice(self, only_dear, only_cheap):
        questions = [question(**{"dear/cot": "a", "cheap/cot": "a"})] * 200
        questions += [question(**{"dear/cot": "a", "cheap/cot": "b"})] * only_dear
        questions += [question(**{"dear/cot": "b", "cheap/cot": "a"})] * only_cheap
        return analysed(questions, {"dear": (100, 100), "cheap": (1, 1)})

    def test_a_lead_that_may_be_chance_is_not_paid_for(self):
        analysis = self.choice(20, 15)
        assert (analysis.decision.choice.arm, analysis.decision.best.arm) == (
            "cheap/cot",
            "dear/cot",
        )
        lead = " ".join(analysis_page(analysis).lead)
        assert "$0.10 a thousand questions" in lead
        assert "no clear difference" in lead

    def test_a_clear_lead_is(self):
        assert self.choice(20, 0).decision.choice.arm == "dear/cot"

    def test_a_set_up_that_a_cheaper_one_beats_is_never_chosen(self):
        # The middle one is the worst, but errs on other questions, so its loss isn't clear.
        cheap, best = (np.arange(100) < right for right in (70, 78))
        rows = [cheap, np.arange(100) >= 32, best]
        options = [
            Candidate(["m/cot"], FIXED, n, row * 1.0, np.full(100, n))
            for n, row in enumerate(rows, 1)
        ]
        assert decide(graded([question(cot="a")]), options).choice.n == 3

    def test_a_choice_made_by_luck_scores_less_when_held_out(self):
        pilot, decisions = graded([question(cot="a")]), []
        for coins in np.random.default_rng(0).random((10, 50, 100)) < 0.5:
            options = [Candidate(["m/cot"], FIXED, 1, row * 1.0, np.ones(100)) for row in coins]
            decisions.append(decide(pilot, options))
        assert np.mean([decision.choice.accuracy for decision in decisions]) > 0.58
        assert np.mean([decision.held_out.value for decision in decisions]) < 0.55

    @pytest.mark.parametrize(("questions", "too_few"), [(15, True), (1500, False)])
    def test_predict_says_when_its_pilot_is_too_small(self, questions, too_few):
        pilot = graded(simulated({"cot": 0.8, "direct": 0.7}, questions, samples=3))
        assert ("Too few questions" in " ".join(advice_page(advise(pilot)).lead)) == too_few

    def test_routing_is_a_candidate_and_its_profile_is_written(self, tmp_path):
        questions = simulated({"a/cot": 0.8, "b/cot": 0.7}, questions=20, samples=4)
        pilot = grade(Recording("x", questions, {"a": (9, 9), "b": (1, 1)}, folder=tmp_path))
        routed = [c for c in candidates.controlled(pilot) if c.rule == ROUTED]
        decision = decide(pilot, routed)
        save_profile(decision, pilot)
        solver = run_code(decision.code)
        assert isinstance(solver["profile"], str)
        assert {*Profile.load(solver["profile"]).arms} == {arm.name for arm in solver["model"]}

    def test_the_code_of_a_plain_vote_keeps_the_price(self):
        pilot = graded([question(cot="aab")], {"m": (1.5, 6.0)})
        code, _ = code_for(candidates.fixed_vote(pilot.arms[0], 3), pilot)
        assert "price=(1.5, 6.0)" in code

    def test_names_stay_text_in_the_code(self):
        model = "x'), print(1), ('\n"
        pilot = graded([question(**{f"{model}/cot": "aab"})])
        code, _ = code_for(candidates.fixed_vote(pilot.arms[0], 3), pilot)
        assert run_code(code)["model"].model.name == model


def run_code(code):
    """The settings that the code would solve with."""
    names = {"question": "?", "settings_of": lambda *_, **settings: settings}
    exec(code.replace("= solve_sync(", "= settings_of("), names)
    return names["result"]


def test_without_gold_answers_it_reports_savings_and_changes():
    agreed = question(gold=None, **{"big/cot": "a" * 8, "small/cot": "a"})
    differs = question(gold=None, **{"big/cot": "a" * 8, "small/cot": "b"})
    found = savings(Recording("x", [agreed] * 3 + [differs], {"big": (10, 10), "small": (1, 1)}))
    rows = {(a.option.arm, a.option.rule, a.option.n): a for a in found.alternatives}
    assert (found.reference.arm, found.reference.n) == ("big/cot", 8)
    cheaper, early = rows["small/cot", "fixed", 1], rows["big/cot", "adaptive", 8]
    assert (cheaper.saving.value, cheaper.changed.value) == pytest.approx((80, 0.25))
    assert early.saving.value > 2
    assert early.changed.value == pytest.approx(0)


def test_votes_compete_at_each_size_of_a_sweep_whose_single_runs_get_no_difficulty():
    analysis = analysed([question(cot="aaaaaaab", **{"debate(rounds=4)": "b"})] * 3)
    assert [(best.point.n, best.strategy) for best in analysis.best_by_n] == [(4, "m/cot")]
    shown = {table.key: table.rows for table in analysis_page(analysis).tables}
    assert [row[0] for row in shown["difficulty"]] == ["Chain of thought"]
    assert "overtaking" not in shown
