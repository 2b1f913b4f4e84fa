"""Made-up tallies, models and recordings."""

import random
from itertools import cycle

from suffice.control import Tally
from suffice.recording import RecordedArm, RecordedQuestion
from suffice.result import Vote


def tally(answers="", **fields):
    """A letter for each sample. A dash has no vote."""
    made = Tally(**fields)
    for answer in answers:
        made.add(Vote(None if answer == "-" else answer, 0, 10))
    return made


def play(controller, *scripts, budget=16, costs=None):
    """Run one question. Each arm answers from its script, over and over, in launch order."""
    sources = [cycle(script) if isinstance(script, str) else script for script in scripts]
    tallies = [Tally(room=budget, cost=cost) for cost in costs or [1.0] * len(scripts)]
    flying = []
    while not (decision := controller.decide(tallies)).stop:
        assert sum(decision.launch) <= tallies[0].room
        for arm, samples in enumerate(decision.launch):
            flying += [arm] * samples
            tallies[arm].pending += samples
        for each in tallies:
            each.room -= sum(decision.launch)
        arm = flying.pop(0)
        answer = next(sources[arm])
        tallies[arm].pending -= 1
        tallies[arm].add(Vote(None if answer == "-" else answer, 0, 10))
    return decision.stop, controller.verdict(tallies), tallies


def drawn(tallies):
    return [len(each.answers) + each.pending for each in tallies]


PRICES = {"cheap/cot": (0.1, 0.1), "dear/cot": (5.0, 5.0), "useless/cot": (0.1, 0.1)}


def recording(size, seed=0, samples=10):
    """The cheap arm scatters on the hard third, which the dear arm mostly solves."""
    rng = random.Random(seed)

    def arm(number, chance):
        answers = [
            f"secret {number}" if rng.random() < chance else f"wrong {number} {rng.randrange(4)}"
            for _ in range(samples)
        ]
        return RecordedArm(answers, [rng.randrange(50, 150) for _ in answers], 100)

    return [
        RecordedQuestion(
            number,
            f"Private question {number}?",
            f"secret {number}",
            "text",
            {
                "cheap/cot": arm(number, 0.97 if number % 3 else 0.2),
                "dear/cot": arm(number, 0.99 if number % 3 else 0.85),
                "useless/cot": arm(number, 0.2),
            },
        )
        for number in range(size)
    ]
