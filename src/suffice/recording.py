"""Recordings: many answers to each question, one question a line of JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import orjson

from suffice.errors import InputError


@dataclass(frozen=True, slots=True)
class RecordedArm:
    answers: Sequence[str | None]
    completion_tokens: Sequence[int]
    prompt_tokens: int
    """For one sample."""

    def __post_init__(self) -> None:
        if not self.answers or len(self.answers) != len(self.completion_tokens):
            raise ValueError("an arm needs answers, and completion_tokens for each")

    @classmethod
    def of(cls, samples: Sequence[tuple[str | None, int, int]]) -> "RecordedArm":
        """From each sample's answer, prompt tokens and completion tokens."""
        answers, prompts, completions = zip(*samples, strict=True)
        return cls(list(answers), list(completions), round(sum(prompts) / len(prompts)))


@dataclass(frozen=True, slots=True)
class RecordedQuestion:
    id: str | int
    question: str | None
    gold: str | None
    kind: str
    arms: Mapping[str, RecordedArm]
    """By "model/strategy"."""


def read_recording(path: str | PathLike[str]) -> list[RecordedQuestion]:
    questions = []
    with Path(path).open(encoding="utf-8-sig") as lines:
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                questions.append(_question(orjson.loads(line)))
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{path}, line {number}, is not a recording: {error!r}") from error
    return questions


def _question(row: Any) -> RecordedQuestion:
    arms = {}
    for name, arm in row["arms"].items():
        counts = [*arm["completion_tokens"], arm["prompt_tokens"]]
        if not set(map(type, counts)) <= {int, float} or min(counts) < 0:
            raise ValueError(f"the token counts of {name} must be numbers, zero or more")
        if not set(map(type, answers := arm["answers"])) <= {str, type(None)}:
            answers = [_text(answer) for answer in answers]
        arms[name] = RecordedArm(answers, arm["completion_tokens"], arm["prompt_tokens"])
    gold = _text(row["gold"])
    if gold and gold.endswith(".0") and not any(gold in arm.answers for arm in arms.values()):
        gold = gold.removesuffix(".0")  # As a column of floats is saved.
    return RecordedQuestion(row["id"], row.get("question"), gold, row["kind"], arms)


def _text(answer: object) -> str | None:
    if answer is None or isinstance(answer, str):
        return answer
    if type(answer) not in (int, float):
        raise ValueError(f"an answer must be text, a number or null, not {answer!r}")
    return str(answer).removesuffix(".0")


def write_recording(path: str | PathLike[str], questions: Iterable[RecordedQuestion]) -> None:
    with Path(path).open("wb") as file:
        file.writelines(orjson.dumps(question) + b"\n" for question in questions)
