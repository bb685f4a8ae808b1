"""What the network sees: the published 32 features, or ours, which add to them and put them on other scales."""

from dataclasses import dataclass

import numpy as np

from ..data.recording import NOSE
from ..pose.plane import kernel, length
from . import features
from .bodies import Body
from .features import CLOSING_SPEED, DISTANCE, NOSE_NOSE, OVERLAP, SNIFF_NOSE, SPEED, both, role_swap

CONTEXT_NAMES = [*features.NAMES, "gap", *both("nose_gap", "nose_speed", "seen")]
SLOW, NEAR, TOUCHING = 0.005, 0.2, 0.1  # body lengths (a frame): where each logarithm levels off, near tracking noise

# How much each kind of feature counts, in the loss and in the clustering. What two animals do together shows above
# all in how near and how fast they are; the bends of one body, from above, are mostly the tracker's noise.
WEIGHTS = {
    1.0: ("speed", "nose_speed", "gap", "nose_gap", "nose_nose", "centre_distance"),
    0.4: ("alignment", "closing_speed", "nose_along_partner", "nose_tail", "facing", "extension"),
    0.25: ("overlap", "sniff"),
    0.15: ("seen", "width", "head_bend", "trunk_bend"),
}


def input_names(published: bool) -> list[str]:
    return features.NAMES if published else CONTEXT_NAMES


def input_weights(published: bool) -> np.ndarray:
    weights = [next(w for w, kinds in WEIGHTS.items() if name.startswith(kinds)) for name in input_names(published)]
    return np.ones(len(weights), np.float32) if published else np.array(weights, np.float32)


@kernel
def gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """float32 [frames, 3]: the least distance between two bodies, from A's nose to B, and from B's nose to A."""
    least = np.full((len(a), 3), np.inf, np.float32)
    for frame in range(len(a)):
        for i in range(a.shape[1]):
            for j in range(b.shape[1]):
                distance = length(a[frame, i] - b[frame, j])
                for column, counts in enumerate((True, i == NOSE, j == NOSE)):
                    if counts and distance < least[frame, column]:
                        least[frame, column] = distance
    return least


def frame_inputs(a: Body, b: Body, frames: slice, published: bool) -> np.ndarray:
    """float32 [frames, inputs], not yet normalised; NaN where undefined."""
    points = a.points[frames], b.points[frames]
    values = features.pair_features(*points)
    if not published:
        # On a logarithmic scale, contact is not lost among long distances, nor stillness among sprints.
        values[:, SPEED : SPEED + 2] = np.log(values[:, SPEED : SPEED + 2] + SLOW)
        values[:, CLOSING_SPEED] = np.arcsinh(values[:, CLOSING_SPEED] / SLOW)
        values[:, NOSE_NOSE : DISTANCE + 1] = np.log(values[:, NOSE_NOSE : DISTANCE + 1] + NEAR)
        values[:, OVERLAP:SNIFF_NOSE] = np.sqrt(values[:, OVERLAP:SNIFF_NOSE])
        nose_speeds = [np.log(np.abs(np.diff(p[:, NOSE], append=p[-2:, NOSE][:1])) + SLOW) for p in points]
        added = np.log(gaps(*points) + TOUCHING), *nose_speeds, a.seen[frames], b.seen[frames]
        values = np.column_stack([values, *added])
    values[np.isinf(values)] = np.nan
    return values


@dataclass(frozen=True)
class Normalisation:
    """Arrays are [inputs], and alike for A and B, so that swapping roles stays a permutation."""

    median: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = (np.where(np.isnan(values), self.median, values) - self.offset) * self.scale
        return np.clip(scaled, self.low, self.high, out=scaled)


NORMALISATION_SAMPLE = 100_000  # steps
LIMIT = 4.0  # in standard deviations, or in 95th percentiles of speed


def fit_normalisation(clips: np.ndarray, published: bool) -> Normalisation:
    """From clips [windows, steps, inputs]: percentile ranges as published, or else standard scores."""
    rows = clips.reshape(-1, clips.shape[-1])
    rows = rows[:: len(rows) // NORMALISATION_SAMPLE + 1]
    rows = np.concatenate([rows, rows[:, role_swap(input_names(published))]]).astype(np.float64)
    rows[:, np.isnan(rows).all(axis=0)] = 0
    least, median, usual, most = np.nanpercentile(rows, [0.1, 50, 95, 99.9], axis=0)
    if published:
        is_speed = np.isin(np.arange(len(median)), [SPEED, SPEED + 1])
        offset, spread = np.where(is_speed, 0, least), np.where(is_speed, usual, most - least)
        low, high = np.zeros_like(median), np.where(is_speed, LIMIT, 1)
    else:
        offset, spread = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
        low, high = np.full_like(median, -LIMIT), np.full_like(median, LIMIT)
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-4)  # less is rounding in a constant
    return Normalisation(*(values.astype(np.float32) for values in (median, offset, scale, low, high)))
