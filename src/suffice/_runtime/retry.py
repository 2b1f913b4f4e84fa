"""How long a call waits after a failure, and when it gives up."""

import random
from collections.abc import Hashable

from suffice._account.window import MINUTE
from suffice._model import Model
from suffice.errors import BackendError, BackendUnavailable, NoCapacity, RateLimited
from suffice.strategies import NoReply

FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 8.0
FIRST_CONTACT_SECONDS = 10.0
"""A backend that has never replied is more likely a wrong address than a passing fault."""
BILLED_RETRIES = 3
_BUSY_REPLIES = 10
_LONGEST_DOUBT = 1.0


class GaveUp(NoReply):
    def __init__(self, error: BackendError) -> None:
        super().__init__("backend_failed", str(error))
        self.error = error


class Retries:
    """One call's. Time in the limiter's queue isn't counted: that wait is ours, not a fault."""

    def __init__(self, model: Model, question: Hashable) -> None:
        self._model, self._question = model, question
        self.backoff = FIRST_BACKOFF
        self._failures = self._billed = 0
        self._spent = 0.0

    def wait_after(self, failure: BackendUnavailable, took: float, now: float) -> float:
        """The seconds until the next attempt. Raises `GaveUp` if there is to be none."""
        account, wait = self._model.account, self._wait(failure)
        outage = account.outage
        is_full = isinstance(failure, NoCapacity)  # Only its tier is, so others needn't care.
        if not is_full:
            outage.saw_failure(self._question, now, now + wait)
        patience = self._patience(failure)
        self._spent += wait + took * bool(self._failures)
        self._billed += failure.maybe_billed
        is_down = self._failures and not is_full and now + wait - outage.since > patience
        if is_down and outage.is_widespread and not account.limiter.in_flight:
            # Those who are queueing needn't each find this out for themselves.
            account.limiter.turn_away(lambda: GaveUp(failure))
            account.admission.turn_away(lambda: type(failure)(f"The backend is down. {failure}"))
        if is_down or self._spent > patience or self._billed > BILLED_RETRIES:
            raise GaveUp(failure) from None
        self._failures += 1
        self.backoff = min(2 * self.backoff, LONGEST_BACKOFF)
        return wait

    def _wait(self, failure: BackendUnavailable) -> float:
        if isinstance(failure, RateLimited):  # The limiter pauses everyone for this long anyway.
            pause = self.backoff if failure.retry_after is None else failure.retry_after
            # A wait that has proved too short is not taken at its word again.
            return max(
                pause, min(self.backoff, _LONGEST_DOUBT) * bool(self._failures)
            ) + random.uniform(0, 0.05)
        return max(failure.retry_after or 0, self.backoff * random.uniform(0.5, 1))

    def _patience(self, failure: BackendUnavailable) -> float:
        seconds, replies = self._model.retry_seconds, self._model.account.replies.count
        if isinstance(failure, NoCapacity):  # The address is right, though nothing has replied.
            return seconds
        if not isinstance(failure, RateLimited):
            return seconds if replies else min(seconds, FIRST_CONTACT_SECONDS)
        told_to = replies and (failure.retry_after or 0) > LONGEST_BACKOFF
        if seconds and (told_to or replies >= _BUSY_REPLIES):
            # A working backend may just have used its minute's quota, so wait for the next minute.
            return max(seconds, MINUTE + LONGEST_BACKOFF)
        return 0.8 * seconds  # The rest is for a pause that another call may add.
