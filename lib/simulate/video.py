"""One simulated video, as arrays."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .body import render
from .motion import move
from .noise import add_tracking_noise
from .repertoire import CORE_ACTIONS
from .script import Bout, cue, improvise

SIZE_RANGE = (0.92, 1.08)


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
) -> tuple[np.ndarray, list[Bout]]:
    """Tracked points (see `film`) of mice that improvise `actions`, and the bouts that they acted out."""
    bouts = improvise(actions, scene.mice, frames, scene.fps, rng)
    return film(scene, bouts, frames, rng), bouts


def film(scene: Scene, bouts: Sequence[Bout], frames: int, rng: np.random.Generator) -> np.ndarray:
    """float32 [frames, mice, parts, 2] in pixels, NaN where lost: a tracker's view of mice that act out `bouts`."""
    motion, partner = cue(bouts, scene.mice, frames, scene.fps)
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
