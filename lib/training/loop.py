"""The one training loop: for behaviours, pretraining and discovery, on a CPU, a GPU or several of either."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from time import monotonic

import torch
from torch import Tensor, nn

from ..console import progress_bar, say
from ..errors import InputError
from ..io.tensors import read_tensors, write_tensors
from . import hardware

WARM_UP = 0.05
CHECKPOINT_EVERY_S = 30


def warm_cosine(done: float) -> float:
    return min(done / WARM_UP + 0.01, 0.5 + 0.5 * math.cos(math.pi * done))


@dataclass(frozen=True)
class Plan:
    steps: int
    learning_rate: float
    weight_decay: float = 0.0
    schedule: Callable[[float], float] = warm_cosine  # share of the training done -> share of the learning rate
    max_gradient_norm: float = 1.0
    accumulate: int = 1  # calls of the loss a step
    averaging: float = 0.0  # the result is a moving average of the weights, over about this share of the steps so far
    seconds: float = 0.0  # train for this long, in place of `steps`
    evaluations: int = 10
    patience: int = 0  # stop after this many evaluations without a new best, and keep the best; 0: keep the last
    seed: int = 0
    dtype: torch.dtype = torch.float32
    compile: bool = False


@dataclass
class _Progress:
    step: int = 0
    seconds: float = 0.0
    done: float = 0.0
    evaluated: int = 0
    curve: list[dict[str, float]] = field(default_factory=list)

    def since_best(self) -> int:
        losses = [point.get("held_out", -i) for i, point in enumerate(self.curve)]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0


def fit(
    model: nn.Module,
    batch_loss: Callable[[nn.Module], Tensor],
    plan: Plan,
    held_out_loss: Callable[[nn.Module], float] | None = None,
    checkpoint: Path | None = None,
    description: str = "training",
) -> list[dict[str, float]]:
    """Train `model` in place and return its curve: step, seconds, training loss and held-out loss at each evaluation.

    `batch_loss` draws its own batch with torch's random numbers. Those are seeded anew at each step, so a run that
    resumes from `checkpoint` ends where an unbroken one would.
    """
    device = next(model.parameters()).device
    copies = nn.ModuleDict({"model": model, "average": copy.deepcopy(model).eval(), "best": copy.deepcopy(model)})
    weights, averages = list(model.parameters()), list(copies["average"].parameters())
    optimiser = _optimiser(weights, plan)
    scaler = torch.amp.GradScaler(device.type, enabled=plan.dtype == torch.float16)
    state = _resume(checkpoint, copies, optimiser) if checkpoint and checkpoint.exists() else _Progress()
    runner = _runner(model.train(), plan, device)
    started, saved = monotonic() - state.seconds, monotonic()
    loss_sum, summed = torch.zeros((), device=device), 0

    with progress_bar(description, 1.0) as update:
        while state.done < 1 and not (plan.patience and state.since_best() >= plan.patience):
            torch.manual_seed(hash((plan.seed, state.step, hardware.rank())) % 2**32)
            for group in optimiser.param_groups:
                group["lr"] = plan.learning_rate * plan.schedule(state.done)
            for _ in range(plan.accumulate):
                with hardware.autocast(device, plan.dtype):
                    loss = batch_loss(runner) / plan.accumulate
                scaler.scale(loss).backward()
                loss_sum += loss.detach()
            scaler.unscale_(optimiser)
            nn.utils.clip_grad_norm_(weights, plan.max_gradient_norm, foreach=True)
            scaler.step(optimiser)
            scaler.update()
            optimiser.zero_grad()
            with torch.no_grad():
                torch._foreach_lerp_([*averages], [*weights], 1 / (1 + plan.averaging * state.step))

            state.step, state.seconds, summed = state.step + 1, monotonic() - started, summed + 1
            state.done = (
                hardware.agreed(state.seconds, device) / plan.seconds if plan.seconds else state.step / plan.steps
            )
            evaluate = int(state.done * plan.evaluations + 1e-9) > state.evaluated
            save = evaluate or monotonic() - saved > CHECKPOINT_EVERY_S
            if save or state.step % 50 == 0:  # seldom, since reading a number makes the CPU wait for the GPU
                _require_finite([loss_sum, *weights], state.step, checkpoint or description)
            if evaluate:
                point = {"step": state.step, "seconds": state.seconds, "train": loss_sum.item() / summed}
                if held_out_loss:
                    with torch.no_grad(), hardware.autocast(device, plan.dtype):
                        point["held_out"] = hardware.agreed(held_out_loss(copies["average"]), device)
                state.curve.append(point)
                state.evaluated, summed = int(state.done * plan.evaluations + 1e-9), 0
                loss_sum.zero_()
                if not plan.patience or state.since_best() == 0:
                    copies["best"].load_state_dict(copies["average"].state_dict())
            if save and checkpoint and hardware.rank() == 0:
                _save(checkpoint, copies, optimiser, state)
                saved = monotonic()
            update(min(state.done, 1.0), f"loss {state.curve[-1]['train']:.4f}" if state.curve else "")
    model.load_state_dict(copies["best"].state_dict())
    model.eval()
    return state.curve


def _optimiser(weights: list[nn.Parameter], plan: Plan) -> torch.optim.Optimizer:
    groups = [
        {"params": [w for w in weights if w.dim() >= 2], "weight_decay": plan.weight_decay},
        {"params": [w for w in weights if w.dim() < 2], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, plan.learning_rate, fused=True)


def _runner(model: nn.Module, plan: Plan, device: torch.device) -> nn.Module:
    """The model as training calls it."""
    runner = nn.parallel.DistributedDataParallel(model) if hardware.world_size() > 1 else model
    if plan.compile and hardware.can_compile(device):
        return torch.compile(runner)  # type: ignore[return-value]
    return runner


def _require_finite(tensors: list[Tensor], step: int, source: Path | str) -> None:
    if not torch.stack([tensor.detach().sum() for tensor in tensors]).isfinite().all():
        remedy = "The last checkpoint is intact. Lower the rate (--set learning_rate=...), or --set precision=float32."
        raise InputError(source, f"the loss became NaN or infinite by step {step}", remedy)


def _save(path: Path, copies: nn.Module, optimiser: torch.optim.Optimizer, state: _Progress) -> None:
    moments = {
        f"optimiser.{i}.{name}": value
        for i, kept in optimiser.state_dict()["state"].items()
        for name, value in kept.items()
    }
    write_tensors(path, copies.state_dict() | moments, vars(state))


def _resume(path: Path, copies: nn.Module, optimiser: torch.optim.Optimizer) -> _Progress:
    tensors, state = read_tensors(path)
    moments: dict[int, dict[str, Tensor]] = {}
    for key in [key for key in tensors if key.startswith("optimiser.")]:
        _, index, name = key.split(".")
        moments.setdefault(int(index), {})[name] = tensors.pop(key)
    copies.load_state_dict(tensors)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    say(f"resuming from step {state['step']}")
    return _Progress(**state)
