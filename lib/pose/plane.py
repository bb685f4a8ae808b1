"""Plane geometry on points written x + iy: vectors, and distances to landmarks."""

import math
from typing import Any

import numpy as np

from ..data.video import Landmark
from .kernels import kernel

UNKNOWN: Any = np.complex64(complex(np.nan, np.nan))


@kernel
def known(z: complex) -> bool:
    return not math.isnan(z.real)


@kernel
def length(z: complex) -> float:
    return math.sqrt(z.real * z.real + z.imag * z.imag)  # abs() guards against overflow, at several times the cost


@kernel
def dot(a: complex, b: complex) -> float:
    return a.real * b.real + a.imag * b.imag


@kernel
def direction(z: complex) -> complex:
    """The unit vector, which fades to 0 for a vector too short to have a direction."""
    return z * (1 / max(length(z), 1e-3))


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
