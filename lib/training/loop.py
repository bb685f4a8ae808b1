"""The one training loop: for behaviours, pretraining and discovery, on a CPU, a GPU or several of either."""

import copy
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import torch
from torch import Tensor, nn

from ..console import progress_bar, say, warn
from ..errors import InputError
from ..io.tensors import read_tensors, write_tensors
from . import hardware

WARM_UP = 0.05
CHECKPOINT_EVERY_S = 30
CHECK_EVERY = 50  # updates between looks for NaN: reading a number makes the CPU wait for the GPU
MAX_SETBACKS = 3
PREFETCHED = 3  # batches


def warm_cosine(done: float) -> float:
    return min(done / WARM_UP + 0.01, 0.5 + 0.5 * math.cos(math.pi * done))


@dataclass(frozen=True)
class Plan:
    updates: int
    learning_rate: float
    weight_decay: float = 0.0
    schedule: Callable[[float], float] = warm_cosine  # share of the training done -> share of the learning rate
    max_gradient_norm: float = 1.0
    accumulate: int = 1  # calls of the loss an update
    averaging: float = 0.0  # the result is a moving average of the weights, over about this share of the updates so far
    seconds: float = 0.0  # train for this long, in place of `updates`
    evaluations: int = 10
    patience: int = 0  # stop after this many evaluations without a new best, and keep the best; 0: keep the last
    seed: int = 0
    dtype: torch.dtype = torch.float32
    compile: bool = False
    prefetch: Callable[[list[int]], None] | None = None  # before each loss, is given a seed for its batch and the next


@dataclass
class _Progress:
    updates: int = 0
    seconds: float = 0.0
    done: float = 0.0
    evaluated: int = 0
    setbacks: int = 0  # times that the loss became NaN; each halves the learning rate
    curve: list[dict[str, float]] = field(default_factory=list)

    def since_best(self) -> int:
        losses = [point.get("held_out", -i) for i, point in enumerate(self.curve)]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0


Snapshot = tuple[dict[str, Tensor], dict[str, Any]]


class _Trainer:
    """All that changes during a training, and so all that a checkpoint holds."""

    def __init__(self, model: nn.Module, plan: Plan) -> None:
        self.plan, self.progress = plan, _Progress()
        self.weights = list(model.parameters())
        self.device = self.weights[0].device
        self.average, self.best = copy.deepcopy(model).eval(), copy.deepcopy(model)
        self.averages = list(self.average.parameters())
        self.copies = nn.ModuleDict({"model": model, "average": self.average, "best": self.best})
        groups = [
            {"params": [w for w in self.weights if w.dim() >= 2], "weight_decay": plan.weight_decay},
            {"params": [w for w in self.weights if w.dim() < 2], "weight_decay": 0.0},
        ]
        self.optimiser = torch.optim.AdamW(groups, plan.learning_rate, fused=True)
        self.scaler = torch.amp.GradScaler(self.device.type, enabled=plan.dtype == torch.float16)
        self.runner: Any = nn.parallel.DistributedDataParallel(model) if hardware.world_size() > 1 else model
        if plan.compile and hardware.can_compile(self.device):
            self.runner = torch.compile(self.runner)

    def update(self, batch_loss: Callable[[nn.Module], Tensor]) -> Tensor:
        """Change the weights once, and return the loss."""
        plan, progress = self.plan, self.progress
        hardware.seed(self.device, _seed(plan.seed, progress.updates))
        for group in self.optimiser.param_groups:
            group["lr"] = plan.learning_rate * plan.schedule(progress.done) / 2**progress.setbacks
        total = torch.zeros((), device=self.device)
        for batch in range(progress.updates * plan.accumulate, (progress.updates + 1) * plan.accumulate):
            if plan.prefetch:
                plan.prefetch([_seed(plan.seed, -1, batch + ahead) for ahead in range(1 + PREFETCHED)])
            with hardware.autocast(self.device, plan.dtype):
                loss = batch_loss(self.runner) / plan.accumulate
            self.scaler.scale(loss).backward()
            total += loss.detach()
        self.scaler.unscale_(self.optimiser)
        nn.utils.clip_grad_norm_(self.weights, plan.max_gradient_norm, foreach=True)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        with torch.no_grad():
            torch._foreach_lerp_([*self.averages], [*self.weights], 1 / (1 + plan.averaging * progress.updates))
        progress.updates += 1
        return total

    def evaluate(self, training_loss: float, held_out_loss: Callable[[nn.Module], float] | None) -> None:
        progress = self.progress
        point = {"step": progress.updates, "seconds": progress.seconds, "train": training_loss}
        if held_out_loss:
            with torch.no_grad(), hardware.autocast(self.device, self.plan.dtype):
                point["held_out"] = hardware.agreed(held_out_loss(self.average), self.device)
        progress.curve.append(point)
        if not self.plan.patience or progress.since_best() == 0:
            self.best.load_state_dict(self.average.state_dict())

    def is_finite(self, loss: Tensor) -> bool:
        total = torch.stack([tensor.detach().sum() for tensor in (loss, *self.weights)]).sum()
        return math.isfinite(hardware.agreed(total.item(), self.device))

    def share_done(self) -> float:
        if self.plan.seconds:
            return hardware.agreed(self.progress.seconds, self.device) / self.plan.seconds
        return self.progress.updates / self.plan.updates

    def is_over(self) -> bool:
        return self.progress.done >= 1 or 0 < self.plan.patience <= self.progress.since_best()

    def snapshot(self) -> Snapshot:
        tensors = self.copies.state_dict()
        for index, moments in self.optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser.{index}.{name}": value for name, value in moments.items()}
        on_host = {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
        return on_host, {"progress": asdict(self.progress), "scaler": self.scaler.state_dict()}

    def restore(self, snapshot: Snapshot) -> None:
        tensors, facts = copy.deepcopy(snapshot)
        moments: dict[int, dict[str, Tensor]] = {}
        for key in [key for key in tensors if key.startswith("optimiser.")]:
            _, index, name = key.split(".")
            moments.setdefault(int(index), {})[name] = tensors.pop(key)
        self.copies.load_state_dict(tensors)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if facts["scaler"]:  # empty unless it was trained in float16
            self.scaler.load_state_dict(facts["scaler"])
        self.progress = _Progress(**facts["progress"])

    def set_back(self, snapshot: Snapshot, source: Path | str) -> None:
        """Go back to where the loss was finite, to go on at half the learning rate."""
        cause, setbacks = f"the loss became NaN or infinite by update {self.progress.updates}", self.progress.setbacks
        if setbacks == MAX_SETBACKS:
            remedy = "Run again with --set precision=float32, which keeps the finished networks and this checkpoint."
            if self.plan.dtype == torch.float32:
                remedy = "Check the pose for wild points, or train anew with a lower --set learning_rate."
            raise InputError(source, f"{cause}, even at 1/{2**setbacks} of the learning rate", remedy)
        self.restore(snapshot)
        self.progress.setbacks = setbacks + 1
        warn(f"{source}: {cause}; going on from update {self.progress.updates} at half the learning rate")


def fit(
    model: nn.Module,
    batch_loss: Callable[[nn.Module], Tensor],
    plan: Plan,
    held_out_loss: Callable[[nn.Module], float] | None = None,
    checkpoint: Path | None = None,
    description: str = "training",
) -> list[dict[str, float]]:
    """Train `model` in place. Its curve has, at each evaluation, the updates ("step"), the seconds and both losses.

    `batch_loss` draws its own batch with torch's random numbers. Those are seeded anew at each update, so a run that
    resumes from `checkpoint` ends where an unbroken one would.
    """
    trainer = _Trainer(model.train(), plan)
    if checkpoint and checkpoint.exists():
        trainer.restore(read_tensors(checkpoint))
        say(f"resuming from update {trainer.progress.updates}")
    last_good, saved = trainer.snapshot(), monotonic()
    started = monotonic() - trainer.progress.seconds
    losses: list[Tensor] = []

    with progress_bar(description, 1.0) as show:
        while not trainer.is_over():
            losses.append(trainer.update(batch_loss))
            progress = trainer.progress
            progress.seconds = monotonic() - started
            progress.done = trainer.share_done()
            due = int(progress.done * plan.evaluations + 1e-9)
            evaluate = due > progress.evaluated
            if evaluate or progress.updates % CHECK_EVERY == 0 or _is_late(saved):
                loss = torch.stack(losses).mean()
                if not trainer.is_finite(loss):
                    trainer.set_back(last_good, description)
                    losses.clear()
                    continue
                if evaluate:
                    progress.evaluated = due
                    trainer.evaluate(loss.item(), held_out_loss)
                    losses.clear()
                if evaluate or hardware.agreed(monotonic() - saved, trainer.device) > CHECKPOINT_EVERY_S:
                    last_good, saved = trainer.snapshot(), monotonic()
                    if checkpoint and hardware.rank() == 0:
                        write_tensors(checkpoint, *last_good)
            show(min(progress.done, 1.0), f"loss {progress.curve[-1]['train']:.4f}" if progress.curve else "")
    model.load_state_dict(trainer.best.state_dict())
    model.eval()
    return trainer.progress.curve


def _is_late(saved: float) -> bool:
    """Several processes must check at the same updates, so they do not go by their own clocks."""
    return hardware.world_size() == 1 and monotonic() - saved > CHECKPOINT_EVERY_S


def _seed(*numbers: int) -> int:
    return hash((*numbers, hardware.rank())) % 2**32
