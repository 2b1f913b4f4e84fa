"""Chat requests to tokens and back, for a transformers model. Synchronous."""

import sys
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from huggingface_hub.utils import enable_progress_bars  # type: ignore[attr-defined]

from suffice._messages import Choice, Finish, Reply, Request, Tokens
from suffice.backends.base import fitted_cap
from suffice.backends.local.batching import Batcher
from suffice.errors import BackendError, UnknownModel
from suffice.protocols.neutral import settings

# A model's own generation config is not used: it may be greedy, which would fake a unanimous vote.
DEFAULT_PARAMS: dict[str, Any] = {"temperature": 0.7, "top_p": 1.0, "top_k": 0, "stop": ()}
DEFAULT_CAP = 2048
"""Ends a reply that has gone into a loop. A model that thinks first may fill its context."""


class Engine:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._batcher = Batcher(model)
        self._calls: dict[int, list[_Row]] = {}
        self._context: int = getattr(
            model.config.get_text_config(), "max_position_embeddings", tokenizer.model_max_length
        )
        thinks = any(word in str(tokenizer.chat_template) for word in ("think", "reasoning"))
        self._default_cap = self._context if thinks else DEFAULT_CAP
        ends = model.generation_config.eos_token_id
        self._ends = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    @classmethod
    def load(cls, name: str) -> "Engine":
        library: Any = transformers
        library.logging.disable_progress_bar()
        if sys.stderr.isatty():
            enable_progress_bars()  # This brings back only those for downloads.
        try:
            tokenizer = library.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            if not tokenizer.chat_template:
                raise ValueError("It has no chat template. Its Instruct version may have one.")
            model = library.AutoModelForCausalLM.from_pretrained(
                name, dtype="auto", trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise UnknownModel(
                f"Can't load {name!r}. Name a chat model on the Hugging Face hub, or a folder "
                "that holds one. The first use needs the network, a gated model needs HF_TOKEN, "
                f"and a model's own code is never run. The cause: {error}"
            ) from error
        if torch.accelerator.is_available():
            model.to(torch.accelerator.current_accelerator())
        torch.seed()
        return cls(model, tokenizer)

    @property
    def busy(self) -> bool:
        return bool(self._calls)

    def submit(self, call: int, request: Request) -> None:
        params = settings(request.params)
        if unknown := sorted(params.keys() - DEFAULT_PARAMS.keys()):
            raise BackendError(
                f"A local: model doesn't take {', '.join(unknown)}. "
                f"It takes {', '.join(DEFAULT_PARAMS)}."
            )
        prompt = self._tokenizer.apply_chat_template(
            request.messages, add_generation_prompt=True, return_dict=False
        )
        cap = fitted_cap(request.max_tokens or self._default_cap, len(prompt), self._context)
        self._calls[call] = [
            _Row(prompt, cap, self._tokenizer, self._ends, **DEFAULT_PARAMS | params)
            for _ in range(request.n)
        ]
        self._batcher.add(self._calls[call])

    def cancel(self, call: int) -> None:
        for row in self._calls.pop(call, ()):
            row.done = True
        if not self._calls:
            self._batcher = Batcher(self._model)  # This frees the cache.

    def step(self) -> Sequence[tuple[int, Reply | Exception]]:
        """Do about one forward pass, and return the calls that it ended."""
        ended: list[tuple[int, Reply | Exception]]
        try:
            self._batcher.step()
            ended = [
                (call, _reply(rows))
                for call, rows in self._calls.items()
                if all(row.done for row in rows)
            ]
        except Exception as error:  # A full GPU, say, ends these calls but no later ones.
            ended = [(call, error) for call in self._calls]
        for call, _ in ended:
            self.cancel(call)
        return ended


class _Row:
    def __init__(
        self,
        prompt: list[int],
        cap: int,
        tokenizer: Any,
        ends: set[int],
        *,
        temperature: float,
        top_p: float,
        top_k: int,
        stop: str | Sequence[str],
    ) -> None:
        self.prompt = prompt
        self.tokens: list[int] = []
        self.done = False
        self.choice = Choice("")
        self._cap = cap
        self._tokenizer = tokenizer
        self._ends = ends
        self._stops = [text for text in ([stop] if isinstance(stop, str) else stop) if text]
        # A token holds at least one byte, so a stop string spans no more tokens than this.
        self._stop_span = max((len(text.encode()) + 1 for text in self._stops), default=0)
        self._greedy = temperature == 0
        self._warpers: list[Any] = []
        if not self._greedy:
            self._warpers.append(transformers.TemperatureLogitsWarper(float(temperature)))
        if top_k > 0:
            self._warpers.append(transformers.TopKLogitsWarper(top_k))
        if top_p != 1:
            self._warpers.append(transformers.TopPLogitsWarper(top_p))

    def draw(self, logits: torch.Tensor) -> None:
        scores = logits[None]
        for warp in self._warpers:
            scores = warp(None, scores)
        token = scores.argmax() if self._greedy else torch.multinomial(scores.softmax(1), 1)
        self.tokens.append(int(token))
        if self.tokens[-1] in self._ends:
            self._end(self.tokens[:-1], "stop")
        elif self._stops and self._met_stop():
            self._end(self.tokens, "stop")
        elif len(self.tokens) >= self._cap:
            self._end(self.tokens, "length")

    def _met_stop(self) -> bool:
        tail = self._tokenizer.decode(self.tokens[-self._stop_span :])
        return any(stop in tail for stop in self._stops)

    def _end(self, tokens: list[int], finish: Finish) -> None:
        # Special tokens stay, since some models mark their reasoning with them.
        text = self._tokenizer.decode(tokens)
        cut = min((text.index(stop) for stop in self._stops if stop in text), default=None)
        self.choice = Choice(text[:cut], finish)
        self.done = True


def _reply(rows: Sequence[_Row]) -> Reply:
    tokens = Tokens(len(rows[0].prompt), sum(len(row.tokens) for row in rows))
    return Reply([row.choice for row in rows], tokens)
