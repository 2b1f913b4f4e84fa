"""`suffice run` with default settings, through signals, failures and a full disk."""

import json
import re
import resource
import signal
from subprocess import PIPE

import pytest

from tests.cli.test_commands import number_in, start, suffice
from tests.datasets.test_output import every_format, load
from tests.runtime.helpers import says, until
from tests.servers import ChatServer, Hang, Say, error


def jsonl(numbers):
    return "".join(json.dumps({"id": f"q{n}", "question": f"{n} is what?"}) + "\n" for n in numbers)


@pytest.fixture
def source(tmp_path):
    (path := tmp_path / "in.jsonl").write_text(jsonl(range(60)))
    return path


def echo(body):
    return says(number_in(body))


def pairs(rows):
    return [(row["id"], row["answer"]) for row in rows]


def right(numbers):
    return [(f"q{n}", str(n)) for n in numbers]


def printed(out):
    return pairs(map(json.loads, out.splitlines()))


async def test_saving_the_input_during_a_run_moves_no_answer(source):
    def script(body):
        if len(server.requests) == 1:
            source.write_text(jsonl(reversed(range(1500))))
        return echo(body)

    source.write_text(jsonl(range(1000)))
    async with ChatServer(script) as server:
        status, out, _ = await suffice(server, "run", source, "--budget", 1)
    assert (status, printed(out)) == (0, right(range(1000)))


@pytest.mark.parametrize("text", [jsonl([4, 5]), "id,question\nq4,4 is?\nq5,5 is?\n"])
async def test_the_input_may_be_a_pipe_and_is_not_paid_for_twice(text):
    async with ChatServer(echo) as server:
        for _ in range(2):
            process = await start(server, "run", "/dev/stdin", "--budget", 1, stdin=PIPE)
            out, _ = await process.communicate(text.encode())
            assert (printed(out), len(server.requests)) == (right([4, 5]), 2)


@pytest.mark.parametrize(
    ("how", "suffix"),
    [(signal.SIGINT, "jsonl"), (signal.SIGTERM, "parquet"), (signal.SIGHUP, "csv")],
)
async def test_a_signal_keeps_the_rows_behind_a_slow_one_and_the_run_resumes(how, suffix, source):
    out = source.with_name(f"out.{suffix}")
    command = "run", source, "--out", out, "--budget", 1, "--concurrency", 2
    async with ChatServer(lambda b: Hang() if number_in(b) in (0, 50) else echo(b)) as server:
        process = await start(server, *command)
        await until(lambda: len(server.requests) == 51)
        process.send_signal(how)
        _, err = await process.communicate()
        assert (process.returncode, pairs(load(out))) == (128 + how, right(range(1, 50)))
        assert f"resumes from {out}.suffice.db" in err.decode()

        server.play(echo)
        status, _, _ = await suffice(server, *command)
    assert (status, pairs(load(out)), len(server.requests)) == (0, right(range(60)), 62)
    assert {path.name for path in out.parent.iterdir()} == {
        source.name,
        out.name,
        f"{out.name}.suffice.db",
    }


async def test_a_rerun_is_free_and_says_what_counts_against_its_total(source, state_home):
    async with ChatServer(echo) as server:
        await suffice(server, "run", source)
        paid = len(server.requests)
        status, out, err = await suffice(server, "run", source, "--total", "usd=1")
        assert (status, printed(out), len(server.requests)) == (0, right(range(60)), paid)
        assert f"holds {paid} samples" in err
        assert "counts against --total" in err

        await suffice(server, "run", source, "--no-store")
        assert len(server.requests) == 2 * paid
        await suffice(server, "run", source, "--temperature", 0.5)
    assert [store.stat().st_mode & 0o777 for store in state_home.glob("*/*")] == [0o600] * 2


@pytest.mark.parametrize(
    ("failing", "status", "old", "new"),
    [
        (range(60), 1, "out.csv", "out.partial.csv"),
        (range(0, 60, 2), 1, "out.csv", "out.partial.csv"),
        ([7], 0, "out.previous.csv", "out.csv"),
    ],
)
async def test_a_rerun_with_failures_loses_no_earlier_answer(source, failing, status, old, new):
    command = "run", source, "--out", source.with_name("out.csv"), "--no-store", "--budget", 1
    async with ChatServer(echo) as server:
        await suffice(server, *command)
        server.play(lambda b: error(400, "Not that") if number_in(b) in failing else echo(b))
        ended, _, err = await suffice(server, *command)
    assert (ended, old in err, new in err) == (status, True, True)
    assert pairs(load(source.with_name(old))) == right(range(60))
    assert "Not that" in load(source.with_name(new))[failing[0]]["error"]


@every_format
async def test_a_full_disk_tears_no_file_and_loses_no_answer(source, suffix):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    out = source.with_name(f"out.{suffix}")
    command = "run", source, "--out", out, "--no-store", "--budget", 1, "--concurrency", 1
    async with ChatServer(lambda body: "so " * 30 + echo(body)) as server:
        process = await start(server, *command, preexec_fn=limit_files)
        rest, err = await process.communicate()
    kept = pairs(load(out.with_name(re.search(r"rows are in .*/(.*)\.", err.decode())[1])))
    assert process.returncode == 1
    assert 5 < len(kept) < 60
    assert kept + printed(rest) == right(range(len(kept + printed(rest))))
    assert len(kept + printed(rest)) >= len(server.requests) - 1


@pytest.mark.parametrize("command", ["run", "calibrate"])
async def test_the_store_is_refused_as_output(command, source):
    out = source.with_name("out.json")
    async with ChatServer() as server:
        status, _, err = await suffice(server, command, source, "--out", out, "--store", out)
    assert (status, "is the store" in err, out.exists(), server.requests) == (2, True, False, [])


async def test_a_run_without_answers_fails_and_says_why(source):
    source.write_text(jsonl(range(20)))
    async with ChatServer([Hang()]) as server:
        status, _, err = await suffice(server, "run", source, "--budget", "seconds=0.1")
    assert status == 1
    assert re.search(r"20 without an answer \(deadline\).*more seconds", err)


async def test_a_hopeless_run_stops(source):
    source.write_text(jsonl(range(200)))
    async with ChatServer([Say("Let me", "length")]) as server:
        status, _, err = await suffice(server, "run", source)
    assert (status, len(set(map(number_in, server.requests)))) == (1, 40)
    assert "Raise max_tokens" in err.splitlines()[-1]


async def test_a_damaged_store_is_called_damaged(source):
    store = source.with_name("run.db")
    async with ChatServer(echo) as server:
        await suffice(server, "run", source, "--store", store)
        store.write_bytes(store.read_bytes()[:4096].ljust(store.stat().st_size, b"\xff"))
        status, _, err = await suffice(server, "run", source, "--store", store)
    assert (status, "damaged" in err, "disk" in err) == (1, True, False)


async def test_calibrate_keeps_what_it_paid_for(source):
    source.write_text("".join(f'{{"question": "{n} is?", "gold": {n}}}\n' for n in range(30)))
    command = "calibrate", source, "--samples", 2, "--out", source.with_name("profile.json")
    async with ChatServer(echo) as server:
        assert [(await suffice(server, *command))[0] for _ in range(2)] == [0, 0]
    assert len(server.requests) == 60
