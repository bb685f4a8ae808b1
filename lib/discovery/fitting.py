"""Fit a discovery model: autoencoder, clustering, screen and retraining. Nothing here ever sees a human label."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..training.loop import Plan, fit, warm_cosine
from .clustering import fit_projection, k_means, mirrored_centres, nearest
from .inputs import fit_normalisation, input_weights
from .model import CHUNK, Discovery
from .network import SequenceAutoencoder
from .pairing import DROPPED, consistent, screen
from .recipe import FPS, Recipe

MAX_GRADIENT_NORM = 25.0
CLASSIFYING = 0.1  # its share of the retraining loss; decoding has the rest
FOCUS_S = 0.55  # the standard deviation of the weights with which the decoded steps enter the clustering
PROJECTION_SAMPLE = 5000  # windows
RESTARTS, PUBLISHED_RESTARTS = 3, 10
PATIENCE, HELD_OUT_EVERY, DECAY, DECAY_EPOCHS = 10, 10, 0.95, 5  # as published


class NoReliableClusterError(Exception):
    """The screen dropped every cluster."""


class Fitted(NamedTuple):
    model: Discovery
    history: list[np.ndarray]  # labels [2, windows] of the watched clips: after the screen, then after each round
    clusters: int  # before the screen
    components: int


def fit_discovery(clips: np.ndarray, watched: np.ndarray, recipe: Recipe) -> Fitted:
    """Both sets of clips are [windows, span, inputs]. `watched` ones are only labelled along the way."""
    torch.manual_seed(recipe.seed)
    network = SequenceAutoencoder(clips.shape[2], recipe.units, classes=1)
    model = Discovery(recipe, fit_normalisation(clips, recipe.published), network, np.zeros(1, int))
    _train_autoencoder(model, clips)

    points, watched_points = map(fit_embedding(model, clips), (clips, watched))
    centres = k_means(points, recipe.clusters, restarts(recipe), recipe.seed)
    if not recipe.published:
        centres = mirrored_centres(points, centres)
    centres = centres[np.argsort(centres[:, 0])]  # so that neighbouring numbers go to classes that are alike
    clusters = nearest(points, centres)
    class_of, mirror = screen(clusters, len(centres))
    labels, history = class_of[clusters], [class_of[nearest(watched_points, centres)]]
    if not consistent(labels, mirror).any():
        raise NoReliableClusterError

    model = replace(model, mirror=mirror)
    network.classifier = _discriminant(model.apply(network.encode, clips), labels, len(mirror))
    for round_ in range(recipe.rounds):
        _retrain(model, clips, np.where(consistent(labels, mirror), labels, DROPPED), round_)
        labels = model.probabilities(clips).argmax(axis=2)
        history.append(model.probabilities(watched).argmax(axis=2))
    return Fitted(model, history, len(centres), points.shape[2])


def restarts(recipe: Recipe) -> int:
    return PUBLISHED_RESTARTS if recipe.published else RESTARTS


def focus(recipe: Recipe) -> Tensor:
    """[decoded steps, inputs]: the weight of each value in the clustering, greatest at the window itself."""
    seconds = (torch.arange(recipe.decoded_steps) + 0.5 - recipe.decoded_steps // 2) * recipe.step_frames / FPS
    return torch.exp(-0.5 * (seconds / FOCUS_S) ** 2)[:, None] * torch.from_numpy(input_weights(recipe.published))


def fit_embedding(model: Discovery, clips: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from clips to points [2, windows, components]: the principal components of what the decoder makes.

    That is its states as published; or else its output, in which each feature has a known weight.
    """
    network, recipe = model.network, model.recipe

    def decode(views: Tensor) -> Tensor:
        states = network.unroll(network.encode(views), recipe.decoded_steps)
        return (states if recipe.published else network.output(states) * focus(recipe)).flatten(1)

    project = fit_projection(model.apply(decode, clips[:: len(clips) // PROJECTION_SAMPLE + 1]))
    return partial(model.apply, lambda views: torch.from_numpy(project(decode(views).numpy())))


def _decoding_loss(model: Discovery, network: SequenceAutoencoder, clips: np.ndarray) -> tuple[Tensor, Tensor]:
    """The error of the decoded steps, which may reach beyond those that the encoder sees; also the code."""
    recipe = model.recipe
    code = network.encode(model.views(clips, recipe.seen_steps))
    decoded = network.output(network.unroll(code, recipe.decoded_steps))
    error = decoded - model.views(clips, recipe.decoded_steps)
    if recipe.published:
        return error.abs().sum(dim=2).mean(), code
    weights = torch.from_numpy(input_weights(published=False)) ** 2
    asymmetry = decoded[: len(clips)] - decoded[len(clips) :, :, model.swap]  # both views should tell one story
    return (error**2 @ weights).mean() + recipe.symmetry * (asymmetry**2 @ weights).mean(), code


def _train_autoencoder(model: Discovery, clips: np.ndarray) -> None:
    recipe, windows = model.recipe, np.arange(len(clips))
    held_out = clips[::HELD_OUT_EVERY]  # only the published recipe stops early
    learnt = windows[windows % HELD_OUT_EVERY > 0] if recipe.published else windows

    def batch_loss(network: Any) -> Tensor:
        return _decoding_loss(model, network, clips[learnt[_draw(len(learnt), recipe)]])[0]

    def held_out_loss(network: Any) -> float:
        chunks = np.array_split(held_out, math.ceil(len(held_out) / CHUNK))
        return float(np.mean([_decoding_loss(model, network, chunk)[0].item() for chunk in chunks]))

    plan = _plan(recipe, len(learnt), recipe.epochs, recipe.learning_rate, phase=0)
    if recipe.published:
        plan = replace(plan, evaluations=recipe.epochs, patience=PATIENCE)
    fit(model.network, batch_loss, plan, held_out_loss if recipe.published else None, description="autoencoder")


def _retrain(model: Discovery, clips: np.ndarray, targets: np.ndarray, round_: int) -> None:
    """`targets` is [2, windows], DROPPED for the windows whose views disagree."""
    recipe = model.recipe
    sizes = torch.from_numpy(np.bincount(targets[targets != DROPPED], minlength=len(model.mirror)) + 1).float()
    balance = None if recipe.published else sizes.mean() / sizes  # or large classes swallow the small, round by round

    def batch_loss(network: Any) -> Tensor:
        windows = _draw(len(clips), recipe)
        decoding, code = _decoding_loss(model, network, clips[windows])
        log_p = network.classifier(code).log_softmax(dim=1)
        wanted = torch.from_numpy(targets[:, windows].ravel()).long()
        classifying = nn.functional.nll_loss(log_p, wanted, balance, ignore_index=DROPPED, reduction="sum")
        of_a, of_b = log_p[: len(windows)], log_p[len(windows) :, model.mirror]
        disagreement = ((of_a.exp() - of_b.exp()) * (of_a - of_b)).sum()  # the symmetric Kullback-Leibler divergence
        return CLASSIFYING * (classifying + recipe.agreement * disagreement) + (1 - CLASSIFYING) * decoding

    plan = _plan(recipe, len(clips), recipe.round_epochs, recipe.round_learning_rate, phase=round_ + 1)
    fit(model.network, batch_loss, plan, description=f"retraining {round_ + 1}/{recipe.rounds}")


def _draw(windows: int, recipe: Recipe) -> np.ndarray:
    return torch.randint(windows, (recipe.batch,)).numpy()


def _plan(recipe: Recipe, windows: int, epochs: int, learning_rate: float, phase: int) -> Plan:
    def stepwise(done: float) -> float:
        return DECAY ** (done * epochs // DECAY_EPOCHS + max(phase - 1, 0) * epochs // DECAY_EPOCHS)

    schedule: Callable[[float], float] = stepwise if recipe.published else warm_cosine
    steps = epochs * (recipe.epoch_steps or math.ceil(windows / recipe.batch))
    seed = hash((recipe.seed, phase))
    return Plan(steps, learning_rate, schedule=schedule, max_gradient_norm=MAX_GRADIENT_NORM, seed=seed)


def _discriminant(codes: np.ndarray, labels: np.ndarray, classes: int) -> nn.Linear:
    """The classifier starts as the linear discriminant of the classes, so that a short first round loses none."""
    codes, labels = codes[labels != DROPPED].astype(np.float64), labels[labels != DROPPED]
    means = np.stack([codes[labels == label].mean(axis=0) for label in range(classes)])
    scatter = np.cov((codes - means[labels]).T)
    weights = np.linalg.solve(scatter + (0.01 * scatter.diagonal().mean() + 1e-6) * np.eye(len(scatter)), means.T).T
    bias = np.log(np.bincount(labels) / len(labels)) - 0.5 * (weights * means).sum(axis=1)
    layer = nn.Linear(codes.shape[1], classes)
    layer.load_state_dict({"weight": torch.from_numpy(weights), "bias": torch.from_numpy(bias)})
    return layer
