"""Token counts as both of OpenAI's protocols give them, under different names."""

from typing import Any, NamedTuple

from suffice._messages import Tokens
from suffice.protocols.base import Document, read_count


class UsageNames(NamedTuple):
    prompt: str
    prompt_details: str
    completion: str
    completion_details: str

    def read(self, usage: Any) -> Tokens | None:
        prompt, completion = read_count(usage, self.prompt), read_count(usage, self.completion)
        if prompt is None or completion is None or prompt == completion == 0:
            return None
        reasoning = read_count(usage.get(self.completion_details), "reasoning_tokens") or 0
        # Some servers leave reasoning out of the completion, but not out of the total.
        completion = max(completion, reasoning, (read_count(usage, "total_tokens") or 0) - prompt)
        details = usage.get(self.prompt_details)
        cached = min(read_count(details, "cached_tokens") or 0, prompt)
        written = min(read_count(details, "cache_write_tokens") or 0, prompt - cached)
        return Tokens(prompt, completion, reasoning, cached, written)

    def write(self, tokens: Tokens) -> Document:
        cache = {"cached_tokens": tokens.cached, "cache_write_tokens": tokens.cache_write}
        return {
            self.prompt: tokens.prompt,
            self.completion: tokens.completion,
            "total_tokens": tokens.prompt + tokens.completion,
            self.prompt_details: cache,
            self.completion_details: {"reasoning_tokens": tokens.reasoning},
        }


CHAT_USAGE = UsageNames(
    "prompt_tokens", "prompt_tokens_details", "completion_tokens", "completion_tokens_details"
)
RESPONSES_USAGE = UsageNames(
    "input_tokens", "input_tokens_details", "output_tokens", "output_tokens_details"
)
