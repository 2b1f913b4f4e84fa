from dataclasses import replace

import orjson
import pytest

from suffice.bench.replay import replay
from suffice.control import Adaptive, LeadBy, Profile
from suffice.errors import InputError
from suffice.recording import RecordedArm, RecordedQuestion
from tests.control.worlds import PRICES, drawn, play, recording, tally

SEEN, UNSEEN = recording(150), recording(600, seed=1)
PROFILE = Profile.fit(SEEN, PRICES)


def test_routing_matches_the_dear_arm_for_much_less():
    routed = replay(UNSEEN, Adaptive(profile=PROFILE), 16, prices=PRICES)
    dear = replay(UNSEEN, LeadBy(3), 16, arms=["dear/cot"], prices=PRICES)
    assert routed.accuracy > dear.accuracy - 0.01
    assert routed.cost < dear.cost / 2
    forecast = sum(runs[0].verdict.p_correct for runs in routed.runs) / len(UNSEEN)
    assert forecast == pytest.approx(routed.accuracy, abs=0.06)


def test_the_dear_arm_is_asked_only_when_the_cheap_one_scatters():
    controller = Adaptive(profile=PROFILE)
    agreed = play(controller, "a", "a", "wxyz")[2]
    _, verdict, scattered = play(controller, "bcdefg", "a", "wxyz")
    assert drawn(scattered)[1] > drawn(agreed)[1] == 0
    assert verdict.answer == "a"


def test_votes_weigh_by_their_arm():
    verdict = Adaptive(profile=PROFILE).verdict([tally(), tally("a"), tally("zzzz")])
    assert (verdict.answer, verdict.votes) == ("a", {"a": 1, "z": 4})


def test_an_arm_without_room_is_left_alone():
    decision = Adaptive(profile=PROFILE).decide([tally("abc", room=9), tally(), tally(room=9)])
    assert any(decision.launch)
    assert not decision.launch[1]


def test_launches_share_one_budget():
    rooms = [10, 1, 10]
    tallies = [tally(answers, room=r) for answers, r in zip(["ab", "", ""], rooms, strict=True)]
    for hurry in (False, True):
        launch = Adaptive(100, hurry, profile=PROFILE).decide(tallies).launch
        assert 0 < sum(n / room for n, room in zip(launch, rooms, strict=True)) <= 1 + 1e-9


def test_one_arm_gives_p_correct():
    controller = Adaptive(profile=PROFILE.select(["cheap/cot"]))
    sure, unsure = (controller.verdict([tally(a)]).p_correct for a in ("aaaa", "abcd"))
    assert unsure < 0.4 < 0.8 < sure < 1


def test_a_few_flawless_questions_dont_make_one_sample_enough():
    arms = {"m/cot": RecordedArm(["1"] * 5, [9] * 5, 9)}
    profile = Profile.fit([RecordedQuestion(i, None, "1", "number", arms) for i in range(3)])
    assert drawn(play(Adaptive(profile=profile), "a")[2])[0] >= 2


@pytest.mark.parametrize("answers", [[None] * 3, ["wrong"] * 3, ["1"]])
@pytest.mark.parametrize("price", [0.0, 1.0])
def test_the_least_informative_calibrations_still_answer(answers, price):
    arms = dict.fromkeys(["m/a", "m/b"], RecordedArm(answers, [9] * len(answers), 9))
    questions = [RecordedQuestion(i, None, "1", "number", arms) for i in range(4)]
    profile = Profile.fit(questions, dict.fromkeys(arms, (price, price)))
    assert play(Adaptive(profile=profile), "a", "a")[1].answer == "a"


def test_questions_may_lack_arms():
    partial = [
        replace(q, arms={name: arm for j, (name, arm) in enumerate(q.arms.items()) if j != i % 4})
        for i, q in enumerate(SEEN)
    ]
    profile = Profile.fit(partial, PRICES).select(PROFILE.arms)
    assert profile.accuracy == pytest.approx(PROFILE.accuracy, abs=0.05)
    assert profile.cost == pytest.approx(PROFILE.cost, rel=0.05)


def test_cost_is_tokens_without_prices():
    assert Profile.fit(SEEN).cost == pytest.approx([200] * 3, rel=0.02)
    assert PROFILE.cost[1] == pytest.approx(200 * 5e-6, rel=0.02)


def test_select_reorders_and_names_what_is_missing():
    picked = PROFILE.select(["useless/cot", "cheap/cot"])
    assert picked.accuracy == (PROFILE.accuracy[2], PROFILE.accuracy[0])
    assert picked.agreement[0] == (PROFILE.agreement[2][2], PROFILE.agreement[2][0])
    with pytest.raises(InputError, match="lacks other/cot"):
        PROFILE.select(["cheap/cot", "other/cot"])


def test_a_profile_for_other_arms_is_refused():
    with pytest.raises(InputError, match="select"):
        Adaptive(profile=PROFILE).decide([tally(room=1)])


def test_a_saved_profile_loads_and_holds_no_text(tmp_path):
    path = tmp_path / "profile.json"
    PROFILE.save(path)
    assert Profile.load(path) == PROFILE
    assert "secret" not in path.read_text()
    assert "Private" not in path.read_text()


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: [],
        lambda saved: saved | {"profile": {}},
        lambda saved: saved | {"profile": saved["profile"] | {"cost": [1]}},
        lambda saved: saved | {"profile": saved["profile"] | {"chance": "high"}},
    ],
)
def test_a_damaged_profile_says_to_calibrate_again(tmp_path, damage):
    path = tmp_path / "profile.json"
    PROFILE.save(path)
    path.write_bytes(orjson.dumps(damage(orjson.loads(path.read_bytes()))))
    with pytest.raises(InputError, match="Calibrate again"):
        Profile.load(path)


def test_bad_input_is_refused(tmp_path):
    with pytest.raises(InputError, match="Can't read"):
        Profile.load(tmp_path / "missing.json")
    with pytest.raises(InputError, match="Can't write"):
        PROFILE.save(tmp_path / "missing" / "profile.json")
    with pytest.raises(InputError, match="some samples"):
        Profile.fit([replace(q, arms={}) for q in SEEN])
    with pytest.raises(InputError, match="No price for dear/cot"):
        Profile.fit(SEEN, {"cheap/cot": (1, 1), "useless/cot": (1, 1)})
