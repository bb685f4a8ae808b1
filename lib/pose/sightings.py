"""Features of only those points that the tracker saw, whichever of the two animals it gave them to.

In a fight a tracker loses points and confuses the animals, so bridged tracks show bodies and moves that never were.
Here a lost point counts for nothing, and what each animal has becomes the least and the most of the two.
"""

import math

import numpy as np

from .columns import SIGHTED, SIGHTING, SIGHTING_LAGS_S, SIGHTING_SPANS_S
from .kernels import inlined, kernel
from .motion import half_span
from .plane import dot, known, length

BODY = tuple(list(SIGHTED).index(part) for part in ("nose", "center", "tail"))
MAX_MOVE = 0.5  # body lengths; a point found further off is more likely another point


def sighting_features(points: np.ndarray, rate: float) -> np.ndarray:
    """Seen points [2 animals, parts, steps, samples a step] -> [steps, spans x `columns.SIGHTING`].

    Each is a mean over the span's samples that have the measure, or 0 if none has.
    """
    substeps = points.shape[-1]
    samples, fps = points.reshape(*points.shape[:2], -1).transpose(2, 0, 1).copy(), rate * substeps
    lags = np.array([max(round(seconds * fps), 1) for seconds in SIGHTING_LAGS_S])
    running = _running_totals(samples, substeps, lags, fps, MAX_MOVE, len(SIGHTING))
    return _span_means(running, np.array([half_span(seconds, rate) for seconds in SIGHTING_SPANS_S]))


@kernel
def _running_totals(
    samples: np.ndarray, substeps: int, lags: np.ndarray, fps: float, max_move: float, width: int
) -> np.ndarray:
    """[samples, 2, parts] -> [steps + 1, 2, measures]: each measure's sum before each step, and its count."""
    running, values = np.zeros((len(samples) // substeps + 1, 2, width)), np.empty(width, np.float32)
    for step in range(len(running) - 1):
        sums, counts = running[step + 1, 0], running[step + 1, 1]
        for t in range(step * substeps, (step + 1) * substeps):
            at = _put_moves(samples, t, lags, fps, max_move, values)
            at = _put_distances(samples, t, values, at)
            at = _put_arrangement(samples, t, values, at)
            for part in range(samples.shape[2]):
                at = _put_ends(values, at, 1.0 * known(samples[t, 0, part]), 1.0 * known(samples[t, 1, part]))
            for k in range(width):
                has_value = not math.isnan(values[k])
                sums[k] += values[k] if has_value else 0.0
                counts[k] += has_value
        for k in range(width):
            sums[k] += running[step, 0, k]
            counts[k] += running[step, 1, k]
    return running


@kernel
def _span_means(running: np.ndarray, halves: np.ndarray) -> np.ndarray:
    steps, width = len(running) - 1, running.shape[2]
    means = np.empty((steps, len(halves), width), np.float32)
    for step in range(steps):
        for span, half in enumerate(halves):
            first, last = max(step - half, 0), min(step + half + 1, steps)
            for k in range(width):
                count = running[last, 1, k] - running[first, 1, k]
                means[step, span, k] = (running[last, 0, k] - running[first, 0, k]) / max(count, 1.0)
    return means.reshape(steps, -1)


# Each of these writes its measures from `at` on, in the order of `columns.SIGHTING`, and returns where the next go.
# A measure is NaN where a point that it needs was not seen.


@inlined
def _put_ends(values: np.ndarray, at: int, one: float, other: float) -> int:
    values[at], values[at + 1] = np.fmin(one, other), np.fmax(one, other)
    return at + 2


@inlined
def _put_moves(samples: np.ndarray, t: int, lags: np.ndarray, fps: float, max_move: float, values: np.ndarray) -> int:
    at = len(lags)
    for i, lag in enumerate(lags):
        total, count = 0.0, 0
        for part in range(samples.shape[2]):
            speeds = _speed(samples, t, 0, part, lag, fps, max_move), _speed(samples, t, 1, part, lag, fps, max_move)
            at = _put_ends(values, at, speeds[0], speeds[1])
            for speed in speeds:
                if part in BODY and not math.isnan(speed):
                    total, count = total + speed, count + 1
        values[i] = total / count if count else np.nan
    return at


@inlined
def _speed(samples: np.ndarray, t: int, animal: int, part: int, lag: int, fps: float, max_move: float) -> float:
    """A point is taken to have come from the nearer of the two places where that part was."""
    if t < lag:
        return np.nan
    now = samples[t, animal, part]
    move = np.fmin(length(now - samples[t - lag, 0, part]), length(now - samples[t - lag, 1, part]))
    return math.sqrt(move * (fps / lag)) if move < max_move else np.nan


@inlined
def _put_distances(samples: np.ndarray, t: int, values: np.ndarray, at: int) -> int:
    parts = samples.shape[2]
    for part in range(parts):
        values[at + part] = math.sqrt(length(samples[t, 0, part] - samples[t, 1, part]))
    at += parts
    for first in range(parts):
        for second in range(first + 1, parts):
            for across in range(2):
                one = length(samples[t, 0, first] - samples[t, across, second])
                other = length(samples[t, 1, first] - samples[t, 1 - across, second])
                at = _put_ends(values, at, math.sqrt(one), math.sqrt(other))
    return at


@inlined
def _put_arrangement(samples: np.ndarray, t: int, values: np.ndarray, at: int) -> int:
    """The shape of all the points together, and the angles between the two bodies."""
    total, squares, sizes, count = 0j, 0j, 0.0, 0
    for animal in range(2):
        for part in BODY:
            point = complex(samples[t, animal, part]) * 1.0  # in double precision, since large squares are subtracted
            if known(point):
                total, squares, sizes = total + point, squares + point * point, sizes + dot(point, point)
                count += 1
    share = 1 / count if count else np.nan
    middle = total * share
    variance = abs(sizes * share - dot(middle, middle))
    values[at] = math.sqrt(math.sqrt(variance))
    values[at + 1] = length(squares * share - middle * middle) / (variance + 1e-6)
    for half in range(2):
        front, rear = BODY[half], BODY[half + 1]
        turn = (samples[t, 0, rear] - samples[t, 0, front]) * (samples[t, 1, rear] - samples[t, 1, front]).conjugate()
        values[at + 2 + 2 * half] = turn.real / (length(turn) + 1e-6)
        values[at + 3 + 2 * half] = abs(turn.imag) / (length(turn) + 1e-6)
    return at + 6
