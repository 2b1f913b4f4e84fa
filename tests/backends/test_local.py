"""The embedded backend on a real model, and its batching on tiny random ones."""

import asyncio
import subprocess
import sys
from dataclasses import dataclass, field

import pytest
import torch
import transformers

import suffice
from suffice._messages import Caching
from suffice.backends import Request, local
from suffice.backends.local import LocalBackend, batching
from suffice.backends.local.batching import Batcher
from suffice.backends.local.engine import Engine
from suffice.errors import (
    BackendError,
    BackendUnavailable,
    MissingExtra,
    PromptTooLong,
    UnknownModel,
)
from tests.backends.contract import CHECKS, STORY, ask

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
FRANCE = [{"role": "user", "content": "What is the capital of France?"}]
GREEDY = {"temperature": 0}


@pytest.fixture
def backend():
    return LocalBackend(NAME)


@pytest.mark.parametrize("check", CHECKS)
async def test_contract(backend, check):
    await check(backend)


async def test_a_real_vote():
    # At this temperature about 1 sample in 50 is wrong, and a wrong vote takes at least two.
    model = suffice.Model(f"local:{NAME}", max_tokens=64, temperature=0.3)
    result = await suffice.solve(
        "What is 2 + 2?", model=model, kind="number", strategies=["direct"], budget=16
    )
    assert result.answer == "4"
    assert result.votes["4"] > 1
    assert result.usage.completion_tokens > result.usage.samples


async def test_draws_are_independent(backend):
    calls = [ask(backend, n=3, params={"temperature": 1.5}) for _ in range(2)]
    texts = [choice.text for reply in await asyncio.gather(*calls) for choice in reply.choices]
    assert len(texts) == 6
    assert len(set(texts)) >= 5


@pytest.mark.parametrize("narrow", [{"top_p": 0.0001}, {"top_k": 1}])
async def test_a_narrow_draw_is_greedy(backend, narrow):
    reply = await ask(backend, FRANCE, max_tokens=6, params={"temperature": 3, **narrow})
    assert reply.choices[0].text == "The capital of France is Paris"


async def test_a_stop_string_ends_the_reply(backend):
    text = (await ask(backend, params=GREEDY)).choices[0].text
    stop = text[7:13]
    reply = await ask(backend, params={**GREEDY, "stop": ["never said", stop]})
    assert [(c.text, c.finish) for c in reply.choices] == [(text[: text.index(stop)], "stop")]
    assert reply.tokens.completion < 8


@pytest.mark.parametrize("cap", [None, 10**9])
async def test_a_reply_ends_by_itself(backend, cap):
    (choice,) = (await ask(backend, FRANCE, max_tokens=cap, params=GREEDY)).choices
    assert choice.finish == "stop"
    assert "Paris" in choice.text
    assert "<|" not in choice.text


@pytest.mark.parametrize(
    ("fields", "error", "advice"),
    [
        ({"messages": [{"role": "user", "content": "fox " * 9000}]}, PromptTooLong, "8192"),
        ({"params": {"tools": []}}, BackendError, "doesn't take tools"),
        ({"params": {"temperature": -1}}, BackendError, "temperature"),
    ],
)
async def test_a_bad_request_fails_alone(backend, fields, error, advice):
    good = asyncio.create_task(ask(backend))
    with pytest.raises(error, match=advice):
        await ask(backend, **fields)
    assert (await good).choices[0].text


@pytest.mark.parametrize("hint", [{"on_text": print}, {"caching": Caching("key", None)}])
async def test_hints_for_other_backends_are_ignored(backend, hint):
    assert (await ask(backend, max_tokens=2, **hint)).choices[0].text


async def test_an_unknown_model(tmp_path):
    with pytest.raises(UnknownModel, match="Name a chat model"):
        await ask(LocalBackend(str(tmp_path)))


def test_a_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtra, match=r"torch.*\[local\]"):
        LocalBackend()


def test_the_model_loads_once_for_all_loops_and_backends():
    asyncio.run(ask(LocalBackend(NAME), max_tokens=1))
    workers = dict(local._workers)
    asyncio.run(ask(LocalBackend(NAME), max_tokens=1))
    assert local._workers == workers


async def test_cancelling_reaches_the_model(backend, monkeypatch):
    await ask(backend, max_tokens=1)
    sent = []
    send = local._Worker._send
    monkeypatch.setattr(local._Worker, "_send", lambda w, m: (sent.append(m), send(w, m)))
    call = asyncio.create_task(ask(backend, max_tokens=5000))
    await ask(backend, max_tokens=2)
    call.cancel()
    await ask(backend, max_tokens=1)
    assert {"id": sent[1]["id"]} in sent


async def test_a_killed_process_is_replaced(backend):
    call = asyncio.create_task(ask(backend, max_tokens=5000))
    await asyncio.sleep(0)
    next(worker for worker in local._workers.values() if worker.name == NAME)._kill()
    with pytest.raises(BackendUnavailable, match="smaller model"):
        await call
    assert (await ask(backend)).choices[0].text


def test_a_program_exits_in_mid_call_and_never_imports_torch():
    program = f"""
import sys
from suffice.backends import Request, local
local._submit({NAME!r}, Request({STORY!r}))
assert "torch" not in sys.modules
"""
    # This would hang if the child lived on, since it holds stderr.
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")


SMALL = {
    "vocab_size": 64,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "initializer_range": 0.3,
    "pad_token_id": 0,
}
ARCHITECTURES = {
    "llama": {},
    "gpt2": {},
    "gemma3_text": {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": {"layer_types": ["linear_attention", "full_attention"]},
    "mamba": {},
}


def tiny(architecture="llama", **settings):
    """A random model, and the shape of each input that it is given."""
    torch.manual_seed(0)
    settings = SMALL | ARCHITECTURES[architecture] | settings
    config = transformers.AutoConfig.for_model(architecture, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    shapes = []
    model.register_forward_pre_hook(
        lambda _, __, inputs: shapes.append(tuple(inputs["input_ids"].shape)), with_kwargs=True
    )
    return model, shapes


@dataclass(eq=False)
class Row:
    prompt: list
    length: int
    tokens: list = field(default_factory=list)
    logits: list = field(default_factory=list)
    done: bool = False

    def draw(self, logits):
        self.logits.append(logits)
        self.tokens.append(int(torch.randint(1, 64, ())))
        self.done = len(self.tokens) == self.length


def finish(batcher, rows):
    batcher.add(rows)
    for _ in range(100):
        if all(row.done for row in rows):
            return
        batcher.step()
    pytest.fail("the rows never finished")


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_rows_that_come_and_go_see_what_they_would_alone(architecture, monkeypatch):
    monkeypatch.setattr(batching, "CHUNK", 5)
    monkeypatch.setattr(batching._RoomyLayer, "SPARE", 3)
    model, _ = tiny(architecture)
    batcher = Batcher(model)
    long = list(range(1, 14))
    rows = [Row([5, 6, 7], 30), Row([5, 6, 7], 2), Row(long, 3), Row(long, 5), Row([9, 8], 9)]
    batcher.add([rows[0]])
    finish(batcher, rows[1:2])
    finish(batcher, rows[2:])
    for row in rows:
        with torch.inference_mode():
            alone = model(input_ids=torch.tensor([row.prompt + row.tokens[:-1]])).logits[0]
        expected = alone[len(row.prompt) - 1 :]
        torch.testing.assert_close(torch.stack(row.logits), expected, atol=2e-3, rtol=0)


def test_a_prompt_is_read_once_and_finished_rows_leave():
    model, shapes = tiny()
    finish(Batcher(model), [Row([1, 2, 3, 4], length) for length in (2, 3, 4)])
    assert shapes == [(1, 4), (3, 1), (2, 1), (1, 1)]


def test_a_late_row_joins_the_running_batch():
    model, shapes = tiny()
    batcher = Batcher(model)
    batcher.add([Row([1, 2, 3], 50)])
    for _ in range(3):
        batcher.step()
    finish(batcher, [Row([4, 5], 3)])
    assert shapes == [(1, 3), (1, 1), (1, 2), (2, 1), (2, 1)]


@pytest.mark.parametrize(("limit", "value"), [("MAX_ROWS", 2), ("MAX_CELLS", 8)])
def test_a_full_batch_makes_rows_wait(monkeypatch, limit, value):
    monkeypatch.setattr(batching, limit, value)
    model, shapes = tiny()
    finish(Batcher(model), [Row([1, 2, 3], 3) for _ in range(5)])
    assert max(rows for rows, _ in shapes) == 2


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained(NAME)


def tiny_engine(tokenizer, **settings):
    model, shapes = tiny(vocab_size=len(tokenizer), **settings)
    return Engine(model, tokenizer), model, shapes


def test_cancelled_calls_cost_nothing_more(tokenizer):
    engine, _, shapes = tiny_engine(tokenizer)
    engine.submit(0, Request(STORY, 50, n=3))
    engine.submit(1, Request(STORY, 50))
    engine.submit(2, Request([{"role": "user", "content": "fox " * 1000}]))
    for _ in range(3):
        engine.step()
    assert shapes[-1] == (1, batching.CHUNK)
    engine.cancel(0)
    engine.cancel(2)
    engine.step()
    assert shapes[-1] == (1, 1)
    engine.cancel(1)
    assert not engine.busy


def test_a_reply_ends_with_the_context(tokenizer):
    engine, _, _ = tiny_engine(tokenizer, max_position_embeddings=48)
    engine.submit(0, Request(STORY, 1000))
    ((_, reply),) = [ended for _ in range(48) for ended in engine.step()]
    assert reply.choices[0].finish == "length"
    assert reply.tokens.prompt + reply.tokens.completion == 48


def test_a_failed_step_ends_its_calls_and_no_later_ones(tokenizer):
    engine, model, _ = tiny_engine(tokenizer)
    engine.submit(0, Request(STORY, 1))
    with model.register_forward_hook(lambda *_: 1 / 0):
        ((_, error),) = engine.step()
    assert isinstance(error, ZeroDivisionError)
    engine.submit(1, Request(STORY, 1))
    ((_, reply),) = [*engine.step(), *engine.step()]
    assert reply.tokens.completion == 1
