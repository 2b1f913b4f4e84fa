"""Whose price a model gets, and what a reply is booked at. No address here is ever called."""

import argparse

import pytest
from genai_prices import Usage, calc_price

from suffice import Model, solve
from suffice.backends import Choice, Reply, Tokens
from suffice.cli import options
from suffice.control import Fixed
from suffice.errors import InputError, NoCapacity
from suffice.testing import FakeModel
from tests.clock import now, virtual
from tests.runtime.helpers import says

LOCAL = "http://127.0.0.1:4000/v1"
OPENAI = "https://api.openai.com/v1"
GOOGLE = "https://generativelanguage.googleapis.com"
AZURE = "https://mine.openai.azure.com/openai/v1"
GROQ = "https://api.groq.com/openai/v1"


def model_at(url, source, **settings):
    return Model(source, base_url=url, api_key="k", **settings)


def reply_at(tier, choices=1):
    return Reply([Choice(says(7))] * choices, Tokens(1000, 1000), tier=tier)


@pytest.mark.parametrize(
    ("url", "source", "seller"),
    [
        (OPENAI, "openai:gpt-6-luna", "openai"),
        ("https://api.together.ai/v1", "openai:openai/gpt-oss-120b", "together"),
        ("https://api.together.xyz/v1", "openai:openai/gpt-oss-120b", "together"),
        (GROQ, "openai:openai/gpt-oss-120b", "groq"),
        (GOOGLE, "gemini:models/gemini-3.8-flash", "google"),
        (f"{GOOGLE}/v1beta/openai", "openai:gemini-3.8-flash", "google"),
        (AZURE, "openai:o4-mini", "azure"),
        (LOCAL, "openai:gpt-6-luna", "openai"),
        ("http://localhost:4000", "openai:claude-sonnet-5", "anthropic"),
        ("http://[::1]:4000", "gemini:gemini-3.8-flash", "google"),
    ],
)
def test_a_host_has_its_own_price(url, source, seller):
    name = source.partition(":")[2].removeprefix("models/")
    listed = calc_price(Usage(input_tokens=900, output_tokens=70), name, provider_id=seller)
    cost = model_at(url, source).price.of(Tokens(900, 70))
    assert cost == pytest.approx(float(listed.total_price))


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("https://api.sambanova.ai/v1", "openai:gpt-oss-120b"),
        (AZURE, "openai:gpt-oss-120b"),
        (AZURE, "openai:gpt-6-luna"),
        (GROQ, "openai:gpt-6-luna"),
        ("https://gateway.example/v1", "openai:gpt-6-luna"),
        ("https://api.openai.com.example/v1", "openai:gpt-6-luna"),
        (LOCAL, "openai:gpt-oss-120b"),
        (LOCAL, "gemini:gemma-3"),
    ],
)
def test_no_price_sooner_than_another_hosts(url, source):
    model = model_at(url, source)
    assert (model.price, model.price_at("priority")) == (None, None)


@pytest.mark.parametrize(("price", "usd"), [((2, 10), 3.0), ((2, 10, 0.5), 1.8), ((2, 10, 0), 1.4)])
def test_a_price_for_cached_input(price, usd):
    stated = FakeModel("", price=price).price
    assert stated.of(Tokens(1_000_000, 100_000, cached=800_000)) == pytest.approx(usd)
    assert stated.per_million == (2, 10)


@pytest.mark.parametrize("price", [(1,), (1, 2, 3, 4), (1, 2, -1), (1, 2, None), "12", 3])
def test_a_bad_price(price):
    with pytest.raises(InputError, match="in, out, cached"):
        FakeModel("", price=price)


@pytest.mark.parametrize("stated", [None, (4, 8)])
@pytest.mark.parametrize(
    ("url", "source", "tier", "factor"),
    [
        (OPENAI, "openai:gpt-6-luna", "flex", 0.5),
        (OPENAI, "openai:gpt-6-luna", "default", 1),
        (OPENAI, "openai:gpt-6-luna", "priority", 2),
        (OPENAI, "openai:gpt-5.5", "priority", 2.5),
        (GOOGLE, "gemini:gemini-3.8-flash", "flex", 0.5),
        (GOOGLE, "gemini:gemini-4-hydrogen", "priority", 1.8),
        (GROQ, "openai:openai/gpt-oss-120b", "flex", 1),
        (GROQ, "openai:openai/gpt-oss-120b", "on_demand", 1),
    ],
)
def test_a_tiers_price(url, source, tier, factor, stated):
    model, tokens = model_at(url, source, price=stated), Tokens(900, 70, cached=100)
    assert model.price_at(tier).of(tokens) == pytest.approx(factor * model.price.of(tokens))


@pytest.mark.parametrize("n", [1, 2])
@pytest.mark.parametrize(
    ("asked", "named", "usd"),
    [
        ("flex", "flex", 1.5),
        ("flex", None, 1.5),
        ("flex", "default", 3),
        (None, "priority", 7.5),
        (None, "ultrafast", 9),
    ],
)
async def test_a_reply_is_booked_at_the_tier_that_it_names(asked, named, usd, n):
    model = FakeModel([reply_at(named, n)], price=(1000, 2000), tier=asked, n=n)
    assert (await solve("q", n, model=model, controller=Fixed())).usage.usd == pytest.approx(usd)
    assert [request.params.get("service_tier") for request in model.requests] == [asked]


def test_a_compatible_server_that_does_not_confirm_flex_gets_no_discount():
    model = model_at(LOCAL, "openai:m", price=(4, 8), tier="flex")
    assert (model.price.per_million, model.price_at(None).per_million) == ((2, 4), (4, 8))


def test_the_tier_is_no_part_of_a_stored_samples_key():
    plain = "m", LOCAL, "m", None, {}
    assert model_at(LOCAL, "openai:m", tier="flex").identity == plain
    params = {"service_tier": "flex"}
    assert model_at(LOCAL, "openai:m", params=params).identity == (*plain[:4], params)


@pytest.mark.parametrize("more", [{"tier": "cheap"}, {"params": {"service_tier": "auto"}}])
def test_a_bad_tier(more):
    with pytest.raises(InputError, match="tier is one of"):
        FakeModel("", **{"tier": "flex", **more})


def test_flex_waits_longer_unless_told_otherwise():
    def waits(model):
        return model.timeout, model.retry_seconds

    assert waits(FakeModel("")) == (600, 45)
    assert waits(FakeModel("", tier="flex")) == (900, 900)
    assert waits(FakeModel("").replace(params={"service_tier": "flex"})) == (900, 900)
    assert waits(FakeModel("", tier="flex", timeout=5, retry_seconds=0)) == (5, 0)


@virtual
async def test_no_capacity_is_waited_out_for_nothing():
    def script(_):
        return NoCapacity("None.") if now() < 600 else reply_at("flex")

    model = FakeModel(script, price=(1000, 2000), tier="flex")
    result = await solve("q", 1, model=model)
    assert (result.answer, result.usage.usd) == ("7", pytest.approx(1.5))
    assert model.account.limiter.width == 64


def test_the_command_line(capsys):
    parser = argparse.ArgumentParser()
    options.add_model_options(parser)
    given = ["--model", "openai:m", "--base-url", LOCAL, "--tier", "flex", "--price"]
    (model,) = options.models_from(parser.parse_args([*given, "4,8,1"]))
    assert model.price.of(Tokens(2_000_000, 1_000_000, cached=1_000_000)) == pytest.approx(6.5)
    with pytest.raises(SystemExit):
        parser.parse_args([*given, "4"])
    assert "IN,OUT,CACHED" in capsys.readouterr().err
