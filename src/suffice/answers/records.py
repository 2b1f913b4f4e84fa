"""Putting one record together from several samples', a field at a time.

Each step is a small vote that `choose` decides. For any field, the first is on its value, or if it
holds a record or a list, only on what sort of thing it holds. The samples that won then vote on its
parts: a record's fields, whether each of a list's rows belongs and what it says, or whether each
label of a set belongs. Free text has no vote, and is taken from the sample that won most votes.
"""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from statistics import fmean
from typing import Any, NamedTuple

from suffice.answers.fields import DEEPEST, Field, compact
from suffice.answers.rows import aligned

Choose = Callable[[Mapping[int, str]], tuple[str, float]]
"""From the votes of some samples, by their numbers, to the winner and the confidence in it."""
Values = Mapping[int, Any]
"""What each sample has in one field."""

_MOST_ROWS = 200
"""A longer list is one value, since aligning it would hold up the event loop."""
_RECORD, _ROWS, _LABELS = "a record ", "rows", "labels"
_ABSENT = object()


class Assembled(NamedTuple):
    answer: str
    confidence: float
    fields: Mapping[str, float]
    nearest: str
    """The real answer that agrees with it on most. It is `answer` if it agrees on all."""


@dataclass(frozen=True)
class Record:
    """The rules for an answer that is voted on in parts."""

    top: Field
    write: Callable[[str, str], str | None]
    """From an assembled answer and the nearest reply to a reply that gives it. None if invalid."""
    together: Sequence[Sequence[tuple[str, ...]]] = ()
    """Groups of paths, each of which is one vote."""

    def assemble(self, answers: Sequence[str], choose: Choose, *, real: bool = False) -> Assembled:
        """With `real`, it is the nearest of `answers`, with little confidence where that lost."""
        values = dict(enumerate(map(json.loads, answers)))
        walk = _Walk(self, choose)
        parts, _ = walk.vote("", self.top, values)
        times = Counter(answers)
        rank = {n: (walk.wins[n], times[answer], -n) for n, answer in enumerate(answers)}
        nearest = max(rank, key=rank.__getitem__)
        answer = answers[nearest]
        if real or walk.wins[nearest] == walk.votes_held:
            walk = _Walk(self, choose, nearest)  # So that rows are numbered as in this answer.
            walk.vote("", self.top, values)
        else:
            answer = compact(_spelt(parts, rank))
        return Assembled(answer, prod(walk.by_split.values()), walk.fields, answers[nearest])


@dataclass
class _Spellings:
    """A value as several samples wrote it."""

    values: Values


def _spelt(part: Any, rank: Mapping[int, Any]) -> Any:
    """The commonest spelling of each value, and among those the best sample's."""
    if isinstance(part, dict):
        spelt = {name: _spelt(each, rank) for name, each in part.items()}
        return {name: value for name, value in spelt.items() if value is not _ABSENT}
    if isinstance(part, list):
        return [_spelt(each, rank) for each in part]
    times = Counter(map(repr, part.values.values()))
    return part.values[max(part.values, key=lambda n: (times[repr(part.values[n])], rank[n]))]


class _Walk:
    """One pass over the fields. The sample to `follow`, if any, has its way in every vote."""

    def __init__(self, record: Record, choose: Choose, follow: int | None = None) -> None:
        self._together, self._choose, self._follow = record.together, choose, follow
        self.fields: dict[str, float] = {}
        self.wins: Counter[int] = Counter()
        self.votes_held = 0
        self.by_split: dict[tuple[int, ...], float] = {}
        """The confidence for each set of winners. Fields that split the samples alike are one."""

    def vote(self, name: str, field: Field, values: Values) -> tuple[Any, float]:
        """The field's winning parts, and the least confidence among them."""
        sorts = {n: _sort_of(field, value) for n, value in values.items()}
        values, sure = self._winners(values, sorts)
        sort, part = sorts[next(iter(values))], _Spellings(values)
        inside: list[float] = []
        if sort.startswith(_RECORD):
            parts: Any = self._fields(name, field, values, inside)
            is_empty = not inside and not field.depth
        elif sort in (_ROWS, _LABELS):
            members = self._rows if sort == _ROWS else self._labels
            parts = members(name, field, values, inside)
            is_empty = not parts
        else:
            parts, is_empty = part, False
        if is_empty:  # No sample meant that, so they must agree on the whole.
            values, whole = self._winners(values, {n: field.key(v) for n, v in values.items()})
            parts, inside = _Spellings(values), [whole]
        sure = min([sure, *inside])
        if name:
            self.fields[name] = sure
        return parts, sure

    def _fields(self, name: str, field: Field, records: Values, sure: list[float]) -> object:
        parts: dict[str, Any] = {}
        prefix = f"{name}." if name else ""
        for key in dict.fromkeys(key for record in records.values() for key in record):
            child = field.child(key)
            values = {n: record.get(key, _ABSENT) for n, record in records.items()}
            if key in parts:
                continue
            if group := next((g for g in self._together if child.path in g), None):
                keys = [path[-1] for path in group]
                votes = {n: _joint_key(field, keys, record) for n, record in records.items()}
                won, joint = self._winners(records, votes)
                for each in keys:
                    parts[each] = _Spellings({n: r.get(each, _ABSENT) for n, r in won.items()})
                    self.fields[prefix + each] = joint
                sure.append(joint)
            elif child.is_free_text([v for v in values.values() if v is not _ABSENT]):
                parts[key] = _Spellings(values)
            else:
                parts[key], own = self.vote(prefix + key, child, values)
                sure.append(own)
        return parts

    def _rows(self, name: str, field: Field, lists: Values, sure: list[float]) -> list[object]:
        kept = []
        rows = {
            n: [frozenset(_leaves(field.item.meaning(row))) for row in listed]
            for n, listed in lists.items()
        }
        for places in aligned(rows):
            won, own = self._winners(lists, {n: str(n in places) for n in lists})
            sure.append(own)
            if won.keys() & places.keys():
                kept.append((places, own))
        follow = self._follow
        kept.sort(key=lambda row: fmean(row[0].values()) if follow is None else row[0][follow])
        parts = []
        for number, (places, belongs) in enumerate(kept):
            row = f"{name}[{number}]"
            part, own = self.vote(row, field.item, {n: lists[n][at] for n, at in places.items()})
            self.fields[row] = min(own, belongs)
            parts.append(part)
            sure.append(own)
        return parts

    def _labels(self, name: str, field: Field, sets: Values, sure: list[float]) -> list[object]:
        parts: list[object] = []
        labels = {compact(label): label for labels in sets.values() for label in labels}
        for _, label in sorted(labels.items()):
            won, own = self._winners(sets, {n: str(label in each) for n, each in sets.items()})
            self.fields[f"{name}[{label}]" if name else str(label)] = own
            sure.append(own)
            if label in next(iter(won.values())):
                parts.append(_Spellings(dict.fromkeys(won, label)))
        return parts

    def _winners(self, values: Values, votes: Mapping[int, str]) -> tuple[Values, float]:
        winner, sure = self._choose(votes)
        if self._follow is not None and votes[self._follow] != winner:
            winner, sure = votes[self._follow], min(sure, 1 - sure)
        won = {n: value for n, value in values.items() if votes[n] == winner}
        self.votes_held += 1
        self.wins.update(won.keys())
        split = tuple(sorted(won))
        self.by_split[split] = min(sure, self.by_split.get(split, 1.0))
        return won, sure


def _sort_of(field: Field, value: Any) -> str:
    """A sample's first vote on a field. Those for parts are words, and those for values JSON."""
    if value is _ABSENT:
        return "absent"
    if value and field.depth < DEEPEST:
        if isinstance(value, dict):
            return _RECORD + compact(field.variant(value))
        if isinstance(value, list) and len(value) <= _MOST_ROWS:
            if field.is_set and field.item.is_label:
                return _LABELS
            if all(isinstance(row, dict) for row in value):
                return _ROWS
    return field.key(value)


def _joint_key(field: Field, keys: Sequence[str], record: Mapping[str, Any]) -> str:
    return compact({key: field.child(key).meaning(record[key]) for key in keys if key in record})


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict) and path.count(".") < DEEPEST:
        for name, part in value.items():
            yield from _leaves(part, f"{path}.{name}")
    else:
        yield path, compact(value)
