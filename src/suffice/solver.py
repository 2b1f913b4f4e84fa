"""The front door: `solve` for one question, and `Solver` for many."""

import asyncio
import copy
from collections.abc import AsyncGenerator, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from os import PathLike
from typing import Any, Self
from weakref import WeakSet

from suffice import calibration
from suffice.answers import Kind, reader_for
from suffice.arm import Arm
from suffice.backends import open_all
from suffice.budget import DEFAULT_SAMPLES, Budget, as_budget, check_positive
from suffice.control import Adaptive, Controller, Profile
from suffice.errors import BackendError, InputError
from suffice.model import Model, as_model
from suffice.question import Item, Prompt, Question
from suffice.recording import RecordedQuestion, read_recording
from suffice.result import Result, Usage
from suffice.runtime.batch import Batch
from suffice.runtime.lobby import solve_in_turn
from suffice.runtime.plan import Plan
from suffice.runtime.run import Watcher
from suffice.runtime.sample import Check
from suffice.strategies import Strategy, resolve

Path = str | PathLike[str]
Models = Model | Arm | str | Sequence[Model | Arm | str] | None


class Solver:
    """Answers questions with these arms. docs/api.md explains each setting.

    Inside `async with`, questions share connections. Outside it, each call opens its own.
    """

    def __init__(
        self,
        model: Models = None,
        *,
        strategies: Sequence[str | Strategy] | str | Strategy = "cot",
        kind: Kind = "auto",
        system: str | None = None,
        profile: Profile | Path | None = None,
        effort: float = 1.0,
        hurry: bool = False,
        abstain: bool = False,
        controller: Controller | None = None,
        check: Check | None = None,
        on_result: Callable[[Result], object] | None = None,
    ) -> None:
        reader_for(kind)  # An unknown kind fails now.
        arms = _arms(model, strategies)
        if controller is None:
            if isinstance(profile, str | PathLike):
                profile = Profile.load(profile)
            selected = profile.select([arm.name for arm in arms]) if profile else None
            controller = Adaptive(effort, hurry, abstain, selected)
        elif profile or hurry or abstain or effort != 1:
            raise InputError("profile, effort, hurry and abstain set the default controller only.")
        self._plan = Plan(arms, controller, kind, system, check, on_result)
        self._entered: list[AsyncExitStack] = []
        self._batches: WeakSet[AsyncGenerator[Result, None]] = WeakSet()

    @property
    def arms(self) -> Sequence[Arm]:
        return self._plan.arms

    @property
    def usage(self) -> Usage:
        """All that this Solver's finished samples have spent."""
        return self._plan.odometer.read()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await self._connect(stack)
            self._entered.append(stack.pop_all())
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._entered.pop() as stack:
            # A loop that was left by `break` still has questions under way and a store open.
            for batch in () if self._entered else self._batches:
                if not getattr(batch, "ag_running", False):
                    stack.push_async_callback(batch.aclose)

    async def solve(
        self,
        question: Prompt,
        budget: Budget | int = DEFAULT_SAMPLES,
        *,
        watch: Watcher | None = None,
    ) -> Result:
        """`watch` is called with the tally whenever it changes."""
        budget = as_budget(budget)
        self._plan.check_priced(budget)
        if self._entered:
            return await solve_in_turn(self._plan, question, budget, watch)
        async with AsyncExitStack() as stack:
            await self._connect(stack)
            return await solve_in_turn(self._plan, question, budget, watch)

    def solve_many(
        self,
        questions: Iterable[Any] | Path,
        budget: Budget | int = DEFAULT_SAMPLES,
        *,
        total: Budget | int | None = None,
        store: Path | None = None,
    ) -> AsyncGenerator[Result, None]:
        """A result for each question, in order. A string or path names a data set."""
        return self._batch(self._plan, questions, as_budget(budget), total, store)

    async def record(
        self,
        examples: Iterable[Any] | Path,
        samples: int = 10,
        *,
        budget: Budget | int | None = None,
        store: Path | None = None,
    ) -> list[RecordedQuestion]:
        """`samples` answers from every arm to each (question, gold), within `budget` in all."""
        check_positive("samples", samples)
        items = calibration.labelled(await _opened(examples))
        plan = replace(self._plan, controller=calibration.Survey(samples), answers_all=False)
        each = Budget(samples=samples * len(plan.arms))
        recording, errors = [], []
        async with aclosing(self._batch(plan, items, each, budget, store)) as results:
            for item in items:
                result = await anext(results)
                errors += [result.error] if result.stop_reason == "error" else []
                # Grading may wait for algebra.
                if question := await asyncio.to_thread(calibration.recorded, plan, item, result):
                    recording.append(question)
            await anext(results, None)  # Lets the store close, and report any failure to write.
        if not recording:
            raise BackendError(f"No sample was recorded. {(errors or [result.error])[0]}")
        return recording

    async def calibrate(
        self,
        examples: Iterable[Any] | Path = (),
        samples: int = 10,
        *,
        budget: Budget | int | None = None,
        store: Path | None = None,
        recording: Path | None = None,
    ) -> Profile:
        """Learn how far to trust each arm, from labelled examples or, for free, a recording."""
        if recording is None:
            questions = await self.record(examples, samples, budget=budget, store=store)
        elif examples:
            raise InputError("Calibrate on examples or on a recording, not both.")
        else:
            questions = await asyncio.to_thread(read_recording, recording)
        names = [arm.name for arm in self.arms]
        recorded = {name for question in questions for name in question.arms}
        if missing := [name for name in names if name not in recorded]:
            advice = "Name the arms to match, with Arm(name=)" if recording else "Raise the budget"
            raise InputError(
                f"There are no samples of {', '.join(missing)}, only of "
                f"{', '.join(sorted(recorded))}. {advice}."
            )
        ours = [
            replace(question, arms=arms)
            for question in questions
            if (arms := {name: question.arms[name] for name in names if name in question.arms})
        ]
        return await asyncio.to_thread(Profile.fit, ours, calibration.prices_of(self._plan))

    async def estimate(
        self, questions: Iterable[Any] | Path, samples: int = 10
    ) -> calibration.Estimate:
        """The bill for `samples` samples from every arm on each question. Nothing is sent."""
        items = map(Item.of, await _opened(questions))
        return await asyncio.to_thread(calibration.estimate, self._plan, items, samples)

    def _batch(
        self,
        plan: Plan,
        questions: Iterable[Any] | Path,
        budget: Budget,
        total: Budget | int | None,
        store: Path | None,
    ) -> AsyncGenerator[Result, None]:
        whole = None if total is None else as_budget(total)
        plan.check_priced(budget)
        plan.check_priced(whole)

        async def results() -> AsyncGenerator[Result, None]:
            async with AsyncExitStack() as stack:
                archive = None
                source = await _opened(questions)
                if store is not None:
                    from suffice.store import Store

                    archive = await stack.enter_async_context(Store(store))
                await self._connect(stack)
                batch = Batch(plan, budget, whole, archive).results(source)
                async for result in await stack.enter_async_context(aclosing(batch)):
                    yield result

        self._batches.add(generator := results())
        return generator

    async def _connect(self, stack: AsyncExitStack) -> None:
        await open_all([model.backend for model in self._plan.models], stack)


async def solve(
    question: Prompt,
    budget: Budget | int = DEFAULT_SAMPLES,
    *,
    model: Models = None,
    watch: Watcher | None = None,
    **settings: Any,
) -> Result:
    """Answer one question. `settings` are `Solver`'s."""
    Question.parse(question)
    as_budget(budget)
    if model is None or isinstance(model, str):
        # Making a model may import its backend and the price table.
        solver = await asyncio.to_thread(Solver, model, **settings)
    else:
        solver = Solver(model, **settings)
    return await solver.solve(question, budget, watch=watch)


def _arms(models: Models, strategies: Sequence[str | Strategy] | str | Strategy) -> list[Arm]:
    """Each model with each strategy. An Arm stays as it is."""
    named = [strategies] if isinstance(strategies, str) or callable(strategies) else strategies
    resolved = [resolve(strategy) for strategy in named]
    arms: list[Arm] = []
    listed: Sequence[Any] = models if isinstance(models, list | tuple) else [models]
    for given in listed:
        if isinstance(given, Arm):
            arms.append(given)
        else:
            model = as_model(given)
            arms += [Arm(model, strategy) for strategy in resolved]
    if not arms:
        raise InputError("A Solver needs at least one model and one strategy.")
    names = [arm.name for arm in arms]
    for position, name in enumerate(names):
        if repeats := names[:position].count(name):
            arms[position] = copy.copy(arms[position])
            arms[position].name = f"{name}#{repeats + 1}"
    return arms


async def _opened(source: Iterable[Any] | Path) -> Iterable[Any]:
    if not isinstance(source, str | PathLike):
        if not isinstance(source, Iterable):
            raise InputError("Questions come as a list, a plain iterator or a file's path.")
        return source
    from suffice.datasets import read_rows

    return await asyncio.to_thread(read_rows, source)
