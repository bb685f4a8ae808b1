"""The two ways to discover classes, ours and the published one, with their settings (see docs/discovery.md)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ..config import checked
from ..errors import InputError
from ..training.loop import warm_cosine
from .clustering import k_means, mirrored_centres
from .features import FPS, NAMES, WINDOW, both, role_swap
from .inputs import (
    TOUCHING,
    BodyPoints,
    Columns,
    Normalisation,
    context_inputs,
    percentile_ranges,
    published_inputs,
    standard_scores,
)

FOCUS_S = 0.45  # the standard deviation of the weights with which the decoded steps enter the clustering
REACH = 0.25  # body lengths: across a gap of this size, all else counts half in the clustering
DECAY, DECAY_EPOCHS = 0.95, 5  # of the published learning rate

# How much each kind of feature counts, in the loss and in the clustering. What two animals do together shows above
# all in how near and how fast they are; the bends of one body, from above, are mostly the tracker's noise.
WEIGHTS = {
    1.5: ("episode_distance",),
    1.2: ("episode_speed",),
    1.0: ("gap", "nose_gap", "nose_nose", "nose_centre", "centre_distance"),
    0.4: ("speed", "nose_speed", "alignment", "closing_speed", "nose_along", "nose_tail", "facing", "extension"),
    0.25: ("overlap", "sniff"),
    0.15: ("seen", "width", "head_bend", "trunk_bend"),
}
ADDED_INPUTS = ("gap", *both("nose_gap", "nose_speed", "seen", "nose_centre"), "episode_speed", "episode_distance")


def _number(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Recipe:
    """Ours, the `context` recipe. Its methods are the parts in which the published one differs."""

    name: ClassVar[str] = "context"
    restarts: ClassVar[int] = 3  # of K-means
    keeps_sizes: ClassVar[bool] = True  # through retraining, in which large classes would swallow the small
    patience: ClassVar[int] = 0  # epochs without a better held-out loss that stop the autoencoder; 0: it never stops

    inputs: tuple[str, ...] = (*NAMES, *ADDED_INPUTS)  # a saved model keeps its own
    seed: int = _number(0, 0, 2**31)
    clusters: int = _number(34, 2, 500)
    max_lost_s: float = _number(4.0, 0, 600)
    max_windows: int = _number(10_000, 50, 10**6)
    stride: int = _number(6, 1, WINDOW)
    step_frames: int = _number(6, 1, WINDOW)
    seen_steps: int = _number(12, 2, 200)
    decoded_steps: int = _number(12, 2, 200)
    units: int = _number(30, 1, 1024)
    batch: int = _number(48, 1, 4096)
    learning_rate: float = _number(6e-3, 1e-6, 0.1)
    epochs: int = _number(26, 1, 10_000)
    epoch_steps: int = _number(25, 0, 10**6)
    rounds: int = _number(2, 1, 100)
    round_epochs: int = _number(8, 1, 1000)
    round_learning_rate: float = _number(1e-3, 1e-6, 0.1)
    symmetry: float = _number(1.5, 0, 1000)
    agreement: float = _number(50.0, 0, 1000)
    seeds: int = _number(1, 1, 2)

    @property
    def span(self) -> int:
        """The steps around a window's centre that fitting needs."""
        return max(self.seen_steps, self.decoded_steps)

    @cached_property
    def swap(self) -> np.ndarray:
        return role_swap(self.inputs)

    @cached_property
    def _input_weights(self) -> Tensor:
        return torch.tensor([next(w for w, kinds in WEIGHTS.items() if name.startswith(kinds)) for name in self.inputs])

    def columns(self, a: BodyPoints, b: BodyPoints) -> Columns:
        return context_inputs(a, b)

    def normalisation(self, clips: np.ndarray) -> Normalisation:
        return standard_scores(clips, self.inputs)

    def decoding_loss(self, decoded: Tensor, wanted: Tensor, scaling: Normalisation) -> Tensor:
        """Both are [2 x windows, steps, inputs]: A's views, then B's."""
        from_a, from_b = decoded.chunk(2)
        weights = self.weights(wanted, scaling)
        error = (decoded - wanted) * weights
        asymmetry = (from_a - from_b[..., self.swap]) * weights.chunk(2)[0]  # both views should tell one story
        return (error**2).sum(dim=(1, 2)).mean() + self.symmetry * (asymmetry**2).sum(dim=(1, 2)).mean()

    def embedding(self, states: Tensor, decoded: Tensor, scaling: Normalisation) -> Tensor:
        """What is clustered, from the decoder's states and its output."""
        return decoded * self.weights(decoded, scaling)

    def weights(self, clips: Tensor, scaling: Normalisation) -> Tensor:
        """How much each value of normalised clips [clips, decoded steps, inputs] counts, in the loss and in clustering.

        Animals do most kinds of things in contact, so the classes are spent there, not on ways of standing apart.
        """
        seconds = (torch.arange(self.decoded_steps) + 0.5 - self.decoded_steps // 2) * self.step_frames / FPS
        focus = torch.exp(-0.5 * (seconds / FOCUS_S) ** 2)
        gap = self.inputs.index("gap")
        log_gap = clips[..., gap] @ focus / focus.sum() / float(scaling.scale[gap] or 1) + float(scaling.offset[gap])
        nearness = 1 / (1 + ((log_gap.exp() - TOUCHING) / REACH) ** 2)
        counts = torch.where(torch.arange(len(self.inputs)) == gap, 1, nearness[:, None]) * self._input_weights
        return focus[:, None] * counts[:, None]

    def centres(self, points: np.ndarray) -> np.ndarray:
        return mirrored_centres(points, k_means(points, self.clusters, self.restarts, self.seed))

    def schedule(self, epochs: int, rounds_done: int) -> Callable[[float], float]:
        """From the share of these epochs that is done to the share of the learning rate."""
        return warm_cosine


@dataclass(frozen=True)
class PublishedRecipe(Recipe):
    """Social-Seq as its paper and code describe it, on features that can be had in two dimensions."""

    name = "published"
    restarts = 10
    keeps_sizes = False
    patience = 10

    inputs: tuple[str, ...] = tuple(NAMES)
    clusters: int = 42
    max_lost_s: float = 0.5
    max_windows: int = 20_000
    stride: int = 3
    step_frames: int = 1
    seen_steps: int = WINDOW
    decoded_steps: int = WINDOW
    batch: int = 32
    learning_rate: float = 1e-3
    epochs: int = 100
    epoch_steps: int = 0
    rounds: int = 4
    round_epochs: int = 5
    symmetry: float = 0.0
    agreement: float = 0.0

    def columns(self, a: BodyPoints, b: BodyPoints) -> Columns:
        return published_inputs(a, b)

    def normalisation(self, clips: np.ndarray) -> Normalisation:
        return percentile_ranges(clips, self.inputs)

    def decoding_loss(self, decoded: Tensor, wanted: Tensor, scaling: Normalisation) -> Tensor:
        return (decoded - wanted).abs().sum(dim=2).mean()

    def embedding(self, states: Tensor, decoded: Tensor, scaling: Normalisation) -> Tensor:
        return states

    def weights(self, clips: Tensor, scaling: Normalisation) -> Tensor:
        return torch.ones(())

    def centres(self, points: np.ndarray) -> np.ndarray:
        return k_means(points, self.clusters, self.restarts, self.seed)

    def schedule(self, epochs: int, rounds_done: int) -> Callable[[float], float]:
        return lambda done: DECAY ** (done * epochs // DECAY_EPOCHS + rounds_done * epochs // DECAY_EPOCHS)


RECIPES: dict[str, type[Recipe]] = {"context": Recipe, "published": PublishedRecipe}


def make_recipe(name: str = "context", changes: Mapping[str, Any] | None = None) -> Recipe:
    """A named recipe with changes, which may be numbers or the text of `--set`."""
    if name not in RECIPES:
        raise InputError("--recipe", f"there is no recipe {name!r}", f"Use one of: {', '.join(RECIPES)}.")
    return RECIPES[name](**{key: checked(key, value, Recipe) for key, value in (changes or {}).items()})
