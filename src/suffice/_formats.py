"""The versions of the files that users keep: stores, profiles and recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

Step = TypeVar("Step")


class UnknownVersion(ValueError):
    """A file's format is not one that this release can read."""


@dataclass(frozen=True)
class Format(Generic[Step]):
    """A file format, as the steps that lead from version 1 to the current one.

    To change a format, add a step and leave the earlier ones as they are.
    """

    steps: Sequence[Step] = ()

    @property
    def version(self) -> int:
        return len(self.steps) + 1

    def steps_from(self, version: object) -> Sequence[Step]:
        """The steps that bring a file of this version up to date, in order."""
        if type(version) is not int or not 1 <= version <= self.version:
            raise UnknownVersion(
                f"it has format {version!r}, and this release reads up to {self.version}. "
                "Upgrade suffice to read it"
            )
        return self.steps[version - 1 :]
