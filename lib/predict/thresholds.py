"""Choose each action's threshold by grid search on held-out probabilities."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from .decode import Threshold

BINS = 100
GRID = np.arange(BINS) / BINS
BLUR = np.array([1, 6, 15, 20, 15, 6, 1]) / 64
MAX_EXCESS = 2.0  # predicted time over true time
DEFAULT = Threshold(0.4, 0.1)  # for an action with no held-out bout


@dataclass(frozen=True)
class Histogram:
    """All that the search needs to know of one action in one pair of one video."""

    video: int
    lab: str
    action: str
    counts: np.ndarray  # [2, BINS]: scored frames outside and inside the action, by probability
    bouts: int


def histogram(video: int, lab: str, action: str, smoothed: np.ndarray, labels: np.ndarray) -> Histogram:
    """`labels` is 1, 0, or -1 for a frame that was not scored."""
    bins = np.minimum((smoothed * BINS).astype(np.int32), BINS - 1) + (labels.astype(np.int32) + 1) * BINS
    counts = np.bincount(bins, minlength=3 * BINS).reshape(3, BINS)[1:]
    return Histogram(
        video, lab, action, counts, int(np.count_nonzero(np.diff(labels > 0, prepend=False) & (labels > 0)))
    )


def choose_threshold(histograms: list[Histogram]) -> Threshold:
    """The threshold with the best F1, made to hold up on few bouts.

    The F1 curve is smoothed, so that a lucky spike does not win. And no threshold may pass far more time than the
    action fills: a rare action that is hard to see would buy its small F1 with the frames of the others.
    """
    counts, bouts = sum((t.counts for t in histograms), np.zeros((2, BINS))), sum(t.bouts for t in histograms)
    if not counts.sum():
        return DEFAULT
    everything = counts.sum(axis=0)
    deviation = max(float(np.cov(GRID, aweights=everything, bias=True)) ** 0.5, 1 / BINS)
    if not bouts:
        return Threshold(DEFAULT.threshold, deviation)
    false, true = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
    f1 = 2 * true / (true + false + true[0])
    f1 = np.convolve(np.pad(f1, len(BLUR) // 2, "edge"), BLUR, "valid")
    allowed = (GRID > 0) & (true + false <= MAX_EXCESS * true[0])
    return Threshold(float(GRID[np.where(allowed, f1, -1).argmax() if allowed.any() else -1]), deviation)


@dataclass(frozen=True)
class Thresholds:
    pooled: dict[str, Threshold]
    labs: dict[str, dict[str, Threshold]]  # for each lab seen in training, only the actions that it showed

    def of(self, lab: str) -> dict[str, Threshold]:
        """The actions that may be predicted for a lab."""
        return self.labs.get(lab, self.pooled)


def tune(histograms: Iterable[Histogram], shown: Mapping[str, Iterable[str]], min_lab_bouts: int) -> Thresholds:
    """A lab gets its own threshold where it has enough bouts, and otherwise that of all labs together."""
    by_action, by_lab = defaultdict(list), defaultdict(list)
    for t in histograms:
        by_action[t.action].append(t)
        by_lab[t.lab, t.action].append(t)
    pooled = {action: choose_threshold(by_action[action]) for action in sorted(set().union(*shown.values()))}

    def own(lab: str, action: str) -> Threshold:
        enough = sum(t.bouts for t in by_lab[lab, action]) >= min_lab_bouts
        return choose_threshold(by_lab[lab, action]) if enough else pooled[action]

    return Thresholds(pooled, {lab: {action: own(lab, action) for action in sorted(shown[lab])} for lab in shown})
