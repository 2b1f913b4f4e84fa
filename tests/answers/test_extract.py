"""Replies and the vote that each should give. The cases are model-written."""

from functools import partial
from typing import Literal, NewType

import pytest

from suffice.answers import extract_answer, reader_for, same_answer
from suffice.errors import InputError

NUMBERS = [
    ("Final Answer: **1,204**", "1204"),
    ("FINAL ANSWER: 9", "9"),
    ("### Final Answer\n\n42", "42"),
    ("**Final Answer**\n\nThe total is **$1,050**.", "1050"),
    ("The answer is:\n\n$$\n17\n$$", "17"),
    ("The answer is: 27\r\n", "27"),
    ("<answer>13</answer>", "13"),
    ("<answer>\n13\n</answer> after 2 tries", "13"),
    ('{"answer": "12", "steps": 4}', "12"),
    ('```json\n{"final_answer": -3.50}\n```', "-3.5"),
    ("Answer = 8", "8"),
    ("Answer - 8", "8"),
    ("Answer: -8", "-8"),
    ("Answer: $-8", "-8"),
    ("The answer is –8.", "-8"),
    ("The answer is negative 8.", "-8"),
    ("The answer is +8.", "8"),
    ("The answer is 007.", "7"),
    ("The answer is -0.0.", "0"),
    ("The answer is `64`.", "64"),
    ("The answer is *64*.", "64"),
    ("The answer is seven.", "7"),
    ("The answer is one hundred and twenty-five.", "125"),
    ("The answer is approximately 3.14.", "3.14"),
    ("The answer is ≈ 3.14", "3.14"),
    ("The answer is ~40 km.", "40"),
    ("The answer is 2 1/2 cups.", "2.5"),
    ("The answer is 2½.", "2.5"),
    ("The answer is ¾.", "0.75"),
    (r"\boxed{-1\frac{1}{3}}", "-4/3"),
    (r"\boxed{\frac{-6}{4}}", "-1.5"),
    (r"\boxed{0.\overline{3}}", "1/3"),
    (r"\boxed{58\,500}", "58500"),
    (r"\boxed{\$18.90}", "18.9"),
    (r"\boxed{\textbf{12}}", "12"),
    (r"\boxed{90^\circ}", "90"),
    (r"\boxed{x = 4}", "4"),
    (r"\boxed 7", "7"),
    (r"\fbox{7}", "7"),
    (r"\boxed{6\,\mathrm{m/s^2}}", "6"),
    (r"\boxed{104\sqrt{3}}", r"104\sqrt{3}"),
    ("The answer is 1.5 × 10⁻³ m.", "0.0015"),
    ("The answer is 6.02E+5", "602000"),
    ("The answer is $3.5 billion.", "3500000000"),
    ("The answer is 40 percent.", "40"),
    ("The answer is 25°C.", "25"),
    ("The answer is 12kg.", "12"),
    ("The answer is 3rd.", "3"),
    ("The answer is 20 m^2.", "20"),
    ("The answer is 18 dollars for 3 days.", "18"),
    ("The answer is 18, since 9 * 2 = 18 and 4 + 1 = 5.", "18"),
    ("Answer: 84 (7 * 12)", "84"),
    ("Answer: 84 (that is 7 dozen)", "84"),
    ("Answer: (3 + 4) * 2 = 14", "14"),
    ("Answer: 7 x 12 = 84 eggs", "84"),
    ("Answer: x = 5", "5"),
    ("Answer: Ann earns $18 in 3 days.", "18"),
    ("The answer is 12, not 14.", "12"),
    ("The answer is not 12. It is 14.", "14"),
    ("The answer to question 3 is 40.", "40"),
    ("The answer is 5. To check the answer: 5 + 2 = 7.", "5"),
    ("The answer is 5. If the answer is 6, there would be 7 left.", "5"),
    ("The answer is 5. A common wrong answer is 6.", "5"),
    ("The answer is 5. This answer is correct because 2 + 2 = 4.", "5"),
    ("The answer is 5.\n\nLet me know if you want 2 more examples!", "5"),
    (r"\boxed{14}. Wait, I slipped. The answer is 12.", "12"),
    (r"The answer is 12. Wait, I slipped: \boxed{14}", "14"),
    ("#### Step 2\nWe get 9 in all.", "9"),
    ("#### 1. Add\nWe get 9 in all.", "9"),
    ("#### 1,000", "1000"),
    ("Answer: 1 000 000", "1000000"),
    ("Answer: 1,00,000", "100000"),
    ("Answer: $5k", "5000"),
    ("I am sorry for the wait. He has 26.", "26"),
    ("Answer:\n- 5 apples", "5"),
    ("Answer:\n1. First add 3 and 4.\n2. We get 7.", "7"),
    ("She has 18 apples after 3 days.", "18"),
    ("After 3 days she has 18 apples.", "18"),
    ("She buys 5 more, and so has **18** in all.", "18"),
    ("He has 9 left (12 minus 3).", "9"),
    ("It falls to -4 degrees.", "-4"),
    ("He keeps 9 coins.\n\nStep 4: Report it.", "9"),
    ("He keeps 9 coins. Check: 9 + 3 = 12.", "9"),
    ("Read pages 10-12", None),
    ("It makes 3 moles of H2O.", "3"),
    ("He keeps 9 coins. Put the answer in \\boxed{}.", "9"),
    ("42<|im_end|>", "42"),
    ("[THINK]The answer is 3[/THINK]It is 4.", "4"),
    ("<thinking>The answer is 3</thinking>4", "4"),
    ("<think>1</think>Answer: 2<think>the answer is 3</think>", "2"),
    ("Answer: 2\n<think>or the answer is 3", "2"),
    ("<|channel|>analysis<|message|>answer: 3<|end|><|channel|>final<|message|>4", "4"),
    ("<|channel|>analysis<|message|>answer: 3", None),
    ("The answer is 5 or 6.", None),
    ("The answer is 40. No, wait. The answer is", None),
    ("We have 3 and 4. The answer is \\boxed{", None),
    ("We have 3 and 4. Answer: I don't know.", "I don't know"),
    ("We have 3 and 4. There is not enough information.", "There is not enough information"),
    ("I'm sorry, I can't help. Call 555 for advice.", None),
    (r"With 3 cases, \boxed{\text{no solution}}", None),
    (r"\boxed{}", None),
    (r"\boxed{...}", None),
    (r"\boxed{your answer}", None),
    ("It was on 05/01/2021.", None),
    ("   \n", None),
    ("First 16 * 3 = 48, and then we take away the", None),
]

MATHS = [
    (r"\boxed{\frac{1}{\sqrt{2 + \frac{1}{3}}}}", r"\frac{1}{\sqrt{2+\frac{1}{3}}}"),
    (r"\boxed{\displaystyle \frac{\pi}{2}}", r"\frac{\pi}{2}"),
    (r"\boxed{\boxed{3}}", "3"),
    (r"\boxed{3.}", "3"),
    (r"$x = \boxed{2}$ or $x = \boxed{3}$", "2, 3"),
    (r"\boxed{2}, \boxed{3} and \boxed{5}", "2, 3, 5"),
    (r"\boxed{y = 2x + 1}", "2x+1"),
    (r"\boxed{x^2 + y^2 = 1}", "x^2+y^2=1"),
    (r"\boxed{2x + 3 = 7}", "2x+3=7"),
    (r"\boxed{x \in [0, 1)}", "[0,1)"),
    (r"\boxed{\sqrt{2} \approx 1.41}", r"\sqrt{2}"),
    (r"\boxed{\left\{ 1, 2 \right\}}", r"\{1,2\}"),
    (r"\boxed{(-\infty, 2) \cup (3, \infty)}", r"(-\infty,2)\cup(3,\infty)"),
    (r"\boxed{\text{odd}}", "odd"),
    (r"\boxed{12 \text{ apples}}", "12"),
    (r"\boxed{3\sqrt{2} \text{ units}}", r"3\sqrt{2}"),
    (r"\boxed{2m}", "2m"),
    (r"\boxed{4343_6}", "4343_6"),
    ("The answer is 2√3.", r"2\sqrt{3}"),
    (r"The answer is 2\sqrt{3}", r"2\sqrt{3}"),
    ("The answer is x² − 1.", "x^2-1"),
    ("The answer is 5! = 120.", "120"),
    ("The answer is (1, 2).", "(1,2)"),
    ("The answer is 2 and 3.", "2, 3"),
    ("The answer is $x+1$, which is linear.", "x+1"),
    ("The answer is $x+1$ for every real $x$.", "x+1 for every real x"),
    ("Final Answer: The final answer is $7$. I hope it is correct.", "7"),
    ("Answer: the area is $4\\pi$.", r"4\pi"),
    ("The answer is\n\\[\n\\frac{a}{b}\n\\]", r"\frac{a}{b}"),
    (r"Therefore the limit is $\frac{e}{2}$.", r"\frac{e}{2}"),
    (r"\frac{x}{2}", r"\frac{x}{2}"),
    ("Maybe the answer is $n-1$? Let me try $n = 3$ and", None),
    ("Then the answer is $k$.\n" + "Try another case.\n" * 80 + "So we have", None),
    ("We expand:\n$$ (x+1)^2 = x^2 +", None),
]

CHOICES = [
    ("The answer is (b).", "B"),
    ("answer: c", "C"),
    ("Answer: [D]", "D"),
    ('{"answer": "B", "why": "A is wrong"}', "B"),
    ("The correct answer is option **C**.", "C"),
    ("The correct choice is (E) 14.", "E"),
    ("The best answer is B: a rise in prices.", "B"),
    ("The answer is A because it is larger.", "A"),
    ("Answer: A (52%)", "A"),
    ("Answer: I", "I"),
    ("The answer is:\n\nD) x = 2", "D"),
    ("Answer: B\n\nThe incorrect answer is C.", "B"),
    (r"\boxed{\textbf{(B)}\ 12}", "B"),
    ("Answer: B\n\\boxed{12.5}", "B"),
    ("Option B is correct.", "B"),
    ("(C) is the best answer.", "C"),
    ("On balance I would choose option D.", "D"),
    ("It must be (B).", "B"),
    ("B", "B"),
    ("**(c)**", "C"),
    ("Heat rises, so the top is warmest.\n\nC", "C"),
    ("C. The top\n\nHeat rises, as we know.", "C"),
    ("Answer: Uncertain", "Uncertain"),
    ('Answer: "less likely".', "less likely"),
    ("Answer: True, because it follows.", "True"),
    ("Nothing says so.\nUnknown", "Unknown"),
    ("The answer is A or B.", None),
    ("The answer is either A or B.", None),
    ("Answer: None of the above", None),
    ("A) red\nB) green\nC) blue", None),
    ("A: Let's think step by step.\nThe owl is on the left.", None),
    ("Option A is not correct.", None),
    ("The answer is not B.", None),
    ("The answer is", None),
]

YES_NO = [
    ("Yes.", "yes"),
    ("NO", "no"),
    ("Yes it is, as there is no other factor.", "yes"),
    ("No, although 7 says yes.", "no"),
    ("No\n\nIt has a factor.", "no"),
    ("The answer is **Yes**.", "yes"),
    ("Answer: False", "no"),
    ('{"answer": true}', "yes"),
    ("It has no factors. So, yes.", "yes"),
    ("No factor divides it. Therefore the statement is true.", "yes"),
    ("Yes, it looks prime. But 7 divides it, so no.", "no"),
    ("It has a factor.\n\n**No**", "no"),
    ("No one knows.", None),
    ("Nobody knows, not yesterday nor now.", None),
    ("The answer is no longer known.", None),
    ("Answer: yes and no.", None),
    ("Answer: yes/no", None),
]

TEXTS = [
    ("Paris", "Paris"),
    ("The answer is Paris.", "Paris"),
    ('Answer: "Paris"', "Paris"),
    ("The capital of France is Paris.", "Paris"),
    ("Answer: The capital of France is Paris.", "Paris"),
    ("The answer is Paris, which lies on the Seine.", "Paris"),
    ("The answer is St. Louis. It is in Missouri.", "St. Louis"),
    ("Answer: J. K. Rowling", "J. K. Rowling"),
    ("Answer: C++", "C++"),
    ("Answer: Step 3", "Step 3"),
    ("Answer: Bob (555-1234)", "Bob (555-1234)"),
    ("Answer: H2O", "H2O"),
    ("Answer: Apollo 11", "Apollo 11"),
    ("Answer: One Direction", "One Direction"),
    ("Answer: 4 July 1776", "4 July 1776"),
    ("Answer: May 1, 2021", "May 1, 2021"),
    ("So the answer is 05/01/2021.", "05/01/2021"),
    ("It ended on September 2, 1945.", "September 2, 1945"),
    ("It did not end on September 2, 1945.", None),
    ("Tomorrow is 05/02/2021.", "05/02/2021"),
    ("Paris is the capital of France.", "Paris"),
    ("The capital is **Canberra**, not Sydney.", "Canberra"),
    ("Answer: 3:45 pm", "3:45 pm"),
    (r"\boxed{\text{New York}}", "New York"),
    ("Answer: 東京", "東京"),
    ("I don't know.", "I don't know"),
    ("I can't help with that.", None),
    ("The wind moves over the water,\nand the reeds lean after it,\nall night long.", None),
    ("The war reshaped the continent in many ways. " * 9 + "It ended in 1945.", None),
]


def table(**cases):
    return [(kind, *case) for kind, rows in cases.items() for case in rows]


@pytest.mark.parametrize(
    ("kind", "reply", "expected"), table(number=NUMBERS, choice=CHOICES, yesno=YES_NO, text=TEXTS)
)
def test_gives_canonical_text(kind, reply, expected):
    assert extract_answer(reply, kind) == expected


@pytest.mark.parametrize(("reply", "expected"), MATHS)
@pytest.mark.parametrize("kind", ["math", "auto"])
def test_maths(kind, reply, expected):
    answer = extract_answer(reply, kind)
    assert answer is None if expected is None else same_answer(answer, expected, kind)


@pytest.mark.parametrize(("reply", "expected"), TEXTS)
def test_auto_reads_text(reply, expected):
    assert extract_answer(reply) == expected


@pytest.mark.parametrize(("reply", "expected"), [case for case in NUMBERS if case[1]])
def test_auto_casts_the_same_vote_when_the_question_asks_for_a_number(reply, expected):
    vote = reader_for("auto", "He had H2O for 3 days. How many are there?").extract(reply)
    assert reader_for("number").value(vote) == expected


@pytest.mark.parametrize(
    ("question", "replies", "expected"),
    [
        (
            "What is the next prime after 7?",
            ["So 11 is the next prime.", "The answer is 11."],
            "11",
        ),
        (
            "What is its perimeter?",
            ["We add the sides. " * 15 + "\nPerimeter = 26 metres"],
            "26 metres",
        ),
        (
            "Which is largest?\nA) Mars\nB) Jupiter\nC) Venus",
            [
                "B",
                "Answer: Jupiter",
                "The largest is Jupiter.",
                r"\boxed{B}",
                "jupiter",
                "b) Jupiter",
            ],
            "B",
        ),
        ("2 + 2? (A) 3 (B) 5 (C) 4", ["The answer is 4.", "(C) 4", r"\boxed{4}"], "C"),
        ("Which grows?\nA. E. coli\nB. Salt", ["Answer: E. coli", "Answer: A"], "A"),
        ("Which are even?\nA. 2\nB. 3\nC. 4", ["Answer: C and A", "Answer: A, C"], "A, C"),
        ("Is 91 prime?", ["No, it is 7 * 13 = 91.", "Answer: false", "91 = 7 * 13. So no."], "no"),
        ("Can you tell me what 6 * 7 is?", ["Yes, it is 42.", "Sure! 6 * 7 = 42"], "42"),
        ("Is it red or blue?", ["The answer is blue.", "blue"], "blue"),
        (
            "Who wrote Emma?",
            ["Emma was written by Jane Austen.", "Ann says that Bo wrote Emma."],
            None,
        ),
        (
            "What gas do plants take in?",
            ["The gas plants take in is carbon dioxide."],
            "carbon dioxide",
        ),
        ("Write a poem about 3 cats.", ["Here is a poem about 3 cats sitting in the sun."], None),
        ("Hello", ["Hello! How can I help you today?"], None),
        (
            "How many apples has Lena?",
            ["Lena has 28 + 6 = 34 apples.", "Lena has 34 apples.", "34", "Answer: 34 apples"],
            "34",
        ),
        ("How many legs has it?", ["There are three legs on it.", "It has 3."], "3"),
        ("Which is bigger, 9.11 or 9.9?", ["9.9 is bigger than 9.11.", "9.9 is bigger."], "9.9"),
        ("Who wrote Emma?", ["Jane Austen wrote Emma.", "Answer: Jane Austen"], "Jane Austen"),
        ("How many r's are in it?", ["There are three r's in it.", "It has 3."], "3"),
        (
            "What is the capital of Peru?",
            [
                "Lima is the capital of Peru. It was founded in 1535.",
                "It's Lima!",
                "Answer: Lima is the capital.",
            ],
            "Lima",
        ),
        ("Explain the tides.", ["The tides are caused by the Moon."], None),
    ],
)
def test_auto_is_consistent_over_one_question(question, replies, expected):
    reader = reader_for("auto", question)
    votes = [reader.extract(reply) for reply in replies]
    assert [vote and reader.value(vote) for vote in votes] == [expected] * len(replies)


@pytest.mark.parametrize("marks", ['""', "''", "“”", "‘’", "«»"])
@pytest.mark.parametrize(
    "form",
    [
        "{0}The answer is 1/2{1}",
        "{0}The answer is 1/2.{1}",
        "{0}Halve it.\nThe answer is 1/2{1}.",
        "So I say: {0}The answer is 1/2{1}, as you asked.",
        "The answer is {0}1/2{1}.",
        "{0}The answer is{1} 1/2",
        "{0}1/2{1}",
    ],
)
@pytest.mark.parametrize("kind", ["auto", "number", "math"])
def test_quotation_marks_are_no_part_of_an_answer(kind, form, marks):
    assert extract_answer(form.format(*marks), kind) == "0.5"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Easy (the answer is 6).", "6"),
        ("Easy (the answer is (1, 2)).", "(1, 2)"),
        ("On [0, 1) (see above), the answer is [0, 1)", "[0, 1)"),
        ("The set (0, 1] fails, so the answer is [0, 1)", "[0, 1)"),
        ("Let's see: the answer is f'", "f'"),
        ('He is "tall", and the answer is 5\'10"', "5'10\""),
    ],
)
def test_only_a_mark_that_was_opened_before_the_answer_is_dropped(reply, expected):
    assert extract_answer(reply, "math") == expected


def test_a_letter_that_was_not_offered_is_no_vote():
    assert reader_for("choice", "Pick:\nA. x\nB. y").extract("Answer: D") is None


def test_choice_keeps_every_letter():
    assert extract_answer("Answer: C, A", "choice") == "A, C"


@pytest.mark.parametrize("kind", ["auto", "number", "math"])
def test_an_answer_is_found_in_a_long_reply(kind):
    filler = "We carry on with the working.\n" * 40_000
    assert extract_answer(filler + r"\boxed{7}" + filler, kind) == "7"


def test_a_users_extractor_sees_no_reasoning():
    assert extract_answer("<think>no</think> fine", str.upper) == "FINE"
    assert extract_answer("x", lambda _: None) is None
    assert reader_for(str.upper).instruction == ""


@pytest.mark.parametrize(
    "kind",
    [
        "numbers",
        None,
        3,
        bytes,
        ["number"],
        list[str],
        list[Literal["a", "b"]],
        int | None,
        NewType("Id", int),
    ],
)
def test_unknown_kind(kind):
    with pytest.raises(InputError, match="Unknown kind"):
        reader_for(kind)


def test_an_async_function_is_refused():
    async def read(reply):
        return reply

    for kind in (read, partial(read), lambda reply: read(reply)):
        with pytest.raises(InputError, match="async"):
            extract_answer("7", kind)
