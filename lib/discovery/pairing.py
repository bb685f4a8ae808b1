"""The consistency screen. A window has two labels, one from each animal's view, and they should mirror each other.

Labels are int [2, windows]; DROPPED marks a clip without a class.
"""

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

DROPPED = -1
RELIABLE = 0.5


def partner_shares(labels: np.ndarray, classes: int) -> np.ndarray:
    """[classes, classes]: when one animal has the row's class, how often its partner has the column's."""
    a, b = labels[:, (labels != DROPPED).all(axis=0)]
    counts = np.bincount(a * classes + b, minlength=classes**2).reshape(classes, classes)
    counts = counts + counts.T
    return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)


def screen(labels: np.ndarray, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's class (or DROPPED), and each class's mirror.

    A cluster is linked to a partner that it has most of the time. Linked clusters become one mutual class if one of
    them is its own partner, and otherwise a reciprocal pair, with the two sides alternating along the links.
    """
    links = partner_shares(labels, clusters) > RELIABLE
    links |= links.T
    _, group_of = connected_components(links, directed=False)
    hops = shortest_path(links, directed=False, unweighted=True)
    class_of, mirror = np.full(clusters, DROPPED), list[int]()
    for group in np.unique(group_of[links.any(axis=1)]):
        members, first = np.flatnonzero(group_of == group), len(mirror)
        mutual = links[members, members].any()
        class_of[members] = first if mutual else first + hops[members[0], members] % 2
        mirror += [first] if mutual else [first + 1, first]
    return class_of, np.array(mirror, int)


def consistent(labels: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """bool [windows]: both clips have a class, and these mirror each other."""
    return (labels != DROPPED).all(axis=0) & (np.append(mirror, DROPPED)[labels[0]] == labels[1])
