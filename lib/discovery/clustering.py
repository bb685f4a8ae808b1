"""PCA and K-means on clips. Points are [2, windows, values]: each window from A's view and from B's."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import euclidean_distances

EXPLAINED = 0.9
CLIPS_A_CLUSTER = 50
MIRRORED_ITERATIONS = 40


@dataclass(frozen=True)
class Projection:
    mean: np.ndarray  # [values]
    components: np.ndarray  # [values, components]

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return points @ self.components - self.mean @ self.components


def fit_projection(points: np.ndarray) -> Projection:
    """The fewest principal components that explain 90% of the variance, unwhitened."""
    rows = points.reshape(-1, points.shape[-1])
    mean = rows.mean(axis=0)
    centred = rows - mean
    variances, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64))
    count = np.searchsorted(np.cumsum(variances[::-1].clip(0)), EXPLAINED * variances.sum()) + 1
    return Projection(mean, directions[:, ::-1][:, :count].astype(np.float32))


def k_means(points: np.ndarray, clusters: int, restarts: int, seed: int) -> np.ndarray:
    """Centres [clusters, values]; fewer if there are under 50 clips for each."""
    rows = points.reshape(-1, points.shape[-1])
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
    mirror, centres = _match(nearest(points, centres), len(centres)), centres.copy()
    for _ in range(MIRRORED_ITERATIONS):
        from_a, from_b = _distances(points, centres)
        best = (from_a + from_b[:, mirror]).argmin(axis=1)
        for cluster in np.union1d(best, mirror[best]):
            members = np.concatenate([points[0, best == cluster], points[1, best == mirror[cluster]]])
            centres[cluster] = members.mean(axis=0)
    return centres


def _match(labels: np.ndarray, clusters: int) -> np.ndarray:
    """Give each cluster one mirror, taking the pairs that share the most windows first."""
    shared = np.bincount(labels[0] * clusters + labels[1], minlength=clusters**2).reshape(clusters, clusters)
    mirror = np.full(clusters, -1)
    for i, j in zip(*np.unravel_index(np.argsort(-(shared + shared.T), axis=None, kind="stable"), shared.shape)):
        if mirror[i] < 0 and mirror[j] < 0:
            mirror[i], mirror[j] = j, i
    return mirror


def _distances(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.stack([euclidean_distances(view, centres, squared=True) for view in points])
