"""What the proxy has learnt, kept apart for each kind of request and across restarts."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import blake2b
from os import PathLike
from pathlib import Path

import orjson

from suffice._output import log
from suffice._runtime.lessons import Lessons
from suffice.control import Adaptive, Profile
from suffice.control.learner import Learner
from suffice.errors import InputError
from suffice.server.request import ChatRequest

MOST_WORKLOADS = 256
SAVE_SECONDS = 30.0
_SHAPING = "temperature", "top_p", "top_k", "reasoning_effort", "tools", "response_format"
"""Parameters that change what a model answers. Others, such as `user`, only vary."""


def workload_of(request: ChatRequest, arms: Sequence[str]) -> str:
    """Requests share a workload if the caller says so, or else if they are framed alike."""
    system = [m.get("content") for m in request.messages if m["role"] in ("system", "developer")]
    traits = system, request.kind, request.fields, [request.params.get(name) for name in _SHAPING]
    return digest([arms, request.workload or traits])


def digest(value: object) -> str:
    """A name for a file, in which no caller has a say."""
    return blake2b(orjson.dumps(value, option=orjson.OPT_SORT_KEYS), digest_size=12).hexdigest()


class Workloads:
    """The most recently used. While it is entered, each is kept as a profile in `folder`."""

    def __init__(self, folder: str | PathLike[str] | None, *, is_priced: bool) -> None:
        self._folder, self._is_priced = Path(folder) if folder else None, is_priced
        self._live: dict[str, Lessons] = {}
        self._saved: dict[str, Profile] = {}
        """What the folder holds."""
        self._closing = asyncio.Event()

    async def __aenter__(self) -> None:
        if self._folder:
            await asyncio.to_thread(self._load, self._folder)
            self._saving = asyncio.create_task(self._keep_saving(self._folder))

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        if self._folder:
            await self._saving

    def find(self, key: str, arms: Sequence[str], rule: Adaptive) -> Lessons:
        if not (lessons := self._live.pop(key, None)):
            lessons = Lessons(Learner(arms, rule), is_priced=self._is_priced)
            if (saved := self._saved.get(key)) and saved.arms == tuple(arms):
                lessons.learner.adopt(saved)
        self._live[key] = lessons
        if len(self._live) > MOST_WORKLOADS:
            # A stream of one-off prompts mustn't push out what took money to learn.
            older = list(self._live)[: MOST_WORKLOADS // 2]
            del self._live[min(older, key=lambda key: self._live[key].learner.has_cases)]
        return lessons

    def _load(self, folder: Path) -> None:
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            files = sorted(folder.glob("*.workload.json"), key=lambda file: file.stat().st_mtime)
        except OSError as error:
            raise InputError(f"Can't keep profiles in {folder}: {error.strerror}.") from error
        for file in files[-MOST_WORKLOADS:]:
            with _logged():
                self._saved[file.name.partition(".")[0]] = Profile.load(file)

    async def _keep_saving(self, folder: Path) -> None:
        is_last = False
        while not is_last:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._closing.wait(), SAVE_SECONDS)
            is_last = self._closing.is_set()
            learners = {key: lessons.learner for key, lessons in self._live.items()}
            for key, learner in learners.items():
                if learner.has_cases and (profile := learner.profile) != self._saved.get(key):
                    self._saved.pop(key, None)
                    self._saved[key] = profile
                    await _write(profile.save, folder / f"{key}.workload.json")
            for key in list(self._saved)[:-MOST_WORKLOADS]:
                del self._saved[key]
                await _write(Path.unlink, folder / f"{key}.workload.json")


async def _write(change: Callable[[Path], None], file: Path) -> None:
    with _logged():
        await asyncio.to_thread(change, file)


@contextmanager
def _logged() -> Iterator[None]:
    """A lost profile only has to be learnt again, which is no reason to stop serving."""
    try:
        yield
    except (InputError, OSError) as error:
        log(logging.WARNING, "profile not kept", error=str(error))
