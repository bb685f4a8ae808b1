"""The GPU check and benchmark: all five stages, CPU against GPU predictions, and the paper model's training speed.

With `--device cpu --small` it rehearses itself on any machine; the figures then mean nothing.
"""

import argparse
import copy
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset
from torch.utils.flop_counter import FlopCounterMode

from lib.config import Settings, make_settings
from lib.data.catalogue import Vocabulary
from lib.predict.detector import Detector
from lib.stages import features
from lib.training import hardware, supervised
from lib.training.assembly import build_network
from lib.training.augment import Augmenter
from lib.training.loop import fit
from lib.training.loss import masked_loss
from lib.training.members import make_sampler
from lib.training.sampling import Batch
from lib.work.folder import WorkDir, open_work
from lib.work.poses import current_catalogue, open_recording
from lib.work.streams import current_streams

from .measure import egogat, print_row

CPU = torch.device("cpu")
SMALL = {"width": 32, "heads": 2, "blocks": 2, "graph_width": 8, "context": 8, "batch": 4, "micro_batch": 4}
MAX_MEAN_DIFFERENCE = 0.01


class Batches(IterableDataset):
    def __init__(self, draw: Callable[[], Batch]) -> None:
        self.draw = draw

    def __iter__(self) -> Iterator[tuple[torch.Tensor, ...]]:
        while True:
            yield tuple(self.draw()[:3])


def seconds_a_call(call: Callable[[], object], device: torch.device, calls: int) -> float:
    times = []
    for _ in range(2):  # the first round warms up
        for _ in range(calls):
            call()
        if device.type == "cuda":
            torch.cuda.synchronize()
        times.append(perf_counter())
    return (times[1] - times[0]) / calls


def training_flops(forward: Callable[[], object]) -> int:
    """Three times the forward pass. torch's counter would take a depthwise convolution's backward pass as dense."""
    with FlopCounterMode(display=False) as counter:
        forward()
    return 3 * counter.get_total_flops()


def compare_predictions(work: WorkDir, device: torch.device) -> None:
    machines = Settings(device="cpu", precision="float32"), Settings(device=device.type)
    detectors = [Detector(work.root / "model", machine) for machine in machines]
    differences = []
    for entry in [entry for entry in current_catalogue(work).entries if entry.video.split == "test"]:
        found = [detector.detect(entry, open_recording(work, entry)) for detector in detectors]
        differences += [abs(a.probabilities - b.probabilities).ravel() for a, b in zip(*found)]
    difference = np.concatenate(differences)
    print_row(
        "probabilities, against the CPU's", f"mean difference {difference.mean():.5f}, largest {difference.max():.3f}"
    )
    if not difference.mean() < MAX_MEAN_DIFFERENCE:
        raise SystemExit("the two devices disagree")


def time_training(work: WorkDir, device: torch.device, small: bool) -> None:
    s, catalogue = work.settings, current_catalogue(work)
    features.run(work)
    streams, vocabulary = current_streams(work, catalogue), Vocabulary.of(catalogue)
    sampler, updates = make_sampler(streams, vocabulary, s, device), 4 if small else 40
    network = build_network(s, vocabulary).to(device)
    supervised.set_normalisation(network, sampler, s)
    plan, count = supervised.make_plan(network, sampler, s, s.epochs, seed=0, seconds=0)
    weights, undirected = torch.ones(len(vocabulary.actions), device=device), [False] * len(vocabulary.actions)
    augment = Augmenter(s, undirected, device, plan.dtype)

    def loss_of(model: nn.Module, rows: torch.Tensor, targets: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        with hardware.autocast(device, plan.dtype):
            return masked_loss(model(rows, ids), targets, weights, s)

    flops = training_flops(lambda: loss_of(network, *augment(sampler.draw(count))[:3])) * plan.accumulate
    tokens = count * plan.accumulate * s.window

    on_cpu, cpu_augment = make_sampler(streams, vocabulary, s, CPU), Augmenter(s, undirected, CPU, torch.float32)
    batches = Batches(lambda: cpu_augment(on_cpu.draw(count)))
    loader = iter(
        DataLoader(batches, None, num_workers=8, pin_memory=device.type == "cuda", multiprocessing_context="fork")
    )

    def time_plain_loop(model: nn.Module) -> float:
        optimiser = torch.optim.AdamW(model.parameters())
        scaler = torch.amp.GradScaler(device.type, enabled=plan.dtype == torch.float16)

        def update() -> None:
            optimiser.zero_grad()
            for _ in range(plan.accumulate):
                loss = loss_of(model, *(tensor.to(device, non_blocking=True) for tensor in next(loader)))
                scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()

        return seconds_a_call(update, device, updates // 4)

    plain_s = time_plain_loop(copy.deepcopy(network))  # on a copy, whose memory is free again afterwards
    curve = fit(
        network, lambda m: loss_of(m, *augment(sampler.draw(count))[:3]), replace(plan, steps=updates, evaluations=4)
    )
    ours_s = (curve[-1]["seconds"] - curve[1]["seconds"]) / (curve[-1]["step"] - curve[1]["step"])
    size = 256 if small else 8192
    matrix = torch.randn(size, size, device=device, dtype=plan.dtype)
    peak = 2 * size**3 / seconds_a_call(lambda: matrix @ matrix, device, 20)
    print_row(f"matmul in {plan.dtype}", f"{peak / 1e12:.1f} TFLOP/s")
    print_row("our loop", f"{tokens / ours_s:,.0f} tokens/s", f"{flops / ours_s / peak:.0%} of that (aim: 30%)")
    print_row(
        "eager with a DataLoader", f"{tokens / plain_s:,.0f} tokens/s", f"ours is {plain_s / ours_s:.1f} times (aim: 2)"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--small", action="store_true")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("torch finds no CUDA device")
    device, changes = torch.device(args.device), {"device": args.device} | (SMALL if args.small else {})
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        egogat("simulate", "--out", root / "data", "--videos", 2 if args.small else 8)
        settings = [
            f"--set={key}={value}" for key, value in (changes | {"max_steps": 5 if args.small else 300}).items()
        ]
        paths = ["--data", root / "data", "--work", root / "work", "--out", root / "submission.csv"]
        print_row("all five stages", egogat("run", *paths, "--preset", "competition", "--folds", 1, *settings))
        with open_work(root / "work") as work:
            compare_predictions(work, device)
            time_training(replace(work, settings=make_settings("paper", changes)), device, args.small)


if __name__ == "__main__":
    main()
