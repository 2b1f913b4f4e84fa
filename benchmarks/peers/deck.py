"""An endless row of numbered questions, each with the same replies for every client."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from suffice.recording import RecordedArm, RecordedQuestion, read_recording

BUDGET = 16
GOLD = "100"
_STEPS = (
    "So far there are {} boxes with {} items in each, which makes {} in all.",
    "**Next step.** Take {} away from {}, and keep the remaining {} for later.",
    "Let $x = \\frac{{{}}}{{{}}}$. Then $2x + {}$ is what the second shop sells.",
    "- The first day gives {}, the second {}, and the third {}.\n",
    "Wait, that counts {} twice: {} × {} is too large, so go back one line.\n\n",
)


def prose(seed: int, size: int) -> str:
    """At least `size` characters that look like working."""
    rng, text = random.Random(seed), ""
    while len(text) < size:
        text += rng.choice(_STEPS).format(*rng.sample(range(2, 999), 3)) + " "
    return text


_STORIES = [prose(seed, 350) for seed in range(64)]


def prompt(number: int) -> str:
    return f"Question {number}: {_STORIES[number % len(_STORIES)]}How many are left?"


class Draw(NamedTuple):
    answer: str | None
    prompt_tokens: int
    completion_tokens: int
    length: float
    """In mean replies of its set."""


class Deck:
    """Sets take turns, and a set's questions and their replies are drawn with replacement."""

    def __init__(self, sets: Sequence[Sequence[RecordedQuestion]]) -> None:
        self.sets = sets
        self._means = [fmean(fmean(_arm(q).completion_tokens) for q in each) for each in sets]

    @classmethod
    def recorded(cls, folder: Path) -> "Deck":
        """Every recording under `folder` that has one arm."""
        sets = map(read_recording, sorted(folder.rglob("*.jsonl")))
        return cls([each for each in sets if each and len(each[0].arms) == 1])

    @classmethod
    def made_up(cls) -> "Deck":
        """A model that is right four times in five, and on some questions far less."""
        rng, questions = random.Random(0), []
        for number in range(500):
            right = rng.betavariate(2, 0.5)
            answers = ["a" if rng.random() < right else rng.choice("bbcd") for _ in range(40)]
            arm = RecordedArm(answers, [rng.randint(150, 450) for _ in answers], 130)
            questions.append(RecordedQuestion(number, None, "a", "number", {"made-up": arm}))
        return cls([questions])

    def draws(self, number: int) -> list[Draw]:
        """Answers are renamed as whole numbers, so that no client loses by its extraction."""
        rng, turn = random.Random(number), number % len(self.sets)
        question = rng.choice(self.sets[turn])
        arm, names, draws = _arm(question), {None: None, question.gold: GOLD}, []
        for drawn in rng.choices(range(len(arm.answers)), k=BUDGET):
            answer = names.setdefault(arm.answers[drawn], str(int(GOLD) + len(names)))
            tokens = round(arm.completion_tokens[drawn])
            draws.append(Draw(answer, arm.prompt_tokens, tokens, tokens / self._means[turn]))
        return draws

    def full_vote(self, number: int) -> float:
        """The chance that a vote of all the question's draws is right, with ties split evenly."""
        votes = Counter(draw.answer for draw in self.draws(number) if draw.answer)
        leaders = [answer for answer in votes if votes[answer] == max(votes.values())]
        return 1 / len(leaders) if GOLD in leaders else 0


def _arm(question: RecordedQuestion) -> RecordedArm:
    return next(iter(question.arms.values()))
