"""A fitted discovery model, and how it labels a pair frame by frame."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .encounters import Encounter
from .features import role_swap
from .inputs import Normalisation, input_names
from .network import SequenceAutoencoder
from .recipe import WINDOW, Recipe

APART, UNKNOWN = 0, -1  # the labels of frames without a class; classes count from 1
CHUNK = 256  # windows at a time: few enough for the GRU's states to stay in the processor's cache


class FrameLabels(NamedTuple):
    cluster: np.ndarray  # int16 [2, frames]: A's class with B as its partner, then B's with A
    confidence: np.ndarray  # float32 [2, frames]; 0 without a class


def middle(clips: np.ndarray, steps: int) -> np.ndarray:
    """The middle steps of clips [..., steps, inputs]."""
    first = clips.shape[-2] // 2 - steps // 2
    return clips[..., first : first + steps, :]


@dataclass(frozen=True)
class Discovery:
    recipe: Recipe
    normalisation: Normalisation
    network: SequenceAutoencoder
    mirror: np.ndarray  # [classes], counted from 0: the partner's class

    @cached_property
    def swap(self) -> np.ndarray:
        return role_swap(input_names(self.recipe.published))

    @property
    def identity(self) -> str:
        """The same for two models only if their class numbers mean the same."""
        return hashlib.sha1(
            b"".join(weights.numpy().data for weights in self.network.state_dict().values())
        ).hexdigest()

    def views(self, clips: np.ndarray, steps: int) -> Tensor:
        """[2 x windows, steps, inputs]: the normalised middle of each clip from A's view, then from B's."""
        normal = self.normalisation(middle(clips, steps))
        return torch.from_numpy(np.concatenate([normal, normal[..., self.swap]]))

    @torch.no_grad()
    def apply(self, function: Callable[[Tensor], Tensor], clips: np.ndarray) -> np.ndarray:
        """[2, windows, ...]: a function of what the encoder sees, for both views of each window."""
        chunks = (clips[i : i + CHUNK] for i in range(0, len(clips), CHUNK))
        results = [function(self.views(chunk, self.recipe.seen_steps)).unflatten(0, (2, -1)) for chunk in chunks]
        return torch.cat(results, dim=1).numpy()

    def probabilities(self, clips: np.ndarray) -> np.ndarray:
        """[2, windows, classes]. Each view is classified on its own, so the two are free to disagree."""
        return self.apply(lambda views: self.network(views).softmax(dim=1), clips)

    def label(self, encounter: Encounter) -> FrameLabels:
        """Each frame takes the sliding window whose centre is nearest, the earlier of two."""
        frames, stride = len(encounter.valid), self.recipe.stride
        if frames < WINDOW:
            return FrameLabels(np.full((2, frames), UNKNOWN, np.int16), np.zeros((2, frames), np.float32))
        starts = np.arange(0, frames - WINDOW + 1, stride)
        window = np.clip((np.arange(frames) - WINDOW // 2 + (stride - 1) // 2) // stride, 0, len(starts) - 1)
        known = encounter.valid & encounter.well_tracked(starts)[window]
        wanted = known & encounter.close
        needed = np.unique(window[wanted])
        cluster, confidence = np.zeros((2, len(starts)), np.int16), np.zeros((2, len(starts)), np.float32)
        for first in range(0, len(needed), CHUNK):
            some = needed[first : first + CHUNK]
            probabilities = self.probabilities(encounter.clips(starts[some], self.recipe.seen_steps))
            cluster[:, some], confidence[:, some] = probabilities.argmax(axis=2) + 1, probabilities.max(axis=2)
        without_class = np.where(known, APART, UNKNOWN).astype(np.int16)
        return FrameLabels(np.where(wanted, cluster[:, window], without_class), confidence[:, window] * wanted)
