"""Each animal's motion at the model's rate: resample to about 30 fps, bridge long gaps, and average into steps."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..data.recording import BODY_NODES, CENTER, NECK, NOSE, TAIL_BASE, Recording, as_complex
from .columns import SIGHTED, Inputs
from .kernels import kernel
from .plane import UNKNOWN, direction, known, length

FINE_FPS = 30  # frame-to-frame speeds are taken near this rate, so that they mean the same for every camera
UNSEEN_LIMIT_S = 4.0

Mapper = Callable[[Callable[[int], None], range], Iterable[None]]  # `map`, or one that uses several cores


class Motion(NamedTuple):
    """Arrays are [animals, steps, nodes] or [animals, steps], in body lengths and seconds. Points: x + iy."""

    position: np.ndarray  # a node that is not present lies at the animal's center
    velocity: np.ndarray
    speed: np.ndarray
    shake: np.ndarray  # size of the change of velocity from one frame to the next
    seen: np.ndarray  # share of the step's frames
    unseen_for: np.ndarray  # time to the nearest frame in which the node was seen, as a share of the limit
    present: np.ndarray  # False before the animal first appears, and for a node that is never known
    centroid: np.ndarray
    axis: np.ndarray
    virtual: np.ndarray  # [nodes]
    arena: tuple[float, float, float, float]  # left, top, right, bottom of the ground that the animals cover
    rate: float
    sighted: np.ndarray  # [animals, `columns.SIGHTED` if asked for, steps, samples a step]; NaN where not seen


def count_steps(frames: int, fps: float, rate: float) -> int:
    return math.ceil(frames / fps * rate - 1e-6)


def half_span(seconds: float, rate: float) -> int:
    """The steps on each side of the middle one, in a centred window of about this length."""
    return round((seconds * rate - 1) / 2)


def measure_motion(
    recording: Recording, rate: float, inputs: Inputs, steps: int | None = None, each: Mapper = map
) -> Motion:
    """For the nodes and landmarks of `inputs`. Those that the recording lacks are not present."""
    (frames, animals, _), nodes = recording.seen.shape, len(inputs.nodes)
    steps = steps or count_steps(frames, recording.fps, rate)
    substeps = max(round(FINE_FPS / rate), 1)
    lacking = np.array([node not in recording.nodes for node in inputs.nodes])
    order = [0 if lacks else recording.nodes.index(node) for node, lacks in zip(inputs.nodes, lacking)]
    fine_fps = float(rate * substeps)
    shape = (animals, steps, nodes)
    position, velocity = np.empty((2, *shape), np.complex64)
    speed, shake, seen, unseen_for = np.empty((4, *shape), np.float32)
    parts = list(SIGHTED.values()) if "sightings" in inputs.picks else []
    sighted = np.empty((animals, len(parts), steps, substeps), np.complex64)
    pose, tracked = as_complex(recording.pose).view(), recording.seen.view()
    pose.flags.writeable = tracked.flags.writeable = False  # one compiled version, for arrays and for mapped files
    stride, scale = recording.fps / fine_fps, 1 / recording.body_length_cm

    def measure_animal(a: int) -> None:
        parts_seen = tracked[:, a : a + 1].take(parts, axis=2)
        # Masked before resampling, or a sample between two frames would take in a filled point.
        only_seen = np.where(parts_seen, pose[:, a : a + 1].take(parts, axis=2), UNKNOWN)
        sighted[a] = resample(only_seen, parts_seen, 0, steps * substeps, stride, scale)[0].reshape(sighted.shape[1:])
        points, fine_seen = resample(pose, tracked, a, steps * substeps, stride, scale)
        points, fine_seen = points[order], fine_seen[order]
        points[lacking], fine_seen[lacking] = UNKNOWN, False
        bridge_body(points)
        _average_motion(points, fine_fps, position[a], velocity[a], speed[a], shake[a])
        _average_seen(fine_seen, fine_fps, seen[a], unseen_for[a])

    list(each(measure_animal, range(animals)))
    present, centroid, axis = _body_frames(position)
    covered = centroid[present[..., CENTER]] if present.any() else np.zeros(1, np.complex64)
    (left, right), (top, bottom) = np.percentile([covered.real, covered.imag], [1, 99], axis=1).T.tolist()
    arena = (left, top, right, bottom)
    virtual = recording.virtual[order].astype(np.float32)
    return Motion(
        position, velocity, speed, shake, seen, unseen_for, present, centroid, axis, virtual, arena, rate, sighted
    )


@kernel
def resample(
    pose: np.ndarray, seen: np.ndarray, animal: int, samples: int, stride: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """One animal as [nodes, samples], a sample every `stride` frames."""
    frames, _, nodes = pose.shape
    points, sample_seen = np.empty((nodes, samples), np.complex64), np.empty((nodes, samples), np.bool_)
    for sample in range(samples):
        time = min(max((sample + 0.5) * stride - 0.5, 0.0), frames - 1.0)
        near = int(time + 0.5)
        far, share = near + (time > near) - (time < near), abs(time - near)
        for node in range(nodes):
            point, other = pose[near, animal, node], pose[far, animal, node]
            if share > 0 and known(other):
                point += (other - point) * np.float32(share)
            points[node, sample] = complex(point.real * scale, point.imag * scale)
            sample_seen[node, sample] = seen[near, animal, node]
    return points, sample_seen


@kernel
def _bridge(track: np.ndarray, backwards: bool) -> None:
    """Fill gaps linearly and hold the last point to the end; hold the first to the start only if `backwards`."""
    last = -1
    for i in range(len(track)):
        if known(track[i]):
            if last >= 0:
                for j in range(last + 1, i):
                    track[j] = track[last] + (track[i] - track[last]) * ((j - last) / (i - last))
            elif backwards:
                track[:i] = track[i]
            last = i
    if last >= 0:
        track[last:] = track[last]


@kernel
def bridge_body(points: np.ndarray) -> None:
    """Fill all gaps of one animal. A lost node travels with the body, and a lost center with the nodes still known."""
    nodes, samples = points.shape
    center, offsets = points[CENTER], np.empty_like(points)
    for node in range(nodes):
        for i in range(samples):
            offsets[node, i] = points[node, i] - center[i]
        _bridge(offsets[node], True)
    for i in range(samples):
        if not known(center[i]):
            total, count = 0j, 0
            for node in BODY_NODES:
                if known(points[node, i]):
                    total += points[node, i] - (offsets[node, i] if known(offsets[node, i]) else 0)
                    count += 1
            center[i] = total * (1 / count) if count else UNKNOWN
    _bridge(center, False)
    for node in range(nodes):
        for i in range(samples):
            if not known(points[node, i]):
                points[node, i] = center[i] + offsets[node, i]


@kernel
def _average_motion(
    points: np.ndarray, fps: float, position: np.ndarray, velocity: np.ndarray, speed: np.ndarray, shake: np.ndarray
) -> None:
    steps, nodes = position.shape
    substeps = points.shape[1] // steps
    for node in range(nodes):
        previous_point, previous_move = complex(UNKNOWN), 0j
        for step in range(steps):
            sum_points, sum_moves, path, wobble = 0j, 0j, 0.0, 0.0
            for i in range(step * substeps, (step + 1) * substeps):
                point = complex(points[node, i])
                move = point - previous_point if known(point - previous_point) else 0j
                sum_points, sum_moves = sum_points + point, sum_moves + move
                path, wobble = path + length(move), wobble + length(move - previous_move)
                previous_point, previous_move = point, move
            position[step, node], velocity[step, node] = sum_points * (1 / substeps), sum_moves * (fps / substeps)
            speed[step, node], shake[step, node] = path * (fps / substeps), wobble * (fps / substeps)


@kernel
def _average_seen(seen: np.ndarray, fps: float, share: np.ndarray, unseen_for: np.ndarray) -> None:
    steps, nodes = share.shape
    by_step = seen.reshape(nodes, steps, -1)
    substeps = by_step.shape[2]
    step_size = np.float32(substeps / fps / UNSEEN_LIMIT_S)
    counts = np.zeros((steps, nodes), np.float32)
    for node in range(nodes):
        for i in range(substeps):
            for step in range(steps):
                counts[step, node] += by_step[node, step, i]
    for step in range(steps):
        for node in range(nodes):
            wait = unseen_for[step - 1, node] + step_size if step else np.float32(1)
            share[step, node] = counts[step, node] / substeps
            unseen_for[step, node] = min(wait, np.float32(1)) * (counts[step, node] == 0)
    for step in range(steps - 2, -1, -1):
        for node in range(nodes):
            unseen_for[step, node] = min(unseen_for[step, node], unseen_for[step + 1, node] + step_size)


@kernel
def _body_frames(position: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Which nodes are present, and each animal's centroid and axis. Moves absent nodes to the center."""
    animals, steps, nodes = position.shape
    present = np.empty(position.shape, np.bool_)
    centroid, axis = np.empty((animals, steps), np.complex64), np.empty((animals, steps), np.complex64)
    for a in range(animals):
        for step in range(steps):
            here, total = known(position[a, step, CENTER]), 0j
            center = position[a, step, CENTER] if here else np.complex64(0)
            for node in range(nodes):
                present[a, step, node] = here and known(position[a, step, node])
                if not present[a, step, node]:
                    position[a, step, node] = center
            for node in BODY_NODES:
                total += position[a, step, node]
            front = position[a, step, NOSE] + position[a, step, NECK]
            centroid[a, step] = total * (1 / len(BODY_NODES))
            axis[a, step] = direction(front - center - position[a, step, TAIL_BASE])
    return present, centroid, axis
