"""Gemini's generateContent, through google-genai."""

import asyncio
import os
import re
import threading
from typing import TYPE_CHECKING

from suffice._messages import Reply, Request
from suffice.backends.base import BaseBackend, Traits
from suffice.backends.sessions import Sessions
from suffice.errors import BadKey, InputError, needs_extra
from suffice.protocols.endpoint import Endpoint, checked_token, checked_url

if TYPE_CHECKING:
    from suffice.backends.gemini.client import Client

_GOOGLE_URL = "https://generativelanguage.googleapis.com"


class GeminiBackend(BaseBackend):
    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        stream: bool = False,
    ) -> None:
        default = os.environ.get("GOOGLE_GEMINI_BASE_URL") or _GOOGLE_URL
        given = (default, "GOOGLE_GEMINI_BASE_URL") if base_url is None else (base_url, "base_url")
        url = checked_url(*given)
        self._key = checked_token(api_key, "api_key")
        advice = "Pass api_key, with a key that may use this model."
        trusted = str(url.origin()) == _GOOGLE_URL or given[0].rstrip("/") == default.rstrip("/")
        if api_key is None and trusted:
            variable = "GOOGLE_API_KEY" if os.environ.get("GOOGLE_API_KEY") else "GEMINI_API_KEY"
            self._key = checked_token(os.environ.get(variable), variable)
            advice = f"Set {variable}, or pass api_key, to a key that may use this model."
        self._endpoint = Endpoint(name, url, self._key, advice)
        if not re.fullmatch(r"(?:\w+/)?[\w-]+(?:\.[\w-]+)*", name):  # It goes into the URL's path.
            raise InputError(f"{name!r} is not a Gemini model's name, such as 'gemini-3.8-flash'.")
        self.traits = Traits(
            name,
            self._endpoint.account,
            "google",
            self._endpoint.url,
            counts_output=False,
            enforces_schemas=True,
        )
        self._stream = stream
        self._sessions = Sessions(self._endpoint)
        self._client: Client | None = None
        self._loading = threading.Lock()

    def __repr__(self) -> str:
        return f"GeminiBackend({self._endpoint.model!r}, base_url={self.traits.url!r})"

    async def open(self) -> None:
        await self._loaded()
        self._sessions.acquire()

    async def close(self) -> None:
        await self._sessions.release()

    async def complete(self, request: Request) -> Reply:
        return await (await self._loaded()).complete(request)

    async def _loaded(self) -> "Client":
        return self._client or await asyncio.to_thread(self._load)

    def _load(self) -> "Client":
        """Importing the SDK and making its client take seconds."""
        with self._loading:
            if self._client is None:
                with needs_extra("gemini"):
                    from suffice.backends.gemini.client import Client
                if not self._key:
                    raise BadKey(f"Gemini needs a key. {self._endpoint.key_advice}")
                self._client = Client(self._endpoint, self._key, self._sessions, self._stream)
            return self._client
