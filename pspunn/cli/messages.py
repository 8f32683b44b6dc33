"""What the commands print: results on stdout, progress and messages on stderr."""

import sys
import textwrap
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from pspunn.errors import InputError, Option, respelt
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
def in_the_commands_words(
    name_row: Callable[[int], str],
    ignored: tuple[type[Warning], ...] = (),
    said: list[str] | None = None,
) -> Iterator[None]:
    """Give the block's InputError and warnings the command's options and the file's rows.

    When the block ends, each warning that has not been `said` is printed, and added to that list.
    """
    said = [] if said is None else said

    def reworded(problem: Any) -> str:
        return respelt(problem.args[0] if problem.args else "", Option.as_flag, name_row)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            yield
        except InputError as error:
            raise InputError(reworded(error)) from error
    wanted = [each.message for each in caught if not issubclass(each.category, ignored)]
    for text in map(reworded, wanted):
        if text not in said:
            said.append(text)
            say(f"Warning: {text}")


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


def print_sentences(paragraphs: Sequence[str], spaced: bool = True) -> None:
    """Print short paragraphs on stdout, after an empty line if `spaced`."""
    if paragraphs:
        wrapper = textwrap.TextWrapper(SCREEN_WIDTH, break_long_words=False, break_on_hyphens=False)
        lines = [wrapper.fill(one_line(text)) for text in paragraphs]
        print(*(["", *lines] if spaced else lines), sep="\n")


def print_table(frame: "pd.DataFrame", title: str = "") -> None:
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
    print(
        f"\n{one_line(title)}" if title else "",
        *map(str.rstrip, drawn.get().splitlines()),
        sep="\n",
    )
