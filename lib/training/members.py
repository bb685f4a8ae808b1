"""Train one network from cached streams and save it: a member of the model, or the pretrained start of all."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..config import Settings
from ..data.catalogue import Vocabulary
from ..errors import InputError
from ..io.files import MappedArrays
from ..io.tensors import read_tensors, write_tensors
from ..model import Network
from ..work.keys import code_digest, digest
from ..work.parallel import worker_count
from ..work.runs import TRAINING_CODE, weight_settings
from ..work.streams import Stream
from . import hardware, pretraining, supervised
from .assembly import build_network
from .loop import fit
from .sampling import Sampler

NOT_FOR_PRETRAINING = {"seed", "folds", "repeats", "labelled_videos", "epochs", "minutes", "loss"}

BY_COLUMN = ("mean", "scale", "from_pair.weight")


@dataclass(frozen=True)
class MemberJob:
    """One member to train."""

    number: int
    fold: int
    weights: Path
    training: list[Stream]
    held_out: list[Stream]


@dataclass(frozen=True)
class Start:
    """Weights to begin from; members take them in turn."""

    weights: list[Path]
    vocabulary: Vocabulary


def make_sampler(streams: list[Stream], vocabulary: Vocabulary, settings: Settings, device: torch.device) -> Sampler:
    targets = [stream.targets for stream in streams if stream.targets]
    ids = np.array([vocabulary.ids(stream.entry.video, stream.pair) for stream in streams])
    features = MappedArrays([stream.features for stream in streams])
    return Sampler(features, MappedArrays(targets) if targets else None, ids, settings, device)


def fit_member(settings: Settings, vocabulary: Vocabulary, start: Start | None, seconds: float, job: MemberJob) -> None:
    device, seed = hardware.find_device(settings), settings.seed * 1000 + job.number
    training = make_sampler(job.training, vocabulary, settings, device)
    if not training.scored_steps:
        raise InputError("train.csv", "no scored time has tracked animals", "Check the windows and scored spans.")
    held_out = make_sampler(job.held_out, vocabulary, settings, device) if job.held_out else None
    network = _new_network(training, vocabulary, settings, seed)
    network.head.bias.data.copy_(training.frequency.logit(eps=0.01) / 2)  # near where the focal loss will put it
    if start:
        weights = read_tensors(start.weights[job.number % len(start.weights)])[0]
        take_weights(network, vocabulary, weights, start.vocabulary)
    plan, count = supervised.make_plan(training, settings, settings.epochs, seed, seconds)
    losses = supervised.make_losses(training, held_out, count, vocabulary, settings, plan.dtype)
    curve = fit(network, losses[0], plan, losses[1], _checkpoint(job.weights), f"network {job.number + 1}")
    _save(job.weights, network, curve)


def pretrained(
    folder: Path, streams: list[Stream], vocabulary: Vocabulary, settings: Settings, start: Start | None
) -> Start:
    """Pretrain on all of these streams without their labels, unless that has been done."""
    outputs = replace(vocabulary, actions=[f"column {i}" for i in pretraining.RESTORED], undirected=[])
    relevant = {key: v for key, v in weight_settings(settings).items() if key not in NOT_FOR_PRETRAINING}
    inputs = [stream.features.name for stream in streams], start and start.weights[0].name
    path = folder / f"{digest(inputs, outputs, relevant, code_digest(*TRAINING_CODE))}.safetensors"
    is_cached = path.exists()
    hardware.wait_for_all()
    if not is_cached:
        unlabelled = [replace(stream, targets=None) for stream in streams]
        sampler = make_sampler(unlabelled, vocabulary, settings, hardware.find_device(settings))
        network = _new_network(sampler, outputs, settings, seed=0)
        if start:
            take_weights(network, outputs, read_tensors(start.weights[0])[0], start.vocabulary)
        _save(path, network, pretraining.pretrain(network, sampler, settings, _checkpoint(path)))
    return Start([path], outputs)


def _new_network(sampler: Sampler, vocabulary: Vocabulary, settings: Settings, seed: int) -> Network:
    torch.set_num_threads(max(worker_count(settings) // hardware.world_size(), 1))
    torch.manual_seed(seed)
    network = build_network(settings, vocabulary).to(sampler.device)
    supervised.set_normalisation(network, sampler, settings)
    return network


def _checkpoint(weights: Path) -> Path:
    return weights.with_suffix(".checkpoint")


def _save(path: Path, network: Network, curve: list[dict[str, float]]) -> None:
    if hardware.rank() == 0:
        write_tensors(path, network.state_dict(), curve)
        _checkpoint(path).unlink(missing_ok=True)
    hardware.wait_for_all()


def take_weights(network: Network, vocabulary: Vocabulary, weights: dict[str, Tensor], theirs: Vocabulary) -> None:
    """Copy everything, normalisation included. Rows that stand for an action, lab or animal are matched by name.

    Sightings that only this network reads start with no weight, and those that only the other read are left out.
    """
    named = {
        "head.weight": (vocabulary.actions, theirs.actions),
        "head.bias": (vocabulary.actions, theirs.actions),
        "context.lab.weight": (["", *vocabulary.labs], ["", *theirs.labs]),
        "context.subject.weight": (["", *vocabulary.subjects], ["", *theirs.subjects]),
    }
    for key, tensor in network.state_dict().items():
        if key in named:
            ours, other = named[key]
            for row, name in enumerate(ours):
                if name in other:
                    tensor[row] = weights[key][other.index(name)]
        elif key in BY_COLUMN:
            shared = min(tensor.shape[-1], weights[key].shape[-1])
            tensor[..., :shared] = weights[key][..., :shared]
            if key == "from_pair.weight":
                tensor[..., shared:] = 0
        else:
            tensor.copy_(weights[key])
