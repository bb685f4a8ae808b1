"""How far points are from a landmark. Points are x + iy, in the landmark's unit."""

import numpy as np

from ..data.video import Landmark


def middle_of(landmark: Landmark) -> complex:
    return complex(*np.mean(landmark.points, axis=0))


def distance_to(landmark: Landmark, points: np.ndarray) -> np.ndarray:
    """The distance from each point to a landmark's outline: negative inside a circle or a zone."""
    if len(landmark.points) == 1:
        return np.abs(points - middle_of(landmark)) - landmark.radius
    corners = [complex(*point) for point in landmark.points]
    distance, winding = np.full(points.shape, np.inf), np.zeros(points.shape)
    for first, second in zip(corners, [*corners[1:], corners[0]]):
        if first != second:
            along = ((points - first) / (second - first)).real.clip(0, 1)
            distance = np.minimum(distance, np.abs(points - first - along * (second - first)))
            winding += np.angle((second - points) * (first - points).conj())
    return np.where(np.abs(winding) > np.pi, -distance, distance)
