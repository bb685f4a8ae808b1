"""A recording's landmarks: the fixed points of its pose file, and the rows of a small table."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..console import warn
from ..data.tracks import Tracks, as_landmark, without_parts
from ..data.video import Landmark
from ..io.landmarks import landmarks_of
from ..io.tables import Columns, plain
from ..pose.quality import body_size, fixed_parts, sampled
from .table import NameKey, name_key

ALIASES = {
    **dict.fromkeys(("video", "observation", "video_id"), "recording"),
    **dict.fromkeys(("landmark", "object", "zone"), "name"),
    "r": "radius",
}
COLUMNS = Columns(("name", "x", "y"), ("radius", "recording"), ALIASES)
MIN_STEADY_SHARE = 0.7  # of frames in which a fixed point is near its usual place; an animal hides it now and then


def with_fixed_points_apart(tracks: Tracks, declared: Collection[str], known: Collection[str] = ()) -> Tracks:
    """Make landmarks of the parts that stand still, unless they are `declared` body parts.

    Those `known` from other recordings count even if this animal never moves enough to tell.
    """
    kept = {name.casefold() for name in declared}
    found = fixed_parts(tracks)
    points = {}
    for part, name in enumerate(tracks.parts):
        if (part in found or name in known) and name.casefold() not in kept:
            likelihood = None if tracks.likelihood is None else tracks.likelihood[:, :, part].ravel()
            xy = as_landmark(tracks.xy[:, :, part].reshape(-1, 2), likelihood)
            if part in found or np.isnan(xy).all() or _steady_place(xy, body_size(tracks.xy) / 10):
                points[name] = xy
    return replace(without_parts(tracks, points), landmarks=tracks.landmarks | points)


def _steady_place(xy: np.ndarray, radius: float) -> list[float] | None:
    """The median of a point's places [frames, 2], if it mostly stays within `radius` of that."""
    seen = xy[~np.isnan(xy[:, 0])]
    seen = seen[sampled(seen)]
    place = np.median(seen, axis=0).astype(float)
    strays = np.hypot(*(seen - place).T) > radius
    return place.round(2).tolist() if 1 - strays.mean() >= MIN_STEADY_SHARE else None


def tracked_landmarks(pose: Path, tracks: Tracks, ignored: Collection[str]) -> list[Landmark]:
    """Each fixed point at its median place. One that the tracker never found was not in the arena."""
    size = body_size(tracks.xy)
    landmarks = []
    for name, xy in tracks.landmarks.items():
        if np.isnan(xy).all() or name.casefold() in map(str.casefold, ignored):
            continue
        if place := _steady_place(xy, size / 2):
            landmarks.append(Landmark(name, [place]))
        else:
            warn(f"{pose}: {name!r} belongs to no animal and does not stand still, so it is left out.")
    return landmarks


class LandmarkTable:
    """A table of `name`, `x`, `y` and `radius`. A row with a `recording` is that one's alone; others are everyone's."""

    def __init__(self, path: Path) -> None:
        table = COLUMNS.read(path)
        names = list(table.get("recording", [""] * len(table)))
        keys = pd.Series(map(name_key, names), table.index, dtype=object)
        self.by_recording = {key: landmarks_of(rows, path) for key, rows in table.groupby(keys)}
        self.unused = {key: name for key, name in zip(keys, names) if key}

    def of(self, keys: set[NameKey]) -> list[Landmark]:
        """Everyone's first, and last those under the recording's longest name, such as day1/cage1 after cage1."""
        self.unused = {key: name for key, name in self.unused.items() if key not in keys}
        in_order = sorted({(), *keys}, key=lambda key: (len(key), key))
        return [landmark for key in in_order for landmark in self.by_recording.get(key, [])]


def by_name(landmarks: list[Landmark]) -> list[Landmark]:
    """Of several with one name, the last counts."""
    return sorted({plain(landmark.name): landmark for landmark in landmarks}.values(), key=lambda one: one.name)
