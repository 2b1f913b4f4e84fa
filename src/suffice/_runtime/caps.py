"""The output cap: every choice of how much a reply may write is made here.

A limit on tokens or dollars can only be kept if replies are capped, and the cap is a trade-off. A
low one cuts replies off, which wastes what they cost. A high one reserves so much that few samples
can run at once. The user's `max_tokens` settles the matter. Without it, a cap is narrowed in steps:

1. `sample_cap` proposes a share of the budget, but no less than the model's recent replies need.
   While little is known of those, it proposes enough for a long one, since a series of tries that
   are cut off could use up a budget that one whole reply would have fitted.
2. `funding` lowers that to what the ledgers can hold, or makes the sample wait.
3. `CallCap` fits each call of the sample into the model's own ceiling and what the reservation has
   left. It also sees whether the reply ran into a cap that was our choice, in which case the
   model's later caps are larger.

With no limit that needs one, no cap is sent.

Some servers ignore a cap, or leave reasoning out of it. So until a reply has been seen to stop at
its cap, each call is held at `possible_reply`, which is what it might write regardless. That starts
very high and falls as replies come in, so calls open up gradually. Under a batch's total it never
falls far, since short replies to the first rows say little of the rest. A sample whose hold doesn't
fit may still go if it is the only one, a call at a time. The bill can then pass a limit by a call.

Replies may never reach a generous cap, so `CallCap` makes a trial: one call goes with a tiny cap.
If its reply is whole, it is used as any other. If it is cut off, the cap is proven and the call
goes again. The trial can also show that a server's counts leave reasoning out.

A reply without counts is booked at its whole cap, so whatever it doesn't use is lost to the budget.
Such a model gets no more than its replies need, and less still if a batch's total is scarce.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from suffice._account.replies import LONG_REPLY
from suffice._model import Model
from suffice._runtime.costs import WorstCase, likely_reply, worst_calls
from suffice._runtime.ledger import Ledger, Reservation
from suffice.errors import CapNotAllowed, CapTooLarge, PromptTooLong
from suffice.strategies import NoReply
from suffice.strategies.arm import Arm

_SMALLEST_CAP = 8
_SHORT_REPLY = 256
_GENEROUS_CAP = 65_536
"""A derived cap goes above this only for a model that has needed to."""
_LARGEST_CALLERS_CAP = 131_072
_TRUST_A_REPLY = 3
_KNOWN_AFTER = 8
"""Replies, after which a model's usual length is taken as known."""
TRIAL_CAP = 16
"""The lowest that OpenAI's Responses API takes."""
_MOST_TRIALS = 3
_PROMPTS_FOR_A_TRIAL = 16
"""A trial wastes a prompt, so every limit must have room for this many."""
_ONE_GUESS, _ALL_GUESSES = 1 / 16, 1 / 4
"""The parts of a total that one guessed cap may risk, and that all may before the first reply."""
_BLIND_SHARE = 7 / 8
"""A first try leaves the rest of a budget, so that a lost call can be retried."""
_KEPT_BACK = 4
_SCARCE_CAP = 2.5
"""In typical replies. A lower cap would cut many off, and the vote would favour short ones."""
_CALLS_A_MINUTE = 16
"""A derived cap leaves room for this many calls under a limit that counts caps."""


class CapRange(NamedTuple):
    wanted: float
    least: float
    """Below this, a sample is not worth starting."""
    is_guess: bool


class Funding(NamedTuple):
    cap: int
    held: float
    """The length of reply to hold money for."""
    is_exposed: bool
    """A call might write more than is held, so only one may be in flight."""


def ample_cap(model: Model) -> int:
    """A cap that the model's next reply is unlikely to reach."""
    replies = model.account.replies
    if not replies.count:
        return LONG_REPLY
    return int(min(max(2 * replies.longest, _SHORT_REPLY), replies.ceiling))


def possible_reply(model: Model, cap: float, *, under_total: bool = True) -> float:
    """What one call might write under this cap."""
    replies = model.account.replies
    if replies.keeps_cap or model.traits.embedded:
        return cap
    # The chance that the next reply is far longer than all before it falls as one over their count.
    unseen = _GENEROUS_CAP / (1 + _TRUST_A_REPLY * replies.count)
    unseen = max(unseen, LONG_REPLY * under_total)
    return max(cap, min(max(2 * replies.longest, unseen), replies.ceiling))


def sample_cap(
    arm: Arm,
    share: float,
    usual: float | None,
    *,
    rationed: float,
    alone: bool,
    under_total: bool,
    was_cut_short: bool,
) -> CapRange:
    """`share` is the cap that the sample's part of the budget buys.

    `usual` is the length of this question's replies so far, if it has had any. A sample that
    goes `alone` under its own budget takes nothing from others by reserving much. Once a reply
    to the question `was_cut_short`, the next gets all that can be spared. `rationed` is the cap
    that a total could pay in full for every sample that its questions may take.
    """
    wanted, is_guess, uncapped = 0.0, False, 0
    for model in arm.models:
        replies, ample = model.account.replies, ample_cap(model)
        cap = model.max_tokens or ample
        if _is_booked_at_cap(model):
            if not (replies.hides_output or was_cut_short):
                scarce = max(_SCARCE_CAP * replies.typical, usual or 0, TRIAL_CAP)
                cap = int(min(cap, max(rationed, scarce)))
        elif not model.max_tokens:
            is_new = usual is None and (alone or replies.count < _KNOWN_AFTER)
            is_guess |= is_new or was_cut_short
            # A share that a long reply would outgrow is mostly kept back, for a second try at one.
            spare = share if share >= LONG_REPLY else share / _KEPT_BACK
            cap = max(ample, int(min(spare, _GENEROUS_CAP)), LONG_REPLY * is_guess)
        wanted = max(wanted, cap)
        if replies.keeps_cap is False:
            uncapped = max(uncapped, likely_reply(model))
    if usual is None:
        # One call is worth a try on any budget of its own.
        usual = likely_reply(arm.model) if under_total else 0
    return CapRange(wanted, max(min(wanted, max(usual, _SMALLEST_CAP)), uncapped), is_guess)


def _is_booked_at_cap(model: Model) -> bool:
    """Also False until a whole reply has shown how low the cap can be."""
    return not model.account.replies.counts_tokens and model.account.replies.count > 0


def funding(
    arm: Arm,
    worst: WorstCase,
    caps: CapRange,
    ledgers: Sequence[Ledger],
    total: Ledger | None,
    *,
    is_whole: bool,
) -> Funding | None:
    """How to reserve a sample, or None if it has to wait or can't be paid for.

    If `worst` isn't for the whole sample, it holds all that is left, which its other calls may use.
    """

    def possible_under(cap: float) -> float:
        return max(possible_reply(model, cap, under_total=bool(total)) for model in arm.models)

    wanted = caps.wanted
    if total and caps.is_guess:
        # A call that is lost is booked at its whole cap, which mustn't use up the others' money.
        has_replied = arm.model.account.replies.count > 0
        needed = ample_cap(arm.model) if has_replied else _SHORT_REPLY
        stake = _cap_for_part(worst, total, max(_ONE_GUESS, 1 / total.questions))
        wanted = min(wanted, max(stake, needed, caps.least))
        each = _cap_for_part(worst, total, _ALL_GUESSES / (total.reservations + 1))
        if total.reservations and not has_replied and each < wanted:
            return None
    held = possible = possible_under(wanted) if is_whole else math.inf
    for ledger in ledgers:
        if (fits := ledger.largest_cap(worst)) < possible:
            if ledger.reservations or fits < caps.least:
                return None  # Any samples in flight will hand back most of what they hold.
            held = min(held, fits)
    cap = min(wanted, held)
    if caps.is_guess and cap < wanted:
        cap = max(cap * _BLIND_SHARE, min(cap, _SHORT_REPLY))
    return Funding(int(cap), held, is_exposed=possible_under(cap) > (held if is_whole else cap))


def _cap_for_part(worst: WorstCase, total: Ledger, part: float) -> float:
    return worst.largest_cap(total.tokens * part, total.usd * part)


class CallCap:
    """One call's cap, over all its attempts."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._refused: int | None = None
        self._claimed_ceiling = math.inf
        """What a server said that the model can write, when it refused a cap."""
        self.reserved: int | None = None
        """The most that this attempt can write, if anything bounds it."""
        self._trial: int | None = None
        self._may_try = True

    @property
    def is_trial(self) -> bool:
        return self._trial is not None

    @property
    def sent(self) -> int | None:
        """None if the model's own ceiling is the lower, since a server would refuse the cap."""
        if self._refused or (self.reserved or 0) >= self._model.account.replies.ceiling:
            return None
        return self._trial or self.reserved

    def choose(self, prompt: int, reservation: Reservation | None) -> tuple[float, float]:
        """Set the cap for the next attempt, and give the tokens and dollars that it may cost."""
        self.reserved = cap = self._refused or self._within_limits(prompt, reservation)
        if self._may_try:
            self._may_try, trial = False, _trial_cap(self._model, prompt, reservation)
            if trial and trial < (self.sent or 0):
                self._trial = trial
                self._model.account.replies.began_cap_trial()
        if not (reservation and cap):
            return 0.0, 0.0
        worst = worst_calls(self._model, prompt)
        if reservation.covers(*(most := worst.at(cap))):
            return most
        if (affordable := reservation.largest_cap(worst)) < cap:
            if affordable < _SMALLEST_CAP:
                raise NoReply("budget", "The budget can't cover the sample's next call.")
            self.reserved, self._refused = int(affordable), None
        return worst.at(self.reserved or cap)

    def end_trial(self) -> None:
        self._trial = None

    def refused(self, refusal: CapTooLarge | CapNotAllowed) -> None:
        """Mend the next attempt, or raise if the cap can't be what is wrong."""
        tried = self.sent or self._model.account.replies.ceiling
        if isinstance(refusal, CapNotAllowed):
            lower = min(refusal.limit or math.inf, 0.9 * tried if refusal.limit else tried / 4)
            if not _SMALLEST_CAP <= lower < math.inf:
                raise refusal
            self._model.account.replies.saw_allowed_cap(lower)
            self._refused = None
        elif self._refused or self.reserved is None:
            too_long = PromptTooLong(str(refusal))
            too_long.complaint = refusal.complaint
            raise too_long from None
        else:  # The model's own limit is below the cap, so going without one is within budget.
            self._refused, self._claimed_ceiling = self.reserved, refusal.limit or math.inf

    def lower(self, cap: int) -> None:
        if cap < min(self.reserved or math.inf, self._model.account.replies.ceiling):
            self.reserved, self._refused = cap, None

    def cut_short(self, finish: str, written: int) -> bool:
        """Learn from a reply, and say whether a cap of ours, not the user's, cut it off."""
        replies, cap = self._model.account.replies, self.reserved or math.inf
        # A limit that a server named is believed only now that going without a cap has worked.
        if self._claimed_ceiling >= written:
            replies.saw_ceiling(self._claimed_ceiling)
        if finish != "length" or written < 0.9 * cap or cap >= (self._model.max_tokens or math.inf):
            return False
        replies.saw_cut_short(int(cap))
        return True

    def _within_limits(self, prompt: int, reservation: Reservation | None) -> int | None:
        model, replies, tpm = (
            self._model,
            self._model.account.replies,
            self._model.account.limiter.tpm,
        )
        cap = min(model.max_tokens or math.inf, reservation.cap if reservation else math.inf)
        if cap == math.inf and model.shared and model.shared.usd:
            # A worst case to hold in the shared cap.
            cap = max(ample_cap(model), 0 if _is_booked_at_cap(model) else _GENEROUS_CAP)
        if model.traits.counts_cap and max(cap, tpm) < math.inf:
            if not model.max_tokens:
                cap = min(cap, max(ample_cap(model), tpm / _CALLS_A_MINUTE))
            cap = min(cap, max(tpm - prompt, _SHORT_REPLY))
        cap = min(cap, replies.allowed_cap)
        return None if cap == math.inf else int(min(cap, replies.ceiling))


def _trial_cap(model: Model, prompt: int, reservation: Reservation | None) -> int | None:
    """A cap that the next reply should run into, if it is worth a prompt to see whether it does."""
    replies = model.account.replies
    if replies.keeps_cap is not None or replies.cap_trials >= min(replies.count + 1, _MOST_TRIALS):
        return None
    ledgers = reservation.ledgers if reservation else ()
    totals = [(each.tokens, each.usd) for each in ledgers if each.questions > 1]
    if model.shared and model.shared.usd:
        totals.append((math.inf, model.shared.usd))
    if model.traits.embedded or not totals:
        return None
    worst, calls = worst_calls(model, prompt), model.account.limiter.concurrency
    limits = [*totals, *((each.tokens, each.usd) for each in ledgers)]
    parts = _PROMPTS_FOR_A_TRIAL
    if any(worst.largest_cap(tokens / parts, usd / parts) < TRIAL_CAP for tokens, usd in limits):
        return None
    holds_calls_up = any(worst.largest_cap(*total) < calls * LONG_REPLY for total in totals)
    if replies.cap_trials and not holds_calls_up:
        return None
    return min(TRIAL_CAP, math.ceil(replies.typical / 2)) or TRIAL_CAP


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
