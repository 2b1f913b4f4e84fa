import json
import shutil
from pathlib import Path

import pytest

from suffice.bench import candidates
from suffice.cli import main
from suffice.control import Profile

QUESTIONS = {"What is 25 times 40?": "1000", "What is 6 times 7?": "42"}
REPLIES = ["So the answer is 1,000.", "It is \\boxed{1000}", "The answer is 1001.", "Hmm"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("logs"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(candidates, "REPLAYS", 10)
    monkeypatch.setattr("suffice.bench.report.svg_figures", lambda _: {})
    write("golds.jsonl", [{"question": q, "answer": gold} for q, gold in QUESTIONS.items()])
    return tmp_path


def write(path, rows):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def rewrite(path, change):
    rows = [json.loads(line) for line in Path(path).read_text().splitlines()]
    for row in rows:
        change(row)
    write(path, rows)


def bench(command):
    assert main(["bench", *command.split()]) == 0
    (report,) = json.loads(Path("bench-results/report.json").read_text())
    return report


def arms(report):
    return {name: (arm["samples"], arm["accuracy"]) for name, arm in report["arms"].items()}


def lm_eval_samples():
    return next(Path("lm-eval").rglob("samples_*"))


def test_lm_eval():
    report = bench("lm-eval")
    assert (report["name"], report["questions"]) == ("products", 2)
    assert arms(report) == {"large/logged": (4, 0.75)}
    assert report["settings"]["models"] == {"large": {"temperature": 0.7}}
    assert "Costs are estimates" in report["notes"][0]


@pytest.mark.parametrize("target", ["Multiply them.\n#### {}", "\\boxed{{{}}}", "['none', '{}']"])
def test_lm_eval_targets(target):
    rewrite(lm_eval_samples(), lambda row: row.update(target=target.format(row["target"])))
    assert arms(bench("lm-eval")) == {"large/logged": (4, 0.75)}


def test_golds_that_no_answer_equals_are_pointed_out():
    rewrite(lm_eval_samples(), lambda row: row.update(target="the first"))
    assert "No answer equals its gold" in bench("lm-eval")["notes"][1]


def test_runs_are_pooled_only_if_they_asked_alike():
    shutil.copytree("lm-eval", "again")
    assert arms(bench("lm-eval again")) == {"large/logged": (8, 0.75)}
    other = next(Path("again").rglob("samples_*"))
    other.write_text(other.read_text().replace("Q: What", "Think. What"))
    assert [*arms(bench("lm-eval again"))] == ["large/logged", "large/logged#2"]


def test_inspect_logs_of_one_task_are_compared():
    report = bench("inspect --price 1,2")
    assert arms(report) == {"large/logged": (4, 0.75), "small/logged": (4, 0.5)}
    assert report["arms"]["large/logged"]["sample_cost"] == pytest.approx(40e-6)
    assert report["notes"] == []


def test_inspect_json_with_options():
    assert arms(bench("inspect-options.json")) == {"large/logged": (2, 1)}


@pytest.mark.parametrize("files", ["batch", "batch/batch_output.jsonl"])
def test_a_batch_is_joined_to_its_input_and_its_golds(files):
    report = bench(f"{files} --golds golds.jsonl")
    assert (report["questions"], arms(report)) == (2, {"large/logged": (4, 0.75)})
    assert report["arms"]["large/logged"]["sample_cost"] == pytest.approx(30, abs=0.2)


def test_a_batch_without_golds_gets_savings(capsys):
    once = bench("batch")["alternatives"][-1]
    assert (once["saving"]["value"], once["changed"]["value"]) == pytest.approx((4, 0.25))
    assert main(["predict", "batch"]) == 0
    assert capsys.readouterr().out.count("no gold answers") == 2


def test_failed_requests_are_left_out_and_cut_replies_have_no_vote():
    def spoil(line):
        if line["custom_id"].endswith("1"):
            line.update(response=None, error={"code": "batch_expired"})
        else:
            line["response"]["body"]["choices"][0]["finish_reason"] = "length"

    rewrite("batch/batch_output.jsonl", spoil)
    report = bench("batch --golds golds.jsonl")
    assert report["arms"]["large/logged"]["no_vote"] == 0.5
    assert "Left out 2 requests" in report["notes"][0]


@pytest.mark.parametrize("column", ["responses", "texts"])
def test_rows_with_replies_are_never_bought_again(column):
    write("rows.jsonl", [{"question": "What is 25 times 40?", "answer": 1000, column: REPLIES}])
    report = bench("rows.jsonl --model openai:gpt-4o-mini --kind number")
    assert (report["unit"], arms(report)) == ("usd", {"gpt-4o-mini/logged": (4, 0.5)})


def test_replies_in_a_csv_cell_and_equal_expressions():
    replies = [r"\boxed{\frac{1}{\sqrt{2}}}", r"\boxed{\frac{\sqrt{2}}{2}}"]
    Path("rows.csv").write_text(f'question,answer,outputs\nsin 45?,\\sqrt{{2}}/2,"{replies}"\n')
    assert arms(bench("rows.csv --kind math")) == {"model/logged": (2, 1)}


def test_a_recording_without_token_counts_says_so():
    write("bare.jsonl", [{"gold": "7", "arms": {"m/cot": {"answers": ["7", "8"]}}}])
    assert "lacks token counts" in bench("bare.jsonl")["notes"][0]


def test_live_buys_new_samples_on_request(capsys):
    write("rows.jsonl", [{"question": "What is 25 times 40?", "answer": 1000, "outputs": REPLIES}])
    assert main(["bench", "rows.jsonl", "--live", "--model", "openai:gpt-4o-mini"]) == 2
    assert "nothing was sent" in capsys.readouterr().err


@pytest.mark.parametrize("source", ["--recording inspect", "inspect"])
def test_calibrate_takes_logs(source):
    assert main(["calibrate", *source.split()]) == 0
    assert Profile.load("profile.json").arms == ("large/logged", "small/logged")


def test_logs_that_cannot_be_used_say_why(capsys):
    rewrite(lm_eval_samples(), lambda row: row.update(resps=[[["-1.5", "False"]]] * 2))
    Path("broken.eval").write_bytes(b"PK")
    Path("batch/batch_output.jsonl").write_text('{"custom_id": "a", "response": null}\n{"cus')
    for source, message in [
        ("lm-eval", "holds likelihoods"),
        ("broken.eval", "not a whole Inspect log"),
        ("batch/batch_input.jsonl", "Give its output file"),
        ("batch", "line 2, is broken JSON"),
    ]:
        assert main(["bench", source]) == 2
        assert message in capsys.readouterr().err
