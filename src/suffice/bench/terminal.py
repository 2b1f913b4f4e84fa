"""Tables on a terminal. Everything goes through `Text`, so no name is read as markup."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from suffice.bench.pages import Page


def print_page(page: Page) -> None:
    console = Console()
    console.print(Text(page.name, "bold underline"))
    for block in filter(None, ("\n".join(page.lead), page.code, "\n".join(page.lines))):
        console.print(Text(block), soft_wrap=True, end="\n\n")  # So that code can be copied.
    for table in page.tables:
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
