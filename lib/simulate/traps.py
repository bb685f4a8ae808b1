"""The quirks of the competition's tracking files, inferred from what a data set's rows and labels show."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.video import Video
from .repertoire import CORE_ACTIONS
from .script import ScriptedBout, improvise
from .video import Scene, film

SLOW_FPS, LABEL_FPS = 25, 30
MIN_COPY_CORRELATION = 0.5
NAN_ROWS_SHARE = 0.5
STEPS_A_PIXEL = 4  # finer than the jitter, and coarse enough for the files to compress


@dataclass(frozen=True)
class VideoRow:
    """A video that a data set describes. `bouts` is empty where it has no labels."""

    video: Video
    scene: Scene
    frames: int  # duration x fps
    bouts: list[ScriptedBout]


class SharedTrack(NamedTuple):
    """One track, from frame `first` up to `stop`, and the videos that share it."""

    rows: list[VideoRow]
    first: int
    stop: int
    bouts: list[ScriptedBout]  # on the track's clock


def plan_tracks(rows: Sequence[VideoRow]) -> list[SharedTrack]:
    rates: dict[str, Counter[int]] = defaultdict(Counter)
    for row in rows:
        rates[row.video.lab][round(row.scene.fps)] += 1
    return [_take(copies, rates[copies[0].video.lab].most_common(1)[0][0]) for copies in _group_copies(rows)]


def track(take: SharedTrack, rng: np.random.Generator) -> tuple[np.ndarray, bool, type]:
    """The take's points (see `film`), whether its file keeps rows for missing points, and its type of frame number."""
    row = take.rows[0]
    actions = {action for actions in row.video.scored_actions().values() for action in actions}
    bouts = take.bouts or improvise(sorted(actions) or CORE_ACTIONS, row.scene.mice, take.stop, row.scene.fps, rng)
    xy = film(row.scene, bouts, take.stop, rng)
    xy = np.rint(xy * STEPS_A_PIXEL) / STEPS_A_PIXEL
    xy[: take.first] = np.nan
    keep_missing = take.first == 0 and rng.random() < NAN_ROWS_SHARE
    return xy, keep_missing, np.int16 if take.stop - 1 <= np.iinfo(np.int16).max else np.int32


def _take(copies: list[VideoRow], usual_fps: int) -> SharedTrack:
    row = copies[0]
    labelled = [bout for copy in copies for bout in copy.bouts]
    stop = max([row.frames, *(bout.stop for bout in labelled)])
    if labelled and (round(row.scene.fps), usual_fps) == (SLOW_FPS, LABEL_FPS):
        # Labels were counted at the lab's usual rate, which this camera did not have; identities are mixed up too.
        ratio, mice = SLOW_FPS / LABEL_FPS, row.scene.mice
        bouts = [
            ScriptedBout((agent + 1) % mice, (target + 1) % mice, action, round(start * ratio), round(end * ratio))
            for agent, target, action, start, end in row.bouts
        ]
        return SharedTrack(copies, 0, round(stop * ratio), bouts)
    # Labels beyond the stated duration mean a track that starts late or, where that is not enough, is longer.
    first = min([stop - row.frames, *(bout.start for bout in labelled)])
    return SharedTrack(copies, max(first, 0), stop, row.bouts)


def _group_copies(rows: Sequence[VideoRow]) -> list[list[VideoRow]]:
    """Group the videos that are one recording: the same scene and length, with labels on much the same frames.

    Rows alone cannot tell, since many labs film every video alike.
    """
    alike: dict[tuple[Scene, int], list[list[VideoRow]]] = defaultdict(list)
    for row in rows:
        if row.bouts:
            groups = alike[row.scene, row.frames]
            if original := next((group for group in groups if _labels_agree(group[0], row)), None):
                original.append(row)
            else:
                groups.append([row])
    return [group for groups in alike.values() for group in groups] + [[row] for row in rows if not row.bouts]


def _labels_agree(first: VideoRow, second: VideoRow) -> bool:
    """Whether the two videos' labelled frames correlate."""
    one, other = _labelled_frames(first), _labelled_frames(second)
    share_one, share_other, share_both = (np.count_nonzero(mask) / len(mask) for mask in (one, other, one & other))
    spread = np.sqrt(share_one * (1 - share_one) * share_other * (1 - share_other))
    return bool(spread > 0 and (share_both - share_one * share_other) / spread > MIN_COPY_CORRELATION)


def _labelled_frames(row: VideoRow) -> np.ndarray:
    labelled = np.zeros(row.frames, bool)
    for bout in row.bouts:
        labelled[bout.start : bout.stop] = True
    return labelled
