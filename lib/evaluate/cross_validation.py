"""The body of stage 3, which needs torch: each fold's networks, then their held-out probabilities."""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic

import numpy as np
import torch

from ..config import Settings
from ..console import say, warn
from ..data.catalogue import Catalogue, Entry, Vocabulary
from ..io.files import write_array, write_json
from ..io.tensors import read_tensors
from ..predict.inference import Predictor
from ..predict.model_folder import read_model
from ..training import hardware
from ..training.members import MemberJob, Start, fit_member, pretrained
from ..training.splits import HOLD_OUT, NEVER_HELD_OUT, assign_folds, tied_labs
from ..work.folder import WorkDir
from ..work.keys import digest
from ..work.parallel import parallel_map, worker_count
from ..work.poses import open_recording
from ..work.runs import Training, data_key
from ..work.streams import Stream


def fit_members(work: WorkDir, catalogue: Catalogue, streams: list[Stream], training: Training) -> None:
    started, vocabulary = monotonic(), Vocabulary.of(catalogue)
    settings, start = _with_start(work.settings, catalogue)
    fold_of = assign_folds(catalogue.labelled, settings.folds if settings.folds > 1 else HOLD_OUT)
    jobs = _jobs([stream for stream in streams if stream.targets], fold_of, settings, training.folder)
    if tied := tied_labs(catalogue.labelled):
        warn(f"shared animals link all videos of {', '.join(tied)}; its held-out videos show animals seen in training")

    device = hardware.find_device(settings)
    with hardware.process_group(device):
        if settings.pretrain_epochs:
            start = pretrained(work.root / "pretrained", streams, vocabulary, settings, start)
        # Small networks use one core well and several badly, so on a CPU the members train side by side.
        together = min(len(jobs), worker_count(settings)) if device.type == "cpu" and hardware.world_size() == 1 else 1
        seconds = settings.minutes * 60 / math.ceil(len(jobs) / together)
        fit = partial(
            fit_member, replace(settings, workers=1) if together > 1 else settings, vocabulary, start, seconds
        )
        remaining = [job for job in jobs if not job.weights.exists()]
        hardware.wait_for_all()
        if together > 1:
            list(parallel_map(fit, remaining, replace(settings, backend="processes"), "networks"))
        else:
            list(map(fit, remaining))
        if hardware.rank() > 0:
            return

    files = [job.weights for job in jobs]
    for fold in sorted({job.fold for job in jobs}):
        predictor = Predictor([(settings, job.weights) for job in jobs if job.fold == fold], vocabulary, settings)
        entries = [entry for entry in catalogue.labelled if fold_of[entry.video.id] == fold]
        store = partial(_store_held_out, work, training, predictor)
        for written in parallel_map(store, entries, replace(settings, backend="threads"), "held-out videos"):
            files += written
    members = [{"weights": job.weights.name, "fold": job.fold, "curve": read_tensors(job.weights)[1]} for job in jobs]
    held_out = sorted({stream.entry.video.id for job in jobs for stream in job.held_out})
    record = {"settings": vars(settings), "data": data_key(catalogue), "members": members, "held_out": held_out}
    write_json(training.record, record | {"files": [path.relative_to(training.folder).as_posix() for path in files]})
    steps = sum(member["curve"][-1]["step"] for member in members)
    say(f"3. training: {len(jobs)} network(s), {steps} steps on {device.type}, {monotonic() - started:.0f} s")


def _with_start(settings: Settings, catalogue: Catalogue) -> tuple[Settings, Start | None]:
    """The model to fine-tune, if any, and the settings with its network's sizes."""
    if not settings.init:
        return settings, None
    start = read_model(Path(settings.init))
    first = start.members[0][0]
    if first.of("features") != settings.of("features"):
        theirs = " ".join(f"{key}={value}" for key, value in first.of("features").items())
        warn(f"--init was trained with {theirs}; it adapts faster with those settings")
    if known := sum(entry.pose.fingerprint in start.data.tracks for entry in catalogue.labelled):
        warn(f"the model to start from knows {known} of these videos, so held-out scores will be too high")
    alike = [weights for own, weights in start.members if own.of("network") == first.of("network")]
    return replace(settings, **first.of("network")), Start(alike, start.vocabulary)


def _jobs(streams: list[Stream], fold_of: dict[int, int], settings: Settings, folder: Path) -> list[MemberJob]:
    used = sorted(set(fold_of.values()) - {NEVER_HELD_OUT})
    folds = used if settings.folds > 1 and len(used) > 1 else [0]
    jobs = []
    for number, fold in enumerate(folds * settings.repeats):
        held_out = [stream for stream in streams if fold_of[stream.entry.video.id] == fold]
        others = sorted({video for video in fold_of if fold_of[video] != fold}, key=lambda v: digest(v, settings.seed))
        chosen = set(others[: settings.labelled_videos or None])
        training = [stream for stream in streams if stream.entry.video.id in chosen]
        jobs.append(MemberJob(number, fold, folder / f"member_{number}.safetensors", training, held_out))
    return jobs


def _store_held_out(work: WorkDir, training: Training, predictor: Predictor, entry: Entry) -> list[Path]:
    torch.set_num_threads(1)
    wanted = entry.scored_actions(predictor.vocabulary.actions)
    for pair, probabilities in predictor.probabilities(entry, open_recording(work, entry), wanted):
        write_array(training.held_out(entry, pair), probabilities.astype(np.float16))
    return [training.held_out(entry, pair) for pair in wanted]
