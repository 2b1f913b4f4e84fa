"""What a store keeps of a Solver's learning: a profile, each question's plan, and disputes."""

import sys
from collections.abc import Sequence
from typing import Self

import orjson

from suffice._question import Item
from suffice.control.cases import Answers
from suffice.store.database import Database


class StoredNotebook:
    """For one list of arms. What it holds is as it was when it was opened."""

    def __init__(self, database: Database, arms: Sequence[str]) -> None:
        self._database, self.arms = database, tuple(arms)
        self._key = orjson.dumps(self.arms).decode()
        self._plans: dict[bytes, str] = {}
        self.profile: bytes | None = None
        self.disputes: list[tuple[int, Item, Answers]] = []

    @classmethod
    async def open(cls, database: Database, arms: Sequence[str]) -> Self:
        self = cls(database, arms)
        for (profile,) in await database.read(
            "SELECT profile FROM profiles WHERE arms = ?", self._key
        ):
            self.profile = profile
        plans = await database.read("SELECT question, plan FROM plans WHERE arms = ?", self._key)
        self._plans = {question: sys.intern(plan) for question, plan in plans}
        self.disputes = [
            (number, Item(orjson.loads(question), None, gold, kind), orjson.loads(answers))
            for number, question, gold, kind, answers in await database.read(
                "SELECT number, questions.question, gold, kind, answers FROM disputes "
                "JOIN questions ON disputes.question = key WHERE arms = ? ORDER BY number",
                self._key,
            )
        ]
        return self

    @classmethod
    async def latest(cls, database: Database) -> Self | None:
        """That of the arms which ran last."""
        found = await database.read("SELECT arms FROM profiles ORDER BY rowid DESC LIMIT 1")
        return await cls.open(database, orjson.loads(found[0][0])) if found else None

    def plan_of(self, question: bytes) -> str | None:
        return self._plans.get(question)

    def keep_plan(self, question: bytes, plan: str) -> None:
        self._database.write("REPLACE INTO plans VALUES (?, ?, ?)", self._key, question, plan)

    def keep_profile(self, profile: bytes) -> None:
        self._database.write("REPLACE INTO profiles VALUES (?, ?)", self._key, profile)

    def keep_dispute(self, question: bytes, number: int, answers: Answers) -> None:
        row = self._key, number, question, orjson.dumps(answers).decode()
        self._database.write("REPLACE INTO disputes VALUES (?, ?, ?, ?)", *row)
