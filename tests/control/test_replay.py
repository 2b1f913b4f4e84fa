import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import orjson
import pytest

from benchmarks.allocation import measure
from suffice.bench.replay import cost_at_accuracy, draws, replay
from suffice.control import Adaptive, AdaptiveConsistency, Fixed
from suffice.errors import InputError
from suffice.recording import RecordedArm, RecordedQuestion, write_recording
from tests.control.worlds import PRICES, recording


def question(answers, tokens):
    return RecordedQuestion(0, None, "a", "text", {"m/cot": RecordedArm(answers, tokens, 30)})


def test_cost_adds_up_and_time_runs_in_parallel():
    same = [question(["a"], [100])]
    at_once = replay(same, Fixed(), 4, prices={"m/cot": (1, 2)})
    assert (at_once.accuracy, at_once.samples, at_once.time) == (1, 4, 100)
    assert at_once.cost == pytest.approx(4 * 230e-6)
    in_turn = replay(same, AdaptiveConsistency(), 40)
    assert (in_turn.samples, in_turn.cost, in_turn.time) == (4, 400, 400)


def test_a_hurry_cuts_off_stragglers_and_pays_for_them():
    slow = [question(["a"] * 4, [10, 10, 10, 90])]
    usual, hurried = (replay(slow, Adaptive(hurry=h), 16, repeats=200) for h in (False, True))
    assert hurried.time < usual.time / 2
    assert hurried.cost > 2 * usual.cost


def test_ties_can_be_split():
    tied = replay([question(["a", "b"], [1, 2])], Fixed(), 2, replace=False)
    assert (tied.scores(), tied.scores(split_ties=True)) == ([1], [0.5])


def test_draws_are_the_same_at_any_budget():
    few, many = (next(draws(recording(1), "dear/cot", budget, 3, 0)) for budget in (4, 40))
    assert few == [picks[:4] for picks in many]


def test_gold_changes_only_the_score():
    questions = recording(20)
    blind = [replace(q, gold=None) for q in questions]
    assert replay(questions, Adaptive(), 16).runs == replay(blind, Adaptive(), 16).runs


def test_an_unrecorded_arm_is_refused():
    with pytest.raises(InputError, match="other/cot"):
        replay(recording(1), Fixed(), 4, arms=["other/cot"])


@pytest.mark.parametrize(("accuracy", "cost"), [(0.1, 1), (0.7, 3), (0.9, 5), (0.95, None)])
def test_a_swept_rule_gets_its_best_mix_of_settings(accuracy, cost):
    curve = [(1, 0.5), (4.5, 0.7), (5, 0.9), (9, 0.9)]
    assert cost_at_accuracy(curve, accuracy) == pytest.approx(cost)


def test_sharing_a_total_by_worth_beats_an_even_split(tmp_path):
    questions = [question(list("aaaaaabbcd" if i % 3 else "a" * 10), [1] * 10) for i in range(900)]
    write_recording(tmp_path / "r.jsonl", questions)
    ((ours, _, even, *blends),) = measure(tmp_path / "r.jsonl", [4], seed=0)
    assert ours[1] <= even[1] == blends[0][1] == 4
    assert ours[0] > even[0] + 2


def test_the_benchmark_runs_on_a_folder(tmp_path):
    questions = recording(12)
    write_recording(tmp_path / "several.jsonl", questions)
    single = [replace(q, arms={"cheap/cot": q.arms["cheap/cot"]}) for q in questions]
    write_recording(tmp_path / "single.jsonl", single)
    by_model = {arm.split("/")[0]: price for arm, price in PRICES.items()}
    (tmp_path / "prices.json").write_bytes(orjson.dumps(by_model))
    script = Path(__file__).parents[2] / "benchmarks" / "controller.py"
    command = [sys.executable, script, tmp_path, "--trials", "1", "--plot", tmp_path / "plot.png"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "| single |" in printed
    assert "| several | dear/cot |" in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
