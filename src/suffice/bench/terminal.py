"""Tables on a terminal. Everything goes through `Text`, so no name is read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from suffice._output import printable
from suffice.bench.advice import Advice
from suffice.bench.analysis import Analysis
from suffice.bench.tables import (
    Table,
    advice_table,
    analysis_tables,
    overview,
    recommendation,
)


def print_analysis(analysis: Analysis) -> None:
    _print(analysis.name, overview(analysis), analysis_tables(analysis))


def print_advice(advice: Advice) -> None:
    _print(advice.name, recommendation(advice), [advice_table(advice)])


def _print(name: str, lines: list[str], tables: list[Table]) -> None:
    console = Console()
    console.print(Text(printable(name), "bold underline"), *map(Text, lines), sep="\n", end="\n\n")
    for table in tables:
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, title in enumerate(table.header):
            is_text = column in table.text_columns
            grid.add_column(Text(title), justify="left" if is_text else "right", no_wrap=True)
        for row in table.rows:
            grid.add_row(*map(Text, row))
        # A narrow terminal would cut numbers short. Long lines are the lesser evil.
        grid.width = console.measure(grid, options=console.options.update_width(10_000)).maximum
        console.print(Text(table.title, "bold"), Text(table.caption, "dim"), sep="\n")
        console.print(grid, crop=False)
        console.print()
