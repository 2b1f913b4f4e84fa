import asyncio

import pytest

from suffice._account import limiter, window
from suffice._runtime import call, costs, ledger, meter, question
from suffice.backends import Choice
from tests.clock import Deadlock
from tests.simulation import Violation, simulate


@pytest.mark.parametrize("seed", range(40))
def test_the_runtime_holds(seed):
    assert simulate(seed).total() >= 25


def cut_off_replies_vote(monkeypatch):
    async def send(self, *arguments):
        return Choice((await original(self, *arguments)).text)

    original = meter.SampleMeter.call
    monkeypatch.setattr(meter.SampleMeter, "call", send)


def lost_calls_are_free(monkeypatch):
    monkeypatch.setattr(call.MeteredCall, "_lost", lambda self, error: None)


def nothing_is_reserved(monkeypatch):
    monkeypatch.setattr(ledger.Reservation, "_hold", lambda *_: None)


def prompts_are_guessed(monkeypatch):
    monkeypatch.setattr(costs, "prompt_bound", lambda model, size: size // 8)


def the_window_is_short(monkeypatch):
    monkeypatch.setattr(window, "MINUTE", 50)


def failures_keep_their_slot(monkeypatch):
    def release(self, permit, tokens, *, replied):
        if replied:
            original(self, permit, tokens, replied=True)

    original = limiter.Limiter.release
    monkeypatch.setattr(limiter.Limiter, "release", release)


def samples_outlive_the_question(monkeypatch):
    monkeypatch.setattr(question.QuestionRun, "_stop_samples", lambda self: asyncio.sleep(0))


def some_votes_are_dropped(monkeypatch):
    def count(self, started, counted):
        if counted.answer == "9":
            counted = started.sampler.without_vote("no_answer")
        original(self, started, counted)

    original = question.QuestionRun._count
    monkeypatch.setattr(question.QuestionRun, "_count", count)


@pytest.mark.parametrize(
    "plant",
    [
        cut_off_replies_vote,
        lost_calls_are_free,
        nothing_is_reserved,
        prompts_are_guessed,
        the_window_is_short,
        failures_keep_their_slot,
        samples_outlive_the_question,
        some_votes_are_dropped,
    ],
)
def test_a_planted_fault_is_caught(plant, monkeypatch):
    plant(monkeypatch)
    with pytest.raises((Violation, Deadlock)):
        for seed in range(40):
            simulate(seed)
