import asyncio
import json
import logging
import os
import subprocess
import sys
from collections import Counter

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from suffice import Model, Solver
from suffice.backends import Choice, Reply, Tokens
from suffice.errors import BackendError, BackendUnavailable
from suffice.telemetry import Spans
from suffice.testing import FakeModel
from tests.servers import ChatServer, Say, until


class Traces:
    def __init__(self):
        self._exporter = InMemorySpanExporter()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def solver(self, model, content=False, **settings):
        spans = Spans(model, content=content, provider=self.provider)
        return Solver(model, on_result=spans, **settings)

    def named(self, prefix=""):
        return [s for s in self._exporter.get_finished_spans() if s.name.startswith(prefix)]


@pytest.fixture
def traces():
    return Traces()


async def test_calls_nest_in_samples_in_a_question_in_the_callers_span(traces):
    async with ChatServer(Say(reasoning=5, cached=2, delay=0.01)) as server:
        model = Model("openai:m", base_url=server.url, name="mine", temperature=0.5, price=(1, 2))
        with traces.provider.get_tracer("app").start_as_current_span("app"):
            result = await traces.solver(model, strategies="step_back").solve("What is 3 + 4?")

    [app], [question] = traces.named("app"), traces.named("invoke_workflow")
    samples, calls = traces.named("sample mine/step_back"), traces.named("chat m")
    assert (len(samples), len(calls)) == (result.usage.samples, len(server.requests))
    for children, parents in ([question], [app]), (samples, [question]), (calls, samples):
        for child in children:
            [parent] = [p for p in parents if p.context.span_id == child.parent.span_id]
            assert parent.start_time <= child.start_time < child.end_time <= parent.end_time
    assert question.attributes["suffice.stop_reason"] == "settled"
    assert question.attributes["suffice.usd"] == result.usage.usd
    assert calls[0].kind == SpanKind.CLIENT
    expected = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.response.finish_reasons": ("stop",),
        "gen_ai.usage.reasoning.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 2,
        "server.address": "127.0.0.1",
        "server.port": server.port,
    }
    assert expected.items() <= calls[0].attributes.items()
    for side, billed in ("input", server.prompt_tokens), ("output", server.completion_tokens):
        assert (
            sum(s.attributes.get(f"gen_ai.usage.{side}_tokens", 0) for s in traces.named())
            == billed
        )


@pytest.mark.parametrize("content", [False, True])
async def test_content_shows_only_when_asked_for(traces, caplog, content):
    caplog.set_level(logging.DEBUG, "suffice")
    script = [BackendUnavailable("busy with QUOTED"), "REPLY. The answer is zebra."]
    await traces.solver(FakeModel(script), content).solve("PROMPT?", 1)
    with pytest.raises(BackendError):
        await traces.solver(FakeModel([BackendError("FATAL")]), content).solve("PROMPT?", 1)

    dump = "".join(span.to_json() for span in traces.named())
    for secret in ("PROMPT", "REPLY", "zebra", "QUOTED", "FATAL"):
        assert (secret in dump) == content
        assert secret not in caplog.text
    assert "event='retry'" in caplog.text
    assert "event='question'" in caplog.text
    failed = [s for s in traces.named() if s.status.status_code == StatusCode.ERROR]
    assert {s.name for s in failed} == {"chat fake", "invoke_workflow suffice"}
    assert all(s.attributes["error.type"] for s in failed)


async def test_messages_take_the_conventions_shape(traces):
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    picture = {"type": "image_url", "image_url": {"url": "data:PIXELS"}}
    messages = [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "7"},
        {"role": "user", "content": [{"type": "text", "text": "And this?"}, picture]},
    ]
    model = FakeModel([Choice(json.dumps({"content": None, "tool_calls": [call]}), "tool_calls")])
    await traces.solver(model, content=True).solve(messages, 1)

    attributes = traces.named("chat")[0].attributes
    asked = json.loads(attributes["gen_ai.input.messages"])
    part = {"type": "tool_call", "id": "c", "name": "add", "arguments": "{}"}
    assert asked[0] == {"role": "assistant", "parts": [part]}
    assert asked[1]["parts"] == [{"type": "tool_call_response", "id": "c", "response": "7"}]
    assert {"type": "image_url"} in asked[2]["parts"]
    assert json.loads(attributes["gen_ai.output.messages"])[0]["parts"] == [part]


async def test_a_cancelled_question_has_spans_but_no_token_counts(traces):
    model = FakeModel("7", delay=60)
    task = asyncio.create_task(traces.solver(model).solve("What is 3 + 4?"))
    await until(lambda: model.requests)
    task.cancel()
    await asyncio.wait([task])
    assert traces.named("invoke")[0].attributes["suffice.stop_reason"] == "cancelled"
    attributes = traces.named("chat")[0].attributes
    assert attributes["suffice.cancelled"]
    assert "gen_ai.usage.output_tokens" not in attributes


async def test_stored_calls_get_no_second_span(traces, tmp_path):
    model = FakeModel("The answer is 7.")
    for _ in range(2):
        async for _ in traces.solver(model).solve_many(["3 + 4?"], store=tmp_path / "run.db"):
            pass
    assert len(traces.named("invoke")) == 2
    assert len(traces.named("chat")) == len(traces.named("sample")) == len(model.requests)


@pytest.mark.parametrize(("command", "questions"), [("ask", 1), ("run", 400), ("serve", 1)])
async def test_commands_export_over_otlp(command, questions, tmp_path, unused_tcp_port):
    exports = []

    async def collect(request):
        exports.append(ExportTraceServiceRequest.FromString(await request.content.read()))
        return web.Response()

    (source := tmp_path / "in.jsonl").write_text('{"question": "PROMPT: 3 + 4?"}\n' * questions)
    arguments = {"ask": ["PROMPT"], "run": [source], "serve": ["--port", str(unused_tcp_port)]}
    async with ChatServer() as upstream, RawTestServer(collect) as collector:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "suffice", command, *arguments[command], "--trace"),
            *("--model", "openai:m", "--base-url", upstream.url),
            env=os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": str(collector.make_url(""))},
            stdout=subprocess.DEVNULL,
        )
        if command == "serve":
            try:
                proxy = Model("openai:m", base_url=f"http://127.0.0.1:{unused_tcp_port}/v1")
                await Solver(proxy).solve("PROMPT: what is 3 + 4?", 1)
            finally:
                process.terminate()
        assert await process.wait() == 0

    scopes = [scope for e in exports for r in e.resource_spans for scope in r.scope_spans]
    names = Counter(span.name for scope in scopes for span in scope.spans)
    assert names["invoke_workflow suffice"] == questions
    assert names["chat m"] == len(upstream.requests)
    assert "PROMPT" not in str(exports)


def test_the_core_imports_none_of_the_extras():
    code = "import sys, suffice.cli.run, suffice.cluster; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"opentelemetry", "redis", "ray"}.intersection(loaded)


async def test_the_workflows_name_and_cache_writes(traces):
    model = FakeModel([Reply([Choice("The answer is 7.")], Tokens(30, 4, cache_write=20))])
    await traces.solver(model).solve("What is 3 + 4?", 1)
    [question], [call] = traces.named("invoke_workflow"), traces.named("chat")
    assert question.attributes["gen_ai.workflow.name"] == "suffice"
    assert call.attributes["gen_ai.usage.cache_creation.input_tokens"] == 20
