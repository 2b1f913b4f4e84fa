"""A reward model on a vLLM server."""

from suffice.backends.base import Traits
from suffice.backends.http import HTTPBackend
from suffice.protocols.classify import ClassifyCodec
from suffice.protocols.endpoint import Endpoint, checked_token, checked_url


class ClassifyBackend(HTTPBackend):
    def __init__(self, name: str, base_url: str, api_key: str | None) -> None:
        url, key = checked_url(base_url), checked_token(api_key, "api_key")
        # The route is at the server's root, beside /v1.
        root = url.path.removesuffix(ClassifyCodec.path).removesuffix("/v1")
        url = url.with_path(root, keep_query=True)
        endpoint = Endpoint(name, url, key, "Check api_key.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        traits = Traits(name, endpoint.account, url=endpoint.url)
        super().__init__(ClassifyCodec(endpoint), url, headers, traits)
