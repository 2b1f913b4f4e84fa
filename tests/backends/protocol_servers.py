"""Anthropic's Messages and OpenAI's Responses on loopback, with the script of `tests.servers`.

They are written from the official SDKs' types, and use none of suffice's code.
"""

import json

from aiohttp import web

from tests.servers import Server, Status, words

STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}


def anthropic_error(status, kind, message, headers=None, **fields):
    body = {"type": "error", "error": {"type": kind, "message": message, **fields}}
    return Status(status, body, headers or {})


class _OneChoice(Server):
    counts = True
    """Whether it has the route that counts tokens."""

    def choices_for(self, body):
        return 1

    def is_streamed(self, request, body):
        return body.get("stream", False)

    async def _handle(self, request):
        if not request.path.endswith("_tokens"):
            return await super()._handle(request)
        body = await request.json()
        if not self.counts or {"max_tokens", "stream", "store"} & body.keys():
            return web.json_response({"error": "no"}, status=400 if self.counts else 404)
        return web.json_response({"input_tokens": self.prompt_tokens_of(body)})


class MessagesServer(_OneChoice):
    """It keeps a prompt cache by Anthropic's rules, and its own books."""

    def __init__(self, script="The answer is 7.", *, port=0):
        super().__init__(script, port=port)
        self.paid = 0.0
        """For input, in tokens at the plain price."""
        self._cache = set()
        self._usages = {}

    def cap_of(self, body):
        return body["max_tokens"]

    def prompt_tokens_of(self, body):
        return sum(map(_size, blocks_of(body)))

    async def _answer(self, request, body, says):
        blocks = blocks_of(body)
        marks = [
            (at + 1, b["cache_control"]) for at, b in enumerate(blocks) if "cache_control" in b
        ]
        lives = [mark.get("ttl", "5m") for _, mark in marks]
        if len(marks) > 4 or lives != sorted(lives):
            fault = anthropic_error(400, "invalid_request_error", "cache_control is misplaced")
            return await self._fail(request, body, fault)
        plain = [json.dumps({**block, "cache_control": None}, sort_keys=True) for block in blocks]

        def size(end):
            return sum(map(_size, blocks[:end]))

        marks = [(end, mark) for end, mark in marks if size(end) >= 1024]
        ends = range(1, marks[-1][0] + 1) if marks else ()
        read = max((size(end) for end in ends if tuple(plain[:end]) in self._cache), default=0)
        written = max(0, size(marks[-1][0]) - read) if marks else 0
        hour = max((size(end) - read for end, m in marks if m.get("ttl") == "1h"), default=0)
        read, hour = read or says[0].cached, max(hour, 0)
        fresh = size(len(blocks)) - read - written
        self.paid += fresh + 0.1 * read + 1.25 * (written - hour) + 2 * hour
        self._usages[id(body)] = {
            "input_tokens": fresh,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {
                "ephemeral_1h_input_tokens": hour,
                "ephemeral_5m_input_tokens": written - hour,
            },
        }
        response = await super()._answer(request, body, says)
        self._cache |= {tuple(plain[:end]) for end, _ in marks}  # Usable only from now.
        return response

    def document(self, body, says, prompt, completion):
        (say,) = says
        content = list(say.extra.get("thoughts", ()))
        content += [{"type": "text", "text": say.text}] if say.text else []
        for call in say.tool_calls or ():
            name, given = call["function"]["name"], json.loads(call["function"]["arguments"])
            content.append({"type": "tool_use", "id": call["id"], "name": name, "input": given})
        usage = {
            **self._usages.get(id(body), {"input_tokens": prompt}),
            "output_tokens": completion,
            "output_tokens_details": {"thinking_tokens": say.reasoning},
        }
        reason = "refusal" if say.refusal else STOP_REASONS.get(say.finish, say.finish)
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m"}
        return {**head, "content": content, "stop_reason": reason, "usage": usage}

    def events(self, body, says, prompt, completion):
        whole = self.document(body, says, prompt, completion)
        usage = {**whole["usage"], "output_tokens": 1, "output_tokens_details": None}
        begun = {**whole, "content": [], "stop_reason": None, "usage": usage}
        yield {"type": "message_start", "message": begun}
        yield {"type": "ping"}
        for index, block in enumerate(whole["content"]):
            empty, deltas = _deltas(block)
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for delta in deltas:
                yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        usage = {name: whole["usage"][name] for name in ("output_tokens", "output_tokens_details")}
        ending = {"stop_reason": whole["stop_reason"]}
        yield {"type": "message_delta", "delta": ending, "usage": {"input_tokens": None, **usage}}
        yield {"type": "message_stop"}

    def partial_event(self, text):
        block = {"type": "text", "text": text}
        return {"type": "content_block_start", "index": 0, "content_block": block}


def blocks_of(body):
    turns = [body.get("system", []), *(turn["content"] for turn in body["messages"])]
    listed = [[{"type": "text", "text": t}] if isinstance(t, str) else t for t in turns]
    return [*body.get("tools", ()), *(block for turn in listed for block in turn)]


def _size(block):
    return len(words(block.get("text")))


def _deltas(block):
    def pieces(kind, field, text):
        return [{"type": kind, field: word} for word in words(text)]

    match block:
        case {"type": "text", "text": text}:
            return {"text": ""}, pieces("text_delta", "text", text)
        case {"type": "thinking", "thinking": text, "signature": signature}:
            signed = pieces("signature_delta", "signature", signature)
            empty = {"thinking": "", "signature": ""}
            return empty, pieces("thinking_delta", "thinking", text) + signed
        case {"type": "tool_use", "input": given}:
            return {"input": {}}, pieces("input_json_delta", "partial_json", json.dumps(given))
    return {}, []


class ResponsesServer(_OneChoice):
    root = "/v1"

    def cap_of(self, body):
        return body.get("max_output_tokens")

    def prompt_tokens_of(self, body):
        items = body["input"] if isinstance(body["input"], list) else [{"content": body["input"]}]
        return sum(len(words(str(item.get("content")))) for item in items)

    def document(self, body, says, prompt, completion):
        (say,) = says
        output = list(say.extra.get("thoughts", ()))
        if say.text or say.refusal:
            part = {"type": "output_text", "text": say.text, "annotations": []}
            part = {"type": "refusal", "refusal": say.refusal} if say.refusal else part
            said = {"role": "assistant", "status": "completed", "content": [part]}
            output.append({"type": "message", "id": "msg_1", **said})
        for call in say.tool_calls or ():
            output.append({"type": "function_call", "call_id": call["id"], **call["function"]})
        cause = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(say.finish)
        return {
            "id": "resp_1",
            "object": "response",
            "created_at": 0,
            "model": "m",
            "error": None,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "output": output,
            "status": "incomplete" if cause else "completed",
            "incomplete_details": cause and {"reason": cause},
            "usage": {
                "input_tokens": prompt,
                "input_tokens_details": {"cached_tokens": say.cached, "cache_write_tokens": 0},
                "output_tokens": completion,
                "output_tokens_details": {"reasoning_tokens": say.reasoning},
                "total_tokens": prompt + completion,
            },
        }

    def events(self, body, says, prompt, completion):
        whole = self.document(body, says, prompt, completion)
        begun = {**whole, "status": "in_progress", "output": [], "usage": None}
        yield {"type": "response.created", "response": begun}
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "content_index": 0, "item_id": item.get("id")}
            empty = {"content": []} if item["type"] == "message" else {}
            yield {"type": "response.output_item.added", **at, "item": item | empty}
            if empty and says[0].text:
                part = {**item["content"][0], "text": ""}
                yield {"type": "response.content_part.added", **at, "part": part}
                yield from (self.partial_event(word) | at for word in words(says[0].text))
            yield {"type": "response.output_item.done", **at, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}

    def partial_event(self, text):
        return {"type": "response.output_text.delta", "delta": text, "logprobs": []}
