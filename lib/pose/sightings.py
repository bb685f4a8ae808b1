"""Features of only those points that the tracker saw, whichever of the two animals it gave them to.

In a fight a tracker loses points and confuses the animals, so bridged tracks show bodies and moves that never were.
Here a lost point counts for nothing, and what each animal has becomes the least and the most of the two.
"""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from .columns import SIGHTED, SIGHTING_LAGS_S, SIGHTING_SPANS_S
from .kernels import kernel
from .motion import half_span

BODY = [list(SIGHTED).index(part) for part in ("nose", "center", "tail")]
MAX_MOVE = 0.5  # body lengths; a point found further off is more likely another point


def sighting_features(points: np.ndarray, rate: float) -> np.ndarray:
    """Seen points [2 animals, parts, steps, samples a step] -> [steps, spans x `columns.SIGHTING`].

    Each is a mean over the span's samples that have the measure, or 0 if none has.
    """
    substeps = points.shape[-1]
    samples = points.reshape(*points.shape[:2], -1)
    with np.errstate(invalid="ignore"):
        measures = np.stack(list(_measures(samples, rate * substeps)), dtype=np.float32)
    return _span_means(measures, substeps, np.array([half_span(seconds, rate) for seconds in SIGHTING_SPANS_S]))


def _measures(samples: np.ndarray, fps: float) -> Iterator[np.ndarray]:
    """[2, parts, samples] -> [samples] for each of `columns.SIGHTING`; NaN where a point that it needs was not seen."""
    speeds = [_speeds(samples, max(round(seconds * fps), 1), fps) for seconds in SIGHTING_LAGS_S]
    for at_lag in speeds:
        yield _mean(at_lag[:, BODY])
    for at_lag in speeds:
        for part in range(len(SIGHTED)):
            yield from _ends(at_lag[:, part])
    yield from np.sqrt(np.abs(samples[0] - samples[1]))
    for first, second in combinations(range(len(SIGHTED)), 2):
        yield from _ends(np.sqrt(np.abs(samples[:, first] - samples[:, second])))
        yield from _ends(np.sqrt(np.abs(samples[:, first] - samples[::-1, second])))
    yield from _arrangement(samples[:, BODY])
    for part in range(len(SIGHTED)):
        yield from _ends(~np.isnan(samples[:, part].real))


def _ends(of_each: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.fmin(*of_each), np.fmax(*of_each)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the animals and parts that have a value."""
    has_value = values == values
    return np.where(has_value, values, 0).sum(axis=(0, 1)) / has_value.sum(axis=(0, 1), dtype=np.int8)


def _speeds(samples: np.ndarray, lag: int, fps: float) -> np.ndarray:
    """A point is taken to have come from the nearer of the two places where that part was."""
    now, before = samples[..., lag:], samples[..., :-lag]
    moves = np.full(samples.shape, np.nan, np.float32)
    moves[..., lag:] = np.fmin(np.abs(now - before), np.abs(now - before[::-1]))
    moves[moves >= MAX_MOVE] = np.nan
    return np.sqrt(moves * (fps / lag))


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
def _span_means(measures: np.ndarray, substeps: int, halves: np.ndarray) -> np.ndarray:
    """[measures, samples] -> [steps, spans x measures]"""
    width, steps = len(measures), measures.shape[1] // substeps
    sums, counts = np.zeros((steps + 1, width)), np.zeros((steps + 1, width))
    for step in range(steps):
        for k in range(width):
            total, count = sums[step, k], counts[step, k]
            for t in range(step * substeps, (step + 1) * substeps):
                has_value = not np.isnan(measures[k, t])
                total += measures[k, t] if has_value else 0.0
                count += has_value
            sums[step + 1, k], counts[step + 1, k] = total, count
    means = np.empty((steps, len(halves), width), np.float32)
    for step in range(steps):
        for span, half in enumerate(halves):
            first, last = max(step - half, 0), min(step + half + 1, steps)
            for k in range(width):
                means[step, span, k] = (sums[last, k] - sums[first, k]) / max(counts[last, k] - counts[first, k], 1.0)
    return means.reshape(steps, -1)
