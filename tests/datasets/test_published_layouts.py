"""The columns are the publishers'. The questions are made up."""

from collections import Counter

import pytest

from suffice.answers import same_answer
from suffice.datasets import read_rows
from suffice.errors import InputError
from suffice.recording import RecordedArm, RecordedQuestion, write_recording

GPQA_HEADER = (
    "Pre-Revision Question,Pre-Revision Correct Answer,Question,Correct Answer,"
    "Incorrect Answer 1,Incorrect Answer 2,Incorrect Answer 3,Explanation,Record ID\n"
)


@pytest.mark.parametrize("name", ["test.jsonl", "test.parquet"])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"question": "Q", "answer": "6*12=<<6*12=72>>72\n#### 72"}, (1, "72", "number")),
        ({"question": "Q", "answer": "So\n#### -1,450,000"}, (1, "-1450000", "number")),
        ({"question": "Q", "answer": "So\n#### yes"}, (1, "yes", None)),
        ({"input": "Q", "code": "def f(): ...", "target": -98600.0}, (1, "-98600", "number")),
        ({"input": "Q", "code": "def f(): ...", "target": 2e-05}, (1, "0.00002", "number")),
        (
            {"problem": "Q", "solution": "So $\\boxed{3}$.", "answer": "3,5", "unique_id": "t/1"},
            ("t/1", "3,5", "math"),
        ),
        ({"ID": "I-4", "Problem": "Q", "Solution": "...", "Answer": 33}, ("I-4", "33", "math")),
        ({"problem_idx": 0, "problem": "Q", "answer": 0}, (0, "0", None)),
        ({"problem": "Q", "solution": "We leave this one to the reader."}, (1, None, "math")),
    ],
)
def test_open_questions(save, name, columns, expected):
    [row] = read_rows(save(name, [columns]))
    assert (row.id, row.gold, row.kind) == expected
    assert (row.question, row.columns, row.error) == ("Q", columns, None)


def test_a_boxed_solution_gives_its_box(save):
    columns = {"problem": "Q", "solution": "From 7 we get $\\boxed{\\frac{1}{2}}$, in 2 steps."}
    [row] = read_rows(save("math.jsonl", [columns]))
    assert same_answer(row.gold, "0.5", kind="math")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.parquet", [{"question": "Q", "subject": "s", "choices": list("1230"), "answer": 2}]),
        ("a.csv", "Q,1,2,3,0,C\n"),
        ("a.csv", "Algebra,,,,,\n\nQ,1,2,3,0,C,\n"),
        ("a.csv", "question,subject,choices,answer\nQ,s,\"['1', '2', '3', '0']\",2\n"),
        ("a.csv", "Question,Option A,Option B,Option C,Option D,Answer\nQ,1,2,3,0,3\n"),
        ("a.csv", "question,A,B,C,D,E,answer\nQ,1,2,3,0,,(c)\n"),
        ("a.jsonl", [{"question": "Q", "options": ["A)1", "B)2", "C)3", "D)0"], "answer": "C"}]),
        ("a.jsonl", [{"question": "Q", "choices": {"text": list("1230")}, "answerKey": "C"}]),
    ],
)
def test_options_are_lettered(save, name, content):
    [row] = read_rows(save(name, content))
    assert (row.question, row.gold, row.kind) == ("Q\n\n(A) 1\n(B) 2\n(C) 3\n(D) 0", "C", "choice")


def test_a_gold_that_could_be_text_or_position_is_not_guessed(save):
    unclear = {"question": "Q", "choices": [1, 2, 3], "answer": 1}
    first, _ = read_rows(save("a.jsonl", [unclear, {"question": "Q"}]))
    assert "A by its text or B by its position" in first.error


def test_positions_counted_from_one_are_refused(save):
    rows = [{"question": "Q", "choices": ["x", "y"], "answer": answer} for answer in (1, 2)]
    with pytest.raises(InputError, match=r"line 2: .* counted from 1"):
        read_rows(save("a.jsonl", rows))


def test_gpqa_is_shuffled_evenly_and_always_alike(save):
    lines = [f'old,old,Q{n},"right\n",w1,w2,w3,why,rec{n}\n' for n in range(400)]
    rows = list(read_rows(save("gpqa.csv", GPQA_HEADER + "".join(lines))))
    assert all(f"({row.gold}) right" in row.question for row in rows)
    assert min(Counter(row.gold for row in rows)[letter] for letter in "ABCD") > 75
    assert (rows[0].id, rows[0].kind) == ("rec0", "choice")
    # Stores are keyed on the question, so a new order would make every user pay again.
    assert rows[0].question == "Q0\n\n(A) w2\n(B) w1\n(C) right\n(D) w3"


def test_a_recording_is_a_data_set(tmp_path):
    arms = {"m/cot": RecordedArm(["7"], [10], 5)}
    questions = [
        RecordedQuestion(n, text, "7", "number", arms) for n, text in enumerate(["Q", None])
    ]
    write_recording(tmp_path / "r.jsonl", questions)
    first, second = read_rows(tmp_path / "r.jsonl")
    assert (first.id, first.question, first.gold, first.kind) == (0, "Q", "7", "number")
    assert second.error == "line 2: the question ('question') is empty"


def test_messages(save):
    system, user = {"role": "system", "content": "Be brief."}, {"role": "user", "content": "Q"}
    parts = {"role": "user", "content": [{"type": "text", "text": "Q"}]}
    chats = [[system, user], [system, parts], [user, system], ["Q"]]
    rows = list(read_rows(save("a.jsonl", [{"messages": chat} for chat in chats])))
    assert rows[0].question == rows[1].question == [system, user]
    assert "must end with the user's" in rows[2].error
    assert "each message needs" in rows[3].error
