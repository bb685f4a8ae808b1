"""One simulated video, as arrays."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .body import move, render
from .repertoire import CORE_ACTIONS, MOTION_TABLE, ScriptedBout, assign_motions, random_bouts

SIZE_RANGE = (0.92, 1.08)

JITTER_CM = 0.08
GAP_S = 0.15
JUMP_SHARE = 0.001
JUMP_CM = 8.0


@dataclass(frozen=True)
class Scene:
    """What is filmed, and how. `parts` are keys of `body.PARTS_CM`."""

    parts: tuple[str, ...]
    mice: int = 2
    fps: float = 30.0
    px_per_cm: float = 12.0
    arena_cm: tuple[float, float] = (45.0, 40.0)
    margin_px: tuple[float, float] = (0.0, 0.0)  # between the arena and each edge of the image


def simulate_video(
    scene: Scene, frames: int, rng: np.random.Generator, actions: Sequence[str] = CORE_ACTIONS
) -> tuple[np.ndarray, list[ScriptedBout]]:
    """Tracked points (see `film`) of mice that do `actions` at random, and the bouts that they acted out."""
    bouts = random_bouts(actions, scene.mice, frames, scene.fps, rng)
    return film(scene, bouts, frames, rng), bouts


def film(scene: Scene, bouts: Sequence[ScriptedBout], frames: int, rng: np.random.Generator) -> np.ndarray:
    """float32 [frames, mice, parts, 2] in pixels, NaN where lost: a tracker's view of mice that act out `bouts`."""
    motion, partner = assign_motions(bouts, scene.mice, frames, scene.fps)
    postures = move(motion, partner, scene.fps, scene.arena_cm, rng)
    xy = render(postures, scene.parts, rng.uniform(*SIZE_RANGE, scene.mice), scene.arena_cm)
    add_tracking_noise(xy, motion, scene.fps, rng)
    xy *= scene.px_per_cm
    for axis in range(2):
        xy[..., axis] += scene.margin_px[axis] + scene.px_per_cm * scene.arena_cm[axis] / 2
    return xy


def video_rng(seed: int, lab: str, video: int | str) -> np.random.Generator:
    """A video's own random numbers, so that it is the same whichever others are simulated, and in whatever order."""
    return np.random.default_rng([seed % 2**64, zlib.crc32(lab.encode()), zlib.crc32(str(video).encode())])


def add_tracking_noise(xy: np.ndarray, motion: np.ndarray, fps: float, rng: np.random.Generator) -> None:
    """Spoil `xy` [frames, mice, parts, 2] (cm) in place. `motion` [frames, mice] says where points are hard to see."""
    jitter = rng.standard_normal(xy.shape, np.float32)
    jitter *= JITTER_CM
    xy += jitter
    points = xy.reshape(-1, 2)
    jumps = rng.integers(len(points), size=rng.binomial(len(points), JUMP_SHARE))
    points[jumps] += rng.normal(0, JUMP_CM, (len(jumps), 2))
    gap_frames = max(GAP_S * fps, 1.0)
    gaps_a_frame = MOTION_TABLE["lost_share"][motion] * xy.shape[2] / gap_frames
    starts, mice = np.nonzero(rng.random(motion.shape) < gaps_a_frame)
    stops = starts + rng.geometric(1 / gap_frames, len(starts))
    parts = rng.integers(xy.shape[2], size=len(starts))
    for start, stop, mouse, part in zip(starts, stops, mice, parts):
        xy[start:stop, mouse, part] = np.nan
