"""Signs of poor tracking. Points are float [frames, animals, parts, 2] in any unit, NaN where missing.

Distances are measured in body sizes, so nothing here needs a scale, a frame rate or part names.
"""

from itertools import combinations

import numpy as np

MIN_PRESENCE = 0.02  # a track in a smaller share of the frames is a stray, not an animal
MAX_SHARED = 0.05  # two tracks that share less of the shorter one's frames take turns
MAX_SWAP_GAP = 5  # frames
SIZE_SAMPLES = 2000


def missing_share(xy: np.ndarray) -> float:
    return float(np.isnan(xy[..., 0]).mean())


def presence(xy: np.ndarray) -> np.ndarray:
    """Bool [frames, animals]: has the animal any point?"""
    return ~np.isnan(xy[..., 0]).all(axis=2)


def body_size(xy: np.ndarray) -> float:
    """The median diagonal of the box around an animal's points; NaN if none ever has two."""
    sample = xy[:: max(len(xy) // SIZE_SAMPLES, 1)]
    diagonals = _length(np.fmax.reduce(sample, axis=2) - np.fmin.reduce(sample, axis=2))
    return float(np.median(diagonals[diagonals > 0])) if (diagonals > 0).any() else float("nan")


def count_jumps(xy: np.ndarray, size: float) -> int:
    """How often a point moves more than a body size from one frame to the next."""
    return sum(int((_length(np.diff(xy[:, animal], axis=0)) > size).sum()) for animal in range(xy.shape[1]))


def swap_frames(xy: np.ndarray, size: float) -> list[int]:
    """Frames at which two animals each leap half a body or more, and land at least twice as near the other's place."""
    present = presence(xy)
    found: set[int] = set()
    for first, second in combinations(range(xy.shape[1]), 2):
        both = np.flatnonzero(present[:, first] & present[:, second])
        one, other = xy[both, first], xy[both, second]
        kept = np.minimum(_mean_distance(one[:-1], one[1:]), _mean_distance(other[:-1], other[1:]))
        leaps = np.flatnonzero((kept > size / 2) & (np.diff(both) <= MAX_SWAP_GAP))
        swapped = np.maximum(_mean_distance(one[leaps], other[leaps + 1]), _mean_distance(other[leaps], one[leaps + 1]))
        found.update(both[leaps[swapped < kept[leaps] / 2] + 1].tolist())
    return sorted(found)


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _mean_distance(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """[frames], over the parts that both have; NaN if they have none in common."""
    distances = _length(after - before)
    counts = (~np.isnan(distances)).sum(axis=1)
    return np.nansum(distances, axis=1) / np.where(counts, counts, np.nan)


def take_turns(first: np.ndarray, second: np.ndarray) -> bool:
    """Are two tracks (bool [frames]) hardly ever present together, as fragments of one animal are?"""
    return bool((first & second).sum() < MAX_SHARED * min(first.sum(), second.sum()))


def fragmentation(present: np.ndarray, names: list[str]) -> str | None:
    """Why the tracks (bool [frames, tracks]) cannot be one for each animal, if they cannot."""
    used = np.flatnonzero(present.any(axis=0))
    if len(used) < 2:
        return None
    broken, most = "its tracks are broken into fragments", present.sum(axis=1).max()
    if len(used) > most:
        return f"{broken}: there are {len(used)} tracks, and at most {most} in one frame"
    frames = present.sum(axis=0)
    if strays := [track for track in used if frames[track] < MIN_PRESENCE * frames.max()]:
        return f"{broken}: {names[strays[0]]!r} is in only {frames[strays[0]]} of {len(present)} frames"
    for first, second in combinations(used, 2):
        if take_turns(present[:, first], present[:, second]):
            return f"{broken}: {names[first]!r} and {names[second]!r} are hardly ever in one frame"
    return None
