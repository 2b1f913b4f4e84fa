"""What a codec is, and the ways in which a response can be unusable."""

from collections.abc import Mapping
from typing import Any, Protocol

from suffice._messages import Choice, Reply, Request
from suffice.errors import BackendError
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure

MAX_CHOICE_BYTES = 4_000_000
"""About a million tokens. It keeps a runaway server from filling memory."""
MAX_COUNT = 10**9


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


class Codec(Protocol):
    """One model's protocol at one endpoint."""

    endpoint: Endpoint
    path: str
    """Where requests are posted, below the endpoint's URL."""
    stream: bool

    def encode(self, request: Request) -> Mapping[str, Any]: ...

    def collector(self, request: Request) -> Collector: ...

    def decode(self, document: object, request: Request, headers: Mapping[str, str]) -> Reply:
        """Raises `Garbled` or `Reported`."""

    def error(self, failure: Failure, request: Request, sent: Mapping[str, Any]) -> BackendError:
        """Classify a failure of the request, which was encoded as `sent`."""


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
