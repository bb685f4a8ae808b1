"""What the training loop needs to teach a network: a plan, normalisation, and a loss.

A network learns from labels, from other networks, or by restoring hidden spans of pose.
"""

import math
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..config import Settings
from ..model import Network
from ..pose.columns import Inputs
from . import hardware
from .augment import Augmenter, Views
from .loop import Plan, fit
from .loss import class_weights, masked_loss
from .sampling import Batch, Sampler

MIN_DEVIATION = 0.1  # a column that barely varies in training must not explode on other data
SAMPLE_WINDOWS = 256
HELD_OUT_WINDOWS = 128
DRAWN_PER_ROOT_STEP = 5500  # unless `epochs` is set, a lab with four times the labels is trained on twice as long
CPU_MICRO_BATCH = 2**22  # width x steps that a CPU takes at once, which bounds its memory
HIDDEN_SPAN_S = 0.5  # in pretraining
HIDDEN_SHARE = 0.4
# Where the main nodes are and how they move, and what holds for each animal and the pair; nothing rolling.
_RESTORED = r"(agent|target)\.(nose|body_center|tail_base)\.(from_|velocity).*|(agent|target|pair)\.\w+"


class Batches(NamedTuple):
    sampler: Sampler
    augmenter: Augmenter


def make_plan(
    network: Network, batches: Batches, settings: Settings, epochs: float, seed: int, seconds: float
) -> tuple[Plan, int]:
    """The plan, and the windows that each process draws at a time. An epoch is as many steps as the data has."""

    def forward(count: int) -> Tensor:
        batch = batches.augmenter.plain(sampler.draw(count), dtype)
        return network(batch.features, batch.ids, batch.valid)

    sampler = batches.sampler
    dtype = hardware.compute_type(sampler.device, settings)
    each = math.ceil(settings.batch / hardware.world_size())
    limit = hardware.windows_that_fit(network, forward, dtype, min(settings.micro_batch, each))
    if sampler.device.type == "cpu":
        limit = min(limit, max(CPU_MICRO_BATCH // (settings.width * settings.window * settings.blocks), 1))
    accumulate = math.ceil(each / limit)
    count = math.ceil(each / accumulate)
    automatic = settings.length_factor * DRAWN_PER_ROOT_STEP * np.sqrt(sampler.lab_steps).sum()
    drawn = epochs * sampler.scored_steps or automatic
    updates = math.ceil(drawn / (settings.batch * settings.window))
    plan = Plan(
        min(max(updates, settings.min_steps), settings.max_steps),
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        accumulate=accumulate,
        averaging=settings.averaging,
        seconds=seconds,
        evaluations=math.ceil(drawn / sampler.scored_steps) if settings.patience else 8,
        patience=settings.patience,
        seed=seed,
        dtype=dtype,
        compile=settings.compile,
        prefetch=partial(sampler.prefetch, count) if sampler.home != sampler.device else None,
    )
    return plan, count


def set_normalisation(network: Network, sampler: Sampler, views: Views, settings: Settings) -> None:
    """Standardise each column over all four views. Nodes share their statistics, as they share the GAT's weights."""
    view = torch.arange(SAMPLE_WINDOWS, device=sampler.device) % 4
    rows = views(sampler.draw(SAMPLE_WINDOWS).features[:, ::4], view, torch.float32).flatten(0, 1)
    nodes, channels = network.graph
    graph, flat = rows[:, : nodes * channels].reshape(-1, channels), rows[:, nodes * channels :]
    counts = ((flat != 0) | ~network.optional).sum(0).clamp(min=1)
    mean = flat.sum(0) / counts
    deviation = (flat.square().sum(0) / counts - mean.square()).clamp(min=0).sqrt()
    network.mean.copy_(torch.cat([graph.mean(0).repeat(nodes), mean]))
    network.scale.copy_(1 / torch.cat([graph.std(0).repeat(nodes), deviation]).clamp(min=MIN_DEVIATION))
    # Nor will training correct the random weights of a column that never varies, such as that of an untracked part.
    network.from_pair.weight.data *= (flat != flat[0]).any(dim=0)
    if settings.inputs == "coordinates":
        network.scale *= torch.tensor([".from_agent_" in name for name in views.names], device=sampler.device)


def make_losses(
    training: Batches, held_out: Batches | None, count: int, settings: Settings, dtype: torch.dtype
) -> tuple[Callable[[nn.Module], Tensor], Callable[[nn.Module], float] | None]:
    """The loss of a training batch of `count` windows, and that of the held-out time if there is any."""
    weights = class_weights(training.sampler.frequency)

    def loss_of(model: nn.Module, batch: Batch) -> Tensor:
        return masked_loss(model(batch.features, batch.ids, batch.valid), batch.targets, weights, settings)

    def batch_loss(model: nn.Module) -> Tensor:
        return loss_of(model, training.augmenter(training.sampler.draw(count), dtype))

    def held_out_loss(model: nn.Module) -> float:
        assert held_out
        torch.manual_seed(0)  # the same windows each time
        windows = min(HELD_OUT_WINDOWS, held_out.sampler.scored_steps / settings.window / 2)
        batches = (held_out.sampler.draw(count) for _ in range(math.ceil(windows / count)))
        return torch.stack([loss_of(model, held_out.augmenter.plain(batch, dtype)) for batch in batches]).mean().item()

    return batch_loss, held_out_loss if held_out and held_out.sampler.scored_steps else None


def make_distilling_loss(
    training: Batches, originals: list[int], teachers: list[Network], count: int, dtype: torch.dtype
) -> Callable[[nn.Module], Tensor]:
    """The loss of a student that learns the teachers' mean. One of them, drawn at random, answers each batch.

    Where the student sees a slower camera's copy, the teacher sees its stream of `originals`, so both come to agree.
    """
    original = torch.tensor(originals, device=training.sampler.device)

    def batch_loss(model: nn.Module) -> Tensor:
        batch = training.sampler.draw(count)
        both = torch.cat([batch.features, training.sampler.rows_of(original[batch.streams], batch.steps)], dim=1)
        batch = training.augmenter(batch._replace(features=both), dtype)
        for_student, for_teacher = batch.features.chunk(2, dim=1)
        with torch.no_grad():
            answers = teachers[int(torch.randint(len(teachers), ()))](for_teacher, batch.ids, batch.valid)
        logits, scored = model(for_student, batch.ids, batch.valid).float(), batch.targets >= 0
        return F.binary_cross_entropy_with_logits(logits, answers.float().sigmoid(), scored.float())

    return batch_loss


def restored_columns(inputs: Inputs) -> list[int]:
    return [i for i, column in enumerate(inputs.columns) if re.fullmatch(_RESTORED, column.name)]


def pretrain(
    network: Network, batches: Batches, inputs: Inputs, settings: Settings, checkpoint: Path
) -> list[dict[str, float]]:
    """`network` has one output for each of `restored_columns`."""
    sampler, augment = batches
    device, span = sampler.device, max(round(HIDDEN_SPAN_S * settings.rate), 1)
    plan, count = make_plan(network, batches, settings, settings.pretrain_epochs, seed=0, seconds=0)
    restored = torch.tensor(restored_columns(inputs), device=device)
    spans = torch.arange(settings.window, device=device) // span

    def batch_loss(model: nn.Module) -> Tensor:
        windows = augment(sampler.draw(count), plan.dtype)
        hidden = (torch.rand(count, settings.window, 1, device=device) < HIDDEN_SHARE)[:, spans]
        shown = torch.where(hidden, network.mean.to(plan.dtype), windows.features)
        truth = (windows.features[..., restored] - network.mean[restored]) * network.scale[restored]
        errors = F.smooth_l1_loss(model(shown, windows.ids, windows.valid).float(), truth, reduction="none")
        return (errors * (hidden & (windows.targets >= 0))).mean()

    return fit(network, batch_loss, plan, checkpoint=checkpoint, description="pretraining")
