"""One model on one account, as every Solver in the process sees it."""

from collections.abc import Hashable
from functools import lru_cache

from suffice._account.limiter import Limiter
from suffice._account.outage import Outage
from suffice._account.replies import ReplyStats


class Account:
    """It only holds its parts. Each has one job, and is the only writer of its own state."""

    def __init__(self, rpm: int | None, tpm: int | None, concurrency: int) -> None:
        self.limiter = Limiter(rpm, tpm, concurrency)
        self.admission = Limiter(None, None, max(256, 2 * concurrency))
        """Questions beyond what keeps the backend full wait here, where they use little memory."""
        self.replies = ReplyStats()
        self.outage = Outage()

    def forget(self) -> None:
        self.limiter.forget()
        self.replies, self.outage = ReplyStats(), Outage()


@lru_cache(maxsize=4096)
def shared_account(_key: Hashable, rpm: int | None, tpm: int | None, concurrency: int) -> Account:
    """The same account for equal Models, even if each call makes its own."""
    return Account(rpm, tpm, concurrency)
