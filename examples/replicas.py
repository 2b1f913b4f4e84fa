"""Vote across three replicas, and kill one half way. Needs no key and no network.

The replicas are toy servers on loopback. For real ones, list their URLs in `base_url`.
"""

import asyncio
import random
import re
from collections import Counter

from aiohttp import web

from suffice import Model, Solver

served: Counter[str] = Counter()


async def start_replica(name: str) -> web.AppRunner:
    async def add(request: web.Request) -> web.Response:
        prompt = (await request.json())["messages"][-1]["content"]
        a, b = map(int, re.findall(r"(\d+) \+ (\d+)", prompt)[0])
        await asyncio.sleep(random.uniform(0.02, 0.06))
        served[name] += 1
        slip = random.randint(1, 9) if random.random() < 0.1 else 0
        message = {"role": "assistant", "content": f"The answer is {a + b + slip}."}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", add)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    return runner


async def kill(replica: web.AppRunner) -> None:
    for connection in replica.server.connections:
        connection.force_close()
    await replica.cleanup()


async def main() -> None:
    replicas = {name: await start_replica(name) for name in "abc"}
    urls = [f"http://127.0.0.1:{runner.addresses[0][1]}/v1" for runner in replicas.values()]
    model = Model("openai:toy", base_url=urls, concurrency=24)
    questions = [f"What is {number} + 17?" for number in range(120)]

    done = answered = 0
    async with Solver(model, kind="number") as solver:
        async for result in solver.solve_many(questions, budget=8):
            done += 1
            answered += result.answer is not None
            if done == len(questions) // 2:
                await kill(replicas.pop("a"))
                print(f"Killed replica a. Calls served so far: {dict(sorted(served.items()))}")
    print(f"Answered {answered} of {len(questions)}. Calls served: {dict(sorted(served.items()))}")
    for runner in replicas.values():
        await kill(runner)


if __name__ == "__main__":
    asyncio.run(main())
