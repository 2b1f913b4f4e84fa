import random
import subprocess
import sys
from string import ascii_letters

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from suffice.control import Adaptive, Profile
from suffice.errors import InputError
from suffice.result import Vote
from tests.control.worlds import PRICES, drawn, play, recording, tally

PROFILE = Profile.fit(recording(60), PRICES)


@pytest.mark.parametrize("budget", [3, 8, 16, 40, 1000])
def test_agreement_ends_a_real_vote_early_and_confidently(budget):
    stop, verdict, tallies = play(Adaptive(), "a", budget=budget)
    assert (stop, verdict.answer, verdict.p_correct) == ("settled", "a", None)
    assert 2 <= drawn(tallies)[0] <= 6
    assert verdict.confidence > 0.95


def test_a_budget_of_one_buys_one_sample():
    stop, verdict, _ = play(Adaptive(), "a", budget=1)
    assert (stop, verdict.votes) == ("budget", {"a": 1})


def test_dissent_and_effort_each_buy_more_samples():
    spent = [drawn(play(Adaptive(e), "abaab", budget=40)[2])[0] for e in (0.02, 1, 10)]
    assert spent == sorted(set(spent))
    assert spent[1] > drawn(play(Adaptive(), "a", budget=40)[2])[0]


@pytest.mark.parametrize("script", [ascii_letters, "ab"])
def test_a_scattered_or_tied_question_is_skipped(script):
    stop, verdict, tallies = play(Adaptive(), script, budget=40)
    assert stop == "hard"
    assert drawn(tallies)[0] <= 26
    assert verdict.answer is not None
    assert verdict.confidence < 0.7
    assert play(Adaptive(abstain=True), script, budget=40)[1].answer is None


def test_abstaining_keeps_a_settled_answer():
    assert play(Adaptive(abstain=True), "a")[1].answer == "a"


def test_a_tie_goes_to_the_shorter_replies():
    tied = tally()
    tied.add(Vote("long", 0, 900))
    tied.add(Vote("short", 0, 100))
    assert Adaptive().verdict([tied]).answer == "short"


@pytest.mark.parametrize("script", ["-", "a" + "-" * 999])
def test_samples_without_a_vote_end_the_question(script):
    assert drawn(play(Adaptive(), script, budget=1000)[2])[0] <= 30


def test_a_silent_arm_gives_way_to_the_next():
    stop, verdict, _ = play(Adaptive(), "-", "b", budget=8)
    assert (stop, verdict.answer) == ("settled", "b")


def test_it_waits_for_paid_samples_unless_they_are_late_or_it_is_in_a_hurry():
    waiting = Adaptive().decide([tally("aaaa", room=10, pending=1)])
    assert not waiting.stop
    assert not waiting.launch
    assert Adaptive().decide([tally("aaaa", room=10, pending=1, late=1)]).stop == "settled"
    assert Adaptive(hurry=True).decide([tally("aaaa", room=10, pending=1)]).stop == "settled"


def test_a_straggler_is_replaced():
    assert not Adaptive().decide([tally("a", room=14, pending=1)]).launch
    assert list(Adaptive().decide([tally("a", room=14, pending=1, late=1)]).launch) == [1]


def test_the_only_hope_of_a_vote_is_awaited_even_if_late():
    assert not Adaptive().decide([tally("-", pending=1, late=1)]).stop


def test_a_hurry_starts_spares():
    usual, hurried = (Adaptive(hurry=h).decide([tally(room=16)]).launch for h in (False, True))
    assert hurried[0] > usual[0]


def test_worth_ranks_a_first_sample_then_a_tie_then_a_lead():
    worths = [Adaptive().decide([tally(a, room=40)]).worth for a in ("", "ab", "aab", "aa")]
    assert worths == sorted(set(worths), reverse=True)


def test_a_resumed_question_that_is_settled_spends_nothing():
    assert Adaptive().decide([tally("a" * 300 + "b" * 100, room=600)]).stop == "settled"


def test_a_first_arm_that_settles_is_the_only_one_used():
    assert drawn(play(Adaptive(), "a", "b")[2])[1] == 0


@pytest.mark.parametrize("script", [ascii_letters[:20], "ab"])
def test_a_first_arm_that_wont_settle_gives_way(script):
    stop, verdict, _ = play(Adaptive(), script, "z")
    assert (stop, verdict.answer) == ("settled", "z")


def test_a_much_cheaper_arm_is_not_asked_to_break_a_tie():
    assert drawn(play(Adaptive(), "ab", "z", costs=[10, 1])[2])[1] == 0


def test_confidence_is_the_chance_of_matching_an_endless_vote():
    rng = random.Random(0)
    gaps = []
    for _ in range(2000):
        evenness = rng.choice([0.02, 0.2])
        shares = [rng.gammavariate(evenness, 1) + 1e-300 for _ in range(4)]
        verdict = play(Adaptive(), iter(rng.choices("abcd", shares, k=16)))[1]
        gaps.append(verdict.confidence - (verdict.answer == "abcd"[shares.index(max(shares))]))
    assert abs(sum(gaps) / len(gaps)) < 0.03


@settings(deadline=None, derandomize=True, max_examples=200)
@given(
    scripts=st.lists(st.text("abc-", min_size=1), min_size=3, max_size=3),
    budget=st.integers(0, 50),
    effort=st.sampled_from([1e-9, 1, 1e9]),
    hurry=st.booleans(),
    profile=st.sampled_from([None, PROFILE]),
)
def test_every_question_ends_within_its_budget(scripts, budget, effort, hurry, profile):
    controller = Adaptive(effort, hurry, profile=profile)
    _, verdict, tallies = play(controller, *scripts, budget=budget)
    assert min(budget, 1) <= sum(drawn(tallies)) <= budget
    assert hurry or not any(each.pending for each in tallies)
    assert (verdict.answer is None) == (not verdict.votes)
    assert 0 <= verdict.confidence <= 1


@pytest.mark.parametrize("effort", [0, -1, float("nan"), float("inf"), "high"])
def test_a_bad_effort_is_refused(effort):
    with pytest.raises(InputError, match="effort"):
        Adaptive(effort)


def test_deciding_needs_no_numpy(tmp_path):
    PROFILE.save(tmp_path / "profile.json")
    code = (
        "import sys; from suffice.control import *;"
        "Adaptive(profile=Profile.load(sys.argv[1])).decide([Tally(room=8)] * 3);"
        "assert 'numpy' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "profile.json"], check=True)
