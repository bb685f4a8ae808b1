"""The competition's metric: frame F1 for each lab and action, averaged over actions and then over labs."""

import numpy as np
import pandas as pd

from ..console import print_table
from ..data.catalogue import BOUT_COLUMNS, TRACK

COUNTS = ["tp", "fp", "fn"]


def _covered(track: np.ndarray, start: np.ndarray, stop: np.ndarray, tracks: int) -> np.ndarray:
    """For each track, how many frames at least one of its bouts covers."""
    order = np.lexsort((start, track))
    track, start, stop = track[order], start[order], stop[order]
    reached = pd.Series(stop).groupby(track).cummax().to_numpy()
    begin = np.where(np.diff(track, prepend=-1) == 0, np.maximum(start, np.roll(reached, 1)), start)
    return np.bincount(track, (stop - begin).clip(min=0), tracks).astype(np.int64)


def frame_counts(truth: pd.DataFrame, predicted: pd.DataFrame) -> pd.DataFrame:
    """True positive, false positive and false negative frames by video and action, from two tables of bouts."""
    bouts = pd.concat([truth[BOUT_COLUMNS], predicted[BOUT_COLUMNS]], ignore_index=True)
    tracks = bouts.groupby(TRACK, sort=True)
    track = tracks.ngroup().to_numpy(np.int64)
    start, stop = (bouts[column].to_numpy(np.int64) for column in ("start_frame", "stop_frame"))
    true, guessed, either = (
        _covered(track[rows], start[rows], stop[rows], tracks.ngroups)
        for rows in (slice(len(truth)), slice(len(truth), None), slice(None))
    )
    counts = {"tp": true + guessed - either, "fp": either - true, "fn": either - guessed}
    return pd.DataFrame(counts, index=tracks.size().index).groupby(["video_id", "action"]).sum().reset_index()


def score_table(counts: pd.DataFrame) -> pd.DataFrame:
    """F1, precision and recall by lab and action, from `frame_counts` with a column `lab`."""
    table = counts.groupby(["lab", "action"])[COUNTS].sum().reset_index()
    tp, fp, fn = (table[column] for column in COUNTS)
    ratios = {"f1": 2 * tp / (2 * tp + fp + fn), "precision": tp / (tp + fp), "recall": tp / (tp + fn)}
    return table.assign(**{name: ratio.fillna(0.0) for name, ratio in ratios.items()})


def lab_scores(table: pd.DataFrame) -> pd.Series:
    return table.groupby("lab")["f1"].mean()


def overall_score(table: pd.DataFrame) -> float:
    return float(lab_scores(table).mean())


def print_scores(table: pd.DataFrame) -> None:
    rows = []
    for lab, mean in lab_scores(table).items():
        own = table[table.lab == lab]
        rows += [[lab, row.action, row.f1, row.precision, row.recall, row.tp + row.fn] for row in own.itertuples()]
        rows.append([lab, "(mean)", f"{mean:.6f}", "", "", ""])
    print_table(["lab", "action", "F1", "precision", "recall", "true frames"], rows)
