"""Messages, tables and progress bars. Nothing is read as markup, since names come from users' files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import inf
from time import monotonic
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table

T = TypeVar("T")
LOG_EVERY_S = 15

_out = Console(markup=False, highlight=False, emoji=False)
_err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(message: str) -> None:
    _out.print(message, soft_wrap=True)


def warn(message: str) -> None:
    _err.print(f"warning: {message}", style="yellow", soft_wrap=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str | None = None) -> None:
    """Print rows under `columns`, with floats to three decimals."""
    table = Table(box=None, title=title, title_justify="left")
    for column in columns:
        table.add_column(column, overflow="fold")
    for row in rows:
        table.add_row(*(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row))
    _out.print(table)


@contextmanager
def progress_bar(description: str, total: float) -> Iterator[Callable[..., None]]:
    """Yield `update(completed, note="")`. A terminal gets a bar with the time left; a log gets a line now and then."""
    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    hidden = not _err.is_terminal
    # The pace is taken over the whole job: with rich's 30 s, items that take longer would get no estimate.
    with Progress(
        *columns, note_column, console=_err, transient=True, disable=hidden, speed_estimate_period=inf
    ) as bar:
        task = bar.add_task(description, total=total, note="")
        logged = monotonic()

        def update(completed: float, note: str = "") -> None:
            nonlocal logged
            bar.update(task, completed=completed, note=note)
            if bar.disable and monotonic() - logged > LOG_EVERY_S:
                logged, state = monotonic(), bar.tasks[0]
                left = "" if state.time_remaining is None else f", {state.time_remaining:.0f} s left"
                _err.print(f"{description}: {state.percentage:.0f}%{left} {note}".rstrip(), soft_wrap=True)

        yield update


def progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Iterate over `items` under a progress bar."""
    with progress_bar(description, total) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done)
