"""Which requests Chat Completions can't serve, so that they go to the Responses API."""

import re

from suffice._messages import Request
from suffice.protocols.failures import Failure

_NEVER_IN_CHAT = re.compile(r"(?:gpt|o\d).*-(?:pro|codex|deep-research)\b|codex-")
_REASONS_UNASKED = re.compile(r"gpt-(?:5\.[6-9]|[6-9])")
_REASONS_IF_ASKED = re.compile(r"gpt-5\.[45]")


class ChatLimits:
    """OpenAI's own are known by the model's name. Any server's are learnt from its refusals."""

    def __init__(self, model: str, *, official: bool) -> None:
        self._all = official and bool(_NEVER_IN_CHAT.match(model))
        self._tools_with_effort = official and bool(_REASONS_IF_ASKED.match(model))
        self._tools = official and bool(_REASONS_UNASKED.match(model))
        self._max_effort = official

    def exclude(self, request: Request) -> bool:
        if self._all or not request.params:
            return self._all
        effort = request.params.get("reasoning_effort")
        if effort == "max" and self._max_effort:
            return True
        reasons = effort != "none" and (self._tools or (effort and self._tools_with_effort))
        return bool(reasons and request.params.get("tools"))

    def learn(self, failure: Failure, request: Request) -> bool:
        """Whether the failure has sent such requests to the Responses API from now on."""
        if not failure.wants_responses:
            return False
        if request.params.get("tools") and failure.names("tools"):
            self._tools = True
        elif request.params.get("reasoning_effort") == "max":
            self._max_effort = True
        else:
            self._all = True
        return self.exclude(request)
