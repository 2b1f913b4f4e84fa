"""What a protocol must do to be served: read a caller's request, and write the reply."""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import orjson

from suffice._messages import Choice, Tokens
from suffice.errors import InputError
from suffice.protocols.base import Document


class Unsupported(InputError):
    """A part of a request that the protocol has and this server can't honour."""

    def __init__(self, param: str, message: str) -> None:
        super().__init__(message)
        self.param = param


class Answer(NamedTuple):
    choice: Choice
    tokens: Tokens
    extra: Mapping[str, Any]
    """Fields of our own for the reply."""


class Problem(NamedTuple):
    status: int
    code: str
    message: str
    param: str | None


class CallerCodec(ABC):
    """One request in one protocol, and its reply. The body may be in any shape."""

    path: ClassVar[str]
    count_path: ClassVar[str | None] = None
    keep_alive: ClassVar[bytes] = b": voting\n\n"

    def __init__(self, body: Document) -> None:
        self._body = body
        self._text_sent = ""

    @abstractmethod
    def request(self) -> Document:
        """The body in neutral form. Unknown fields stay in it, for the server to refuse."""

    def native(self) -> Mapping[str, Document]:
        """The value of the `NATIVE` parameter, for settings that the neutral form lacks."""
        return {}

    @abstractmethod
    def document(self, answer: Answer) -> Document: ...

    def piece(self, piece: Choice) -> bytes:
        """The events for a piece of text, ahead of the whole answer."""
        events = self._piece(piece)
        self._text_sent += piece.text
        return events

    def end(self, answer: Answer) -> bytes:
        """The events for all of the answer that has not been sent."""
        text, sent = answer.choice.text, self._text_sent
        if not text.startswith(sent):  # What the caller has seen can't be taken back.
            text, answer = sent, answer._replace(choice=answer.choice._replace(text=sent))
        rest = self.piece(Choice(text[len(sent) :])) if sent and text != sent else b""
        return rest + self._end(answer)

    @abstractmethod
    def _piece(self, piece: Choice) -> bytes: ...

    @abstractmethod
    def _end(self, answer: Answer) -> bytes: ...

    @abstractmethod
    def failure(self, problem: Problem) -> bytes:
        """The events that end a stream which has begun."""

    def count(self, tokens: int) -> Document:
        return {"input_tokens": tokens}

    @staticmethod
    def error(problem: Problem) -> Document:
        """OpenAI's shape, unless the protocol has its own."""
        status, code, message, param = problem
        kind = "server_error" if status >= 500 else "invalid_request_error"
        kind = "rate_limit_error" if status == 429 else kind
        return {"error": {"message": message, "type": kind, "param": param, "code": code}}


def new_id(prefix: str) -> str:
    return prefix + secrets.token_hex(12)


def named_event(kind: str, **fields: Any) -> bytes:
    """As JSON, text stays on the one line, so it can't begin an event of its own."""
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), orjson.dumps({"type": kind, **fields}))
