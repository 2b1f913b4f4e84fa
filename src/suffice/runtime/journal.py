"""What the runtime needs of a store."""

from collections.abc import Sequence
from typing import Protocol

from suffice.arm import Arm
from suffice.backends import Message
from suffice.model import Model
from suffice.question import Item
from suffice.result import Call, Sample, Usage


class SampleLog(Protocol):
    """One sample's calls, from this run and earlier ones."""

    @property
    def past(self) -> Sequence[tuple[bytes, Call]]:
        """Earlier runs' calls, by key."""

    @property
    def finished(self) -> bool:
        """An earlier run saw the sample to its end."""

    def key(self, model: Model, messages: Sequence[Message], occurrence: int) -> bytes: ...

    async def sending(self, key: bytes, entry: object, worst: Call) -> None:
        """Return once the call's worst case is on disk, in case nothing more is heard of it."""

    def settled(self, entry: object, call: Call) -> None: ...

    def ended(self, sample: Sample) -> None: ...


class Journal(Protocol):
    """One question's samples."""

    async def load(self, arms: Sequence[Arm], instruction: str) -> Sequence[tuple[int, SampleLog]]:
        """Stored samples of these arms, oldest first, each with its arm's position."""

    def new(self, arm: int) -> SampleLog: ...


class Archive(Protocol):
    """A whole store, open for one batch."""

    @property
    def spent(self) -> Usage: ...

    def key(self, item: Item, system: str | None) -> bytes:
        """Call it once for each item, in order: a repeated question gets a key of its own."""

    def holds(self, key: bytes) -> bool: ...

    def journal(self, key: bytes, item: Item) -> Journal: ...
