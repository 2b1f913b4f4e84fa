"""Runs each client's tool loop through the proxy, over each upstream. See scripts/clients.sh."""

import asyncio
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack

from suffice import Model
from suffice.server import serve
from tests.backends.tool_loop import UPSTREAMS, ToolLoop
from tests.clients.loops import CLIENTS

KEY = "key-for-the-proxy"


async def main(names: list[str]) -> int:
    loops, models, failures = {prefix: ToolLoop(prefix) for prefix in UPSTREAMS}, [], 0
    async with AsyncExitStack() as stack:
        for prefix, server in UPSTREAMS.items():
            upstream = await stack.enter_async_context(server(loops[prefix]))
            # Frameworks choose Responses, and return its reasoning, by the model's name.
            name = "gpt-6-luna" if prefix == "openai-responses" else f"via-{prefix}"
            settings = {"base_url": upstream.url, "api_key": "unused", "name": name}
            models.append(Model(f"{prefix}:m", **settings))
        url = await stack.enter_async_context(serve(models, api_key=KEY))
        scratch = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.update(
            **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), url),
            **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE"), url.removesuffix("/v1")),
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), KEY),
            **dict.fromkeys(("DSPY_CACHEDIR", "INSPECT_LOG_DIR", "XDG_DATA_HOME"), scratch),
        )
        # Clients block, and some keep an event loop for the thread that first used them.
        thread = stack.enter_context(ThreadPoolExecutor(1))
        for name in names or CLIENTS:
            outcomes = []
            for (prefix, loop), model in zip(loops.items(), models, strict=True):
                before = loop.finished
                try:
                    text = await asyncio.wrap_future(thread.submit(CLIENTS[name], model.name))
                    assert "42" in text and loop.finished > before, text
                except Exception as error:
                    failures += 1
                    print(f"{name} over {prefix}: {error!r:.600}", file=sys.stderr)
                    outcomes.append(f"{prefix} FAILED")
                else:
                    outcomes.append(f"{prefix} ok")
            print(f"{name:24}", ", ".join(outcomes), flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(asyncio.run(main(sys.argv[1:])))
