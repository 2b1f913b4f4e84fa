"""What is sent: passages, options, templates and nested columns."""

import pytest

from suffice.datasets import read_rows
from suffice.errors import InputError

OPTIONS = "\n\n(A) oak\n(B) elm\n(C) fir"
TREES = ["oak", "elm", "fir"]
STORY = "The ferry left at nine with forty people aboard, and twelve of them got off at the island."


def only(save, columns, **reading):
    [row] = read_rows(save("a.jsonl", [columns]), **reading)
    return row


@pytest.mark.parametrize(
    ("columns", "question", "gold"),
    [
        ({"Body": "P", "Question": "Q", "Equation": "2+3", "Answer": 5.0}, "P\n\nQ", "5"),
        ({"question": "Q", "answer": False, "passage": "P"}, "P\n\nQ", "False"),
        ({"question": "Q", "context": ["P1", "P2"]}, "P1\nP2\n\nQ", None),
        ({"question": "P, so Q", "context": "P"}, "P, so Q", None),
        ({"question": "Q", "context": None}, "Q", None),
        ({"instruction": "Q", "input": "P", "output": "7", "text": "Q P 7"}, "Q\n\nP", "7"),
        ({"question": "Q", "opa": "oak", "opb": "elm", "opc": "fir", "cop": 1}, "Q" + OPTIONS, "B"),
        ({"question": "Q", "opa": "1", "opb": "0", "cop": 1}, "Q\n\n(A) 1\n(B) 0", "B"),
        ({"question": "Q", "endings": TREES, "label": "2"}, "Q" + OPTIONS, "C"),
        ({"question": "Q", "stop_reason": "settled", "text": "reply", "answer": "1"}, "Q", None),
        ({"question": "Q", "explanation": STORY, "prompt": f"Q {STORY}"}, "Q", None),
    ],
)
def test_passages_and_options_are_sent_and_answers_are_not(save, columns, question, gold):
    row = only(save, columns)
    assert (row.question, row.gold, row.columns) == (question, gold, columns)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"vignette": STORY}, r"'vignette' may be a passage.*\{vignette\}\\n\\n\{question\}"),
        ({"first": "oak", "second": "elm", "third": "fir", "answer": "B"}, "no options were found"),
        ({"text": "How many? 28"}, "'text' repeats the question"),
    ],
)
def test_a_column_that_may_be_needed_is_left_out_only_by_a_template(save, columns, message):
    columns = {"question": "How many?", **columns}
    with pytest.raises(InputError, match=message):
        only(save, columns)
    assert only(save, columns, template="{question}").question == "How many?"


@pytest.mark.parametrize(
    ("template", "question"),
    [
        ("{Subject}: {ticket.lines.1}", "=1+1 {answer}: b {0.__class__}"),
        ("{{{subject}}} {ticket.size}", "{=1+1 {answer}} 2.5"),
        ("{ticket.lines}", "a\nb {0.__class__}"),
        ("{tags}", '{"vip": true}'),
    ],
)
def test_a_template_fills_in_cells_as_text(save, template, question):
    ticket = {"lines": ["a", "b {0.__class__}"], "size": 2.5}
    columns = {"subject": "=1+1 {answer}", "ticket": ticket, "tags": {"vip": True}, "answer": "x"}
    row = only(save, columns, template=template)
    assert (row.question, row.gold, row.columns) == (question, "x", columns)


@pytest.mark.parametrize(
    ("reading", "message"),
    [
        ({"template": "{question} {typo}"}, "no column is named 'typo'"),
        ({"template": "{question.__class__}"}, "no column is named"),
        ({"template": "question"}, "names no column"),
        ({"template": "{question}", "question_column": "question"}, "not both"),
        ({"gold_column": "question.x"}, "no column is named 'question.x'"),
    ],
)
def test_a_wrong_template_or_path_is_refused(save, reading, message):
    with pytest.raises(InputError, match=message):
        only(save, {"question": "Q"}, **reading)


def test_a_template_finds_the_header_and_reads_json_in_a_cell(save):
    path = save("a.csv", 'Tickets\nmail;Betreff\n"{""body"": ""B""}";S\n')
    [row] = read_rows(path, template="{mail.body} {betreff}")
    assert row.question == "B S"


def test_a_column_that_is_sent_is_not_the_gold(save):
    row = only(save, {"question": "Q", "answer": "7"}, template="{question} Is it {answer}?")
    assert (row.question, row.gold) == ("Q Is it 7?", None)


def test_a_nested_question_keeps_the_passage_and_options_beside_it(save):
    columns = {"doc": {"q": "Q", "passage": "P", "choices": TREES}, "key": {"right": [1]}}
    row = only(save, columns, question_column="doc.q", gold_column="key.right.0")
    assert (row.question, row.gold, row.columns) == ("P\n\nQ" + OPTIONS, "B", columns)
    row = only(save, columns, template="{doc.q}\n\n{doc.choices}\nPick.")
    assert row.question == "Q" + OPTIONS + "\nPick."


@pytest.mark.parametrize(
    ("reading", "expected"),
    [
        ({"template": "So: {question}"}, ("So: Q" + OPTIONS, "B", "choice")),
        ({"template": "{choices}\n{question}"}, (OPTIONS.strip() + "\nQ", "B", "choice")),
        ({"options": False}, ("Q", "elm", None)),
    ],
)
def test_options_are_sent_once_unless_refused(save, reading, expected):
    row = only(save, {"question": "Q", "choices": TREES, "answer": "B"}, **reading)
    assert (row.question, row.gold, row.kind) == expected


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("3", "3"),
        ("billing issue", "billing issue"),
        ("One and two make three, as 1 + 2 = 3.\nThe answer is 3.", "3"),
        ("1 + 2 = 3\n#### 3", "3"),
        ('{"total": 3, "paid": true}', '{"total": 3, "paid": true}'),
        ("Gladly! Sums have a long history. Many peoples have written about them.", None),
    ],
)
def test_a_chats_last_reply_is_its_gold_and_is_not_sent(save, reply, gold):
    asked = [{"role": "user", "content": "What is 1 + 2?"}]
    row = only(save, {"messages": [*asked, {"role": "assistant", "content": reply}]})
    assert (row.question, row.gold) == (asked, gold)
