"""From probabilities to bouts: smooth, threshold, break ties, join close bouts and drop short ones."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..config import Settings
from ..data.catalogue import Bout, Entry
from ..data.spans import as_mask, runs
from ..data.video import Pair, PairAction
from ..pose.kernels import kernel
from ..pose.motion import half_span

EPS = 1e-6
ALL_LABS = ""  # in place of a lab: all together, which serve those that training did not see
Rivalry = tuple[str, str, bool]  # two actions in alphabetical order, and whether they are of the same pair


class Threshold(NamedTuple):
    """How one action is decided. All of it is fixed at tuning, so no video's result depends on another's."""

    threshold: float
    deviation: float  # of the action's probability, for breaking ties
    smooth_s: float = 0.0
    merge_gap_s: float = 0.0  # bouts that are closer are joined
    min_bout_s: float = 0.0  # bouts that are shorter are dropped


NEVER = Threshold(2.0, 1.0)


@dataclass(frozen=True)
class Detection:
    """What the model finds for one pair."""

    pair: Pair
    actions: list[str]
    probabilities: np.ndarray  # float32 [actions, frames], smoothed
    bouts: list[Bout]
    covered: np.ndarray  # the spans in which both animals are there; nothing is known outside them

    def confidence(self, bout: Bout) -> float:
        """The mean probability over the bout."""
        return float(self.probabilities[self.actions.index(bout.action), bout.start : bout.stop].mean())


@dataclass(frozen=True)
class Thresholds:
    pooled: dict[str, Threshold]
    labs: dict[str, dict[str, Threshold]]  # for each lab seen in training, only the actions that it showed

    def of(self, lab: str) -> dict[str, Threshold]:
        """The actions that may be predicted for a lab."""
        return self.labs.get(lab, self.pooled)

    def of_rows(self, lab: str, rows: Sequence[PairAction]) -> list[Threshold]:
        return [self.of(lab).get(action, NEVER) for _, action in rows]


@dataclass(frozen=True)
class Decoder:
    """All that stage 4 chooses. Its methods take some rows of one video, and give arrays [rows, frames]."""

    settings: Settings
    undirected: list[str]
    reported: Thresholds  # for bouts that are like the labelled ones
    submitted: Thresholds  # for the best frame F1; smoothed alike
    exclusive: dict[str, list[Rivalry]]  # by lab, what never overlaps in the labels

    def smoothed(self, entry: Entry, rows: Sequence[PairAction], probabilities: Iterable[np.ndarray]) -> np.ndarray:
        video, result = entry.video, np.zeros((len(rows), entry.pose.frames), np.float32)
        smoothing, thresholds = self.settings.for_lab(video.lab).smoothing, self.reported.of_rows(video.lab, rows)
        for (pair, _), own, values, smoothed in zip(rows, thresholds, probabilities, result):
            start, stop = entry.span(pair)
            smoothed[start:stop] = smooth_row(values, own.smooth_s, video.fps, smoothing)[start:stop]
        return result

    def for_reports(
        self, entry: Entry, rows: Sequence[PairAction], smoothed: np.ndarray, exclusive: bool = True
    ) -> np.ndarray:
        """Actions are found only where both animals are there, and overlap only as the labels did."""
        lab = entry.video.lab
        rivalries = frozenset(self.exclusive.get(lab, self.exclusive[ALL_LABS]) if exclusive else ())
        rivals = _rivals(tuple(rows), tuple(self.undirected), rivalries)
        tie_break, tracked = self.settings.for_lab(lab).tie_break, tracked_frames(entry, rows)
        return decode(smoothed, self.reported.of_rows(lab, rows), rivals, entry.video.fps, tie_break, tracked)

    def for_submission(
        self, entry: Entry, rows: Sequence[PairAction], smoothed: np.ndarray, exclusive: bool = True
    ) -> np.ndarray:
        """A pair has one action at a time. Nothing is masked: the metric counts a fight that the tracker lost."""
        lab = entry.video.lab
        rivals = np.array([[exclusive and a != b and a[0] == b[0] for b in rows] for a in rows])
        tie_break, anywhere = self.settings.for_lab(lab).tie_break, np.ones(smoothed.shape, bool)
        return decode(smoothed, self.submitted.of_rows(lab, rows), rivals, entry.video.fps, tie_break, anywhere)

    def submitted_bouts(
        self, entry: Entry, rows: Sequence[PairAction], probabilities: Iterable[np.ndarray]
    ) -> list[Bout]:
        if not rows:
            return []
        return as_bouts(rows, self.for_submission(entry, rows, self.smoothed(entry, rows, probabilities)))


def rows_of(actions: Mapping[Pair, list[str]]) -> list[PairAction]:
    return [(pair, action) for pair in actions for action in actions[pair]]


def tracked_frames(entry: Entry, rows: Sequence[PairAction]) -> np.ndarray:
    """bool [rows, frames]: where each row's animals are there."""
    masks = {pair: as_mask(entry.tracked_spans(pair), entry.pose.frames) for pair in dict(rows)}
    return np.array([masks[pair] for pair, _ in rows])


def as_bouts(rows: Sequence[PairAction], found: np.ndarray) -> list[Bout]:
    """From bool [rows, frames] to bouts, in order of pair and start."""
    bouts = [Bout(*pair, action, *span) for (pair, action), mask in zip(rows, found) for span in runs(mask).tolist()]
    return sorted(bouts, key=lambda bout: (bout.agent, bout.target, bout.start))


def as_detections(
    entry: Entry, rows: Sequence[PairAction], smoothed: np.ndarray, bouts: list[Bout]
) -> Iterator[Detection]:
    first = 0
    for pair, own in groupby(rows, key=lambda row: row[0]):
        actions = [action for _, action in own]
        own_bouts = [bout for bout in bouts if bout[:2] == pair]
        yield Detection(pair, actions, smoothed[first : first + len(actions)], own_bouts, entry.tracked_spans(pair))
        first += len(actions)


def rivalry(first: PairAction, second: PairAction, undirected: Container[str]) -> Rivalry | None:
    """How two rows stand to each other; None if no animal acts in both, so that neither can exclude the other."""
    actors, others = (set(pair if action in undirected else pair[:1]) for pair, action in (first, second))
    if first == second or not actors & others:
        return None
    return min(first[1], second[1]), max(first[1], second[1]), first[0] == second[0]


@lru_cache
def _rivals(rows: tuple[PairAction, ...], undirected: tuple[str, ...], rivalries: frozenset[Rivalry]) -> np.ndarray:
    return np.array([[rivalry(a, b, undirected) in rivalries for b in rows] for a in rows])


def smooth_row(probabilities: np.ndarray, smooth_s: float, fps: float, smoothing: str) -> np.ndarray:
    """The Gaussian is as wide as a running mean of `smooth_s`, and is made of three shorter ones."""
    values = np.require(probabilities, np.float32, ["C", "W"])
    half = half_span(smooth_s / 3**0.5 if smoothing == "gaussian" else smooth_s, fps)
    if smoothing == "none" or half < 1:
        return values
    if smoothing == "gaussian":
        return running_mean(running_mean(running_mean(values, half), half), half)
    return median_filter(values, half) if smoothing == "median" else moving_average(values, 1 / (half + 1))


@kernel
def running_mean(values: np.ndarray, half: int) -> np.ndarray:
    """The mean of 2 x half + 1 frames, repeating the first and last frames."""
    last, weight, result = len(values) - 1, 1 / (2 * half + 1), np.empty_like(values)
    total = np.float64(values[0]) * (2 * half + 1)
    for frame in range(-half, len(values)):
        total += np.float64(values[min(frame + half, last)]) - values[max(frame - half - 1, 0)]
        if frame >= 0:
            result[frame] = max(total * weight, 0.0)
    return result


@kernel
def median_filter(values: np.ndarray, half: int) -> np.ndarray:
    """The median of 2 x half + 1 frames, repeating the first and last frames."""
    frames, result = len(values), np.empty_like(values)
    window = np.full(2 * half + 1, values[0])  # kept sorted
    for frame in range(-half, frames):
        leaving, entering = values[max(frame - half - 1, 0)], values[min(frame + half, frames - 1)]
        i = 0
        while i < 2 * half and window[i] != leaving:
            i += 1
        while i < 2 * half and window[i + 1] < entering:
            window[i] = window[i + 1]
            i += 1
        while i > 0 and window[i - 1] > entering:
            window[i] = window[i - 1]
            i -= 1
        window[i] = entering
        if frame >= 0:
            result[frame] = window[half]
    return result


@kernel
def moving_average(values: np.ndarray, weight: float) -> np.ndarray:
    """The exponential moving average, in which the newest frame has this weight."""
    result = values.copy()
    for frame in range(1, len(result)):
        result[frame] += (1 - weight) * (result[frame - 1] - result[frame])
    return result


def decode(
    smoothed: np.ndarray,
    thresholds: Sequence[Threshold],
    rivals: np.ndarray,
    fps: float,
    tie_break: str,
    allowed: np.ndarray,
) -> np.ndarray:
    """bool [rows, frames]: where each action is found. It is `allowed` there, and shares no frame with a rival."""
    levels, deviations = np.array([own[:2] for own in thresholds], np.float32).T
    found = (smoothed >= levels[:, None]) & allowed
    if rivals.any():
        _break_ties(found, smoothed, *_ranking(levels, deviations, tie_break), rivals)
    gaps = np.array([round(own.merge_gap_s * fps) for own in thresholds])
    _join(found, gaps, rivals, allowed)
    if any(own.min_bout_s for own in thresholds):
        _drop(found, np.array([round(own.min_bout_s * fps) for own in thresholds]))
        _join(found, gaps, rivals, allowed)  # across the rivals' bouts that were dropped
    return found


def _ranking(levels: np.ndarray, deviations: np.ndarray, tie_break: str) -> tuple[np.ndarray, np.ndarray]:
    """Gains and offsets: of the actions that pass, the one with the highest gain x probability + offset wins."""
    zeros = np.zeros_like(levels)
    if tie_break == "argmax":
        return zeros + 1, zeros
    if tie_break == "priority":  # the action that varies least, which is the rarest, comes first
        return zeros, -deviations
    return 1 / (deviations + EPS), -levels / (deviations + EPS)


def _break_ties(
    found: np.ndarray, smoothed: np.ndarray, gains: np.ndarray, offsets: np.ndarray, rivals: np.ndarray
) -> None:
    """In each frame, the best row that passes is kept and its rivals go; then the best of the rest, and so on."""
    frames = np.flatnonzero(found.sum(axis=0, dtype=np.int16) > 1)
    waiting = found[:, frames].T
    scores = smoothed[:, frames].T * gains + offsets
    found[:, frames] = False
    while len(frames):
        best = np.where(waiting, scores, -np.inf).argmax(axis=1)
        found[best, frames] = True
        waiting &= ~(rivals | np.eye(len(rivals), dtype=bool))[best]
        is_open = waiting.any(axis=1)
        frames, waiting, scores = frames[is_open], waiting[is_open], scores[is_open]


@kernel
def _join(found: np.ndarray, gaps: np.ndarray, rivals: np.ndarray, allowed: np.ndarray) -> None:
    """Fill each row's gaps of fewer frames than `gaps`, but never across a rival or time that is not allowed."""
    for row in range(len(found)):
        stop = 0  # of the last bout
        for frame in range(found.shape[1]):
            if not found[row, frame]:
                continue
            if 0 < stop < frame < stop + gaps[row] and _is_free(found, rivals[row], allowed[row], stop, frame):
                found[row, stop:frame] = True
            stop = frame + 1


@kernel
def _is_free(found: np.ndarray, rivals: np.ndarray, allowed: np.ndarray, start: int, stop: int) -> bool:
    for row in range(len(found)):
        if rivals[row] and found[row, start:stop].any():
            return False
    return bool(allowed[start:stop].all())


@kernel
def _drop(found: np.ndarray, lengths: np.ndarray) -> None:
    """Clear each row's bouts of fewer frames than `lengths`."""
    rows, frames = found.shape
    for row in range(rows):
        start = 0
        for frame in range(frames + 1):
            if frame == frames or not found[row, frame]:
                if start < frame < start + lengths[row]:
                    found[row, start:frame] = False
                start = frame + 1
