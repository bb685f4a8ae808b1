"""Short stretches of pose, packed for the skeleton player (`templates/player.js`): about 1.5 kB a second for a pair."""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data import recording as node
from ..data.recording import NODES, Recording

HEAD = [node.NOSE, node.EAR_LEFT, node.NECK, node.EAR_RIGHT]
TRUNK = [node.NECK, node.SIDE_LEFT, node.TAIL_BASE, node.SIDE_RIGHT]
SPINE = [node.NOSE, node.NECK, node.CENTER, node.TAIL_BASE, node.TAIL_MIDPOINT, node.TAIL_TIP]
SKELETON = {"nodes": len(NODES), "head": HEAD, "trunk": TRUNK, "spine": SPINE}
MAX_RATE = 15.0  # poses a second; the player glides between them
MAX_CLIP_S = 10.0
MIN_VIEW_LENGTHS = 2.5  # the view is at least this many body lengths wide
UNKNOWN = 2**16 - 1

Clip = dict[str, Any]


class Clips:
    """The clips of one page."""

    def __init__(self) -> None:
        self.packed: list[Clip] = []

    def add(self, clip: Clip) -> int:
        """The number by which the page refers to this clip."""
        self.packed.append(clip)
        return len(self.packed) - 1


def pack_clip(
    recording: Recording,
    animals: Sequence[int],
    start: int,
    stop: int,
    margin_s: float = 0.0,
    names: Sequence[str] = (),
) -> Clip:
    """Frames `start` to `stop` (at most `MAX_CLIP_S` of them) with a margin on each side, in a square view.

    `animals` are mouse numbers, which get the player's colours in this order, and `names` go into its legend.
    """
    fps, margin = recording.fps, round(margin_s * recording.fps)
    step = math.ceil(fps / MAX_RATE)
    first = max(start - margin, 0)
    last = min(stop + margin, start + round(MAX_CLIP_S * fps) + margin, len(recording.pose))
    positions = [recording.animals.index(animal) for animal in dict.fromkeys(animals)]
    pose = recording.pose[first:last:step, positions]
    corner, width_cm = square_view(pose, MIN_VIEW_LENGTHS * recording.body_length_cm)
    points = np.nan_to_num(((pose - corner) / width_cm).clip(0, 1) * (UNKNOWN - 1), nan=UNKNOWN).round()
    return {
        "points": base64.b64encode(points.astype("<u2").tobytes()).decode("ascii"),
        "animals": len(positions),
        "names": list(names),
        "rate": fps / step,
        "width_cm": round(width_cm, 2),
        "start_s": first / fps,
        "bout_s": [start / fps, stop / fps],
    }


def square_view(pose: np.ndarray, min_width_cm: float) -> tuple[np.ndarray, float]:
    """The corner [2] and width of a square around all known points of `pose` [..., 2], with some room to spare."""
    known = pose[np.isfinite(pose).all(axis=-1)]
    low, high = (known.min(axis=0), known.max(axis=0)) if len(known) else np.zeros((2, 2))
    width = max(1.1 * float((high - low).max()), min_width_cm)
    return (low + high - width) / 2, width
