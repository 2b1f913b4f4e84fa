"""What is stored for each question, sample and call, and the keys that it is found by."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from itertools import count
from typing import Any, Self

import orjson

from suffice._messages import Choice, Message, Tokens
from suffice._model import Model
from suffice._question import Item
from suffice._runtime.resume import Judges
from suffice.answers import Kind, Structured
from suffice.answers.structured import checker_for
from suffice.answers.typed import type_name
from suffice.result import Call, Sample, Usage
from suffice.store.database import Database, Path
from suffice.store.migrations import first_instructions
from suffice.strategies.arm import Arm
from suffice.strategies.names import name_of


def _digest(*parts: object) -> bytes:
    try:
        text = orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # Such a question is refused before it is sent.
        text = b""
    return blake2b(text, digest_size=16).digest()


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._asked: Counter[bytes] = Counter()
        self._priced: set[Model] = set()

    async def __aenter__(self) -> Self:
        self.database = database = Database(self._path)
        try:
            ((last_sample, starts),) = await database.read(
                "SELECT ifnull(max(id), 0), ifnull(sum(min(starts, (SELECT count(*) FROM calls "
                "WHERE sample = samples.id AND (finish != 'error' OR estimated)))), 0) FROM samples"
            )
            ((last_call, calls, prompt, completion, usd),) = await database.read(
                "SELECT ifnull(max(id), 0), count(*), ifnull(sum(prompt_tokens), 0), "
                "ifnull(sum(completion_tokens), 0), total(usd) FROM calls"
            )
            held = await database.read("SELECT DISTINCT question FROM samples")
        except BaseException:
            await database.close()
            raise
        self._held = {key for (key,) in held}
        self.spent = Usage(starts, calls, prompt, completion, usd=usd)
        self.sample_ids, self.call_ids = count(last_sample + 1), count(last_call + 1)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.database.close()

    def key(self, item: Item, system: str | None) -> bytes:
        asked = _digest(system, item.question)
        self._asked[asked] += 1
        return asked if self._asked[asked] == 1 else _digest(asked.hex(), self._asked[asked])

    def holds(self, key: bytes) -> bool:
        return key in self._held

    def keep_price(self, model: Model) -> None:
        """For `suffice export`. A call's own cost doesn't say how it splits into in and out."""
        if model not in self._priced and model.price:
            self._priced.add(model)
            price = json.dumps(model.price.with_cached)
            self.database.write("REPLACE INTO prices VALUES (?, ?)", model.name, price)

    def log_of(self, key: bytes, item: Item) -> "StoredQuestion":
        self.database.write(
            "INSERT INTO questions VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "id = ifnull(excluded.id, id), gold = ifnull(excluded.gold, gold), "
            "kind = excluded.kind, other_golds = ifnull(excluded.other_golds, other_golds)",
            key,
            # orjson refuses some ids that a file can hold, such as a very long integer.
            None if item.id is None else json.dumps(item.id, default=str),
            orjson.dumps(item.question).decode(),
            item.gold,
            item.kind,
            None if item.gold is None else json.dumps(item.other_golds or []),
        )
        return StoredQuestion(self, key)


class StoredQuestion:
    def __init__(self, store: Store, key: bytes) -> None:
        self.store, self.key = store, key
        self._arms: list[tuple[bytes, str]] = []
        self._notes: dict[str, str] = {}

    @property
    def is_begun(self) -> bool:
        return self.store.holds(self.key)

    async def load(self, arms: Sequence[Arm], kind: Kind) -> Sequence[tuple[int, "StoredSample"]]:
        for each in arms:
            self.store.keep_price(each.model)
        kind_name = _name_of_kind(kind)
        self._arms = [(_arm_key(arm, kind_name), arm.name) for arm in arms]
        if not self.is_begun:
            return []
        query = "SELECT name, value FROM notes WHERE question = ?"
        self._notes = dict(await self.store.database.read(query, self.key))
        known = {
            _arm_key(arm, wording): (position, wording)
            for position, arm in enumerate(arms)
            for wording in (kind_name, *first_instructions(kind_name))
        }
        samples: dict[int, tuple[int, StoredSample]] = {}
        for (
            arm_key,
            outcome,
            check,
            instruction,
            grouped_by,
            answer,
            scored_by,
            score,
            _,
            number,
            key,
            *call,
        ) in await self.store.database.read(
            "SELECT arm_key, outcome, checked_by, instruction, grouped_by, answer, scored_by, "
            "score, calls.* FROM samples "
            "JOIN calls ON sample = samples.id WHERE question = ? ORDER BY sample, calls.id",
            self.key,
        ):
            if arm_key not in known:
                continue
            arm, wording = known[arm_key]
            if number not in samples:
                wording = wording if instruction is None else instruction
                stored = StoredSample(self, self._arms[arm], number, wording, outcome, check)
                stored.groups, stored.scores = {grouped_by: answer}, {scored_by: score}
                samples[number] = arm, stored
            samples[number][1].past.append((key, _call(*call)))
        return list(samples.values())

    def new(self, arm: int, instruction: str) -> "StoredSample":
        number = next(self.store.sample_ids)
        return StoredSample(self, self._arms[arm], number, instruction)

    def note(self, name: str) -> Any:
        return json.loads(self._notes.get(name, "null"))

    def keep_note(self, name: str, value: object) -> None:
        if (text := json.dumps(value)) != self._notes.get(name):
            self.store.database.write("REPLACE INTO notes VALUES (?, ?, ?)", self.key, name, text)


def _arm_key(arm: Arm, kind_name: str) -> bytes:
    models = [model.identity for model in arm.models]
    return _digest(arm.name, name_of(arm.strategy), models, kind_name)


def _name_of_kind(kind: Kind) -> str:
    """What the model is asked for, in a form that doesn't change with our wording."""
    asked = kind.schema if isinstance(kind, Structured) else kind
    if name := type_name(asked):
        return name
    if isinstance(asked, Mapping | type):
        return checker_for(asked).text
    return asked if isinstance(asked, str) else ""


class StoredSample:
    def __init__(
        self,
        question: StoredQuestion,
        arm: tuple[bytes, str],
        number: int,
        instruction: str,
        outcome: str | None = None,
        checked_by: str | None = None,
    ) -> None:
        self.past: list[tuple[bytes, Call]] = []
        self.instruction, self.finished = instruction, outcome is not None
        self.groups: Mapping[str | None, str] = {}
        self.scores: Mapping[str | None, float] = {}
        """What an earlier run's judges said, by their names."""
        self._outcome, self._checked_by = outcome, checked_by
        self._store, self._question, self._arm = question.store, question.key, arm
        self._number = number
        self._started = False
        self._open: dict[object, tuple[int, bytes]] = {}

    def key(self, model: Model, messages: Sequence[Message], occurrence: int) -> bytes:
        return _digest(model.identity, messages, occurrence)

    async def sending(self, key: bytes, entry: object, worst: Call) -> None:
        database = self._store.database
        if not self._started:
            self._started = True
            self.groups, self.scores = {}, {}  # The reply may be about to change.
            database.write(
                "INSERT INTO samples VALUES (?, ?, ?, ?, 1, NULL, NULL, ?, NULL, NULL, NULL, NULL) "
                "ON CONFLICT DO UPDATE SET starts = starts + 1, outcome = NULL, answer = NULL, "
                "score = NULL",
                self._number,
                self._question,
                *self._arm,
                self.instruction,
            )
        self._open[entry] = number, _ = next(self._store.call_ids), key
        self._write(number, key, worst)
        try:
            await database.durable()
        except BaseException:
            del self._open[entry]
            database.write("DELETE FROM calls WHERE id = ?", number)  # It was never sent.
            raise

    def settled(self, entry: object, call: Call) -> None:
        self._write(*self._open.pop(entry), call)

    def reopen(self) -> None:
        if self.finished:
            query = "UPDATE samples SET outcome = NULL WHERE id = ?"
            self._store.database.write(query, self._number)

    def passed(self, check: str | None) -> bool | None:
        was_checked = check and check == self._checked_by and self._outcome != "no_answer"
        return self._outcome != "rejected" if was_checked else None

    def verdicts(self, judges: Judges) -> tuple[str | None, float | None]:
        return self.groups.get(judges.grouping), self.scores.get(judges.scoring)

    def ended(self, sample: Sample, check: str | None, judges: Judges) -> None:
        """A run without a score keeps the one that an earlier run paid for."""
        if not self.finished and any(self.groups.values()):
            # It was set aside and stands again, so its strategy has been changed back. Later
            # samples may be the other version's, and count again only once they have been rerun.
            self._store.database.write(
                "UPDATE samples SET outcome = NULL WHERE question = ? AND arm_key = ? AND id > ?",
                *(self._question, self._arm[0], self._number),
            )
        self._store.database.write(
            "UPDATE samples SET outcome = ?, answer = ?, score = ifnull(?, score), checked_by = ?, "
            "grouped_by = ?, scored_by = ifnull(?, scored_by) WHERE id = ?",
            sample.outcome,
            sample.answer,
            sample.score,
            check,
            judges.grouping,
            None if sample.score is None else judges.scoring,
            self._number,
        )

    def _write(self, number: int, key: bytes, call: Call) -> None:
        _, _, _, reasoning, opaque = call.choice or Choice("")
        self._store.database.write(
            "REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(number, self._number, key, call.model, call.text, call.finish, *call.tokens),
            *(call.usd, call.estimated, call.seconds, reasoning),
            orjson.dumps(opaque, default=dict).decode() if opaque else None,
        )


def _call(model: str, text: str, finish: Any, *columns: Any) -> Call:
    *tokens, usd, estimated, seconds, reasoning, opaque = columns
    choice = None
    if finish not in ("error", "cancelled"):
        choice = Choice.from_text(text, finish)
        choice = choice._replace(reasoning=reasoning, opaque=opaque and orjson.loads(opaque))
    bill = Tokens(*tokens), usd, bool(estimated)
    return Call(model, (), text, finish, *bill, seconds=seconds, stored=True, choice=choice)
