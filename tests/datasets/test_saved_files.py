import gzip
import json
import tracemalloc

import pytest

from suffice.datasets import json_input, read_rows, records
from suffice.errors import InputError

CSV = 'id,question,answer\n007,"Café, or\ntea?",2.5\n008,Why?,-8\n'
ROWS = [
    {"id": "007", "question": "Café, or\ntea?", "answer": 2.5},
    {"id": "008", "question": "Why?", "answer": -8},
]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CSV),
        ("A.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "Questions\nExported by,someone,today\n,,\n" + CSV + "\n,,\nTotal,,-5.5\n"),
        ("a.csv", 'sep=;\n ID ;Question;Answer;\n007;"Café, or\ntea?";2,5;\n008;Why?;-8;\n'),
        ("a.csv", 'id, question, answer\n007, "Café, or\ntea?", 2.5\n008, Why?, -8'),
        ("a.csv", CSV.replace("008", "\ufeffid,question,answer\n008")),
        ("a.csv", f"```csv\n{CSV}```\n"),
        (
            "a.tsv",
            'id\tQuestion #\tQuestion\tanswer\n007\t1\t"Café, or\ntea?"\t2.5\n008\t2\tWhy?\t-8',
        ),
        ("a.jsonl", "\ufeff// notes\n" + JSONL.replace("}\n", "},\r\n\r\n")),
        ("a.jsonl", json.dumps(ROWS, indent=2)),
        ("a.json", JSONL),
        ("a.json", f"```json\n{json.dumps(ROWS)}\n```"),
        ("a.json", json.dumps({"version": 1, "examples": ROWS, "count": 2})),
        ("a.parquet", ROWS),
        ("a.txt", CSV),
        ("a.CSV.gz", gzip.compress(CSV.encode(), mtime=0)),
        ("a.gz", gzip.compress(JSONL.encode(), mtime=0)),
    ],
    ids=lambda value: str(value)[:20],
)
def test_the_same_rows_however_they_are_saved(save, name, content):
    assert [(r.id, r.question, r.gold, r.error) for r in read_rows(save(name, content))] == [
        ("007", "Café, or\ntea?", "2.5", None),
        ("008", "Why?", "-8", None),
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", (CSV + "9,x,1\n" * 5000).encode() + b"9,\xe9,1\n", "line 5005 is not UTF-8"),
        ("a.csv", CSV.encode("utf-16"), "line 1 is not UTF-8.*--encoding utf-16"),
        ("a.csv", CSV + '9,"open,1\n10,"next",2\n', "line 5: a quoted cell"),
        ("a.csv", "q,a\ntext,1\nWhy?,2\n", "line 1: no question column .found 'q', 'a'"),
        ("a.csv", "question,question\na,b\n", "line 1: two columns are named"),
        ("a.csv", "problem,prompt\na,b\n", "'problem' and 'prompt' could each be"),
        ("a.csv", "question\n", "no rows"),
        ("a.jsonl", "", "no rows"),
        ("a.jsonl", '{"q": "Why?"}', "line 1: no question column"),
        ("a.json", '[\n{"question": "a"},\n{"question": oops}]', "line 3: broken JSON"),
        ("a.json", '[\n{"question": "a"}', "line 2: broken JSON .expected ',', found the end"),
        ("a.parquet", b"not Parquet at all", "can't be read as Parquet"),
        ("a.xls", b"PK", "save the questions as"),
        ("a.xlsx", b"PK", "can't be read as a workbook"),
        ("a.csv.gz", b"question", "can't be unpacked"),
        ("a.csv.gz", gzip.compress(CSV.encode(), mtime=0)[:-9], "can't be unpacked"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_unreadable_file_is_refused_before_the_first_row(save, name, content, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_rows(save(name, content))


@pytest.mark.parametrize(
    ("name", "start", "bad", "cause"),
    [
        ("a.jsonl", "", '{"question": "cut', "broken JSON"),
        ("a.jsonl", "", '{"question": " "}', "is empty"),
        ("a.jsonl", "", '{"other": 1}', "no question column"),
        ("a.jsonl", "", '{"question": "a", "question": "b"}', "two values"),
        ("a.jsonl", "", '{"question": {"a": 1}}', "not text"),
        ("a.jsonl", "", '{"question": "\\ud83d"}', "half a character"),
        ("a.jsonl", "", '{"question": "Q", "choices": ["x", "y"], "answer": "z"}', "none of the"),
        ("a.jsonl", "", "7", "must be an object"),
        ("a.csv", "question,answer", "One, or two?,1", "3 cells under a header of 2"),
        ("a.csv", "question;answer", "Q;1.234", "decimal or thousands"),
        ("a.tsv", "question\tanswer", "Q\t2,5", "decimal or a list"),
    ],
)
def test_a_bad_row_is_one_row_with_an_error(save, name, start, bad, cause):
    first, second = read_rows(save(name, f'{start}\n{bad}\n"Why?"\n'))
    assert first.error.startswith("line 2: ")
    assert cause in first.error
    assert (second.id, second.question, second.error) == (2, "Why?", None)


@pytest.mark.parametrize("written", ["1.234.567,5", "1\xa0234\xa0567,5", "1'234'567.5"])
def test_a_spreadsheets_number_format_is_undone(save, written):
    [row] = read_rows(save("a.csv", f"question;answer\nQ;{written}\n"))
    assert (row.gold, row.columns["answer"]) == ("1234567.5", written)


def test_a_plain_list_keeps_its_commas(save):
    [row] = read_rows(save("a.csv", "question\nOne, or two?\n"))
    assert row.question == "One, or two?"


def test_odd_columns_are_all_kept(save):
    [row] = read_rows(save("a.csv", ",question,note,note\n0,Q,a,b\n"))
    assert row.columns == {"column_1": "0", "question": "Q", "note": "a", "note_4": "b"}


def test_long_integers_and_nan(save):
    [row] = read_rows(
        save("a.jsonl", [{"id": 10**30 + 1, "question": "Q", "answer": float("nan")}])
    )
    assert (row.id, row.gold) == (10**30 + 1, None)


def test_chosen_columns(save):
    path = save("a.csv", "Title\nFrage,question,Key\nWarum?,no,7\n")
    [row] = read_rows(path, question_column="frage", gold_column="Key")
    assert (row.question, row.gold) == ("Warum?", "7")
    for choice in ("question_column", "gold_column"):
        with pytest.raises(InputError, match="no column is named 'typo'"):
            read_rows(path, **{choice: "typo"})


@pytest.mark.parametrize(
    ("name", "form"),
    [("a.csv", "question\n{}"), ("a.jsonl", '\n{{"question": "{}"}}'), ("a.json", '[\n"{}"]')],
)
def test_the_limit_for_a_row(save, name, form):
    [row] = read_rows(save(name, form.format("x" * 1_000_000)))
    assert len(row.question) == 1_000_000
    with pytest.raises(InputError, match="line 2 is over the limit"):
        read_rows(save(name, form.format("x" * (records.MAX_ROW_CHARACTERS + 1))))


@pytest.mark.parametrize("indent", [None, 1])
def test_json_is_the_same_wherever_a_read_ends(save, monkeypatch, indent):
    rows = [{"question": "é😀" * n, "n": -1.5e-7 * n, "ok": n % 2 == 0} for n in range(1, 300)]
    monkeypatch.setattr(records, "MAX_ROW_CHARACTERS", 6)  # The size of a piece.
    path = save("a.json", json.dumps(rows, indent=indent))
    assert [record.columns for record in json_input.read_json(path)] == rows


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_memory_is_far_below_the_files_size(save, name):
    rows = [{"question": "x" * 5000}] * 2000
    forms = {"a.json": json.dumps(rows, indent=1), "a.csv": "question" + f"\n{'x' * 5000}" * 2000}
    path = save(name, forms.get(name, rows))
    tracemalloc.start()
    count = sum(1 for _ in read_rows(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 2000
    assert peak < path.stat().st_size / 5
