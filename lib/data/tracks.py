"""What every pose reader returns."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

MAX_FRAMES = 20_000_000  # a week at 30 fps
FPS_RANGE = (1, 2000)
MAX_POINTS = 500_000_000  # frames x animals x parts: 4 GB
# Above the 0.01 that DeepLabCut gives the points it fills in, and below the 0.1 under which it stitches none.
DEFAULT_MIN_LIKELIHOOD = 0.05


@dataclass(frozen=True)
class Tracks:
    """Points as a tracker gave them, before any cleaning. Frames count from 0."""

    xy: np.ndarray  # float32 [frames, animals, parts, 2] in pixels; NaN where missing
    animals: list[str]  # the file's own names; "" for an only animal without one
    parts: list[str]
    likelihood: np.ndarray | None = None  # float32 [frames, animals, parts]
    landmarks: dict[str, np.ndarray] = field(default_factory=dict)  # points of no animal, each [frames, 2]
    scorer: str = ""  # the tracker's name for its model, which it also adds to the file's name
    video: str = ""  # the video's path, where the file gives it
    remarks: tuple[str, ...] = ()  # what the reader had to leave out

    def at(self, index: Any) -> "Tracks":
        """The points at a numpy index into frames and animals."""
        likelihood = None if self.likelihood is None else self.likelihood[index]
        return replace(self, xy=self.xy[index], likelihood=likelihood)


def presence(xy: np.ndarray) -> np.ndarray:
    """Bool [frames, animals]: has the animal any point?"""
    return ~np.isnan(xy[..., 0]).all(axis=2)


def with_missing_as_nan(points: np.ndarray) -> np.ndarray:
    """A float32 copy [..., 2] of [..., 2 or 3]. Trackers write (0, 0) or (-1, -1) for a point they did not find."""
    xy = np.array(points[..., :2], np.float32, order="C")
    point = xy.view(np.complex64)
    point[(point == 0) | (point == -1 - 1j) | ~np.isfinite(point)] = complex(np.nan, np.nan)
    return xy


def fingerprint_of(tracks: Tracks) -> str:
    """The same for copies of a recording, whatever the order of its animals and parts; "" if nothing is tracked."""
    x = tracks.xy[..., 0].reshape(len(tracks.xy), -1)
    x = np.sort(x, axis=1)
    is_missing = np.isnan(x)
    np.putmask(x, is_missing, 0)
    return "" if is_missing.all() else hashlib.sha1(x.data).hexdigest()[:12]


def without_doubted(tracks: Tracks, min_likelihood: float) -> Tracks:
    if tracks.likelihood is None:
        return tracks
    doubted = tracks.likelihood < np.float32(min_likelihood)
    return replace(tracks, xy=np.where(doubted[..., None], np.float32(np.nan), tracks.xy))


def joined(tracks: Tracks, groups: list[list[int]], names: list[str]) -> Tracks:
    """An animal for each group of tracks. In each frame it takes the first of its tracks that is present."""
    if groups == [[track] for track in range(len(tracks.animals))]:
        return replace(tracks, animals=names)
    present = presence(tracks.xy)
    source = np.stack([np.array(group)[present[:, group].argmax(axis=1)] for group in groups], axis=1)
    frame = np.arange(len(present))[:, None]
    return replace(tracks.at((frame, source)), animals=names)


def as_landmark(xy: np.ndarray, likelihood: np.ndarray | None) -> np.ndarray:
    """A fixed point's places [frames, 2], without those that the tracker doubted."""
    return xy if likelihood is None else np.where(likelihood[:, None] < DEFAULT_MIN_LIKELIHOOD, np.nan, xy)


def without_parts(tracks: Tracks, ignored: Iterable[str]) -> Tracks:
    names = {name.casefold() for name in ignored}
    kept = [i for i, name in enumerate(tracks.parts) if name.casefold() not in names]
    if len(kept) == len(tracks.parts):
        return tracks
    likelihood = None if tracks.likelihood is None else tracks.likelihood.take(kept, axis=2)
    parts = [tracks.parts[i] for i in kept]
    return replace(tracks, xy=tracks.xy.take(kept, axis=2), parts=parts, likelihood=likelihood)
