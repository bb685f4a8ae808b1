"""Choose how each action is decoded: its durations from the labels, its threshold from held-out probabilities."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..config import Settings
from ..data.spans import runs
from .decode import Threshold

BINS = 200
GRID = (np.arange(BINS) / BINS) ** 2  # finest at the low end, where a rare action's threshold lies
BLUR = np.hanning(15) / np.hanning(15).sum()
MAX_EXCESS = 2.0  # predicted time over true time
MAX_TIME_BIAS = 1.1  # the same, or its inverse, for reported bouts
DEFAULT = Threshold(0.4, 0.1)  # for an action with no held-out bout
SMOOTH_SHARE = 0.7  # of the median bout
SHORT = 0.1  # the quantile of labelled bouts and gaps under which predicted ones are taken for errors


@dataclass
class Sample:
    """All that tuning needs to know of one action in some scored time."""

    bouts: int = 0
    bouts_s: list[float] = field(default_factory=list)  # the lengths of those that were scored from end to end
    gaps_s: list[float] = field(default_factory=list)
    counts: dict[float, np.ndarray] = field(default_factory=dict)  # by length of smoothing: `count_by_probability`

    @staticmethod
    def of_labels(labels: np.ndarray, fps: float) -> "Sample":
        """`labels` is 1, 0, or -1 for a frame that was not scored."""
        padded = np.pad(labels, 1, constant_values=-1)

        def whole_s(value: int) -> list[float]:
            start, stop = runs(padded == value).T
            return ((stop - start)[(padded[start - 1] >= 0) & (padded[stop] >= 0)] / fps).tolist()

        return Sample(len(runs(labels > 0)), whole_s(1), whole_s(0))

    @staticmethod
    def joined(samples: Iterable["Sample"]) -> "Sample":
        total = Sample()
        for sample in samples:
            total.bouts += sample.bouts
            total.bouts_s += sample.bouts_s
            total.gaps_s += sample.gaps_s
            for smooth_s, counts in sample.counts.items():
                total.counts[smooth_s] = total.counts.get(smooth_s, 0) + counts
        return total


def count_by_probability(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """int [2, BINS]: the scored frames outside and inside the action, by the step of `GRID` that they reach."""
    steps = np.minimum((np.sqrt(probabilities) * BINS).astype(np.int32), BINS - 1)
    return np.bincount(steps + (labels.astype(np.int32) + 1) * BINS, minlength=3 * BINS).reshape(3, BINS)[1:]


def smoothing_length(sample: Sample, settings: Settings) -> float:
    """In seconds. It goes in steps, so that the samples of one action mostly agree, and can share their work."""
    if settings.smooth_s is not None:
        return settings.smooth_s
    return float(2 ** (np.round(2 * np.log2(SMOOTH_SHARE * np.median(sample.bouts_s))) / 2)) if sample.bouts_s else 0.0


def choose_threshold(counts: np.ndarray, max_bias: float = np.inf) -> Threshold:
    """The threshold with the best F1, among those that pass within a factor `max_bias` of the true time.

    The F1 curve is smoothed, so that a lucky spike does not win. And no threshold may pass far more time than the
    action fills: a rare action that is hard to see would buy its small F1 with the frames of the others.
    """
    if not counts[1].any():
        return DEFAULT
    deviation = max(float(np.cov(GRID, aweights=counts.sum(axis=0), bias=True)) ** 0.5, 1e-3)
    false, true = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    f1 = 2 * true / (true + false + true[0])
    f1 = np.convolve(np.pad(f1, len(BLUR) // 2, "edge"), BLUR, "valid")
    ratio = np.maximum(true + false, 0.5) / true[0]
    miss = np.maximum(ratio / min(max_bias, MAX_EXCESS), 1 / (ratio * max_bias)).clip(min=1)[1:]
    best = 1 + np.where(miss == miss.min(), f1[1:], -1).argmax()
    return Threshold(float(GRID[best]), deviation)


def for_submission(sample: Sample, settings: Settings) -> Threshold:
    """The decoding with the best frame F1."""
    smooth_s = smoothing_length(sample, settings)
    level = choose_threshold(sample.counts.get(smooth_s, np.zeros((2, BINS))))
    merge_gap_s = smooth_s / 2 if settings.merge_gap_s is None else settings.merge_gap_s
    return level._replace(smooth_s=smooth_s, merge_gap_s=merge_gap_s, min_bout_s=settings.min_bout_s or 0.0)


def for_reports(sample: Sample, settings: Settings) -> Threshold:
    """The decoding whose bouts are like the labelled ones, in their total time and in their lengths."""
    if not settings.match_labels:
        return for_submission(sample, settings)
    smooth_s = smoothing_length(sample, settings)
    level = choose_threshold(sample.counts.get(smooth_s, np.zeros((2, BINS))), MAX_TIME_BIAS)
    short_bout_s, short_gap_s = (float(np.quantile(own or [0], SHORT)) for own in (sample.bouts_s, sample.gaps_s))
    return level._replace(
        smooth_s=smooth_s,
        merge_gap_s=min(short_gap_s, 2 * smooth_s) if settings.merge_gap_s is None else settings.merge_gap_s,
        min_bout_s=short_bout_s if settings.min_bout_s is None else settings.min_bout_s,
    )


@dataclass(frozen=True)
class Histogram:
    counts: np.ndarray


def histogram(video: int, lab: str, action: str, smoothed: np.ndarray, labels: np.ndarray) -> Histogram:
    return Histogram(count_by_probability(smoothed, labels))
