"""How time, memory and the event loop's longest stall grow with the number of questions.

    python -m benchmarks.scale

Each case runs in a process of its own, against a loopback server in another.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from suffice import Budget, Model, Solver
from tests.servers import ChatServer

BUDGET = Budget(samples=16, tokens=100_000, usd=1)


def question(number):
    return f"Problem {number}. " + "A shop sells some pencils and then some more. " * 6


async def serve(reply_bytes):
    draw = random.Random(0)

    def script(_):
        server.requests.clear(), server.headers.clear(), server.paths.clear()
        steps = "Then-we-carry-the-total-over. " * (reply_bytes // 30)
        return f"Try {draw.random()}. {steps}The answer is {draw.choice([7] * 7 + [8])}."

    async with ChatServer(script) as server:
        print(server.url, flush=True)
        await asyncio.to_thread(sys.stdin.read)


async def client(url, how, count, strategy, store):
    async def heartbeat():
        nonlocal stall, stall_without_gc
        while True:
            before, collecting = time.thread_time(), collected
            await asyncio.sleep(0.001)
            stall = max(stall, took := time.thread_time() - before)
            stall_without_gc = max(stall_without_gc, took - (collected - collecting))

    def time_collection(phase, _):
        nonlocal collected
        collected += time.thread_time() * (1 if phase == "stop" else -1)

    model = Model("openai:m", base_url=url, price=(1, 2), max_tokens=5000)
    async with Solver(model, kind="number", strategies=strategy) as solver:
        await solver.solve("A first question, to load what loads on first use.")
        stall = stall_without_gc = collected = answered = 0
        gc.callbacks.append(time_collection)
        beat = asyncio.create_task(heartbeat())
        began = time.process_time()
        if how == "gather":
            tasks = []
            for number in range(count):
                tasks.append(asyncio.create_task(solver.solve(question(number), BUDGET)))
                if number % 100 == 99:  # Python itself takes 50 ms to make 10,000 tasks.
                    await asyncio.sleep(0)
            for task in tasks:
                answered += (await task).answer is not None
        else:
            total = Budget(samples=3 * count) if how == "total" else None
            questions = map(question, range(count))
            async for result in solver.solve_many(questions, BUDGET, total=total, store=store):
                answered += result.answer is not None
        beat.cancel()
    cpu, megabytes = time.process_time() - began, resource.getrusage(0).ru_maxrss / 1024
    print(json.dumps([answered, solver.usage.calls, cpu, megabytes, stall, stall_without_gc]))


def itself(*arguments):
    return [sys.executable, "-m", "benchmarks.scale", *map(str, arguments)]


def row(url, label, how, count, strategy="cot", store=""):
    output = subprocess.check_output(itself("--client", url, how, count, strategy, store))
    answered, calls, cpu, megabytes, *stalls = json.loads(output)
    waits = "{:.0f} ({:.0f})".format(*(1e3 * stall for stall in stalls))
    assert answered == count, (label, answered)
    figures = f"{calls:,} | {cpu:.2f} | {cpu / count * 1e3:.2f} | {megabytes:.0f} | {waits}"
    print(f"| {label} | {count:,} | {figures} |", flush=True)


def command_row(url, label, count, folder):
    source = folder / f"{count}.jsonl"
    source.write_text("".join(json.dumps({"question": question(n)}) + "\n" for n in range(count)))
    files = source, "--out", folder / "out.jsonl", "--store", folder / f"command-{count}.db"
    model = "--model", "openai:m", "--base-url", url, "--price", "1,2", "--total", "usd=1000"
    command = [sys.executable, "-m", "suffice", "run", *files, *model]
    _, status, used = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    assert status == 0
    cpu = used.ru_utime + used.ru_stime
    figures = f"{cpu:.2f} | {cpu / count * 1e3:.2f} | {used.ru_maxrss / 1024:.0f}"
    print(f"| {label} | {count:,} | | {figures} | |", flush=True)


def start_up(*arguments):
    def once():
        began = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - began

    return statistics.median(once() for _ in range(9))


def server(reply_bytes):
    return subprocess.Popen(itself("--serve", reply_bytes), stdin=-1, stdout=-1, text=True)


def main(largest, folder):
    print(f"import suffice: {start_up('-c', 'import suffice'):.2f} s", end="; ")
    print(f"suffice --help: {start_up('-m', 'suffice', '--help'):.2f} s\n")
    print("| case | questions | calls | CPU s | ms a question | peak MB | stall, ms (no GC) |")
    print("|---" * 7 + "|")
    with server(1000) as process:
        url = process.stdout.readline().strip()
        for count in (1000, 10_000):
            row(url, "`solve`, all at once", "gather", count)
        for count in (1000, 10_000):
            row(url, "`solve_many`, tight total", "total", count)
        for label in ("`solve_many`, store", "the same, resumed"):
            row(url, label, "many", 10_000, store=folder / "run.db")
        for strategy in ("step_back", "self_refine", "debate", "tree_of_thoughts"):
            row(url, f"`solve_many`, {strategy}", "many", 1000, strategy)
        for count in (10_000, largest):
            command_row(url, "`suffice run`, total and store", count, folder)
    with server(100_000) as process:
        row(process.stdout.readline().strip(), "`solve_many`, 100 KB replies", "many", 1000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--largest", type=int, default=100_000)
    parser.add_argument("--serve", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--client", nargs=5, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.serve:
        asyncio.run(serve(args.serve))
    elif args.client:
        url, how, count, strategy, store = args.client
        asyncio.run(client(url, how, int(count), strategy, store or None))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(args.largest, Path(scratch))
