"""The two ways to discover classes, ours and the published one, with their settings and their scaling of inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from ..config import checked
from ..training.loop import warm_cosine
from .clustering import k_means, mirrored_centres
from .features import FPS, NAMES, TOUCHING, WINDOW, BodyPoints, both, context_inputs, published_inputs, role_swap

FOCUS_S = 0.45  # the standard deviation of the weights with which the decoded steps enter the clustering
REACH = 0.25  # body lengths: across a gap of this size, all else counts half in the clustering
DECAY, DECAY_EPOCHS = 0.95, 5  # of the published learning rate
NORMALISATION_SAMPLE = 100_000  # steps
LIMIT = 4.0  # in standard deviations, or in 95th percentiles of speed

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


@dataclass(frozen=True)
class Normalisation:
    """Arrays are [inputs], and alike for A and B, so that swapping roles stays a permutation."""

    median: np.ndarray
    offset: np.ndarray
    scale: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = (np.where(np.isnan(values), self.median, values) - self.offset) * self.scale
        return np.clip(scaled, self.low, self.high, out=scaled)


def percentile_ranges(clips: np.ndarray, names: Sequence[str]) -> Normalisation:
    """As published: speeds in their 95th percentiles, and each other input's range mapped to 0 to 1."""
    least, median, usual, most = np.nanpercentile(_both_views(clips, names), [0.1, 50, 95, 99.9], axis=0)
    is_speed = np.isin(names, both("speed"))
    offset = np.where(is_speed, 0, least)
    spread = np.where(is_speed, usual, most - least)
    return _normalisation(median, offset, spread, np.zeros_like(median), np.where(is_speed, LIMIT, 1))


def standard_scores(clips: np.ndarray, names: Sequence[str]) -> Normalisation:
    rows = _both_views(clips, names)
    limit = np.full(len(names), LIMIT)
    return _normalisation(np.nanmedian(rows, axis=0), np.nanmean(rows, axis=0), np.nanstd(rows, axis=0), -limit, limit)


def _both_views(clips: np.ndarray, names: Sequence[str]) -> np.ndarray:
    """A sample of the steps of clips [windows, steps, inputs], as rows."""
    rows = clips.reshape(-1, len(names))
    rows = rows[:: len(rows) // NORMALISATION_SAMPLE + 1]
    rows = np.concatenate([rows, rows[:, role_swap(names)]]).astype(np.float64)
    rows[:, np.isnan(rows).all(axis=0)] = 0
    return rows


def _normalisation(median: np.ndarray, offset: np.ndarray, spread: np.ndarray, *limits: np.ndarray) -> Normalisation:
    scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-4)  # less is rounding in a constant
    return Normalisation(*(values.astype(np.float32) for values in (median, offset, scale, *limits)))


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

    def columns(self, a: BodyPoints, b: BodyPoints) -> dict[str, np.ndarray]:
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

    def columns(self, a: BodyPoints, b: BodyPoints) -> dict[str, np.ndarray]:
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
    return RECIPES[name](**{key: checked(key, value, Recipe) for key, value in (changes or {}).items()})
