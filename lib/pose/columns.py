"""The feature columns: their names, and what mirroring, swapping roles and scaling do to each.

A row describes one (agent, target) pair at one step. A model names the columns that it takes (`Inputs`), so a new
column changes nothing for saved models. Lengths are in body lengths, and whatever holds a length is stored as its
signed square root. That spends resolution on close and slow, and scaling a recording still just multiplies a column.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from ..data.recording import CENTER, GRAPH, NOSE, TAIL_BASE, TAIL_MIDPOINT
from ..data.skeleton import mirrored_part

FIXED_POINT = 1024  # the cache holds int16: a feature times this
ROLES = ("agent", "target")

Point = tuple[str, str]  # a role and a node


class Column(NamedTuple):
    name: str
    sized: bool = False  # holds a length, a speed or the like, so it grows with the animal
    odd: bool = False  # changes sign in a mirror
    social: bool = False  # needs the target
    points: tuple[Point, ...] = ()  # is 0 without one of these
    optional: bool = False  # 0 is no value, but says that its point or landmark is not there


def _vector(name: str) -> list[Column]:
    return [Column(f"{name}_x", sized=True, odd=True), Column(f"{name}_y", sized=True)]


# A node's columns start with where it is as each role sees it: the origin at that animal's centroid, its axis along +y.
NODE_MOTION = [
    *_vector("velocity"),  # differentiated in the arena, then turned to the animal's own axis
    *_vector("acceleration"),
    *_vector("jerk"),
    Column("speed", sized=True),  # this and shake are means of per-frame sizes, so they keep the fastest motion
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


LANDMARK = [  # in cm, since an object does not grow with the animal
    Column("bearing_sin", odd=True),
    Column("bearing_cos"),
    Column("gaze_sin", odd=True),
    Column("gaze_cos"),
    Column("nose_approach"),
    Column("center_approach"),
    Column("nose_contact"),
    Column("neck_contact"),
]


def _named(prefix: str, columns: list[Column], social: bool = False, **facts: Any) -> list[Column]:
    return [c._replace(name=f"{prefix}.{c.name}", social=c.social or social, **facts) for c in columns]


def _places(role: str) -> list[Column]:
    return [column._replace(social=role == "target") for column in _vector(f"from_{role}")]


def node_columns(nodes: Sequence[str], roles: Sequence[str] = ROLES) -> list[Column]:
    channels = [*_places(roles[0]), *_places(roles[1]), *NODE_MOTION]
    return [
        column
        for role, node in product(roles, nodes)
        for column in _named(f"{role}.{node}", channels, role == "target", points=((role, node),), optional=True)
    ]


def animal_columns(roles: Sequence[str] = ROLES) -> list[Column]:
    """Those of each animal and of the pair, then their rolling statistics."""
    instant = [c for role in roles for c in _named(role, POSTURE, role == "target") + _named(role, TOWARDS, True)]
    instant += _named("pair", PAIR, True)
    rolled = [column for column in instant if column.name.split(".")[-1] in ROLLED]
    return instant + [column for kind, seconds in ROLLING for column in _named(f"{kind}_{seconds:g}s", rolled)]


def distance_columns(nodes: Sequence[str], roles: Sequence[str] = ROLES) -> list[Column]:
    """Between every two points, of one animal or of both: their distance, and their contact."""
    columns = []
    for ends in combinations(product(roles, nodes), 2):
        name = ".".join(word for point in sorted(ends) for word in point)
        social = any(role == "target" for role, _ in ends)
        columns.append(Column(f"distance.{name}", sized=True, social=social, points=ends, optional=True))
        columns.append(Column(f"contact.{name}", social=social, points=ends))
    return columns


def sighting_columns() -> list[Column]:
    midtail = (("agent", "tail_midpoint"),)
    own = [column._replace(points=midtail if "midtail" in column.name else ()) for column in SIGHTING]
    return [column for span in SIGHTING_SPANS_S for column in _named(f"sighted_{span:g}s", own, True)]


def landmark_columns(nodes: Sequence[str], landmarks: Sequence[str], roles: Sequence[str] = ROLES) -> list[Column]:
    columns = []
    for role, landmark in product(roles, landmarks):
        distances = [Column(f"{node}_distance", points=((role, node),)) for node in nodes]
        columns += _named(f"landmark.{role}.{landmark}", LANDMARK + distances, role == "target", optional=True)
    return columns


def column_groups(
    nodes: Sequence[str], landmarks: Sequence[str], roles: Sequence[str] = ROLES
) -> dict[str, list[Column]]:
    """Every column that can be had, by the group that is computed together, and in the order of its values."""
    return {
        "nodes": node_columns(nodes, roles),
        "animals": animal_columns(roles),
        "distances": distance_columns(nodes, roles),
        "sightings": sighting_columns(),
        "landmarks": landmark_columns(nodes, landmarks, roles),
    }


@dataclass(frozen=True)
class Inputs:
    """The columns that a network takes, by name."""

    graph: tuple[str, ...]  # for the GAT, node by node; a node's first two are its place, and its last is `present`
    flat: tuple[str, ...]  # straight into a step's token
    nodes: tuple[str, ...] = GRAPH  # and any further ones that the names speak of
    landmarks: tuple[str, ...] = ()
    mirror: bool = True  # if not, the mirrored views are the plain ones again

    @cached_property
    def groups(self) -> dict[str, list[Column]]:
        return column_groups(self.nodes, self.landmarks)

    @cached_property
    def known(self) -> dict[str, Column]:
        return {column.name: column for group in self.groups.values() for column in group}

    @cached_property
    def stored(self) -> dict[str, int]:
        """The place of each name in a row of features, which holds it once."""
        return {name: i for i, name in enumerate(dict.fromkeys(self.graph + self.flat))}

    @cached_property
    def columns(self) -> list[Column]:
        """In the order that the network takes them."""
        return [self.known[name] for name in self.graph + self.flat]

    @cached_property
    def points(self) -> list[Point]:
        """The nodes of the graph."""
        return list(dict.fromkeys(self.known[name].points[0] for name in self.graph))

    @cached_property
    def picks(self) -> dict[str, np.ndarray]:
        """For each group that is needed, [columns, 2]: a place among its values, and that in a stored row.

        They are unsigned, so a kernel need not look out for negative ones.
        """
        picks = {
            name: [(i, self.stored[column.name]) for i, column in enumerate(group) if column.name in self.stored]
            for name, group in self.groups.items()
        }
        return {name: np.array(places, np.uint32) for name, places in picks.items() if places}

    @cached_property
    def views(self) -> tuple[np.ndarray, np.ndarray]:
        """[4, `columns`] of stored places and of signs: the pair as it is, mirrored, with roles swapped, and both."""
        names = [column.name for group in self.groups.values() for column in group]
        places, signs = [], []
        for roles, is_mirrored in product((ROLES, ROLES[::-1]), (False, self.mirror)):
            nodes = [mirrored_part(node) if is_mirrored else node for node in self.nodes]
            groups = column_groups(nodes, self.landmarks, roles)
            source = dict(zip(names, (column.name for group in groups.values() for column in group)))
            places.append([self.stored.get(source[c.name], self.stored[c.name]) for c in self.columns])
            signs.append([-1 if column.odd and is_mirrored else 1 for column in self.columns])
        return np.array(places), np.array(signs, np.float32)

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Inputs":
        values: dict[str, Any] = {key: tuple(own) if isinstance(own, list) else own for key, own in stored.items()}
        return Inputs(**values)
