"""A remote service's address, and the rule that a key from the environment goes only there."""

import os
from typing import NamedTuple

from yarl import URL

from suffice.errors import InputError
from suffice.protocols.endpoint import Endpoint, checked_token, checked_url
from suffice.protocols.openai_chat.quirks import NO_QUIRKS, Quirks


class Access(NamedTuple):
    url: URL
    """The API's root, with any query that the server needs."""
    key: str | None
    endpoint: Endpoint
    is_own: bool
    """It is the service itself, at its public address."""
    is_trusted: bool
    """The environment's settings are meant for this address."""


class Service(NamedTuple):
    url: str
    key_variable: str | None = None
    url_variable: str | None = None
    choices: bool = True
    """Whether a request can ask for several."""
    quirks: Quirks = NO_QUIRKS

    def access(self, model: str, base_url: str | None, api_key: str | None, *paths: str) -> Access:
        """`paths` are those of routes, which a user may have left on the end of the address."""
        url = self._default(paths) if base_url is None else _root(base_url, "base_url", paths)
        own = URL(self.url)
        is_own = (url.scheme, url.port) == (own.scheme, own.port) and (
            f".{url.host}".endswith(f".{own.host}")  # A regional host, such as eu.api.openai.com.
        )
        try:
            is_trusted = is_own or url == self._default(paths)
        except InputError:  # A bad variable is no concern of a model that has its own URL.
            is_trusted = False
        key, variable = checked_token(api_key, "api_key"), self.key_variable
        advice = "Check api_key, and that it may use this model."
        if variable and is_trusted and api_key is None:
            key = checked_token(os.environ.get(variable), variable)
            advice = f"Set {variable}, or pass api_key, to a key that may use this model."
        elif variable and key is None and not is_trusted:
            places = " and ".join(filter(None, (own.host, self.url_variable)))
            advice = f"Pass api_key: {variable} is sent only to {places}."
        return Access(url, key, Endpoint(model, url, key, advice), is_own, is_trusted)

    def _default(self, paths: tuple[str, ...]) -> URL:
        variable = self.url_variable or ""
        return _root(os.environ.get(variable) or self.url, variable, paths)


def _root(text: str, source: str, paths: tuple[str, ...]) -> URL:
    url = checked_url(text, source)
    route = next((path for path in paths if url.path.endswith(path)), "")
    return url.with_path(url.path.removesuffix(route), keep_query=True)
