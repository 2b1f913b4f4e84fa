"""The table of providers, and the way from a model's "prefix:name" to its backend."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from suffice.backends.base import Backend, BaseBackend, declared
from suffice.backends.replicas import Replicas
from suffice.errors import InputError


class Provider(NamedTuple):
    """Backends are named by their import paths, so that each loads only when it is chosen."""

    backend: str
    """It takes the model's name, and if it is remote, `base_url`, `api_key` and `stream`."""
    remote: bool = False
    client_backend: str | None = None
    """It takes the name, the user's own client and `stream`."""
    variables: tuple[str, ...] = ()
    """How the environment variables that choose its address and key begin."""


_COMPATIBLE = "openrouter", "deepseek", "groq", "together", "fireworks", "xai", "mistral", "ollama"

PROVIDERS = {
    "openai": Provider(
        "suffice.backends.openai:OpenAIBackend",
        remote=True,
        client_backend="suffice.backends.openai_client:OpenAIClientBackend",
        variables=("OPENAI_",),
    ),
    "openai-responses": Provider(
        "suffice.backends.openai:ResponsesBackend",
        remote=True,
        client_backend="suffice.backends.openai_client:ResponsesClientBackend",
        variables=("OPENAI_",),
    ),
    "anthropic": Provider(
        "suffice.backends.anthropic:AnthropicBackend",
        remote=True,
        client_backend="suffice.backends.anthropic_client:AnthropicClientBackend",
        variables=("ANTHROPIC_",),
    ),
    "gemini": Provider(
        "suffice.backends.gemini:GeminiBackend",
        remote=True,
        client_backend="suffice.backends.gemini.own_client:GeminiClientBackend",
        variables=("GEMINI_", "GOOGLE_API_KEY", "GOOGLE_GEMINI_"),
    ),
    **{
        prefix: Provider(
            f"suffice.backends.compatible:{prefix}", remote=True, variables=(f"{prefix.upper()}_",)
        )
        for prefix in _COMPATIBLE
    },
    "vllm": Provider("suffice.backends.vllm:VLLMBackend"),
    "local": Provider("suffice.backends.local:LocalBackend"),
    "replay": Provider("suffice.backends.replay:ReplayBackend.named"),
}


class Recipe(NamedTuple):
    """All that is needed to make a model's backend, in this process or in another."""

    source: str | Backend
    base_url: str | Sequence[str] | None = None
    api_key: str | None = None
    client: Any = None
    stream: bool = False

    @property
    def provider(self) -> Provider | None:
        source = self.source
        return PROVIDERS.get(source.partition(":")[0]) if isinstance(source, str) else None

    def make(self) -> BaseBackend:
        source, provider = self.source, self.provider
        self._check(provider)
        if not isinstance(source, str):
            return declared(source)
        assert provider
        name = source.partition(":")[2]
        backend: BaseBackend
        if self.client is not None and provider.client_backend:
            backend = resolve_name(provider.client_backend)(name, self.client, stream=self.stream)
        elif provider.remote:
            connect, url = resolve_name(provider.backend), self.base_url
            replicas = [
                connect(name, base_url=each, api_key=self.api_key, stream=self.stream)
                for each in ([url] if isinstance(url, str | None) else url)
            ]
            if not replicas:
                raise InputError("base_url is an empty list.")
            backend = replicas[0] if len(replicas) == 1 else Replicas(replicas)
        else:
            backend = resolve_name(provider.backend)(name)
        return backend

    def _check(self, provider: Provider | None) -> None:
        if not (provider or isinstance(self.source, Backend)):
            raise InputError(
                f"{self.source!r} is not a model. Start its name with one of "
                f"{_prefixes(list(PROVIDERS))}, as in 'openai:gpt-6-luna'."
            )
        addressed = self.base_url or self.api_key
        if self.client is not None and (addressed or not (provider and provider.client_backend)):
            takers = _prefixes([name for name, row in PROVIDERS.items() if row.client_backend])
            raise InputError(
                f"client= goes with {takers} models, in place of base_url and api_key."
            )
        if addressed and not (provider and provider.remote):
            takers = _prefixes([name for name, row in PROVIDERS.items() if row.remote])
            raise InputError(f"base_url and api_key go with {takers} models.")


def _prefixes(names: Sequence[str]) -> str:
    return ", ".join(f"{name}:" for name in names)
