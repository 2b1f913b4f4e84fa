"""The runs that wrote store-1-strategies.sql. They use only the API of that release."""

from pydantic import BaseModel

from suffice import Solver
from suffice.control import Fixed
from suffice.strategies import STRATEGIES, Ask


class Total(BaseModel):
    total: int


async def as_given(chat, question):
    return await chat()


async def own(chat, question):
    return await chat(f"Think. {question} {chat.instruction}")


RUNS = {
    **{name: {"strategies": name} for name in STRATEGIES},
    "deep tree": {"strategies": "tree_of_thoughts(depth=2, branches=2, judges=1)"},
    "own prompt": {"strategies": Ask("{question} Be brief. {instruction}", "brief")},
    "own function": {"strategies": own},
    **{kind: {"kind": kind} for kind in ("number", "math", "text")},
    "yes or no? ": {"kind": "yesno"},
    "pick\n(A) one\n(B) two": {},
    "pick a colour": {"kind": "choice"},
    "record": {"kind": Total},
    "tool": {"kind": "tool_call", "strategies": as_given},
}
"""Each question, with the settings that it is asked under."""


async def run(question, model, store):
    solver = Solver(model, controller=Fixed(), **RUNS[question])
    (result,) = [result async for result in solver.solve_many([question], 2, store=store)]
    return result
