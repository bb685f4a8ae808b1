"""Train one member of a model from cached streams and save it; or the pretrained start of all members."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from torch import Tensor

from ..config import Settings
from ..data.catalogue import Vocabulary
from ..errors import InputError
from ..io.files import MappedArrays
from ..io.tensors import read_tensors, write_tensors
from ..model import Network
from ..pose.columns import Inputs
from ..work.keys import code_digest, digest
from ..work.parallel import worker_count
from ..work.runs import TRAINING_CODE, weight_settings
from ..work.streams import Stream
from . import hardware, objectives, trees
from .assembly import build_network
from .augment import Augmenter
from .loop import fit
from .objectives import Batches
from .sampling import Arrays, Sampler
from .splits import Block
from .targets import UNSCORED

NOT_FOR_PRETRAINING = {"seed", "folds", "repeats", "labelled_videos", "epochs", "minutes", "loss", "trees", "students"}
STUDENT_LENGTH = 0.5  # of one teacher's training, for each of up to `MAX_TEACHERS_A_FOLD`
MAX_TEACHERS_A_FOLD = 3
MIN_STUDENT_BLOCKS = 2
GUARD_S = 1.0  # on each side of a held-out block, or a bout across its edge would be learnt


@dataclass(frozen=True)
class Design:
    """What all members of a training share."""

    settings: Settings
    inputs: Inputs
    vocabulary: Vocabulary


@dataclass(frozen=True)
class MemberJob:
    number: int
    fold: int
    weights: Path
    trees: Path | None
    training: list[Stream]
    held_out: list[Stream]
    blocks: list[Block]  # of the videos that are in both lists, with each block's fold


@dataclass(frozen=True)
class Start:
    """Networks to begin from; members take them in turn."""

    weights: list[Path]
    inputs: Inputs
    vocabulary: Vocabulary


class Targets:
    """Each stream's targets, with some blocks of time unscored."""

    def __init__(self, streams: list[Stream], hidden: list[Block], rate: float) -> None:
        self.whole = MappedArrays([stream.targets for stream in streams if stream.targets])
        self.changed: dict[int, np.ndarray] = {}
        for i, stream in enumerate(streams):
            video = stream.entry.video
            for block in (block for block in hidden if block.video == video.id):
                first, last = (block.start / video.fps - GUARD_S) * rate, (block.stop / video.fps + GUARD_S) * rate
                self.changed.setdefault(i, self.whole[i].copy())[max(round(first), 0) : round(last)] = UNSCORED

    def __len__(self) -> int:
        return len(self.whole)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.changed[index] if index in self.changed else self.whole[index]


def make_batches(streams: list[Stream], targets: Arrays | None, design: Design) -> Batches:
    """Without targets, roles may always swap."""
    settings, vocabulary, device = design.settings, design.vocabulary, hardware.find_device(design.settings)
    ids = np.array([vocabulary.ids(stream.entry.video, stream.pair) for stream in streams])
    copied = {stream.entry.video.id for stream in streams if stream.frame_stride > 1}
    slow = np.array([settings.slow_camera_share * (stream.entry.video.id in copied) for stream in streams])
    shares = np.where([stream.frame_stride > 1 for stream in streams], slow, 1 - slow)
    sampler = Sampler(MappedArrays([stream.features for stream in streams]), targets, ids, settings, device, shares)
    undirected = [action in vocabulary.undirected for action in vocabulary.actions] if targets else [True]
    return Batches(sampler, Augmenter(settings, design.inputs, streams, undirected, device, vocabulary.actions))


def fit_member(design: Design, job: MemberJob, start: Start | None, seconds: float) -> None:
    seed = design.settings.seed * 1000 + job.number
    targets = Targets(job.training, [block for block in job.blocks if block.fold == job.fold], design.settings.rate)
    if job.trees and not job.trees.exists() and hardware.rank() == 0:
        with threadpool_limits(1):
            trees.write_forests(job.trees, _fit_forests(design, job.training, targets, seed))
    if not job.weights.exists():
        _fit_network(design, start, seconds, job, targets, seed)


def _fit_forests(design: Design, streams: list[Stream], targets: Targets, seed: int) -> dict[str, trees.Forest]:
    seconds: Counter[str] = Counter()
    for stream in (stream for stream in streams if stream.frame_stride == 1):
        scored = sum(stop - start for start, stop in stream.entry.scored_spans()) / stream.entry.video.fps
        seconds.update(dict.fromkeys(stream.entry.scored_actions()[stream.pair], scored))
    forests = {}
    for column, action in enumerate(design.vocabulary.actions):
        if not 0 < seconds[action] <= trees.MAX_HOURS * 3600:
            continue
        own = [i for i, stream in enumerate(streams) if action in stream.entry.scored_actions()[stream.pair]]
        features, labels = MappedArrays([streams[i].features for i in own]), [targets[i][:, column] for i in own]
        is_undirected = action in design.vocabulary.undirected
        if forest := trees.fit_forest([streams[i] for i in own], features, labels, is_undirected, design.inputs, seed):
            forests[action] = forest
    return forests


def _fit_network(
    design: Design, start: Start | None, seconds: float, job: MemberJob, targets: Targets, seed: int
) -> None:
    settings, training = design.settings, make_batches(job.training, targets, design)
    if not training.sampler.scored_steps:
        raise InputError("train.csv", "no scored time has tracked animals", "Check the windows and scored spans.")
    learnt_from = [block for block in job.blocks if block.fold != job.fold]
    held_out = (
        make_batches(job.held_out, Targets(job.held_out, learnt_from, settings.rate), design) if job.held_out else None
    )
    network = _normalised_network(training, design, seed)
    network.head.bias.data.copy_(training.sampler.frequency.logit(eps=0.01) / 2)  # near where the loss will put it
    if start:
        take_weights(network, design, read_tensors(start.weights[job.number % len(start.weights)])[0], start)
    plan, count = objectives.make_plan(network, training, settings, settings.epochs, seed, seconds)
    losses = objectives.make_losses(training, held_out, count, settings, plan.dtype)
    curve = fit(network, losses[0], plan, losses[1], _checkpoint(job.weights), f"network {job.number + 1}")
    _save(job.weights, network, curve)


def student_length(settings: Settings) -> float:
    """As a share of one teacher's training. More teachers have more to teach."""
    return STUDENT_LENGTH * min(settings.repeats, MAX_TEACHERS_A_FOLD)


def student_design(design: Design) -> Design:
    """Half of the teachers' blocks, down to `MIN_STUDENT_BLOCKS`: a student needs no more to follow them."""
    blocks = min(design.settings.blocks, max(design.settings.blocks // 2, MIN_STUDENT_BLOCKS))
    return replace(design, settings=replace(design.settings, blocks=blocks))


def fit_student(design: Design, job: MemberJob, teachers: list[Path], seconds: float) -> None:
    """Teach one network to answer as the teachers do together, on all labelled time. It starts as part of one."""
    settings, seed = design.settings, design.settings.seed * 1000 + len(teachers) + job.number
    training = make_batches(job.training, Targets(job.training, [], settings.rate), design)
    networks = [_new_network(design, training.sampler.device, seed).eval() for _ in teachers]
    for network, path in zip(networks, teachers):
        network.load_state_dict(read_tensors(path)[0])
    student = _new_network(student_design(design), training.sampler.device, seed)
    student.load_state_dict(networks[job.number].state_dict(), strict=False)
    length = student_length(settings)
    plan, count = objectives.make_plan(student, training, settings, settings.epochs, seed, seconds * length)
    updates = read_tensors(teachers[0])[1][-1]["step"]
    plan = replace(plan, updates=math.ceil(updates * length), patience=0)
    at_full_rate = {stream.targets: i for i, stream in enumerate(job.training) if stream.frame_stride == 1}
    originals = [at_full_rate[stream.targets] for stream in job.training]
    loss = objectives.make_distilling_loss(training, originals, networks, count, plan.dtype)
    _save(job.weights, student, fit(student, loss, plan, None, _checkpoint(job.weights), f"student {job.number + 1}"))


def pretrained(folder: Path, streams: list[Stream], design: Design, start: Start | None) -> Start:
    """Pretrain on all of these streams without their labels, unless that has been done."""
    restored = [f"column {i}" for i in objectives.restored_columns(design.inputs)]
    design = replace(design, vocabulary=replace(design.vocabulary, actions=restored, undirected=[]))
    relevant = {key: v for key, v in weight_settings(design.settings).items() if key not in NOT_FOR_PRETRAINING}
    sources = [stream.features.name for stream in streams], start and start.weights[0].name
    path = folder / f"{digest(sources, design.vocabulary, relevant, code_digest(*TRAINING_CODE))}.safetensors"
    is_cached = path.exists()
    hardware.wait_for_all()
    if not is_cached:
        batches = make_batches(streams, None, design)
        network = _normalised_network(batches, design, seed=0)
        if start:
            take_weights(network, design, read_tensors(start.weights[0])[0], start)
        _save(path, network, objectives.pretrain(network, batches, design.inputs, design.settings, _checkpoint(path)))
    return Start([path], design.inputs, design.vocabulary)


def _new_network(design: Design, device: torch.device, seed: int) -> Network:
    torch.set_num_threads(max(worker_count(design.settings) // hardware.world_size(), 1))
    torch.manual_seed(seed)
    return build_network(design.settings, design.inputs, design.vocabulary).to(device)


def _normalised_network(batches: Batches, design: Design, seed: int) -> Network:
    network = _new_network(design, batches.sampler.device, seed)
    objectives.set_normalisation(network, batches.sampler, batches.augmenter.views, design.settings)
    return network


def _checkpoint(weights: Path) -> Path:
    return weights.with_suffix(".checkpoint")


def _save(path: Path, network: Network, curve: list[dict[str, float]]) -> None:
    if hardware.rank() == 0:
        write_tensors(path, network.state_dict(), curve)
        _checkpoint(path).unlink(missing_ok=True)
    hardware.wait_for_all()


def take_weights(network: Network, design: Design, weights: dict[str, Tensor], start: Start) -> None:
    """Copy all that fits, normalisation included. Whatever stands for something with a name is matched by that name.

    An input that only this network reads starts with no weight.
    """
    network.from_pair.weight.data.zero_()
    ours, theirs = _axis_names(design.inputs, design.vocabulary), _axis_names(start.inputs, start.vocabulary)
    for key, tensor in network.state_dict().items():
        if key in ours:
            axis, place = ours[key][0], {name: i for i, name in enumerate(theirs[key][1])}
            for i, name in enumerate(ours[key][1]):
                if name in place:
                    tensor.select(axis, i).copy_(weights[key].select(axis, place[name]))
        elif tensor.shape == weights[key].shape:
            tensor.copy_(weights[key])


def _axis_names(inputs: Inputs, vocabulary: Vocabulary) -> dict[str, tuple[int, Sequence]]:
    """For some of a network's tensors, an axis and the names along it."""
    columns = [*(f"graph {name}" for name in inputs.graph), *inputs.flat]
    channels = [name.split(".")[-1] for name in inputs.graph[: len(inputs.graph) // len(inputs.points)]]
    return {
        "mean": (0, columns),
        "scale": (0, columns),
        "spatial.identity": (0, inputs.points),
        "spatial.layers.0.project.weight": (1, channels),
        "from_pair.weight": (1, inputs.flat),
        "context.lab.weight": (0, ["", *vocabulary.labs]),
        "context.subject.weight": (0, ["", *vocabulary.subjects]),
        "head.weight": (0, vocabulary.actions),
        "head.bias": (0, vocabulary.actions),
    }
