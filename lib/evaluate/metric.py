"""The competition's metric: frame F1 for each lab and action, averaged over actions and then over labs.

Its intervals resample videos, since the frames of one video are far from independent.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..console import print_table
from ..data.catalogue import BOUT_COLUMNS, TRACK

COUNTS = ["tp", "fp", "fn"]
RESAMPLES = 2000
MIN_VIDEOS_A_LAB = 3
LabAction = tuple[str, str]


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


def resampled_weights(groups: Sequence[str]) -> np.ndarray:
    """[1 + RESAMPLES, items]: how often each item is drawn, among those of its group. The first row has each once."""
    rng, weights = np.random.default_rng(0), np.ones((1 + RESAMPLES, len(groups)))
    for group in sorted(set(groups)):
        members = np.array(groups) == group
        count = int(members.sum())
        weights[1:, members] = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return weights


def resampled_f1(runs: list[pd.DataFrame], videos: dict[int, str]) -> tuple[list[LabAction], np.ndarray]:
    """F1 [runs, 1 + RESAMPLES, lab and action] from each run's frame counts on these videos (id -> lab).

    The first sample is the videos as they are. The others draw videos anew within each lab, the same for every run,
    so differences between runs are paired. F1 is NaN where a draw has no true frame of the action: that depends on
    the labels alone, so every run is averaged over the same actions.
    """
    ids, weights = pd.Index(list(videos)), resampled_weights(list(videos.values()))
    runs = [counts[counts.video_id.isin(ids)] for counts in runs]
    keys = sorted({key for counts in runs for key in zip(counts.lab, counts.action)})
    f1 = []
    for counts in runs:
        by_video = np.zeros((len(COUNTS), len(ids), len(keys)))
        columns = [keys.index(key) for key in zip(counts.lab, counts.action)]
        by_video[:, ids.get_indexer(counts.video_id), columns] = counts[COUNTS].to_numpy().T
        f1.append(_f1(*(weights @ by_video)))
    return keys, np.array(f1)


def f1_interval(counts: pd.DataFrame) -> tuple[float, float]:
    """The 95% interval of one action's F1, from a row of tp, fp and fn for each recording."""
    if len(counts) < MIN_VIDEOS_A_LAB:
        return np.nan, np.nan
    return interval(_f1(*(resampled_weights([""] * len(counts)) @ counts[COUNTS].to_numpy()).T))[1:]


def _f1(tp: np.ndarray, fp: np.ndarray, fn: np.ndarray) -> np.ndarray:
    return np.where(tp + fn > 0, 2 * tp / np.maximum(2 * tp + fp + fn, 1), np.nan)


def can_resample(videos: dict[int, str]) -> bool:
    """With a video or two a lab, every draw is much the same, and an interval would claim false certainty."""
    return len(videos) >= MIN_VIDEOS_A_LAB * len(set(videos.values()))


def overall(keys: list[LabAction], f1: np.ndarray) -> np.ndarray:
    """The metric over the last axis: the mean over each lab's actions, then over labs."""
    labs = np.array([lab for lab, _ in keys])
    by_lab = [np.ma.masked_invalid(f1[..., labs == lab]).mean(axis=-1) for lab in np.unique(labs)]
    return np.ma.stack(by_lab).mean(axis=0).filled(np.nan)


def interval(samples: np.ndarray) -> tuple[float, float, float]:
    """The value on the videos as they are, and its 95% interval over the draws in which it is defined."""
    defined = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(samples[0]), float(low), float(high)
