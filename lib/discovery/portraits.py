"""What each class looks like: its feature profile, its typical clips, and its place on a map of all clips."""

import warnings

import numpy as np
from sklearn.neighbors import NearestNeighbors

from .features import NAMES, role_swap
from .sample import Sample

EXAMPLES = 6
MAP_WINDOWS = 3000  # two clips each
MAP_NEIGHBOURS = 15


def feature_profiles(sample: Sample, labels: np.ndarray, classes: int) -> np.ndarray:
    """[classes, 32]: each class's mean of each feature, in standard deviations from the mean of all clips."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # features that are never defined
        means = np.nanmean(sample.features, axis=1)
        clips = np.stack([means, means[:, role_swap(NAMES)]])
        scores = (clips - np.nanmean(clips, axis=(0, 1))) / np.nanstd(clips, axis=(0, 1)).clip(1e-4)
        return np.nan_to_num([np.nanmean(scores[labels == label], axis=0) for label in range(classes)])


def typical_clips(sample: Sample, points: np.ndarray, members: np.ndarray) -> list[tuple[int, int]]:
    """The view and window of a few clips of one class, whose `members` are bool [2, windows].

    They are the best tracked of the third that lies nearest the class's mean, from as many recordings as possible.
    """
    views, windows = np.nonzero(members)
    if not len(windows):
        return []
    distances = np.linalg.norm(points[members] - points[members].mean(axis=0), axis=1)
    central = np.argsort(distances)[: max(len(distances) // 3, EXAMPLES)]
    ranked = central[np.argsort(-sample.seen[windows[central]].round(1), kind="stable")]
    ranked = ranked[np.sort(np.unique(windows[ranked], return_index=True)[1])]
    repeats_a_video = np.ones(len(ranked), bool)
    repeats_a_video[np.unique(sample.video[windows[ranked]], return_index=True)[1]] = False
    chosen = ranked[np.argsort(repeats_a_video, kind="stable")[:EXAMPLES]]
    return list(zip(views[chosen].tolist(), windows[chosen].tolist()))


def umap_layout(points: np.ndarray) -> np.ndarray:
    """[clips, 2] from [clips, values]. For looking at only: no class depends on it."""
    points = np.pad(points, ((0, 0), (0, 1)))  # UMAP starts from two components, and there may be only one
    neighbours = min(MAP_NEIGHBOURS, len(points))
    # An exact search of so few points takes less time than UMAP needs to compile its own.
    distances, indices = NearestNeighbors(n_neighbors=neighbours).fit(points).kneighbors(points)
    search = {"precomputed_knn": (indices, distances.astype(np.float32)), "force_approximation_algorithm": True}
    with warnings.catch_warnings(action="ignore"):  # it warns of optional packages, and that a seed means one thread
        from umap import UMAP

        return UMAP(neighbours, init="pca", n_epochs=200, random_state=0, **search).fit_transform(points)
