"""From a mouse's posture to the places of its body parts."""

from collections.abc import Sequence

import numpy as np

from ..pose.plane import kernel

NECK_CM = 2.0
TAIL_BASE_CM = -3.8

_MIDLINE_CM = {
    "nose": 4.2,
    "head": 3.1,
    "neck": NECK_CM,
    "spine_1": 1.0,
    "body_center": 0.0,
    "spine_2": -1.8,
    "tail_base": TAIL_BASE_CM,
    "tail_middle_1": -6.0,
    "tail_midpoint": -7.2,
    "tail_middle_2": -8.4,
    "tail_tip": -10.6,
}
_PAIRED_CM = {
    "ear_": (2.6, 0.9),
    "forepaw_": (1.5, 1.0),
    "lateral_": (0.0, 1.4),
    "hip_": (-2.2, 1.3),
    "hindpaw_": (-2.5, 1.5),
    "headpiece_bottomback": (2.5, 0.5),
    "headpiece_bottomfront": (3.3, 0.5),
    "headpiece_topback": (2.3, 0.6),
    "headpiece_topfront": (3.1, 0.6),
}
# Ahead of the centre and to its right, in cm. An image's y points down, so a mouse that faces +x has +y on its right.
PARTS_CM = {part: (ahead, 0.0) for part, ahead in _MIDLINE_CM.items()} | {
    stem + side: (ahead, sign * aside)
    for stem, (ahead, aside) in _PAIRED_CM.items()
    for side, sign in (("left", -1), ("right", 1))
}


def render(postures: np.ndarray, parts: Sequence[str], sizes: np.ndarray, arena_cm: tuple[float, float]) -> np.ndarray:
    """float32 [frames, mice, parts, 2], in cm from the arena's middle, for mice `sizes` times the usual size."""
    xy = np.empty((*postures.shape, len(parts), 2), np.float32)
    _place(postures, np.array([PARTS_CM[part] for part in parts]), sizes, arena_cm[0] / 2, arena_cm[1] / 2, xy)
    return xy


@kernel
def _place(
    postures: np.ndarray, parts_cm: np.ndarray, sizes: np.ndarray, wall_x: float, wall_y: float, xy: np.ndarray
) -> None:
    for frame in range(xy.shape[0]):
        for mouse in range(xy.shape[1]):
            posture = postures[frame, mouse]
            for part in range(xy.shape[2]):
                ahead, aside = parts_cm[part, 0], parts_cm[part, 1]
                trunk, tail = max(ahead, TAIL_BASE_CM) * posture.stretch, min(ahead - TAIL_BASE_CM, 0.0)
                # The spine is a parabola, and the tail leaves it along the tangent.
                tangent = complex(1.0, posture.bend * trunk)
                tangent *= 1 / np.sqrt(1 + tangent.imag**2)
                nod = posture.head_rad * max(ahead - NECK_CM, 0.0)
                local = complex(trunk, posture.bend * trunk**2 / 2) + tangent * complex(tail, aside + nod)
                point = posture.centre + posture.heading * local * sizes[mouse]
                xy[frame, mouse, part, 0] = min(max(point.real, -wall_x), wall_x)
                xy[frame, mouse, part, 1] = min(max(point.imag, -wall_y), wall_y)
