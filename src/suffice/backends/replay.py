"""A recording played as a model: each reply is one of the question's recorded answers."""

import random
from os import PathLike

from suffice._messages import Choice, Reply, Request, Tokens
from suffice.backends.base import BaseBackend, Traits
from suffice.errors import BackendError, UnknownModel
from suffice.recording import read_recording


class ReplayBackend(BaseBackend):
    """Questions are found by their text or their id. `arm` may be left out if there is only one."""

    def __init__(
        self, path: str | PathLike[str], arm: str | None = None, *, seed: int | None = None
    ) -> None:
        recording = read_recording(path)
        arms = sorted({name for question in recording for name in question.arms})
        if arm is None and len(arms) == 1:
            arm = arms[0]
        if arm is None or arm not in arms:
            raise UnknownModel(f"Name an arm, as in 'replay:{path}#ARM', from: {', '.join(arms)}.")
        self.traits = Traits(arm.rpartition("/")[0] or arm, url=str(path), arm=arm)
        self._random = random.Random(seed)
        self._recorded = {
            key: question.arms[arm]
            for question in recording
            if arm in question.arms
            for key in (str(question.id), question.question)
        }

    @classmethod
    def named(cls, name: str) -> "ReplayBackend":
        """From "PATH" or "PATH#ARM"."""
        path, _, arm = name.partition("#")
        return cls(path, arm or None)

    async def complete(self, request: Request) -> Reply:
        recorded = self._recorded.get(str(request.affinity))
        if recorded is None:
            raise BackendError(f"The recording of {self.traits.arm} doesn't hold this question.")
        drawn = self._random.randrange(len(recorded.answers))
        answer, length = recorded.answers[drawn], round(recorded.completion_tokens[drawn])
        if request.max_tokens and length > request.max_tokens:
            return Reply([Choice("", "length")], Tokens(recorded.prompt_tokens, request.max_tokens))
        text = "" if answer is None else f"Answer: \\boxed{{{answer}}}"
        return Reply([Choice(text)], Tokens(recorded.prompt_tokens, length))
