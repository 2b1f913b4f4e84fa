"""Replies to one question, and the groups that their votes form. The cases are model-written."""

import pytest

from suffice.answers import extract_answer, reader_for


def said(*answers):
    return [f"The answer is {answer}." for answer in answers]


def boxed(*answers):
    return [f"We get \\boxed{{{answer}}}." for answer in answers]


async def names(kind, question, replies):
    reader = reader_for(kind, question)
    votes, grouping = [reader.extract(reply) for reply in replies], reader.grouping()
    assert None not in votes
    for vote in votes:
        grouping.add(vote)
    await grouping.resolve()
    return [grouping.names[vote] for vote in votes]


METALS = "Which are metals? Pick every one.\nA. Iron\nB. Neon\nC. Zinc\nD. Salt and pepper"
ANY = "What is the result?"
DIFFERENT = [
    ("auto", ANY, said("12% up", "12% down", "12%", "at least 12%", "at most 12%")),
    ("number", ANY, said("$9 gain", "$9 loss", "9 kg", "9 lb", "9 mW", "9 MW", "9 Mb", "9 MB")),
    (
        "math",
        ANY,
        boxed(
            r"4\text{ N}",
            r"4\text{ J}",
            "4 cm^2",
            "4 cm^3",
            "4 cm",
            r"4 \text{ north}",
            "4 AM",
            "4 PM",
            "4 BC",
            "4 AD",
            "4 R 1",
            "4 R 3",
        ),
    ),
    (
        "math",
        ANY,
        boxed(
            r"\int_{0}^{1} f",
            r"\int_{0}^{2} f",
            r"\lim_{x=0} g",
            r"\max_{x=0} g",
            "x=3",
            "y=3",
            "x>3",
            r"x\ne 3",
        ),
    ),
    (
        "auto",
        "What is the order number?",
        said("PO-7731", "SO-7731", "007731", "7731", "po-7731", "#7731-A"),
    ),
    ("auto", "Which Python does it need?", said("3.10", "3.1", "3.1.0", "v3.1")),
    (
        "auto",
        "Who supplied it?",
        said("21st Century Fox", "21 Jump Street", "Forever 21", "AB-12", "BA-12", "4imprint"),
    ),
    (
        "auto",
        "When?",
        said(
            "3 May 2024",
            "3 May 2025",
            "3 May",
            "May 2024",
            "03/05/2024",
            "05/03/2024",
            "9 am",
            "9 pm",
            "9:00 am EST",
            "9:00 am PST",
        ),
    ),
    (
        "auto",
        "What changed?",
        [
            "Answer: The increase is 5%.",
            "Answer: The decrease is 5%.",
            "Answer: Sales rose 5%",
            "Answer: Sales fell 5%",
        ],
    ),
    (
        "number",
        "What is the dose?",
        [
            "The dose is 5 mg.",
            "The dose is 5 g.",
            "Give her 5 ml per day.",
            "Give her 5 ml per hour.",
        ],
    ),
    (
        "auto",
        "Write a function.",
        [
            "```python\ndef f():\n    return 1\n```",
            "Here you go:\n```python\ndef f():\n    return 2\n```\nDone.",
            "Answer:\n```\ndef F():\n    return 1\n```",
            "Answer: ```x = 1```",
        ],
    ),
    (
        "text",
        "Who came?",
        [
            "Answer:\n1. Ann\n2. Bo",
            "Answer:\n1. Ann\n2. Cy",
            "Answer: Ann",
            "Answer: the following:\n* Ann\n* Di",
            "Answer:\nAnn\nEd",
            "Answer:\n\n- Ann\n\n- Flo\n\nThat is all.",
        ],
    ),
    (
        "auto",
        "Sentiment?",
        [
            "Sentiment: positive",
            "Sentiment: not positive",
            "Answer: mostly positive",
            "Answer: none",
            "Answer: N/A",
            "Answer: not available",
        ],
    ),
    ("auto", "What is the flight number?", ["Her flight is LH 249.", "Her flight is BA 249."]),
    ("math", ANY, ["\\boxed{3}\nor\n\\boxed{8}", *boxed("8", "2{,}5", "5, 2")]),
    ("auto", "Ist das so?", said("2,5", "5,2", "25", "1.000,5")),
    ("auto", "Sort them", said("1, 2, 3", "3, 2, 1", "[1, 3, 2]")),
    ("auto", "What does it print?", said('"Hello"', '"hello"', "1.0", "1", "`HELLO`")),
    ("auto", "Ordne die Zahlen", said("1, 2, 3", "3, 2, 1")),
    (
        "auto",
        "Is it covered?",
        said("yes", "yes, but only abroad", "no", "no, unless it is stolen"),
    ),
    (
        "auto",
        "What is the fee?",
        said(
            "$50 (excluding VAT)",
            "$50 (including VAT)",
            "$50, plus tax",
            "$50, as of 2020",
            "US$50",
            "A$50",
            "¥50",
            "50 cents",
            "$50k",
        ),
    ),
    (
        "auto",
        "Where?",
        said(
            "12 Main St. North",
            "12 Main St. South",
            "Paris, Texas",
            "Paris, France",
            "Acme Corp. Europe",
            "Acme Corp. Asia",
        ),
    ),
    (
        "number",
        ANY,
        said("2 hours 30 minutes", "2 hours 10 minutes", "2", "more than 2", "less than 2", "-2"),
    ),
    (
        "auto",
        "What's the ratio?",
        said(
            "3:2",
            "6:4",
            "2:3",
            "24/7",
            "+1 555 0100",
            "+1 555 0101",
            "10.0.0.1",
            "a@b.com",
            "A@b.org",
        ),
    ),
    (
        "auto",
        "May the tenant sublet?",
        [
            *said("unknown", "not allowed in the contract", "not covered by the contract"),
            "Answer: The contract does not give the tenant that right.",
        ],
    ),
    ("auto", "Write SQL.", said("SELECT a FROM t WHERE b = 1", "SELECT c FROM u WHERE b = 1")),
    ("auto", "What was the score?", said("10/12", "5/6", "50/50", "1")),
    (
        "choice",
        "Label it: unknown, N/A, none or Uncertain.",
        said("unknown", "N/A", "none", "Uncertain"),
    ),
    (
        "auto",
        "Who is it?",
        [
            "<answer>Ann\nBo</answer>",
            "<answer>Ann</answer>",
            '{"answer": ["Ann","Cy"]}',
            '{"answer": "Ann, \\"Di\\""}',
        ],
    ),
]
SAME = [
    (
        "number",
        ANY,
        [
            "Das Ergebnis ist 1.234,56.",
            "La respuesta es 1234,56",
            "Ответ: 1 234,56",
            "Answer: 1'234.56",
            "答案：1234.56",
            "A resposta é R$ 1.234,56.",
        ],
        "1234.56",
    ),
    (
        "number",
        "Wie viel kostet es?",
        ["Die Antwort ist 1.250 €.", "Es kostet 1.250 Euro."],
        "1250",
    ),
    (
        "number",
        ANY,
        [
            "答案为 -12",
            "答えは－12です",
            "Answer: ‑12",
            "Therefore x = −12.",
            "Answer: negative twelve",
            "Jawaban: -12",
            "정답은 -12입니다.",
        ],
        "-12",
    ),
    (
        "number",
        ANY,
        said("1.5 lakh", "150 thousand", "15万", "$150K", "150,000", "one hundred fifty thousand"),
        "150000",
    ),
    ("number", ANY, said("three and a half", "3 1/2", "3½", "7 halves", "3 and 1/2"), "3.5"),
    ("number", ANY, said("two thirds", "2/3", "two-thirds"), "2/3"),
    (
        "number",
        ANY,
        [
            "analysisWe need 5. The answer is 5? no.assistantfinalIt is 8.",
            "<think>answer is 3</think>8",
            "<Thought>Answer: 3</Thought> 8",
            "8<｜end▁of▁sentence｜>",
            "Answer:\n\n**Step 1:** take 2 from 10.\n\nSo we get 8.",
            "<answer>8",
            "The answer is 8.\n\nQ: next?\nA: The answer is 2.",
            "The answer is 8<|im_end|>\n<|im_start|>user\nThe answer is 1",
            "Answer: 8\n\n### Problem 2\nAnswer: 1",
            "<|channel|>analysis<|message|>answer: 3<|end|><|channel|>final<|message|>8<|return|>",
            "The answer is 8.\nUser: and 1+1?\nAssistant: The answer is 2.",
            "The answer is 8. Question: what is 1+1? Answer: 2",
        ],
        "8",
    ),
    (
        "auto",
        "Maya has 3 boxes. How many pencils does she have left?",
        [
            *said(
                "29",
                "29 pencils",
                "29 pencils left",
                "twenty-nine",
                "**29** pencils",
                "36 - 7 = 29",
            ),
            "Maya has 29 pencils left.",
            "Answer: Maya has 29 pencils left.",
            "Answer: She has 29 pencils.",
            "29",
        ],
        "29",
    ),
    (
        "auto",
        "Who is the CFO?",
        [
            *said(
                "unknown",
                "not mentioned in the passage",
                "not specified",
                "impossible to determine from the text",
            ),
            "The text doesn't say.",
            "I'm not sure; the report doesn't say.",
            "The document does not mention who the CFO is.",
            "I don't know.",
            "Answer: Cannot be determined",
            "There is no information about the CFO in the text.",
            "The CFO's name is not given in the text.",
            "No CFO is mentioned.",
            "I could not find the CFO in the document.",
            "Unfortunately, the text does not provide that information. Sorry.",
            "Answer: Not enough information",
            "Answer: The text does not specify.",
            "Answer: Not found in the document",
            "Answer: unknown (the text doesn't name one)",
            "Answer: None stated",
            "The passage doesn't identify a CFO.",
            "The provided text contains no information about a CFO.",
        ],
        None,
    ),
    (
        "number",
        "What was revenue in 2023?",
        [
            "The report doesn't give a revenue figure.",
            "The report does not state the 2023 revenue.",
            "Answer: unknown",
            "\\boxed{\\text{unknown}}",
            "Revenue for 2023 isn't reported in the text.",
        ],
        None,
    ),
    ("yesno", "Is it so?", ["Answer: unknown", "I don't know.", "It cannot be determined."], None),
    (
        "yesno",
        "Ist es so?",
        [
            "Antwort: Ja",
            "Oui.",
            "Answer: Sí",
            "答案：是",
            "Да, это так.",
            "Yes — it is.",
            "The answer is yes, it does.",
        ],
        "yes",
    ),
    (
        "choice",
        METALS,
        [
            "Answer: A and C",
            "Answer: AC",
            "The answers are (A) Iron and (C) Zinc.",
            "Answer: Iron, Zinc",
            "Answer:\nA. Iron\nC. Zinc",
            "Answer: {A, C}",
            "\\boxed{A, C}",
            "Answer: A & C",
            "答案：A、C",
            "Answer: **A**, **C**",
            "Answer: Both A and C",
            "Answer: A C",
            "So options A and C are correct.",
            "Answer: options A and C",
            "Answer: A. Iron, C. Zinc",
            "\\boxed{A} and \\boxed{C}",
        ],
        "A, C",
    ),
    (
        "choice",
        METALS,
        [
            "La respuesta correcta es la D.",
            "La bonne réponse est D",
            "Ответ: D",
            "答えはDです。",
            "Answer: Salt and pepper",
            "Answer: D) Salt and pepper",
            "The answer is the seasoning, option D.",
            "Answer: d",
            "The answer is D, because A is wrong.",
            "Answer: D. A and C are wrong.",
            "故选D。",
            "答案：Ｄ",
            "Jawaban: D",
            "A alternativa correta é a letra D.",
            "The answer is the seasoning, which is option D.",
        ],
        "D",
    ),
    (
        "auto",
        "Pass or fail?",
        [
            "Verdict: pass",
            "**Final verdict:** PASS",
            "All fine.\n\nResult: Pass",
            "All fine.\nConclusion: PASS",
            "Looks good.\nFinal decision: PASS",
            "Fine.\nGrade: PASS",
        ],
        "Pass",
    ),
    (
        "auto",
        "Is the proof correct or incorrect?",
        [*said("correct"), "Answer: Correct", "Correct."],
        "Correct",
    ),
    (
        "auto",
        "When is it due?",
        said(
            "Sept. 3, 2025",
            "3rd September 2025",
            "2025-09-03",
            "the 3rd of September, 2025",
            "September 3 2025",
        ),
        None,
    ),
    ("auto", "What is her email?", ["Her email is: a.k@b.org", "Answer: a.k@b.org"], "a.k@b.org"),
    ("auto", "When?", said("9:05 AM", "09:05"), None),
    ("math", ANY, boxed(r"\emptyset", r"\{\}", r"\varnothing"), None),
    ("math", ANY, ["By Pythagoras, the length is 3√2.", *boxed(r"3\sqrt{2}")], None),
    ("auto", "Is it kind or rude?", ["Rude. It mocks her.", "The sentiment is rude."], "Rude"),
    ("auto", "Which version is it?", ['"From 2.9 to 2.10". The version is 2.10.'], "2.10"),
    ("auto", "When?", said("2:30 PM", "2:30pm", "14:30", "2:30 p.m."), None),
    (
        "math",
        ANY,
        [
            "Answer: The smallest $n$ is 14.",
            "Thus the total is **14**.\n\nChecking: 14 + 2 = 16.",
            "Answer $14$",
            "Hence the count is 14.<|eot_id|>",
            "$\\boxed{14}$ using \\boxed notation",
            "So $n = 14$.",
            "Final answer: $n=14$",
            "So the area is $ 14 $.",
        ],
        "14",
    ),
    ("math", ANY, ["Hence the circle is x^2+y^2=9.", "The equation is $x^2 + y^2 = 9$."], None),
    (
        "math",
        ANY,
        [
            "So the roots are 2 and -7.",
            "Thus x = 2 or x = -7.",
            "We find \\boxed{2} as well as \\boxed{-7}.",
            "So $x=\\boxed{2}$ and $x=\\boxed{-7}$",
        ],
        None,
    ),
    (
        "auto",
        "What's the price?",
        said(
            "$1,200", "1200 dollars", "USD 1,200", "$1,200.00", "1,200 USD", "$1.2k", "$1,200 USD"
        ),
        "1200",
    ),
    (
        "auto",
        "Give all labels.",
        ["Answer: bug, billing", "Answer:\n- Billing\n- Bug", "Answer: billing and bug"],
        None,
    ),
    (
        "auto",
        "What is the capital of France?",
        [
            "Paris",
            "The capital of France is Paris.",
            "Paris is the capital of France.",
            "Answer: paris",
            "The capital is **Paris**.",
            "The answer is Paris, which lies on the Seine.",
        ],
        "Paris",
    ),
]


@pytest.mark.parametrize(("kind", "question", "replies"), DIFFERENT)
async def test_different_answers_stay_apart(kind, question, replies):
    assert len(set(await names(kind, question, replies))) == len(replies)


@pytest.mark.parametrize(("kind", "question", "replies", "name"), SAME)
async def test_wordings_of_one_answer_are_one_group(kind, question, replies, name):
    (group,) = set(await names(kind, question, replies))
    assert name in (group, None)


@pytest.mark.parametrize(
    ("kind", "answers", "expected"),
    [
        ("auto", ["29", "29 pencils"], ["29 pencils", "29 pencils"]),
        ("auto", ["29", "29 pencils", "29 pens"], ["29", "29 pencils", "29 pens"]),
        ("auto", ["5", "5 km east"], ["5", "5 km east"]),
        ("auto", ["0.5", "0.5%"], ["0.5", "0.5%"]),
        ("number", ["5", "5 cm", "6 cm"], ["5", "5", "6"]),
        ("number", ["5 cm", "5 km"], ["5 cm", "5 km"]),
        ("math", ["x = 2", "2"], ["2", "2"]),
    ],
)
async def test_a_bare_value_joins_a_unit_that_has_no_rival(kind, answers, expected):
    assert await names(kind, "", said(*answers)) == expected


@pytest.mark.parametrize(
    "reply",
    [
        "Die Antwort ist 3.142.",
        "La réponse est 1,250.",
        "Revenue did not reach $5 million.",
        "She has 3 apples and 2 pears.",
        "Answer: June 5",
        "She takes flight BA 249.",
    ],
)
def test_a_number_in_doubt_is_no_vote(reply):
    assert extract_answer(reply, "number") is None


def test_a_listed_option_is_no_abstention():
    assert reader_for("choice", "Is it?\nA. Yes\nB. Unknown").extract("Answer: unknown") == "B"


@pytest.mark.parametrize(
    ("reply", "states"),
    [
        ("Answer: 42", True),
        ("6 × 7 = 42", True),
        ("42", True),
        ("The text doesn't say.", True),
        ("After the sale, the shop has 42 chairs.", False),
    ],
)
def test_a_guess_is_told_from_a_statement(reply, states):
    reader = reader_for("auto", "How many chairs are there?")
    assert reader.extract(reply)
    assert reader.states_answer(reply) == states


@pytest.mark.parametrize(
    ("answer", "is_free"),
    [
        ("billing", False),
        ("Ann Lee, Bo Chan, Cy Young, Di Rossi, Ed Moss", False),
        (r"\frac{\sqrt{3}}{2} + \sin x", False),
        ("The document does not mention who the chief executive is", False),
        ("TCP slows down whenever it sees that packets are being lost", True),
        ("`def f():\n    return 1`", True),
    ],
)
def test_free_text(answer, is_free):
    assert reader_for("auto").is_free_text(answer) == is_free
