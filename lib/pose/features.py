"""Egocentric features of a pair of animals, a row a step. Each group of `columns.py` has its function here."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..config import Settings
from ..data.recording import BODY_NODES, CENTER, NECK, NOSE, SIDE_LEFT, SIDE_RIGHT, TAIL_BASE, Recording
from ..data.video import Landmark, Pair
from .columns import ANIMAL, FIXED_POINT, LANDMARK, PAIR, POSTURE, ROLES, ROLLED, ROLLING, Inputs
from .kernels import inlined, kernel
from .motion import Mapper, Motion, half_span, measure_motion
from .plane import UNKNOWN, direction, distance_to, dot, known, length, middle_of
from .sightings import sighting_features

STRETCH = 8192  # steps computed at a time, which bounds memory on long videos
ABSENT = -1
LANDMARK_UNIT_CM = 8.0  # about a mouse, which gives these columns the size of the others
ANIMAL_WIDTH, POSTURE_WIDTH = len(ANIMAL), len(POSTURE)


class Features:
    """One recording's features at one rate: those that `inputs` names, for any pair and any stretch of steps."""

    def __init__(
        self, recording: Recording, inputs: Inputs, settings: Settings, steps: int | None = None, each: Mapper = map
    ) -> None:
        self.recording, self.inputs = recording, inputs
        self.is_egocentric = settings.view == "egocentric"
        self.motion = measure_motion(recording, settings.rate, inputs, steps, each)
        self.steps: int = self.motion.axis.shape[1]

    def rows(self, pair: Pair, start: int, stop: int) -> np.ndarray:
        """int16 [stop - start, `inputs.stored`] in fixed point, for the animals at these two positions.

        For an action on oneself, the second animal is whichever is nearest, or absent.
        """
        context = max(half_span(seconds, self.motion.rate) for _, seconds in ROLLING)
        first, last = max(start - context, 0), min(stop + context, self.steps)
        partners = _partners(self.motion, *pair, first, last)
        stored = np.empty((stop - start, len(self.inputs.stored)), np.int16)
        groups = {
            "nodes": self._nodes,
            "animals": self._animals,
            "distances": self._distances,
            "sightings": self._sightings,
            "landmarks": self._landmarks,
        }
        for group, picks in self.inputs.picks.items():
            values = groups[group](pair[0], partners, first)
            _store(values[start - first : stop - first], picks, stored)
        return stored

    def stretches(self, pair: Pair) -> Iterator[np.ndarray]:
        for start in range(0, self.steps, STRETCH):
            yield self.rows(pair, start, min(start + STRETCH, self.steps))

    def _zeros(self, group: str, steps: int) -> np.ndarray:
        """Whatever needs an absent animal, node or landmark stays 0."""
        return np.zeros((steps, len(self.inputs.groups[group])), np.float32)

    def _nodes(self, agent: int, partners: np.ndarray, first: int) -> np.ndarray:
        rows = self._zeros("nodes", len(partners))
        wanted = np.isin(self.inputs.nodes, [node for _, node in self.inputs.points])
        _write_nodes(self.motion, agent, partners, first, self.is_egocentric, wanted, rows)
        return rows

    def _animals(self, agent: int, partners: np.ndarray, first: int) -> np.ndarray:
        rows = self._zeros("animals", len(partners))
        _write_animals(self.motion, agent, partners, first, self.is_egocentric, rows)
        instant = self.inputs.groups["animals"][: 2 * len(ANIMAL) + len(PAIR)]
        rolled = np.flatnonzero([column.name.split(".")[-1] in ROLLED for column in instant])
        halves = np.array([half_span(seconds, self.motion.rate) for _, seconds in ROLLING])
        _write_rolling(rows, rolled, halves, np.array([kind == "deviation" for kind, _ in ROLLING]), len(instant))
        return rows

    def _distances(self, agent: int, partners: np.ndarray, first: int) -> np.ndarray:
        rows = self._zeros("distances", len(partners))
        wanted = self.inputs.picks["distances"][:, 0].copy()
        ends = np.column_stack(np.triu_indices(2 * len(self.inputs.nodes), 1))
        _write_distances(self.motion, agent, partners, first, wanted, ends, rows)
        return rows

    def _sightings(self, agent: int, partners: np.ndarray, first: int) -> np.ndarray:
        sighted = self.motion.sighted[:, :, first : first + len(partners)]
        points = np.full((2, *sighted.shape[1:]), UNKNOWN)
        points[0] = sighted[agent]
        for partner, own in enumerate(sighted):
            np.copyto(points[1], own, where=(partners == partner)[:, None])
        return sighting_features(points, self.motion.rate)

    def _landmarks(self, agent: int, partners: np.ndarray, first: int) -> np.ndarray:
        m, steps = self.motion, np.arange(first, first + len(partners))
        rows = np.zeros(
            (len(steps), len(ROLES), len(self.inputs.landmarks), len(LANDMARK) + len(self.inputs.nodes)), np.float32
        )
        for role, animal in enumerate([np.full_like(partners, agent), partners]):
            here = (animal != ABSENT) & m.present[animal, steps, CENTER]
            position, velocity = (
                a[animal, steps][here] * self.recording.body_length_cm for a in (m.position, m.velocity)
            )
            for landmark in self.recording.landmarks:
                if landmark.name in self.inputs.landmarks:
                    values = _near_landmark(landmark, position, velocity, m.axis[animal, steps][here])
                    values[:, len(LANDMARK) :] *= m.present[animal, steps][here]
                    rows[here, role, self.inputs.landmarks.index(landmark.name)] = values
        return rows.reshape(len(steps), -1)


def _near_landmark(landmark: Landmark, position: np.ndarray, velocity: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """`columns.LANDMARK` and each node's distance, from one animal's nodes [steps, nodes] in cm."""

    def root(cm: np.ndarray) -> np.ndarray:
        return np.copysign(np.sqrt(np.abs(cm) / LANDMARK_UNIT_CM), cm)

    def unit(vectors: np.ndarray) -> np.ndarray:
        return vectors / np.abs(vectors).clip(min=1e-3)

    distances = distance_to(landmark, position)
    towards = unit(middle_of(landmark) - position[:, [NOSE, CENTER]])
    bearing = towards[:, 1] * axis.conj()
    gaze = towards[:, 0] * unit(position[:, NOSE] - position[:, NECK]).conj()
    approach = (velocity[:, [NOSE, CENTER]] * towards.conj()).real
    reach_cm = 2 * LANDMARK_UNIT_CM  # a point stands for an object of some size
    contact = _contact(distances[:, [NOSE, NECK]].clip(min=0) / reach_cm)
    angles = bearing.imag, bearing.real, gaze.imag, gaze.real
    return np.column_stack([*angles, root(approach), contact, root(distances)])


def _partners(m: Motion, agent: int, target: int, first: int, last: int) -> np.ndarray:
    """The second animal at each step."""
    distance = np.abs(m.centroid[:, first:last] - m.centroid[agent, first:last])
    animals = np.arange(len(distance))[:, None]
    eligible = m.present[:, first:last, CENTER] & (animals != agent if agent == target else animals == target)
    return np.where(eligible.any(axis=0), np.where(eligible, distance, np.inf).argmin(axis=0), ABSENT)


@inlined
def _animals_at(m: Motion, agent: int, partner: int, t: int) -> tuple[int, int]:
    return agent if m.present[agent, t, CENTER] else ABSENT, partner


@kernel
def _write_nodes(
    m: Motion, agent: int, partners: np.ndarray, first: int, egocentric: bool, wanted: np.ndarray, rows: np.ndarray
) -> None:
    nodes = len(wanted)
    width = rows.shape[1] // (2 * nodes)
    for i, partner in enumerate(partners):
        t, row = first + i, rows[i]
        animals = _animals_at(m, agent, partner, t)
        views = _view(m, animals[0], t, egocentric), _view(m, animals[1], t, egocentric)
        for role, own in enumerate(animals):
            for node in range(nodes):
                if own != ABSENT and wanted[node] and m.present[own, t, node]:
                    _put(row, (role * nodes + node) * width, _node(m, own, t, node, views, views[role][1]))


@kernel
def _write_animals(m: Motion, agent: int, partners: np.ndarray, first: int, egocentric: bool, rows: np.ndarray) -> None:
    for i, partner in enumerate(partners):
        t, row = first + i, rows[i]
        animals = _animals_at(m, agent, partner, t)
        for role, own in enumerate(animals):
            if own == ABSENT:
                continue
            _put(row, role * ANIMAL_WIDTH, _posture(m, own, t, _view(m, own, t, egocentric)[1]))
            if animals[1 - role] != ABSENT:
                _put(row, role * ANIMAL_WIDTH + POSTURE_WIDTH, _towards(m, own, animals[1 - role], t))
        if animals[0] != ABSENT and partner != ABSENT:
            _put(row, 2 * ANIMAL_WIDTH, _pair(m, agent, partner, t))


@kernel
def _write_distances(
    m: Motion, agent: int, partners: np.ndarray, first: int, wanted: np.ndarray, ends: np.ndarray, rows: np.ndarray
) -> None:
    """`ends` has the two points of each distance and contact, counted through the agent's nodes, then the target's."""
    nodes = m.position.shape[2]
    points = np.empty(2 * nodes, np.complex64)
    for i, partner in enumerate(partners):
        t = first + i
        for role, own in enumerate(_animals_at(m, agent, partner, t)):
            for node in range(nodes):
                is_present = own != ABSENT and m.present[own, t, node]
                points[role * nodes + node] = m.position[own, t, node] if is_present else UNKNOWN
        for column in wanted:
            between = points[ends[column // 2, 0]] - points[ends[column // 2, 1]]
            if known(between):
                rows[i, column] = _contact(length(between)) if column % 2 else math.sqrt(length(between))


@kernel
def _contact(body_lengths: Any) -> Any:
    """Fades within half a body, so that all its range goes to what touches what."""
    return 3 * np.exp(-4 * body_lengths)


@inlined
def _put(row: np.ndarray, at: int, values: tuple[float, ...]) -> None:
    for k, value in enumerate(values):
        row[at + k] = value


@inlined
def _view(m: Motion, animal: int, t: int, egocentric: bool) -> tuple[complex, complex]:
    """An animal's frame of reference: the origin, and the rotation that puts its axis along +y."""
    if animal == ABSENT:
        return 0j, 0j
    if egocentric:
        return complex(m.centroid[animal, t]), m.axis[animal, t].conjugate() * 1j
    return complex(m.arena[0] + m.arena[2], m.arena[1] + m.arena[3]) * 0.5, 1 + 0j


@kernel
def _root(value: float) -> float:
    return np.float64(math.copysign(math.sqrt(abs(value)), value))


@kernel
def _root_vector(z: complex) -> tuple[float, float]:
    shrink = 1 / math.sqrt(length(z) + 1e-12)
    return z.real * shrink, z.imag * shrink


@inlined
def _node(m: Motion, a: int, t: int, n: int, views: tuple, rotation: complex) -> tuple[float, ...]:
    """One node of `columns.node_columns`. Acceleration and jerk are per step, to be the size of a velocity."""
    point, now = m.position[a, t, n], m.velocity[a, t, n]
    before, after = m.velocity[a, max(t - 1, 0), n], m.velocity[a, min(t + 1, m.axis.shape[1] - 1), n]
    return (
        *_root_vector((point - views[0][0]) * views[0][1]),
        *_root_vector((point - views[1][0]) * views[1][1]),
        *_root_vector(now * rotation),
        *_root_vector((after - before) * rotation * 0.5),
        *_root_vector((after - now - now + before) * rotation),
        _root(m.speed[a, t, n]),
        _root(m.shake[a, t, n]),
        np.float64(m.seen[a, t, n]),
        _root(m.unseen_for[a, t, n]),
        np.float64(m.virtual[n]),
        1.0,
    )


@inlined
def _shape(m: Motion, a: int, t: int) -> tuple[float, complex]:
    """Body length, and the bend at the neck as a unit vector."""
    nose, neck, tail = m.position[a, t, NOSE], m.position[a, t, NECK], m.position[a, t, TAIL_BASE]
    return length(nose - tail), direction(nose - neck) * direction(neck - tail).conjugate()


@kernel
def _walls(arena: tuple[float, ...], point: complex) -> tuple[float, float]:
    return min(point.real - arena[0], arena[2] - point.real), min(point.imag - arena[1], arena[3] - point.imag)


@inlined
def _posture(m: Motion, a: int, t: int, rotation: complex) -> tuple[float, ...]:
    """`columns.POSTURE`."""
    earlier = t - 1 if t > 0 and m.present[a, t - 1, CENTER] else t
    (size, bend), (earlier_size, earlier_bend) = _shape(m, a, t), _shape(m, a, earlier)
    turn = (m.axis[a, t] * m.axis[a, earlier].conjugate()).imag * m.rate
    walls = _walls(m.arena, m.centroid[a, t])
    return (
        _root(size),
        _root(length(m.position[a, t, SIDE_LEFT] - m.position[a, t, SIDE_RIGHT])),
        bend.imag,
        bend.real,
        _root((size - earlier_size) * m.rate),
        (bend * earlier_bend.conjugate()).imag,
        _root(turn),
        _root(length(m.axis[a, t] - m.axis[a, earlier]) * m.rate),
        *_root_vector(m.velocity[a, t, CENTER] * rotation),
        _root(m.speed[a, t, NOSE]),
        _root(m.speed[a, t, CENTER]),
        _root(m.speed[a, t, TAIL_BASE]),
        _root(m.shake[a, t, CENTER]),
        np.float64(m.seen[a, t, NOSE]),
        np.float64(m.seen[a, t, CENTER]),
        np.float64(m.seen[a, t, TAIL_BASE]),
        _root(m.unseen_for[a, t, CENTER]),
        _root(min(walls)),
        _root(max(walls)),
        _root(min(_walls(m.arena, m.position[a, t, NOSE]))),
        1.0,
    )


@inlined
def _distance(m: Motion, t: int, a: int, node: int, b: int, other_node: int) -> float:
    return _root(length(m.position[a, t, node] - m.position[b, t, other_node]))


@inlined
def _gap(m: Motion, t: int, point: complex, b: int) -> float:
    """The distance from a point to the nearest node of an animal's body."""
    nearest = np.inf
    for node in BODY_NODES:
        nearest = min(nearest, dot(point - m.position[b, t, node], point - m.position[b, t, node]))
    return math.sqrt(nearest)


@inlined
def _towards(m: Motion, a: int, b: int, t: int) -> tuple[float, ...]:
    """`columns.TOWARDS`: animal a, as it stands to animal b."""
    nose, to_other = m.position[a, t, NOSE], direction(m.centroid[b, t] - m.centroid[a, t])
    bearing = to_other * m.axis[a, t].conjugate()
    return (
        bearing.imag,
        bearing.real,
        dot(direction(nose - m.position[a, t, NECK]), direction(m.centroid[b, t] - nose)),
        np.float64((m.axis[b, t] * m.axis[a, t].conjugate()).imag),
        _root(dot(m.velocity[a, t, CENTER], to_other)),
        _root(_gap(m, t, nose, b)),
        _distance(m, t, a, NOSE, b, NECK),
        _distance(m, t, a, NOSE, b, CENTER),
        _distance(m, t, a, NOSE, b, TAIL_BASE),
        _distance(m, t, a, NECK, b, CENTER),
        _distance(m, t, a, NECK, b, TAIL_BASE),
        _distance(m, t, a, CENTER, b, TAIL_BASE),
    )


@inlined
def _pair(m: Motion, a: int, b: int, t: int) -> tuple[float, ...]:
    """`columns.PAIR`: what is the same from either side."""
    own, other = m.velocity[a, t, CENTER], m.velocity[b, t, CENTER]
    gap = np.inf
    for node in BODY_NODES:
        gap = min(gap, _gap(m, t, m.position[a, t, node], b))
    return (
        _distance(m, t, a, NOSE, b, NOSE),
        _distance(m, t, a, NECK, b, NECK),
        _distance(m, t, a, CENTER, b, CENTER),
        _distance(m, t, a, TAIL_BASE, b, TAIL_BASE),
        _root(gap),
        np.float64(dot(m.axis[a, t], m.axis[b, t])),
        _root(dot(own - other, direction(m.centroid[b, t] - m.centroid[a, t]))),
        _root(length(own - other)),
        _root(length(own + other) * 0.5),
    )


@kernel
def _write_rolling(rows: np.ndarray, index: np.ndarray, halves: np.ndarray, deviation: np.ndarray, at: int) -> None:
    """Centred means or deviations of the columns `index`, over 2 x half + 1 steps, written from column `at` on."""
    sums = np.zeros((len(rows) + 1, 2, len(index)))
    for t in range(len(rows)):
        for k, column in enumerate(index):
            value: float = np.float64(rows[t, column])
            sums[t + 1, 0, k], sums[t + 1, 1, k] = sums[t, 0, k] + value, sums[t, 1, k] + value * value
    for t in range(len(rows)):
        for w, half in enumerate(halves):
            first, last = max(t - half, 0), min(t + half + 1, len(rows))
            share, out = 1 / (last - first), rows[t, at + w * len(index) :]
            for k in range(len(index)):
                value = (sums[last, 0, k] - sums[first, 0, k]) * share
                if deviation[w]:
                    value = math.sqrt(max((sums[last, 1, k] - sums[first, 1, k]) * share - value * value, 0.0))
                out[k] = value


@kernel
def _store(values: np.ndarray, picks: np.ndarray, stored: np.ndarray) -> None:
    """Neighbours mostly stay neighbours, and are copied together."""
    is_first = np.ones(len(picks) + 1, np.bool_)
    is_first[1:-1] = (picks[1:, 0] != picks[:-1, 0] + 1) | (picks[1:, 1] != picks[:-1, 1] + 1)
    edges = np.flatnonzero(is_first).astype(np.uint64)
    for t in range(len(values)):
        for run in range(len(edges) - 1):
            source, place = picks[edges[run], 0], picks[edges[run], 1]
            for k in range(edges[run + 1] - edges[run]):
                value = np.rint(values[t, source + k] * np.float32(FIXED_POINT))
                stored[t, place + k] = min(max(value, np.float32(-32767)), np.float32(32767))
