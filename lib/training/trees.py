"""Boosted trees on a network's own features. On a small, clean study they are as good, and err elsewhere."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..io.tensors import read_tensors, write_tensors
from ..pose.columns import Inputs
from ..pose.kernels import kernel
from ..work.streams import Stream
from .augment import MIRRORED, SWAPPED
from .sampling import Arrays
from .targets import FULL

SPANS = ((0, 0), (-2, 2), (-8, 8), (-6, -1), (1, 6))  # the first and last step of a mean, counted from the present one
MAX_HOURS = 2.0  # with more labels than this, the network wins
MIN_POSITIVE_STEPS = 20
ROWS = 3000, 9000  # inside the action and outside it, at most
SCREENING_ROWS = 3000
KEPT_MEANS = 160
LEAF = -1


@dataclass(frozen=True)
class Forest:
    """The trees of one action, as arrays."""

    means: np.ndarray  # int [means, 3]: an input of the network, and a span of steps
    roots: np.ndarray  # int [trees]
    links: np.ndarray  # int [nodes, 3]: the mean to test or `LEAF`, and the nodes for at most and for over the value
    values: np.ndarray  # float [nodes]: the value to test against, or what a leaf adds to the logit

    def probabilities(self, rows: np.ndarray, inputs: Inputs, view: int) -> np.ndarray:
        """Stored rows [steps, columns] -> [steps]"""
        means = _means(rows, np.arange(len(rows)), self.means, inputs, view)
        return 1 / (1 + np.exp(-_add_leaves(means, self.roots, self.links, self.values)))

    def is_sound(self, inputs: Inputs) -> bool:
        """Whether every path ends in a leaf, within the arrays."""
        nodes = np.flatnonzero(self.links[:, 0] != LEAF)
        tested, children = self.links[nodes, 0], self.links[nodes, 1:]
        ranges = [(self.means[:, 0], len(inputs.columns)), (tested, len(self.means))]
        ranges += [(children, len(self.links)), (self.roots, len(self.links))]
        is_inside = all(((places >= 0) & (places < limit)).all() for places, limit in ranges)
        return is_inside and len(self.links) == len(self.values) and bool((children > nodes[:, None]).all())


def fit_forest(
    streams: list[Stream], features: Arrays, targets: list[np.ndarray], is_undirected: bool, inputs: Inputs, seed: int
) -> Forest | None:
    """`targets` has one action's [steps] for each stream. None if the action is too rare, or hardly ever absent."""
    from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

    rng, edges = np.random.default_rng(seed), np.cumsum([0, *map(len, targets)])
    labels = np.concatenate(targets)
    classes = np.flatnonzero(labels >= FULL / 2), np.flatnonzero((labels >= 0) & (labels < FULL / 2))
    if min(map(len, classes)) < MIN_POSITIVE_STEPS:
        return None
    views = 2 * (SWAPPED if is_undirected else MIRRORED)
    drawn = [
        rng.choice(len(own) * views, min(rows, len(own) * views), replace=False) for own, rows in zip(classes, ROWS)
    ]
    steps = np.concatenate([own[picks // views] for own, picks in zip(classes, drawn)])
    view, stream = np.concatenate(drawn) % views, np.searchsorted(edges, steps, side="right") - 1
    is_action = labels[steps] >= FULL / 2

    def table(rows: np.ndarray, means: np.ndarray) -> np.ndarray:
        values = np.empty((len(rows), len(means)), np.float32)
        for i, v in set(zip(stream[rows], view[rows])):
            own = (stream[rows] == i) & (view[rows] == v)
            stored_view = v ^ (SWAPPED * streams[i].is_swapped)
            values[own] = _means(features[i], steps[rows[own]] - edges[i], means, inputs, stored_view)
        return values

    is_self = streams[stream[0]].pair[0] == streams[stream[0]].pair[1]  # then it must be found without a partner too
    usable = [
        i for i, column in enumerate(inputs.columns) if i >= len(inputs.graph) and not (is_self and column.social)
    ]
    means = np.array([(column, *span) for column in usable for span in SPANS])
    screened = rng.permutation(len(steps))[:SCREENING_ROWS]
    screen = ExtraTreesClassifier(40, min_samples_leaf=5, max_features=0.05, random_state=seed)
    screen.fit(table(screened, means), is_action[screened])
    means = means[np.argsort(-screen.feature_importances_)[:KEPT_MEANS]]
    booster = HistGradientBoostingClassifier(
        max_leaf_nodes=8, l2_regularization=5.0, max_features=0.15, max_bins=63, early_stopping=False, random_state=seed
    )
    booster.fit(table(np.arange(len(steps)), means), is_action)
    odds_in_sample, odds = len(drawn[0]) / len(drawn[1]), len(classes[0]) / len(classes[1])
    return _as_arrays(booster, means, np.log(odds / odds_in_sample))


def _as_arrays(booster: Any, means: np.ndarray, logit_shift: float) -> Forest:
    trees = [predictors[0].nodes for predictors in booster._predictors]
    sizes, nodes = [len(tree) for tree in trees], np.concatenate(trees)
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.column_stack([nodes["left"], nodes["right"]]) + np.repeat(roots, sizes)[:, None]
    links = np.column_stack([np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"]), children])
    start = (booster._baseline_prediction.item() + logit_shift) / len(trees)
    values = np.where(nodes["is_leaf"], nodes["value"] + start, nodes["num_threshold"])
    return Forest(means.astype(np.int32), roots.astype(np.int32), links.astype(np.int32), values)


def _means(rows: np.ndarray, steps: np.ndarray, means: np.ndarray, inputs: Inputs, view: int) -> np.ndarray:
    places, signs = (array[view, means[:, 0]] for array in inputs.views)
    rows = rows.view()
    rows.flags.writeable = False  # one compiled version, for arrays and for mapped files
    return _span_means(rows, steps, np.column_stack([places, means[:, 1:]]), signs)


@kernel
def _span_means(rows: np.ndarray, steps: np.ndarray, means: np.ndarray, signs: np.ndarray) -> np.ndarray:
    values = np.empty((len(steps), len(means)), np.float32)
    for i, step in enumerate(steps):
        for k in range(len(means)):
            column, first, last, total = means[k, 0], step + means[k, 1], step + means[k, 2], 0
            for t in range(first, last + 1):
                total += rows[min(max(t, 0), len(rows) - 1), column]
            values[i, k] = signs[k] * total / (last - first + 1)
    return values


@kernel
def _add_leaves(means: np.ndarray, roots: np.ndarray, links: np.ndarray, values: np.ndarray) -> np.ndarray:
    logits = np.zeros(len(means), np.float32)
    for root in roots:
        for i in range(len(means)):
            node = root
            while links[node, 0] != LEAF:
                node = links[node, 1] if means[i, links[node, 0]] <= values[node] else links[node, 2]
            logits[i] += values[node]
    return logits


def write_forests(path: Path, forests: dict[str, Forest]) -> None:
    arrays = {f"{i}.{name}": array for i, forest in enumerate(forests.values()) for name, array in vars(forest).items()}
    write_tensors(path, {name: torch.from_numpy(array) for name, array in arrays.items()}, list(forests))


def read_forests(path: Path, inputs: Inputs) -> dict[str, Forest]:
    """By action."""
    tensors, actions = read_tensors(path)
    forests = {
        action: Forest(*(tensors[f"{i}.{field.name}"].numpy() for field in fields(Forest)))
        for i, action in enumerate(actions)
    }
    if not all(forest.is_sound(inputs) for forest in forests.values()):
        raise InputError(path, "its trees do not fit the model's description", "Copy the whole model folder again.")
    return forests
