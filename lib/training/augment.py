"""Augmentation on cached features, on any device. Each change is a permutation of columns, a factor, or a mask."""

import torch
from torch import Tensor

from ..config import Settings
from ..data.recording import TAIL_TIP
from ..pose import columns as c
from .sampling import Batch
from .targets import UNSCORED


class Views:
    """The four ways to see a pair: as it is, mirrored, with roles swapped, and both."""

    def __init__(self, device: torch.device) -> None:
        mirror, swap, sign = (torch.tensor(array, device=device) for array in (c.MIRROR, c.SWAP, c.MIRROR_SIGN))
        same, ones = torch.arange(len(sign), device=device), torch.ones_like(sign)
        self.order = torch.stack([same, mirror, swap, swap[mirror]])
        self.factor = torch.stack([ones, sign, ones, sign]) / c.FIXED_POINT

    def __call__(self, stored: Tensor, view: Tensor, dtype: torch.dtype, gain: Tensor | float = 1.0) -> Tensor:
        """int16 [B, T, columns] and each window's view (mirrored + 2 x swapped) -> features in natural units."""
        columns = stored.shape[2]
        permuted = stored.gather(2, self.order[view, :columns][:, None].expand_as(stored))
        return permuted.to(dtype) * (self.factor[view, :columns] * gain)[:, None].to(dtype)


class Augmenter:
    def __init__(self, settings: Settings, undirected: list[bool], device: torch.device, dtype: torch.dtype) -> None:
        self.settings, self.device, self.dtype, self.views = settings, device, dtype, Views(device)
        self.undirected = torch.tensor(undirected, device=device)
        columns = c.column_count(settings.sightings)
        self.size_power = torch.tensor(c.SIZE_POWER[:columns], device=device)
        self.midtail = torch.tensor(["midtail" in name for name in c.NAMES[:columns]], device=device)

    def _chance(self, share: float, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device) < share

    def __call__(self, windows: Batch) -> Batch:
        s, count = self.settings, len(windows.features)
        # Swapping roles keeps the meaning of an undirected action alone, so the others go unscored in that window.
        swapped = self._chance(0.5, count) & ((windows.targets != UNSCORED) & self.undirected).flatten(1).any(dim=1)
        targets = windows.targets.masked_fill(swapped[:, None, None] & ~self.undirected, UNSCORED)
        ids = torch.where(swapped[:, None], torch.cat([windows.ids[:, :1], windows.ids[:, 1:].flip(1)], 1), windows.ids)
        unknown_lab = self._chance(s.id_dropout / 5, count, 1)
        ids = ids * ~(unknown_lab | torch.cat([unknown_lab, self._chance(s.id_dropout, count, 2)], dim=1))

        size = ((2 * torch.rand(count, 1, device=self.device) - 1) * s.scale_jitter).exp()
        gain = size**self.size_power
        dropped = self._chance(s.point_dropout, count, c.GRAPH_NODES, 1).expand(-1, -1, len(c.NODE))
        gain[:, : c.NODE_COLUMNS] *= ~dropped.flatten(1)
        gain *= ~(dropped[:, TAIL_TIP, :1] & self.midtail)  # many labs do not track the tail's midpoint
        features = self.views(windows.features, self._chance(0.5, count) + 2 * swapped, self.dtype, gain)
        return windows._replace(features=features, targets=targets, ids=ids)
