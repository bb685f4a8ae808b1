"""Features of only those points that the tracker saw, whichever of the two animals it gave them to.

In a fight a tracker loses points and confuses the animals, so bridged tracks show bodies and moves that never were.
Here a lost point counts for nothing, and what each animal has becomes the least and the most of the two.
"""

from itertools import combinations

import numpy as np

from .columns import SIGHTED, SIGHTING, SIGHTING_LAGS_S, SIGHTING_SPANS_S
from .motion import half_span
from .plane import UNKNOWN

BODY = [i for i, part in enumerate(SIGHTED) if part != "midtail"]
MAX_MOVE = 0.5  # body lengths; a point found further off is more likely another point

Measures = dict[str, np.ndarray]  # each is [samples], and NaN where a point that it needs was not seen


def sighting_features(points: np.ndarray, rate: float) -> np.ndarray:
    """Seen points [2 animals, parts, steps, samples a step] -> [steps, spans x `columns.SIGHTING`].

    Each is a mean over the span's samples that have the measure, or 0 if none has.
    """
    steps, substeps = points.shape[2:]
    pair = points.reshape(*points.shape[:2], -1)
    measures = _moves(pair, rate * substeps) | _distances(pair) | _arrangement(pair[:, BODY]) | _seen(pair)
    values = np.stack([measures[column.name] for column in SIGHTING]).reshape(-1, steps, substeps)
    known = ~np.isnan(values)
    by_step = np.stack([np.where(known, values, 0), known]) @ np.ones(substeps, np.float32)
    running = np.pad(by_step, ((0, 0), (0, 0), (1, 0))).cumsum(axis=2, dtype=np.float64)
    means, step = [], np.arange(steps)
    for seconds in SIGHTING_SPANS_S:
        half = half_span(seconds, rate)
        total, count = running[..., (step + half + 1).clip(max=steps)] - running[..., (step - half).clip(min=0)]
        means.append(total / count.clip(min=1))
    return np.concatenate(means, dtype=np.float32).T.copy()


def _ends(name: str, of_each: np.ndarray) -> Measures:
    return {f"least_{name}": np.fmin(*of_each), f"most_{name}": np.fmax(*of_each)}


def _mean(values: np.ndarray) -> np.ndarray:
    """Over animals and parts."""
    counts = (~np.isnan(values)).sum(axis=(0, 1), dtype=np.float32)
    return np.nansum(values, axis=(0, 1)) * (1 / np.where(counts, counts, np.nan))


def _moves(pair: np.ndarray, fps: float) -> Measures:
    """A point is taken to have come from the nearer of the two places where that part was."""
    measures = {}
    for seconds in SIGHTING_LAGS_S:
        lag = max(round(seconds * fps), 1)
        before = np.full_like(pair, UNKNOWN)
        before[..., lag:] = pair[..., :-lag]
        moves = np.fmin(abs(pair - before), abs(pair - before[::-1]))
        speeds = np.sqrt(np.where(moves < MAX_MOVE, moves, np.nan) * (fps / lag))
        measures[f"speed_{seconds:g}s"] = _mean(speeds[:, BODY])
        for i, part in enumerate(SIGHTED):
            measures |= _ends(f"{part}_speed_{seconds:g}s", speeds[:, i])
    return measures


def _distances(pair: np.ndarray) -> Measures:
    measures = {f"{part}_distance": np.sqrt(abs(pair[0, i] - pair[1, i])) for i, part in enumerate(SIGHTED)}
    for (i, first), (j, second) in combinations(enumerate(SIGHTED), 2):
        measures |= _ends(f"{first}_to_own_{second}", np.sqrt(abs(pair[:, i] - pair[:, j])))
        measures |= _ends(f"{first}_to_other_{second}", np.sqrt(abs(pair[:, i] - pair[::-1, j])))
    return measures


def _arrangement(pair: np.ndarray) -> Measures:
    """The shape of all the points together, and the angles between the two bodies."""
    squares = (pair - _mean(pair)) ** 2
    variance = _mean(abs(squares))
    measures = {"spread": variance**0.25, "elongation": abs(_mean(squares)) / (variance + 1e-6)}
    for half, (own, other) in zip(("front", "rear"), np.diff(pair, axis=1).swapaxes(0, 1)):
        turn = own * other.conj()
        size = abs(turn) + 1e-6
        measures |= {f"{half}_cos": turn.real / size, f"{half}_sin": abs(turn.imag) / size}
    return measures


def _seen(pair: np.ndarray) -> Measures:
    measures: Measures = {}
    for i, part in enumerate(SIGHTED):
        measures |= _ends(f"{part}_seen", ~np.isnan(pair[:, i]))
    return measures
