"""A vote that arms of like price and skill share."""

import random
from dataclasses import replace

import pytest

from suffice import Solver
from suffice.bench.replay import replay
from suffice.control import Adaptive, Profile
from suffice.control.billing import Margins
from suffice.control.routing import Plan
from suffice.recording import RecordedArm, RecordedQuestion
from suffice.testing import FakeModel
from tests.control.worlds import drawn, play, tally

SHARED = Adaptive().following(Plan(peers=(2,)))
PRICES = {"a/cot": (1, 1), "b/cot": (1.1, 1.1), "weak/cot": (1, 1), "dear/cot": (30, 30)}


def recording(size, seed):
    """Each arm has questions of its own on which it mostly gives one wrong answer."""
    draw = random.Random(seed)

    def arm(name):
        chance = 0.3 if draw.random() < (0.6 if "weak" in name else 0.2) else 0.95
        answers = ["right" if draw.random() < chance else name for _ in range(10)]
        return RecordedArm(answers, [100] * 10, 100)

    return [
        RecordedQuestion(n, None, "right", "text", {name: arm(name) for name in PRICES})
        for n in range(size)
    ]


def fitted(*arms):
    seen = [replace(q, arms={arm: q.arms[arm] for arm in arms}) for q in recording(400, 0)]
    return Profile.fit(seen, PRICES)


def test_peers_take_turns_and_the_home_arm_wins_a_standing_split():
    assert drawn(play(SHARED, "x", "z", "x")[2]) == [1, 0, 1]
    _, verdict, tallies = play(SHARED, "x", "z", "y")
    assert verdict.answer == "x"
    assert drawn(tallies)[0] > drawn(tallies)[2] > drawn(tallies)[1] == 0


def test_a_peer_without_room_or_with_a_long_prompt_to_pay_for_sits_out():
    assert SHARED.decide([tally(room=9), tally(), tally()]).launch == [2, 0, 0]
    assert SHARED.decide([tally(), tally(), tally(room=9)]).launch == [0, 0, 2]
    cached = tally(room=9, margins=Margins(0.2))
    assert SHARED.decide([cached, tally(), tally(room=9)]).launch[2] == 0


def test_only_arms_of_like_price_and_skill_are_peers():
    profile = fitted("weak/cot", "a/cot", "b/cot")
    assert {profile.home, *profile.peers} == {1, 2}
    assert not fitted("a/cot", "dear/cot").peers
    assert not profile.select(["weak/cot", "b/cot"]).peers


def test_a_shared_vote_is_more_accurate_than_either_arms():
    unseen, rule = recording(1500, 1), Adaptive(profile=fitted("a/cot", "b/cot"))
    shared = replay(unseen, rule, 16, arms=["a/cot", "b/cot"], prices=PRICES)
    for arm in "a/cot", "b/cot":
        assert shared.accuracy > replay(unseen, Adaptive(), 16, arms=[arm]).accuracy + 0.02


@pytest.mark.parametrize("learn", [False, True])
async def test_a_solver_shares_the_vote_and_resumes_it(learn, tmp_path):
    models = [FakeModel(["Answer: 7"], name=name, price=(0.01, 1)) for name in "ab"]
    questions = [f"Question {n}?" for n in range(12)]
    for _ in range(2):
        solver = Solver(models, kind="number", profile=fitted("a/cot", "b/cot"), learn=learn)
        results = [r async for r in solver.solve_many(questions, store=tmp_path / "store.db")]
        assert {tuple(sorted(s.arm for s in r.samples)) for r in results} == {("a/cot", "b/cot")}
        assert [len(model.requests) for model in models] == [12, 12]


def test_one_sample_has_the_confidence_that_was_measured_for_it():
    def confidence(*answers):
        arms = [{"a/cot": RecordedArm(list(each), [9] * 6, 9)} for each in answers]
        seen = [RecordedQuestion(n, None, "x", "text", each) for n, each in enumerate(arms)]
        _, verdict, tallies = play(Adaptive(profile=Profile.fit(seen)), "x")
        assert drawn(tallies) == [1]
        return verdict.confidence

    assert confidence(*["xxxxxx"] * 299, "xxxxxy") > 0.98
    assert confidence(*["xxxxxx"] * 300) < 0.9  # It may be unable to vary.
