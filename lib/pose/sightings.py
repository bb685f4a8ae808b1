"""Features of only those points that the tracker saw, whichever of the two animals it gave them to.

In a fight a tracker loses points and confuses the animals, so bridged tracks show bodies and moves that never were.
Here a lost point counts for nothing, and what each animal has becomes the least and the most of the two.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from .columns import SIGHTED, SIGHTING, SIGHTING_LAGS_S, SIGHTING_SPANS_S
from .kernels import kernel
from .motion import half_span
from .plane import length

BODY = [list(SIGHTED).index(part) for part in ("nose", "center", "tail")]
MAX_MOVE = 0.5  # body lengths; a point found further off is more likely another point


def sighting_features(points: np.ndarray, rate: float) -> np.ndarray:
    """Seen points [2 animals, parts, steps, samples a step] -> [steps, spans x `columns.SIGHTING`].

    Each is a mean over the span's samples that have the measure, or 0 if none has.
    """
    steps, substeps = points.shape[2:]
    samples = points.reshape(*points.shape[:2], -1)
    halves = np.array([half_span(seconds, rate) for seconds in SIGHTING_SPANS_S])
    means = np.empty((len(SIGHTING), len(halves), steps), np.float32)
    with np.errstate(invalid="ignore"):
        for measure, own in zip(_measures(samples, rate * substeps), means, strict=True):
            _span_means(np.ascontiguousarray(measure, np.float32), substeps, halves, own)
    return means.T.reshape(steps, -1)


def _measures(samples: np.ndarray, fps: float) -> Iterator[np.ndarray]:
    """[2, parts, samples] -> [samples] for each of `columns.SIGHTING`; NaN where a point that it needs was not seen."""
    speeds = [_speeds(samples, max(round(seconds * fps), 1), fps, MAX_MOVE) for seconds in SIGHTING_LAGS_S]
    for at_lag in speeds:
        yield _mean(at_lag.take(BODY, axis=1))
    for at_lag in speeds:
        for part in range(len(SIGHTED)):
            yield from _ends(at_lag[:, part])
    yield from np.sqrt(np.abs(samples[0] - samples[1]))
    for first, second in combinations(range(len(SIGHTED)), 2):
        yield from _ends(np.sqrt(np.abs(samples[:, first] - samples[:, second])))
        yield from _ends(np.sqrt(np.abs(samples[:, first] - samples[::-1, second])))
    yield from _arrangement(samples.take(BODY, axis=1))
    for part in range(len(SIGHTED)):
        yield from _ends(~np.isnan(samples[:, part].real))


def _ends(of_each: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fmin(*of_each), np.fmax(*of_each)


@kernel
def _mean(values: np.ndarray) -> np.ndarray:
    """[2, parts, samples] -> [samples], over the animals and parts that have a value."""
    totals, counts = np.zeros(values.shape[2], values.dtype), np.zeros(values.shape[2], np.float32)
    for animal, part in np.ndindex(values.shape[:2]):
        row = values[animal, part]
        for t in range(len(row)):
            has_value = row[t] == row[t]
            totals[t] += row[t] if has_value else np.float32(0)
            counts[t] += np.float32(has_value)
    return totals * (np.float32(1) / counts)


@kernel
def _speeds(samples: np.ndarray, lag: int, fps: float, max_move: float) -> np.ndarray:
    """A point is taken to have come from the nearer of the two places where that part was."""
    speeds = np.full(samples.shape, np.nan, np.float32)
    for animal, part in np.ndindex(samples.shape[:2]):
        now, speed = samples[animal, part, lag:], speeds[animal, part, lag:]
        own, other = samples[animal, part], samples[1 - animal, part]
        for t in range(len(now)):
            move = np.fmin(length(now[t] - own[t]), length(now[t] - other[t]))
            speed[t] = np.sqrt(move * np.float32(fps / lag)) if move < max_move else np.float32(np.nan)
    return speeds


def _arrangement(bodies: np.ndarray) -> Iterator[np.ndarray]:
    """The shape of all the points together, and the angles between the two bodies."""
    offsets = bodies - _mean(bodies)
    variance = _mean(np.square(np.abs(offsets)))
    yield np.sqrt(np.sqrt(variance))
    yield np.abs(_mean(np.square(offsets))) / (variance + 1e-6)
    for front, rear in pairwise(bodies.swapaxes(0, 1)):
        one, other = rear - front
        turn = one * other.conj()
        size = np.abs(turn) + 1e-6
        yield turn.real / size
        yield np.abs(turn.imag) / size


@kernel
def _span_means(measure: np.ndarray, substeps: int, halves: np.ndarray, means: np.ndarray) -> None:
    """From one measure's [samples] into `means` [spans, steps]."""
    values, has_value = np.empty_like(measure), np.empty_like(measure)
    for t in range(len(measure)):
        has_value[t] = not np.isnan(measure[t])
        values[t] = measure[t] if has_value[t] else np.float32(0)
    reach = halves.max()
    sums, counts = _sums_before(values, substeps, reach), _sums_before(has_value, substeps, reach)
    for span, half in enumerate(halves):
        first, last = np.uint64(reach - half), np.uint64(reach + half + 1)
        for step in range(np.uint64(means.shape[1])):
            count = counts[last + step] - counts[first + step]
            means[span, step] = (sums[last + step] - sums[first + step]) / max(count, 1.0)


@kernel
def _sums_before(samples: np.ndarray, substeps: int, reach: int) -> np.ndarray:
    """For each step, and for `reach` more beyond each end, the sum of all samples of earlier steps."""
    by_step = samples.reshape(-1, substeps)
    sums, total = np.zeros(len(by_step) + 2 * reach + 1), 0.0
    after = sums[reach + 1 :]
    for step in range(len(by_step)):
        own = np.float32(0)
        for i in range(substeps):
            own += by_step[step, i]
        total += float(own)
        after[step] = total
    after[len(by_step) :] = total
    return sums
