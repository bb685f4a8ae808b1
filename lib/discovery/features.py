"""What discovery sees of a pair: each body at 30 fps and without gaps, the 32 published features, and ours.

A is the focal animal and B its partner.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from ..data.recording import (
    BODY_NODES,
    CENTER,
    EAR_LEFT,
    EAR_RIGHT,
    NECK,
    NOSE,
    SIDE_LEFT,
    SIDE_RIGHT,
    TAIL_BASE,
    Recording,
    as_complex,
    as_xy,
)
from ..data.spans import runs
from ..pose.kernels import inlined, kernel
from ..pose.motion import bridge_body, count_steps, resample
from ..pose.plane import dot, known, length
from ..pose.skeleton import LEFT

FPS = 30
WINDOW = 24  # frames: 0.8 s
MAX_CORNERS = 16  # two hulls of five corners share at most ten; the rest is room for rounding
REGIONS = ("head", "front", "rear")
TOUCH, SNIFF_WIDTH = 0.065, 0.04  # body lengths
HALF_WIDTH = 0.12  # body lengths
STRETCHED_PERCENTILE = 95
LENGTH_SAMPLE = 50_000  # frames
SLOW, NEAR, TOUCHING = 0.005, 0.2, 0.1  # body lengths (a frame): where each logarithm levels off, near tracking noise
EPISODE = 10 * FPS + 1  # frames

Columns = dict[str, np.ndarray]  # each input by its name, as float32 [frames]; NaN where undefined


def both(*names: str) -> list[str]:
    return [f"{name}_{animal}" for name in names for animal in "ab"]


NAMES = [
    *both("speed", "extension", "width", "head_bend", "trunk_bend"),
    *("alignment", "closing_speed", *both("nose_along_partner"), "nose_nose", *both("nose_tail"), "centre_distance"),
    *both("facing"),
    *(f"overlap_{of_a}_{of_b}" for of_a in REGIONS for of_b in REGIONS),
    *("sniff_nose", *both("sniff_tail")),
]
SPEED, EXTENSION, WIDTH, HEAD_BEND, TRUNK_BEND, ALIGNMENT, CLOSING_SPEED, NOSE_ALONG = 0, 2, 4, 6, 8, 10, 11, 12
NOSE_NOSE, NOSE_TAIL, DISTANCE, FACING, OVERLAP, SNIFF_NOSE, SNIFF_TAIL = 14, 15, 17, 18, 20, 29, 30
COLUMNS = len(NAMES)


def role_swap(names: Sequence[str]) -> np.ndarray:
    """The order of columns that turns A's view into B's."""

    def swapped(name: str) -> str:
        *stem, last = name.split("_")
        if stem[:1] == ["overlap"]:
            return f"overlap_{last}_{stem[1]}"
        return "_".join([*stem, {"a": "b", "b": "a"}.get(last, last)])

    return np.array([names.index(swapped(name)) for name in names])


class BodyPoints(NamedTuple):
    points: np.ndarray  # complex64 [frames, `BODY_NODES`], in stretched body lengths
    seen: np.ndarray  # float32 [frames]: the share of those nodes that the tracker saw
    valid: np.ndarray  # bool [frames]

    def during(self, frames: slice) -> "BodyPoints":
        return BodyPoints(*(values[frames] for values in self))


def stretched_length_cm(recording: Recording) -> float:
    """The unit of all features: the 95th percentile of nose to tail base, pooling the animals."""
    points = as_complex(recording.pose[:: len(recording.pose) // LENGTH_SAMPLE + 1])
    lengths = np.abs(points[..., NOSE] - points[..., TAIL_BASE])
    if not (lengths > 0).any():  # stage 1 measured these animals from the head or the neck
        return recording.body_length_cm
    return float(np.percentile(lengths[lengths > 0], STRETCHED_PERCENTILE))


def clean_body(recording: Recording, animal: int, unit_cm: float, max_lost_s: float) -> BodyPoints:
    """A frame is invalid before the animal first appears, and while all its points are lost for too long."""
    frames = count_steps(len(recording.pose), recording.fps, FPS)
    body = list(BODY_NODES)
    pose, tracked = as_complex(recording.pose).view(), recording.seen.view()
    pose.flags.writeable = tracked.flags.writeable = False  # the version of the kernel that stage 2 compiles
    points, seen = resample(pose, tracked, animal, frames, recording.fps / FPS, 1 / unit_cm)
    lost = np.isnan(points[body].real).all(axis=0)
    _derive_missing(points)
    bridge_body(points)
    valid = ~np.isnan(points[body].real).all(axis=0)
    for start, stop in runs(lost):
        valid[start:stop] &= stop - start <= max_lost_s * FPS
    smooth = np.stack([as_complex(_median_of_five(as_xy(node))) for node in points[body]], axis=1)
    return BodyPoints(smooth, seen[body].mean(axis=0, dtype=np.float32), valid)


def _derive_missing(points: np.ndarray) -> None:
    """Fill a lost neck from the ears, and a lost side from the other or from the body's axis. [nodes, frames]."""

    def fill(node: int, substitute: np.ndarray) -> None:
        np.copyto(points[node], substitute, where=np.isnan(points[node].real))

    fill(NECK, (points[EAR_LEFT] + points[EAR_RIGHT]) / 2)
    neck, tail = points[NECK], points[TAIL_BASE]
    with np.errstate(invalid="ignore", divide="ignore"):
        axis = (neck - tail) / np.abs(neck - tail)
    for side, other in ((SIDE_LEFT, SIDE_RIGHT), (SIDE_RIGHT, SIDE_LEFT)):
        fill(side, tail + np.conj(points[other] - tail) * axis * axis)
    for side, outwards in ((SIDE_LEFT, LEFT), (SIDE_RIGHT, -LEFT)):
        fill(side, (neck + tail) / 2 + HALF_WIDTH * outwards * axis)


def _median_of_five(values: np.ndarray) -> np.ndarray:
    """A median filter along the first axis, by comparisons, which is several times quicker than sorting."""
    padded = np.pad(values, ((2, 2), (0, 0)), mode="edge")
    a, b, c, d = (padded[shift : shift + len(values)] for shift in (0, 1, 3, 4))
    one, other = np.fmax(np.fmin(a, b), np.fmin(c, d)), np.fmin(np.fmax(a, b), np.fmax(c, d))
    return np.clip(values, np.fmin(one, other), np.fmax(one, other))


def published_inputs(a: BodyPoints, b: BodyPoints) -> Columns:
    return dict(zip(NAMES, pair_features(a.points, b.points).T))


def context_inputs(a: BodyPoints, b: BodyPoints) -> Columns:
    """On a logarithmic scale, contact is not lost among long distances, nor stillness among sprints."""
    columns = published_inputs(a, b)
    columns |= {name: np.log(columns[name] + SLOW) for name in both("speed")}
    columns |= {name: np.log(columns[name] + NEAR) for name in ("nose_nose", *both("nose_tail"), "centre_distance")}
    columns |= {name: np.sqrt(columns[name]) for name in NAMES if name.startswith("overlap")}
    columns["closing_speed"] = np.arcsinh(columns["closing_speed"] / SLOW)
    columns |= zip(("gap", *both("nose_gap")), np.log(gaps(a.points, b.points).T + TOUCHING))
    for side, body, other in (("a", a, b), ("b", b, a)):
        nose = body.points[:, NOSE]
        columns[f"nose_centre_{side}"] = np.log(np.abs(nose - other.points[:, CENTER]) + NEAR)
        columns[f"nose_speed_{side}"] = np.log(np.abs(np.diff(nose, append=nose[-2:][:1])) + SLOW)
        columns[f"seen_{side}"] = body.seen
    # One posture means different things in a fight and at rest.
    columns["episode_speed"] = _episode_mean((columns["speed_a"] + columns["speed_b"]) / 2)
    columns["episode_distance"] = _episode_mean(columns["centre_distance"])
    return columns


def _episode_mean(values: np.ndarray) -> np.ndarray:
    """The mean of the known values in the 10 s around each frame."""
    is_known = np.isfinite(values)
    filled = np.where(is_known, values, 0)
    total, share = uniform_filter1d([filled, is_known.astype(np.float32)], EPISODE, mode="constant")
    return np.divide(total, share, out=np.full_like(total, np.nan), where=is_known)


@kernel
def pair_features(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """float32 [frames, 32] from two animals' points [frames, nodes] in body lengths. NaN where undefined."""
    features = np.empty((len(a), COLUMNS), np.float32)
    outline = np.empty((2, 3, 5), np.complex128)  # by animal and region, like the next two
    hulls = np.empty((2, 3, MAX_CORNERS), np.complex128)
    corners = np.empty((2, 3), np.int64)
    scratch = np.empty((2, MAX_CORNERS), np.complex128)
    for frame in range(len(a)):
        row = features[frame]
        before = max(min(frame, len(a) - 2), 0)  # the last frame repeats the motion of the one before
        after = min(before + 1, len(a) - 1)
        for side in range(2):
            own, other = (a, b) if side == 0 else (b, a)
            row[SPEED + side] = length(own[after, CENTER] - own[before, CENTER])
            _one_view(own[frame], other[frame], side, row)
            _outline(own[frame], outline[side])
            for region in range(3):
                corners[side, region] = convex_hull(outline[side, region], hulls[side, region])
        row[ALIGNMENT] = dot(_axis(a[frame]), _axis(b[frame]))
        row[CLOSING_SPEED] = length(a[before, CENTER] - b[before, CENTER]) - length(a[after, CENTER] - b[after, CENTER])
        row[DISTANCE] = length(a[frame, CENTER] - b[frame, CENTER])
        row[NOSE_NOSE], row[SNIFF_NOSE] = _contact(a[frame, NOSE], b[frame, NOSE])
        for i in range(3):
            for j in range(3):
                area = shared_area(hulls[0, i, : corners[0, i]], hulls[1, j, : corners[1, j]], scratch)
                row[OVERLAP + 3 * i + j] = 100 * area
    return features


@inlined
def _one_view(own: np.ndarray, other: np.ndarray, side: int, row: np.ndarray) -> None:
    nose, neck, center, tail = own[NOSE], own[NECK], own[CENTER], own[TAIL_BASE]
    row[EXTENSION + side] = length(nose - tail)
    row[WIDTH + side] = length(own[SIDE_LEFT] - own[SIDE_RIGHT])
    row[HEAD_BEND + side] = _angle(neck - center, nose - neck)
    row[TRUNK_BEND + side] = _angle(center - tail, neck - center)
    row[NOSE_ALONG + side] = dot(nose - other[CENTER], _axis(other))
    row[NOSE_TAIL + side], row[SNIFF_TAIL + side] = _contact(nose, other[TAIL_BASE])
    row[FACING + side] = _angle(nose - center, nose - other[CENTER])


@inlined
def _outline(body: np.ndarray, regions: np.ndarray) -> None:
    """Five points for each of head, front and rear."""
    half_width, hip = (body[SIDE_LEFT] - body[SIDE_RIGHT]) * 0.5, (body[CENTER] + body[TAIL_BASE]) * 0.5
    regions[0, 0], regions[0, 1], regions[0, 2] = body[NOSE], body[EAR_LEFT], body[EAR_RIGHT]
    for region in (0, 1):
        regions[region, 3], regions[region, 4] = body[NECK] + half_width, body[NECK] - half_width
    for region in (1, 2):
        regions[region, 0], regions[region, 1] = body[SIDE_LEFT], body[SIDE_RIGHT]
    regions[1, 2] = math.nan
    regions[2, 2], regions[2, 3], regions[2, 4] = body[TAIL_BASE], hip + half_width, hip - half_width


@inlined
def _axis(body: np.ndarray) -> complex:
    forward = body[NECK] - body[TAIL_BASE]
    return forward * (1 / length(forward))


@kernel
def _angle(first: complex, second: complex) -> float:
    return math.atan2(abs(cross(first, second)), dot(first, second)) if first != 0 and second != 0 else math.nan


@kernel
def _contact(first: complex, second: complex) -> tuple[float, float]:
    """The distance, which is 0 within touch, and how much it looks like sniffing."""
    distance = length(first - second)
    if distance < TOUCH:
        return 0.0, 1.0
    return distance, math.exp(-0.5 * ((distance - TOUCH) / SNIFF_WIDTH) ** 2)


@kernel
def gaps(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """float32 [frames, 3]: the least distance between two bodies, from A's nose to B, and from B's nose to A."""
    least = np.full((len(a), 3), np.inf, np.float32)
    for frame in range(len(a)):
        for i in range(a.shape[1]):
            for j in range(b.shape[1]):
                distance = length(a[frame, i] - b[frame, j])
                for column, counts in enumerate((True, i == NOSE, j == NOSE)):
                    if counts and distance < least[frame, column]:
                        least[frame, column] = distance
    return least


@kernel
def cross(a: complex, b: complex) -> float:
    return a.real * b.imag - a.imag * b.real


@inlined
def convex_hull(points: np.ndarray, hull: np.ndarray) -> int:
    """Write the corners of the known `points` to `hull`, in order of positive turn, and return their count."""
    count = 0
    for point in points:  # sort by x, then y, into the far end of `hull`
        if known(point):
            i = MAX_CORNERS - 1 - count
            while i < MAX_CORNERS - 1 and (hull[i + 1].real, hull[i + 1].imag) < (point.real, point.imag):
                hull[i] = hull[i + 1]
                i += 1
            hull[i] = point
            count += 1
    corners, floor = 0, 1
    for step in range(2 * count - 1):  # Andrew's monotone chain: there along one side, and back along the other
        point = hull[MAX_CORNERS - 1 - abs(count - 1 - step)]
        if step == count:
            floor = corners
        while corners > floor and cross(hull[corners - 1] - hull[corners - 2], point - hull[corners - 2]) <= 0:
            corners -= 1
        hull[corners] = point
        corners += 1
    return max(corners - 1, 0)


@inlined
def shared_area(first: np.ndarray, second: np.ndarray, scratch: np.ndarray) -> float:
    """Clip one hull by each edge of the other (Sutherland and Hodgman). `scratch` is [2, MAX_CORNERS]."""
    count, here = len(first), 0
    if count < 3 or len(second) < 3:
        return 0.0
    for i in range(count):
        scratch[here, i] = first[i]
    for edge in range(len(second)):
        origin, along = second[edge - 1], second[edge] - second[edge - 1]
        kept, previous = 0, scratch[here, count - 1]
        depth_before = cross(along, previous - origin)
        for i in range(count):
            point = scratch[here, i]
            depth = cross(along, point - origin)
            if depth * depth_before < 0 and kept < MAX_CORNERS:
                scratch[1 - here, kept] = previous + (point - previous) * (depth_before / (depth_before - depth))
                kept += 1
            if depth >= 0 and kept < MAX_CORNERS:
                scratch[1 - here, kept] = point
                kept += 1
            previous, depth_before = point, depth
        count, here = kept, 1 - here
        if count < 3:
            return 0.0
    area = 0.0
    for i in range(2, count):
        area += cross(scratch[here, i - 1] - scratch[here, 0], scratch[here, i] - scratch[here, 0])
    return max(area / 2, 0.0)
