"""A three-step tool loop on each kind of upstream, which refuses a turn that lacks its reasoning.

The model asks for the stock of an item, then for its price, and then answers. Every sample has
reasoning and ids of its own, so only a whole sample's data passes.
"""

import base64
import json
from itertools import count

from tests.backends.gemini_server import GeminiServer
from tests.backends.protocol_servers import MessagesServer, ResponsesServer
from tests.servers import ChatServer, Say, error

QUESTION = "What is our stock of bolts worth?"
ANSWER = "The answer is 42."
RESULTS = {"stock": "6 in stock", "price": "7 each"}
PARAMETERS = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}
TOOLS = [{"name": name, "parameters": PARAMETERS} for name in RESULTS]

UPSTREAMS = {
    "anthropic": MessagesServer,
    "openai-responses": ResponsesServer,
    "gemini": GeminiServer,
    "deepseek": ChatServer,
    "openrouter": ChatServer,
}


class ToolLoop:
    """A script for the upstream with this prefix."""

    def __init__(self, prefix):
        self._prefix, self._numbers = prefix, count()
        self._needs = {}
        """For each call's id, what must come back with it."""
        self.finished = 0

    def __call__(self, body):
        values = list(_values({**body, "tools": None}))
        ids = [name for name in self._needs if name in values]
        step = sum(result in json.dumps(body) for result in RESULTS.values())
        if len(ids) != step or any(values.count(name) != 2 for name in ids):
            return error(400, "A result doesn't have its call's id.")
        if not all(values.count(self._needs[name]) == 1 for name in ids):
            return error(400, "A call's reasoning didn't come back, once and intact.")
        name = f"call_{next(self._numbers)}"
        extra, self._needs[name] = self._reasoning(name)
        if step == len(RESULTS):
            self.finished += 1
            return Say(ANSWER, extra=extra)
        function = {"name": list(RESULTS)[step], "arguments": '{"item": "bolts"}'}
        call = {"id": name, "type": "function", "function": function}
        return Say(None, "tool_calls", tool_calls=[call], extra=extra)

    def _reasoning(self, name):
        thought = f'Hm, "bolts"\n\ndata: é 🦊 {name}'
        signature = base64.b64encode(f"signed {name}.".encode()).decode()
        if self._prefix == "gemini":
            return {"thoughtSignature": signature}, signature
        if self._prefix == "deepseek":
            return {"reasoning_content": thought}, thought
        if self._prefix == "openrouter":
            detail = {"type": "reasoning.text", "text": thought, "signature": signature, "index": 0}
            return {"reasoning_details": [detail]}, [detail]
        entry = {"type": "thinking", "thinking": thought, "signature": signature}
        if self._prefix == "openai-responses":
            summary = [{"type": "summary_text", "text": thought}]
            entry = {"type": "reasoning", "id": f"rs_{name}", "summary": summary}
            # Only the encrypted content is needed, and inspect_ai leaves the summary out.
            return {"thoughts": [{**entry, "encrypted_content": signature}]}, signature
        return {"thoughts": [entry]}, entry


def _values(value):
    yield value
    if isinstance(value, dict):  # litellm sends its own copy of a provider's fields here.
        value = {**value, "provider_specific_fields": None}
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
