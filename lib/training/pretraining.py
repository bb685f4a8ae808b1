"""Pretrain without labels: hide spans of a window, and have the network restore what the animals did there."""

import re
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..config import Settings
from ..model import Network
from ..pose.columns import Inputs
from .loop import fit
from .supervised import Batches, make_plan

SPAN_S = 0.5
HIDDEN_SHARE = 0.4
# Where the main nodes are and how they move, and what holds for each animal and the pair; nothing rolling.
_WANTED = r"(agent|target)\.(nose|body_center|tail_base)\.(from_|velocity).*|(agent|target|pair)\.\w+"


def restored_columns(inputs: Inputs) -> list[int]:
    return [i for i, column in enumerate(inputs.columns) if re.fullmatch(_WANTED, column.name)]


def pretrain(
    network: Network, batches: Batches, inputs: Inputs, settings: Settings, checkpoint: Path
) -> list[dict[str, float]]:
    """`network` has one output for each of `restored_columns`."""
    sampler, augment = batches
    device, span = sampler.device, max(round(SPAN_S * settings.rate), 1)
    plan, count = make_plan(network, batches, settings, settings.pretrain_epochs, seed=0, seconds=0)
    restored, spans = (
        torch.tensor(restored_columns(inputs), device=device),
        torch.arange(settings.window, device=device) // span,
    )

    def batch_loss(model: nn.Module) -> Tensor:
        windows = augment(sampler.draw(count), plan.dtype)
        hidden = (torch.rand(count, settings.window, 1, device=device) < HIDDEN_SHARE)[:, spans]
        shown = torch.where(hidden, network.mean.to(plan.dtype), windows.features)
        truth = (windows.features[..., restored] - network.mean[restored]) * network.scale[restored]
        errors = F.smooth_l1_loss(model(shown, windows.ids, windows.valid).float(), truth, reduction="none")
        return (errors * (hidden & (windows.targets >= 0))).mean()

    return fit(network, batch_loss, plan, checkpoint=checkpoint, description="pretraining")
