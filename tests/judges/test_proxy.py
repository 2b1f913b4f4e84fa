import asyncio

from suffice import Judge, Meaning
from tests.judges.helpers import sorter, verifier
from tests.runtime.helpers import says
from tests.server.conftest import proxy  # noqa: F401

# ruff: noqa: F811


def text_of(completion):
    return completion.choices[0].message.content


async def test_prose_is_voted_on_by_meaning(proxy):
    replies = ["Memory ran out.", "Disk is full.", "Disk space ran out.", "Disk at 0%."]
    rig = await proxy(replies, kind=Meaning(sorter()))
    assert text_of(await rig.ask("Explain why the job failed.")).startswith("Disk")


async def test_a_program_that_works_is_returned_however_many_fail(proxy):
    async def value_of(reply):
        await asyncio.sleep(0)
        return sum(map(int, reply.split("+"))) if "+" in reply else None

    rig = await proxy(["oops", "oops", "1+2", "oops"], kind=value_of)
    assert text_of(await rig.ask("Write a program that makes 3.")) == "1+2"


async def test_a_score_outweighs_a_majority_and_prose_isnt_scored(proxy):
    judge = verifier("7")
    rig = await proxy([says(3), says(3), says(3), says(7)], score=Judge(judge))
    assert text_of(await rig.ask()) == says(7)
    assert len(judge.requests) == (voted := rig.calls)
    await rig.ask("Write a poem about the sea.")
    assert (len(judge.requests), rig.calls) == (voted, voted + 1)
