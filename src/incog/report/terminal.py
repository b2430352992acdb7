"""Renders a page for a terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from incog.errors import printable
from incog.report.page import Bullets, Grid, Page

_COLOURS = {"good": "bold green", "bad": "bold red", "neutral": "bold"}


def show(page: Page) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(printable(page.verdict), style=_COLOURS[page.tone])
    for sentence in page.explanation:
        console.print(printable(sentence))
    for section in page.sections:
        if section.shown_in == "report" or not section.blocks:
            continue
        console.print(f"\n{section.title}", style="bold")
        for block in section.blocks:
            if isinstance(block, Grid):
                console.print(_table(block))
            elif isinstance(block, Bullets):
                console.print("\n".join(f"- {printable(item)}" for item in block.items))
            elif isinstance(block, str):
                console.print(printable(block), soft_wrap=section.title == "Files")


def _table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    for index, title in enumerate(grid.header):
        table.add_column(printable(title), justify="right" if index >= grid.numeric_from else "left", overflow="fold")
    for row in grid.rows:
        table.add_row(*map(printable, row))
    return table
