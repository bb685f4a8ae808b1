"""What each class looks like: its feature profile, its typical clips, and its place on a map of all clips."""

import warnings

import numpy as np

from .features import NAMES, role_swap
from .sample import Sample

EXAMPLES = 6
MAP_WINDOWS = 2000  # two clips each; below 4,096 points UMAP needs no approximate search, nor the time to compile it
MAP_NEIGHBOURS = 15


def feature_profiles(sample: Sample, labels: np.ndarray, classes: int) -> np.ndarray:
    """[classes, 32]: each class's mean of each feature, in standard deviations from the mean of all clips."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # features that are never defined
        means = np.nanmean(sample.features, axis=1)
        clips = np.stack([means, means[:, role_swap(NAMES)]])
        scores = (clips - np.nanmean(clips, axis=(0, 1))) / np.nanstd(clips, axis=(0, 1)).clip(1e-4)
        return np.nan_to_num([np.nanmean(scores[labels == label], axis=0) for label in range(classes)])


def typical_clips(sample: Sample, codes: np.ndarray, members: np.ndarray) -> list[tuple[int, int]]:
    """The view and window of a few clips of one class, whose `members` are bool [2, windows].

    They are the best tracked of the third that lies nearest the class's mean, from as many recordings as possible.
    """
    views, windows = np.nonzero(members)
    if not len(windows):
        return []
    distances = np.linalg.norm(codes[members] - codes[members].mean(axis=0), axis=1)
    central = np.argsort(distances)[: max(len(distances) // 3, EXAMPLES)]
    ranked = central[np.argsort(-sample.seen[windows[central]].round(1), kind="stable")]
    ranked = ranked[np.sort(np.unique(windows[ranked], return_index=True)[1])]
    repeats_a_video = np.ones(len(ranked), bool)
    repeats_a_video[np.unique(sample.video[windows[ranked]], return_index=True)[1]] = False
    chosen = ranked[np.argsort(repeats_a_video, kind="stable")[:EXAMPLES]]
    return list(zip(views[chosen].tolist(), windows[chosen].tolist()))


def umap_layout(codes: np.ndarray) -> np.ndarray:
    """[clips, 2] from [clips, values]. For looking at only: no class depends on it."""
    with warnings.catch_warnings(action="ignore"):  # it warns of optional packages, and that a seed means one thread
        from umap import UMAP

        return UMAP(min(MAP_NEIGHBOURS, len(codes) - 1), init="pca", n_epochs=200, random_state=0).fit_transform(codes)
