"""Mend a tracker's output in place: drop jumps, fill short gaps. Points are complex [frames, tracks] in cm."""

import numpy as np

from .plane import UNKNOWN, dot, kernel, known, length

JITTER_S = 1 / 30  # a faster camera does not make a tracker's jitter smaller, so a frame counts as at least this long


@kernel
def drop_jumps(points: np.ndarray, fps: float, max_speed_cm_s: float) -> None:
    """Forget each point that could not have been reached from the last one kept."""
    last = np.full(points.shape[1], -1)
    for frame in range(len(points)):
        for track in range(points.shape[1]):
            if not known(points[frame, track]):
                continue
            reach_cm = max_speed_cm_s * max((frame - last[track]) / fps, JITTER_S)
            if last[track] >= 0 and length(points[frame, track] - points[last[track], track]) > reach_cm:
                points[frame, track] = UNKNOWN
            else:
                last[track] = frame


@kernel
def fill_gaps(points: np.ndarray, max_gap: int) -> None:
    """Fill gaps of fewer than `max_gap` frames by a cubic Hermite spline along the line between their ends.

    Staying on that line is the only way never to overshoot in x or y however the camera is turned.
    """
    last = np.full(points.shape[1], -1)
    for frame in range(len(points)):
        for track in range(points.shape[1]):
            if known(points[frame, track]):
                if last[track] >= 0 and 0 < frame - last[track] - 1 < max_gap:
                    _fill(points[:, track], last[track], frame)
                last[track] = frame


@kernel
def _fill(track: np.ndarray, before: int, after: int) -> None:
    span, chord = after - before, track[after] - track[before]
    entering = track[before] - track[before - 1] if before > 0 else UNKNOWN
    leaving = track[after + 1] - track[after] if after + 1 < len(track) else UNKNOWN
    first, second = _slope(entering * span, chord), _slope(leaving * span, chord)
    for frame in range(before + 1, after):
        t = (frame - before) / span
        track[frame] = track[before] + chord * (t * t * (3 - 2 * t) + t * (1 - t) * (first * (1 - t) - second * t))


@kernel
def _slope(velocity: complex, chord: complex) -> float:
    """Speed along the chord, in chords. Between 0 and 3 the spline is monotone (Fritsch and Carlson)."""
    if not known(velocity) or chord == 0:
        return 1.0
    return min(max(dot(velocity, chord) / dot(chord, chord), 0.0), 3.0)
