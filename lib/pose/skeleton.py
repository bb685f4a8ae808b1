"""Map any lab's body parts onto our nodes, deriving virtual keypoints for those that it does not track."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.recording import NODES
from .plane import UNKNOWN, direction, kernel, known

# Where each part lies on a rodent, in body lengths from the tail base.
STATION = {
    "nose": 1.0,
    "head": 0.85,
    "ear_left": 0.8,
    "ear_right": 0.8,
    "neck": 0.7,
    "body_center": 0.45,
    "lateral_left": 0.45,
    "lateral_right": 0.45,
    "hip_left": 0.25,
    "hip_right": 0.25,
    "tail_base": 0.0,
}
FORWARD, LEFT = 1, -1j  # offsets from the body axis; y points down in an image
EARS = {"ear_left": 0.5, "ear_right": 0.5}

# A point that is not tracked takes the first recipe whose ingredients exist: their weighted sum, plus an offset in
# body lengths. An ingredient is a tracked part or a point derived further up.
RECIPES: dict[str, list[tuple[dict[str, float], complex]]] = {
    "nose": [({"head": 1}, 0.15 * FORWARD), (EARS, 0.2 * FORWARD), ({"neck": 1}, 0.3 * FORWARD)],
    "neck": [(EARS, 0), ({"head": 0.6, "body_center": 0.4}, 0), ({"nose": 1}, -0.3 * FORWARD)],
    "head": [({"nose": 0.5, "neck": 0.5}, 0)],
    "ear_left": [({"head": 1}, 0.08 * LEFT)],
    "ear_right": [({"head": 1}, -0.08 * LEFT)],
    "body_center": [
        ({"lateral_left": 0.5, "lateral_right": 0.5}, 0),
        ({"hip_left": 0.5, "hip_right": 0.5}, 0),
        ({"neck": 0.5, "tail_base": 0.5}, 0),
    ],
    "side_left": [({"lateral_left": 1}, 0), ({"hip_left": 1}, 0), ({"body_center": 1}, 0.12 * LEFT)],
    "side_right": [({"lateral_right": 1}, 0), ({"hip_right": 1}, 0), ({"body_center": 1}, -0.12 * LEFT)],
}


def node_recipes(parts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Each node as weights [nodes, parts] and an offset [nodes]. A node that cannot be had has no weights."""
    points: dict[str, tuple[np.ndarray, complex]] = {part: (row, 0) for part, row in zip(parts, np.eye(len(parts)))}
    for name, recipes in RECIPES.items():
        for ingredients, offset in recipes:
            if name not in points and ingredients.keys() <= points.keys():
                weights = np.sum([share * points[part][0] for part, share in ingredients.items()], axis=0)
                points[name] = weights, offset + sum(share * points[part][1] for part, share in ingredients.items())
    rows, offsets = zip(*(points.get(node, (np.zeros(len(parts)), 0)) for node in NODES))
    return np.array(rows, np.float32), np.array(offsets, np.complex64)


def body_length(points: np.ndarray, parts: Sequence[str]) -> float:
    """Median length, nose to tail base, in the unit of `points` (complex [frames, animals, parts]); NaN if unknown."""
    tails = points[..., parts.index("tail_base")]
    for front in sorted((part for part in parts if STATION.get(part, 0) > 0), key=lambda part: -STATION[part]):
        lengths = np.abs(points[..., parts.index(front)] - tails)
        if (lengths > 0).any():
            return float(np.median(lengths[lengths > 0])) / STATION[front]
    return float("nan")


def unify(
    points: np.ndarray, seen: np.ndarray, parts: Sequence[str], body_length_cm: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From complex [frames, animals, parts] to [frames, animals, nodes]; also which were seen, and are virtual."""
    weights, offsets = node_recipes(parts)
    stations = np.array([STATION.get(part, np.nan) for part in parts])
    counts = (weights != 0).sum(axis=1)
    sources = np.argsort(weights == 0, axis=1, kind="stable")
    shares = np.take_along_axis(weights, sources, axis=1)
    nodes, nodes_seen = _derive(points, seen, stations, counts, sources, shares, offsets * np.float32(body_length_cm))
    return nodes, nodes_seen, (counts > 1) | (offsets != 0)


@kernel
def _derive(
    points: np.ndarray,
    seen: np.ndarray,
    stations: np.ndarray,
    counts: np.ndarray,
    sources: np.ndarray,
    shares: np.ndarray,
    offsets: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    shape = (points.shape[0], points.shape[1], len(counts))
    nodes, nodes_seen = np.empty(shape, np.complex64), np.empty(shape, np.bool_)
    axes = np.full(shape[1], UNKNOWN)
    for frame in range(shape[0]):
        for animal in range(shape[1]):
            axis = _body_axis(points, frame, animal, stations)
            if known(axis):  # otherwise the last one stands, so that a lost tail does not take the ears with it
                axes[animal] = axis
            for node in range(shape[2]):
                point: Any = offsets[node] * axes[animal] if offsets[node] != 0 else np.complex64(0)
                all_seen = counts[node] > 0
                for k in range(counts[node]):
                    point += shares[node, k] * points[frame, animal, sources[node, k]]
                    all_seen &= seen[frame, animal, sources[node, k]]
                nodes[frame, animal, node] = point if counts[node] else UNKNOWN
                nodes_seen[frame, animal, node] = all_seen and known(point)
    return nodes, nodes_seen


@kernel
def _body_axis(points: np.ndarray, frame: int, animal: int, stations: np.ndarray) -> complex:
    """The forward direction: the slope of the known parts' positions against their stations."""
    count, sum_s, sum_ss, sum_p, sum_sp = 0, 0.0, 0.0, 0j, 0j
    for part, station in enumerate(stations):
        point = points[frame, animal, part]
        if known(point) and not np.isnan(station):
            count += 1
            sum_s, sum_ss = sum_s + station, sum_ss + station * station
            sum_p, sum_sp = sum_p + point, sum_sp + station * point
    if count * sum_ss - sum_s * sum_s < 0.01:
        return UNKNOWN
    return direction(count * sum_sp - sum_s * sum_p)
