"""The served models, and a request's way from its messages to the sample that answers it."""

import asyncio
import inspect
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from dataclasses import replace
from typing import NamedTuple, TypedDict

from suffice._budget import UNSTATED_SAMPLES, Budget
from suffice._messages import Choice
from suffice._model import Model
from suffice._runtime.caps import callers_cap
from suffice._runtime.lessons import Lesson, Lessons
from suffice._runtime.setup import Check
from suffice._solver import Path, Solver, VoteSettings
from suffice.answers import AUTO, Kind
from suffice.answers.functions import or_whole_reply
from suffice.cluster.quota import met_shared_cap
from suffice.control import Adaptive, BestOfN, Controller, FirstToPass, Savings
from suffice.control.weighted import weighted
from suffice.errors import InputError, SufficeError
from suffice.judges import Meaning
from suffice.judges.scorers import Scorer, as_scorer
from suffice.result import Result, Sample
from suffice.server.as_given import AsGiven
from suffice.server.errors import NO_RETRY, ApiError, invalid
from suffice.server.probing import Probing
from suffice.server.prose import asks_for_prose
from suffice.server.relay import relayed
from suffice.server.request import ChatRequest
from suffice.server.workloads import Workloads, digest, workload_of
from suffice.strategies.arm import Arm

ALL_MODELS = "suffice"
"""The name under which several models vote together."""
NO_SHORT_ANSWER = "no_short_answer"


class Outcome(NamedTuple):
    choice: Choice
    result: Result
    stop_reason: str
    """The result's, or else why there was no vote."""
    savings: Savings | None = None
    """Of the request's workload so far, if it is learnt from."""


class _PassedOn(TypedDict):
    system: str | None
    check: Check | None
    on_result: Callable[[Result], object] | None


class Served:
    """One name in /v1/models. The settings are `Solver`'s, but no strategy is the default."""

    def __init__(
        self,
        models: Sequence[Model],
        budget: Budget,
        settings: VoteSettings,
        profiles: Path | None = None,
        picking: BestOfN | FirstToPass | None = None,
    ) -> None:
        if not isinstance(picking, BestOfN | FirstToPass | None):
            raise InputError("The proxy takes no controller but BestOfN or FirstToPass.")
        self._models, self._kind = models, settings.get("kind", AUTO)
        self._kind_for_all = None
        """A kind that makes a vote of any text, so that no request need be vetted for one."""
        if isinstance(self._kind, Meaning) or inspect.iscoroutinefunction(self._kind):
            self._kind_for_all, self._kind = self._kind, AUTO
        self._scorer = as_scorer(score) if (score := settings.get("score")) else None
        self._passed_on: _PassedOn = {
            "system": settings.get("system"),
            "check": settings.get("check"),
            "on_result": settings.get("on_result"),
        }
        self._picking = picking
        if picking and (lack := self._lack_for(picking)):
            raise InputError(lack)
        strategies, profile = settings.get("strategies"), settings.get("profile")
        self._has_strategies = bool(strategies or profile)  # A profile is of strategies.
        self.solver = Solver(models, **settings | {"strategies": strategies or "cot"})
        """It answers nothing itself. While it is entered, connections stay open."""
        self.solver.solve_many((), budget)  # A dollar budget without a price fails now.
        assert isinstance(self.solver.controller, Adaptive)
        self._strategies_rule = rule = self.solver.controller
        self._plain_rule = Adaptive(rule.effort, rule.hurry, rule.abstain, None, rule.tolerance)
        self._workloads = None
        if savings := self.solver.savings:
            # Each served name has a folder, since each prunes its own.
            folder = profiles and os.path.join(profiles, digest([m.identity for m in models]))
            self._workloads = Workloads(folder, is_priced=savings.unit == "usd")

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with self.solver, self._workloads or nullcontext():
            yield

    async def answer(self, request: ChatRequest) -> Outcome:
        own_kind = self._kind_for_all if request.wants_text and request.names_no_answer else None
        request = replace(request, kind=own_kind or request.kind)
        plain = AsGiven(request, request.kind or self._kind)
        models = [_as_asked(model, request) for model in self._models]
        if picking := request.picking or self._picking:
            return await self._pick(picking, request, models, plain, own_kind)
        is_prose = request.wants_text and request.names_no_answer and asks_for_prose(request.prompt)
        if is_prose:
            request = replace(request, budget=replace(request.budget, samples=1))
        prompted = self._has_strategies and request.wants_text and not is_prose
        if not (prompted or self._passed_on["check"]):
            request, models = relayed(request, models)
        arms, controller = self._arms_and_rule(request, models, plain, prompted=prompted)
        lessons = None if is_prose else self._lessons_for(request, arms, controller)
        samples = request.budget.samples or UNSTATED_SAMPLES
        lesson = lessons.begin(request.budget, samples) if lessons else None
        scorer = None if is_prose else self._scorer
        controller = _informed(controller, lesson, scorer, samples)
        taught = None
        try:
            result = await self._solve(request, arms, own_kind or plain.reader, controller, scorer)
            has_no_short_answer = bool(controller.probe and not plain.has_short_answer)
            taught = None if has_no_short_answer or result.stop_reason == "error" else result
        finally:
            if lesson:
                lesson.end(taught)
        if has_no_short_answer:
            # A cheaper model may have gone first, but it stands in only for short answers.
            own = [sample for sample in result.samples if sample.arm == arms[0].name]
            result = replace(result, trace=own) if any(map(_reply_of, own)) else result
        # If most replies gave no short answer, the odd one that did doesn't speak for them.
        unread = 0 if own_kind else sum(s.outcome == "no_answer" for s in result.samples)
        is_outnumbered = request.wants_text and 0 < max(result.votes.values(), default=0) < unread
        choice = _winner(result, wants_json=request.schema is not None, unread=is_outnumbered)
        savings = lessons.savings if lessons else None
        is_whole = choice.finish not in ("length", "refused")
        if is_whole and (is_prose or is_outnumbered or has_no_short_answer):
            unvoted = replace(
                result, answer=None, votes={}, confidence=0.0, p_correct=None, fields={}
            )
            return Outcome(choice, unvoted, NO_SHORT_ANSWER, savings)
        return Outcome(choice, result, result.stop_reason, savings)

    async def _pick(
        self,
        rule: BestOfN | FirstToPass,
        request: ChatRequest,
        models: Sequence[Model],
        plain: AsGiven,
        own_kind: Kind | None,
    ) -> Outcome:
        """A score or a check can judge any reply, so it needs no short answer."""
        if lack := self._lack_for(rule):
            raise invalid("suffice", lack)
        kind = own_kind or plain.reader
        is_any_text = request.wants_text and request.names_no_answer and self._kind == AUTO
        if is_any_text:
            kind = or_whole_reply(plain.reader)
        arms = [Arm(model, plain) for model in models]
        if self._has_strategies and request.wants_text and not is_any_text:
            arms = self._prompted_arms(models)
        scorer = self._scorer if isinstance(rule, BestOfN) else None
        result = await self._solve(request, arms, kind, rule, scorer)
        choice = _winner(result, wants_json=request.schema is not None, unread=False)
        return Outcome(choice, result, result.stop_reason)

    def _lack_for(self, rule: BestOfN | FirstToPass) -> str | None:
        if isinstance(rule, BestOfN):
            return None if self._scorer else "best_of needs a server that has a score."
        can_fail = self._passed_on["check"] or callable(self._kind_for_all or self._kind)
        return None if can_fail else "first_to_pass needs a server that has a check."

    async def _solve(
        self,
        request: ChatRequest,
        arms: Sequence[Arm],
        kind: Kind,
        controller: Controller,
        scorer: Scorer | None,
    ) -> Result:
        solver = Solver(arms, kind=kind, controller=controller, score=scorer, **self._passed_on)
        await asyncio.sleep(0)  # Others get a turn between reading a large body and sending it.
        try:
            return await solver.solve(request.messages, request.budget)
        except SufficeError as error:
            if not (error.result and error.result.votes):
                raise
            return error.result  # What has been paid for still makes a reply.

    def _arms_and_rule(
        self, request: ChatRequest, models: Sequence[Model], plain: AsGiven, *, prompted: bool
    ) -> tuple[list[Arm], Probing]:
        """The arms that take part, and their controller."""
        as_given = [Arm(model, plain) for model in models]
        probe = plain if request.names_no_answer else None
        if not prompted:
            return as_given, Probing(self._plain_rule, probe, range(len(models)))
        arms = self._prompted_arms(models)
        if probe and self._kind == "auto" and request.budget.samples != 1:
            # A strategy's wording would spoil a chat, so the first reply is asked for without it.
            probe_arms = [models.index(arm.model) for arm in arms]
            return as_given + arms, Probing(self._strategies_rule, probe, probe_arms, len(models))
        return arms, Probing(self._strategies_rule)

    def _prompted_arms(self, models: Sequence[Model]) -> list[Arm]:
        twins = dict(zip(self._models, models, strict=True))
        return [Arm(twins[arm.model], arm.strategy, name=arm.name) for arm in self.solver.arms]

    def _lessons_for(
        self, request: ChatRequest, arms: Sequence[Arm], controller: Probing
    ) -> Lessons | None:
        voters = [arm.name for arm in arms[controller.first_voter :]]
        if not self._workloads or len(voters) < 2:
            return None
        assert isinstance(controller.voting, Adaptive)
        return self._workloads.find(workload_of(request, voters), voters, controller.voting)


def _informed(
    controller: Probing, lesson: Lesson | None, scorer: Scorer | None, samples: int
) -> Probing:
    """With what earlier requests have shown, of the arms or else of the scores."""
    if lesson:
        return replace(controller, voting=lesson.controller, stands_in=lesson.stands_in)
    if isinstance(controller.voting, Adaptive):
        controller = replace(controller, voting=controller.voting.within(samples))
    if scorer:
        # Callers' workloads differ, so what one has shown can't make one vote enough.
        scale = scorer.history.scale._replace(is_decisive=False)
        return replace(controller, voting=weighted(controller.voting, scale))
    return controller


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
    cap = callers_cap(model, request.max_tokens) if request.max_tokens else None
    return model.replace(max_tokens=cap, params=request.params)


def _winner(result: Result, *, wants_json: bool, unread: bool) -> Choice:
    """A sample with the leading answer (none, if `unread`), or else the first whole reply."""
    if result.fields and result.text and all(s.text != result.text for s in result.samples):
        return Choice(result.text)  # A record that was put together from several samples.
    gave = [sample.answer for sample in result.samples if sample.text == result.text]
    leader = next(iter(gave if result.answer else result.votes), None)

    def rank(entry: tuple[Sample, Choice]) -> tuple[bool, ...]:
        sample, choice = entry
        lost = sample.outcome != "no_answer" if unread else sample.answer != leader
        wrapped = wants_json and not choice.text.lstrip().startswith(("{", "["))
        is_broken = choice.finish in ("length", "refused")
        return lost, is_broken, wrapped, sample.text != result.text

    choices = [(sample, choice) for sample in result.samples if (choice := _reply_of(sample))]
    if not choices:
        raise _why_no_reply(result)
    return min(choices, key=rank)[1]


def _reply_of(sample: Sample) -> Choice | None:
    replies = [call for call in sample.calls if call.replied and not call.judging]
    if not replies or sample.outcome in ("cancelled", "backend_failed", "rejected"):
        return None
    if sample.outcome == "budget" and replies[-1].finish != "length":
        return None  # A step of a strategy is no reply to the caller.
    if len(replies) > 1 and sample.outcome == "voted":
        return Choice(sample.text or "")
    return replies[-1].choice


def _why_no_reply(result: Result) -> ApiError:
    if result.stop_reason == "deadline":
        return ApiError(504, "deadline", "No reply came within the budget.", headers=NO_RETRY)
    if any(map(met_shared_cap, result.samples)):
        message = "This server's spending cap is used up."
        return ApiError(429, "insufficient_quota", message, headers=NO_RETRY)
    if result.stop_reason == "budget":
        message = "The budget can't cover this prompt and a reply. Shorten it, or raise the budget."
        return ApiError(400, "budget_too_small", message)
    if result.stop_reason == "rejected":
        return ApiError(502, "no_reply", "No reply passed the server's check.", headers=NO_RETRY)
    return ApiError(502, "no_reply", "The upstream gave no usable reply.", headers=NO_RETRY)
