"""Where a remote backend is and the key for it, checked once and kept out of messages."""

import hashlib
import re
from collections.abc import Hashable

from yarl import URL

from suffice.errors import BackendUnavailable, BadKey, InputError

_QUOTE_CHARS = 500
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
        self.account: Hashable = model, self.url, hashlib.sha256((key or "").encode()).hexdigest()
        self._key = key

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
        """A server's or library's words as one short, printable line without the key."""
        text = str(said)[: 64 * _QUOTE_CHARS]
        if self._key:
            # A placeholder such as "x" must not be cut out of every word.
            edge = r"\b" if len(self._key) < 8 and self._key.isalnum() else ""
            text = re.sub(edge + re.escape(self._key) + edge, "[key]", text)
        text = _KEY_SHAPED.sub("[key]", text)
        text = re.sub(r"(?<=://)[^/@\s]+@", "", text)  # A proxy's password.
        line = " ".join(text.split())[:_QUOTE_CHARS]
        return "".join(filter(str.isprintable, line))
