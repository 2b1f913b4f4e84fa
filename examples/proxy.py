"""An application on the official OpenAI client, with only its base URL changed.

Needs the `openai` extra, and no key or network: the model is a scripted one. For a real one, run
`suffice serve --model openai:NAME` and use the URL that it prints.
"""

import asyncio
from itertools import cycle

from openai import AsyncOpenAI

from suffice.server import serve
from suffice.testing import FakeModel

attempts = cycle(["17 × 23 = 381", "17 × 23 = 391", "340 + 51 = 391", "The answer is 391."])


def reply(request):
    if "haiku" in request.messages[-1]["content"]:
        return "Ten calls would agree\non nothing but the season,\nso one is enough."
    return next(attempts)


async def main() -> None:
    async with (
        serve(FakeModel(reply, name="toy")) as base_url,
        AsyncOpenAI(base_url=base_url, api_key="unused") as client,
    ):
        for prompt in ("What is 17 × 23?", "Write a haiku about votes."):
            completion = await client.chat.completions.create(
                model="toy", messages=[{"role": "user", "content": prompt}]
            )
            vote = completion.suffice
            print(f"> {prompt}\n{completion.choices[0].message.content}")
            print(f"  votes {vote['votes']}, {vote['stop_reason']}, calls: {vote['calls']}\n")


if __name__ == "__main__":
    asyncio.run(main())
