"""What a codec is, and the ways in which a response can be unusable."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import orjson

from suffice._messages import Choice, Reply, Request
from suffice.errors import BackendError, BackendUnavailable, InputError
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure

MAX_CHOICE_BYTES = 4_000_000
"""About a million tokens. It keeps a runaway server from filling memory."""
MAX_COUNT = 10**9
ENTRY_BYTES = 1000
"""What an empty tool call or block counts towards the limit, for the memory that it takes."""
WRONG_SHAPE = LookupError, TypeError, AttributeError, ValueError
"""What code raises when JSON is not in the shape that it expects."""

Document = dict[str, Any]


class Garbled(Exception):
    """The response is not a whole completion."""


class Reported(Exception):
    """The server put an error under a 200."""

    def __init__(self, body: object) -> None:
        self.body = body


class TooLarge(Exception):
    """The response has passed its size limit, so reading must stop."""


class Collector(Protocol):
    """Folds a stream's events into the document that an unstreamed call would have given."""

    @property
    def size(self) -> int:
        """About how many bytes it holds."""

    def add(self, data: bytes) -> bool:
        """Take one event's data, and say whether more events are due."""

    def document(self) -> object: ...


class Codec(ABC):
    """One model's protocol at one endpoint, as a backend speaks it."""

    endpoint: Endpoint
    path: str
    """Where requests are posted, below the endpoint's URL."""

    def serving(self, request: Request) -> "Codec":
        """The codec for this request, where an endpoint has more than one."""
        return self

    def counter(self) -> "Codec | None":
        """The codec of the route that counts a prompt's tokens, if there is one."""
        return None

    @abstractmethod
    def encode(self, request: Request) -> Mapping[str, Any]:
        """The body. It asks for a stream by a true `stream`."""

    @abstractmethod
    def collector(self, request: Request) -> Collector: ...

    @abstractmethod
    def decode(self, document: Any, request: Request, headers: Mapping[str, str]) -> Reply:
        """Raises `Garbled` or `Reported`."""

    def error(self, failure: Failure, request: Request, sent: Mapping[str, Any]) -> BackendError:
        """Classify a failure of the request, which was encoded as `sent`."""
        return failure.error(self.endpoint, request)

    def mended(self, failure: Failure) -> BackendUnavailable:
        """The error for a failure from which the codec has learnt to send something else."""
        return BackendUnavailable(
            f"{self.endpoint.url} refused a field that the next request will mend: "
            f"{self.endpoint.quote(failure.message)}",
            retry_after=0,
        )


@contextmanager
def translating(protocol: str) -> Iterator[None]:
    """For a request, whose messages and parameters may be in any shape."""
    try:
        yield
    except InputError:
        raise
    except WRONG_SHAPE as error:
        raise InputError(f"{protocol} can't take this request: {error!r:.200}.") from None


@contextmanager
def reading() -> Iterator[None]:
    """For a response, of which no part's shape is trusted."""
    try:
        yield
    except WRONG_SHAPE:
        raise Garbled("it has the wrong shape") from None


def check_document(body: Any) -> None:
    """For a whole body or one event of a stream."""
    if not isinstance(body, dict):
        raise Garbled("it is not a JSON object")
    if body.get("error") or body.get("object") == "error":
        raise Reported(body)


def check_depth(value: object) -> None:
    """For what is kept as it came, and will be written again a little deeper."""
    try:
        orjson.dumps([[[[value]]]])
    except TypeError:
        raise Garbled("it is nested too deeply") from None


def read_event(data: bytes) -> Document:
    try:
        event: Document = orjson.loads(data)
    except orjson.JSONDecodeError:
        raise Garbled("an event is not JSON") from None
    check_document(event)
    return event


def string(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"expected a string, not {type(value).__name__}")
    return value


def oversized_reply(request: Request) -> Reply:
    """Cut-off choices, which cost money and never vote. An error would invite a retry."""
    return Reply([Choice("", "length")] * request.n)


def read_tier(value: object) -> str | None:
    return value.lower() if isinstance(value, str) and 0 < len(value) <= 64 else None


def read_count(holder: object, name: str) -> int | None:
    """A count of tokens in an object, if it is there and plausible."""
    value = holder.get(name) if isinstance(holder, dict) else None
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < MAX_COUNT else None
