"""Egocentric features of a pair of animals, a row a step, in the order of `columns.py`."""

import math
from collections.abc import Iterator

import numpy as np

from ..config import Settings
from ..data.recording import CENTER, NECK, NOSE, SIDE_LEFT, SIDE_RIGHT, TAIL_BASE, TAIL_TIP
from ..data.video import Pair
from .columns import ANIMAL, FIXED_POINT, NODE, NODE_COLUMNS, PAIR, POSTURE, ROLLED_INDEX, ROLLING, column_count
from .motion import Motion, half_span
from .plane import UNKNOWN, direction, dot, inlined, kernel, length
from .sightings import sighting_features

STRETCH = 8192  # steps computed at a time, which bounds memory on long videos
ABSENT = -1


def pair_features(m: Motion, pair: Pair, start: int, stop: int, settings: Settings) -> np.ndarray:
    """float32 [stop - start, columns] for the animals at these two positions of `m`.

    For an action on oneself, the second animal is whichever is nearest, or absent.
    """
    halves = np.array([half_span(seconds, m.rate) for _, seconds in ROLLING])
    first, last = max(start - halves.max(), 0), min(stop + halves.max(), m.axis.shape[1])
    rows = np.zeros((last - first, column_count(settings.sightings)), np.float32)
    partners, widths = _partners(m, *pair, first, last), (len(NODE), NODE_COLUMNS, len(ANIMAL), len(POSTURE))
    _write_instants(m, partners, pair[0], first, settings.view == "egocentric", widths, rows)
    deviation = np.array([kind == "deviation" for kind, _ in ROLLING])
    _write_rolling(rows, ROLLED_INDEX, halves, deviation, NODE_COLUMNS + 2 * len(ANIMAL) + len(PAIR))
    if settings.sightings:
        others = m.sighted[partners, :, np.arange(first, last)].swapaxes(0, 1)
        others[:, partners == ABSENT] = UNKNOWN
        points = np.stack([m.sighted[pair[0], :, first:last], others])
        rows[:, column_count(sightings=False) :] = sighting_features(points, m.rate)
    return rows[start - first : stop - first]


def stored_features(m: Motion, pair: Pair, start: int, stop: int, settings: Settings) -> np.ndarray:
    """`pair_features` as the network takes them, from the cache or fresh: int16 fixed point."""
    return _to_fixed_point(pair_features(m, pair, start, stop, settings), FIXED_POINT)


def stretches(m: Motion, pair: Pair, settings: Settings) -> Iterator[np.ndarray]:
    """All of a pair's `stored_features`, a stretch at a time."""
    steps = m.axis.shape[1]
    for start in range(0, steps, STRETCH):
        yield stored_features(m, pair, start, min(start + STRETCH, steps), settings)


def _partners(m: Motion, agent: int, target: int, first: int, last: int) -> np.ndarray:
    """The second animal at each step."""
    distance = np.abs(m.centroid[:, first:last] - m.centroid[agent, first:last])
    animals = np.arange(len(distance))[:, None]
    eligible = m.present[:, first:last, CENTER] & (animals != agent if agent == target else animals == target)
    return np.where(eligible.any(axis=0), np.where(eligible, distance, np.inf).argmin(axis=0), ABSENT)


@kernel
def _write_instants(
    m: Motion, partners: np.ndarray, agent: int, first: int, egocentric: bool, widths: tuple[int, ...], rows: np.ndarray
) -> None:
    """Whatever needs an absent animal stays 0."""
    node_width, node_columns, animal_width, posture_width = widths
    nodes = m.position.shape[2]
    for i, partner in enumerate(partners):
        t, row = first + i, rows[i]
        animals = (agent if m.present[agent, t, CENTER] else ABSENT, partner)
        views = _view(m, animals[0], t, egocentric), _view(m, animals[1], t, egocentric)
        for role in range(2):
            own, other = animals[role], animals[1 - role]
            if own == ABSENT:
                continue
            for node in range(nodes):
                if m.present[own, t, node]:
                    _put(row, (role * nodes + node) * node_width, _node(m, own, t, node, views, views[role][1]))
            _put(row, node_columns + role * animal_width, _posture(m, own, t, views[role][1]))
            if other != ABSENT:
                _put(row, node_columns + role * animal_width + posture_width, _towards(m, own, other, t))
        if animals[0] != ABSENT and partner != ABSENT:
            _put(row, node_columns + 2 * animal_width, _pair(m, agent, partner, t))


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
    """`columns.NODE`. Acceleration and jerk are per step, which keeps them the size of a velocity."""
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
    for node in range(TAIL_TIP):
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
    for node in range(TAIL_TIP):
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
def _to_fixed_point(rows: np.ndarray, one: int) -> np.ndarray:
    values, stored = rows.reshape(-1), np.empty(rows.size, np.int16)
    for i in range(len(values)):
        stored[i] = min(max(np.rint(values[i] * np.float32(one)), np.float32(-32767)), np.float32(32767))
    return stored.reshape(rows.shape)
