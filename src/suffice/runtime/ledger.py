"""Budgets as they are spent: reserve the worst case before a call, and settle after it."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import dataclass

from suffice.budget import Budget


@dataclass(slots=True)
class Demand:
    """The most that some work can cost, as a straight line in its output cap."""

    tokens: float
    usd: float
    tokens_per_cap: float
    usd_per_cap: float

    def at(self, cap: int) -> tuple[float, float]:
        return self.tokens + cap * self.tokens_per_cap, self.usd + cap * self.usd_per_cap

    def largest_cap(self, tokens: float, usd: float) -> float:
        by_tokens = (tokens - self.tokens) / self.tokens_per_cap
        if self.usd_per_cap:
            return min(by_tokens, (usd - self.usd) / self.usd_per_cap)
        return by_tokens if usd >= self.usd else -1


class Ledger:
    """What is left of one budget. No limit is an infinite one."""

    def __init__(self, budget: Budget | None, *, samples: float = math.inf) -> None:
        self.samples: float = (budget and budget.samples) or samples
        self.tokens: float = (budget and budget.tokens) or math.inf
        self.usd: float = (budget and budget.usd) or math.inf
        self.limits_cost = min(self.tokens, self.usd) < math.inf
        self.held_tokens = self.held_usd = 0.0
        self.purses = 0
        self._watchers: list[asyncio.Future[None]] = []

    def largest_cap(self, demand: Demand) -> float:
        """The cap that fits in what is neither spent nor held."""
        return demand.largest_cap(self.tokens - self.held_tokens, self.usd - self.held_usd)

    def spend(self, tokens: float, usd: float) -> None:
        self.tokens -= tokens
        self.usd -= usd

    def purse_closed(self) -> None:
        self.purses -= 1
        if not self.purses:
            self.held_tokens = self.held_usd = 0.0  # Rounding mustn't build up over a batch.
        for watcher in self._watchers:
            if not watcher.done():
                watcher.set_result(None)
        self._watchers.clear()

    async def next_refund(self) -> None:
        self._watchers.append(watcher := asyncio.get_running_loop().create_future())
        await watcher


class Purse:
    """One sample's reservation in every ledger that pays for it. Its calls draw on it."""

    __slots__ = ("_ledgers", "_spare_tokens", "_spare_usd", "cap")

    def __init__(self, ledgers: Sequence[Ledger], cap: int, tokens: float, usd: float) -> None:
        self.cap = cap
        self._ledgers = ledgers
        self._spare_tokens, self._spare_usd = tokens, usd
        self._hold(tokens, usd)
        for ledger in ledgers:
            ledger.purses += 1

    def covers(self, tokens: float, usd: float) -> bool:
        return tokens <= self._spare_tokens and usd <= self._spare_usd

    def largest_cap(self, demand: Demand) -> float:
        """What the purse can pay for, with the help of whatever nobody holds."""
        return min(
            demand.largest_cap(
                ledger.tokens - ledger.held_tokens + self._spare_tokens,
                ledger.usd - ledger.held_usd + self._spare_usd,
            )
            for ledger in self._ledgers
        )

    def draw(self, tokens: float, usd: float) -> None:
        """What the purse lacks is held from the ledgers."""
        self._spare_tokens -= tokens
        self._spare_usd -= usd
        if self._spare_tokens < 0:
            self._hold(-self._spare_tokens, 0)
            self._spare_tokens = 0
        if self._spare_usd < 0:
            self._hold(0, -self._spare_usd)
            self._spare_usd = 0

    def settle(self, drawn: tuple[float, float], tokens: float, usd: float) -> None:
        """Book what a call cost, and keep the rest of its draw for the sample's next calls."""
        for ledger in self._ledgers:
            ledger.spend(tokens, usd)
        self._hold(-tokens, -usd)
        self.draw(tokens - drawn[0], usd - drawn[1])

    def close(self) -> None:
        self._hold(-self._spare_tokens, -self._spare_usd)
        for ledger in self._ledgers:
            ledger.purse_closed()

    def _hold(self, tokens: float, usd: float) -> None:
        for ledger in self._ledgers:
            ledger.held_tokens += tokens
            ledger.held_usd += usd
