"""Equivalence. The cases are model-written."""

import asyncio
import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from suffice.answers import reader_for, same_answer
from suffice.answers.math import workers

# Every two answers in a row are the same, and no two in different rows are.
CLASSES = [
    ["1/2", "0.5", r"\frac{1}{2}", r"\dfrac12", ".50", "5e-1", "2^{-1}", r"\sin(\pi/6)", "½"],
    ["2", "x=2", r"\sqrt{4}", r"\log_2 4", "$2$", "2.", r"\sqrt[3]{8}", "two"],
    ["-2", r"\sqrt[3]{-8}", "−2"],
    ["4", "2^2", r"(\sqrt{5}-1)(\sqrt{5}+1)"],
    ["0", r"\sqrt{2}+\sqrt{3}-\sqrt{5+2\sqrt{6}}", r"e^{i\pi}+1"],
    ["1", r"\sin^2 x+\cos^2 x"],
    ["5", "2+3"],
    ["6", "2(3)", "3!", r"\binom{4}{2}", r"2\times3"],
    [r"10\%", "10%", "10 percent"],
    [r"10^\circ", "10°", "10 degrees"],
    ["0.1"],
    ["0.0000001", "10^{-7}"],
    ["0.0000002"],
    ["1/2^{99}", r"\frac{1}{2^{99}}", "2^{-99}"],
    ["1/2^{98}"],
    ["1/3", r"0.\overline{3}"],
    ["0.333333"],
    ["1000", "1,000", "1e3", "10^3", r"1\,000"],
    ["2^{2023}", r"2\cdot2^{2022}"],
    ["2^{2023}+1"],
    [r"2^{2023}+\sqrt{2}"],
    [r"4\sqrt{2}", r"4\sqrt(2)", r"\sqrt{32}", "4√2", "4*sqrt(2)", "2^{5/2}"],
    [r"\frac{1}{\sqrt{2}+1}", r"\sqrt2-1"],
    [r"\pi", "π", "pi"],
    ["3.14159265358979"],
    [r"\frac{3\pi}{2}", r"1.5\pi", r"3\frac{\pi}{2}", r"\frac{3}{2}\pi"],
    ["1+2i", "2i + 1", r"\frac{5}{1-2i}"],
    ["1-2i"],
    ["x^2-1", "(x-1)(x+1)", "x**2 - 1", "y = x^{2} - 1"],
    ["x+1", "1+x"],
    ["y+1"],
    ["X+1"],
    ["x", "(x)"],
    ["|x|"],
    [r"\sqrt{x^2+1}"],
    [r"\cot x", r"\frac{\cos x}{\sin x}"],
    [r"\ln 8", r"3\ln 2"],
    [r"\log 8", r"3\log(2)"],
    [r"\lfloor n/100 \rfloor", r"\left\lfloor \frac{n}{100} \right\rfloor"],
    [r"\lfloor n/101 \rfloor"],
    [r"\infty", r"+\infty", "∞"],
    [r"-\infty"],
    ["(1,2)", r"\left(1, 2\right)", r"(1.0, \sqrt{4})"],
    ["(2,1)"],
    ["[1,2]"],
    ["(1,200)", "(1, 200)"],
    ["1200"],
    ["1, 2", "2, 1", r"\{1,2\}", "x=1, x=2", r"1 \text{ and } 2", "x = 2 or x = 1"],
    ["1, 2, 2"],
    ["x=1, y=2", "y=2, x=1"],
    ["x=2, y=1"],
    [r"1\pm\sqrt{2}", r"1-\sqrt{2}, 1+\sqrt{2}", r"\{1\pm\sqrt2\}"],
    ["1<x<2", "2>x>1"],
    [r"x\le2", r"2 \geq x", "x ≤ 2", "x <= 2"],
    ["x^2+y^2=1", "1=y^2+x^2"],
    [r"(-\infty,0)\cup(1,2]", r"(1, 2] \cup (-\infty, 0)"],
    [r"\begin{pmatrix}1\\0.5\end{pmatrix}", r"\begin{bmatrix} 1 \\ \frac12 \end{bmatrix}"],
    [r"\begin{pmatrix}1&0.5\end{pmatrix}"],
    ["4343_6", "4343_{6}"],
    ["4343"],
    ["listen", r"\text{Listen}"],
    ["silent"],
    ["H2O"],
    ["HO2"],
    ["01/02/2020"],
    ["02/04/2020"],
    ["10-12"],
    ["3-5"],
    ["1/0"],
    ["2/0"],
]


@pytest.mark.parametrize("kind", ["math", "auto"])
def test_classes(kind):
    members = [(row, answer) for row, answers in enumerate(CLASSES) for answer in answers]
    wrong = [
        (a, b)
        for (row, a), (other, b) in itertools.product(members, repeat=2)
        if same_answer(a, b, kind) != (row == other)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("kind", "a", "b", "same"),
    [
        ("math", r"5\text{ cm}", "5 centimeters", True),
        ("math", r"5\text{ cm}", r"5\text{ m}", False),
        ("math", r"\sqrt{4}\text{ m}", r"2\,\mathrm{m}", True),
        ("math", "2m", "2", False),
        ("number", "27 cm³", "27", True),
        ("number", "$1,275.50", "1275.5", True),
        ("number", "2.4 million", "2400000", True),
        ("choice", "(b)", "B", True),
        ("choice", "More likely", "more likely.", True),
        ("choice", "more likely", "less likely", False),
        ("yesno", "True", "yes", True),
        ("yesno", "No.", "yes", False),
        ("text", "The  Beatles.", "beatles", True),
        ("text", "C++", "C", False),
        ("text", "-8", "8", False),
        ("text", "1.5", "15", False),
        ("auto", "PARIS", "Paris.", True),
        ("auto", "(b)", "B", True),
        ("auto", "Apollo 11", "Apollo 13", False),
        ("auto", "4 July", "4 June", False),
        ("auto", "3:45 pm", "3:45 am", False),
        ("auto", "2 cats and 3 dogs", "2 cats and 4 dogs", False),
        ("auto", "2 hours 30 minutes", "2 hours 45 minutes", False),
        ("number", "2 hours 30 minutes", "2 hours 45 minutes", False),
    ],
)
def test_pairs(kind, a, b, same):
    assert same_answer(a, b, kind) == same_answer(b, a, kind) == same


async def names(reader, *answers):
    grouping = reader.grouping()
    for answer in answers:
        grouping.add(answer)
    await grouping.resolve()
    return list(grouping.names.values())


async def test_a_list_keeps_its_order_when_the_question_is_about_order():
    assert await names(reader_for("auto", "Sort these."), "2, 1", "1, 2") == ["2, 1", "1, 2"]
    assert await names(reader_for("auto", "Find the roots."), "2, 1", "1, 2") == ["1, 2", "1, 2"]


@pytest.mark.parametrize(
    ("answer", "known", "expected"),
    [
        ("7", ["8", "1/3", "Paris"], "7"),
        ("paris", ["Paris", "Rome"], "Paris"),
        (r"\sqrt{977}", [], r"\sqrt{977}"),
        ("x + 977", ["x+977"], "x+977"),
        ("(1, 2)", ["(1, 3)", r"\sqrt{977}"], "(1, 2)"),
    ],
)
def test_grouping_does_not_suspend_when_text_decides(answer, known, expected):
    with pytest.raises(StopIteration) as done:
        names(reader_for("auto"), *known, answer).send(None)
    assert done.value.value[-1] == expected


async def test_grouping_sees_answers_that_arrive_while_it_waits():
    grouping = reader_for("math").grouping()
    grouping.add("3")
    grouping.add(r"\sqrt{1212}")
    resolving = asyncio.create_task(grouping.resolve())
    await asyncio.sleep(0)
    grouping.add(r"2\sqrt{303}")
    await resolving
    assert list(grouping.names.values()) == ["3", r"2\sqrt{303}", r"2\sqrt{303}"]


async def test_a_cancelled_grouping_leaves_the_workers_usable():
    reader = reader_for("math")
    tasks = [asyncio.create_task(names(reader, "y", rf"\sqrt{{{n}}}+x")) for n in range(500, 520)]
    await asyncio.sleep(0)
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    assert all(task.cancelled() for task in tasks)
    assert (await names(reader, "y", r"x+10\sqrt{5}", r"\sqrt{500}+x"))[1:] == [r"\sqrt{500}+x"] * 2


@pytest.mark.parametrize(
    "latex", ["9^{9^{9^{9}}}", "10^{10^{10}}", "(10^{8})!", "(" * 400 + "x" + ")" * 400, "1e999999"]
)
def test_a_huge_expression_equals_only_itself(latex):
    assert same_answer(latex, f" {latex}", "math")
    assert not same_answer(latex, "3", "math")


def test_a_worker_that_runs_out_of_time_is_replaced(monkeypatch):
    monkeypatch.setattr(workers, "SECONDS", 0.3)
    worker = workers._Worker()
    try:
        assert worker.fingerprint(r"\sin(x^{x^{x^{x^{x^{x}}}}})") == ""
        assert worker._process is None
        assert worker.fingerprint("1+1") == "2"
    finally:
        worker.stop()


def test_text_is_never_run(tmp_path):
    mark = tmp_path / "ran"
    assert not same_answer(f"1+open({str(mark)!r},'w').write('x')", "2", "math")
    assert not mark.exists()


def test_many_threads():
    with ThreadPoolExecutor(8) as threads:
        same = threads.map(lambda n: same_answer(rf"\sqrt{{{n * n}}}", str(n)), range(2, 40))
    assert all(same)


def test_a_script_needs_no_main_guard_and_the_parent_never_imports_sympy(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import sys\nfrom suffice.answers import same_answer\n"
        "print(same_answer('2^3', '8'), {'sympy', 'pydantic', 'jsonschema_rs'} & set(sys.modules))"
    )
    command = [sys.executable, "-X", "dev", script]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ, check=True)
    assert (done.stdout, done.stderr) == ("True set()\n", "")
