"""`simulate`: write a data set of simulated mice in the competition's layout."""

from dataclasses import replace
from pathlib import Path

from ..data.tracks import MAX_FRAMES
from ..errors import InputError
from ..simulate.labs import DEFAULT_LABS, write_labs
from ..simulate.like import read_rows, write_like


def run(
    out: Path,
    like: Path | None = None,
    labs: list[str] | None = None,
    seed: int = 0,
    videos: int = 8,
    seconds: float = 90.0,
) -> None:
    """Simulate the built-in labs, or tracking for the rows of the data set `like`. `labs` picks some of either."""
    if like is not None:
        rows = read_rows(like)
        write_like(out, like, rows, _choose(labs, sorted({row.video.lab for row in rows})), seed)
        return
    if videos < 1:
        raise InputError("videos", f"is {videos}", "Ask for at least one video a lab.")
    longest_s = MAX_FRAMES // max(lab.fps for lab in DEFAULT_LABS)
    if not 0 < seconds <= longest_s:
        raise InputError("seconds", f"is {seconds}", f"Give each video a length above zero, and up to {longest_s:.0f}.")
    chosen = _choose(labs, [lab.name for lab in DEFAULT_LABS])
    write_labs(out, [replace(lab, videos=videos, seconds=seconds) for lab in DEFAULT_LABS if lab.name in chosen], seed)


def _choose(wanted: list[str] | None, known: list[str]) -> list[str]:
    if unknown := [name for name in wanted or [] if name not in known]:
        raise InputError("--labs", f"no lab is called {', '.join(unknown)}", f"Choose from: {', '.join(known)}.")
    return wanted or known
