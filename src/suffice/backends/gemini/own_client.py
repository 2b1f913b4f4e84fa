"""A user's own `google.genai.Client` as the transport, as for Vertex AI."""

import aiohttp
from yarl import URL

from suffice._messages import Reply, Request
from suffice.backends.base import BaseBackend, Traits
from suffice.backends.sessions import NETWORK_ERRORS
from suffice.errors import BackendError, InputError, needs_extra
from suffice.protocols.base import Garbled
from suffice.protocols.endpoint import Endpoint
from suffice.protocols.failures import Failure

with needs_extra("gemini"):
    import google.genai
    import httpx2
    from google.genai import errors

    from suffice.backends.gemini.client import generate
    from suffice.protocols.gemini.request import build_call

_NEVER_SENT = aiohttp.ClientConnectorError, httpx2.ConnectError, httpx2.ConnectTimeout


class GeminiClientBackend(BaseBackend):
    """The client keeps its credentials, address and timeouts, and is its owner's to close."""

    def __init__(self, name: str, client: google.genai.Client, *, stream: bool = False) -> None:
        if not isinstance(client, google.genai.Client):
            raise InputError(f"client must be a google.genai.Client, not {type(client).__name__}.")
        # The client doesn't tell its address, so errors name the service's.
        service = "aiplatform" if client.vertexai else "generativelanguage"
        url = URL(f"https://{service}.googleapis.com")
        self._endpoint = Endpoint(name, url, None, "Check the client's credentials.")
        self._client, self._stream = client, stream
        self.traits = Traits(name, provider="google", counts_output=False)

    async def complete(self, request: Request) -> Reply:
        arguments, endpoint = build_call(request), self._endpoint
        arguments["config"]["http_options"] = {"retry_options": {"attempts": 1}}
        error: BackendError | InputError
        try:
            gathered = await generate(
                self._client, endpoint.model, arguments, request, self._stream
            )
            return endpoint.received(gathered.reply({}))
        except errors.APIError as refusal:
            error = Failure(refusal.code, {}, refusal.details).error(endpoint, request)
        except _NEVER_SENT as cause:
            error = endpoint.unreachable(cause)
        except (*NETWORK_ERRORS, httpx2.TransportError, Garbled) as cause:
            error = endpoint.dropped(cause)
        except BackendError:
            raise
        except Exception as cause:  # The SDK's, for a bad request, credentials or reply alike.
            error = BackendError(f"The Gemini client failed: {endpoint.quote(cause)}")
            error.maybe_billed = True
        raise error  # Outside the handler, since the cause may hold the key.
