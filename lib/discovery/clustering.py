"""From clips to classes: PCA, K-means, and the screen that keeps the clusters on which both animals' views agree.

Points are [2, windows, values] and labels int [2, windows]: each window from A's view and from B's.
"""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances

EXPLAINED = 0.9
PROJECTION_SAMPLE = 5000  # windows
CLIPS_A_CLUSTER = 50
MIRRORED_ITERATIONS = 40
RELIABLE = 0.5  # the share of its windows in which a cluster must have one partner
DROPPED = -1  # the label of a clip without a class


def fit_projection(points: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The projection onto the fewest principal components that explain 90% of the variance, unwhitened."""
    with np.errstate(invalid="ignore"):  # animals that never move give no variance to share out
        pca = PCA(EXPLAINED, svd_solver="covariance_eigh").fit(np.concatenate(points))
    return lambda points: np.stack([pca.transform(view) for view in points])


def k_means(points: np.ndarray, clusters: int, restarts: int, seed: int) -> np.ndarray:
    """Centres [clusters, values]; fewer if there are under 50 clips for each."""
    rows = np.concatenate(points)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # animals that never move
        model = KMeans(min(clusters, len(rows) // CLIPS_A_CLUSTER), n_init=restarts, random_state=seed)
        return model.fit(rows).cluster_centers_


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Labels [2, windows], each clip on its own."""
    return _distances(points, centres).argmin(axis=-1)


def mirrored_centres(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Move K-means centres until each has a mirror image, itself or another.

    Plain K-means cuts the two views of a behaviour in different places, and the screen must then merge or drop the
    pieces. Here a window goes as a whole to the centre and mirror that suit its two clips best.
    """
    mirror = _match(nearest(points, centres), len(centres))
    centres = centres.copy()
    for _ in range(MIRRORED_ITERATIONS):
        from_a, from_b = _distances(points, centres)
        best = (from_a + from_b[:, mirror]).argmin(axis=1)
        for cluster in np.union1d(best, mirror[best]):
            members = np.concatenate([points[0, best == cluster], points[1, best == mirror[cluster]]])
            centres[cluster] = members.mean(axis=0)
    return centres


def _match(labels: np.ndarray, clusters: int) -> np.ndarray:
    """Give each cluster one mirror, taking the pairs that share the most windows first."""
    shared = _shared_windows(labels, clusters)
    mirror = np.full(clusters, -1)
    for i, j in zip(*np.unravel_index(np.argsort(-shared, axis=None, kind="stable"), shared.shape)):
        if mirror[i] < 0 and mirror[j] < 0:
            mirror[i], mirror[j] = j, i
    return mirror


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.stack([euclidean_distances(view, centres, squared=True) for view in points])


def cross_table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(rows.astype(int) * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def _shared_windows(labels: np.ndarray, clusters: int) -> np.ndarray:
    """[clusters, clusters]: the windows in which one animal has the row's cluster and the other the column's."""
    counts = cross_table(labels[0], labels[1], (clusters, clusters))
    return counts + counts.T


def screen(labels: np.ndarray, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cluster's class (or DROPPED), and each class's mirror.

    A cluster is linked to a partner that it has most of the time. Linked clusters become one mutual class if one of
    them is its own partner, and otherwise a reciprocal pair, with the two sides alternating along the links.
    """
    shared = _shared_windows(labels, clusters)
    links = shared > RELIABLE * shared.sum(axis=1, keepdims=True)
    links |= links.T
    _, group_of = connected_components(links, directed=False)
    hops = shortest_path(links, directed=False, unweighted=True)
    class_of = np.full(clusters, DROPPED)
    mirror: list[int] = []
    for group in np.unique(group_of[links.any(axis=1)]):
        members = np.flatnonzero(group_of == group)
        first = len(mirror)
        mutual = links[members, members].any()
        class_of[members] = first if mutual else first + hops[members[0], members] % 2
        mirror += [first] if mutual else [first + 1, first]
    return class_of, np.array(mirror, int)


def consistent(labels: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    """bool [windows]: both clips have a class, and these mirror each other."""
    return (labels != DROPPED).all(axis=0) & (np.append(mirror, DROPPED)[labels[0]] == labels[1])
