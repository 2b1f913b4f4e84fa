"""aiohttp sessions to one endpoint, one for each event loop that uses it."""

import asyncio
from collections import Counter
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from suffice.errors import BackendError, InputError
from suffice.protocols.endpoint import Endpoint

NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_NEVER_SENT = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)
_CONNECT_SECONDS = 15


class Sessions:
    """Opens a loop's session for its first user, and closes it after its last.

    A loop touches only its own entries, so threads need no lock. Sessions have no default headers,
    because aiohttp would show them to a proxy, key and all.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self.proxy = _proxy_for(URL(endpoint.url))
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}
        self._users: Counter[asyncio.AbstractEventLoop] = Counter()

    def acquire(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            self._sessions[loop] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                timeout=aiohttp.ClientTimeout(connect=_CONNECT_SECONDS),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=self.proxy,
            )
        self._users[loop] += 1
        return self._sessions[loop]

    async def release(self) -> None:
        loop = asyncio.get_running_loop()
        if self._users[loop] > 1:
            self._users[loop] -= 1
        elif self._users.pop(loop, 0):
            await self._sessions.pop(loop).close()

    def error(self, cause: Exception) -> BackendError:
        """Ours for one of NETWORK_ERRORS. Don't chain them: aiohttp's hold the key."""
        if isinstance(cause, aiohttp.ClientSSLError):
            return BackendError(
                f"No secure connection to {self._endpoint.url} ({self._endpoint.quote(cause)}). "
                "Check that it speaks https; for a private authority, set SSL_CERT_FILE."
            )
        if isinstance(cause, _NEVER_SENT):
            return self._endpoint.unreachable(cause)
        return self._endpoint.dropped(cause)


def _proxy_for(url: URL) -> URL | None:
    """Looked up once: aiohttp's own `trust_env` does it in a thread for every request."""
    proxies = getproxies()
    address = proxies.get(url.scheme) or proxies.get("all")
    if not address or proxy_bypass(f"{url.host}:{url.port}"):
        return None
    with suppress(ValueError):
        proxy = URL(address if "://" in address else f"http://{address}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise InputError(
        "The proxy in the environment is not an http:// or https:// URL. Set "
        f"{url.scheme.upper()}_PROXY to one, or add {url.host} to NO_PROXY."
    )
