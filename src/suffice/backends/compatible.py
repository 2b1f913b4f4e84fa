"""Services that speak OpenAI's chat protocol, each under the name of its prefix."""

from collections.abc import Callable
from functools import partial

from suffice.backends.openai import OpenAIBackend
from suffice.backends.services import Service
from suffice.protocols.neutral import LABELS
from suffice.protocols.openai_chat.quirks import Quirks

_STRICT = Quirks(strict=True, unknown=LABELS - {"user"})
_MISTRAL = Quirks(strict=True, unknown=LABELS - {"prompt_cache_key"}, seed="random_seed")


def _at(service: Service) -> Callable[..., OpenAIBackend]:
    return partial(OpenAIBackend, service=service)


openrouter = _at(Service("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", choices=False))
deepseek = _at(
    Service("https://api.deepseek.com", "DEEPSEEK_API_KEY", choices=False, quirks=_STRICT)
)
groq = _at(Service("https://api.groq.com/openai/v1", "GROQ_API_KEY", choices=False, quirks=_STRICT))
together = _at(Service("https://api.together.xyz/v1", "TOGETHER_API_KEY", quirks=_STRICT))
fireworks = _at(
    Service("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY", quirks=_STRICT)
)
xai = _at(Service("https://api.x.ai/v1", "XAI_API_KEY", quirks=Quirks(strict=True)))
mistral = _at(Service("https://api.mistral.ai/v1", "MISTRAL_API_KEY", quirks=_MISTRAL))
ollama = _at(Service("http://127.0.0.1:11434/v1", url_variable="OLLAMA_BASE_URL", choices=False))
