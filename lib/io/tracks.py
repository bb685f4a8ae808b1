"""What every pose reader returns."""

from dataclasses import dataclass

import numpy as np

MAX_FRAMES = 20_000_000  # a week at 30 fps
MAX_POINTS = 500_000_000  # frames x animals x parts: 4 GB


@dataclass(frozen=True)
class Tracks:
    """Points as a tracker gave them, before any cleaning. Frames count from 0."""

    xy: np.ndarray  # float32 [frames, animals, parts, 2] in pixels; NaN where missing
    animals: list[str]  # the file's own names; "" for an only animal without one
    parts: list[str]
    likelihood: np.ndarray | None = None  # float32 [frames, animals, parts]


def with_missing_as_nan(points: np.ndarray) -> np.ndarray:
    """A float32 copy [..., 2] of [..., 2 or 3]. Trackers write (0, 0) or (-1, -1) for a point they did not find."""
    xy = np.array(points[..., :2], np.float32, order="C")
    point = xy.view(np.complex64)
    point[(point == 0) | (point == -1 - 1j) | ~np.isfinite(point)] = complex(np.nan, np.nan)
    return xy
