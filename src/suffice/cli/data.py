"""The options for reading a data set, and what a command shows of it before it spends."""

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from suffice._output import printable
from suffice._question import Item, Question
from suffice.answers import reader_for
from suffice.cli.display import say
from suffice.strategies.base import fill
from suffice.strategies.names import resolve
from suffice.strategies.simple import Ask

if TYPE_CHECKING:
    from suffice.datasets.reader import DataSet
    from suffice.datasets.spool import SpooledRows

_SHOWN_LINES, _SHOWN_WIDTH = 24, 300


def add_reading_options(group: "argparse._ArgumentGroup") -> None:
    add = group.add_argument
    add("--question-column", metavar="NAME", help="a name, or a path such as doc.question")
    add("--gold-column", metavar="NAME", help="the same, for the right answer")
    add(
        "--template",
        type=_with_line_breaks,
        metavar="TEXT",
        help=r"the question, from several columns: '{subject}\n\n{ticket.body}'",
    )
    add("--no-options", action="store_true", help="ask without a row's multiple-choice options")
    add("--encoding", metavar="NAME", help="such as cp1252 or utf-16 (default: UTF-8)")
    add("--sheet", metavar="NAME", help="of a workbook in which several hold questions")


def _with_line_breaks(template: str) -> str:
    """One that has real line breaks is left alone, so that it can hold LaTeX such as \\neq."""
    return template if "\n" in template else template.replace("\\n", "\n")


def rows_from(args: argparse.Namespace, source: str) -> "SpooledRows":
    # `ask` and `serve` start sooner without these.
    from suffice.datasets.reader import DataSet
    from suffice.datasets.reading import Reading

    reading = Reading(
        args.question_column,
        args.gold_column,
        args.template,
        not args.no_options,
        args.encoding,
        args.sheet,
        replayed=all(model.startswith("replay:") for model in args.model or [""]),
    )
    data_set = DataSet(source, reading)
    for line in (*_columns(data_set, reading.options), *_example(data_set, args)):
        say(line)
    return data_set.rows


def _columns(data_set: "DataSet", sends_options: bool) -> Iterator[str]:
    layout = data_set.layout
    roles = {
        "question": layout.parts,
        "options" if sends_options else "options (not sent)": layout.options,
        "gold": [layout.gold] if layout.gold else [],
        "id": [layout.id] if layout.id else [],
        "not sent": layout.unused,
    }
    for role, names in roles.items():
        if names:
            yield printable(f"{role:>8}: {', '.join(names)}", _SHOWN_WIDTH)
    yield (
        f"{data_set.usable:,} of {len(data_set.rows):,} rows can be asked, "
        f"and {data_set.with_gold:,} have a gold answer."
    )


def _example(data_set: "DataSet", args: argparse.Namespace) -> Iterator[str]:
    row = data_set.example
    question = Question.parse(row.question, args.system)
    strategy = resolve((args.strategy or ["cot"])[0])
    if isinstance(strategy, Ask):
        reader = reader_for(Item.of(row).kind_under(args.kind), question.text)
        text = fill(strategy.prompt, question=question.text, instruction=reader.instruction)
        yield f"Row {row.id}, as {strategy.name} sends it:"
    else:
        text = question.text
        yield f"Row {row.id}, before {strategy.name} adds its own wording:"
    earlier = [f"[{message['role']}] {message['content']}" for message in question.context]
    lines = "\n".join([*earlier, f"[user] {text}" if earlier else text]).splitlines()
    if len(lines) > _SHOWN_LINES:
        half = _SHOWN_LINES // 2
        lines[half:-half] = [f"… {len(lines) - _SHOWN_LINES:,} more lines …"]
    yield from (f"  | {printable(line[: _SHOWN_WIDTH + 1], _SHOWN_WIDTH)}" for line in lines)
    if row.gold is not None:
        yield printable(f"Its gold: {' or '.join((row.gold, *row.other_golds))}", _SHOWN_WIDTH)
