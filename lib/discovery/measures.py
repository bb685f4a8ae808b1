"""How good a set of classes is. Consistency alone proves nothing, since a single class would score 100%."""

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from .clustering import fit_projection, k_means, nearest
from .features import NAMES, role_swap
from .fitting import PROJECTION_SAMPLE, focus, restarts
from .inputs import fit_normalisation
from .model import Discovery
from .pairing import DROPPED, consistent, screen
from .sample import Sample
from .scored import NOT_SCORED

Figures = dict[str, float | None]


def cross_table(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    return np.bincount(rows.astype(int) * shape[1] + columns, minlength=shape[0] * shape[1]).reshape(shape)


def label_agreement(table: np.ndarray) -> Figures:
    """NMI (by the mean of the two entropies) and homogeneity, from counts [classes, human labels]."""
    if np.count_nonzero(table.sum(axis=0)) < 2:
        return {"nmi": None, "homogeneity": None}
    of_classes, of_labels = entropy(table.sum(axis=1)), entropy(table.sum(axis=0))
    shared = max(of_classes + of_labels - entropy(table.ravel()), 0)
    return {"nmi": float(2 * shared / (of_classes + of_labels)), "homogeneity": float(shared / of_labels)}


def measure(labels: np.ndarray, mirror: np.ndarray, actions: np.ndarray) -> Figures:
    """`labels` is [2, windows] and `actions` [windows, 2]."""
    usage = np.bincount(labels[labels != DROPPED])
    spread = float(entropy(usage))
    return {
        "consistency": float(consistent(labels, mirror).mean()),
        "classes_in_use": int(np.count_nonzero(usage)),
        "usage_entropy": spread,
        "effective_classes": float(np.exp(spread)),
        **_clip_agreement(labels, actions),
    }


def _clip_agreement(labels: np.ndarray, actions: np.ndarray) -> Figures:
    scored = (actions.T != NOT_SCORED) & (labels != DROPPED)
    shape = labels.max(initial=0) + 1, int(actions.max(initial=0)) + 1
    return label_agreement(cross_table(labels[scored], actions.T[scored], shape))


def seed_agreement(first: np.ndarray, second: np.ndarray) -> Figures:
    pair = first.ravel(), second.ravel()
    return {"nmi": float(normalized_mutual_info_score(*pair)), "adjusted_rand": float(adjusted_rand_score(*pair))}


def baselines(model: Discovery, fitted: Sample, watched: Sample, counts: set[int]) -> list[dict[str, object]]:
    """PCA + K-means without a network, for each of these counts of clusters; NMI is of the clusters, unscreened."""
    recipe, swap, normalise = model.recipe, role_swap(NAMES), fit_normalisation(fitted.features, published=True)

    def features(sample: Sample, windows: slice) -> np.ndarray:
        normal = normalise(sample.features[windows])
        return np.stack([normal, normal[..., swap]]).reshape(2, len(normal), -1)

    def inputs(sample: Sample, windows: slice) -> np.ndarray:
        weighted = model.views(sample.clips[windows], recipe.decoded_steps) * focus(recipe)
        return weighted.flatten(1).unflatten(0, (2, -1)).numpy()

    rows: list[dict[str, object]] = []
    for name, flat in ({"32 features": features} | ({} if recipe.published else {"same inputs": inputs})).items():
        projection = fit_projection(flat(fitted, slice(PROJECTION_SAMPLE)))
        points, watched_points = (projection(flat(sample, slice(None))) for sample in (fitted, watched))
        for count in sorted(counts):
            centres = k_means(points, count, restarts(recipe), recipe.seed)
            class_of, mirror = screen(nearest(points, centres), len(centres))
            clusters = nearest(watched_points, centres)
            figures = measure(class_of[clusters], mirror, watched.actions) | _clip_agreement(clusters, watched.actions)
            rows.append({"on": name, "clusters": len(centres), **figures})
    return rows
