"""A backend that bills as providers do, and keeps its own books."""

import asyncio
import itertools
import math
import random
from bisect import bisect_left

from suffice.backends import Choice, Reply, Tokens

_SENTENCES = (
    "The customer wrote to us on Monday because the second parcel had not come. "
    "She says that the first one was left outside in the rain, and that two of the books were wet. "
    "Our records show that both were sent on the same day from the northern warehouse. "
    "Under the terms of the contract, we must replace damaged goods or return what was paid. "
)


def prose(words):
    return " ".join(itertools.islice(itertools.cycle(_SENTENCES.split()), words))


def _shared(one, other):
    """The length of their common start."""
    return bisect_left(range(len(one)), True, key=lambda n: not other.startswith(one[: n + 1]))


class Books:
    """A token is four bytes. Prices are $1 in, $0.10 cached and $5 out, for a million.

    `choices` is None if `n` is ignored, or whether the prompt is billed "once" or for "each".
    A prompt of 1,024 tokens or more is cached `cache_after` seconds after it first arrives.
    """

    def __init__(self, choices=None, cache_after=None):
        self.choices, self._cache_after = choices, cache_after
        self.usd = self.dearest_call = 0.0
        self._seen = {}

    def bill(self, prompt, lengths, now):
        tokens = math.ceil(len(prompt.encode()) / 4)
        cached = self._cached(prompt, now)
        times = len(lengths) if self.choices == "each" else 1
        used = Tokens(times * tokens, sum(lengths), cached=times * cached)
        usd = (used.prompt - 0.9 * used.cached + 5 * used.completion) / 1e6
        self.usd += usd
        self.dearest_call = max(self.dearest_call, usd)
        return used

    def _cached(self, prompt, now):
        if self._cache_after is None or len(prompt) < 4 * 1024:
            return 0
        earlier = self._seen.setdefault(prompt[: 4 * 1024], {})
        ready = [text for text, at in earlier.items() if at + self._cache_after <= now]
        shared = (
            len(prompt)
            if prompt in ready
            else max((_shared(prompt, text) for text in ready), default=0)
        )
        earlier.setdefault(prompt, now)
        return shared // 4 // 128 * 128


class BillingBackend(Books):
    """Each reply has about `reply` tokens and takes `seconds`."""

    def __init__(
        self, reply, *, seconds=1, spread=0, keeps_cap=True, counts=True, answer=None, **billing
    ):
        super().__init__(**billing)
        self._reply, self._seconds, self._spread = reply, seconds, spread
        self._keeps_cap, self._counts = keeps_cap, counts
        self._answer = answer or (lambda _: "7")
        self._draw, self._serial = random.Random(0), itertools.count()
        self.requests, self.starts, self.used = [], [], []

    async def complete(self, request):
        now = asyncio.get_running_loop().time()
        written = [self._write(request) for _ in range(request.n if self.choices else 1)]
        prompt = "".join(message["content"] for message in request.messages)
        tokens = self.bill(prompt, [length for _, length in written], now)
        self.requests.append(request)
        self.starts.append(now)
        self.used.append((now, tokens.prompt + tokens.completion))
        await asyncio.sleep(self._seconds)
        return Reply([choice for choice, _ in written], tokens if self._counts else None)

    def _write(self, request):
        length = round(self._reply * self._draw.uniform(1 - self._spread, 1 + self._spread))
        if self._keeps_cap and length > (request.max_tokens or math.inf):
            return Choice("the " * request.max_tokens, "length"), request.max_tokens
        end = f"#{next(self._serial)}\nBest attempt: 1\nAnswer: {self._answer(request)}"
        return Choice("the " * max(0, length - len(end) // 4) + end), length
