"""The ladders that ladders.py runs on: the recorded ones, and others that are made from them."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from controller import load

from suffice.control import Billing
from suffice.recording import RecordedArm, RecordedQuestion

STREAM = 3000
Questions = Sequence[RecordedQuestion]


@dataclass(frozen=True)
class Ladder:
    name: str
    questions: Questions
    prices: dict[str, tuple[float, float]]
    """Of its arms, in order."""

    @property
    def task(self) -> str:
        return self.name.partition("__")[0]

    def stream(self, seed: int) -> list[RecordedQuestion]:
        return random.Random(seed).choices(self.questions, k=STREAM)

    def only(self, label: str, places: Iterable[int]) -> "Ladder":
        arms = [list(self.prices)[place] for place in places]
        return Ladder(f"{self.name}, {label}", self.questions, {a: self.prices[a] for a in arms})

    def call(self, question: RecordedQuestion, arm: str) -> float:
        recorded = question.arms[arm]
        return Billing(*self.prices[arm]).request_cost(recorded.prompt_tokens, recorded.mean_reply)


def read(folder: Path) -> list[Ladder]:
    sets = [load(path, 0, replace=True) for path in sorted(folder.glob("*.jsonl"))]
    return [Ladder(each.name, each.questions, dict(each.prices or {})) for each in sets]


def spoilt(
    question: RecordedQuestion, share: float, draw: random.Random, *, alike: bool
) -> RecordedQuestion:
    """Each cheap model is wrong on `share` more of the questions: all in one way, if `alike`."""
    (first, own), *cheap = question.arms.items()
    together = draw.random()
    arms = {first: own}
    for name, arm in cheap:
        is_spoilt = (together if alike else draw.random()) < share
        arms[name] = replace(arm, answers=["wrong" if alike else name]) if is_spoilt else arm
    return replace(question, arms=arms)


def weaker(question: RecordedQuestion, draw: random.Random) -> RecordedQuestion:
    """Cheap models fail on a fifth more questions, often the same ones, and half of them alike."""
    (first, own), *cheap = question.arms.items()
    risk, arms = 0.6 * draw.random() ** 2, {first: own}
    for name, arm in cheap:
        fails = draw.random() < risk
        arms[name] = replace(arm, answers=[draw.choice(["wrong", name])]) if fails else arm
    return replace(question, arms=arms)


def weakened(ladders: Sequence[Ladder]) -> list[Ladder]:
    draw, made = random.Random(0), []
    for ladder in {each.task: each for each in ladders}.values():
        made += [ladder.only("one cheap", [0, 1]), ladder.only("last two", [0, -2, -1])]
        for label, share, alike in ("30% astray", 0.3, False), ("10% wrong alike", 0.1, True):
            questions = [spoilt(q, share, draw, alike=alike) for q in ladder.questions]
            made.append(Ladder(f"{ladder.name}, {label}", questions, ladder.prices))
        questions = [weaker(q, draw) for q in ladder.questions]
        made.append(Ladder(f"{ladder.name}, 20% weaker", questions, ladder.prices))
    return made


def remixed(ladders: Sequence[Ladder], each_task: int = 12) -> list[Ladder]:
    """A task's first models, each with a few of the cheap models from any of its ladders."""
    draw, made = random.Random(0), []
    for task in dict.fromkeys(each.task for each in ladders):
        own = [each for each in ladders if each.task == task]
        prices = {arm: price for each in own for arm, price in each.prices.items()}
        firsts = [next(iter(each.prices)) for each in own]
        cheap = [arm for arm in prices if arm not in firsts]
        if len(cheap) <= 4:
            continue
        arms: dict[object, dict[str, RecordedArm]] = {}
        for question in (question for each in own for question in each.questions):
            arms.setdefault(question.id, {}).update(question.arms)
        for number in range(each_task):
            names = [firsts[number % len(firsts)], *draw.sample(cheap, draw.randint(2, 4))]
            questions = [
                replace(q, arms={name: arms[q.id][name] for name in names})
                for q in own[0].questions
            ]
            label = ", ".join(name.partition("/")[0] for name in names)
            made.append(Ladder(f"{task}__{label}", questions, {n: prices[n] for n in names}))
    return made
