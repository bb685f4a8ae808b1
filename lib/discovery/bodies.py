"""Each animal's body at 30 fps, without gaps, and the frames in which it cannot be trusted."""

from typing import NamedTuple

import numpy as np

from ..data.recording import (
    EAR_LEFT,
    EAR_RIGHT,
    NECK,
    NOSE,
    SIDE_LEFT,
    SIDE_RIGHT,
    TAIL_BASE,
    TAIL_TIP,
    Recording,
    as_complex,
    as_xy,
)
from ..data.spans import runs
from ..pose.motion import bridge_body, count_steps, resample
from ..pose.skeleton import LEFT
from .recipe import FPS

HALF_WIDTH = 0.12  # body lengths
STRETCHED_PERCENTILE = 95
LENGTH_SAMPLE = 50_000  # frames


class Body(NamedTuple):
    points: np.ndarray  # complex64 [frames, nodes], in stretched body lengths; no tail tip
    seen: np.ndarray  # float32 [frames]: the share of those nodes that the tracker saw
    valid: np.ndarray  # bool [frames]


def stretched_length_cm(recording: Recording) -> float:
    """The unit of all features: the 95th percentile of nose to tail base, pooling the animals."""
    points = as_complex(recording.pose[:: len(recording.pose) // LENGTH_SAMPLE + 1])
    lengths = np.abs(points[..., NOSE] - points[..., TAIL_BASE])
    if not (lengths > 0).any():  # stage 1 measured these animals from the head or the neck
        return recording.body_length_cm
    return float(np.percentile(lengths[lengths > 0], STRETCHED_PERCENTILE))


def clean_body(recording: Recording, animal: int, unit_cm: float, max_lost_s: float) -> Body:
    """A frame is invalid before the animal first appears, and while all its points are lost for too long."""
    frames, stride = count_steps(len(recording.pose), recording.fps, FPS), recording.fps / FPS
    pose, tracked = as_complex(recording.pose).view(), recording.seen.view()
    pose.flags.writeable = tracked.flags.writeable = False  # the version of the kernel that stage 2 compiles
    points, seen = resample(pose, tracked, animal, frames, stride, 1 / unit_cm)
    lost = np.isnan(points[:TAIL_TIP].real).all(axis=0)
    _derive_missing(points)
    bridge_body(points)
    valid = ~np.isnan(points[:TAIL_TIP].real).all(axis=0)
    for start, stop in runs(lost):
        valid[start:stop] &= stop - start <= max_lost_s * FPS
    smooth = np.stack([as_complex(_median_of_five(as_xy(node))) for node in points[:TAIL_TIP]], axis=1)
    return Body(smooth, seen[:TAIL_TIP].mean(axis=0, dtype=np.float32), valid)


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
