"""Counts over the frame labels of whole recordings, which add up from pair to pair."""

from dataclasses import dataclass, fields

import numpy as np

from .measures import cross_table
from .model import APART, UNKNOWN
from .scored import NOT_SCORED


def label_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The value, start and exclusive stop of each run of one label."""
    starts = np.flatnonzero(np.diff(labels, prepend=labels[:1] - 1))
    return labels[starts], starts, np.append(starts[1:], len(labels))


def mirrored(cluster: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """bool [frames], from frame labels [2, frames]: both animals have a class, and these mirror each other."""
    return (cluster[0] > APART) & (mirror[(cluster[0] - 1).clip(0)] + 1 == cluster[1])


@dataclass(frozen=True)
class ClassCounts:
    """Classes count from 0 here. Each animal of a pair counts on its own."""

    seconds: np.ndarray  # [classes]
    bouts: np.ndarray  # [classes]
    transitions: np.ndarray  # [classes, classes]: a bout of the row's class directly followed by one of the column's
    partners: np.ndarray  # [classes, classes]: frames, by the animal's class and its partner's
    actions: np.ndarray  # [classes, human labels]: frames
    frames: np.ndarray  # [4]: all frames, those that are unknown, those that are close, and those with a class

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        return ClassCounts(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


def count_classes(
    cluster: np.ndarray, close: np.ndarray, actions: np.ndarray, fps: float, shape: tuple[int, int]
) -> ClassCounts:
    """Of one pair. `cluster` and `actions` are [2, frames], and `shape` counts the classes and the human labels."""
    classes, square = shape[0], (shape[0], shape[0])
    has_class = cluster > APART
    scored = has_class & (actions != NOT_SCORED)
    order = label_runs(np.concatenate([cluster[0], [APART], cluster[1]]))[0] - 1
    adjacent = (order[:-1] >= 0) & (order[1:] >= 0)
    return ClassCounts(
        seconds=np.bincount(cluster[has_class] - 1, minlength=classes) / fps,
        bouts=np.bincount(order[order >= 0], minlength=classes),
        transitions=cross_table(order[:-1][adjacent], order[1:][adjacent], square),
        partners=cross_table(cluster[has_class] - 1, cluster[::-1][has_class] - 1, square),
        actions=cross_table(cluster[scored] - 1, actions[scored], shape),
        frames=np.array([cluster.size, (cluster == UNKNOWN).sum(), 2 * close.sum(), has_class.sum()]),
    )
