"""Mend a tracker's output in place, and tell when an animal is there. Points are complex, in cm.

Identities that flicker are put in order, jumps are dropped, and short gaps are filled.
"""

from itertools import combinations, permutations

import numpy as np

from ..data.spans import merged, runs
from .kernels import inlined, kernel
from .plane import UNKNOWN, dot, known, length

ALL_ORDERS_UP_TO = 4  # animals; among more, only two at a time are taken to be swapped
# The costs of an order of animals are in body lengths.
MAX_MOVE = 1.0  # a longer move is no less likely, since it is a fault in any case
VANISHING = 0.25  # for an animal to vanish or to appear
SWITCHING = 0.1  # for a change of order, so that jitter between close animals changes nothing
DISAGREEING_PER_S = 0.3  # for each animal that is renamed, so that the tracker is believed in the long run

JITTER_S = 1 / 30  # a faster camera does not make a tracker's jitter smaller, so a frame counts as at least this long

NEIGHBOURHOOD_S = 2.0
MIN_SEEN_SHARE = 0.2  # of its points in the neighbourhood of a frame; fewer are strays, such as a reflection
MAX_LOST_S = 10.0  # trackers lose animals for several seconds in real fights
MIN_STAY_S = 2.0


def mend_identities(points: np.ndarray, fps: float, body_length: float) -> float:
    """Reorder the animals of [frames, animals, parts] to move least. Returns the share of frames that changed."""
    if points.shape[1] < 2 or not body_length > 0:
        return 0.0
    orders = _orders(points.shape[1])
    path = _shortest_path(points, orders, 1 / body_length, DISAGREEING_PER_S / fps)
    changed = np.flatnonzero(path)
    points[changed] = points[changed[:, None], orders[path[changed]]]
    return len(changed) / len(points)


def _orders(animals: int) -> np.ndarray:
    """[orders, animals]: the track that each animal is in. The first order is the tracker's."""
    if animals <= ALL_ORDERS_UP_TO:
        return np.array(list(permutations(range(animals))))
    swaps = [{}, *({a: b, b: a} for a, b in combinations(range(animals), 2))]
    return np.array([[swap.get(animal, animal) for animal in range(animals)] for swap in swaps])


@kernel
def _shortest_path(points: np.ndarray, orders: np.ndarray, scale: float, disagreeing: float) -> np.ndarray:
    """Each frame's order (Viterbi). The order may change only where a track comes nearer to another's last place."""
    frames, animals = points.shape[:2]
    renaming = (orders != np.arange(animals)).sum(axis=1) * disagreeing
    costs, moves = np.zeros(len(orders)), np.empty((animals, animals))
    turns, sources = [0], [np.zeros(len(orders), np.int16)]
    for frame in range(frames):
        if frame and _measure_moves(points, frame, scale, moves):
            costs, source = _cheapest(costs, moves, orders)
            turns.append(frame)
            sources.append(source)
        costs += renaming
    path, order, stop = np.empty(frames, np.int16), costs.argmin(), frames
    for i in range(len(turns) - 1, -1, -1):
        path[turns[i] : stop] = order
        order, stop = sources[i][order], turns[i]
    return path


@inlined
def _measure_moves(points: np.ndarray, frame: int, scale: float, moves: np.ndarray) -> bool:
    """Fill `moves` [track before, track now], and tell whether two tracks would move less if they changed places."""
    animals, parts = points.shape[1:]
    for a in range(animals):
        for b in range(animals):
            total, shared, were, are = 0.0, 0, False, False
            for part in range(parts):
                before, now = points[frame - 1, a, part], points[frame, b, part]
                were, are = were | known(before), are | known(now)
                move = length(now - before) * scale
                total += np.fmin(move, MAX_MOVE) * (move == move)
                shared += move == move
            moves[a, b] = total / shared if shared else VANISHING * (were or are)
    for a in range(animals):
        for b in range(animals):
            if moves[a, b] < min(moves[a, a], moves[b, b]) or moves[a, b] + moves[b, a] < moves[a, a] + moves[b, b]:
                return True
    return False


@kernel
def _cheapest(costs: np.ndarray, moves: np.ndarray, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least cost of being in each order after these moves, and the order that it comes from."""
    reached, sources = np.full(len(orders), np.inf), np.empty(len(orders), np.int16)
    for now in range(len(orders)):
        for before in range(len(orders)):
            cost = costs[before] + SWITCHING * (before != now)
            for animal in range(orders.shape[1]):
                cost += moves[orders[before, animal], orders[now, animal]]
            if cost < reached[now]:
                reached[now], sources[now] = cost, before
    return reached, sources


@kernel
def drop_jumps(points: np.ndarray, fps: float, max_speed_cm_s: float) -> None:
    """Of [frames, tracks], forget each point that could not have been reached from the last one kept."""
    last = np.full(points.shape[1], -1)
    for frame in range(len(points)):
        for track in range(points.shape[1]):
            if not known(points[frame, track]):
                continue
            reach_cm = max_speed_cm_s * max((frame - last[track]) / fps, JITTER_S)
            if last[track] >= 0 and length(points[frame, track] - points[last[track], track]) > reach_cm:
                points[frame, track] = UNKNOWN
            else:
                last[track] = frame


@kernel
def fill_gaps(points: np.ndarray, max_gap: int) -> None:
    """Fill gaps of fewer than `max_gap` frames by a cubic Hermite spline along the line between their ends.

    Staying on that line is the only way never to overshoot in x or y however the camera is turned.
    """
    last = np.full(points.shape[1], -1)
    for frame in range(len(points)):
        for track in range(points.shape[1]):
            if known(points[frame, track]):
                if last[track] >= 0 and 0 < frame - last[track] - 1 < max_gap:
                    _fill(points[:, track], last[track], frame)
                last[track] = frame


@kernel
def _fill(track: np.ndarray, before: int, after: int) -> None:
    span, chord = after - before, track[after] - track[before]
    entering = track[before] - track[before - 1] if before > 0 else UNKNOWN
    leaving = track[after + 1] - track[after] if after + 1 < len(track) else UNKNOWN
    first, second = _slope(entering * span, chord), _slope(leaving * span, chord)
    for frame in range(before + 1, after):
        t = (frame - before) / span
        track[frame] = track[before] + chord * (t * t * (3 - 2 * t) + t * (1 - t) * (first * (1 - t) - second * t))


@kernel
def _slope(velocity: complex, chord: complex) -> float:
    """Speed along the chord, in chords. Between 0 and 3 the spline is monotone (Fritsch and Carlson)."""
    if not known(velocity) or chord == 0:
        return 1.0
    return min(max(dot(velocity, chord) / dot(chord, chord), 0.0), 3.0)


def tracked_spans(seen: np.ndarray, fps: float) -> np.ndarray:
    """From bool [frames, body nodes] of one animal to the spans in which it is there.

    A span starts and ends with a clear sighting, and never goes without one for `MAX_LOST_S`. It also needs
    `MIN_SEEN_SHARE` as a whole: glimpses between long losses show too little of what the animal does.
    """
    frames, half = len(seen), round(NEIGHBOURHOOD_S * fps / 2)
    points = np.einsum("fn->f", seen.view(np.uint8))
    so_far = np.pad(np.cumsum(points, dtype=np.int64), (1, 0))
    so_far = np.pad(so_far, half, "reflect", reflect_type="odd")  # a neighbourhood is as long at the ends
    nearby = (so_far[2 * half + 1 :] - so_far[:frames]) / (2 * half + 1)
    sightings = runs((points > 0) & (nearby >= MIN_SEEN_SHARE * points.max(initial=0)))
    spans = merged(sightings, min_gap=round(MAX_LOST_S * fps))
    lengths = spans[:, 1] - spans[:, 0]
    seen_points = so_far[spans[:, 1] + half] - so_far[spans[:, 0] + half]
    is_seen_enough = seen_points >= MIN_SEEN_SHARE * points.max(initial=0) * lengths
    return spans[is_seen_enough & (lengths >= min(MIN_STAY_S * fps, frames / 2))]
