"""The served models, and a request's way from its messages to the sample that answers it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from suffice.answers import Kind
from suffice.arm import Arm
from suffice.backends import Choice
from suffice.budget import Budget
from suffice.cluster.quota import met_shared_cap
from suffice.control import Adaptive, Profile
from suffice.errors import InputError, SufficeError
from suffice.model import Model
from suffice.result import Result, Sample
from suffice.server.ballot import Ballot
from suffice.server.errors import NO_RETRY, ApiError
from suffice.server.prose import asks_for_prose
from suffice.server.request import ChatRequest
from suffice.server.wary import Wary
from suffice.solver import Solver
from suffice.strategies import Strategy

ALL_MODELS = "suffice"
"""The name under which several models vote together."""
NO_SHORT_ANSWER, GREEDY = "no_short_answer", "greedy"
_LARGEST_CAP = 131_072


class Outcome(NamedTuple):
    choice: Choice
    result: Result
    stop_reason: str
    """The result's, or else why there was no vote."""


class Served:
    """One name in /v1/models. The settings are `Solver`'s, but no strategy is the default."""

    def __init__(
        self,
        models: Sequence[Model],
        budget: Budget,
        *,
        strategies: Sequence[str | Strategy] | str | Strategy | None = None,
        kind: Kind = "auto",
        profile: Profile | None = None,
        effort: float = 1.0,
        hurry: bool = False,
        abstain: bool = False,
        on_result: Callable[[Result], object] | None = None,
        **settings: Any,
    ) -> None:
        self._models, self._kind = models, kind
        self._settings = {"on_result": on_result, **settings}
        self._has_strategies = bool(strategies or profile)  # A profile is of strategies.
        self.solver = Solver(models, strategies=strategies or "cot", kind=kind, **settings)
        """It answers nothing itself. While it is entered, connections stay open."""
        self.solver.solve_many((), budget)  # A dollar budget without a price fails now.
        selected = profile and profile.select([arm.name for arm in self.solver.arms])
        self._controller = Adaptive(effort, hurry, abstain)
        self._strategies_controller = Adaptive(effort, hurry, abstain, selected)

    async def answer(self, request: ChatRequest) -> Outcome:
        models = [_as_asked(model, request) for model in self._models]
        ballot = Ballot(request, request.kind or self._kind)
        no_vote = None
        if request.wants_text and not request.names_its_answer and asks_for_prose(request.prompt):
            no_vote = NO_SHORT_ANSWER
        elif all(model.params.get("temperature") == 0 for model in models):
            no_vote = GREEDY
        if no_vote:
            request = replace(request, budget=replace(request.budget, samples=1))
        prompted = self._has_strategies and request.wants_text and no_vote != NO_SHORT_ANSWER
        arms, controller = self._contest(request, models, ballot, prompted=prompted)

        solver = Solver(arms, kind=ballot.reads, controller=controller, **self._settings)
        await asyncio.sleep(0)  # Others get a turn between reading a large body and sending it.
        try:
            result = await solver.solve(request.messages, request.budget)
        except SufficeError as error:
            if not (error.result and error.result.votes):
                raise
            result = error.result  # What has been paid for still makes a reply.

        choice = _winner(result, wants_json=request.schema is not None)
        if choice.finish in ("length", "refused"):
            return Outcome(choice, result, result.stop_reason)
        if no_vote == NO_SHORT_ANSWER or (controller.scout and not ballot.has_short_answer):
            unvoted = replace(result, answer=None, votes={}, confidence=0.0, p_correct=None)
            return Outcome(choice, unvoted, NO_SHORT_ANSWER)
        return Outcome(choice, result, no_vote or result.stop_reason)

    def _contest(
        self, request: ChatRequest, models: Sequence[Model], ballot: Ballot, *, prompted: bool
    ) -> tuple[list[Arm], Wary]:
        """The arms that take part, and their controller."""
        as_given = [Arm(model, ballot) for model in models]
        scout = None if request.names_its_answer else ballot
        if not prompted:
            return as_given, Wary(self._controller, scout)
        twins = dict(zip(self._models, models, strict=True))
        arms = [Arm(twins[a.model], a.strategy, name=a.name) for a in self.solver.arms]
        if scout and self._kind == "auto" and request.budget.samples != 1:
            # A strategy's wording would spoil a chat, so the first reply is asked for without it.
            return [as_given[0], *arms], Wary(self._strategies_controller, scout, first_voter=1)
        return arms, Wary(self._strategies_controller)


def by_name(models: Sequence[Model]) -> dict[str, Sequence[Model]]:
    groups: dict[str, Sequence[Model]] = {model.name: [model] for model in models}
    if len(models) > 1:
        groups[ALL_MODELS] = models
    if not models or len(groups) != len(models) + (len(models) > 1):
        raise InputError(
            f"Serve at least one model, each with a name of its own other than {ALL_MODELS!r}. "
            "For replicas, give one model several base URLs."
        )
    return groups


def _as_asked(model: Model, request: ChatRequest) -> Model:
    cap = None
    if request.max_tokens:
        # A cap is reserved in limits that all callers share, so a huge one would shut them out.
        most = min(model.max_tokens or _LARGEST_CAP, max(model.account.limiter.tpm / 2, 1))
        cap = int(min(request.max_tokens, most))
    return model.replace(max_tokens=cap, params=request.params)


def _winner(result: Result, *, wants_json: bool) -> Choice:
    """A sample with the leading answer, or else the first whole reply, or else any reply."""
    leader = result.answer or next(iter(result.votes), None)
    choices = [
        (leader is not None and sample.answer != leader, choice)
        for sample in result.samples
        if (choice := _reply_of(sample))
    ]
    if not choices:
        raise _why_no_reply(result)

    def rank(entry: tuple[bool, Choice]) -> tuple[bool, ...]:
        lost, (text, finish) = entry
        wrapped = wants_json and not text.lstrip().startswith(("{", "["))
        return lost, finish in ("length", "refused"), wrapped

    return min(choices, key=rank)[1]


def _reply_of(sample: Sample) -> Choice | None:
    replies = [call for call in sample.calls if call.replied]
    if not replies or sample.outcome in ("cancelled", "backend_failed", "budget", "rejected"):
        return None
    if len(replies) > 1 and sample.outcome == "voted":
        return Choice(sample.text or "")
    return Choice(replies[-1].text, replies[-1].finish)  # type: ignore[arg-type]


def _why_no_reply(result: Result) -> ApiError:
    if result.stop_reason == "deadline":
        return ApiError(504, "deadline", "No reply came within the budget.", headers=NO_RETRY)
    if any(map(met_shared_cap, result.samples)):
        message = "This server's spending cap is used up."
        return ApiError(429, "insufficient_quota", message, headers=NO_RETRY)
    if result.stop_reason == "budget":
        message = "The budget can't cover one reply to this prompt. Shorten the prompt."
        return ApiError(400, "budget_too_small", message)
    return ApiError(502, "no_reply", "The upstream gave no usable reply.", headers=NO_RETRY)
