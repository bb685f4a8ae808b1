"""Plane geometry on points written x + iy, for numba kernels."""

import math
from typing import Any

import numpy as np
from numba import njit

kernel = njit(cache=True, nogil=True, error_model="numpy")
# For helpers that take arrays: a real call would pass each of them anew, at more cost than the work.
inlined = njit(cache=True, nogil=True, error_model="numpy", forceinline=True)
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
