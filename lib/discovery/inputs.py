"""What the network sees: each animal's body at 30 fps and without gaps, the inputs of a pair, and their scaling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..data.recording import (
    BODY_NODES,
    CENTER,
    EAR_LEFT,
    EAR_RIGHT,
    NECK,
    NOSE,
    SIDE_LEFT,
    SIDE_RIGHT,
    TAIL_BASE,
    Recording,
    as_complex,
    as_xy,
)
from ..data.spans import runs
from ..pose.motion import bridge_body, count_steps, resample
from ..pose.skeleton import LEFT
from .features import FPS, NAMES, both, gaps, pair_features, role_swap

HALF_WIDTH = 0.12  # body lengths
STRETCHED_PERCENTILE = 95
LENGTH_SAMPLE = 50_000  # frames
SLOW, NEAR, TOUCHING = 0.005, 0.2, 0.1  # body lengths (a frame): where each logarithm levels off, near tracking noise
EPISODE = 10 * FPS + 1  # frames
NORMALISATION_SAMPLE = 100_000  # steps
LIMIT = 4.0  # in standard deviations, or in 95th percentiles of speed

Columns = dict[str, np.ndarray]  # each input by its name, as float32 [frames]; NaN where undefined


class BodyPoints(NamedTuple):
    points: np.ndarray  # complex64 [frames, `BODY_NODES`], in stretched body lengths
    seen: np.ndarray  # float32 [frames]: the share of those nodes that the tracker saw
    valid: np.ndarray  # bool [frames]

    def during(self, frames: slice) -> "BodyPoints":
        return BodyPoints(*(values[frames] for values in self))


def stretched_length_cm(recording: Recording) -> float:
    """The unit of all features: the 95th percentile of nose to tail base, pooling the animals."""
    points = as_complex(recording.pose[:: len(recording.pose) // LENGTH_SAMPLE + 1])
    lengths = np.abs(points[..., NOSE] - points[..., TAIL_BASE])
    if not (lengths > 0).any():  # stage 1 measured these animals from the head or the neck
        return recording.body_length_cm
    return float(np.percentile(lengths[lengths > 0], STRETCHED_PERCENTILE))


def clean_body(recording: Recording, animal: int, unit_cm: float, max_lost_s: float) -> BodyPoints:
    """A frame is invalid before the animal first appears, and while all its points are lost for too long."""
    frames = count_steps(len(recording.pose), recording.fps, FPS)
    body = list(BODY_NODES)
    pose, tracked = as_complex(recording.pose).view(), recording.seen.view()
    pose.flags.writeable = tracked.flags.writeable = False  # the version of the kernel that stage 2 compiles
    points, seen = resample(pose, tracked, animal, frames, recording.fps / FPS, 1 / unit_cm)
    lost = np.isnan(points[body].real).all(axis=0)
    _derive_missing(points)
    bridge_body(points)
    valid = ~np.isnan(points[body].real).all(axis=0)
    for start, stop in runs(lost):
        valid[start:stop] &= stop - start <= max_lost_s * FPS
    smooth = np.stack([as_complex(_median_of_five(as_xy(node))) for node in points[body]], axis=1)
    return BodyPoints(smooth, seen[body].mean(axis=0, dtype=np.float32), valid)


def _derive_missing(points: np.ndarray) -> None:
    """Fill a lost neck from the ears, and a lost side from the other or from the body's axis. [nodes, frames]."""

    def fill(node: int, substitute: np.ndarray) -> None:
        np.copyto(points[node], substitute, where=np.isnan(points[node].real))

    fill(NECK, (points[EAR_LEFT] + points[EAR_RIGHT]) / 2)
    neck, tail = points[NECK], points[TAIL_BASE]
    with np.errstate(invalid="ignore", divide="ignore"):
        axis = (neck - tail) / np.abs(neck - tail)
    for side, other in ((SIDE_LEFT, SIDE_RIGHT), (SIDE_RIGHT, SIDE_LEFT)):
        fill(side, tail + np.conj(points[other] - tail) * axis * axis)
    for side, outwards in ((SIDE_LEFT, LEFT), (SIDE_RIGHT, -LEFT)):
        fill(side, (neck + tail) / 2 + HALF_WIDTH * outwards * axis)


def _median_of_five(values: np.ndarray) -> np.ndarray:
    """A median filter along the first axis, by comparisons, which is several times quicker than sorting."""
    padded = np.pad(values, ((2, 2), (0, 0)), mode="edge")
    a, b, c, d = (padded[shift : shift + len(values)] for shift in (0, 1, 3, 4))
    one, other = np.fmax(np.fmin(a, b), np.fmin(c, d)), np.fmin(np.fmax(a, b), np.fmax(c, d))
    return np.clip(values, np.fmin(one, other), np.fmax(one, other))


def published_inputs(a: BodyPoints, b: BodyPoints) -> Columns:
    return dict(zip(NAMES, pair_features(a.points, b.points).T))


def context_inputs(a: BodyPoints, b: BodyPoints) -> Columns:
    """On a logarithmic scale, contact is not lost among long distances, nor stillness among sprints."""
    columns = published_inputs(a, b)
    columns |= {name: np.log(columns[name] + SLOW) for name in both("speed")}
    columns |= {name: np.log(columns[name] + NEAR) for name in ("nose_nose", *both("nose_tail"), "centre_distance")}
    columns |= {name: np.sqrt(columns[name]) for name in NAMES if name.startswith("overlap")}
    columns["closing_speed"] = np.arcsinh(columns["closing_speed"] / SLOW)
    columns |= zip(("gap", *both("nose_gap")), np.log(gaps(a.points, b.points).T + TOUCHING))
    for side, body, other in (("a", a, b), ("b", b, a)):
        nose = body.points[:, NOSE]
        columns[f"nose_centre_{side}"] = np.log(np.abs(nose - other.points[:, CENTER]) + NEAR)
        columns[f"nose_speed_{side}"] = np.log(np.abs(np.diff(nose, append=nose[-2:][:1])) + SLOW)
        columns[f"seen_{side}"] = body.seen
    # One posture means different things in a fight and at rest.
    columns["episode_speed"] = _episode_mean((columns["speed_a"] + columns["speed_b"]) / 2)
    columns["episode_distance"] = _episode_mean(columns["centre_distance"])
    return columns


def _episode_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the known values in the 10 s around each frame."""
    known = np.isfinite(values)
    total, share = uniform_filter1d([np.where(known, values, 0), known.astype(np.float32)], EPISODE, mode="constant")
    return np.divide(total, share, out=np.full_like(total, np.nan), where=known)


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


def percentile_ranges(clips: np.ndarray, names: Sequence[str]) -> Normalisation:
    """As published: speeds in their 95th percentiles, and each other input's range mapped to 0 to 1."""
    least, median, usual, most = np.nanpercentile(_both_views(clips, names), [0.1, 50, 95, 99.9], axis=0)
    is_speed = np.isin(names, both("speed"))
    offset, spread = np.where(is_speed, 0, least), np.where(is_speed, usual, most - least)
    return _normalisation(median, offset, spread, np.zeros_like(median), np.where(is_speed, LIMIT, 1))


def standard_scores(clips: np.ndarray, names: Sequence[str]) -> Normalisation:
    rows, limit = _both_views(clips, names), np.full(len(names), LIMIT)
    return _normalisation(np.nanmedian(rows, axis=0), np.nanmean(rows, axis=0), np.nanstd(rows, axis=0), -limit, limit)


def _both_views(clips: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """A sample of the steps of clips [windows, steps, inputs], as rows."""
    rows = clips.reshape(-1, len(names))
    rows = rows[:: len(rows) // NORMALISATION_SAMPLE + 1]
    rows = np.concatenate([rows, rows[:, role_swap(names)]]).astype(np.float64)
    rows[:, np.isnan(rows).all(axis=0)] = 0
    return rows


def _normalisation(median: np.ndarray, offset: np.ndarray, spread: np.ndarray, *limits: np.ndarray) -> Normalisation:
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-4)  # less is rounding in a constant
    return Normalisation(*(values.astype(np.float32) for values in (median, offset, scale, *limits)))
