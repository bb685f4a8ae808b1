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
from lib.training import hardware, objectives
from lib.training.assembly import build_network
from lib.training.loop import fit
from lib.training.loss import class_weights, masked_loss
from lib.training.members import Design, Targets, make_batches
from lib.training.sampling import Batch
from lib.work.folder import WorkDir, open_work
from lib.work.plan import fit_to_data
from lib.work.poses import current_catalogue, open_recording
from lib.work.streams import current_streams

from .measure import egogat, print_row

SMALL = {"width": 32, "heads": 2, "blocks": 2, "graph_width": 8, "context": 8, "batch": 4, "micro_batch": 4}
MAX_MEAN_DIFFERENCE = 0.01


class EndlessBatches(IterableDataset):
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
    catalogue, updates = current_catalogue(work), 4 if small else 40
    features.run(work)
    settings, inputs = fit_to_data(work.settings, catalogue)
    streams = current_streams(work, catalogue)
    design = Design(settings, inputs, Vocabulary.of(catalogue))
    targets = Targets(streams, [], settings.rate)
    batches = make_batches(streams, targets, design)
    network = build_network(settings, design.inputs, design.vocabulary).to(device)
    objectives.set_normalisation(network, batches.sampler, batches.augmenter.views, settings)
    plan, count = objectives.make_plan(network, batches, settings, settings.epochs, seed=0, seconds=0)
    batch_loss, _ = objectives.make_losses(batches, None, count, settings, plan.dtype)
    with hardware.autocast(device, plan.dtype):
        flops = training_flops(lambda: batch_loss(network)) * plan.accumulate
    tokens = count * plan.accumulate * settings.window

    on_cpu = make_batches(streams, targets, replace(design, settings=replace(settings, device="cpu")))
    endless = EndlessBatches(lambda: on_cpu.augmenter(on_cpu.sampler.draw(count), torch.float32))
    loader = iter(
        DataLoader(endless, None, num_workers=8, pin_memory=device.type == "cuda", multiprocessing_context="fork")
    )
    weights = class_weights(batches.sampler.frequency)

    def time_plain_loop(model: nn.Module) -> float:
        optimiser = torch.optim.AdamW(model.parameters())
        scaler = torch.amp.GradScaler(device.type, enabled=plan.dtype == torch.float16)

        def update() -> None:
            optimiser.zero_grad()
            for _ in range(plan.accumulate):
                rows, truth, ids = (tensor.to(device, non_blocking=True) for tensor in next(loader))
                with hardware.autocast(device, plan.dtype):
                    loss = masked_loss(model(rows, ids), truth, weights, settings)
                scaler.scale(loss).backward()
            scaler.step(optimiser)
            scaler.update()

        return seconds_a_call(update, device, updates // 4)

    plain_s = time_plain_loop(copy.deepcopy(network))  # on a copy, whose memory is free again afterwards
    curve = fit(network, batch_loss, replace(plan, updates=updates, evaluations=4))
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
