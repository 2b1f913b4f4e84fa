import asyncio
import csv
import json
import os
import pty
import signal
import sys
from collections import Counter
from subprocess import PIPE

import pytest

from suffice import Profile
from suffice.cli import COMMANDS, main
from tests.runtime.helpers import says, until
from tests.servers import ChatServer, Hang, error


async def start(server, *arguments, **streams):
    model = ["--model", "openai:m", "--base-url", server.url, "--price", "1,2"]
    streams = {"stdout": PIPE, "stderr": PIPE, **streams}
    command = [sys.executable, "-m", "suffice", *map(str, arguments), *model]
    return await asyncio.create_subprocess_exec(*command, **streams)


async def suffice(server, *arguments):
    process = await start(server, *arguments)
    out, err = await process.communicate()
    return process.returncode, out.decode(), err.decode()


def number_in(body):
    return int(body["messages"][0]["content"].split()[0])


@pytest.fixture
def questions(tmp_path):
    rows = [{"id": f"q{n}", "question": f"{n} is what?", "answer": str(n)} for n in range(60)]
    (path := tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


async def test_ask_for_people_and_for_scripts():
    async with ChatServer() as server:
        status, out, err = await suffice(server, "ask", "3 + 4?")
        assert (status, err) == (0, "")
        assert out.split()[:2] == ["answer", "7"]
        assert all(word in out for word in ("confidence", "settled", "$0.000"))

        status, out, _ = await suffice(server, "ask", "3 + 4?", "--json", "--budget", "usd=0.01")
        assert json.loads(out)["answer"] == "7"
        assert 0 < json.loads(out)["usage"]["usd"] <= 0.01

        server.play(error(401, "Incorrect API key"))
        status, out, err = await suffice(server, "ask", "3 + 4?")
        assert (status, out, err.count("\n")) == (1, "", 1)


async def test_ask_shows_the_vote_live_on_a_terminal(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    ours, theirs = pty.openpty()
    async with ChatServer([says("[red]\x1b[2Jx"), Hang()]) as server:
        process = await start(server, "ask", "q", "--kind", "text", stderr=theirs)
        screen = b""
        while b"1 done" not in screen:
            screen += await asyncio.to_thread(os.read, ours, 4096)
        process.send_signal(signal.SIGINT)
        await process.communicate()
    os.close(ours), os.close(theirs)
    assert process.returncode == 130
    assert "█".encode() in screen
    assert b"\x1b[2J" not in screen


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"suffice {command}" in capsys.readouterr().out


@pytest.mark.parametrize("budget", ["0", "1,000", "$5", "dollars=1", "usd=-1", ""])
def test_a_bad_budget_is_a_usage_error(budget, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["ask", "q", f"--budget={budget}"])
    assert "--budget" in capsys.readouterr().err


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
async def test_run_resumes_and_pays_again_only_for_calls_in_flight(how, questions, tmp_path):
    out, answered = tmp_path / "out.jsonl", Counter()
    command = "run", questions, "--store", tmp_path / "run.db", "--out", out, "--concurrency", 4

    def script(body):
        if stalling and len(server.requests) > 50:
            return Hang()
        answered[number_in(body)] += 1
        return says(number_in(body))

    stalling = True
    async with ChatServer(script) as server:
        process = await start(server, *command)
        await until(lambda: len(server.requests) == 54)
        process.send_signal(how)
        await process.communicate()
        stalling = False
        status, _, err = await suffice(server, *command)
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert status == 0
    assert "Accuracy: 100.0% of 60" in err
    assert [(row["id"], row["answer"]) for row in rows] == [(f"q{n}", str(n)) for n in range(60)]
    assert [sum(row["votes"].values()) for row in rows] == [answered[n] for n in range(60)]


async def test_run_keeps_columns_and_a_bad_row(tmp_path):
    (source := tmp_path / "in.csv").write_text("note,question\nx,1 is?\ny,\nz,3 is?\n")
    async with ChatServer(lambda body: f"=SUM(A1) {says(number_in(body))}") as server:
        await suffice(server, "run", source, "--out", tmp_path / "out.csv", "--total", 3)
        assert len(server.requests) == 3
        status, _, err = await suffice(server, "run", source, "--out", source)
    assert (status, "input file" in err) == (2, True)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["note"], row["answer"]) for row in rows] == [("x", "1"), ("y", ""), ("z", "3")]
    assert "line 3" in rows[1]["error"].lower()
    assert not rows[0]["text"].startswith("=")


async def test_calibrate_export_and_use_the_profile(questions, tmp_path):
    profile, store, recording = (tmp_path / name for name in ("p.json", "c.db", "r.jsonl"))
    async with ChatServer(lambda body: says(number_in(body))) as server:
        command = "calibrate", questions, "--samples", 3, "--out", profile, "--store", store
        assert (await suffice(server, *command))[0] == 0
        assert len(server.requests) == 180
        _, out, _ = await suffice(server, "ask", "5 is what?", "--profile", profile, "--json")
    assert json.loads(out)["p_correct"] > 0.9

    assert await asyncio.to_thread(main, ["export", str(store), "--out", str(recording)]) == 0
    command = ["calibrate", "--recording", str(recording), "--out", str(profile)]
    assert await asyncio.to_thread(main, command) == 0
    assert Profile.load(profile).arms == ("m/cot",)


async def test_run_grades_by_the_rules_of_the_questions_own_vote(tmp_path):
    asked = ["Sort 3, 1 and 2 in ascending order.", "Find the roots."]
    (path := tmp_path / "in.jsonl").write_text(
        "".join(json.dumps({"question": q, "answer": "1, 2, 3"}) + "\n" for q in asked)
    )
    async with ChatServer(says(r"\boxed{3, 2, 1}")) as server:
        _, out, _ = await suffice(server, "run", path, "--kind", "math", "--budget", 1)
    assert [json.loads(line)["correct"] for line in out.splitlines()] == [False, True]
