"""The recording's file: one question a line of JSON."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import orjson

from suffice._files import replacing
from suffice._formats import Format
from suffice.answers import AUTO, KINDS, Kind, reader_for
from suffice.errors import InputError
from suffice.recording.grading import is_right, spelt_as_in
from suffice.recording.lines import numbered_lines
from suffice.result import Vote

FORMAT: Format[Callable[[Any], Any]] = Format()
"""A step rewrites one line's object. A line that names no format has the first."""
OWN_SCORES = "score"
"""The name under which a Solver's scores are recorded."""
_GUESSED_REPLY_TOKENS, _CHARACTERS_A_TOKEN = 256, 4
_MOST_TOKENS = 10**12


@dataclass(frozen=True, slots=True)
class RecordedArm:
    """One arm's samples on one question.

    Attributes:
        answers: Each sample's answer. Equal answers are equal strings, and None is no vote.
        completion_tokens: What each sample wrote.
        prompt_tokens: What one sample read.
        scores: By the name of a verifier, its score for each sample.
        estimated: The source had no token counts, so these are guesses.
        verdict_tokens: By the name of a verifier, what it read and wrote for a sample on average.
    """

    answers: Sequence[str | None]
    completion_tokens: Sequence[int]
    prompt_tokens: int
    scores: Mapping[str, Sequence[float | None]] = field(default_factory=dict)
    estimated: bool = False
    verdict_tokens: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        lengths = {len(row) for row in (self.completion_tokens, *self.scores.values())}
        if not self.answers or lengths != {len(self.answers)}:
            raise ValueError("an arm needs answers, and completion_tokens and any score for each")

    @classmethod
    def of(cls, votes: Sequence[Vote]) -> "RecordedArm":
        scores = [vote.score for vote in votes]
        return cls(
            [vote.answer for vote in votes],
            [vote.completion_tokens for vote in votes],
            round(sum(vote.prompt_tokens for vote in votes) / len(votes)),
            {OWN_SCORES: scores} if set(scores) != {None} else {},
        )

    def vote(self, number: int, scorer: str = OWN_SCORES) -> Vote:
        score = self.scores[scorer][number] if scorer in self.scores else None
        return Vote(self.answers[number], self.prompt_tokens, self.completion_tokens[number], score)

    @property
    def mean_reply(self) -> float:
        return sum(self.completion_tokens) / len(self.answers)


@dataclass(frozen=True, slots=True)
class RecordedQuestion:
    """One line of a recording. `gold` is the right answer, spelt as the answers are."""

    id: str | int
    question: str | None
    gold: str | None
    kind: str
    arms: Mapping[str, RecordedArm]
    """By "model/strategy"."""
    other_golds: Sequence[str] = ()
    """Other answers that samples gave and that are right too. They are still separate votes."""

    @property
    def golds(self) -> tuple[str, ...]:
        return () if self.gold is None else (self.gold, *self.other_golds)

    async def grouped(self, kind: Kind) -> "RecordedQuestion":
        """With answers that are one vote spelt alike."""
        grouping = reader_for(kind, self.question or "").grouping()
        for answer in filter(None, self._answers):
            grouping.add(answer)
        await grouping.resolve()
        arms = {
            name: replace(arm, answers=[a and grouping.names[a] for a in arm.answers])
            for name, arm in self.arms.items()
        }
        return replace(self, arms=arms)

    def graded(self, kind: Kind, other_golds: Sequence[str] | None = None) -> "RecordedQuestion":
        """With `gold` spelt as the answers are, and the commonest if several are right."""
        text = self.question or ""
        gold = spelt_as_in(self._answers, self.gold, kind, text)
        if not (gold and other_golds):
            return replace(self, gold=gold)
        given = Counter(answer for arm in self.arms.values() for answer in arm.answers)
        right = [a for a in given if a and (a == gold or is_right(a, other_golds, kind, text))]
        gold, *others = sorted(right, key=lambda answer: (-given[answer], answer)) or [gold]
        return replace(self, gold=gold, other_golds=tuple(others))

    @property
    def _answers(self) -> Iterable[str | None]:
        return dict.fromkeys(answer for arm in self.arms.values() for answer in arm.answers)


def read_recording(path: str | PathLike[str]) -> list[RecordedQuestion]:
    """The questions in a file that this or any earlier release wrote. It may be gzipped."""
    questions = []
    for number, line in numbered_lines(Path(path)):
        try:
            questions.append(_question({"id": number, **orjson.loads(line)}))
        except (KeyError, ValueError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path}, line {number}, is not a recording: {cause}") from error
    return questions


def _question(row: Any) -> RecordedQuestion:
    for step in FORMAT.steps_from(row.get("format", 1)):
        row = step(row)
    if not isinstance(text := row.get("question"), str | None):
        text = orjson.dumps(text).decode()  # A chat, as `suffice export` writes one.
    arms = {name: _arm(name, arm, text or "") for name, arm in row["arms"].items()}
    gold, kind = _text(row.get("gold")), row.get("kind") or "auto"
    if gold and gold.endswith(".0") and not any(gold in arm.answers for arm in arms.values()):
        gold = gold.removesuffix(".0")  # As a column of floats is saved.
    if not isinstance(others := row.get("other_golds") or [], list):
        raise ValueError("other_golds must be a list")
    question = RecordedQuestion(
        row["id"], text, gold, kind, arms, (*filter(None, map(_text, others)),)
    )
    # A line that names its format has been graded. Text may be exact, as a program's output is.
    if "format" in row or kind == "text":
        return question
    return question.graded(kind if kind in KINDS else AUTO, question.other_golds)


def _arm(name: str, arm: Any, question: str) -> RecordedArm:
    if not isinstance(answers := arm["answers"], list):
        raise ValueError(f"the answers of {name} must be a list")
    if not set(map(type, answers)) <= {str, type(None)}:
        answers = [_text(answer) for answer in answers]
    guesses = {
        "completion_tokens": [_GUESSED_REPLY_TOKENS] * len(answers),
        "prompt_tokens": len(question) // _CHARACTERS_A_TOKEN,
    }
    if missing := {key: guess for key, guess in guesses.items() if arm.get(key) is None}:
        arm = {**arm, **missing, "estimated": True}
    scores, verdicts = arm.get("scores") or {}, arm.get("verdict_tokens") or {}
    counts = [*arm["completion_tokens"], arm["prompt_tokens"]]
    for read, written in verdicts.values():
        counts += read, written
    if not are_token_counts(counts):
        raise ValueError(f"the token counts of {name} must be numbers, zero or more")
    if not all(isinstance(score, int | float | None) for its in scores.values() for score in its):
        raise ValueError(f"the scores of {name} must be numbers or null")
    tokens = arm["completion_tokens"], arm["prompt_tokens"]
    return RecordedArm(answers, *tokens, scores, bool(arm.get("estimated")), verdicts)


def are_token_counts(counts: Sequence[Any]) -> bool:
    are_numbers = set(map(type, counts)) <= {int, float}
    return are_numbers and min(counts) >= 0 and sum(counts) < _MOST_TOKENS


def _text(answer: object) -> str | None:
    if answer is None or isinstance(answer, str):
        return answer
    if type(answer) not in (int, float, bool):
        raise ValueError(f"an answer must be text, a number or null, not {answer!r}")
    return str(answer).removesuffix(".0")


def write_recording(path: str | PathLike[str], questions: Iterable[RecordedQuestion]) -> None:
    """Write the questions as JSONL, in place of any file at `path`."""
    with replacing(path) as draft, draft.open("wb") as file:
        for question in questions:
            row = {name: getattr(question, name) for name in question.__slots__}
            file.write(orjson.dumps({"format": FORMAT.version, **row}) + b"\n")
