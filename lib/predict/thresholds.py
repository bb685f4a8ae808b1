"""Choose how each action is decoded, by trying a grid of thresholds, gaps and bout lengths on held-out time."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from ..config import Settings
from ..data.spans import runs
from ..pose.kernels import kernel
from .decode import Threshold

LEVELS = 100
THRESHOLDS = (np.arange(LEVELS) / LEVELS) ** 2  # finest at the low end, where a rare action's lies
BLUR = np.array([1, 6, 15, 20, 15, 6, 1]) / 64
SMOOTHING = 0.35  # these three are shares of the action's median bout
GAPS = (0, 0.125, 0.25, 0.5, 1)
LENGTHS = (0, 0.1, 0.17, 0.25, 0.35, 0.5, 0.7)
MAX_EXCESS = 2.0  # predicted time over true time
BIAS_COST = 0.75  # the share of its F1 that an action gives up for a squared log ratio of 1, in time or in count
FRAGMENT_COST = 0.002  # in F1, for allowing gaps or bouts far shorter than the labelled ones
ENOUGH_BOUTS = 10  # fewer cannot show how long a bout lasts, nor choose a gap and a length as well as a threshold
BRIEF_S = 0.5  # with fewer, a longer median bout is drawn towards this
HOPELESS_F1 = 0.1  # an action with less takes no frame from another
LAST = 1e4  # as a deviation, it loses every tie
DEFAULT = Threshold(0.4, 0.1)  # for an action with no held-out bout


class Grid(NamedTuple):
    """The decodings to try, each with all `THRESHOLDS`."""

    smooth_s: float
    gaps_s: tuple[float, ...]
    lengths_s: tuple[float, ...]


@dataclass
class Sample:
    """All that tuning needs to know of one action in some scored time."""

    bouts_s: list[float] = field(default_factory=list)  # the lengths of the labelled bouts
    whole_bouts_s: list[float] = field(default_factory=list)  # of those not cut off by the edge of the scored time
    gaps_s: list[float] = field(default_factory=list)
    trials: dict[Grid, np.ndarray] = field(default_factory=dict)  # see `try_grid`
    tried_frames: int = 0  # labelled, in the time of the trials, which is that which was held out
    tried_bouts: int = 0

    @staticmethod
    def of_labels(labels: np.ndarray, fps: float) -> "Sample":
        """`labels` is 1, 0, or -1 for a frame that was not scored."""
        padded = np.pad(labels, 1, constant_values=-1)

        def lengths_s(value: int, neighbours: int) -> list[float]:
            start, stop = runs(padded == value).T
            return ((stop - start)[np.minimum(padded[start - 1], padded[stop]) >= neighbours] / fps).tolist()

        return Sample(lengths_s(1, neighbours=-1), lengths_s(1, neighbours=0), lengths_s(0, neighbours=1))

    @staticmethod
    def of_trials(smoothed: dict[Grid, np.ndarray], labels: np.ndarray, fps: float) -> "Sample":
        trials = {grid: try_grid(probabilities, labels, grid, fps) for grid, probabilities in smoothed.items()}
        return Sample(trials=trials, tried_frames=int((labels > 0).sum()), tried_bouts=len(runs(labels > 0)))

    @staticmethod
    def joined(samples: Iterable["Sample"]) -> "Sample":
        total = Sample()
        for sample in samples:
            total.add(sample)
        return total

    def add(self, other: "Sample") -> None:
        self.bouts_s += other.bouts_s
        self.whole_bouts_s += other.whole_bouts_s
        self.gaps_s += other.gaps_s
        self.tried_frames += other.tried_frames
        self.tried_bouts += other.tried_bouts
        for grid, trials in other.trials.items():
            self.trials[grid] = self.trials.get(grid, 0) + trials

    def grid(self, settings: Settings) -> Grid:
        """Scaled by the median bout. That goes in steps, so that samples of one action mostly share their grid.

        A gap or length that the user sets is not tried but applied afterwards, or the threshold would work against it.
        """
        typical_s = float(2 ** (np.round(2 * np.log2(_typical_s(self.whole_bouts_s or self.bouts_s))) / 2))
        return Grid(
            smooth_s=SMOOTHING * typical_s if settings.smooth_s is None else settings.smooth_s,
            gaps_s=tuple(share * typical_s for share in GAPS) if settings.merge_gap_s is None else (0,),
            lengths_s=tuple(share * typical_s for share in LENGTHS) if settings.min_bout_s is None else (0,),
        )


def _typical_s(lengths_s: list[float]) -> float:
    """The median. A few bouts can all be long by chance, and limits that followed them would erase the usual ones."""
    median_s, weight = float(np.median(lengths_s)), len(lengths_s) / ENOUGH_BOUTS
    if weight >= 1 or median_s <= BRIEF_S:
        return median_s
    return BRIEF_S * (median_s / BRIEF_S) ** weight


def try_grid(smoothed: np.ndarray, labels: np.ndarray, grid: Grid, fps: float) -> np.ndarray:
    """[3, thresholds, gaps, lengths]: the true frames, the frames and the bouts that each decoding finds.

    The first threshold is 0, which finds all scored time.
    """
    passed = np.where(labels >= 0, _level(smoothed) + 1, 0)  # how many thresholds each frame passes
    true_before, scored_before = (np.append(0, np.cumsum(mask)) for mask in (labels > 0, labels >= 0))
    gaps, lengths = (np.array([round(s * fps) for s in seconds]) for seconds in (grid.gaps_s, grid.lengths_s))
    return _try_decodings(np.append(passed, 0), true_before, scored_before, gaps, lengths)


@kernel
def _try_decodings(
    passed: np.ndarray, true_before: np.ndarray, scored_before: np.ndarray, gaps: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """One pass serves all decodings. Each counts a bout when the next one starts too late to be joined to it."""
    trials = np.zeros((3, LEVELS, len(gaps), len(lengths)), np.int32)
    starts, stops = np.zeros((LEVELS, len(gaps)), np.int64), np.zeros(LEVELS, np.int64)  # of each one's latest bout

    def count_bout(level: int, gap: int) -> None:
        start, stop = starts[level, gap], stops[level]
        for length in range(len(lengths)):
            if stop - start >= max(lengths[length], 1):
                trials[0, level, gap, length] += true_before[stop] - true_before[start]
                trials[1, level, gap, length] += scored_before[stop] - scored_before[start]
                trials[2, level, gap, length] += 1

    before = 0
    for frame, now in enumerate(passed):
        stops[now:before] = frame
        for level in range(before, now):
            for gap in range(len(gaps)):
                if not stops[level] or frame - stops[level] >= gaps[gap]:
                    count_bout(level, gap)
                    starts[level, gap] = frame
        before = now
    for level, gap in np.ndindex(starts.shape):
        count_bout(level, gap)
    return trials


def _level(probabilities: np.ndarray) -> np.ndarray:
    """The highest of `THRESHOLDS` that each passes."""
    return (np.sqrt(probabilities) * LEVELS).astype(np.int16).clip(0, LEVELS - 1)


def choose(sample: Sample, settings: Settings, for_reports: bool, kept: ArrayLike = (1, 1)) -> Threshold:
    """The threshold with the best F1; for reports, the decoding that best balances F1 with a right time and count.

    `kept` is the share of the action's time, and of its bouts, that will be left once its rivals have taken theirs.
    F1 is smoothed over thresholds, so that a lucky spike does not win. And no threshold may pass far more time than
    the action fills: a rare action that is hard to see would buy its small F1 with the frames of the others.
    """
    grid = sample.grid(settings)
    gap, length = _as_labelled(grid.gaps_s, sample.gaps_s), _as_labelled(grid.lengths_s, sample.whole_bouts_s)

    def durations_s(gap: int, length: int) -> tuple[float, float, float]:
        return grid.smooth_s, settings.merge_gap_s or grid.gaps_s[gap], settings.min_bout_s or grid.lengths_s[length]

    if not sample.tried_bouts:
        return Threshold(DEFAULT.threshold, DEFAULT.deviation, *durations_s(gap, length))
    hits, frames, bouts = sample.trials[grid]
    true = sample.tried_frames
    f1 = np.pad(2 * hits / (frames + true), [(len(BLUR) // 2,) * 2, (0, 0), (0, 0)], "edge")
    f1 = sliding_window_view(f1, len(BLUR), axis=0) @ BLUR
    merit = f1 - 100 * np.maximum(frames / true - MAX_EXCESS, 0)
    is_matched = for_reports and settings.match_labels
    if is_matched:
        ratios = np.stack([frames, bouts], axis=-1).clip(min=0.5) * kept / (true, sample.tried_bouts)
        merit -= BIAS_COST * f1.max() * np.square(np.log(ratios)).sum(axis=-1)
    if is_matched and sample.tried_bouts >= ENOUGH_BOUTS:
        merit[:, :gap] -= FRAGMENT_COST
        merit[:, :, :length] -= FRAGMENT_COST
        level, gap, length = np.add(np.unravel_index(merit[1:].argmax(), merit[1:].shape), (1, 0, 0))
    else:
        level = 1 + merit[1:, gap, length].argmax()
    is_last = settings.tie_break == "learnt_first" and f1.max() < HOPELESS_F1
    deviation = LAST if is_last else _deviation(frames[:, 0, 0])
    return Threshold(float(THRESHOLDS[level]), deviation, *durations_s(gap, length))


def _as_labelled(choices: tuple[float, ...], labelled_s: list[float]) -> int:
    """Which of these rising limits suits the labels: half of what nine in ten of their bouts, or gaps, last.

    The two longest are left for the search alone, since a few labelled gaps can all be long by chance.
    """
    return max(bisect(choices[:-2], np.quantile(labelled_s or [0], 0.1) / 2) - 1, 0)


def _deviation(frames_above: np.ndarray) -> float:
    """Of the probability, from the frames that pass each threshold."""
    weights = -np.diff(frames_above, append=0)
    return max(float(np.cov(THRESHOLDS, aweights=weights.clip(min=1e-9), bias=True)) ** 0.5, 1e-3)


def count_by_probability(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """int [2, LEVELS]: the scored frames outside and inside an action, by the highest threshold that they pass."""
    cells = _level(probabilities) + (labels.astype(np.int32) + 1) * LEVELS
    return np.bincount(cells, minlength=3 * LEVELS).reshape(3, LEVELS)[1:]
