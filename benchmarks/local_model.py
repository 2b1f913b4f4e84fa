"""Measure the embedded backend on real models.

ask    Time `suffice ask` on the README's question, with its defaults, a new process each run.
votes  Score strategies on examples/recording/questions.jsonl, and optionally save transcripts.
apps   Vote on application_questions.jsonl, whose answers are model-labelled, with default settings.
speed  Time a prompt and a decoding step in each dtype.
"""

import argparse
import asyncio
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

from suffice import Model, same_answer, solve
from suffice.backends.local import DEFAULT_MODEL

QUESTION = (
    "Maya has 3 boxes with 12 pencils in each. She gives away 7 pencils. "
    "How many pencils does she have left?"
)
ANSWER = str(3 * 12 - 7)
QUESTIONS = Path(__file__).parent.parent / "examples/recording/questions.jsonl"
APPLICATIONS = Path(__file__).with_name("application_questions.jsonl")


def ask(args):
    command = [Path(sys.executable).with_name("suffice"), "ask", QUESTION, "--json"]
    right, times = 0, []
    for _ in range(args.runs):
        started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
        output = subprocess.check_output([*command, "--model", f"local:{args.model}"])
        times.append(time.monotonic() - started)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        result = json.loads(output)
        right += result["answer"] == ANSWER
        print(
            f"{times[-1]:.0f} s, {cpu:.0f} CPU s, load {os.getloadavg()[0]:.1f}, "
            f"{result['stop_reason']}, {result['votes']}",
            flush=True,
        )
    print(
        f"{right} of {args.runs} right; median {statistics.median(times):.0f} s, "
        f"longest {max(times):.0f} s; peak memory {after.ru_maxrss / 2**20:.1f} GiB"
    )


async def votes(args):
    rows = [json.loads(line) for line in QUESTIONS.read_text().splitlines()][:: args.every]
    model = Model(f"local:{args.model}", max_tokens=args.max_tokens)

    async def score(strategy):
        results = await asyncio.gather(
            *(solve(row["question"], args.budget, model=model, strategies=strategy) for row in rows)
        )
        pairs = list(zip(rows, results, strict=True))
        samples = [(row, sample) for row, result in pairs for sample in result.samples]
        print(
            f"| {strategy} "
            f"| {sum(result.answer == row['gold'] for row, result in pairs)} of {len(rows)} "
            f"| {len(samples)} "
            f"| {sum(sample.answer is not None for _, sample in samples)} "
            f"| {sum(sample.answer == row['gold'] for row, sample in samples)} "
            f"| {sum(result.usage.calls for result in results) / len(samples):.1f} "
            f"| {sum(result.usage.completion_tokens for result in results) / len(samples):.0f} |",
            flush=True,
        )
        if args.transcripts:
            args.transcripts.mkdir(parents=True, exist_ok=True)
            text = "\n".join(transcript(row, sample) for row, sample in samples)
            (args.transcripts / f"{strategy}.txt").write_text(text, encoding="utf-8")

    print("| strategy | questions right | samples | voted | right | calls each | tokens out each |")
    await asyncio.gather(*map(score, args.strategy))


async def apps(args):
    rows = [json.loads(line) for line in APPLICATIONS.read_text("utf-8").splitlines()]
    rows = [row for row in rows if row["id"].startswith(tuple(args.topic))][:: args.every]
    if args.base_url:
        model = Model(
            f"openai:{args.model}", base_url=args.base_url, stream=True, max_tokens=args.max_tokens
        )
    else:
        model = Model(f"local:{args.model}", max_tokens=args.max_tokens)
    slots = asyncio.Semaphore(8)

    async def run(row):
        async with slots:
            result = await solve(row["question"], args.budget, model=model)
        print(row["id"], repr(row["gold"]), result.stop_reason, dict(result.votes), flush=True)
        if args.transcripts:
            args.transcripts.mkdir(parents=True, exist_ok=True)
            text = "\n".join(transcript(row, sample) for sample in result.samples)
            (args.transcripts / f"{row['id']}.txt").write_text(text, encoding="utf-8")
        return result

    results = await asyncio.gather(*map(run, rows))
    right = sum(
        result.answer is not None and same_answer(result.answer, row["gold"])
        for row, result in zip(rows, results, strict=True)
    )
    samples = [sample for result in results for sample in result.samples]
    calls = [call for sample in samples for call in sample.calls]
    print(
        f"{right} of {len(rows)} right; {len(samples)} samples, "
        f"{sum(sample.answer is not None for sample in samples)} voted, "
        f"{sum('answer:' in (sample.text or '').lower() for sample in samples)} wrote 'Answer:'; "
        f"{len(calls)} calls, {sum(call.finish == 'error' for call in calls)} failed"
    )


def transcript(row, sample):
    turns = [
        f"--- prompt\n{call.messages[-1]['content']}\n--- reply ({call.finish})\n{call.text}"
        for call in sample.calls
    ]
    head = f"===== {row['id']}: gold {row['gold']}, got {sample.answer} ({sample.outcome})"
    return "\n".join([head, *turns, ""])


def speed(args):
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as the backend sets it
    import torch
    from transformers import AutoModelForCausalLM

    def fastest(function, *inputs, **options):
        """The least of several tries, since other programs may share the cores."""
        times = []
        for _ in range(6):
            started = time.perf_counter()
            function(*inputs, **options)
            times.append(time.perf_counter() - started)
        return f"{min(times):.2f} s"

    print("| dtype | a prompt of 64 tokens | a step of 1 row | 8 rows | 32 rows |")
    for dtype in ("bfloat16", "float32"):
        model = AutoModelForCausalLM.from_pretrained(args.model, dtype=dtype).requires_grad_(False)
        prompt = torch.arange(100, 164)[None]
        cells = [dtype, fastest(model, prompt, logits_to_keep=1)]
        cache = model(prompt).cache
        for rows in (1, 8, 32):
            cache.reorder_cache(torch.zeros(rows, dtype=torch.long))
            cells.append(fastest(model, torch.full((rows, 1), 100), cache=cache))
        print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["ask", "votes", "apps", "speed"])
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--base-url", help="for apps: a server that has the model")
    parser.add_argument("--topic", nargs="+", default=[""], help="for apps: such as ticket")
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--strategy", nargs="+", default=["cot"])
    parser.add_argument("--budget", type=int, default=16)
    parser.add_argument("--every", type=int, default=1, help="take every Nth question")
    parser.add_argument("--max-tokens", type=int)
    parser.add_argument("--transcripts", type=Path, help="a folder")
    args = parser.parse_args()
    if args.what in ("votes", "apps"):
        asyncio.run({"votes": votes, "apps": apps}[args.what](args))
    else:
        {"ask": ask, "speed": speed}[args.what](args)


if __name__ == "__main__":
    main()
