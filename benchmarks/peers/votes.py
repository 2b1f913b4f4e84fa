"""Questions a minute under one rate limit, with accuracy and cost, and time without a limit."""

from functools import partial
from statistics import fmean, median, stdev

import its_hub

from benchmarks.peers import clients
from benchmarks.peers.clients import Client
from benchmarks.peers.deck import BUDGET, GOLD, Deck
from benchmarks.peers.markdown import table
from benchmarks.peers.race import Answers, Entrant, race
from benchmarks.peers.server import Account, Bill
from benchmarks.rate_limits import Bucket

OURS = "suffice"
_BETA = partial(clients.its_hub_vote, rule=its_hub.BetaSelfConsistency)
CLIENTS: dict[str, Client] = {
    OURS: clients.suffice_solver,
    "suffice, `effort=4`": partial(clients.suffice_solver, effort=4),
    "its-hub Beta, as shipped": _BETA,
    **{
        f"its-hub Beta, one call at a time, {threshold}": partial(
            _BETA, orchestrator=clients.OneAtATime, confidence_threshold=threshold
        )
        for threshold in (0.95, 0.89, 0.85)
    },
    "its-hub doubling rule": partial(clients.its_hub_vote, rule=its_hub.AdaptiveSelfConsistency),
    "openai SDK on aiohttp, fixed vote": partial(clients.openai_sdk, on_aiohttp=True),
    "dspy, fixed vote": clients.dspy_lm,
}


def under_a_limit(deck: Deck, rpm: int, seconds: float) -> None:
    mean_reply, at_once = 0.2, 96
    entrants = [
        Entrant(client, Account(mean_reply, Bucket(rpm, 1)), at_once, rpm)  # type: ignore[no-untyped-call]
        for client in CLIENTS.values()
    ]
    runs = dict(zip(CLIENTS, race(deck, entrants, seconds=seconds), strict=True))
    table(
        f"Under a limit of {rpm:,} calls a minute: {len(deck.sets)} sets, {seconds:g} s",
        [
            "client", "questions a minute", "suffice is faster by", "accuracy",
            f"points against a vote of {BUDGET}", "points against suffice", "calls a question",
            "cost, in mean replies", "limit used", "calls refused", "questions failed",
        ],
        (
            [
                name,
                f"{len(answers.given) * 60 / seconds:,.0f}",
                f"{len(runs[OURS][0].given) / len(answers.given):.2f}",
                f"{fmean(_scores(answers).values()):.1%}",
                _gap(_scores(answers), {n: deck.full_vote(n) for n in answers.given}),
                "" if name == OURS else _gap(_scores(answers), _scores(runs[OURS][0])),
                f"{fmean(bill.calls[number] for number in answers.given):.2f}",
                f"{_cost(deck, answers, bill):.2f}",
                f"{bill.calls.total() / (rpm * (seconds + 1) / 60):.1%}",
                f"{bill.refused_share:.1%}",
                len(answers.failed),
            ]
            for name, (answers, bill) in runs.items()
        ),
    )  # fmt: skip


def without_a_limit(deck: Deck, questions: int) -> None:
    mean_reply, at_once = 0.5, 12
    field = CLIENTS | {"suffice, `hurry=True`": partial(clients.suffice_solver, hurry=True)}
    entrants = [
        Entrant(client, Account(mean_reply), at_once, in_flight=at_once * BUDGET)
        for client in field.values()
    ]
    runs = dict(zip(field, race(deck, entrants, questions=questions), strict=True))
    table(
        f"Without a limit: {questions} questions, with time and cost in mean replies",
        ["client", "mean time", "median time", "mean time against suffice", "cost", "failed"],
        (
            [
                name,
                f"{fmean(answers.seconds.values()) / mean_reply:.2f}",
                f"{median(answers.seconds.values()) / mean_reply:.2f}",
                f"{fmean(answers.seconds.values()) / fmean(runs[OURS][0].seconds.values()):.2f}",
                f"{_cost(deck, answers, bill):.2f}",
                len(answers.failed),
            ]
            for name, (answers, bill) in runs.items()
        ),
    )


def _scores(answers: Answers) -> dict[int, float]:
    return {number: answer == GOLD for number, answer in answers.given.items()}


def _gap(scores: dict[int, float], others: dict[int, float]) -> str:
    """Points gained on the questions that both finished, with a 95% interval."""
    gaps = [100 * (scores[number] - others[number]) for number in scores.keys() & others]
    return f"{fmean(gaps):+.2f} ± {1.96 * stdev(gaps) / len(gaps) ** 0.5:.2f}"


def _cost(deck: Deck, answers: Answers, bill: Bill) -> float:
    return fmean(
        sum(draw.length for draw in deck.draws(number)[: bill.calls[number]])
        for number in answers.given
    )
