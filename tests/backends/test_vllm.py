"""In-process vLLM against a stand-in for the `vllm` module. tests/real runs the real one."""

import asyncio
import sys
import threading
from dataclasses import dataclass
from importlib.machinery import ModuleSpec
from types import SimpleNamespace as Namespace

import pytest

from suffice import Budget, Model, solve
from suffice.backends import vllm
from suffice.backends.vllm import VLLMBackend
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    MissingExtra,
    PromptTooLong,
    UnknownModel,
)
from tests.backends.contract import CHECKS, ask
from tests.servers import until

CONTEXT = 100
WORDS = ["The", "answer", "is", "7."]


@dataclass
class SamplingParams:
    output_kind: str
    skip_special_tokens: bool
    n: int = 1
    max_tokens: int = 16
    temperature: float = 1.0
    top_p: float = 1.0

    def __post_init__(self):
        if self.temperature == 0 and self.n > 1:
            raise ValueError("n must be 1 when using greedy sampling")


class Engine:
    """A word is a token. The prompts "hang", "die" and "abort" do what they say."""

    def __init__(self, args):
        if args["model"] == "unknown":
            raise OSError("not a valid model identifier")
        self.args = args
        self.errored = False
        self.requests = []
        self.running = set()
        self.loops = set()
        self.tokenizer = Namespace(
            apply_chat_template=lambda messages, **_: messages[-1]["content"].split()
        )
        self.model_config = Namespace(
            max_model_len=CONTEXT, get_diff_sampling_param=lambda: {"top_p": 0.9, "max_tokens": 2}
        )

    async def generate(self, prompt, params, request_id):
        assert request_id not in self.running
        self.loops.add(asyncio.get_running_loop())
        self.requests.append(params)
        self.running.add(request_id)
        (first, *_) = prompt["prompt_token_ids"]
        try:
            await asyncio.sleep(3600 if first == "hang" else 0)
        finally:
            self.running.remove(request_id)
        if first == "die":
            self.errored = True
            raise RuntimeError("EngineCore encountered an issue")
        words = WORDS[: params.max_tokens]
        finish = "abort" if first == "abort" else "stop" if words == WORDS else "length"
        output = Namespace(text=" ".join(words), token_ids=words, finish_reason=finish)
        yield Namespace(outputs=[output] * params.n, num_cached_tokens=None)

    def shutdown(self):
        pass


@pytest.fixture(autouse=True)
def engines(monkeypatch):
    started = []

    def from_engine_args(args):
        assert threading.current_thread() is not threading.main_thread()
        started.append(Engine(args))
        return started[-1]

    module = Namespace(
        __spec__=ModuleSpec("vllm", None),
        AsyncEngineArgs=dict,
        AsyncLLMEngine=Namespace(from_engine_args=from_engine_args),
        SamplingParams=SamplingParams,
        RequestOutputKind=Namespace(FINAL_ONLY="final"),
    )
    monkeypatch.setitem(sys.modules, "vllm", module)
    monkeypatch.setitem(sys.modules, "vllm.sampling_params", module)
    monkeypatch.setattr(vllm, "_hosts", {})
    return started


def said(text):
    return [{"role": "user", "content": text}]


@pytest.mark.parametrize("check", CHECKS)
async def test_contract(check):
    await check(VLLMBackend("m"))


async def test_a_vote_is_free():
    for model in ("vllm:m", Model(VLLMBackend("m", dtype="float32"))):
        result = await solve("What is 3 + 4?", Budget(samples=8, usd=0.01), model=model)
        assert (result.answer, result.usage.usd) == ("7", 0)


def test_one_engine_on_one_loop_serves_every_caller(engines):
    for _ in range(2):
        asyncio.run(ask(VLLMBackend("m", dtype="float32")))
    (engine,) = engines
    assert engine.args["dtype"] == "float32"
    assert len(engine.loops) == 1


async def test_each_engine_has_a_new_seed_unless_given_one(engines):
    for backend in (VLLMBackend("a"), VLLMBackend("b"), VLLMBackend("c", seed=5)):
        await ask(backend)
    first, second, third = (engine.args["seed"] for engine in engines)
    assert first != second
    assert third == 5


@pytest.mark.parametrize("cap", [None, 10**6])
async def test_the_cap_is_what_the_context_leaves(engines, cap):
    await ask(VLLMBackend("m"), said("two words"), cap, params={"temperature": 0.5})
    (params,) = engines[0].requests
    assert (params.max_tokens, params.temperature, params.top_p) == (CONTEXT - 2, 0.5, 0.9)


async def test_a_greedy_request_gets_one_choice():
    assert len((await ask(VLLMBackend("m"), n=3, params={"temperature": 0})).choices) == 1


async def test_cancelling_reaches_the_engine(engines):
    call = asyncio.create_task(ask(VLLMBackend("m"), said("hang")))
    await until(lambda: engines and engines[0].running)
    call.cancel()
    await until(lambda: not engines[0].running)


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("unknown", {}, UnknownModel),
        ("m", {"messages": said("fox " * CONTEXT)}, PromptTooLong),
        ("m", {"params": {"tools": []}}, BackendError),
        ("m", {"messages": said("abort")}, BackendUnavailable),
    ],
)
async def test_faults_are_classified(name, fields, expected):
    with pytest.raises(BackendError) as raised:
        await ask(VLLMBackend(name), **fields)
    assert type(raised.value) is expected


async def test_a_dead_engine_is_replaced(engines):
    backend = VLLMBackend("m")
    with pytest.raises(BackendUnavailable, match="died"):
        await ask(backend, said("die"))
    assert (await ask(backend)).choices[0].text
    assert len(engines) == 2


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(MissingExtra, match=r"\[vllm\]"):
        VLLMBackend("m")
