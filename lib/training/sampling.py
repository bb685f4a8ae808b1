"""Draw training windows from cached streams: on the GPU if it can hold them, or else on the CPU, ahead of time."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from ..config import Settings
from .hardware import can_hold
from .targets import FULL, UNSCORED

GATHERING_THREADS = 3


class Arrays(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> np.ndarray: ...


class Batch(NamedTuple):
    features: Tensor  # [B, T, columns]; int16 as drawn, in natural units once augmented
    targets: Tensor  # int8 [B, T, actions]
    ids: Tensor  # [B, 3]: lab, agent, target
    valid: Tensor | None  # [B, T], or None where nothing is padded
    streams: Tensor  # [B]: the stream that each window is from
    steps: Tensor  # [B, T]: and the steps of it


class StepStore:
    """The rows of many arrays: held on the device if `resident`, or else read from the arrays for each batch."""

    def __init__(self, arrays: Arrays, device: torch.device, resident: bool) -> None:
        self.arrays, self.held = arrays, None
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
        rows = [self.arrays[stream][index] for stream, index in zip(streams.tolist(), steps.numpy())]
        return torch.from_numpy(np.stack(rows))


class Sampler:
    """Action-rich sampling: a window with an action is `action_boost` times as likely as one without.

    A lab's share of the windows is its share of the data to the power 1 - `lab_balance`, so that a small lab counts,
    as it does in the metric. Without `targets`, every window counts as scored. Copies of one stream count by their
    `shares`, which add up to 1.
    """

    def __init__(
        self,
        features: Arrays,
        targets: Arrays | None,
        ids: np.ndarray,
        settings: Settings,
        device: torch.device,
        shares: np.ndarray | None = None,
    ) -> None:
        self.window, self.hop, self.device = settings.window, max(settings.window // 4, 1), device
        lengths = np.array([len(features[i]) for i in range(len(features))])
        weights = [self._weights(n, targets[i] if targets else None, settings) for i, n in enumerate(lengths)]
        streams = np.repeat(np.arange(len(lengths)), [len(w) for w in weights])
        weight, labs = np.concatenate(weights), ids[streams, 0]
        share = 1.0 if shares is None else shares[streams]
        lab_windows = np.bincount(labs, (weight > 0) * share)
        weight *= share
        weight *= (lab_windows ** (1 - settings.lab_balance) / np.bincount(labs, weight).clip(1e-9))[labs]
        self.lab_steps = lab_windows * self.hop
        self.scored_steps = round(self.lab_steps.sum())
        self.pads = lengths.min() < self.window
        starts = np.concatenate([np.arange(len(w)) * self.hop for w in weights])
        size = sum(lengths.sum() * arrays[0].shape[1] * arrays[0].itemsize for arrays in (features, targets) if arrays)
        resident = can_hold(device, size)
        self.home = device if resident else torch.device("cpu")  # where windows are chosen and gathered
        self.streams, self.starts, self.lengths, self.ids, self.cumulative = (
            torch.tensor(array, device=self.home) for array in (streams, starts, lengths, ids, np.cumsum(weight))
        )
        self.features = StepStore(features, device, resident)
        self.targets = StepStore(targets, device, resident) if targets else None
        self.frequency = torch.tensor(_frequency(targets) if targets else [0], dtype=torch.float32, device=device)
        self._threads = ThreadPoolExecutor(GATHERING_THREADS)
        self._coming: dict[int, Future[Batch]] = {}
        self._next: Future[Batch] | None = None

    def _weights(self, steps: int, targets: np.ndarray | None, settings: Settings) -> np.ndarray:
        """The weight of the window around each hop."""
        starts = np.arange(0, steps, self.hop)
        if targets is None:
            return np.ones(len(starts))
        best = np.maximum.reduceat(targets.max(axis=1), starts)
        has_action = np.convolve(best > 0, np.ones(3))[1:-1] > 0
        return np.where(has_action, settings.action_boost, 1.0) * (best >= 0)

    def prefetch(self, count: int, seeds: list[int]) -> None:
        """Gather a batch for each seed in the background. The next `draw` returns that of the first.

        A batch depends on its seed alone, so it does not matter how far ahead a stopped run had got.
        """
        for seed in seeds:
            if seed not in self._coming:
                self._coming[seed] = self._threads.submit(self._gather_ahead, count, seed)
        self._next = self._coming[seeds[0]]
        self._coming = {seed: self._coming[seed] for seed in seeds[1:]}

    def draw(self, count: int) -> Batch:
        batch = self._next.result() if self._next else self._gather(count, None)
        self._next = None
        return Batch._make(None if part is None else part.to(self.device, non_blocking=True) for part in batch)

    def rows_of(self, streams: Tensor, steps: Tensor) -> Tensor:
        """[B], [B, T] -> [B, T, columns]"""
        return self.features.gather(streams.to(self.home), steps.to(self.home)).to(self.device)

    def _gather_ahead(self, count: int, seed: int) -> Batch:
        batch = self._gather(count, torch.Generator().manual_seed(seed))
        if self.device.type != "cuda":
            return batch
        with torch.cuda.device(self.device):  # from pinned memory, the copy does not wait for the GPU's queue
            return Batch._make(None if part is None else part.pin_memory() for part in batch)

    def _gather(self, count: int, generator: torch.Generator | None) -> Batch:
        chance, shift = torch.rand(2, count, generator=generator, dtype=torch.float64, device=self.home)
        picks = torch.searchsorted(self.cumulative, chance * self.cumulative[-1], right=True)
        picks = picks.clamp(max=len(self.starts) - 1)
        streams, middles = self.streams[picks], self.starts[picks] + (shift * self.hop).long()
        lengths = self.lengths[streams]
        starts = (middles - self.window // 2).minimum(lengths - self.window).clamp(min=0)
        steps = starts[:, None] + torch.arange(self.window, device=self.home)
        valid, steps = steps < lengths[:, None], steps.minimum(lengths[:, None] - 1)
        features = self.features.gather(streams, steps)
        targets = self.targets.gather(streams, steps) if self.targets else valid.new_zeros((*valid.shape, 1)).char()
        targets = targets.masked_fill(~valid[..., None], UNSCORED)
        return Batch(features, targets, self.ids[streams], valid if self.pads else None, streams, steps)


def _frequency(targets: Arrays) -> np.ndarray:
    """Each action's share of the time in which it was scored."""
    filled, scored = np.zeros((2, targets[0].shape[1]), np.int64)
    for own in (targets[i] for i in range(len(targets))):
        filled += own.clip(min=0).sum(axis=0, dtype=np.int64)
        scored += (own >= 0).sum(axis=0)
    return filled / FULL / np.maximum(scored, 1)
