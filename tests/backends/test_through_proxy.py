"""What the proxy passes between its callers and a provider's account."""

import openai
import pytest

from tests.server.conftest import proxy as proxy
from tests.servers import error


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
