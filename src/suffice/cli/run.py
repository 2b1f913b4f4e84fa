"""`suffice run`."""

import argparse
import asyncio
import sys
from collections import Counter
from contextlib import aclosing, redirect_stdout
from functools import partial
from typing import Any

from suffice._output import printable
from suffice._question import Item, Question
from suffice.answers import KindName
from suffice.cli import options
from suffice.cli.display import cost, say, with_progress
from suffice.datasets import Row, check_not_input, row_writer
from suffice.recording.grading import spelt_as_in
from suffice.result import Result, Usage


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="IN", help="a file, or a name such as gsm8k")
    parser.add_argument("--out", help="JSONL, JSON, CSV, TSV or Parquet (default: standard output)")
    parser.add_argument(
        "--total", type=options.budget, help="one budget for the whole batch, in --budget's form"
    )
    options.add_data_options(parser)
    options.add_model_options(parser)
    options.add_vote_options(parser)
    options.add_ray_options(parser)


async def run(args: argparse.Namespace) -> int:
    rows = partial(options.rows_from, args, args.source)
    for kept in (args.source, args.store, args.profile):
        if args.out and kept:
            check_not_input(args.out, kept)
    solver = options.solver_from(args)
    count = sum(1 for _ in rows())
    seen: Counter[str] = Counter()
    usage = Usage()

    async def answer_all(write: Any) -> None:
        nonlocal usage
        # The file is read twice, so that rows needn't be held while their questions wait.
        written = rows()
        results = solver.solve_many(rows(), args.budget, total=args.total, store=args.store)
        async with aclosing(results):
            async for result in results:
                row = next(written)
                fields = _fields(result) | await _graded(row, result, args.kind)
                write(row, fields)
                usage += result.usage
                if result.answer is None and result.error and not seen["errors"]:
                    say(f"The first row without an answer is {row.id}: {result.error}")
                seen.update(
                    rows=1,
                    answered=result.answer is not None,
                    errors=result.answer is None and result.error is not None,
                    graded="correct" in fields,
                    correct=fields.get("correct", False),
                )

    def progress() -> int:
        # Under a tight total, rows are held until the end, and spending is the better guide.
        spent, total = solver.usage, args.total
        limits = [name for name in ("samples", "tokens", "usd") if getattr(total, name, None)]
        shares = [(getattr(spent, name) or 0) / getattr(total, name) for name in limits]
        return max(seen["rows"], int(count * max(shares, default=0)))

    try:
        with redirect_stdout(_RowsOnly()), row_writer(args.out) as write:
            await with_progress(answer_all(write), solver, "questions", count, progress)
    finally:
        if seen or solver.usage.calls:
            print(_summary(seen, count, usage, solver.usage, args.store), file=sys.stderr)
    return int(seen["errors"] == count)


class _RowsOnly:
    """Rows are written as bytes. Text that others print, as Ray does, goes to standard error."""

    def __init__(self) -> None:
        self._stdout = sys.stdout

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stdout if name in ("buffer", "flush") else sys.stderr, name)


def _fields(result: Result) -> dict[str, Any]:
    return {
        "answer": result.answer,
        "confidence": round(result.confidence, 4),
        "p_correct": None if result.p_correct is None else round(result.p_correct, 4),
        "stop_reason": result.stop_reason,
        "votes": result.votes,
        "samples": result.usage.samples,
        "tokens": result.usage.tokens,
        "usd": result.usage.usd,
        "text": result.text,
        "error": result.error,
    }


async def _graded(row: Row, result: Result, kind: KindName) -> dict[str, bool]:
    if row.gold is None:
        return {}
    if result.answer is None or result.answer == row.gold:
        return {"correct": result.answer is not None}
    graded_as = Item.of(row).kind_under(kind)
    asked = Question.parse(row.question).text
    gold = await asyncio.to_thread(spelt_as_in, [result.answer], row.gold, graded_as, asked)
    return {"correct": gold == result.answer}


def _summary(seen: Counter[str], count: int, usage: Usage, now: Usage, store: str | None) -> str:
    lines = [f"{seen['answered']:,} of {count:,} answered, {seen['errors']:,} with errors."]
    if seen["graded"]:
        lines.append(f"Accuracy: {seen['correct'] / seen['graded']:.1%} of {seen['graded']:,}.")
    lines.append(f"Spent: {cost(now)}.")
    if store and seen["rows"] < count:
        lines.append(f"The same command resumes from {printable(store)}.")
    elif usage.calls > now.calls:
        lines.append(f"With stored samples: {cost(usage)}.")
    return "\n".join(lines)
