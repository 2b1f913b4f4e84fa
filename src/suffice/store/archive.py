"""What is stored for each question, sample and call, and the keys that it is found by."""

from collections import Counter
from collections.abc import Sequence
from hashlib import blake2b
from itertools import count
from typing import Any, Self

import orjson

from suffice.arm import Arm
from suffice.backends import Message, Tokens
from suffice.model import Model
from suffice.question import Item
from suffice.result import Call, Sample, Usage
from suffice.store.database import Database, Path
from suffice.strategies import name_of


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

    def journal(self, key: bytes, item: Item) -> "QuestionLog":
        self.database.write(
            "INSERT INTO questions VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET "
            "id = ifnull(excluded.id, id), gold = ifnull(excluded.gold, gold), "
            "kind = excluded.kind",
            key,
            None if item.id is None else orjson.dumps(item.id, default=str).decode(),
            orjson.dumps(item.question).decode(),
            item.gold,
            item.kind,
        )
        return QuestionLog(self, key)


class QuestionLog:
    def __init__(self, store: Store, key: bytes) -> None:
        self.store, self.key = store, key
        self._arms: list[tuple[bytes, str]] = []

    async def load(
        self, arms: Sequence[Arm], instruction: str
    ) -> Sequence[tuple[int, "StoredSample"]]:
        for arm in arms:
            models = [model.identity for model in arm.models]
            key = _digest(arm.name, name_of(arm.strategy), models, instruction)
            self._arms.append((key, arm.name))
        if not self.store.holds(self.key):
            return []
        positions = {key: position for position, (key, _) in enumerate(self._arms)}
        samples: dict[int, tuple[int, StoredSample]] = {}
        for arm_key, outcome, _, sample, key, *call in await self.store.database.read(
            "SELECT arm_key, outcome, calls.* FROM samples JOIN calls ON sample = samples.id "
            "WHERE question = ? ORDER BY sample, calls.id",
            self.key,
        ):
            if (position := positions.get(arm_key)) is None:
                continue
            if sample not in samples:
                stored = StoredSample(self, self._arms[position], sample, outcome is not None)
                samples[sample] = position, stored
            samples[sample][1].past.append((key, _call(*call)))
        return list(samples.values())

    def new(self, arm: int) -> "StoredSample":
        return StoredSample(self, self._arms[arm], next(self.store.sample_ids), finished=False)


class StoredSample:
    def __init__(
        self, question: QuestionLog, arm: tuple[bytes, str], number: int, finished: bool
    ) -> None:
        self.past: list[tuple[bytes, Call]] = []
        self.finished = finished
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
            database.write(
                "INSERT INTO samples VALUES (?, ?, ?, ?, 1, NULL, NULL) "
                "ON CONFLICT DO UPDATE SET starts = starts + 1, outcome = NULL, answer = NULL",
                self._number,
                self._question,
                *self._arm,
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

    def ended(self, sample: Sample) -> None:
        self._store.database.write(
            "UPDATE samples SET outcome = ?, answer = ? WHERE id = ?",
            sample.outcome,
            sample.answer,
            self._number,
        )

    def _write(self, number: int, key: bytes, call: Call) -> None:
        self._store.database.write(
            "REPLACE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(number, self._number, key, call.model, call.text, call.finish, *call.tokens),
            *(call.usd, call.estimated, call.seconds),
        )


def _call(model: str, text: str, finish: Any, *numbers: Any) -> Call:
    *tokens, usd, estimated, seconds = numbers
    return Call(model, (), text, finish, Tokens(*tokens), usd, bool(estimated), 0.0, seconds, True)
