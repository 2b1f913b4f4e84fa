"""Client CPU a call: HTTPBackend against bare aiohttp and the OpenAI SDK, on loopback.

Run from a clone: python -m benchmarks.http_overhead
"""

import asyncio
import multiprocessing
import statistics
import time

import aiohttp
import openai
import orjson

from suffice.backends import Request
from suffice.backends.http import HTTPBackend
from tests.servers import ChatServer

ROUNDS, WORKERS, CALLS_EACH = 21, 32, 20
MESSAGES = [{"role": "user", "content": "word " * 100}]
BODY = {"model": "m", "messages": MESSAGES, "max_tokens": 500}


def serve(urls):
    async def run():
        async with ChatServer("word " * 200) as server:
            urls.put(server.url)
            await asyncio.Event().wait()

    asyncio.run(run())


async def microseconds_a_call(call):
    async def work():
        for _ in range(CALLS_EACH):
            assert (await call()).startswith("word")

    started = time.process_time()
    await asyncio.gather(*(work() for _ in range(WORKERS)))
    return (time.process_time() - started) / (WORKERS * CALLS_EACH) * 1e6


async def compare(url):
    backend = HTTPBackend("m", base_url=url, api_key="k")
    headers = {"Authorization": "Bearer k", "Content-Type": "application/json"}
    session = aiohttp.ClientSession(headers=headers)
    client = openai.AsyncOpenAI(base_url=url, api_key="k")
    endpoint = f"{url}/chat/completions"

    async def bare():
        async with session.post(endpoint, json=BODY) as response:
            return (await response.json())["choices"][0]["message"]["content"]

    async def bare_with_orjson():
        async with session.post(endpoint, data=orjson.dumps(BODY)) as response:
            return orjson.loads(await response.read())["choices"][0]["message"]["content"]

    async def suffice():
        return (await backend.complete(Request(MESSAGES, 500))).choices[0].text

    async def openai_sdk():
        return (await client.chat.completions.create(**BODY)).choices[0].message.content

    timings = {call: [] for call in (bare, bare_with_orjson, suffice, openai_sdk)}
    await backend.open()
    async with session, client:
        for _ in range(ROUNDS):  # In turns, so that all meet the same noise.
            for call, rounds in timings.items():
                rounds.append(await microseconds_a_call(call))
    await backend.close()
    for call, rounds in timings.items():
        ratio = statistics.median(a / b for a, b in zip(rounds, timings[bare], strict=True))
        print(f"{call.__name__:18}{statistics.median(rounds):7.0f} us  {ratio:5.2f} x bare")


if __name__ == "__main__":
    urls = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=(urls,), daemon=True).start()
    asyncio.run(compare(urls.get()))
