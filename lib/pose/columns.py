"""The feature columns: their order, their names, and what mirroring, swapping roles and scaling do to each.

A row describes one (agent, target) pair at one step: first `NODE` for each node of both animals, then `ANIMAL` for
both, then `PAIR`, then rolling statistics, and last, if the settings ask for them, `SIGHTING` over each span.

Lengths are in body lengths, and whatever holds a length is stored as its signed square root. That spends resolution on
close and slow, and scaling a recording still just multiplies a column.
"""

import re
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ..data.recording import CENTER, GRAPH, NOSE, TAIL_BASE, TAIL_MIDPOINT

FIXED_POINT = 1024  # the cache holds int16: a feature times this
ROLES = ("agent", "target")


class Column(NamedTuple):
    name: str
    sized: bool = False  # holds a length, a speed or the like, so it grows with the animal
    odd: bool = False  # changes sign in a mirror


def _vector(name: str) -> list[Column]:
    return [Column(f"{name}_x", sized=True, odd=True), Column(f"{name}_y", sized=True)]


NODE = [
    *_vector("from_agent"),  # origin at the agent's centroid, its body axis along +y
    *_vector("from_target"),  # the same for the target, which makes swapping roles a permutation
    *_vector("velocity"),  # differentiated in the arena, then turned to the animal's own axis
    *_vector("acceleration"),
    *_vector("jerk"),
    Column(
        "speed", sized=True
    ),  # these two are means of per-frame sizes, so they keep motion that is faster than a step
    Column("shake", sized=True),
    Column("seen"),
    Column("unseen_for"),
    Column("virtual"),
    Column("present"),
]
POSTURE = [
    Column("length", sized=True),
    Column("width", sized=True),
    Column("bend_sin", odd=True),
    Column("bend_cos"),
    Column("length_change", sized=True),
    Column("bend_change", odd=True),
    Column("turn", odd=True),
    Column("turn_size"),
    *_vector("travel"),
    Column("nose_speed", sized=True),
    Column("center_speed", sized=True),
    Column("tail_speed", sized=True),
    Column("center_shake", sized=True),
    Column("nose_seen"),
    Column("center_seen"),
    Column("tail_seen"),
    Column("center_unseen_for"),
    Column("arena_wall", sized=True),
    Column("arena_corner", sized=True),
    Column("arena_nose_wall", sized=True),
    Column("is_present"),
]
TOWARDS = [
    Column("bearing_sin", odd=True),
    Column("bearing_cos"),
    Column("gaze_cos"),
    Column("heading_sin", odd=True),
    Column("approach", sized=True),
    Column("nose_gap", sized=True),
    *(Column(name, sized=True) for name in ("nose_to_neck", "nose_to_center", "nose_to_tail")),
    *(Column(name, sized=True) for name in ("neck_to_center", "neck_to_tail", "center_to_tail")),
]
ANIMAL = POSTURE + TOWARDS
PAIR = [
    *(Column(f"{node}_distance", sized=True) for node in ("nose", "neck", "center", "tail")),
    Column("gap", sized=True),
    Column("heading_cos"),
    Column("closing_speed", sized=True),
    Column("relative_speed", sized=True),
    Column("joint_speed", sized=True),
]
ROLLED = {"length", "turn_size", "nose_speed", "center_speed", "nose_seen", "center_seen", "tail_seen", "bearing_cos"}
ROLLED |= {"nose_gap", "center_distance", "gap", "heading_cos", "relative_speed"}
ROLLING = [("mean", 0.7), ("deviation", 0.7), ("mean", 2.0), ("deviation", 2.0), ("mean", 8.0), ("mean", 30.0)]


def _ends(name: str, sized: bool = True) -> list[Column]:
    return [Column(f"least_{name}", sized), Column(f"most_{name}", sized)]


SIGHTED = {"nose": NOSE, "center": CENTER, "tail": TAIL_BASE, "midtail": TAIL_MIDPOINT}
SIGHTING_LAGS_S = (0.03, 0.1, 0.27)  # a speed over a longer lag has less of the tracker's jitter
SIGHTING_SPANS_S = (0.0, 0.7, 2.0)  # 0 is the step itself
SIGHTING = [
    *(Column(f"speed_{lag:g}s", sized=True) for lag in SIGHTING_LAGS_S),
    *(column for lag in SIGHTING_LAGS_S for part in SIGHTED for column in _ends(f"{part}_speed_{lag:g}s")),
    *(Column(f"{part}_distance", sized=True) for part in SIGHTED),
    *(column for a, b in combinations(SIGHTED, 2) for column in _ends(f"{a}_to_own_{b}") + _ends(f"{a}_to_other_{b}")),
    Column("spread", sized=True),
    *map(Column, ("elongation", "front_cos", "front_sin", "rear_cos", "rear_sin")),
    *(column for part in SIGHTED for column in _ends(f"{part}_seen", sized=False)),
]


def _named(prefix: str, columns: list[Column]) -> list[Column]:
    return [column._replace(name=f"{prefix}.{column.name}") for column in columns]


_INSTANT = [
    *(column for role in ROLES for node in GRAPH for column in _named(f"{role}.{node}", NODE)),
    *(column for role in ROLES for column in _named(role, ANIMAL)),
    *_named("pair", PAIR),
]
ROLLED_INDEX = np.array([i for i, column in enumerate(_INSTANT) if column.name.split(".")[-1] in ROLLED])
_USUAL = _INSTANT + [
    column
    for kind, seconds in ROLLING
    for column in _named(f"{kind}_{seconds:g}s", [_INSTANT[i] for i in ROLLED_INDEX])
]
COLUMNS = _USUAL + [column for span in SIGHTING_SPANS_S for column in _named(f"sighted_{span:g}s", SIGHTING)]
NAMES = [column.name for column in COLUMNS]
GRAPH_NODES = len(ROLES) * len(GRAPH)
NODE_COLUMNS = GRAPH_NODES * len(NODE)


def column_count(sightings: bool) -> int:
    """Sightings come last, so a row without them is the start of `COLUMNS`."""
    return len(COLUMNS if sightings else _USUAL)


def _exchange(first: str, second: str) -> np.ndarray:
    other = {first: second, second: first}
    index = {name: i for i, name in enumerate(NAMES)}
    return np.array([index[re.sub(f"{first}|{second}", lambda word: other[word[0]], name)] for name in NAMES])


MIRROR = _exchange("left", "right")
MIRROR_SIGN = np.array([-1 if column.odd else 1 for column in COLUMNS], np.float32)
SWAP = _exchange("agent", "target")
SIZE_POWER = np.array([0.5 * column.sized for column in COLUMNS], np.float32)
