import csv
import datetime
import json

import pyarrow.parquet as pq
import pytest

from suffice.datasets import Row, check_not_input, read_rows, row_writer
from suffice.errors import InputError
from suffice.recording import RecordedQuestion, write_recording

every_format = pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "tsv", "parquet"])


def row(row_id="1", /, **columns):
    return Row(row_id, "Q", None, None, columns)


def load(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".json":
        return json.loads(path.read_bytes())
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t" if path.suffix == ".tsv" else ","))


def written(path, *pairs):
    with row_writer(path) as write:
        for pair in pairs:
            write(*pair)
    return load(path)


@every_format
def test_columns_keep_their_order_and_collisions_lose_nothing(save, tmp_path, suffix):
    [source] = read_rows(save("in.csv", "question,answer,text\nCafé?,#### 72,note\n"))
    out = tmp_path / f"out.{suffix}"
    [result] = written(out, (source, {"answer": "-8", "stop_reason": "a\u2028b\r\nc"}))
    assert str(result.pop("id")) == "1"
    assert list(result.items()) == [
        ("question", "Café?"),
        ("input_answer", "#### 72"),
        ("input_text", "note"),
        ("answer", "-8"),
        ("stop_reason", "a\u2028b\r\nc"),
    ]
    assert [again.gold for again in read_rows(out)] == ["72"]


def test_a_models_answer_is_not_read_back_as_gold(tmp_path):
    written(tmp_path / "out.jsonl", (row(question="Q"), {"answer": "7", "stop_reason": "agreed"}))
    assert [again.gold for again in read_rows(tmp_path / "out.jsonl")] == [None]


def test_a_second_collision_loses_nothing(tmp_path):
    [result] = written(tmp_path / "o.json", (row(answer="a", input_answer="b"), {"answer": "c"}))
    assert result == {"id": "1", "input_input_answer": "a", "input_answer": "b", "answer": "c"}


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_late_columns_take_their_place(tmp_path, suffix):
    pairs = (row(), {"error": "bad"}), (row("2", question="Q\nR"), {"answer": "7", "text": "T"})
    results = written(tmp_path / f"out.{suffix}", *pairs)
    assert list(results[0]) == ["id", "question", "answer", "error", "text"]
    assert [{name: value for name, value in result.items() if value} for result in results] == [
        {"id": "1", "error": "bad"},
        {"id": "2", "question": "Q\nR", "answer": "7", "text": "T"},
    ]
    assert [path.name for path in tmp_path.iterdir()] == [f"out.{suffix}"]


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    formulas, numbers = ["=1+1", " @SUM(A1)", "-2+3", "+A1", "\t7"], ["-8", "+1.5e3", -0.5]
    pairs = [(row(**{"=name": text}), {"answer": text}) for text in formulas + numbers]
    results = written(tmp_path / "out.csv", *pairs)
    expected = [f"'{text}" for text in formulas] + [str(number) for number in numbers]
    assert [r["answer"] for r in results] == [r["'=name"] for r in results] == expected
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbfid,")


def test_parquet_types_fit_every_row(tmp_path):
    first = row(1, mixed=1, tags=[], empty={}), {"usd": 0, "correct": None, "votes": {"7": 2}}
    last = row(2, mixed="x", tags=["t"], big=10**30), {"usd": 0.5, "correct": True}
    results = written(tmp_path / "out.parquet", *[first] * 1500, last)
    assert [results[0][name] for name in ("mixed", "empty", "votes")] == ["1", "{}", '{"7": 2}']
    names = ("id", "mixed", "tags", "big", "usd", "correct")
    assert [results[-1][name] for name in names] == [2, "x", ["t"], str(10**30), 0.5, True]


@every_format
def test_awkward_values(tmp_path, suffix):
    source = row(day=datetime.date(2024, 2, 1), blob=b"\xff", gap=float("nan"))
    [result] = written(tmp_path / f"out.{suffix}", (source, {"text": "half \ud83d"}))
    assert str(result["day"]) == "2024-02-01"
    assert result["text"].startswith("half ")


@every_format
def test_rows_survive_ctrl_c(tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    with pytest.raises(KeyboardInterrupt), row_writer(out) as write:
        write(row(), {"answer": "7"})
        write(row("2", late="x"), {"answer": "8"})
        raise KeyboardInterrupt
    assert [(r["answer"], r.get("late") or None) for r in load(out)] == [("7", None), ("8", "x")]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv"])
def test_rows_are_on_disk_at_once(tmp_path, suffix):
    with row_writer(tmp_path / f"out.{suffix}") as write:
        write(row(), {"answer": "7"})
        assert load(tmp_path / f"out.{suffix}") == [{"id": "1", "answer": "7"}]


@every_format
def test_a_run_that_fails_at_once_touches_nothing(save, tmp_path, suffix):
    old = save(f"old.{suffix}", "precious")
    for path in (old, tmp_path / f"new.{suffix}"):
        with pytest.raises(ZeroDivisionError), row_writer(path):
            raise ZeroDivisionError
    assert list(tmp_path.iterdir()) == [old]
    assert old.read_text() == "precious"


@every_format
def test_no_rows_make_a_valid_file(tmp_path, suffix):
    assert written(tmp_path / f"out.{suffix}") == []


@pytest.mark.parametrize("name", ["out.xls", "missing/out.csv", "folder.csv"])
def test_a_bad_path_fails_on_entry(tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match=name):
        row_writer(tmp_path / name).__enter__()


def test_standard_output(capsys):
    with row_writer(None) as write:
        write(row(q="é"), {"votes": {"7": 2}})
    assert capsys.readouterr().out == '{"id": "1", "q": "é", "answer": null, "votes": {"7": 2}}\n'


def test_the_input_is_refused_as_output(save, tmp_path):
    source = save("in.csv", "question\nQ\n")
    (tmp_path / "link.csv").symlink_to(source)
    for other in (None, tmp_path / "new.csv", save("other.csv", "")):
        check_not_input(other, source)
    with pytest.raises(InputError, match="is the input file"):
        check_not_input(tmp_path / "link.csv", source)


@every_format
def test_an_earlier_file_is_replaced_only_by_a_run_that_ends_well(tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    written(out, (row(), {"answer": "first"}))
    out.chmod(0o600)
    for answer, name in [("second", "partial"), ("third", "partial-2")]:
        with pytest.raises(KeyboardInterrupt), row_writer(out) as write:
            write(row(), {"answer": answer})
            raise KeyboardInterrupt
        assert write.path == tmp_path / f"out.{name}.{suffix}"
        assert [load(path)[0]["answer"] for path in (out, write.path)] == ["first", answer]
    assert written(out, (row(), {"answer": "last"}))[0]["answer"] == "last"
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600] * 3


def test_a_recording_that_fails_half_way_leaves_the_earlier_one(save):
    def questions():
        yield RecordedQuestion(1, "Q", "7", "number", {})
        raise OSError

    path = save("r.jsonl", "precious")
    with pytest.raises(OSError):
        write_recording(path, questions())
    assert [each.read_text() for each in path.parent.iterdir()] == ["precious"]
