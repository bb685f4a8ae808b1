"""`simulate`: write a data set of simulated mice in the competition's layout."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from ..console import progress, say
from ..data.tracks import Tracks
from ..errors import InputError
from ..io.dataset import SPLITS, VIDEO_TABLES
from ..io.output_folder import output_folder
from ..io.tables import write_table
from ..io.tracking import BOUT_COLUMNS, write_annotation, write_tracking
from ..simulate.labs import DEFAULT_LABS, Lab, video_row
from ..simulate.like import read_rows, write_like
from ..simulate.video import simulate_video, video_rng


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
    if not 0 < seconds < float("inf"):
        raise InputError("seconds", f"is {seconds}", "Give each video a length above zero.")
    chosen = _choose(labs, [lab.name for lab in DEFAULT_LABS])
    write_labs(out, [replace(lab, videos=videos, seconds=seconds) for lab in DEFAULT_LABS if lab.name in chosen], seed)


def write_labs(out: Path, labs: Sequence[Lab], seed: int = 0) -> None:
    """Write a data set with the videos of `labs`. Only the training videos get annotation files."""
    videos = [(lab, split, number) for lab in labs for split in SPLITS for number in lab.numbers(split)]
    with output_folder(out, "simulate", VIDEO_TABLES) as folder:
        for split in SPLITS:
            rows = [video_row(lab, number) for lab in labs for number in lab.numbers(split)]
            write_table(pd.DataFrame(rows), folder / f"{split}.csv")
        for lab, split, number in progress(videos, "simulating", len(videos)):
            _write_video(folder, lab, split, number, seed)
    say(f"simulated {len(videos)} videos of {', '.join(lab.name for lab in labs)} in {out}")


def _write_video(folder: Path, lab: Lab, split: str, number: int, seed: int) -> None:
    name = Path(lab.name, f"{video_row(lab, number)['video_id']}.parquet")
    xy, bouts = simulate_video(lab.scene, lab.frames, video_rng(seed, lab.name, number), lab.repertoire)
    animals = [str(mouse + 1) for mouse in range(lab.mice)]
    write_tracking(folder / f"{split}_tracking" / name, Tracks(xy, animals, list(lab.parts)))
    if split == "train":
        labels = [(agent + 1, target + 1, action, *span) for agent, target, action, *span in bouts]
        table = pd.DataFrame(labels, columns=list(BOUT_COLUMNS))
        write_annotation(folder / "train_annotation" / name, table[table["action"].isin(lab.actions)])


def _choose(wanted: list[str] | None, known: list[str]) -> list[str]:
    if unknown := [name for name in wanted or [] if name not in known]:
        raise InputError("--labs", f"no lab is called {', '.join(unknown)}", f"Choose from: {', '.join(known)}.")
    return wanted or known
