"""Mend identities that flicker between animals, as the shortest path through the orders that they could be in."""

from itertools import combinations, permutations

import numpy as np

from .plane import kernel, known, length

ALL_ORDERS_UP_TO = 4  # animals; among more, only two at a time are taken to be swapped
# Costs are in body lengths.
MAX_MOVE = 1.0  # a longer move is no less likely, since it is a fault in any case
VANISHING = 0.25  # for an animal to vanish or to appear
SWITCHING = 0.1  # for a change of order, so that jitter between close animals changes nothing
DISAGREEING_PER_S = 0.3  # for each animal that is renamed, so that the tracker is believed in the long run


def mend_identities(points: np.ndarray, fps: float, body_length: float) -> float:
    """Reorder the animals of complex [frames, animals, parts] in place. Returns the share of frames that changed."""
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


@kernel
def _measure_moves(points: np.ndarray, frame: int, scale: float, moves: np.ndarray) -> bool:
    """Fill `moves` [track before, track now], and tell whether two tracks would move less if they changed places."""
    animals, parts = points.shape[1:]
    for a in range(animals):
        for b in range(animals):
            total, shared, were, are = 0.0, 0, False, False
            for part in range(parts):
                before, now = points[frame - 1, a, part], points[frame, b, part]
                were, are = were or known(before), are or known(now)
                if known(before) and known(now):
                    total += min(length(now - before) * scale, MAX_MOVE)
                    shared += 1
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
