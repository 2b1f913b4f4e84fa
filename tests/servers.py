"""A scriptable OpenAI-compatible server on loopback.

    async with ChatServer([Status(503), Drop(), "The answer is 7."]) as server:
        model = Model("openai:m", base_url=server.url)

A script is a step, a list of steps (the last repeats), or a function from a request's body to a
step. A step is a `Say`, its text, or a fault. A request for n choices takes n steps, and fails if
one is a fault. A token is a word.
"""

import asyncio
import itertools
import json
import re
from dataclasses import dataclass, field

from aiohttp import web


@dataclass
class Say:
    text: str | None = "The answer is 7."
    finish: str = "stop"
    refusal: str | None = None
    tool_calls: list | None = None
    reasoning: int = 0
    """Hidden tokens, which come out of the cap first."""
    cached: int = 0
    delay: float = 0
    headers: dict = field(default_factory=dict)
    extra: dict = field(default_factory=dict)
    """What the provider needs back on the next turn, in each server's own form."""


@dataclass
class Status:
    """Any response. A body of text or bytes goes as it is, and any other as JSON."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "scripted failure"}})
    headers: dict = field(default_factory=dict)


def error(status, message, headers=None, **fields):
    return Status(status, {"error": {"message": message, **fields}}, headers or {})


class Drop:
    """Close the connection without a response."""


class Garble:
    """A 200 whose body is not JSON."""


class Break:
    """Close the connection in the middle of the body."""


class Hang:
    """Never answer."""


class Flood:
    """A reply that never ends."""


class Server:
    """What doesn't depend on the protocol. Subclasses write `document` and `events`."""

    route = "/{path:.*}"
    root = ""

    def __init__(self, script="The answer is 7.", *, port=0):
        self.requests = []
        """Each request's JSON body."""
        self.headers = []
        self.paths = []
        self.peers = []
        self.prompt_tokens = self.completion_tokens = 0
        """Billed so far, whether or not the client stayed for the reply."""
        self.active = self.most_active = 0
        self.port = port
        self.pause = None
        """A word and an asyncio.Event. A stream waits for the event before it sends the word."""
        self._runner = None
        self.play(script)

    def play(self, script):
        """Replace the script."""
        if callable(script):
            self._next = script
        else:
            steps = script if isinstance(script, list | tuple) else [script]
            played = itertools.chain(steps, itertools.repeat(steps[-1]))
            self._next = lambda _: next(played)

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}{self.root}"

    @property
    def connections(self):
        """How many are open."""
        handlers = self._runner.server.connections if self._runner else []
        return sum(handler.transport is not None for handler in handlers)

    async def __aenter__(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_post(self.route, self._handle)
        self._runner = web.AppRunner(
            app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1
        )
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self.port, backlog=4096).start()
        self.port = self._runner.addresses[0][1]
        return self

    async def __aexit__(self, *_):
        await self.kill()

    async def kill(self):
        """Drop every connection and stop listening. Entering again revives it on its port."""
        if runner := self._runner:
            self._runner = None
            for site in list(runner.sites):
                await site.stop()
            for handler in runner.server.connections:
                if handler.transport:
                    handler.transport.abort()
            await runner.cleanup()

    async def _handle(self, request):
        body = await request.json()
        self.requests.append(body)
        self.headers.append(request.headers)
        self.paths.append(request.path_qs)
        self.peers.append(request.get_extra_info("peername"))
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            says = []
            for _ in range(self.choices_for(body)):
                step = self._next(body)
                if not isinstance(step, str | Say):
                    return await self._fail(request, body, step)
                says.append(Say(step) if isinstance(step, str) else step)
            return await self._answer(request, body, says)
        finally:
            self.active -= 1

    async def _answer(self, request, body, says):
        says = [_cut(say, self.cap_of(body)) for say in says]
        prompt = self.prompt_tokens_of(body)
        completion = sum(len(words(say.text)) + say.reasoning for say in says)
        self.prompt_tokens += prompt
        self.completion_tokens += completion
        if delay := max(say.delay for say in says):
            await asyncio.sleep(delay)
        if not self.is_streamed(request, body):
            document = self.document(body, says, prompt, completion)
            return web.json_response(document, headers=says[0].headers)
        response = await _begin(request, streamed=True, headers=says[0].headers)
        for event in self.events(body, says, prompt, completion):
            if self.pause and self.pause[0] in json.dumps(event):
                await self.pause[1].wait()
            await response.write(sse(event))
        return response

    async def _fail(self, request, body, step):
        streamed = self.is_streamed(request, body)
        match step:
            case Status(status, str() | bytes() as content, headers):
                return web.Response(status=status, body=content, headers=headers)
            case Status(status, content, headers):
                return web.json_response(content, status=status, headers=headers)
            case Hang():
                await asyncio.Event().wait()
            case Garble():
                response = await _begin(request, streamed)
                await response.write(b'data: {"choi\xff\n\n' if streamed else b'{"choi\xff')
                return response
            case Break() | Flood():
                response = await _begin(request, streamed)
                text = "x" * 50_000
                event = sse(self.partial_event(text))
                await response.write(event if streamed else b'{"text": "')
                while isinstance(step, Flood):
                    await response.write(event if streamed else text.encode())
                    await asyncio.sleep(0)
            case Drop():
                response = web.Response()
            case _:
                raise TypeError(f"not a step: {step!r}")
        request.transport.close()
        return response


class ChatServer(Server):
    """`honours_n=False` ignores n, as Ollama does; `usage=False` reports no tokens."""

    route = "/{prefix:.*}chat/completions"
    root = "/v1"

    def __init__(self, script="The answer is 7.", *, honours_n=True, usage=True, port=0):
        super().__init__(script, port=port)
        self.honours_n = honours_n
        self.usage = usage

    def choices_for(self, body):
        return body.get("n", 1) if self.honours_n else 1

    def cap_of(self, body):
        return body.get("max_completion_tokens", body.get("max_tokens"))

    def prompt_tokens_of(self, body):
        return sum(len(words(str(message.get("content")))) for message in body["messages"])

    def is_streamed(self, request, body):
        return body.get("stream", False)

    def document(self, body, says, prompt, completion):
        choices = [
            {
                "index": index,
                "finish_reason": say.finish,
                "message": {
                    "role": "assistant",
                    "content": say.text,
                    "refusal": say.refusal,
                    "tool_calls": say.tool_calls,
                    **say.extra,
                },
            }
            for index, say in enumerate(says)
        ]
        usage = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": says[0].cached},
            "completion_tokens_details": {"reasoning_tokens": sum(s.reasoning for s in says)},
        }
        head = {"id": "c1", "object": "chat.completion", "created": 0, "model": body["model"]}
        return {**head, "choices": choices, "usage": usage if self.usage else None}

    def events(self, body, says, prompt, completion):
        for index, say in enumerate(says):
            yield chunk({"role": "assistant", "content": None, "refusal": say.refusal}, index=index)
            for name, value in say.extra.items():
                for piece in words(value) if isinstance(value, str) else [value]:
                    yield chunk({name: piece}, index=index)
            for word in words(say.text):
                yield chunk({"content": word}, index=index)
            for at, call in enumerate(say.tool_calls or []):
                name, arguments = call["function"]["name"], call["function"]["arguments"]
                pieces = [{**call, "function": {"name": name}}]
                pieces += [{"function": {"arguments": word}} for word in words(arguments)]
                for piece in pieces:
                    yield chunk({"tool_calls": [{"index": at, **piece}]}, index=index)
            yield chunk({}, say.finish, index)
        if body.get("stream_options", {}).get("include_usage"):
            yield {"choices": [], "usage": self.document(body, says, prompt, completion)["usage"]}
        yield "[DONE]"

    def partial_event(self, text):
        return chunk({"content": text})


def chunk(delta, finish=None, index=0):
    choice = {"index": index, "delta": delta, "finish_reason": finish}
    return {"id": "c1", "object": "chat.completion.chunk", "choices": [choice]}


def sse(*events):
    return "".join(map(_event, events)).encode()


def _event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    kind = event.get("type") if isinstance(event, dict) else None
    name = f"event: {kind}\n" if isinstance(kind, str) and kind.isprintable() else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def words(text):
    return re.findall(r"\s*\S+\s*|\s+", text or "")


async def until(condition, seconds=10):
    """Wait for something that the other end of a socket does."""
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


def _cut(say, cap):
    if cap is None or say.reasoning + len(words(say.text)) <= cap:
        return say
    reasoning = min(say.reasoning, cap)
    text = "".join(words(say.text)[: cap - reasoning])
    return Say(text or None, "length", reasoning=reasoning, delay=say.delay, headers=say.headers)


async def _begin(request, streamed, headers=None):
    media = "text/event-stream" if streamed else "application/json"
    response = web.StreamResponse(headers={"Content-Type": media, **(headers or {})})
    await response.prepare(request)
    return response
