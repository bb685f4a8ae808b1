"""From probabilities [actions, frames] to bouts: smooth, threshold, break ties, merge."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..config import Settings
from ..data.catalogue import Bout
from ..data.video import Pair
from ..pose.motion import half_span
from ..pose.plane import kernel

NONE = -1
EPS = 1e-6


class Threshold(NamedTuple):
    """How one action is decided. Both values are fixed at tuning, so no video's result depends on another's."""

    threshold: float
    deviation: float


NEVER = Threshold(2.0, 1.0)


def smooth(probabilities: np.ndarray, fps: float, settings: Settings) -> np.ndarray:
    half = half_span(settings.smooth_s, fps)
    values = np.require(probabilities, np.float32, ["C", "W"])
    if settings.smoothing == "none" or half < 1:
        return values
    return median_filter(values, half) if settings.smoothing == "median" else moving_average(values, 1 / (half + 1))


@kernel
def median_filter(values: np.ndarray, half: int) -> np.ndarray:
    """The median of 2 x half + 1 frames along each row, repeating the first and last frames."""
    frames, result = values.shape[1], np.empty_like(values)
    for row in range(len(values)):
        window = np.full(2 * half + 1, values[row, 0])  # kept sorted
        for frame in range(-half, frames):
            leaving, entering = values[row, max(frame - half - 1, 0)], values[row, min(frame + half, frames - 1)]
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
                result[row, frame] = window[half]
    return result


@kernel
def moving_average(values: np.ndarray, weight: float) -> np.ndarray:
    """The exponential moving average along each row, in which the newest frame has this weight."""
    result = values.copy()
    for row in result:
        for frame in range(1, len(row)):
            row[frame] += (1 - weight) * (row[frame - 1] - row[frame])
    return result


def find_bouts(
    pair: Pair,
    actions: list[str],
    smoothed: np.ndarray,
    cuts: Mapping[str, Threshold],
    fps: float,
    settings: Settings,
    exclusive: bool,
) -> list[Bout]:
    """The bouts of one pair. An action without a cut is never predicted."""
    runs = decode(smoothed, [cuts.get(action, NEVER) for action in actions], fps, settings, exclusive)
    return [Bout(*pair, actions[row], start, stop) for row, start, stop in runs.tolist()]


def decode(smoothed: np.ndarray, cuts: list[Threshold], fps: float, settings: Settings, exclusive: bool) -> np.ndarray:
    """int [bouts, 3]: the action's row, start, and exclusive stop. If `exclusive`, no two bouts share a frame."""
    thresholds, deviations = np.array(cuts, np.float32).reshape(-1, 2).T.copy()
    max_gap = round(settings.merge_gap_s * fps)
    if exclusive:
        return merged_runs(_winners(smoothed, thresholds, *_ranking(thresholds, deviations, settings)), max_gap)
    alone = [
        merged_runs(np.where(row >= thresholds[i], i, NONE).astype(np.int32), max_gap) for i, row in enumerate(smoothed)
    ]
    return np.concatenate([np.empty((0, 3), np.int64), *alone])


def _ranking(thresholds: np.ndarray, deviations: np.ndarray, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """Gains and offsets: of the actions that pass, the one with the highest gain x probability + offset wins."""
    zeros = np.zeros_like(thresholds)
    if settings.tie_break == "argmax":
        return zeros + 1, zeros
    if settings.tie_break == "priority":  # the action that varies least, which is the rarest, comes first
        return zeros, -deviations
    return 1 / (deviations + EPS), -thresholds / (deviations + EPS)


@kernel
def _winners(smoothed: np.ndarray, thresholds: np.ndarray, gains: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    winners, best = np.full(smoothed.shape[1], NONE, np.int32), np.full(smoothed.shape[1], -np.inf, np.float32)
    for action, row in enumerate(smoothed):
        for frame, probability in enumerate(row):
            score = gains[action] * probability + offsets[action]
            if probability >= thresholds[action] and score > best[frame]:
                winners[frame], best[frame] = action, score
    return winners


@kernel
def merged_runs(labels: np.ndarray, max_gap: int) -> np.ndarray:
    """Runs of one label as [runs, 3], joining neighbours fewer than `max_gap` frames apart with no other between."""
    runs, count = np.empty((np.count_nonzero(labels[1:] != labels[:-1]) + 1, 3), np.int64), 0
    for frame, label in enumerate(labels):
        if label == NONE:
            continue
        if count == 0 or runs[count - 1, 0] != label or frame - runs[count - 1, 2] >= max(max_gap, 1):
            runs[count, 0], runs[count, 1] = label, frame
            count += 1
        runs[count - 1, 2] = frame + 1
    return runs[:count]
