"""The one form that pose takes after stage 1, whatever lab or tracker it came from."""

from dataclasses import dataclass

import numpy as np

from .video import Landmark

GRAPH = ("nose", "ear_left", "ear_right", "neck", "body_center", "side_left", "side_right", "tail_base", "tail_tip")
NODES = (*GRAPH, "tail_midpoint")  # every recording starts with these; a lab's further parts follow
NOSE, EAR_LEFT, EAR_RIGHT, NECK, CENTER, SIDE_LEFT, SIDE_RIGHT, TAIL_BASE, TAIL_TIP, TAIL_MIDPOINT = range(len(NODES))
BODY_NODES = tuple(NODES.index(node) for node in NODES if node not in ("tail_midpoint", "tail_tip"))


@dataclass(frozen=True)
class Recording:
    pose: np.ndarray  # float32 [frames, animals, nodes, 2] in cm, y down; NaN where unknown
    seen: np.ndarray  # bool [frames, animals, nodes]: tracked in that frame, not filled in
    virtual: np.ndarray  # bool [nodes]: derived from other parts, since this lab does not track it
    fps: float
    animals: list[int]  # mouse numbers, in the order of the second axis
    body_length_cm: float  # median, nose to tail base
    nodes: tuple[str, ...] = NODES  # the names along the third axis
    landmarks: tuple[Landmark, ...] = ()  # in cm


def as_complex(xy: np.ndarray) -> np.ndarray:
    """View float32 [..., 2] as x + iy. Kernels use this form, in which a rotation is a product."""
    return np.ascontiguousarray(xy).view(np.complex64)[..., 0]


def as_xy(points: np.ndarray) -> np.ndarray:
    return points[..., None].view(np.float32)
