"""The output cap: every choice of how much a reply may write is made here.

A limit on tokens or dollars can only be kept if replies are capped, and the cap is a trade-off. A
low one cuts replies off, which wastes what they cost. A high one reserves so much that few samples
can run at once. The user's `max_tokens` settles the matter. Without it, a cap is narrowed in steps:

1. `sample_cap` proposes a share of the budget, but no less than the model's recent replies need.
2. `affordable_cap` lowers that to what the ledgers can hold, or makes the sample wait.
3. `CallCap` fits each call of the sample into the rate limit, the model's own ceiling and what the
   reservation has left. It also sees whether the reply ran into a cap that was our choice, in which
   case the model's later caps are larger.

With no limit that needs one, no cap is sent.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from suffice._account.replies import LONG_REPLY
from suffice._model import Model
from suffice._runtime.costs import WorstCase, likely_reply, worst_calls
from suffice._runtime.ledger import Ledger, Reservation
from suffice.errors import CapTooLarge, InputError, PromptTooLong
from suffice.strategies import NoReply
from suffice.strategies.arm import Arm

_SMALLEST_CAP = 16
_SHORT_REPLY = 256
_FIRST_CAP = 1024
_GENEROUS_CAP = 65_536
"""A derived cap goes above this only for a model that has needed to."""
_LARGEST_CALLERS_CAP = 131_072
_BLIND_PARTS = 16
"""Until a model has replied, one such part of a total is staked on caps that are guesses."""
_CALLS_A_MINUTE = 16
"""A derived cap leaves room for this many calls under a tokens-a-minute limit."""


class CapRange(NamedTuple):
    wanted: float
    least: float
    """Below this, a sample is not worth starting."""


def ample_cap(model: Model) -> int:
    """A cap that the model's next reply is unlikely to reach."""
    replies = model.account.replies
    if not replies.count:
        return LONG_REPLY
    return int(min(max(2 * replies.longest, _SHORT_REPLY), replies.ceiling))


def sample_cap(arm: Arm, share: float, usual: float | None, *, under_total: bool) -> CapRange:
    """`share` is the cap that the sample's part of the budget buys.

    `usual` is the length of this question's replies so far, if it has had any.
    """
    wanted = 0.0
    for model in arm.models:
        replies = model.account.replies
        # A question can afford to learn from a cut-off. A batch would learn it many times at once.
        ample = ample_cap(model) if replies.count or under_total else _FIRST_CAP
        # Where tokens aren't counted the whole cap is booked, so a generous one is dear.
        generous = min(share, _GENEROUS_CAP) if replies.counts_tokens else 0
        wanted = max(wanted, model.max_tokens or max(ample, generous))
    if usual is None:
        # One call is worth a try on any budget of its own, but half a debate buys no vote.
        usual = likely_reply(arm.model) if under_total or arm.shape.calls > 1 else 0
    return CapRange(wanted, min(wanted, max(usual, _SMALLEST_CAP)))


def affordable_cap(
    model: Model, worst: WorstCase, caps: CapRange, ledgers: Sequence[Ledger], total: Ledger | None
) -> int | None:
    """The cap to reserve a sample at, or None if it has to wait or can't be paid for."""
    if total and total.reservations and not (model.max_tokens or model.account.replies.count):
        parts = _BLIND_PARTS * (total.reservations + 1)
        if worst.largest_cap(total.tokens / parts, total.usd / parts) < caps.wanted:
            return None
    cap = caps.wanted
    for ledger in ledgers:
        if (fits := ledger.largest_cap(worst)) < caps.wanted:
            if ledger.reservations or fits < caps.least:
                return None  # Any samples in flight will hand back most of what they hold.
            cap = min(cap, fits)
    return int(cap)


class CallCap:
    """One call's cap, over all its attempts."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._refused: int | None = None
        self.claimed_ceiling = math.inf
        """What a server said that the model can write, when it refused a cap."""
        self.reserved: int | None = None
        """The most that this attempt can write, if anything bounds it."""

    @property
    def sent(self) -> int | None:
        """None if the model's own ceiling is the lower, since a server would refuse the cap."""
        if self._refused or (self.reserved or 0) >= self._model.account.replies.ceiling:
            return None
        return self.reserved

    def choose(self, prompt: int, reservation: Reservation | None) -> None:
        """Set the cap for the next attempt, on a prompt of at most `prompt` tokens."""
        cap = self._refused or self._within_limits(prompt, reservation)
        if reservation and cap:
            worst = worst_calls(self._model, prompt)
            if not reservation.covers(*worst.at(cap)):  # noqa: SIM102
                if (affordable := reservation.largest_cap(worst)) < cap:
                    if affordable < _SMALLEST_CAP:
                        raise NoReply("budget", "The budget can't cover the sample's next call.")
                    cap, self._refused = int(affordable), None
        self.reserved = cap

    def refused(self, refusal: CapTooLarge) -> None:
        """The model's own limit is below the cap, so going without one is within budget."""
        if self._refused or self.reserved is None:
            too_long = PromptTooLong(str(refusal))
            too_long.complaint = refusal.complaint
            raise too_long from None
        self._refused, self.claimed_ceiling = self.reserved, refusal.limit or math.inf

    def was_too_low(self, written: int) -> bool:
        """Whether a reply that was cut off at this length met a cap of ours, not the user's."""
        cap = self.reserved or math.inf
        return 0.9 * cap <= written and cap < (self._model.max_tokens or math.inf)

    def _within_limits(self, prompt: int, reservation: Reservation | None) -> int | None:
        model, limiter = self._model, self._model.account.limiter
        cap = min(model.max_tokens or math.inf, reservation.cap if reservation else math.inf)
        if cap == math.inf and model.shared and model.shared.usd:
            cap = max(ample_cap(model), _GENEROUS_CAP)  # A worst case to hold in the shared cap.
        tpm, stated_tpm = limiter.tpm, limiter.stated.tpm
        if not model.max_tokens and tpm < math.inf and (cap < math.inf or stated_tpm):
            cap = min(cap, max(min(ample_cap(model), tpm / 2), tpm / _CALLS_A_MINUTE))
        if stated_tpm:
            if stated_tpm - prompt < min(cap, _SMALLEST_CAP):
                raise InputError(
                    f"The prompt may count as {prompt:,} tokens, which tpm={stated_tpm:,} can "
                    "never admit. Shorten it or raise tpm."
                )
            cap = min(cap, stated_tpm - prompt)
        return None if cap == math.inf else int(min(cap, model.account.replies.ceiling))


def shared_quota_caps(model: Model, reserved: int, sent: int | None) -> tuple[int, int, int]:
    """The caps that a call wants from a shared quota, would wait for, and would accept."""
    ceiling = model.account.replies.ceiling
    most = int(min(reserved, ceiling))
    if not sent and most < ceiling:
        # A model that has refused a cap without naming its limit might refuse a lower one too.
        return most, most, most
    ample = min(most, model.max_tokens or ample_cap(model))
    return most, ample, min(most, max(likely_reply(model), _SMALLEST_CAP))


def callers_cap(model: Model, asked: int) -> int:
    """A cap is held in limits that all callers share, so a huge one would shut the others out."""
    half_a_minute = max(model.account.limiter.tpm / 2, 1)
    return int(min(asked, model.max_tokens or _LARGEST_CALLERS_CAP, half_a_minute))
