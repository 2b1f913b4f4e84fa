"""Recordings: many answers to each question, one question a line of JSON."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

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
                row = orjson.loads(line)
                arms = {
                    name: RecordedArm(a["answers"], a["completion_tokens"], a["prompt_tokens"])
                    for name, a in row["arms"].items()
                }
                questions.append(
                    RecordedQuestion(row["id"], row.get("question"), row["gold"], row["kind"], arms)
                )
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{path}, line {number}, is not a recording: {error!r}") from error
    return questions


def write_recording(path: str | PathLike[str], questions: Iterable[RecordedQuestion]) -> None:
    with Path(path).open("wb") as file:
        file.writelines(orjson.dumps(question) + b"\n" for question in questions)
