"""Fit a discovery model: autoencoder, clustering, screen and retraining. Nothing here ever sees a human label."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ..training.loop import Plan, fit
from .clustering import DROPPED, PROJECTION_SAMPLE, consistent, fit_projection, nearest, screen
from .model import CHUNK, Discovery, SequenceAutoencoder
from .recipes import Recipe

MAX_GRADIENT_NORM = 25.0
CLASSIFYING = 0.1  # its share of the retraining loss; decoding has the rest
RESIZING_ITERATIONS, SHARPNESS = 40, 4  # sharpened probabilities stand in for counts, which change by jumps
HELD_OUT_EVERY = 10  # windows, where the autoencoder stops early


class Fitted(NamedTuple):
    model: Discovery
    history: list[np.ndarray]  # labels [2, windows] of the measured clips: after the screen, then after each round
    clusters: int  # before the screen
    components: int


def fit_discovery(clips: np.ndarray, measured: np.ndarray, recipe: Recipe) -> Fitted | None:
    """Clips are [windows, span, inputs], and the `measured` are only labelled. None if the screen keeps nothing."""
    torch.manual_seed(recipe.seed)
    network = SequenceAutoencoder(clips.shape[2], recipe.units, classes=1)
    model = Discovery(recipe, recipe.normalisation(clips), network, np.zeros(1, int))
    _train_autoencoder(model, clips)

    points, measured_points = map(fit_embedding(model, clips), (clips, measured))
    centres = recipe.centres(points)
    centres = centres[np.argsort(centres[:, 0])]  # so that neighbouring numbers go to classes that are alike
    clusters = nearest(points, centres)
    class_of, mirror = screen(clusters, len(centres))
    labels = class_of[clusters]
    history = [class_of[nearest(measured_points, centres)]]
    if not consistent(labels, mirror).any():
        return None

    model = replace(model, mirror=mirror)
    network.classifier = _discriminant(model.apply(network.encode, clips), labels, len(mirror))
    sizes = np.bincount(labels[labels != DROPPED])
    for round_ in range(recipe.rounds):
        _retrain(model, clips, np.where(consistent(labels, mirror), labels, DROPPED), round_)
        codes = torch.from_numpy(model.apply(network.encode, clips))
        if recipe.keeps_sizes:
            _restore_sizes(network.classifier, codes, sizes)
        labels = network.classifier(codes).argmax(dim=2).numpy()
        history.append(model.probabilities(measured).argmax(axis=2))
    return Fitted(model, history, len(centres), points.shape[2])


def fit_embedding(model: Discovery, clips: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A function from clips to points [2, windows, components]: the principal components of what the decoder makes."""
    network, recipe = model.network, model.recipe

    def decode(views: Tensor) -> Tensor:
        states = network.unroll(network.encode(views), recipe.decoded_steps)
        return recipe.embedding(states, network.output(states), model.normalisation).flatten(1)

    def embed(views: Tensor) -> Tensor:
        return torch.from_numpy(project(decode(views).numpy()[None])[0])

    project = fit_projection(model.apply(decode, clips[:: len(clips) // PROJECTION_SAMPLE + 1]))
    return lambda clips: model.apply(embed, clips)


def _decoding_loss(model: Discovery, network: SequenceAutoencoder, clips: np.ndarray) -> tuple[Tensor, Tensor]:
    """The error of the decoded steps, which may reach beyond those that the encoder sees; also the code."""
    recipe = model.recipe
    code = network.encode(model.views(clips, recipe.seen_steps))
    decoded = network.output(network.unroll(code, recipe.decoded_steps))
    return recipe.decoding_loss(decoded, model.views(clips, recipe.decoded_steps), model.normalisation), code


def _train_autoencoder(model: Discovery, clips: np.ndarray) -> None:
    recipe = model.recipe
    windows = np.arange(len(clips))
    held_out = clips[::HELD_OUT_EVERY]
    learnt = windows[windows % HELD_OUT_EVERY > 0] if recipe.patience else windows

    def batch_loss(network: Any) -> Tensor:
        return _decoding_loss(model, network, clips[learnt[_draw(len(learnt), recipe)]])[0]

    def held_out_loss(network: Any) -> float:
        chunks = np.array_split(held_out, math.ceil(len(held_out) / CHUNK))
        return float(np.mean([_decoding_loss(model, network, chunk)[0].item() for chunk in chunks]))

    plan = _plan(recipe, len(learnt), recipe.epochs, recipe.learning_rate, phase=0)
    plan = replace(plan, evaluations=recipe.epochs, patience=recipe.patience)
    fit(model.network, batch_loss, plan, held_out_loss if recipe.patience else None, description="autoencoder")


def _retrain(model: Discovery, clips: np.ndarray, targets: np.ndarray, round_: int) -> None:
    """`targets` is [2, windows], DROPPED for the windows whose views disagree."""
    recipe = model.recipe
    sizes = torch.from_numpy(np.bincount(targets[targets != DROPPED], minlength=model.classes) + 1).float()
    balance = sizes.mean() / sizes if recipe.keeps_sizes else None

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


@torch.no_grad()
def _restore_sizes(classifier: nn.Linear, codes: Tensor, sizes: np.ndarray) -> None:
    """Shift the classes' biases until each has its share of the clips again."""
    wanted = torch.from_numpy(sizes / sizes.sum())
    for _ in range(RESIZING_ITERATIONS):
        shares = (SHARPNESS * classifier(codes)).softmax(dim=2).mean(dim=(0, 1))
        classifier.bias.add_((wanted / shares).log().clip(-1, 1) / SHARPNESS)


def _draw(windows: int, recipe: Recipe) -> np.ndarray:
    return torch.randint(windows, (recipe.batch,)).numpy()


def _plan(recipe: Recipe, windows: int, epochs: int, learning_rate: float, phase: int) -> Plan:
    """Phase 0 is the autoencoder's, and the rounds of retraining count from 1."""
    updates = epochs * (recipe.epoch_steps or math.ceil(windows / recipe.batch))
    schedule = recipe.schedule(epochs, rounds_done=max(phase - 1, 0))
    seed = hash((recipe.seed, phase))
    return Plan(updates, learning_rate, schedule=schedule, max_gradient_norm=MAX_GRADIENT_NORM, seed=seed)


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
