"""vLLM in this process, through its async engine."""

import asyncio
import atexit
import secrets
import threading
import uuid
from concurrent.futures import Future
from importlib import import_module
from typing import Any

from suffice._messages import Choice, Finish, Reply, Request, Tokens
from suffice.backends.base import BaseBackend, Traits, fitted_cap
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    SufficeError,
    UnknownModel,
    needs_extra,
    require_extra,
)
from suffice.protocols.neutral import settings

_FINISHES: dict[str, Finish] = {"stop": "stop", "length": "length", "repetition": "length"}


class VLLMBackend(BaseBackend):
    """`engine_args` go to `vllm.AsyncEngineArgs`. The engine starts on the first call."""

    def __init__(self, name: str, **engine_args: Any) -> None:
        require_extra("vllm", "vllm")
        self._engine_args = engine_args
        self._key = repr((name, sorted(engine_args.items())))
        self.traits = Traits(name, ("vllm", self._key), embedded=True)

    async def complete(self, request: Request) -> Reply:
        with _lock:
            if self._key not in _hosts:
                _hosts[self._key] = _Host(self.traits.name, self._engine_args)
            call = _hosts[self._key].submit(request)
        return await asyncio.wrap_future(call)


class _Host:
    """An engine is tied to the loop that first uses it, so it gets a loop of its own."""

    def __init__(self, name: str, engine_args: dict[str, Any]) -> None:
        self._name = name
        self._engine_args = engine_args
        self._loop = asyncio.new_event_loop()
        self._engine: Future[Any] | None = None
        threading.Thread(target=self._loop.run_forever, name="suffice-vllm", daemon=True).start()

    def submit(self, request: Request) -> Future[Reply]:
        engine = self._engine
        if not engine or (engine.done() and (engine.exception() or engine.result().errored)):
            engine = self._engine = asyncio.run_coroutine_threadsafe(self._start(), self._loop)
        return asyncio.run_coroutine_threadsafe(self._complete(engine, request), self._loop)

    async def _start(self) -> Any:
        with needs_extra("vllm"):
            vllm = import_module("vllm")
        # vLLM's own seed is 0, under which a resumed run would draw the same samples again.
        settings = {"seed": secrets.randbits(31), **self._engine_args}
        try:
            engine = vllm.AsyncLLMEngine.from_engine_args(
                vllm.AsyncEngineArgs(model=self._name, **settings)
            )
        except Exception as error:
            kind = UnknownModel if isinstance(error, OSError | ValueError) else BackendError
            raise kind(
                f"vLLM can't start {self._name!r}. Check the name, the engine's arguments and "
                f"vLLM's log. The cause: {error}"
            ) from error
        atexit.register(self._stop, engine)
        return engine

    def _stop(self, engine: Any) -> None:
        """On the engine's loop, or its output handler would log the shutdown as a crash."""
        asyncio.run_coroutine_threadsafe(_shut_down(engine), self._loop).result(timeout=30)

    async def _complete(self, starting: Future[Any], request: Request) -> Reply:
        engine = await asyncio.shield(asyncio.wrap_future(starting))
        try:
            return await _generate(engine, request)
        except SufficeError:
            raise
        except Exception as error:
            if engine.errored:
                await _shut_down(engine)  # the next call starts another
                raise BackendUnavailable(f"The vLLM engine died: {error}") from error
            raise BackendError(f"vLLM refused the request: {error.__cause__ or error}") from error


_lock = threading.Lock()
_hosts: dict[str, _Host] = {}


async def _shut_down(engine: Any) -> None:
    engine.shutdown()
    engine.shutdown = lambda: None  # its __del__ would try again, and fail noisily at exit


async def _generate(engine: Any, request: Request) -> Reply:
    sampling = import_module("vllm.sampling_params")
    prompt = engine.tokenizer.apply_chat_template(
        request.messages, add_generation_prompt=True, tokenize=True, return_dict=False
    )
    params = {
        **engine.model_config.get_diff_sampling_param(),  # the model's own, as in `vllm serve`
        "skip_special_tokens": False,  # some models mark their reasoning with them
        **settings(request.params),
        "max_tokens": fitted_cap(
            request.max_tokens, len(prompt), engine.model_config.max_model_len
        ),
        "output_kind": sampling.RequestOutputKind.FINAL_ONLY,
    }
    params["n"] = 1 if params.get("temperature") == 0 else request.n  # vLLM refuses more
    # `generate` aborts the request when it is cancelled.
    outputs = engine.generate(
        {"type": "token", "prompt_token_ids": prompt},
        sampling.SamplingParams(**params),
        uuid.uuid4().hex,
    )
    result = [output async for output in outputs][-1]
    if failed := {output.finish_reason for output in result.outputs} - _FINISHES.keys():
        raise BackendUnavailable(f"vLLM ended the request with {failed.pop()!r}.")
    return Reply(
        [Choice(output.text, _FINISHES[output.finish_reason]) for output in result.outputs],
        Tokens(
            len(prompt),
            sum(len(output.token_ids) for output in result.outputs),
            cached=result.num_cached_tokens or 0,
        ),
    )
