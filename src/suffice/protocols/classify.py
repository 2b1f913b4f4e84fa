"""vLLM's /classify route: a conversation in, and a reward model's score out as a reply's text."""

from collections.abc import Mapping
from typing import Any

from suffice._messages import Choice, Reply, Request, Tokens
from suffice.errors import InputError
from suffice.protocols.base import Codec, Collector, Garbled, Reported, read_count
from suffice.protocols.endpoint import Endpoint


class ClassifyCodec(Codec):
    path = "/classify"

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def encode(self, request: Request) -> Mapping[str, Any]:
        # With the activation, all large rewards would round to 1.
        body = {"model": self.endpoint.model, "messages": request.messages, "use_activation": False}
        return {**body, **request.params}

    def collector(self, request: Request) -> Collector:
        raise InputError(f"{self.endpoint.url} sent a stream, so it is not vLLM's classify route.")

    def decode(self, document: object, request: Request, headers: Mapping[str, str]) -> Reply:
        match document:
            case {"data": [{"probs": [float(score) | int(score)]}], **rest}:
                prompt = read_count(rest.get("usage"), "prompt_tokens")
                return Reply([Choice(repr(score))], None if prompt is None else Tokens(prompt, 0))
            case {"data": [{"probs": [_, _, *_]}]}:
                raise InputError(
                    f"{self.endpoint.model} has several classes, but a reward is one number."
                )
            case {"error": _}:
                raise Reported(document)
        raise Garbled("the body holds no score")
