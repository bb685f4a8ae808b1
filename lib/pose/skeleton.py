"""Map any lab's body parts onto our nodes, deriving virtual keypoints for those that it does not track."""

import re
from collections.abc import Sequence

import numpy as np

from ..data.recording import NODES
from .kernels import kernel
from .plane import UNKNOWN, direction, known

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
# Where parts that have no node lie, by a word in their names. They count only where a skeleton lacks an end.
OTHER_STATIONS = {
    "whisker|jaw|mouth|chin|lip": 0.95,
    "eye": 0.9,
    "fore|front|hand|shoulder": 0.65,
    "hind|rear|back": 0.2,
}
OTHER_STATIONS |= {"rump|anus|genital": 0.0, "tail_midpoint": -0.45, "tail_tip": -0.9}
FRONTS = ({"nose"}, {"head"}, {"ear_left", "ear_right"}, {"neck"})  # any one of these tells the front of the animal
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


class Skeleton:
    """How a lab's parts give our nodes. Each node is a weighted sum of parts, plus an offset in body lengths."""

    def __init__(self, parts: Sequence[str]) -> None:
        self.parts = list(parts)
        self.stations = _stations(self.parts)
        points = self._points()
        rows, offsets = zip(*(points.get(node, (np.zeros(len(parts)), 0)) for node in NODES))
        # The node that carries each part: its own, or a nose that is just the part moved forward.
        carriers = {
            node: parts[row.argmax()]
            for node, row, offset in zip(NODES, rows, offsets)
            if np.count_nonzero(row) == 1 and (offset == 0 or node == "nose")
        }
        further = sorted(set(parts) - set(carriers.values()))
        self.nodes, self.measured = (*NODES, *further), [*carriers, *further]
        self.weights = np.array([*rows, *(points[part][0] for part in further)], np.float32)
        self.offsets = np.array([*offsets, *[0] * len(further)], np.complex64)
        self.virtual = (np.count_nonzero(self.weights, axis=1) > 1) | (self.offsets != 0)

    def _points(self) -> dict[str, tuple[np.ndarray, complex]]:
        points: dict[str, tuple[np.ndarray, complex]] = {
            part: (row, 0) for part, row in zip(self.parts, np.eye(len(self.parts)))
        }
        points.setdefault("tail_base", (self._along_body(STATION["tail_base"]), 0))
        if not _has_front(self.parts):
            points["nose"] = self._along_body(STATION["nose"]), 0
        for name, recipes in RECIPES.items():
            for ingredients, offset in recipes:
                if name not in points and ingredients.keys() <= points.keys():
                    weights = np.sum([share * points[part][0] for part, share in ingredients.items()], axis=0)
                    points[name] = weights, offset + sum(share * points[part][1] for part, share in ingredients.items())
        return points

    def _at(self, station: float) -> np.ndarray:
        """The weights of the middle of the parts at one station."""
        return (self.stations == station) / np.count_nonzero(self.stations == station)

    def _along_body(self, station: float) -> np.ndarray:
        """The weights of the point at this station, on the line from the hindmost parts to the foremost."""
        rear, front = np.nanmin(self.stations), np.nanmax(self.stations)
        share = (station - rear) / (front - rear)
        return (1 - share) * self._at(rear) + share * self._at(front)

    def body_length(self, points: np.ndarray) -> float:
        """Median length, nose to tail base, in the unit of `points` (complex [frames, animals, parts]); or NaN."""
        rear = np.nanmin(self.stations)
        tails = points[..., self.stations == rear].mean(axis=-1)
        for part in sorted(np.flatnonzero(self.stations > rear), key=lambda part: -self.stations[part]):
            lengths = np.abs(points[..., part] - tails)
            if (lengths > 0).any():
                return float(np.median(lengths[lengths > 0]) / (self.stations[part] - rear))
        return float("nan")

    def unify(self, points: np.ndarray, seen: np.ndarray, body_length_cm: float) -> tuple[np.ndarray, np.ndarray]:
        """From complex [frames, animals, parts] to [frames, animals, nodes], and which of those were seen."""
        sources = (self.weights != 0).argmax(axis=1)
        nodes, nodes_seen = points.take(sources, axis=2), seen.take(sources, axis=2)
        is_lacking = ~self.weights.any(axis=1)
        nodes[..., is_lacking], nodes_seen[..., is_lacking] = UNKNOWN, False
        by_part, seen_by_part = (np.moveaxis(array, 2, 0).copy() for array in (points, seen))
        axes = _body_axes(by_part, self.stations) if self.offsets.any() else UNKNOWN
        for node in np.flatnonzero(self.virtual):
            parts = np.flatnonzero(self.weights[node])
            point = sum(self.weights[node, part] * by_part[part] for part in parts)
            if self.offsets[node]:
                point += self.offsets[node] * np.float32(body_length_cm) * axes
            nodes[..., node] = point
            nodes_seen[..., node] = seen_by_part[parts].all(axis=0) & ~np.isnan(point.real)
        return nodes, nodes_seen


def _has_front(parts: Sequence[str]) -> bool:
    return any(front <= set(parts) for front in FRONTS)


def _stations(parts: list[str]) -> np.ndarray:
    """Where each part lies along the body; NaN for one that does not help to find the body's axis."""
    stations = np.array([STATION.get(part, np.nan) for part in parts])
    if "tail_base" in parts and _has_front(parts):
        return stations
    for i in np.flatnonzero(np.isnan(stations)):
        stations[i] = next((at for words, at in OTHER_STATIONS.items() if re.search(words, parts[i])), np.nan)
    if len(set(stations[stations >= 0])) > 1:  # the tail bends, so it is the last resort
        return np.where(stations >= 0, stations, np.nan)
    if len(set(stations[~np.isnan(stations)])) > 1:
        return stations
    # The names say too little, so one part stands for one end, and the middle of the others for the other end.
    anchor = int(np.isnan(stations).argmin())
    is_front = not stations[anchor] < STATION["body_center"]
    return np.where(np.arange(len(parts)) == anchor, float(is_front), float(not is_front))


@kernel
def _body_axes(points: np.ndarray, stations: np.ndarray) -> np.ndarray:
    """[parts, frames, animals] -> each forward direction: the slope of the known parts against their stations.

    Where too few are known the last one stands, so that a lost tail does not take the ears with it.
    """
    axes = np.full(points.shape[1:], UNKNOWN)
    for frame in range(points.shape[1]):
        for animal in range(points.shape[2]):
            count, sum_s, sum_ss, sum_p, sum_sp = 0, 0.0, 0.0, 0j, 0j
            for part in range(len(stations)):
                point, station = points[part, frame, animal], stations[part]
                if known(point) and not np.isnan(station):
                    count += 1
                    sum_s, sum_ss = sum_s + station, sum_ss + station * station
                    sum_p, sum_sp = sum_p + point, sum_sp + station * point
            is_clear = count * sum_ss - sum_s * sum_s >= 0.01
            axes[frame, animal] = direction(count * sum_sp - sum_s * sum_p) if is_clear else axes[frame - 1, animal]
    return axes
