"""Paying for a question's prompt once, by asking for several choices or by the prompt cache.

Which of these a server offers is learnt from its replies. Until then a long prompt is sent as if
both worked, since trying costs at most one wait. The controller is told only what has been seen,
so it never buys samples at a discount that turns out not to exist.
"""

import asyncio
from hashlib import blake2b

from suffice._messages import Caching, Reply, Request
from suffice._model import Model
from suffice._question import Question
from suffice._runtime import costs
from suffice._runtime.prompts import PromptSizes
from suffice.control.billing import SHORTEST_CACHED, Billing, Margins

_MOST_CHOICES = 16
_SHORTEST_TRIAL = 256
"""A prompt with fewer tokens isn't worth the wait that a server which ignores `n` would cause."""
_USUAL_PRICES = 1.0, 4.0, 0.1
"""Input, output and cached input, in proportion, for a model with no known price."""
_READING_SECONDS, _TOKENS_READ_A_SECOND = 2.0, 5000
"""About how long a server takes to read a prompt, after which it should be cached."""


class _FirstRequest:
    """The request that writes the prompt to a model's cache."""

    def __init__(self) -> None:
        self.cached = asyncio.Event()
        self.has_replied = False
        self.timer: asyncio.TimerHandle | None = None


class PromptSharing:
    """`most_calls` and `seconds` bound the question's calls.

    In a `hurry`, none waits for the cache. `is_alike` says that they all send one prompt.
    """

    def __init__(
        self,
        question: Question,
        sizes: PromptSizes,
        most_calls: float,
        seconds: float,
        *,
        hurry: bool,
        is_alike: bool,
    ) -> None:
        self._question, self._sizes, self._seconds = question, sizes, seconds
        self._most_calls, self._hurry, self._is_alike = most_calls, hurry, is_alike
        self._first: dict[Model, _FirstRequest] = {}

    def margins(self, model: Model) -> Margins:
        stats = model.account.prompts
        if not (stats.bills_once or (stats.caches and not self._sizes.is_short)):
            return Margins()
        prompt = self._prompt(model)
        billing = _billing(model, prompt, hopeful=False)
        if model.n is None and stats.choices_may_miss(self._seconds):
            billing = billing._replace(choices=False)
        return billing.margins(prompt, costs.likely_reply(model))

    def most_choices(self, model: Model) -> float:
        """How many samples may share a request."""
        stats = model.account.prompts
        if not model.traits.choices:
            return 1
        if model.n is not None:
            return min(model.n, stats.most_choices)
        if stats.most_choices < 2 or (self._sizes.is_short and not stats.bills_once):
            return 1
        if stats.choices_may_miss(self._seconds):
            return 1
        prompt = self._prompt(model)
        billing = _billing(model, prompt, hopeful=prompt >= _SHORTEST_TRIAL)
        is_worth_it = billing.shares_requests(prompt, costs.likely_reply(model))
        return min(_MOST_CHOICES, stats.most_choices) if is_worth_it else 1

    def caching(self, model: Model, request: Request, *, is_early: bool) -> Caching | None:
        """What to tell the provider. An early request goes while another is writing the cache."""
        if self._sizes.is_short or self._prompt(model) < SHORTEST_CACHED:
            return None
        context = self._question.context
        is_shared = bool(context) and self._sizes.of(model, context).likely >= SHORTEST_CACHED
        is_chat = any(message["role"] == "assistant" for message in context)
        rates = model.price.rates(0) if model.price else None
        pays_to_write = rates is not None and rates.cache_write > rates.prompt
        is_only_use = (
            request.n >= self._most_calls and request.messages is not self._question.messages
        )
        # A key of its own would send the question away from the cache that holds the context.
        key = (
            None if is_shared else blake2b(self._question.text.encode(), digest_size=8).hexdigest()
        )
        shared = len(context) if is_shared else 0
        if model.traits.marks_cache:
            # A chat or a tool loop sends its prompt again on the next turn.
            is_reread = self._most_calls > 1 or is_chat or "tools" in request.params
            opening = "" if self._is_alike else self._question.text
            reread = 0 if is_early else None if is_reread else shared
            return Caching(key, reread, shared, opening)
        if pays_to_write and is_only_use and not is_chat:
            return Caching(key, shared)
        return Caching(key, None)

    async def wait_for_cache(self, model: Model) -> bool:
        """Return when a request may go. True if it is the first, which must then be `ended`."""
        while first := self._first.get(model):
            if first.cached.is_set() or self._hurry or not self._is_worth_waiting(model):
                return False
            await first.cached.wait()
        self._first[model] = _FirstRequest()
        return True

    def sent(self, model: Model) -> None:
        first = self._first.get(model)
        # Where every miss is surcharged, it is too dear to guess when the cache is ready.
        awaits_reply = model.traits.marks_cache or model.account.prompts.caches_late
        if first and not (first.timer or first.has_replied or awaits_reply):
            seconds = _READING_SECONDS + self._prompt(model) / _TOKENS_READ_A_SECOND
            first.timer = asyncio.get_running_loop().call_later(seconds, first.cached.set)

    def is_written(self, model: Model) -> bool | None:
        """True after the first reply, False after only a wait, and None before either."""
        first = self._first.get(model)
        return first.has_replied if first and first.cached.is_set() else None

    def ended(self, model: Model, reply: Reply | None) -> None:
        """The first request is over. If it failed, another takes its place."""
        first = self._first[model] if reply else self._first.pop(model)
        first.has_replied = reply is not None
        first.cached.set()
        if first.timer:
            first.timer.cancel()

    def _is_worth_waiting(self, model: Model) -> bool:
        prompt = self._prompt(model)
        has_cache = model.traits.marks_cache or model.account.prompts.caches
        billing = _billing(model, prompt, hopeful=bool(model.price or has_cache))
        if billing.cached == billing.prompt and has_cache:
            # A price of two numbers says nothing of the discount that a cache will have.
            billing = billing._replace(cached=billing.prompt * _USUAL_PRICES[2])
        return billing.waits_for_cache(prompt, costs.likely_reply(model))

    def _prompt(self, model: Model) -> int:
        return self._sizes.of_question(model, "").likely


def _billing(model: Model, prompt_tokens: int, *, hopeful: bool) -> Billing:
    """`hopeful` assumes whatever the server hasn't yet shown."""
    stats, (prompt, completion, cached) = model.account.prompts, _USUAL_PRICES
    if price := model.price:
        rates = price.rates(prompt_tokens)
        prompt, completion, cached = (
            1e6 * r for r in (rates.prompt, rates.completion, rates.cached)
        )
    caches = hopeful if stats.caches is None else stats.caches
    once = hopeful if stats.bills_once is None else stats.bills_once
    once = once and model.traits.choices
    choices = once and min(model.n or 2, stats.most_choices) > 1 and not model.traits.arm
    # What is cached before the question begins is cheap for its first sample too.
    prompt += (cached - prompt) * stats.cached_at_first
    return Billing(prompt, completion, cached if caches else None, choices)
