"""How many tokens one question's prompts hold: bounded at first, and known once a reply says."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import orjson

from suffice._messages import Message, parts_of
from suffice._model import Model
from suffice._pricing import HOUR_WRITE, MARKED_WRITE
from suffice._question import Question, attachments_in
from suffice._tokens import TokenRange, count_text, most_image_tokens
from suffice.errors import PromptTooLong

_TEMPLATE, _EACH_MESSAGE = TokenRange(0, 3, 27), TokenRange(0, 4, 5)
"""What a chat template adds. The most allows for a default system prompt."""
_TOOL_PREAMBLE = TokenRange(0, 20, 512)
_CLAUDES_EXTRA = 1.5
"""Its tokenizer isn't public, and is reported to make this many more tokens."""
_HOUR_MARK = b'"ttl":"1h"'
_SHORT_QUESTION, _SHORT_PROMPT = 1000, 2000
"""In bytes."""
_SHORTEST_SCALED = 100
"""A shorter prompt's count is mostly its template's, and says little of the tokenizer."""
_FIRST_KEPT = 4
"""The first prompts to be weighed are the ones that come again."""
_SMALLEST_CONTEXT = 500
"""No model's context is smaller. A lower count is a server's placeholder, not a cut."""


class PromptSizes:
    """`is_tight` says whether a limit could tell a prompt of so many bytes from a smaller one.

    If none could, a short question's short prompts are bounded by their bytes, which is quicker.
    `added` gives the parameters that calls may carry besides a model's own.
    """

    def __init__(
        self,
        question: Question,
        is_tight: Callable[[int], bool],
        added: Callable[[Model], Mapping[str, Any]] = lambda _: {},
    ) -> None:
        self._question, self._added = question, added
        self.is_short = question.size < _SHORT_QUESTION
        self._is_rough = self.is_short and not is_tight(question.size)
        self._texts: dict[str, TokenRange] = {}
        self._weighed: list[tuple[Model, Sequence[Message], TokenRange]] = []
        self._asked: dict[tuple[Model, str], TokenRange] = {}
        self._counted: dict[Model, tuple[Sequence[Message], int]] = {}
        """For each model, the shortest prompt that its server has counted, with that count."""
        self._cut: dict[Model, tuple[Sequence[Message], int, int]] = {}

    def is_bounded(self, model: Model) -> bool:
        parts = attachments_in(self._question.messages)
        return not parts or all(_image_tokens(model, part) is not None for part in parts)

    def of(self, model: Model, messages: Sequence[Message]) -> TokenRange:
        size = self._bounded(model, messages)
        if model.traits.marks_cache and _HOUR_MARK in orjson.dumps([messages, model.params]):
            # A reservation is priced for the usual write, so a dearer one is held as more tokens.
            return size._replace(most=math.ceil(size.most * HOUR_WRITE / MARKED_WRITE))
        return size

    def _bounded(self, model: Model, messages: Sequence[Message]) -> TokenRange:
        counted, tokens = self._counted.get(model, ((), 0))
        if counted == messages:
            return TokenRange(tokens, tokens, tokens)
        least, likely, most = self._unaided(model, messages)
        stats = model.account.prompts
        if counted and self._hold_the_question(messages):
            if not self._is_rough:
                # The question's own part can't be more than all of the prompt that was counted.
                most -= max(0, self._unaided(model, self._question.messages).most - tokens)
            most += max(0, tokens - self._unaided(model, counted).most)
        else:
            most += stats.hidden_tokens()
        return TokenRange(least, min(round(likely * stats.scale), most), most)

    def of_question(self, model: Model, wording: str) -> TokenRange:
        """The question with some wording after it, as a strategy's first call would send it."""
        if not (size := self._asked.get((model, wording))):
            size = self.of(model, self._question.framing(f"{self._question.text}\n\n{wording}"))
            if model in self._counted:
                size = size._replace(likely=self._counted[model][1])
            self._asked[model, wording] = size
        return size

    def saw(self, model: Model, messages: Sequence[Message], tokens: int) -> None:
        """Learn from the server's count of a prompt, which may show that it was cut."""
        if (known := self._counted.get(model)) == (messages, tokens):
            return
        least, likely, most = self._unaided(model, messages)
        if tokens < least:
            if tokens >= _SMALLEST_CONTEXT and not model.traits.arm:
                self._cut[model] = messages, least, tokens
            return
        if not attachments_in(messages):
            shortest = _SHORT_PROMPT // 4 if self._is_rough else _SHORTEST_SCALED
            scale = None if likely < shortest else tokens / likely
            model.account.prompts.saw_count(hash(self._question.text), scale, tokens - most)
        if (not known or tokens <= known[1]) and self._hold_the_question(messages):
            self._counted[model] = messages, tokens
            if not self._is_rough:
                self._asked.clear()

    def check_whole(self, model: Model, messages: Sequence[Message]) -> None:
        """Raise if the server has read only a part of these messages."""
        if model in self._cut and self._cut[model][0] == messages:
            _, least, read = self._cut[model]
            raise PromptTooLong(
                f"The prompt has at least {least:,} tokens, but {model.name} read only {read:,}, "
                "so its server cut the prompt to fit. Shorten it, or raise the server's context "
                "length (in Ollama, OLLAMA_CONTEXT_LENGTH)."
            )

    def _hold_the_question(self, messages: Sequence[Message]) -> bool:
        """Its context and attachments are always there, but a strategy may leave its text out."""
        own = messages[len(self._question.context) :]
        texts = (str(part.get("text", "")) for message in own for part in parts_of(message))
        return messages is self._question.messages or any(self._question.text in t for t in texts)

    def _unaided(self, model: Model, messages: Sequence[Message]) -> TokenRange:
        """From the text alone, without what any reply has said."""
        for known_model, known, size in self._weighed:
            if known_model is model and known == messages:
                return size
        size = self._weigh(model, messages)
        self._weighed = [*self._weighed[:_FIRST_KEPT], (model, messages, size)]
        return size

    def _weigh(self, model: Model, messages: Sequence[Message]) -> TokenRange:
        schemas = _prompt_params({**model.params, **self._added(model)})
        if self._is_rough and not (schemas or attachments_in(messages)):
            size = len(orjson.dumps(messages))
            if size < _SHORT_PROMPT:
                return TokenRange(0, size // 4, size + _TEMPLATE.most)
        sizes = [_TEMPLATE]
        if schemas:
            # Servers rewrite these, or leave them out, so they give no lower bound.
            sizes += [self._text(schemas)._replace(least=0)]
            sizes += [_TOOL_PREAMBLE] if "tools" in model.params else []
        for message in messages:
            sizes += [_EACH_MESSAGE, *(self._part(model, part) for part in parts_of(message))]
            if rest := {key: message[key] for key in message.keys() - {"role", "content"}}:
                sizes.append(self._text(orjson.dumps(rest).decode())._replace(least=0))
        total = TokenRange.total(sizes)
        if "claude" in model.traits.name:
            return total._replace(most=math.ceil(total.most * _CLAUDES_EXTRA))
        return total

    def _part(self, model: Model, part: Mapping[str, Any]) -> TokenRange:
        if part.get("type") != "text":
            most = _image_tokens(model, part) or 0
            return TokenRange(0, min(most, 1000), most)
        text, asked = str(part.get("text", "")), self._question.text
        if self.is_short or not asked or asked not in text:
            return self._text(text)
        # A long question is in most of its prompts, and is weighed only once.
        pieces = text.split(asked)
        return TokenRange.total(
            [*map(self._text, pieces), *[self._text(asked)] * (len(pieces) - 1)]
        )

    def _text(self, text: str) -> TokenRange:
        if text not in self._texts:
            self._texts[text] = count_text(text)
        return self._texts[text]


def _prompt_params(params: Mapping[str, Any]) -> str:
    """The parameters that a server may write into the prompt, as JSON."""
    written = [value for value in params.values() if isinstance(value, Mapping | list | tuple)]
    return (
        orjson.dumps(written, default=dict, option=orjson.OPT_NON_STR_KEYS).decode()
        if written
        else ""
    )


def _image_tokens(model: Model, part: Mapping[str, Any]) -> int | None:
    """A model of no known provider is taken to count as OpenAI's dearest does."""
    return most_image_tokens(part, model.traits.provider or "openai", model.traits.name)
