"""Intervals for held-out scores. Videos are resampled, since the frames of one video are far from independent."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from .metric import COUNTS

RESAMPLES = 2000
MIN_VIDEOS_A_LAB = 3
Key = tuple[str, str]  # lab and action


def resampled_weights(groups: Sequence[str]) -> np.ndarray:
    """[1 + RESAMPLES, items]: how often each item is drawn, among those of its group. The first row has each once."""
    rng, weights = np.random.default_rng(0), np.ones((1 + RESAMPLES, len(groups)))
    for group in sorted(set(groups)):
        members = np.array(groups) == group
        count = int(members.sum())
        weights[1:, members] = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return weights


def resampled_f1(runs: list[pd.DataFrame], videos: dict[int, str]) -> tuple[list[Key], np.ndarray]:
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


def overall(keys: list[Key], f1: np.ndarray) -> np.ndarray:
    """The metric over the last axis: the mean over each lab's actions, then over labs."""
    labs = np.array([lab for lab, _ in keys])
    by_lab = [np.ma.masked_invalid(f1[..., labs == lab]).mean(axis=-1) for lab in np.unique(labs)]
    return np.ma.stack(by_lab).mean(axis=0).filled(np.nan)


def interval(samples: np.ndarray) -> tuple[float, float, float]:
    """The value on the videos as they are, and its 95% interval over the draws in which it is defined."""
    defined = samples[1:][~np.isnan(samples[1:])]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) else (np.nan, np.nan)
    return float(samples[0]), float(low), float(high)
