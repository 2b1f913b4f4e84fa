"""From a model's "prefix:name" to its backend. Each is imported only when it is chosen."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

from suffice.backends import Backend
from suffice.errors import InputError


class Origin(NamedTuple):
    backend: Backend
    name: str
    account: Hashable | None = None
    """Equal for models that must share their rate limits."""
    provider: str | None = None
    """Its id in genai-prices."""
    url: str | None = None
    embedded: bool = False


def choose_backend(
    source: str | Backend,
    base_url: str | Sequence[str] | None,
    api_key: str | None,
    client: Any,
    stream: bool,
) -> Origin:
    prefix, _, name = source.partition(":") if isinstance(source, str) else ("", "", "")
    if client is not None and (prefix != "openai" or base_url or api_key):
        raise InputError("client= goes with an 'openai:' model, in place of base_url and api_key.")
    if prefix in ("openai", "gemini"):
        urls = [base_url] if isinstance(base_url, str) or base_url is None else base_url
        if not urls:
            raise InputError("base_url is an empty list.")
        remotes = [_remote(prefix, name, url, api_key, client, stream) for url in urls]
        account = name, *(remote.account for remote in remotes)
        provider = "google" if prefix == "gemini" else "openai"
        return Origin(_pooled(remotes), name, account, provider, remotes[0].base_url)
    origin = _in_process(source, prefix, name)
    if base_url or api_key:
        raise InputError("base_url and api_key go with an 'openai:' or 'gemini:' model.")
    return origin


def _remote(
    prefix: str, name: str, url: str | None, api_key: str | None, client: Any, stream: bool
) -> Any:
    if prefix == "gemini":
        from suffice.backends.gemini import GeminiBackend

        return GeminiBackend(name, base_url=url, api_key=api_key, stream=stream)
    if client is not None:
        from suffice.backends.openai_sdk import OpenAIClientBackend

        return OpenAIClientBackend(name, client, stream=stream)
    from suffice.backends.http import HTTPBackend

    return HTTPBackend(name, base_url=url, api_key=api_key, stream=stream)


def _pooled(backends: Sequence[Backend]) -> Backend:
    if len(backends) == 1:
        return backends[0]
    from suffice.backends.replicas import Replicas

    return Replicas(backends)


def _in_process(source: str | Backend, prefix: str, name: str) -> Origin:
    if prefix == "local":
        from suffice.backends.local import DEFAULT_MODEL, LocalBackend

        name = name or DEFAULT_MODEL
        return Origin(LocalBackend(name), name, (prefix, name), embedded=True)
    if prefix == "vllm":
        from suffice.backends.vllm import VLLMBackend

        return Origin(VLLMBackend(name), name, (prefix, name), embedded=True)
    if prefix == "replay":
        from suffice.backends.replay import ReplayBackend

        path, _, arm = name.partition("#")
        replay = ReplayBackend(path, arm or None)
        return Origin(replay, replay.name, url=path)
    if isinstance(source, str) or not hasattr(source, "complete"):
        raise InputError(
            f"{source!r} is not a model. Start its name with openai:, gemini:, vllm:, local: or "
            "replay:, as in 'openai:gpt-6-luna'."
        )
    name = getattr(source, "name", type(source).__name__)
    return Origin(source, name, embedded=getattr(source, "embedded", False))
