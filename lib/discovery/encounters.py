"""A pair of animals through one recording: when they are close, and the clips that can be cut from it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..data.recording import Recording
from ..data.spans import runs
from ..data.video import Pair
from .bodies import Body, clean_body, stretched_length_cm
from .features import COLUMNS, pair_features
from .inputs import frame_inputs, gaps
from .recipe import FPS, WINDOW, Recipe

MAX_INVALID = 0.25  # of a window's frames
STRETCH_STEPS = 10_000  # features are computed this many steps at a time, to bound their memory


@dataclass(frozen=True)
class Encounter:
    """Frames are at 30 fps, whatever the video's rate, and count from the start of the analysis window."""

    pair: Pair
    a: Body
    b: Body
    close: np.ndarray  # bool [frames]
    valid: np.ndarray  # bool [frames]
    steps: np.ndarray  # float32 [steps, inputs]: the means over each step's frames, from A's view
    step_frames: int
    analysed: range  # the video's own frames
    fps: float  # the video's

    def windows(self) -> np.ndarray:
        """The first frames of the windows that tile each run of close frames."""
        tiles = [np.arange(start, stop - WINDOW + 1, WINDOW) for start, stop in runs(self.close)]
        return np.concatenate([np.zeros(0, int), *tiles])

    def well_tracked(self, starts: np.ndarray) -> np.ndarray:
        invalid = np.concatenate([[0], np.cumsum(~self.valid)])
        return invalid[starts + WINDOW] - invalid[starts] <= MAX_INVALID * WINDOW

    def clips(self, starts: np.ndarray, steps: int) -> np.ndarray:
        """[windows, steps, inputs] around each window's centre. The recording's first and last steps repeat."""
        centres = (starts + WINDOW // 2 + self.step_frames // 2) // self.step_frames
        return self.steps.take(centres[:, None] + np.arange(steps) - steps // 2, axis=0, mode="clip")

    def features(self, starts: np.ndarray) -> np.ndarray:
        """[windows, 24, 32]: the published features of each window, in their own units."""
        frames = (starts[:, None] + np.arange(WINDOW + 1)).ravel()  # one more, for the last frame's speed
        a, b = (body.points.take(frames, axis=0, mode="clip") for body in (self.a, self.b))
        return pair_features(a, b).reshape(len(starts), WINDOW + 1, COLUMNS)[:, :WINDOW]

    def video_frames(self, starts: np.ndarray) -> np.ndarray:
        """[windows, 24]: the video's frame at each frame of these windows."""
        frames = ((starts[:, None] + np.arange(WINDOW) + 0.5) * self.fps / FPS).astype(int)
        return self.analysed.start + frames.clip(max=len(self.analysed) - 1)

    def at_video_rate(self, values: np.ndarray) -> np.ndarray:
        """From [..., frames] to [..., the video's analysed frames]."""
        return values.take(((np.arange(len(self.analysed)) + 0.5) * FPS / self.fps).astype(int), axis=-1, mode="clip")


def encounters(recording: Recording, window: tuple[int, int], recipe: Recipe) -> Iterator[Encounter]:
    """One for each two animals. `window` holds the video's frames to analyse."""
    recording = replace(recording, pose=recording.pose[slice(*window)], seen=recording.seen[slice(*window)])
    unit_cm = stretched_length_cm(recording)
    bodies = [clean_body(recording, i, unit_cm, recipe.max_lost_s) for i in range(len(recording.animals))]
    for (first, a), (second, b) in combinations(zip(recording.animals, bodies), 2):
        close = gaps(a.points, b.points)[:, 0] <= recording.body_length_cm / unit_cm
        timing = recipe.step_frames, range(*window), recording.fps
        yield Encounter((first, second), a, b, close, a.valid & b.valid, _steps(a, b, recipe), *timing)


def _steps(a: Body, b: Body, recipe: Recipe) -> np.ndarray:
    stretch, parts = STRETCH_STEPS * recipe.step_frames, []
    for start in range(0, len(a.valid), stretch):
        margin = min(start, 1)  # a frame on either side, for the speeds
        values = frame_inputs(a, b, slice(start - margin, start + stretch + 1), recipe.published)[margin:][:stretch]
        values = np.pad(values, ((0, -len(values) % recipe.step_frames), (0, 0)), mode="edge")
        parts.append(values.reshape(-1, recipe.step_frames, values.shape[1]).mean(axis=1))
    return np.concatenate(parts)
