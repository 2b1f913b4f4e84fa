"""Which differences between two calls' arguments keep them apart."""

import json

import pytest

from suffice import extract_answer, same_answer


def call(name, value):
    function = {"name": "act", "arguments": json.dumps({name: value})}
    return extract_answer(json.dumps({"tool_calls": [{"function": function}]}), "tool_call")


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("dose", "take 5 mg once a day", "take 50 mg twice a day"),
        ("status", "approved for full refund", "not approved for any refund"),
        ("when", "next monday at noon", "this friday at nine"),
        ("message", "Yes", "No"),
        ("title", "Budget for Q3", "Forecast for Q4"),
        ("body", "We have sent you $50 today.", "We have sent you $500 today."),
        (
            "decision",
            "the claim is covered by the policy that the customer held at the time",
            "the claim is not covered by the policy that the customer held at the time",
        ),
    ],
)
def test_a_difference_of_substance_splits_a_vote(name, one, other):
    assert not same_answer(call(name, one), call(name, other), "tool_call")


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("query", "population of France 2024", "France population"),
        ("question", "Do you mean account 7?", "Which account do you mean?"),
        ("ask", "Which account do you mean?", "Could you tell me the account?"),
        ("body", "We have sent you $50 today.", "Your $50 is on its way, with our apologies."),
    ],
)
def test_free_wording_does_not(name, one, other):
    assert same_answer(call(name, one), call(name, other), "tool_call")
