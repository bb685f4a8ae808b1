"""The body of stage 3: each fold's members, then their probabilities for the time that it held out."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import NamedTuple

import numpy as np

from ..config import Settings
from ..console import say, warn
from ..data.catalogue import Catalogue, Vocabulary
from ..data.spans import runs
from ..io.files import map_array, write_array, write_json
from ..io.tensors import read_tensors
from ..predict.inference import Ensemble, Question, at_frames, blended
from ..predict.model_folder import Member, read_model
from ..training import hardware
from ..training.augment import SWAPPED
from ..training.members import (
    Design,
    MemberJob,
    Start,
    fit_member,
    fit_student,
    pretrained,
    student_design,
    student_length,
)
from ..training.splits import NEVER_HELD_OUT, Block, assign_blocks, tied_labs
from ..training.targets import FULL
from ..work.folder import WorkDir
from ..work.keys import digest
from ..work.parallel import on_this_machine, parallel_map, worker_count
from ..work.plan import fit_to_data
from ..work.runs import Training, data_key
from ..work.streams import Stream

TREE_SHARES = (0.0, 0.25, 0.5, 0.75)


class HeldOut(NamedTuple):
    """One pair's held-out steps."""

    stream: Stream
    actions: list[str]
    by_step: np.ndarray  # [network and trees, actions, steps]
    folds: np.ndarray  # [steps]
    truth: np.ndarray  # [actions, steps], as targets


def fit_members(work: WorkDir, catalogue: Catalogue, streams: list[Stream], training: Training) -> None:
    started = monotonic()
    settings, inputs = fit_to_data(work.settings, catalogue)
    settings, start = _with_start(settings, catalogue)
    design = Design(settings, inputs, Vocabulary.of(catalogue))
    blocks = assign_blocks(catalogue.labelled, settings.folds)
    jobs = _jobs([stream for stream in streams if stream.targets], blocks, settings, training.folder)
    if tied := tied_labs(catalogue.labelled):
        warn(f"shared animals link all videos of {', '.join(tied)}; its held-out videos show animals seen in training")
    if jobs[0].blocks:
        say(f"{len({block.video for block in jobs[0].blocks})} video(s) are held out in blocks of time, not whole.")
    device = hardware.find_device(settings)
    with hardware.process_group(device):
        if settings.pretrain_epochs:
            start = pretrained(work.root / "pretrained", streams, design, start)
        seconds = _seconds_each(len(jobs), settings)
        _run_jobs(partial(fit_member, start=start, seconds=seconds), jobs, design, "networks")
        students = _students(jobs, settings, [stream for stream in streams if stream.targets])
        teach = partial(fit_student, teachers=[job.weights for job in jobs], seconds=seconds)
        _run_jobs(teach, students, design, "students")
        if hardware.rank() > 0:
            return
    tree_shares = _store_held_out(jobs, blocks, design, training)
    shipped = student_design(design) if students else design
    members = [
        _member(job, shipped, tree_shares).to_json() | {"fold": job.fold, "curve": read_tensors(job.weights)[1]}
        for job in students or jobs
    ]
    curves = [read_tensors(job.weights)[1] for job in jobs]
    held_out = sorted({block.video for block in blocks})
    record = {"settings": vars(settings), "data": data_key(catalogue), "members": members, "held_out": held_out}
    write_json(training.record, record | {"folds": blocks, "curves": curves})
    if joined := [f"{action} ({share:.0%})" for action, share in tree_shares.items() if share]:
        say(f"Boosted trees join the network for {', '.join(joined)}.")
    networks = f"{len(jobs)} network(s) of {curves[0][-1]['step']} updates"
    if students:
        networks += f", distilled into {len(students)}"
    say(f"3. training: {networks}, on {device.type}, {monotonic() - started:.0f} s")


def _with_start(settings: Settings, catalogue: Catalogue) -> tuple[Settings, Start | None]:
    """The model to fine-tune, if any, and the settings with its network's sizes."""
    if not settings.init:
        return settings, None
    start = read_model(Path(settings.init))
    first = start.members[0]
    if first.settings.rate != settings.rate:
        warn(f"--init was trained with rate={first.settings.rate:g}; it adapts faster with that setting")
    if known := sum(entry.pose.is_among(start.data.tracks) for entry in catalogue.labelled):
        warn(f"the model to start from knows {known} of these videos, so held-out scores will be too high")
    sizes = first.settings.of("network")
    alike = [m.weights for m in start.members if m.settings.of("network") == sizes and m.inputs == first.inputs]
    return replace(settings, **sizes), Start(alike, first.inputs, start.vocabulary)


def _jobs(streams: list[Stream], blocks: list[Block], settings: Settings, folder: Path) -> list[MemberJob]:
    folds_of = defaultdict(set)
    for block in blocks:
        folds_of[block.video].add(block.fold)
    in_time = [block for block in blocks if len(folds_of[block.video]) > 1]
    folds = sorted({block.fold for block in blocks}) or [0]
    videos = sorted({stream.entry.video.id for stream in streams}, key=lambda video: digest(video, settings.seed))
    jobs = []
    for number, fold in enumerate(folds * settings.repeats):
        chosen = set([video for video in videos if folds_of[video] != {fold}][: settings.labelled_videos or None])
        training = [stream for stream in streams if stream.entry.video.id in chosen]
        held_out = [
            stream for stream in streams if fold in folds_of[stream.entry.video.id] and stream.frame_stride == 1
        ]
        # It takes several folds to choose the trees' share without the time that is then scored.
        has_trees = settings.trees and settings.inputs != "coordinates" and len(folds) > 1
        weights, trees = (folder / f"{kind}_{number}.safetensors" for kind in ("member", "trees"))
        jobs.append(MemberJob(number, fold, weights, trees if has_trees else None, training, held_out, in_time))
    return jobs


def _students(jobs: list[MemberJob], settings: Settings, streams: list[Stream]) -> list[MemberJob]:
    """The few networks that stand for all in the finished model. A study small enough for trees keeps them all."""
    if len(jobs) <= settings.students or any(job.trees and read_tensors(job.trees)[1] for job in jobs):
        return []
    weights = [jobs[0].weights.with_stem(f"student_{number}") for number in range(settings.students)]
    return [MemberJob(number, NEVER_HELD_OUT, path, None, streams, [], []) for number, path in enumerate(weights)]


def _side_by_side(jobs: int, settings: Settings) -> int:
    """Small networks use one core well and several badly, so on a CPU each trains on its own."""
    is_one_cpu = hardware.find_device(settings).type == "cpu" and hardware.world_size() == 1
    return min(jobs, worker_count(settings)) if is_one_cpu else 1


def _seconds_each(jobs: int, settings: Settings) -> float:
    """A network's share of `minutes`, with time kept for the students."""
    rounds: float = math.ceil(jobs / _side_by_side(jobs, settings))
    if 0 < settings.students < jobs:
        rounds += math.ceil(settings.students / _side_by_side(settings.students, settings)) * student_length(settings)
    return settings.minutes * 60 / rounds


def _run_jobs(fit: Callable[..., None], jobs: list[MemberJob], design: Design, description: str) -> None:
    settings = design.settings
    remaining = [job for job in jobs if not all(path.exists() for path in (job.weights, job.trees) if path)]
    hardware.wait_for_all()
    if _side_by_side(len(jobs), settings) > 1:
        on_one_core = partial(fit, replace(design, settings=replace(settings, workers=1)))
        list(parallel_map(on_one_core, remaining, replace(settings, backend="processes"), description))
    else:
        for job in remaining:
            fit(design, job)


def _member(job: MemberJob, design: Design, tree_shares: dict[str, float]) -> Member:
    shares = {action: share for action, share in tree_shares.items() if share}
    return Member(design.settings, design.inputs, job.weights, job.number % 4, job.trees if shares else None, shares)


def _store_held_out(jobs: list[MemberJob], blocks: list[Block], design: Design, training: Training) -> dict[str, float]:
    """Write each held-out pair's probabilities, and return the trees' share in each action.

    A fold's probabilities are blended with the shares that the other folds choose.
    """
    vocabulary, settings = design.vocabulary, on_this_machine(design.settings)
    if hardware.find_device(settings).type == "cuda":  # the networks stay on the card
        settings = replace(settings, backend="threads")
    # The finished model's members see a view each, so a fold's fewer members see them all.
    in_all_views = replace(design, settings=replace(settings, mirror_views=settings.mirror_views or len(jobs) > 1))
    tried = {action: 1.0 for job in jobs if job.trees for action in read_tensors(job.trees)[1]}
    ensembles = {
        fold: Ensemble([_member(job, in_all_views, tried) for job in jobs if job.fold == fold], vocabulary, settings)
        for fold in {job.fold for job in jobs}
    }
    blocks_of = defaultdict(list)
    for block in blocks:
        blocks_of[block.video].append(block)
    held_out = {stream.targets: stream for job in jobs for stream in job.held_out}.values()
    streams = [stream for stream in held_out if stream.pair in stream.entry.scored_actions(vocabulary.actions)]
    predict = partial(_predict_stream, ensembles, blocks_of, design)
    found = list(parallel_map(predict, streams, settings, "held-out videos"))
    shares = {action: _tree_shares(action, found) for action in sorted(tried)}
    for stream, actions, by_step, folds, _ in found:
        mixed = np.empty_like(by_step[0])
        for fold in np.unique(folds):
            own = {action: without[fold] for action, without in shares.items()}
            mixed[:, folds == fold] = blended(by_step[..., folds == fold], actions, own)
        entry = stream.entry
        start, stop = entry.span(stream.pair)
        probabilities = np.zeros((len(actions), entry.pose.frames), np.float16)
        probabilities[:, start:stop] = at_frames(mixed, start, stop, settings.rate / entry.video.fps)
        write_array(training.held_out(entry, stream.pair), probabilities)
    return {action: without[None] for action, without in shares.items()}


def _predict_stream(
    ensembles: dict[int, Ensemble], blocks_of: dict[int, list[Block]], design: Design, stream: Stream
) -> HeldOut:
    entry, pair, rows = stream.entry, stream.pair, map_array(stream.features)
    actions = entry.scored_actions(design.vocabulary.actions)[pair]
    question = Question(
        actions, design.vocabulary.ids(entry.video, pair), pair[0] == pair[1], SWAPPED * stream.is_swapped
    )
    blocks = blocks_of[entry.video.id]
    frames = (np.arange(len(rows)) + 0.5) * entry.video.fps / design.settings.rate
    block_of_step = np.searchsorted([block.start for block in blocks], frames, "right") - 1
    folds = np.array([block.fold for block in blocks], np.int8)[block_of_step]
    by_step, context = np.empty((2, len(actions), len(rows)), np.float16), design.settings.window
    for fold in np.unique(folds):
        for start, stop in runs(folds == fold):
            first = max(start - context, 0)
            found = ensembles[fold].of_stored(rows[first : stop + context], question)
            by_step[..., start:stop] = found[..., start - first : stop - first]
    assert stream.targets
    truth = map_array(stream.targets)[:, [design.vocabulary.actions.index(action) for action in actions]]
    return HeldOut(stream, actions, by_step, folds, truth.T)


def _tree_shares(action: str, found: list[HeldOut]) -> dict[int | None, float]:
    """The share with the best average precision: without each fold, and under None with all of them."""
    from sklearn.metrics import average_precision_score

    own = [(each, each.actions.index(action)) for each in found if action in each.actions]
    network, trees = np.concatenate([each.by_step[:, row] for each, row in own], axis=1, dtype=np.float32)
    truth = np.concatenate([each.truth[row] for each, row in own])
    folds = np.concatenate([each.folds for each, _ in own])

    def best(used: np.ndarray) -> float:
        if not (is_action := truth[used] >= FULL / 2).any():
            return 0.0
        mixtures = {share: (1 - share) * network[used] + share * trees[used] for share in TREE_SHARES}
        return max(TREE_SHARES, key=lambda share: average_precision_score(is_action, mixtures[share]))

    all_folds = {int(fold) for each in found for fold in np.unique(each.folds)}
    return {fold: best((truth >= 0) & (folds != fold)) for fold in [None, *all_folds]}
