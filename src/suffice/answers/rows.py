"""Finding the same row in several samples' lists, which may differ in order, length and detail."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence

Row = frozenset[Hashable]
"""A row's values, each with its field's name."""
Places = dict[int, int]
"""For each sample that has some row, its position in that sample's list."""

_ALIKE = 0.5


def aligned(lists: Mapping[int, Sequence[Row]]) -> list[Places]:
    """Each distinct row of these samples. No two rows of one sample are taken for the same."""
    found: list[Places] = []
    holders: dict[Hashable, set[int]] = defaultdict(set)
    for sample, rows in lists.items():
        matches = _matches(rows, holders, found)
        for position, row in enumerate(rows):
            if position not in matches:
                matches[position] = len(found)
                found.append({})
            found[matches[position]][sample] = position
            for value in row:
                holders[value].add(matches[position])
    # If every sample reads one row differently, that row is in doubt, but it isn't absent.
    lone: dict[int, Places] = defaultdict(dict)
    for places in found:
        if len(places) == 1:
            lone[max(places.values())] |= places
    return [places for places in found if len(places) > 1] + list(lone.values())


def _matches(
    rows: Sequence[Row], holders: Mapping[Hashable, set[int]], found: Sequence[Places]
) -> dict[int, int]:
    """For a row's position, the known row that it is. The most alike are paired first."""
    # A value that many rows share, such as their currency, says little of which row this is.
    sharers = Counter(value for row in rows for value in row)
    pairs = []
    for position, row in enumerate(rows):
        values = sorted(row, key=lambda value: (sharers[value], repr(value)))
        weights = [1 / sharers[value] for value in values]
        total = left = sum(weights)
        candidates: set[int] = set()
        for value, weight in zip(values, weights, strict=True):
            if left >= _ALIKE * total:  # The remaining values could make a match by themselves.
                candidates |= holders[value]
            left -= weight
        for known in candidates:
            shared = sum(w for v, w in zip(values, weights, strict=True) if known in holders[v])
            if shared >= _ALIKE * total:
                distance = abs(position - next(iter(found[known].values())))
                pairs.append((-shared / total, distance, position, known))
    matches: dict[int, int] = {}
    taken = set()
    for _, _, position, known in sorted(pairs):
        if position not in matches and known not in taken:
            matches[position] = known
            taken.add(known)
    return matches
