"""Under the name "suffice", the proxy learns when its later models can stand in for the first."""

from openai import AsyncOpenAI

from suffice import Model
from suffice.server import serve, workloads
from tests.runtime.helpers import says
from tests.server.conftest import Rig
from tests.servers import ChatServer


def script(body):
    if "poem" in body["messages"][-1]["content"]:
        return f"A poem by {body['model']}, which goes on and on without any answer in it at all."
    # The dear model's replies are long, so that it costs more in tokens.
    return "Well. " * 300 * (body["model"] == "dear") + says(7)


async def asked(rig, count, **options):
    """The models that the last of these requests reached, and its reply."""
    for n in range(count):
        rig.upstream.requests.clear()
        reply = await rig.ask(f"What is {n} + {7 - n}?", model="suffice", **options)
    return {request["model"] for request in rig.upstream.requests}, reply


async def test_workloads_learn_apart(proxy):
    rig = await proxy(script, names=("dear", "cheap"))
    _, reply = await asked(rig, 90, suffice={"workload": "sums"})
    savings = reply.suffice["savings"]
    assert savings["questions"] == 90
    assert savings["stood_in"] > 20
    assert (await asked(rig, 1))[0] == {"dear"}
    assert (await asked(rig, 1, suffice={"workload": "other"}))[0] == {"dear"}
    poem = await rig.ask("A poem?", model="suffice", suffice={"workload": "sums"})
    assert "by dear" in poem.choices[0].message.content


async def test_profiles_outlast_a_restart_and_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(workloads, "MOST_WORKLOADS", 2)
    async with ChatServer(script) as upstream:
        models = [Model(f"openai:{name}", base_url=upstream.url) for name in ("dear", "cheap")]

        async def run(*names):
            async with (
                serve(models, profiles=tmp_path) as url,
                AsyncOpenAI(base_url=url, api_key="-") as client,
            ):
                rig = Rig(upstream, url, client, None)
                return [
                    await asked(rig, count, suffice={"workload": name}) for name, count in names
                ]

        await run(("a", 8), ("b", 8))
        await run(("sums", 90))
        assert len(list(tmp_path.rglob("*.json"))) == 2
        ((reached, _),) = await run(("sums", 1))
        assert reached == {"cheap"}
