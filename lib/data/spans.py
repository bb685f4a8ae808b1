"""Stretches of frames as int [stretches, 2]: start and exclusive stop."""

import numpy as np
from numpy.typing import ArrayLike


def no_spans() -> np.ndarray:
    return np.empty((0, 2), np.int64)


def merged(spans: ArrayLike, min_gap: int = 0) -> np.ndarray:
    """In order, without empty ones, and with those joined that lie fewer than `min_gap` frames apart.

    By default only spans that share a frame are joined, and neighbours that touch stay two.
    """
    rows = np.array(spans, np.int64).reshape(-1, 2)
    if len(rows) < 2:
        return rows if len(rows) and rows[0, 0] < rows[0, 1] else no_spans()
    rows = rows[rows[:, 0] < rows[:, 1]]
    edges = np.sort(rows, axis=0).ravel()
    is_kept = np.ones(len(edges), bool)
    is_kept[1:-1:2] = is_kept[2:-1:2] = edges[2:-1:2] - edges[1:-1:2] >= min_gap
    return edges[is_kept].reshape(-1, 2)


def runs(mask: np.ndarray) -> np.ndarray:
    """Where bool [frames] is true."""
    padded = np.zeros(len(mask) + 2, bool)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def as_mask(spans: ArrayLike, frames: int) -> np.ndarray:
    mask = np.zeros(frames, bool)
    for start, stop in np.reshape(spans, (-1, 2)).tolist():
        mask[start:stop] = True
    return mask


def within(spans: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """The parts of `spans` that lie inside `limits`."""
    spans, limits = merged(spans), merged(limits)
    if len(limits) == 1:  # as is usual, and several times as quick
        parts = np.minimum(np.maximum(spans, limits[0, 0]), limits[0, 1])
    else:
        # Each part starts where a span or a limit does, and belongs to the last of each kind to have started.
        starts = np.union1d(spans[:, 0], limits[:, 0])
        span_stops = np.append(0, spans[:, 1])[spans[:, 0].searchsorted(starts, side="right")]
        limit_stops = np.append(0, limits[:, 1])[limits[:, 0].searchsorted(starts, side="right")]
        parts = np.column_stack([starts, np.minimum(span_stops, limit_stops)])
    return parts[parts[:, 0] < parts[:, 1]]


def outside(spans: np.ndarray, holes: ArrayLike) -> np.ndarray:
    """The parts of `spans` that lie in none of `holes`."""
    if not len(holes := merged(holes)):
        return merged(spans)
    between = np.concatenate([[0], holes.ravel(), [spans.max(initial=0)]])
    return within(spans, between.reshape(-1, 2))


def frames_before(spans: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """For each of `frames`, how many earlier frames lie in `spans`, which must be in order and not overlap."""
    started = spans[:, 0].searchsorted(frames)
    whole = np.append(0, (spans[:, 1] - spans[:, 0]).cumsum())[started]
    return whole - np.maximum(np.append(0, spans[:, 1])[started] - frames, 0)


def total(spans: np.ndarray) -> int:
    return int((spans[:, 1] - spans[:, 0]).sum())
