"""Messages, tables and progress bars. Nothing is read as markup, since names come from users' files."""

import sys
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
NOTEBOOK_EVERY_S = 0.5

_out = Console(markup=False, highlight=False, emoji=False, force_jupyter=False)
_err = Console(markup=False, highlight=False, emoji=False, force_jupyter=False, stderr=True)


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
    """Yield `update(completed, note="")`.

    A terminal gets a bar with the time left, a notebook one line that is written over, and a log a line now and then.
    """
    note_column = TextColumn("{task.fields[note]}", markup=False)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    in_notebook = "ipykernel" in sys.modules
    hidden = in_notebook or not _err.is_terminal
    # The pace is taken over the whole job: with rich's 30 s, items that take longer would get no estimate.
    with Progress(
        *columns, note_column, console=_err, transient=True, disable=hidden, speed_estimate_period=inf
    ) as bar:
        task = bar.add_task(description, total=total, note="")
        logged, width = monotonic(), 0

        def update(completed: float, note: str = "") -> None:
            nonlocal logged, width
            bar.update(task, completed=completed, note=note)
            if hidden and monotonic() - logged > (NOTEBOOK_EVERY_S if in_notebook else LOG_EVERY_S):
                logged, state = monotonic(), bar.tasks[0]
                left = "" if state.time_remaining is None else f", {state.time_remaining:.0f} s left"
                line = f"{description}: {state.percentage:.0f}%{left} {note}".rstrip()
                if in_notebook:
                    width = max(width, len(line))
                    print(f"\r{line:{width}}", end="", flush=True)
                else:
                    _err.print(line, soft_wrap=True)

        yield update
        if width:
            print(f"\r{'':{width}}\r", end="", flush=True)


def progress(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Iterate over `items` under a progress bar."""
    with progress_bar(description, total) as update:
        for done, item in enumerate(items, 1):
            yield item
            update(done)
