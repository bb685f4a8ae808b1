"""Convex hulls of a few points, and the area that two of them share. Points are x + iy."""

import numpy as np

from ..pose.plane import inlined, kernel, known

MAX_CORNERS = 16  # two hulls of five corners share at most ten; the rest is room for rounding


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
