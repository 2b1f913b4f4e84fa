"""Which differences between two calls' arguments keep them apart."""

import json

import pytest

from suffice import extract_answer, same_answer

SORRY = "We are sorry that you had to wait for so long to hear from us."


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
        ("title", "Lunch with Ann", "Lunch with Bo"),
        ("content", "debug: true", "debug: false"),
        ("content", f"# {SORRY}\nrun(fast)", f"# {SORRY}\nrun(slow)"),
        ("old_text", "foo bar", "baz qux"),
        ("reason", "duplicate", "fraudulent"),
        ("query", "Ann Lee", "Bo Chan"),
        ("query", "status:open owner:ann", "status:closed owner:bo"),
        ("body", f"{SORRY} We sent $50.", f"{SORRY} We sent €50."),
        ("body", f"{SORRY} We moved it from 11 to 22.", f"{SORRY} We moved it from 22 to 11."),
        ("body", f"{SORRY} We will ship it.", f"{SORRY} We will not ship it."),
        (
            "command",
            "restart the web server and then clear the cache on all of the hosts",
            "delete the web server and then clear the logs on all of the hosts",
        ),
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
        ("subject", "Locked out of the portal", "The portal rejects my password"),
        ("body", "We have sent you $50 today.", "Your $50 is on its way, with our apologies."),
        ("text", "Your parcel has left us.", "We have sent your parcel."),
        (
            "content",
            "We have sent you $50 today, and we are sorry that it took us so long.",
            "Your $50 is on its way, with our apologies for the time that you had to wait.",
        ),
    ],
)
def test_free_wording_does_not(name, one, other):
    assert same_answer(call(name, one), call(name, other), "tool_call")
