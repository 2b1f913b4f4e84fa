"""Where a remote backend is and the key for it, checked once and kept out of messages."""

import hashlib
import re
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

from yarl import URL

from suffice._messages import Reply
from suffice.errors import BackendUnavailable, BadKey, InputError
from suffice.protocols.secrets import pattern_for, query_secrets

_QUOTE_CHARS = 500
_UNMISTAKABLE_CHARS = 12
"""A shorter value from the query could be a model's own words, so a reply keeps it."""
# Servers also echo parts of keys, and tokens that only a user's own client has seen.
_KEY_SHAPED = re.compile(r"\b(?:sk-|eyJ|AIza)[\w*.-]{6,}|(?<=Bearer )[\w.~+/=-]{16,}")


def checked_url(text: str, source: str = "base_url") -> URL:
    # The text is not quoted back, since a mistyped URL may hold a secret.
    advice = f"{source} must be a URL such as http://127.0.0.1:8000/v1"
    try:
        url = URL(text.strip())
        host = url.raw_host or ""
        host.encode("idna")
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"{advice}.") from None
    if url.scheme not in ("http", "https") or not re.fullmatch(r"[\w.:%-]+", host):
        raise InputError(f"{advice}, with http:// or https:// and a host.")
    if url.user or url.password:
        raise InputError(f"{advice}, with no user or password. Pass a key as api_key.")
    return url.with_path(url.path.rstrip("/"), keep_query=True)


def checked_token(value: str | None, source: str) -> str | None:
    """A key or id that is fit for a header, or None if it is empty."""
    if value and not (isinstance(value, str) and re.fullmatch(r"[!-~]+", value)):
        raise BadKey(
            f"{source} must be text without spaces, line breaks or characters outside ASCII. "
            "Copy it again; a value read from a file often ends in a newline."
        )
    return value or None


class Endpoint:
    """A model at a URL, as errors and rate limiters see it."""

    def __init__(self, model: str, url: URL, key: str | None, key_advice: str) -> None:
        if not isinstance(model, str) or not model.strip():
            raise InputError("The model's name is empty. Give one, as in 'openai:gpt-6-luna'.")
        self.model = model
        self.url = str(url.with_query(None).with_user(None)).rstrip("/")
        self.host = url.host_subcomponent or ""
        self.key_advice = key_advice
        self._secrets = [key or "", *query_secrets(url)]
        digest = hashlib.sha256(repr(self._secrets).encode()).hexdigest()
        self.account: Hashable = model, self.url, digest
        self.has_replied = False
        """Whether the key has been seen to work."""
        unmistakable = [each for each in query_secrets(url) if len(each) >= _UNMISTAKABLE_CHARS]
        self._in_replies = pattern_for(unmistakable) if unmistakable else None

    @cached_property
    def _in_errors(self) -> re.Pattern[str]:
        return pattern_for(self._secrets)

    @property
    def hides_in_replies(self) -> bool:
        """Whether a reply must be whole before it is shown, since a secret may span its pieces."""
        return self._in_replies is not None

    def received(self, reply: Reply) -> Reply:
        """Note that the key works, and hide the URL's secrets if a gateway wrote them as text."""
        self.has_replied = True
        if not (secret := self._in_replies):
            return reply

        def hide(value: Any) -> Any:
            return secret.sub("[key]", value) if isinstance(value, str) else value

        choices = [
            choice._replace(
                text=hide(choice.text),
                reasoning=hide(choice.reasoning),
                opaque=choice.opaque and {name: hide(v) for name, v in choice.opaque.items()},
            )
            for choice in reply.choices
        ]
        return replace(reply, choices=choices)

    def unreachable(self, cause: BaseException) -> BackendUnavailable:
        return BackendUnavailable(
            f"Can't connect to {self.url} ({self.quote(cause) or type(cause).__name__}). "
            "Check that the server is running and that base_url is right."
        )

    def dropped(self, cause: BaseException) -> BackendUnavailable:
        """For a response that never came, broke off or made no sense."""
        return BackendUnavailable(
            f"{self.url} gave no whole reply ({self.quote(cause) or type(cause).__name__}). "
            "If this lasts, check the server's log, and that base_url is its API.",
            maybe_billed=True,
        )

    def quote(self, said: object) -> str:
        """A server's or library's words as one short, printable line without any secret."""
        text = self._in_errors.sub("[key]", str(said)[: 64 * _QUOTE_CHARS])
        text = _KEY_SHAPED.sub("[key]", text)
        text = re.sub(r"(?<=://)[^/@\s]+@", "", text)  # A proxy's password.
        line = " ".join(text.split())[:_QUOTE_CHARS]
        return "".join(filter(str.isprintable, line))
