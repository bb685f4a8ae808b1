"""What the training loop needs to teach a network behaviours: a plan, normalisation and the losses."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn

from ..config import Settings
from ..data.catalogue import Vocabulary
from ..model import Network
from ..pose import columns as c
from . import hardware
from .augment import Augmenter, Views
from .loop import Plan
from .loss import class_weights, masked_loss
from .sampling import Sampler

MIN_DEVIATION = 0.1  # a column that barely varies in training must not explode on other data
SAMPLE_WINDOWS = 256
CPU_MICRO_BATCH = 2**22  # width x steps that a CPU takes at once, which bounds its memory


def make_plan(sampler: Sampler, settings: Settings, epochs: float, seed: int, seconds: float) -> tuple[Plan, int]:
    """The plan, and the windows that each process draws at a time. An epoch is as many steps as the data has."""
    each = math.ceil(settings.batch / hardware.world_size())
    limit = settings.micro_batch
    if sampler.device.type == "cpu":
        limit = min(limit, max(CPU_MICRO_BATCH // (settings.width * settings.window * settings.blocks), 1))
    accumulate = math.ceil(each / limit)
    steps = math.ceil(epochs * sampler.scored_steps / (settings.batch * settings.window))
    plan = Plan(
        steps=min(max(steps, settings.min_steps), settings.max_steps),
        learning_rate=settings.learning_rate,
        weight_decay=settings.weight_decay,
        accumulate=accumulate,
        averaging=settings.averaging,
        seconds=seconds,
        evaluations=math.ceil(epochs) if settings.patience else 8,
        patience=settings.patience,
        seed=seed,
        dtype=hardware.compute_type(sampler.device, settings),
        compile=settings.compile,
    )
    return plan, math.ceil(each / accumulate)


def set_normalisation(network: Network, sampler: Sampler, settings: Settings) -> None:
    """Standardise each column over all four views. Nodes share their statistics, as they share the GAT's weights."""
    view = torch.arange(SAMPLE_WINDOWS, device=sampler.device) % 4
    rows = Views(sampler.device)(sampler.draw(SAMPLE_WINDOWS).features[:, ::4], view, torch.float32).flatten(0, 1)
    nodes, pair = rows[:, : c.NODE_COLUMNS].reshape(-1, len(c.NODE)), rows[:, c.NODE_COLUMNS :]
    network.mean.copy_(torch.cat([nodes.mean(0).repeat(c.GRAPH_NODES), pair.mean(0)]))
    network.scale.copy_(1 / torch.cat([nodes.std(0).repeat(c.GRAPH_NODES), pair.std(0)]).clamp(min=MIN_DEVIATION))
    # Nor will training correct the random weights of a column that never varies, such as that of an untracked part.
    network.from_pair.weight.data *= (pair != pair[0]).any(dim=0)
    if settings.inputs == "coordinates":
        names = c.NAMES[: len(network.scale)]
        network.scale *= torch.tensor([".from_agent_" in name for name in names], device=sampler.device)


def make_losses(
    training: Sampler,
    held_out: Sampler | None,
    count: int,
    vocabulary: Vocabulary,
    settings: Settings,
    dtype: torch.dtype,
) -> tuple[Callable[[nn.Module], Tensor], Callable[[nn.Module], float] | None]:
    """The loss of a training batch of `count` windows, and that of the held-out videos if there are any."""
    undirected = [action in vocabulary.undirected for action in vocabulary.actions]
    augment, weights = Augmenter(settings, undirected, training.device, dtype), class_weights(training.frequency)

    def batch_loss(model: nn.Module) -> Tensor:
        windows = augment(training.draw(count))
        return masked_loss(model(windows.features, windows.ids, windows.valid), windows.targets, weights, settings)

    def held_out_loss(model: nn.Module) -> float:
        assert held_out
        torch.manual_seed(0)  # the same windows each time
        losses = []
        for _ in range(math.ceil(min(SAMPLE_WINDOWS, held_out.scored_steps / settings.window / 2) / count)):
            windows = held_out.draw(count)
            logits = model(windows.features.to(dtype) / c.FIXED_POINT, windows.ids, windows.valid)
            losses.append(masked_loss(logits, windows.targets, weights, settings))
        return torch.stack(losses).mean().item()

    return batch_loss, held_out_loss if held_out and held_out.scored_steps else None
