import random
from dataclasses import replace

import pytest

from suffice.control import Adaptive, Profile
from suffice.control.cases import Case, difference, variation
from suffice.control.planning import forecast
from suffice.control.routing import Plan
from suffice.errors import InputError
from suffice.result import Vote
from tests.control.worlds import PRICES, drawn, play, recording, tally

PAIR = Plan(0, (2, 1), (2, 2), once=True, confidence=0.93)


def profile_of(rows, cost=(20.0, 2.0, 1.0)):
    """A row has a letter from each arm, and then perhaps the gold one."""
    cases = [Case.of(n, list(row[:3]), row[3:] or None) for n, row in enumerate(rows)]
    return Profile(("a", "b", "c"), len(rows), cost, cases=tuple(cases))


def choice(profile, **settings):
    return Adaptive(**settings).choose(forecast(profile), profile)


@pytest.mark.parametrize(
    ("scripts", "answer", "samples"),
    [("xyy", "y", [0, 1, 1]), ("xyz", "x", [1, 1, 1]), ("x-y", "x", [1, 1, 1])],
)
def test_stand_ins_answer_only_if_they_agree(scripts, answer, samples):
    stop, verdict, tallies = play(Adaptive().following(PAIR), *scripts)
    assert (stop, verdict.answer, drawn(tallies)) == ("settled", answer, samples)
    assert (verdict.confidence == 0.93) == (answer == "y")


def test_a_hopeless_plan_is_left_early_and_a_hurry_starts_every_step():
    plan = Plan(0, (1, 2, 3), (2, 2, 3), once=True)
    assert drawn(play(Adaptive().following(plan), *"xyzy")[2]) == [1, 1, 1, 0]
    fresh = [tally(room=9) for _ in range(4)]
    assert Adaptive().following(plan._replace(quorums=(2, 2, 2))).decide(fresh).launch == [
        0,
        1,
        1,
        0,
    ]
    assert Adaptive(hurry=True).following(plan).decide(fresh).launch == [0, 1, 1, 1]


def test_stand_ins_short_of_their_quorum_are_not_trusted():
    verdict = Adaptive().following(PAIR).verdict([tally(), tally(), tally("y")])
    assert (verdict.answer, verdict.confidence) == ("y", 0.5)


def test_one_sample_without_a_vote_is_not_enough():
    assert play(Adaptive().following(Plan(once=True)), "-xx", "y")[1].answer == "x"


def test_a_first_arm_that_never_mends_a_missing_vote_is_not_asked_again():
    _, verdict, tallies = play(Adaptive().following(Plan(once=True, retry=False)), "-", "y")
    assert (verdict.answer, verdict.confidence, drawn(tallies)[0]) == ("y", 0.5, 1)


def test_forecasts_match_the_rule_followed_case_by_case():
    draw = random.Random(0)
    rows = [[draw.choices(["x", "x", "y", "z", None], k=n) for n in (1, 3, 3)] for _ in range(80)]
    profile = profile_of(rows)
    forecasts = [each for each in forecast(profile) if each.plan.once]
    assert len(forecasts) > 30
    for each in forecasts:
        ends = [each.plan.follow(row) for row in rows]
        steps = sum(profile.cost[arm] for end in ends for arm in each.plan.steps[: end.done]) / 80
        reaching_home = (sum(not end.taken for end in ends) + 0.5) / 80.5
        assert each.cost == pytest.approx(steps + reaching_home * profile.cost[0])
        assert each.taken == pytest.approx(sum(bool(end.taken) for end in ends) / 80)


def test_an_arms_own_variation_is_no_difference():
    vote = {1: 0.75, 2: 0.25}
    assert (difference(vote, 2), difference({1: 1}, 2), difference({1: 1}, 1)) == (0.5, 1, 0)


@pytest.mark.parametrize(
    ("votes", "expected"), [((1, 2, 1, 1), 0.25), ((1, 1), 0), ((1, 0), 0), ((0, 0), 0)]
)
def test_a_sample_does_not_count_as_agreeing_with_itself(votes, expected):
    assert variation(votes, votes) == expected


def test_tolerance_bounds_the_share_of_answers_that_differ():
    profile = profile_of(["xxx"] * 270 + ["xyy"] * 30)
    assert choice(profile, tolerance=0.15).safe.plan.steps
    for tolerance in 0.09, 0:
        assert not choice(profile, tolerance=tolerance).safe.plan.steps


def test_one_label_does_not_lift_the_tolerance():
    assert not choice(profile_of(["xxx"] * 270 + ["xyy"] * 29 + ["xyyz"])).safe.plan.steps


@pytest.mark.parametrize(("others", "stands_in"), [("xxx", True), ("xxz", False)])
def test_arms_that_look_weak_may_differ_less(others, stands_in):
    profile = profile_of(["xxx"] * 170 + [others] * 120 + ["xyy"] * 10)
    assert bool(choice(profile).safe.plan.steps) == stands_in


def test_two_prompts_of_one_model_count_for_less_than_two_models():
    profile = profile_of(["xxx"] * 290 + ["xyy"] * 10)
    assert choice(replace(profile, arms=("a/cot", "b/cot", "c/cot"))).safe.plan.steps
    assert not choice(replace(profile, arms=("a/cot", "b/cot", "b/pot"))).safe.plan.steps


def test_a_lone_vote_that_the_budget_left_is_not_settled():
    tallies = [tally("x"), tally(room=5, cost=0.1)]
    assert Adaptive().following(Plan()).decide(tallies).stop == "budget"


@pytest.mark.parametrize("rule", [Adaptive(), Adaptive().following(Plan())])
@pytest.mark.parametrize("script", ["abcdefgh", "ab", "-"])
def test_a_much_dearer_arm_is_left_alone(rule, script):
    assert drawn(play(rule, script, "z", costs=[1, 20])[2])[1] == 0
    assert drawn(play(rule, script, "z", costs=[1, 1.2])[2])[1] > 0


def test_a_dearer_arm_does_not_fill_in_for_one_missing_vote():
    rule = Adaptive().following(Plan(once=True))
    assert drawn(play(rule, "-", "z", costs=[1, 20])[2]) == [2, 0]


def test_effort_or_a_first_arm_that_is_down_brings_in_a_dearer_arm():
    assert play(Adaptive(effort=20), "abcdefgh", "z", costs=[1, 20])[1].answer == "z"
    assert Adaptive().decide([tally("-"), tally(room=9, cost=20)]).stop
    down = tally(room=0)
    down.add(Vote(None, 0, 0), void=True)
    assert Adaptive().decide([down, tally(room=9, cost=20)]).launch[1]


@pytest.mark.parametrize(("gold", "stands_in"), [("y", True), ("x", False)])
def test_labels_say_who_was_right(gold, stands_in):
    profile = profile_of(["xxx"] * 170 + ["xyy"] * 10 + ["xyy" + gold] * 20)
    assert bool(choice(profile).safe.plan.steps) == stands_in
    assert len(profile.disputed()) == 10


def test_a_calibration_without_gold_trusts_the_first_arm():
    profile = Profile.fit([replace(q, gold=None) for q in recording(150)], PRICES)
    rule = Adaptive(profile=profile.select(["dear/cot", "cheap/cot"]))
    _, verdict, tallies = play(rule, "a", "b")
    assert (drawn(tallies)[0], verdict.p_correct) == (0, None)
    assert play(rule, "a", "bcdef")[1].answer == "a"


@pytest.mark.parametrize("tolerance", [-0.1, 1, float("nan"), "low"])
def test_a_bad_tolerance_is_refused(tolerance):
    with pytest.raises(InputError, match="tolerance"):
        Adaptive(tolerance=tolerance)


def test_a_plan_leaves_the_last_sample_to_the_home_arm():
    rule = Adaptive(profile=profile_of(["xxx"] * 200 + ["xxz", "xyx"] * 50))
    assert drawn(play(rule.within(3), *"xyz", budget=3)[2]) == [1, 1, 1]
    assert drawn(play(rule.within(2), *"xyz", budget=2)[2]) == [1, 0, 0]


def test_a_hurry_is_charged_for_every_step():
    rows = [["x", "xx", "xx"]] * 200 + [["x", "yx", "xx"], ["x", "xy", "zx"]] * 50
    profile = profile_of(rows)
    plain, hurried = choice(profile).safe, choice(profile, hurry=True).safe
    assert plain.spared > 0
    steps = sum(profile.cost[arm] for arm in hurried.plan.steps)
    assert hurried.cost == pytest.approx(steps + 20 * (1 - hurried.taken), abs=0.1)


def test_a_flawless_few_cases_of_one_weak_model_are_not_enough():
    rows = [["x", "xxx", "z"]] * 12 + [["x", "yzx", "z"]] * 12
    assert not choice(profile_of(rows)).safe.plan.steps
    assert choice(profile_of(rows * 6)).safe.plan.steps
