"""`suffice serve` under load: memory over rounds of 1,000 requests, added latency and CPU.

    python benchmarks/proxy_load.py [--rounds 20]

The proxy runs with default settings in a process of its own, and so does a toy upstream on
loopback. Memory and CPU are read from /proc, so this needs Linux.
"""

import argparse
import asyncio
import os
import re
import statistics
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import orjson
from aiohttp import web

AT_ONCE = 1000
FILLER = "The ledger for that week shows nothing unusual, and the clerk signed it. "
SHAPES = {
    # Messages before the question, bytes in each, and requests to time.
    "100 B": (0, 0, 500),
    "100 kB in 100 messages": (100, 1000, 300),
    "1 MB in 2,000 messages": (2000, 470, 60),
    "7 MB in one message": (1, 7_000_000, 20),
}


async def upstream() -> None:
    """Repeats the number in the question, after the delay that `user` gives."""

    async def complete(request: web.Request) -> web.Response:
        body = orjson.loads(await request.read())
        await asyncio.sleep(float(body["user"]))
        number = re.findall(r"\d+", body["messages"][-1]["content"])[0]
        message = {"role": "assistant", "content": f"The answer is {number}."}
        usage = {"prompt_tokens": 10, "completion_tokens": 5}
        return web.json_response({"choices": [{"message": message}], "usage": usage})

    app = web.Application(client_max_size=2**24)
    app.router.add_post("/v1/chat/completions", complete)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}/v1", flush=True)
    await asyncio.Event().wait()


@asynccontextmanager
async def started(*arguments: str) -> AsyncIterator[tuple[int, str]]:
    """A Python process's id, and the URL that it prints."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SUFFICE_")}
    process = await asyncio.create_subprocess_exec(
        sys.executable, *arguments, stdout=asyncio.subprocess.PIPE, env=environment
    )
    try:
        assert process.stdout
        yield process.pid, (await process.stdout.readline()).split()[-1].decode()
    finally:
        process.kill()
        await process.wait()


def megabytes(pid: int, field: str = "VmRSS") -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1000


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def body(number: int, *, messages: int = 0, size: int = 0, delay: float = 0) -> bytes:
    earlier = {"role": "user", "content": (FILLER * (size // len(FILLER) + 1))[:size]}
    question = {"role": "user", "content": f"What is {number} plus nothing?"}
    history = [earlier] * messages + [question]
    return orjson.dumps({"model": "toy", "messages": history, "user": str(delay)})


async def ask(session: aiohttp.ClientSession, url: str, content: bytes) -> dict:
    payload = aiohttp.BytesPayload(content, content_type="application/json")
    async with session.post(f"{url}/chat/completions", data=payload) as response:
        return await response.json()


async def rounds(pid: int, url: str, count: int, size: int) -> None:
    print(f"\n{AT_ONCE:,} requests at once, each with {size:,} bytes of history:\n")
    print("| round | answered rightly | seconds | proxy's memory, MB |\n|---|---|---|---|")
    right = 0
    for turn in range(1, count + 1):
        numbers = range(turn * AT_ONCE, (turn + 1) * AT_ONCE)
        began = time.perf_counter()
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            replies = await asyncio.gather(
                *(ask(session, url, body(n, messages=1, size=size, delay=0.05)) for n in numbers)
            )
        seconds = time.perf_counter() - began
        answers = [reply.get("suffice", {}).get("answer") for reply in replies]
        right += sum(answer == str(n) for answer, n in zip(answers, numbers, strict=True))
        if turn in (1, 2, 5) or turn % 10 == 0 or turn == count:
            score = f"{right:,} of {turn * AT_ONCE:,}"
            print(f"| {turn} | {score} | {seconds:.1f} | {megabytes(pid):.0f} |")


async def overhead(pid: int, url: str, upstream_url: str) -> None:
    print("\n| body | calls | direct, ms | proxied, ms | added, ms | proxy's CPU, ms |")
    print("|---|---|---|---|---|---|")
    async with aiohttp.ClientSession() as session:

        async def timed(target: str, content: bytes) -> float:
            began = time.perf_counter()
            await ask(session, target, content)
            return 1000 * (time.perf_counter() - began)

        for label, (messages, size, repeats) in SHAPES.items():
            content = body(7, messages=messages, size=size)
            calls = (await ask(session, url, content))["suffice"]["calls"]
            before = cpu_seconds(pid)
            pairs = [
                (await timed(upstream_url, content), await timed(url, content))
                for _ in range(repeats)
            ]
            cpu = 1000 * (cpu_seconds(pid) - before) / repeats
            direct, proxied = map(statistics.median, zip(*pairs, strict=True))
            added = proxied - calls * direct  # The vote's calls follow one another.
            print(f"| {label} | {calls} | {direct:.2f} | {proxied:.2f} | {added:.2f} | {cpu:.2f} |")
    print(f"\nThe proxy's peak memory was {megabytes(pid, 'VmHWM'):.0f} MB.")


async def main(count: int) -> None:
    async with started(__file__, "--upstream") as (_, upstream_url):
        options = "--port", "0", "--model", "openai:toy", "--base-url", upstream_url
        for size in (100, 100_000):
            async with started("-m", "suffice", "serve", *options) as (pid, url):
                await rounds(pid, url, count, size)
        async with started("-m", "suffice", "serve", *options) as (pid, url):
            await overhead(pid, url, upstream_url)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--upstream", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    asyncio.run(upstream() if args.upstream else main(args.rounds))
