"""How often extraction agrees with a folder of labelled replies, and how long it takes.

    python benchmarks/extraction.py FOLDER [--half even|odd] [--show] [--splits] [--stress]

A JSONL row has `text` and one of `expect`, `source_answer` (a publisher's own extraction) or
`gold` (the right answer, which the reply may not give); or it has `a`, `b` and `expect`.
"""

import argparse
import asyncio
import json
import re
import statistics
import time
from pathlib import Path

from suffice.answers import KINDS, extract_answer, reader_for, same_answer

HOSTILE = [
    "9", "1,", "1 ", "1.", "1/", "-", "{", "(", "[", "[1]", '{"a":', '"', "$", "*", " ", "\n", "a",
    "a ", "é", "A) ", "x=", "\\(", "\\boxed{", "\\boxed{} ", "\\frac{", "\\text{", "answer is ",
    "Answer: x y\n", "#### ", "<think>", "</think>", "<think></think>", "one ", "1 is ", "9^",
    "`", "```", "<answer>", "- a\n", "\nQ: ", "not ", "1.000 ist ", "**1** ", "The a is ", "1 m ",
]  # fmt: skip


def agrees(row: dict, kind: str) -> tuple[bool, object]:
    if "a" in row:
        same = same_answer(row["a"], row["b"], kind)
        return same == row["expect"], same
    wanted = next(row[name] for name in ("expect", "source_answer", "gold") if name in row)
    answer = reader_for(kind, row.get("question", "")).extract(row["text"])
    if answer is None or wanted is None:
        return answer == wanted, answer
    if kind != "choice":  # One publisher prints sympy's notation.
        wanted = re.sub(r"\boo\b", r"\\infty", re.sub(r"\bI\b", "i", wanted))
    return same_answer(answer, wanted, kind), answer


def microseconds(row: dict, kind: str) -> float:
    extract = reader_for(kind, row.get("question", "")).extract
    start = time.process_time()
    for _ in range(20):
        extract(row["text"])
    return (time.process_time() - start) / 20 * 1e6


def load(path: Path, half: str | None) -> list[dict]:
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    rows = rows[{"even": 0, "odd": 1}[half] :: 2] if half else rows
    return [row for row in rows if "text" in row or "a" in row]


async def splits(path: Path, rows: list[dict]) -> None:
    """Count groups among the replies to one question, or that a publisher gave one answer."""
    ballots: dict[str, list[dict]] = {}
    for row in rows:
        if label := row.get("question") or row.get("source_answer"):
            ballots.setdefault(label, []).append(row)
    columns = [path.stem, len(ballots)]
    for automatic in (False, True):
        groups = unread = 0
        for ballot in ballots.values():
            kind = "auto" if automatic else ballot[0].get("kind", "number")
            reader = reader_for(kind, ballot[0].get("question", ""))
            votes, grouping = [reader.extract(row["text"]) for row in ballot], reader.grouping()
            for vote in filter(None, votes):
                grouping.add(vote)
            await grouping.resolve()
            groups += len(set(grouping.names.values()))
            unread += votes.count(None)
        columns += [groups, unread]
    if ballots:
        print("|", " | ".join(map(str, columns)), "|")


def report(path: Path, rows: list[dict], show: bool) -> None:
    columns = []
    for automatic in (False, True):
        agreed, times = 0, []
        for row in rows:
            kind = "auto" if automatic else row.get("kind", "number")
            ok, got = agrees(row, kind)
            agreed += ok
            if "text" in row:
                times.append(microseconds(row, kind))
            if show and not ok and ("source_answer" in row or "expect" in row):
                print(f"  {kind} gave {got!r}:", row | {"text": row.get("text", "")[-160:]})
        columns.append(f"{agreed}/{len(rows)} ({agreed / len(rows):.1%})")
        columns.append(f"{statistics.median(times):.0f}")
    print("|", " | ".join([path.stem, *columns]), "|")


def stress() -> None:
    print("\n| kind | slowest at 1 KB, ms | at 100 KB | at 4 MB |\n|---|---|---|---|")
    for kind in (*KINDS, {"type": "object"}):
        worst = []
        for size in (900, 99_000, 4_000_000):
            times = []
            for piece in HOSTILE:
                for lead in ("", "The answer is "):
                    text = lead + piece * (size // len(piece))
                    start = time.process_time()
                    extract_answer(text, kind)
                    times.append((time.process_time() - start, lead + piece))
            seconds, piece = max(times)
            worst.append(f"{seconds * 1000:.1f} (`{piece!r}`)")
        print("|", " | ".join([str(kind), *worst]), "|")


async def algebra() -> None:
    async def milliseconds(answer: str) -> float:
        grouping, start = reader_for("math").grouping(), time.perf_counter()
        grouping.add("1")
        grouping.add(answer)
        await grouping.resolve()
        return (time.perf_counter() - start) * 1000

    cold = await asyncio.gather(milliseconds("x+1"), milliseconds("x+2"))
    print(f"\nStarting both workers: {max(cold):.0f} ms")
    times = [await milliseconds(rf"\frac{{x}}{{\sqrt{{{n}}}+1}}") for n in range(2, 52)]
    print(f"A new expression: median {statistics.median(times):.1f} ms")
    endless = asyncio.create_task(milliseconds(r"\sin(x^{x^{x^{x^{x^{x}}}}})"))
    await asyncio.sleep(0.05)
    beside = await milliseconds(r"\sqrt{999}")
    print(f"An endless one: {await endless:.0f} ms. Another beside it: {beside:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--half", choices=["even", "odd"], help="use every other row")
    parser.add_argument("--show", action="store_true", help="print the disagreements")
    parser.add_argument("--stress", action="store_true", help="also time hostile replies")
    parser.add_argument("--splits", action="store_true", help="also count groups of votes")
    args = parser.parse_args()
    files = {file: load(file, args.half) for file in sorted(args.folder.glob("*.jsonl"))}
    files = {file: rows for file, rows in files.items() if rows}
    print("| file | its own kind | median µs | auto | median µs |\n|---|---|---|---|---|")
    for file, rows in files.items():
        report(file, rows, args.show)
    if args.splits:
        print("\n| file | ballots | groups, own kind | no vote | groups, auto | no vote |")
        print("|---|---|---|---|---|---|")
        for file, rows in files.items():
            asyncio.run(splits(file, rows))
    if args.stress:
        stress()
        asyncio.run(algebra())
