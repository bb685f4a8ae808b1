"""Stretches of frames as int [stretches, 2]: start and exclusive stop."""

import numpy as np
from numpy.typing import ArrayLike


def no_spans() -> np.ndarray:
    return np.empty((0, 2), np.int64)


def merged(spans: ArrayLike) -> np.ndarray:
    """In order, without empty ones, and with those that share a frame joined. Neighbours that only touch stay two."""
    rows = np.array(spans, np.int64).reshape(-1, 2)
    rows = rows[rows[:, 0] < rows[:, 1]]
    if len(rows) < 2:
        return rows
    starts, stops = np.sort(rows, axis=0).T
    is_first = np.append(True, starts[1:] >= stops[:-1])
    return np.stack([starts[is_first], stops[np.roll(is_first, -1)]], axis=1)


def runs(mask: np.ndarray) -> np.ndarray:
    """Where bool [frames] is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def as_mask(spans: ArrayLike, frames: int) -> np.ndarray:
    mask = np.zeros(frames, bool)
    for start, stop in np.reshape(spans, (-1, 2)).tolist():
        mask[start:stop] = True
    return mask


def within(spans: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The parts of `spans` that lie inside `limits`."""
    return merged(spans[:, None].clip(limits[:, :1], limits[:, 1:]))


def frames_in_bins(spans: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many frames of `spans` lie between each edge and the next."""
    return np.diff(spans[..., None].clip(edges[:-1], edges[1:]), axis=1).sum(axis=(0, 1))


def total(spans: np.ndarray) -> int:
    return int(np.diff(spans).sum())
