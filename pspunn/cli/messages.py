"""What the commands print: results on stdout, progress and messages on stderr."""

import sys
import textwrap
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pspunn.text import one_line

if TYPE_CHECKING:
    import pandas as pd

_SECONDS_BETWEEN_LOG_LINES = 15
_WIDEST_TABLE = 10_000
SCREEN_WIDTH = 100


def say(text: str) -> None:
    """Print a line on stderr. The work goes on if nobody is reading, or the log's disk is full."""
    with suppress(OSError):
        print(one_line(text), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield ``update(done, total)``, which draws a bar, or writes a line now and then to a log."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield _progress_lines(description)
        return
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(description: str) -> Callable[[int, int], None]:
    last_line = time.monotonic()
    say(f"{description} ...")

    def update(done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= _SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            say(f"{description}: {done} of {total}")

    return update


def print_sentences(paragraphs: Sequence[str]) -> None:
    """Print short paragraphs on stdout, after an empty line."""
    if paragraphs:
        wrapper = textwrap.TextWrapper(SCREEN_WIDTH, break_long_words=False, break_on_hyphens=False)
        print("", *(wrapper.fill(one_line(text)) for text in paragraphs), sep="\n")


def print_table(frame: "pd.DataFrame", title: str) -> None:
    """Print a table of plain text on stdout, without ever cutting a cell short."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    cells = [[one_line(str(cell)) for cell in row] for row in frame.itertuples(index=False)]
    for i, name in enumerate(frame.columns):
        numeric = all(row[i].lstrip("+-")[:1].isdigit() for row in cells if row[i].strip("- "))
        table.add_column(
            Text(one_line(str(name))), justify="right" if numeric else "left", overflow="fold"
        )
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else _WIDEST_TABLE)
    with console.capture() as drawn:
        console.print(table)
    print(f"\n{one_line(title)}", *map(str.rstrip, drawn.get().splitlines()), sep="\n")
