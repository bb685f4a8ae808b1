"""Draw training windows from cached streams, on the device that trains."""

from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ..config import Settings
from .hardware import free_gpu_bytes
from .targets import FULL, UNSCORED

RESIDENT_SHARE = 0.6  # of a GPU's free memory, which the cached rows may take


class Arrays(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> np.ndarray: ...


class Batch(NamedTuple):
    features: Tensor  # [B, T, columns]; int16 as drawn, in natural units once augmented
    targets: Tensor  # int8 [B, T, actions]
    ids: Tensor  # [B, 3]: lab, agent, target
    valid: Tensor | None  # [B, T], or None where nothing is padded


class Rows:
    """The rows of many arrays: held on the device if `resident`, or else read from the arrays for each batch."""

    def __init__(self, arrays: Arrays, device: torch.device, resident: bool) -> None:
        self.arrays, self.device, self.held = arrays, device, None
        if resident:
            edges = np.cumsum([0, *(len(arrays[i]) for i in range(len(arrays)))])
            self.offsets = torch.tensor(edges, device=device)
            self.held = torch.tensor(arrays[0][:0], device=device).new_empty((edges[-1], arrays[0].shape[1]))
            for i in range(len(arrays)):
                self.held[edges[i] : edges[i + 1]] = torch.tensor(arrays[i])

    def gather(self, streams: Tensor, steps: Tensor) -> Tensor:
        """[B], [B, T] -> [B, T, columns]"""
        if self.held is not None:
            return self.held[self.offsets[streams, None] + steps]
        rows = [self.arrays[stream][index] for stream, index in zip(streams.tolist(), steps.cpu().numpy())]
        return torch.from_numpy(np.stack(rows)).to(self.device)


class Sampler:
    """Action-rich sampling: a window with an action is `action_boost` times as likely as one without.

    A lab's share of the windows is its share of the data to the power 1 - `lab_balance`, so that a small lab counts,
    as it does in the metric. Without `targets`, every window counts as scored.
    """

    def __init__(
        self, features: Arrays, targets: Arrays | None, ids: np.ndarray, settings: Settings, device: torch.device
    ) -> None:
        self.window, self.hop, self.device = settings.window, max(settings.window // 4, 1), device
        lengths = np.array([len(features[i]) for i in range(len(features))])
        weights = [self._weights(n, targets[i] if targets else None, settings) for i, n in enumerate(lengths)]
        streams = np.repeat(np.arange(len(lengths)), [len(w) for w in weights])
        weight, labs = np.concatenate(weights), ids[streams, 0]
        lab_windows = np.bincount(labs, weight > 0)
        weight *= (lab_windows ** (1 - settings.lab_balance) / np.bincount(labs, weight).clip(1e-9))[labs]
        self.scored_steps = int(lab_windows.sum()) * self.hop
        self.pads = lengths.min() < self.window
        starts = np.concatenate([np.arange(len(w)) * self.hop for w in weights])
        self.streams, self.starts, self.lengths, self.ids, self.cumulative = (
            torch.tensor(array, device=device) for array in (streams, starts, lengths, ids, np.cumsum(weight))
        )
        size = lengths.sum() * features[0].shape[1] * features[0].itemsize
        resident = device.type == "cuda" and size < RESIDENT_SHARE * free_gpu_bytes(device)
        self.features = Rows(features, device, resident)
        self.targets = Rows(targets, device, resident) if targets else None
        self.frequency = torch.tensor(_frequency(targets) if targets else [0], dtype=torch.float32, device=device)

    def _weights(self, steps: int, targets: np.ndarray | None, settings: Settings) -> np.ndarray:
        """The weight of the window around each hop."""
        starts = np.arange(0, steps, self.hop)
        if targets is None:
            return np.ones(len(starts))
        best = np.maximum.reduceat(targets.max(axis=1), starts)
        has_action = np.convolve(best > 0, np.ones(3))[1:-1] > 0
        return np.where(has_action, settings.action_boost, 1.0) * (best >= 0)

    def draw(self, count: int) -> Batch:
        chance, shift = torch.rand(2, count, dtype=torch.float64, device=self.device)
        picks = torch.searchsorted(self.cumulative, chance * self.cumulative[-1], right=True)
        picks = picks.clamp(max=len(self.starts) - 1)
        streams, middles = self.streams[picks], self.starts[picks] + (shift * self.hop).long()
        lengths = self.lengths[streams]
        starts = (middles - self.window // 2).minimum(lengths - self.window).clamp(min=0)
        steps = starts[:, None] + torch.arange(self.window, device=self.device)
        valid, steps = steps < lengths[:, None], steps.minimum(lengths[:, None] - 1)
        features = self.features.gather(streams, steps)
        targets = self.targets.gather(streams, steps) if self.targets else valid.new_zeros((*valid.shape, 1)).char()
        targets = targets.masked_fill(~valid[..., None], UNSCORED)
        return Batch(features, targets, self.ids[streams], valid if self.pads else None)


def _frequency(targets: Arrays) -> np.ndarray:
    """Each action's share of the time in which it was scored."""
    filled = sum(targets[i].clip(min=0).sum(axis=0, dtype=np.int64) for i in range(len(targets)))
    scored = sum((targets[i] >= 0).sum(axis=0) for i in range(len(targets)))
    return filled / FULL / np.maximum(scored, 1)
