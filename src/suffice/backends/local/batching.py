"""Continuous batching: rows join and leave a running batch between any two tokens."""

import inspect
from collections.abc import Sequence
from typing import Any, Protocol

import torch
from torch.nn.functional import pad
from transformers.cache_utils import Cache, DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

MAX_ROWS = 32
MAX_CELLS = 16_384
"""No row joins a batch if rows times tokens would pass this. It bounds the cache's memory."""
CHUNK = 256
"""Prompt tokens read in one step, so that a long prompt can be cancelled."""


class Row(Protocol):
    """One text being written."""

    prompt: list[int]
    tokens: list[int]
    done: bool

    def draw(self, logits: torch.Tensor) -> None:
        """Add a token, and set `done` if it is the last."""


class Batcher:
    """Rows wait in order, have their prompt read, and then gain a token a step until done."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._accepted = inspect.signature(model.forward).parameters
        # Plain keys and values can be padded and stacked. Any other cache, such as a recurrent
        # state, is left to the model: its rows share a batch if they start one prompt together.
        self._stackable = all(
            type(layer) in (DynamicLayer, DynamicSlidingWindowLayer)
            for layer in DynamicCache(config=model.config).layers
        )
        self._waiting: list[Row] = []
        self._reading: _Batch | None = None
        self._writing: list[_Batch] = []

    def add(self, rows: Sequence[Row]) -> None:
        self._waiting += rows

    @torch.inference_mode()
    def step(self) -> None:
        """Read a piece of the next prompt if there's room for it, or else add a token to all."""
        self._waiting = [row for row in self._waiting if not row.done]
        for batch in self._writing:
            batch.keep([i for i, row in enumerate(batch.rows) if not row.done])
        self._writing = [batch for batch in self._writing if batch.rows]
        prompt = self._waiting[0].prompt if self._waiting else None
        if self._reading and self._reading.prompt != prompt:  # Its rows were cancelled.
            self._reading = None

        if prompt is not None and (room := self._room(prompt)) > 0:
            self._admit(prompt, room)
            return
        for batch in self._writing:
            self._forward(batch, [row.tokens[-1:] for row in batch.rows])
            for row, logits in zip(batch.rows, batch.logits, strict=True):
                row.draw(logits)

    def _room(self, prompt: list[int]) -> int:
        width = max([len(prompt), *(batch.width for batch in self._writing)])
        most = max(1, min(MAX_ROWS, MAX_CELLS // width))
        return most - sum(len(batch.rows) for batch in self._writing)

    def _admit(self, prompt: list[int], room: int) -> None:
        if not self._reading:
            cache = Cache(layer_class_to_replicate=_RoomyLayer) if self._stackable else None
            self._reading = _Batch(prompt, cache, self._model.device)
        batch = self._reading
        if unread := prompt[batch.width :]:
            self._forward(batch, [unread[:CHUNK] if self._stackable else unread])
            return
        # The prompt was read once. Every row that asked for it in the meantime gets a copy.
        batch.rows = [row for row in self._waiting if row.prompt == prompt][:room]
        batch.select([0] * len(batch.rows))
        self._waiting = [row for row in self._waiting if row not in batch.rows]
        self._reading = None
        for row in batch.rows:
            row.draw(batch.logits[0])
        if self._stackable and self._writing:
            self._writing[0].absorb(batch)
        else:
            self._writing.append(batch)

    def _forward(self, batch: "_Batch", tokens: Sequence[Sequence[int]]) -> None:
        ids = torch.tensor(tokens, device=batch.mask.device)
        batch.mask = pad(batch.mask, (0, ids.shape[1]), value=1)
        inputs = {
            "attention_mask": batch.mask if self._stackable else None,
            "position_ids": batch.mask.cumsum(1)[:, -ids.shape[1] :] - 1,
            "logits_to_keep": 1,
        }
        accepted = {name: value for name, value in inputs.items() if name in self._accepted}
        output = self._model(input_ids=ids, cache=batch.cache, use_cache=True, **accepted)
        batch.cache = output.cache
        batch.logits = output.logits[:, -1].float().cpu()


class _Batch:
    """Rows that share a cache, padded on the left. It starts as one copy of one prompt."""

    def __init__(self, prompt: list[int], cache: Any, device: torch.device) -> None:
        self.prompt = prompt
        self.cache = cache
        self.rows: list[Row] = []
        self.mask = torch.ones(1, 0, dtype=torch.long, device=device)
        self.logits = torch.empty(0)

    @property
    def width(self) -> int:
        return self.mask.shape[1]

    def select(self, indices: list[int]) -> None:
        index = torch.tensor(indices, device=self.mask.device)
        self.mask = self.mask[index]
        self.cache.reorder_cache(index)

    def keep(self, indices: list[int]) -> None:
        unchanged = len(indices) == len(self.rows)
        self.rows = [self.rows[i] for i in indices]
        if self.rows and not unchanged:
            self.select(indices)
            self._resize(int(self.mask.sum(1).max()))

    def absorb(self, other: "_Batch") -> None:
        width = max(self.width, other.width)
        self._resize(width)
        other._resize(width)
        self.rows += other.rows
        self.mask = torch.cat([self.mask, other.mask])
        for ours, theirs in zip(self.cache.layers, other.cache.layers, strict=True):
            ours.keys = torch.cat([ours.keys, theirs.keys])
            ours.values = torch.cat([ours.values, theirs.values])

    def _resize(self, width: int) -> None:
        """Add or remove padding."""
        if extra := width - self.width:
            self.mask = pad(self.mask, (extra, 0))
            for layer in self.cache.layers:
                layer.keys = pad(layer.keys, (0, 0, extra, 0))
                layer.values = pad(layer.values, (0, 0, extra, 0))


class _RoomyLayer(DynamicLayer):  # type: ignore[no-untyped-call]
    """Keeps room to grow. DynamicLayer's copy for each token takes longer than the model does."""

    SPARE = 64
    _view: torch.Tensor | None = None

    def update(
        self, key_states: torch.Tensor, value_states: torch.Tensor, *args: Any, **kwargs: Any
    ) -> tuple[torch.Tensor, torch.Tensor]:
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        if not start or self.keys is not self._view or end > self._buffers[0].shape[2]:
            grown = super().update(key_states, value_states)
            self._buffers: list[torch.Tensor] = [pad(t, (0, 0, 0, self.SPARE)) for t in grown]
        else:
            for buffer, states in zip(self._buffers, (key_states, value_states), strict=True):
                buffer[:, :, start:end] = states
        self.keys, self.values = (buffer[:, :, :end] for buffer in self._buffers)
        self._view = self.keys  # Anything that replaces `keys` makes the buffers stale.
        return self.keys, self.values
