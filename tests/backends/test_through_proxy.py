"""What the proxy passes between its callers and a provider's account."""

import openai
import pytest

from tests.server.conftest import proxy as proxy
from tests.servers import Status, error


@pytest.mark.parametrize(
    ("operators", "callers", "sent", "usd"),
    [(None, "flex", "flex", 1.5), ("flex", "default", "flex", 1.5), (None, "auto", None, 3)],
)
async def test_a_caller_may_only_lower_the_tier(proxy, operators, callers, sent, usd):
    def upstream(body):
        choices = [{"message": {"content": "The answer is 7."}}]
        usage = {"prompt_tokens": 1000, "completion_tokens": 1000}
        tier = body.get("service_tier", "default")
        return Status(200, {"choices": choices, "usage": usage, "service_tier": tier})

    results = []
    model = {"price": (1000, 2000), "tier": operators}
    rig = await proxy(upstream, model=model, on_result=results.append)
    await rig.ask(service_tier=callers, suffice={"budget": 1})
    assert rig.upstream.requests[0].get("service_tier") == sent
    assert results[0].usage.usd == pytest.approx(usd)


async def test_cache_fields_are_passed_on(proxy):
    rig = await proxy()
    fields = {"prompt_cache_retention": "24h", "prompt_cache_options": {"mode": "explicit"}}
    await rig.ask(**fields)
    assert fields.items() <= rig.upstream.requests[0].items()


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (error(400, "Your credit balance is too low. Go to Plans & Billing."), "upstream_quota"),
        (error(400, "An invoice for $12 is overdue."), "upstream_error"),
    ],
)
async def test_callers_hear_nothing_of_the_operators_bills(proxy, fault, code):
    rig = await proxy(fault)
    with pytest.raises(openai.InternalServerError) as raised:
        await rig.ask()
    assert raised.value.code == code
    assert not {"credit", "$12"} & set(raised.value.body["message"].split())


async def test_a_complaint_about_the_callers_own_field_is_passed_on(proxy):
    rig = await proxy(error(400, "Invalid schema: 'balance' has no type."))
    with pytest.raises(openai.BadRequestError, match="has no type"):
        await rig.ask()
