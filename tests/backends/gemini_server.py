"""Gemini's generateContent on loopback, with the script of `tests.servers`."""

import json

from tests.servers import Server, Status, words

REASONS = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}


def google_error(code, status, message, *details):
    return Status(
        code, {"error": {"code": code, "status": status, "message": message, "details": details}}
    )


class GeminiServer(Server):
    route = "/v1beta/models/{call}"

    def choices_for(self, body):
        return body.get("generationConfig", {}).get("candidateCount", 1)

    def cap_of(self, body):
        return body.get("generationConfig", {}).get("maxOutputTokens")

    def prompt_tokens_of(self, body):
        turns = [*body["contents"], body.get("systemInstruction", {"parts": []})]
        return sum(len(words(part.get("text"))) for turn in turns for part in turn["parts"])

    def is_streamed(self, request, body):
        return request.path.endswith(":streamGenerateContent")

    def document(self, body, says, prompt, completion):
        candidates = [candidate(_parts(say), _reason(say), i) for i, say in enumerate(says)]
        return {"candidates": candidates, "usageMetadata": _usage(says, prompt, completion)}

    def events(self, body, says, prompt, completion):
        running = {"promptTokenCount": prompt, "totalTokenCount": prompt}
        for index, say in enumerate(says):
            for part in _parts(say):
                yield {"candidates": [candidate([part], index=index)], "usageMetadata": running}
        ends = [candidate([{"text": ""}], _reason(say), i) for i, say in enumerate(says)]
        yield {"candidates": ends, "usageMetadata": _usage(says, prompt, completion)}

    def partial_event(self, text):
        return {"candidates": [candidate([{"text": text}])]}


def candidate(parts, reason=None, index=0):
    fields = {"content": {"role": "model", "parts": parts} if parts else {}, "index": index}
    return {**fields, "finishReason": reason} if reason else fields


def _reason(say):
    return "SAFETY" if say.refusal else REASONS.get(say.finish, say.finish)


def _parts(say):
    parts = [{"text": "Perhaps 99. ", "thought": True}] if say.reasoning else []
    parts += [{"text": word} for word in words(say.text)]
    for call in say.tool_calls or []:
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        parts.append({"functionCall": {"id": call["id"], "name": name, "args": arguments}})
    return [*parts[:-1], parts[-1] | say.extra] if parts else []


def _usage(says, prompt, completion):
    thoughts = sum(say.reasoning for say in says)
    counts = {
        "promptTokenCount": prompt,
        "candidatesTokenCount": completion - thoughts,
        "thoughtsTokenCount": thoughts,
        "cachedContentTokenCount": says[0].cached,
        "totalTokenCount": prompt + completion,
    }
    return {name: count for name, count in counts.items() if count}
