"""The one rule for when an animal is there."""

import numpy as np

from ..data.spans import merged, runs

NEIGHBOURHOOD_S = 2.0
MIN_SEEN_SHARE = 0.2  # of its points in the neighbourhood of a frame; fewer are strays, such as a reflection
MAX_LOST_S = 10.0  # trackers lose animals for several seconds in real fights
MIN_STAY_S = 2.0


def tracked_spans(seen: np.ndarray, fps: float) -> np.ndarray:
    """From bool [frames, body nodes] of one animal to the spans in which it is there.

    A span starts and ends with a clear sighting, and never goes without one for `MAX_LOST_S`. It also needs
    `MIN_SEEN_SHARE` as a whole: glimpses between long losses show too little of what the animal does.
    """
    frames, half = len(seen), round(NEIGHBOURHOOD_S * fps / 2)
    points = np.einsum("fn->f", seen.view(np.uint8))
    so_far = np.pad(np.cumsum(points, dtype=np.int64), (1, 0))
    so_far = np.pad(so_far, half, "reflect", reflect_type="odd")  # a neighbourhood is as long at the ends
    nearby = (so_far[2 * half + 1 :] - so_far[:frames]) / (2 * half + 1)
    sightings = runs((points > 0) & (nearby >= MIN_SEEN_SHARE * points.max(initial=0)))
    spans = merged(sightings, min_gap=round(MAX_LOST_S * fps))
    lengths = spans[:, 1] - spans[:, 0]
    seen_points = so_far[spans[:, 1] + half] - so_far[spans[:, 0] + half]
    is_seen_enough = seen_points >= MIN_SEEN_SHARE * points.max(initial=0) * lengths
    return spans[is_seen_enough & (lengths >= min(MIN_STAY_S * fps, frames / 2))]
