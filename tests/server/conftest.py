from contextlib import AsyncExitStack
from dataclasses import dataclass

import aiohttp
import pytest
from openai import AsyncOpenAI
from prometheus_client.parser import text_string_to_metric_families

from suffice import Model
from suffice.server import serve
from tests.servers import ChatServer

QUESTION = [{"role": "user", "content": "What is 3 + 4?"}]
BODY = {"model": "m", "messages": QUESTION}
UPSTREAM_KEY = "upstream-secret-0123456789"


@dataclass
class Rig:
    """An upstream, a proxy in front of it, and two clients of the proxy."""

    upstream: ChatServer
    url: str
    client: AsyncOpenAI
    http: aiohttp.ClientSession

    @property
    def calls(self):
        return len(self.upstream.requests)

    async def ask(self, prompt=QUESTION, *, suffice=None, model="m", **params):
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        extra = params.pop("extra_body", {"suffice": suffice})
        create = self.client.chat.completions.create
        return await create(model=model, messages=messages, extra_body=extra, **params)

    async def post(self, **request):
        """The status and the error's code, once the error is seen to be in OpenAI's shape."""
        async with self.http.post("/v1/chat/completions", **request) as response:
            error = (await response.json()).get("error")
        assert error is None or error.keys() == {"message", "type", "param", "code"}
        return response.status, error and error["code"]

    async def metrics(self):
        async with self.http.get("/metrics") as response:
            families = text_string_to_metric_families(await response.text())
        return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


@pytest.fixture
async def proxy():
    async with AsyncExitStack() as stack:

        async def start(script="The answer is 7.", *, names=("m",), model=None, **settings):
            enter = stack.enter_async_context
            upstream = await enter(ChatServer(script))
            given = {"base_url": upstream.url, "api_key": UPSTREAM_KEY, **(model or {})}
            models = [Model(f"openai:{name}", **{"retry_seconds": 0, **given}) for name in names]
            url = await enter(serve(models, drain=0, **settings))
            key = settings.get("api_key", "unused")
            client = await enter(AsyncOpenAI(base_url=url, api_key=key, max_retries=0))
            connector = aiohttp.TCPConnector(limit=0)
            http = await enter(aiohttp.ClientSession(url.removesuffix("v1"), connector=connector))
            return Rig(upstream, url, client, http)

        yield start
