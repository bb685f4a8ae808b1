"""A pose tracker's errors: jitter, points lost for a while, and jumps."""

import numpy as np
from numba import njit

from .repertoire import MOTION_TABLE

JITTER_CM = 0.08
GAP_S = 0.15
JUMP_SHARE = 0.001
JUMP_CM = 8.0


def add_tracking_noise(xy: np.ndarray, motion: np.ndarray, fps: float, rng: np.random.Generator) -> None:
    """Spoil `xy` [frames, mice, parts, 2] (cm) in place. `motion` [frames, mice] says where points are hard to see."""
    jitter = rng.standard_normal(xy.shape, np.float32)
    jitter *= JITTER_CM
    xy += jitter
    points = xy.reshape(-1, 2)
    jumps = rng.integers(len(points), size=rng.binomial(len(points), JUMP_SHARE))
    points[jumps] += rng.normal(0, JUMP_CM, (len(jumps), 2))
    gap_frames = max(GAP_S * fps, 1.0)
    gaps_a_frame = MOTION_TABLE["lost_share"][motion] * xy.shape[2] / gap_frames
    frame, mouse = np.nonzero(rng.random(motion.shape) < gaps_a_frame)
    stop = frame + rng.geometric(1 / gap_frames, len(frame))
    _lose(xy, frame.copy(), stop, mouse.copy(), rng.integers(xy.shape[2], size=len(frame)))


@njit(cache=True, nogil=True)
def _lose(xy: np.ndarray, start: np.ndarray, stop: np.ndarray, mouse: np.ndarray, part: np.ndarray) -> None:
    for gap in range(len(start)):
        xy[start[gap] : stop[gap], mouse[gap], part[gap]] = np.nan
