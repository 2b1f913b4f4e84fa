import pytest

from suffice.datasets import read_rows

TREES = ["oak", "elm", "fir"]


@pytest.mark.parametrize(("gold", "letter"), [("1", "A"), (2, "B"), ("3", "C")])
@pytest.mark.parametrize(
    "columns",
    [
        {"choices": {"text": TREES, "label": ["1", "2", "3"]}},
        {"choices": {"1": "oak", "2": "elm", "3": "fir"}},
        {"choices": ["1. oak", "2. elm", "3. fir"]},
        {"option1": "oak", "option2": "elm", "option3": "fir"},
        {
            "question": {
                "stem": "Q",
                "choices": [{"text": t, "label": str(n)} for n, t in enumerate(TREES, 1)],
            }
        },
    ],
)
def test_a_gold_may_be_the_options_own_label(save, columns, gold, letter):
    [row] = read_rows(save("a.jsonl", [{"question": "Q", **columns, "answerKey": gold}]))
    assert (row.question, row.gold) == ("Q\n\n(A) oak\n(B) elm\n(C) fir", letter)


def test_a_label_outranks_the_same_number_as_another_options_text(save):
    choices = {"text": ["2", "1"], "label": ["1", "2"]}
    [row] = read_rows(save("a.jsonl", [{"question": "Q", "choices": choices, "answer": "1"}]))
    assert row.gold == "A"


@pytest.mark.parametrize(
    "gold", [["C", "A"], [0, 2], ["oak", "fir"], "A, C", "AC", "a;c", "A and C", "['A', 'C']"]
)
def test_several_right_options(save, gold):
    [row] = read_rows(save("a.jsonl", [{"question": "Q", "choices": TREES, "answer": gold}]))
    assert (row.gold, row.other_golds) == ("A, C", ())


@pytest.mark.parametrize(
    "columns",
    [
        {"answer": ["Bombay", "Mumbai", "Bombay"]},
        {"answers": {"text": ["Bombay", "Mumbai"], "answer_start": [0, 9]}},
        {"answer": {"value": "Bombay", "aliases": ["Mumbai"]}},
        {"answers": "['Bombay', 'Mumbai']"},
    ],
)
def test_several_acceptable_answers(save, columns):
    [row] = read_rows(save("a.jsonl", [{"question": "Q", **columns}]))
    assert (row.gold, row.other_golds) == ("Bombay", ("Mumbai",))


def test_a_models_replies_are_not_golds(save):
    [row] = read_rows(save("a.jsonl", [{"question": "Q", "answers": ["The answer is 3.", "4"]}]))
    assert (row.gold, row.error) == (None, None)


def test_a_list_of_numbers_may_be_one_answer(save):
    row, _ = read_rows(save("a.jsonl", [{"question": "Roots?", "answer": [2, 3]}, "Q"]))
    assert "one list or several" in row.error


@pytest.mark.parametrize("gold", ["N/A", "n/a", "#N/A", "#DIV/0!", "NA", "NULL", "-"])
@pytest.mark.parametrize("form", ["question,answer\nQ,{}", "question,A,B,answer\nQ,x,y,{}"])
def test_a_placeholder_is_no_gold(save, form, gold):
    [row] = read_rows(save("a.csv", form.format(gold)))
    assert (row.gold, row.error) == (None, None)


def test_a_placeholder_that_the_question_offers_is_a_gold(save):
    rows = read_rows(save("a.csv", "question,answer\nSay yes or N/A.,N/A\nSodium?,Na\n"))
    assert [row.gold for row in rows] == ["N/A", "Na"]


@pytest.mark.parametrize(
    ("delimiter", "written", "golds"),
    [
        ("\t", ["14.400", "1.250,25", "2,5", "1,250"], ["14400", "1250.25", "2.5", "1.250"]),
        (",", ["14.400", '"1.250,25"'], ["14400", "1250.25"]),
        (";", ["14.400", "2,5"], ["14400", "2.5"]),
        (",", ["14.400", "0.125"], ["14.400", "0.125"]),
        (",", ["3.142", '"1,000"', "10.100.200"], ["3.142", "1,000", "10.100.200"]),
    ],
)
def test_a_files_other_golds_show_its_decimal_mark(save, delimiter, written, golds):
    lines = [f"question{delimiter}answer", *(f"Q{delimiter}{gold}" for gold in written)]
    assert [row.gold for row in read_rows(save("a.csv", "\n".join(lines)))] == golds


def test_thousands_are_not_guessed(save):
    row, _ = read_rows(save("a.tsv", "question\tanswer\nQ\t14.400\nQ\t36\n"))
    assert "decimal or thousands" in row.error
