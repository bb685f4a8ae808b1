"""Intervals for held-out scores. Videos are resampled, since the frames of one video are far from independent."""

import numpy as np
import pandas as pd

from .metric import COUNTS

RESAMPLES = 2000
MIN_VIDEOS_A_LAB = 3
Key = tuple[str, str]  # lab and action


def resampled_f1(runs: list[pd.DataFrame], videos: dict[int, str]) -> tuple[list[Key], np.ndarray]:
    """F1 [runs, 1 + RESAMPLES, lab and action] from each run's frame counts on these videos (id -> lab).

    The first sample is the videos as they are. The others draw videos anew within each lab, the same for every run,
    so differences between runs are paired. NaN where an action is neither true nor predicted.
    """
    rng, ids, labs = np.random.default_rng(0), list(videos), np.array(list(videos.values()))
    draws = np.ones((1 + RESAMPLES, len(ids)))
    for lab in np.unique(labs):
        count = int((labs == lab).sum())
        draws[1:, labs == lab] = rng.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    runs = [counts[counts.video_id.isin(ids)] for counts in runs]
    keys = sorted({key for counts in runs for key in zip(counts.lab, counts.action)})
    f1 = []
    for counts in runs:
        by_video = np.zeros((len(COUNTS), len(ids), len(keys)))
        rows, columns = [ids.index(i) for i in counts.video_id], [keys.index(k) for k in zip(counts.lab, counts.action)]
        by_video[:, rows, columns] = counts[COUNTS].to_numpy().T
        tp, fp, fn = draws @ by_video
        with np.errstate(invalid="ignore"):
            f1.append(2 * tp / (2 * tp + fp + fn))
    return keys, np.array(f1)


def can_resample(videos: dict[int, str]) -> bool:
    """With a video or two a lab, every draw is much the same, and an interval would claim false certainty."""
    return len(videos) >= MIN_VIDEOS_A_LAB * len(set(videos.values()))


def overall(keys: list[Key], f1: np.ndarray) -> np.ndarray:
    """The metric over the last axis: the mean over each lab's actions, then over labs."""
    labs = np.array([lab for lab, _ in keys])
    by_lab = [np.ma.masked_invalid(f1[..., labs == lab]).mean(axis=-1) for lab in np.unique(labs)]
    return np.ma.stack(by_lab).mean(axis=0).filled(0)


def interval(samples: np.ndarray) -> tuple[float, float, float]:
    """The value on the videos as they are, and its 95% interval."""
    low, high = np.percentile(samples[1:], [2.5, 97.5])
    return float(samples[0]), float(low), float(high)
