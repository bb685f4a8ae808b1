"""What every pose reader returns."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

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


def fingerprint_of(tracks: Tracks) -> str:
    """The same for copies of a recording, whatever the order of its animals and parts; "" if nothing is tracked."""
    x = tracks.xy[..., 0].reshape(len(tracks.xy), -1)
    return "" if np.isnan(x).all() else hashlib.sha1(np.nan_to_num(np.sort(x, axis=1)).data).hexdigest()[:12]


def without_doubted(tracks: Tracks, min_likelihood: float) -> Tracks:
    if tracks.likelihood is None:
        return tracks
    doubted = tracks.likelihood < np.float32(min_likelihood)
    return replace(tracks, xy=np.where(doubted[..., None], np.float32(np.nan), tracks.xy))


def without_parts(tracks: Tracks, ignored: Iterable[str]) -> Tracks:
    names = {name.casefold() for name in ignored}
    kept = [i for i, name in enumerate(tracks.parts) if name.casefold() not in names]
    if len(kept) == len(tracks.parts):
        return tracks
    likelihood = None if tracks.likelihood is None else tracks.likelihood.take(kept, axis=2)
    return replace(
        tracks, xy=tracks.xy.take(kept, axis=2), parts=[tracks.parts[i] for i in kept], likelihood=likelihood
    )
