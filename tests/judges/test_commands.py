import json

import pytest

from tests.cli.test_commands import suffice
from tests.judges.helpers import by_first_word, verdict_on
from tests.runtime.helpers import says
from tests.servers import ChatServer

FUNCTIONS = """
async def length(reply):
    return len(reply)

def is_odd(answer, reply):
    return int(answer) % 2
"""


async def test_functions_come_from_a_file(tmp_path):
    (path := tmp_path / "mine.py").write_text(FUNCTIONS)
    async with ChatServer(["ab", "abc", "a"]) as server:
        options = "--vote-by", f"{path}:length", "--check", f"{path}:is_odd", "--first-to-pass"
        _, out, _ = await suffice(server, "ask", "A word?", "--json", *options)
    assert (json.loads(out)["text"], len(server.requests)) == ("abc", 2)


async def test_meaning_and_a_judges_score():
    def judge(body):
        is_sorting = "new_reply" in body["messages"][-1]["content"]
        return (
            by_first_word(body["messages"]) if is_sorting else verdict_on(body["messages"], "Disk")
        )

    replies = ["Memory.", "Memory ran out.", "Disk full."]
    async with ChatServer(replies) as server, ChatServer(judge) as judges:
        options = "--meaning", "--score", "judge", "--judge", "openai:j", "--judge-url", judges.url
        _, out, _ = await suffice(server, "ask", "Why?", "--json", "--best-of", 3, *options)
    assert (json.loads(out)["answer"], json.loads(out)["usage"]["calls"]) == ("Disk full.", 8)


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--score", "judge"], "needs --judge"),
        (["--judge", "openai:j"], "with --meaning or --score"),
        (["--best-of", "3"], "needs --score"),
        (["--check", "missing.py:test"], "Can't load"),
    ],
)
async def test_options_that_dont_fit_are_refused(options, complaint):
    async with ChatServer(says(7)) as server:
        status, _, err = await suffice(server, "ask", "?", *options)
    assert (status, server.requests) == (2, [])
    assert complaint in err
