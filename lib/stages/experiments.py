"""`compare` and `blend`, on the finished runs of one work folder."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..config import Settings
from ..console import print_table, say
from ..errors import InputError
from ..evaluate.intervals import can_resample, interval, overall, resampled_f1
from ..io.files import read_json
from ..work.folder import WorkDir
from ..work.poses import current_catalogue
from ..work.runs import Run, data_key, run_names
from . import tune


def find_run(root: Path, name: str) -> Run:
    """By its name, its key, or the start of its key."""
    key = run_names(root).get(name, Path(name).name)
    found = [run for run in _runs(root) if run.folder.name.startswith(key)]
    if len(found) != 1:
        raise InputError(root / "runs", f"has no single run {name!r}", f"List them: egogat compare --work {root}")
    return found[0]


def _runs(root: Path) -> list[Run]:
    return [Run(record.parent) for record in sorted(root.glob("runs/*/run.json"), key=lambda p: p.stat().st_mtime)]


def compare(root: Path, names: list[str]) -> None:
    if len(names) not in (0, 2):
        raise InputError("compare", f"was given {len(names)} run(s)", "Give two, or none to list them.")
    if not names:
        return _list_runs(root)
    runs = [find_run(root, name) for name in names]
    first, second = (read_json(run.record) for run in runs)
    if first["data"] != second["data"]:
        raise InputError(root, f"{names[0]} and {names[1]} ran on different videos or labels", "Run the older again.")
    counts = [pd.read_parquet(run.folder / "counts.parquet") for run in runs]
    both = set(first["held_out"]) & set(second["held_out"])
    videos = {video: lab for table in counts for video, lab in zip(table.video_id, table.lab) if video in both}
    if not videos:
        raise InputError(root, "the two runs hold out no video in common", "Run both with the same --folds.")
    keys, f1 = resampled_f1(counts, videos)
    columns = [*np.moveaxis(f1, -1, 0), overall(keys, f1)]
    rows, too_few = [], not can_resample(videos)
    for key, (a, b) in zip([*keys, ("all", "(score)")], np.nan_to_num(columns)):
        change, low, high = interval(b - a)
        rows.append([*key, a[0], b[0], f"{change:+.3f}", "NA" if too_few else f"{low:+.3f} to {high:+.3f}"])
    print_table(["lab", "action", *names, "difference", "95% interval"], rows)
    say(f"{len(videos)} held-out videos. The interval covers the choice of videos, not of training seeds.")


def _list_runs(root: Path) -> None:
    if not (runs := _runs(root)):
        raise InputError(root, "has no finished run", f"Run 04_tune_thresholds.py --work {root} first.")
    default = Settings().of("pose", "features", "network", "training", "decoding")
    rows = []
    for run in runs:
        record, key = read_json(run.record), run.folder.name
        changes = [
            f"{k}={record['settings'][k]}" for k, value in default.items() if record["settings"].get(k, value) != value
        ]
        about = "a blend" if len(record["trainings"]) > 1 else " ".join(changes)
        rows.append([key, " ".join(name for name, k in run_names(root).items() if k == key), record["score"], about])
    print_table(["key", "name", "held-out score", "settings other than fast's"], rows)


def blend(work: WorkDir, names: list[str], out: Path, name: str | None) -> None:
    catalogue = current_catalogue(work)
    trainings = list(dict.fromkeys(training for n in names for training in find_run(work.root, n).trainings()))
    records = [read_json(training.record) for training in trainings]
    pose = work.settings.of("pose")
    if any(r["data"] != data_key(catalogue) or not pose.items() <= r["settings"].items() for r in records):
        raise InputError(work.root, "a run was trained on other data, or pose cleaned otherwise", "Run it again.")
    if not set.intersection(*(set(record["held_out"]) for record in records)):
        raise InputError(work.root, "the runs hold out no video in common", "Run them with the same --folds.")
    result = tune.finish(work, catalogue, trainings, name)
    result.publish(out)
    score = read_json(result.record)["score"] or 0
    say(f"blend: held-out score {score:.3f}; run {name or result.folder.name}, model in {out}")
