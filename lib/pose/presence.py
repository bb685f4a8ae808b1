"""The one rule for when an animal is there."""

import numpy as np

from ..data.spans import runs


def tracked_spans(seen: np.ndarray, fps: float) -> np.ndarray:
    """From bool [frames, body nodes] of one animal to the spans in which it is there."""
    return runs(np.logical_or.accumulate(seen.any(axis=1)))
