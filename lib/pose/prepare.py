"""From a tracker's points to a `Recording`: scale, clean, unify."""

from collections.abc import Mapping

import numpy as np

from ..io.tracks import Tracks
from .cleaning import drop_jumps, fill_gaps
from .names import match_parts
from .recording import Recording, as_complex, as_xy
from .skeleton import STATION, body_length, unify

MOUSE_LENGTH_CM = 8.0  # nose to tail base; stands in for a missing scale


def _our_parts(tracks: Tracks, declared: Mapping[str, str]) -> tuple[np.ndarray, list[str]]:
    """A copy of the points that the skeleton can use, as complex [frames, animals, parts], and our names for them."""
    index = match_parts(tracks.parts, declared)
    parts = [part for part in (*STATION, "tail_tip", "tail_midpoint") if part in index]
    return np.take(as_complex(tracks.xy), [index[part] for part in parts], axis=2), parts


def pixels_per_cm_from_body(tracks: Tracks, declared: Mapping[str, str]) -> float:
    """The scale at which these animals are as long as a mouse; NaN if no animal is ever seen from end to end."""
    return body_length(*_our_parts(tracks, declared)) / MOUSE_LENGTH_CM


def prepare(
    tracks: Tracks, declared: Mapping[str, str], fps: float, px_per_cm: float, max_speed_cm_s: float, max_gap_s: float
) -> Recording:
    """Clean first and derive virtual points after, or one lost point would take others with it."""
    points, parts = _our_parts(tracks, declared)
    as_xy(points)[...] /= np.float32(px_per_cm)
    by_track = points.reshape(len(points), -1)
    drop_jumps(by_track, float(fps), float(max_speed_cm_s))
    seen = ~np.isnan(points.real)
    body_length_cm = body_length(points, parts)
    fill_gaps(by_track, round(max_gap_s * fps))
    nodes, seen, virtual = unify(points, seen, parts, body_length_cm)
    return Recording(as_xy(nodes), seen, virtual, float(fps), [int(name) for name in tracks.animals], body_length_cm)
