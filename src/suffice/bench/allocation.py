"""Replays a batch that shares one total of samples, on the questions' first arm."""

from collections.abc import Callable, Sequence
from heapq import heapify, heappop, heappush
from math import comb

import numpy as np

from suffice.bench.replay import draws, score
from suffice.control import Controller, Tally
from suffice.control.rivals import chance_of_lead
from suffice.control.votes import top_two, vote
from suffice.recording import RecordedQuestion

Sample = Callable[[int], None]
Allocator = Callable[[Sequence[Tally], int, Sample], None]
"""Given each question's tally and the total, it calls `sample` for the questions it funds."""


def replay_batch(
    questions: Sequence[RecordedQuestion], allocate: Allocator, total: int, cap: int, seed: int = 0
) -> tuple[float, float]:
    """The accuracy, with ties split, and the samples spent on each question."""
    name = next(iter(questions[0].arms))
    picks = [repeats[0] for repeats in draws(questions, name, cap, 1, seed)]
    tallies = [Tally(room=cap) for _ in questions]

    def sample(i: int) -> None:
        arm, pick = questions[i].arms[name], picks[i][len(tallies[i].answers)]
        tallies[i].add(arm.answers[pick], arm.completion_tokens[pick])
        tallies[i].room -= 1

    allocate(tallies, min(total, cap * len(questions)), sample)
    scores = [score(vote([t]), q.gold, True) for t, q in zip(tallies, questions, strict=True)]
    return float(np.mean(scores)), float(np.mean([len(t.answers) for t in tallies]))


def evenly(tallies: Sequence[Tally], total: int, sample: Sample) -> None:
    for step in range(total):
        sample(step % len(tallies))


def by_worth(controller: Controller) -> Allocator:
    """Each sample goes to the question whose decision is worth most."""

    def allocate(tallies: Sequence[Tally], total: int, sample: Sample) -> None:
        bids = [(-controller.decide([tally]).worth, i) for i, tally in enumerate(tallies)]
        heapify(bids)
        while bids and total:
            _, i = heappop(bids)
            sample(i)
            total -= 1
            if not (decision := controller.decide([tallies[i]])).stop:
                heappush(bids, (-decision.worth, i))

    return allocate


def after_blend_asc(tallies: Sequence[Tally], total: int, sample: Sample) -> None:
    """The least settled question first, by a rank that moves from one measure to another.

    After Blend-ASC (arXiv 2511.12309), from descriptions of it: its authors published no code.
    """
    settled = np.zeros((2, len(tallies)))
    for step in range(total):
        early, late = (np.searchsorted(np.sort(row), row) for row in settled)
        i = int(np.argmin(early * (total - step) + late * step))
        sample(i)
        a, b = top_two(tallies[i].counts)
        density_at_half = (a + b + 1) * comb(a + b, a) / (1 << (a + b))
        rivals = max(len(tallies[i].counts) - 1, 1)
        settled[:, i] = chance_of_lead(a, b), 1 / (rivals * density_at_half)
        if not tallies[i].room or len(tallies[i].answers) * len(tallies) > 16 * total:
            settled[:, i] = np.inf
