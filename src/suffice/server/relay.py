"""Passing a reply's text on as it is written, where the request's settings leave no vote.

The call still goes through the meter like any other. Only its backend is wrapped.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from suffice._messages import Choice, Reply, Request
from suffice._model import Model, with_backend
from suffice._runtime.caps import TRIAL_CAP
from suffice._runtime.copies import is_greedy
from suffice.backends import BaseBackend
from suffice.errors import BackendError
from suffice.server.request import ChatRequest
from suffice.strategies.arm import Arm


def relayed(request: ChatRequest, models: Sequence[Model]) -> tuple[ChatRequest, list[Model]]:
    """The same, but set to pass text on if the caller is listening and one sample is all."""
    is_unvoted = request.budget.samples == 1 or (len(models) == 1 and is_greedy(Arm(models[0])))
    if not (request.on_text and is_unvoted):
        return request, list(models)
    twins = [with_backend(model, _Relay(model.backend, request.on_text)) for model in models]
    return replace(request, budget=replace(request.budget, samples=1)), twins


class _Relay(BaseBackend):
    def __init__(self, backend: BaseBackend, on_text: Callable[[Choice], None]) -> None:
        self._backend, self._on_text, self.traits = backend, on_text, backend.traits
        self._has_begun = False

    async def complete(self, request: Request) -> Reply:
        if self._has_begun:  # A retry would write another reply after the start of the first.
            raise BackendError("The reply broke off after a part of it had been passed on.")
        if request.max_tokens and request.max_tokens <= TRIAL_CAP:
            # It may be a trial of the cap, whose reply is thrown away if it is cut off.
            return await self._backend.complete(request)
        return await self._backend.complete(replace(request, on_text=self._pass_on))

    def _pass_on(self, piece: Choice) -> None:
        self._has_begun = True
        self._on_text(piece)
