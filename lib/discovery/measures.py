"""Fit classes, and measure how good they are. Consistency alone proves nothing: a single class would score 100%."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from ..console import say
from ..data.catalogue import Catalogue
from ..errors import InputError
from . import clustering
from .clustering import DROPPED, consistent, cross_table, fit_projection, k_means, nearest, screen
from .features import NAMES, role_swap
from .fitting import Fitted, fit_discovery
from .model import Discovery, SavedDiscovery
from .recipes import Recipe, percentile_ranges
from .windows import NOT_SCORED, SampleSplit, WindowSample, fingerprints_to_fit

MIN_WINDOWS = clustering.CLIPS_A_CLUSTER  # two clips each, so two clusters

Figures = dict[str, float | None]


def fit_and_measure(samples: SampleSplit, catalogue: Catalogue, recipe: Recipe, key: str, data: Path) -> SavedDiscovery:
    fitted, measured = samples.fitted, samples.measured
    counts = samples.counts["fitted"]
    _say_what_is_used(counts)
    if not fitted or len(fitted.video) < MIN_WINDOWS:
        cause = f"gives {counts['windows_used']} windows of close, tracked animals to fit on; {MIN_WINDOWS} are needed"
        raise InputError(data, cause, "Add recordings, or use the classes of another data set with --model.")
    first = fit_discovery(fitted.clips, measured.clips, recipe)
    if not first:
        cause = "no cluster of one animal's clips goes reliably with a cluster of its partner's"
        raise InputError(data, cause, "Add recordings, or try fewer clusters: --set clusters=10.")
    figures = {
        "measured_on": samples.measured_on,
        "windows": counts,
        "components": first.components,
        "clusters": first.clusters,
        "rounds": [measure(labels, first.model.mirror, measured.actions) for labels in first.history],
        "baselines": _baselines(first.model, fitted, measured, {first.clusters, first.model.classes}),
        "second_seed": _second_seed(first, fitted, measured) if recipe.seeds > 1 else None,
    }
    fingerprints = fingerprints_to_fit(catalogue.entries)
    skeletons = {tuple(entry.pose.virtual) for entry in catalogue.entries if entry.pose.fingerprint in fingerprints}
    return SavedDiscovery(first.model, key, sorted(fingerprints), [list(s) for s in sorted(skeletons)], figures)


def _say_what_is_used(counts: Counter[str]) -> None:
    frames = max(counts["frames"], 1)
    beyond = counts["windows"] - counts["windows_badly_tracked"] - counts["windows_used"]
    say(
        f"fitting on {2 * counts['windows_used']:,} clips: {counts['windows_used']:,} of {counts['windows']:,} "
        f"windows in {counts['recordings']} recordings, from both animals' views\n"
        f"  windows not used: {counts['windows_badly_tracked']:,} badly tracked, {beyond:,} beyond max_windows\n"
        f"  frames in no window: {counts['frames_not_close'] / frames:.1%} not close, "
        f"{counts['frames_in_short_runs'] / frames:.1%} close but too few in a row"
    )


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


def _second_seed(first: Fitted, fitted: WindowSample, measured: WindowSample) -> dict[str, Any] | None:
    """Fit again from the next seed, only to see how much of the result is chance."""
    say("fitting again with another seed, to compare")
    recipe = first.model.recipe
    second = fit_discovery(fitted.clips, measured.clips, replace(recipe, seed=recipe.seed + 1))
    if not second:
        return None
    both = first.history[-1].ravel(), second.history[-1].ravel()
    agreement = {"nmi": float(normalized_mutual_info_score(*both)), "adjusted_rand": float(adjusted_rand_score(*both))}
    return measure(second.history[-1], second.model.mirror, measured.actions) | {"agreement": agreement}


def _baselines(
    model: Discovery, fitted: WindowSample, measured: WindowSample, counts: set[int]
) -> list[dict[str, object]]:
    """PCA + K-means without a network, for each of these counts of clusters; NMI is of the clusters, unscreened."""
    recipe = model.recipe
    normalise = percentile_ranges(fitted.features, NAMES)

    def features(sample: WindowSample, windows: slice) -> np.ndarray:
        normal = normalise(sample.features[windows])
        return np.stack([normal, normal[..., role_swap(NAMES)]]).reshape(2, len(normal), -1)

    def inputs(sample: WindowSample, windows: slice) -> np.ndarray:
        views = model.views(sample.clips[windows], recipe.decoded_steps)
        return (views * recipe.weights(views, model.normalisation)).flatten(1).unflatten(0, (2, -1)).numpy()

    kinds = {"32 features": features} | ({} if list(recipe.inputs) == NAMES else {"same inputs": inputs})
    rows: list[dict[str, object]] = []
    for name, flat in kinds.items():
        projection = fit_projection(flat(fitted, slice(clustering.PROJECTION_SAMPLE)))
        points, measured_points = (projection(flat(sample, slice(None))) for sample in (fitted, measured))
        for count in sorted(counts):
            centres = k_means(points, count, recipe.restarts, recipe.seed)
            class_of, mirror = screen(nearest(points, centres), len(centres))
            clusters = nearest(measured_points, centres)
            figures = measure(class_of[clusters], mirror, measured.actions)
            figures |= _clip_agreement(clusters, measured.actions)
            rows.append({"on": name, "clusters": len(centres), **figures})
    return rows
