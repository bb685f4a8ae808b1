"""Augmentation on cached features, on any device. Each change is a permutation of columns, a factor, or a mask."""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor

from ..config import Settings
from ..pose.columns import FIXED_POINT, Inputs, landmark_columns
from ..work.streams import Stream
from .sampling import Batch
from .targets import UNSCORED

MIRRORED, SWAPPED = 1, 2  # a view is the sum of those that hold


class Views:
    """From stored rows to a network's inputs, in one of four views: as it is, mirrored, with roles swapped, or both."""

    def __init__(self, inputs: Inputs, device: torch.device) -> None:
        self.order, signs = (torch.tensor(array, device=device) for array in inputs.views)
        self.factor = signs / FIXED_POINT
        self.social = torch.tensor([column.social for column in inputs.columns], device=device)
        self.names = [column.name for column in inputs.columns]

    def __call__(self, stored: Tensor, view: Tensor, dtype: torch.dtype, gain: Tensor | float = 1.0) -> Tensor:
        """int16 [B, T, stored columns] and each window's view -> [B, T, inputs] in natural units."""
        permuted = stored.gather(2, self.order[view][:, None].expand(-1, stored.shape[1], -1))
        return permuted.to(dtype).mul_((self.factor[view] * gain)[:, None].to(dtype))

    def without_lost_partner(self, features: Tensor, among: Tensor | bool = True) -> Tensor:
        """For actions on oneself: a partner that has not come yet, or has long been out of sight, is not there."""
        if "target.is_present" not in self.names:
            return features
        is_absent = features[..., self.names.index("target.is_present")] == 0
        is_lost = features[..., self.names.index("target.center_unseen_for")] >= 1
        is_gone = ((is_absent | is_lost) & among).to(features.dtype)  # a CPU is slow with masks
        return features.addcmul(features * self.social.to(features.dtype), is_gone[..., None], value=-1)


class Exchanges:
    """Two landmarks with a behaviour each, such as `explore_a` and `explore_b`, change names, so each teaches both."""

    def __init__(self, inputs: Inputs, actions: Sequence[str], device: torch.device) -> None:
        names, columns, outputs = [column.name for column in inputs.columns], [], []
        for first, second in combinations(inputs.landmarks, 2):
            kinds = [name.removesuffix(first) for name in actions if name.endswith(f"_{first}")]
            twins = _both_ways({kind + first: kind + second for kind in kinds if kind + second in actions})
            if twins:
                own = zip(*(landmark_columns(inputs.nodes, [landmark]) for landmark in (first, second)))
                other = _both_ways({a.name: b.name for a, b in own if a.name in inputs.stored})
                columns.append([names.index(other.get(name, name)) for name in names])
                outputs.append([actions.index(twins[name]) if name in twins else -1 for name in actions])
        self.columns, self.outputs = torch.tensor(columns, device=device), torch.tensor(outputs, device=device)

    def __call__(self, batch: Batch) -> Batch:
        """Half of the windows that score such a behaviour. Their other actions go unscored."""
        if not len(self.columns):
            return batch
        chosen = torch.randint(len(self.columns), (len(batch.features),), device=self.columns.device)
        outputs = self.outputs[chosen][:, None].expand_as(batch.targets)
        targets = batch.targets.gather(2, outputs.clamp(min=0)).masked_fill(outputs < 0, UNSCORED)
        features = batch.features.gather(2, self.columns[chosen][:, None].expand_as(batch.features))
        is_scored = (targets != UNSCORED).flatten(1).any(dim=1)
        used = (is_scored & (torch.rand(len(chosen), device=chosen.device) < 0.5))[:, None, None]
        return batch._replace(features=features.where(used, batch.features), targets=targets.where(used, batch.targets))


def _both_ways(twins: dict[str, str]) -> dict[str, str]:
    return twins | {second: first for first, second in twins.items()}


class Augmenter:
    def __init__(
        self,
        settings: Settings,
        inputs: Inputs,
        streams: list[Stream],
        undirected: list[bool],
        device: torch.device,
        actions: Sequence[str] = (),
    ) -> None:
        def tensor(values: list) -> Tensor:
            return torch.tensor(values, device=device)

        self.settings, self.device, self.views = settings, device, Views(inputs, device)
        self.exchanges = Exchanges(inputs, actions, device)
        self.undirected = tensor(undirected)
        self.stored_view = tensor([SWAPPED * stream.is_swapped for stream in streams])
        self.is_self = tensor([stream.pair[0] == stream.pair[1] for stream in streams])
        self.drops_partners = settings.partner_dropout > 0 and bool(self.is_self.any())
        self.size_power = tensor([0.5 * column.sized for column in inputs.columns])
        self.needs = tensor([[point in column.points for column in inputs.columns] for point in inputs.points]).float()

    def _chance(self, share: float, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device) < share

    def plain(self, batch: Batch, dtype: torch.dtype) -> Batch:
        """The batch as prediction would see it."""
        return self._in_view(batch, 0, 1.0, dtype)

    def __call__(self, batch: Batch, dtype: torch.dtype) -> Batch:
        s, count = self.settings, len(batch.features)
        is_self = self.is_self[batch.streams]
        # Swapping roles keeps the meaning of an undirected action alone, so the others go unscored in that window.
        has_undirected = ((batch.targets != UNSCORED) & self.undirected).flatten(1).any(dim=1)
        swapped = self._chance(0.5, count) & has_undirected & ~is_self
        targets = batch.targets.masked_fill(swapped[:, None, None] & ~self.undirected, UNSCORED)
        ids = torch.where(swapped[:, None], torch.cat([batch.ids[:, :1], batch.ids[:, 1:].flip(1)], 1), batch.ids)
        unknown_lab = self._chance(s.id_dropout / 5, count, 1)
        ids = ids * ~(unknown_lab | torch.cat([unknown_lab, self._chance(s.id_dropout, count, 2)], dim=1))
        size = ((2 * torch.rand(count, 1, device=self.device) - 1) * s.scale_jitter).exp()
        gain = size**self.size_power
        gain *= self._chance(s.point_dropout, count, len(self.needs)).float() @ self.needs == 0
        gain *= ~((self._chance(s.partner_dropout, count) & is_self)[:, None] & self.views.social)
        view = MIRRORED * self._chance(0.5, count) + SWAPPED * swapped
        return self.exchanges(self._in_view(batch._replace(targets=targets, ids=ids), view, gain, dtype))

    def _in_view(self, batch: Batch, view: Tensor | int, gain: Tensor | float, dtype: torch.dtype) -> Batch:
        features = self.views(batch.features, self.stored_view[batch.streams] ^ view, dtype, gain)
        if self.drops_partners:
            features = self.views.without_lost_partner(features, self.is_self[batch.streams, None])
        return batch._replace(features=features)
