"""`simulate --like`: tracking for another data set's rows and labels, to rehearse a run of its size.

The quirks of the competition's tracking files are inferred from what the rows and labels show.
"""

import json
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed

from ..console import progress, say
from ..data.spans import as_mask
from ..data.tracks import MAX_FRAMES, Tracks
from ..data.video import Video
from ..errors import InputError
from ..io.dataset import REQUIRED, SPLITS, VIDEO_TABLES, annotation_path, read_dataset, table_paths, tracking_path
from ..io.output_folder import output_folder
from ..io.tables import numbers, read_table, write_table
from ..io.tracking import read_annotation, write_tracking
from .body import PARTS_CM
from .labs import MAX_MICE
from .repertoire import CORE_ACTIONS, ScriptedBout, random_bouts
from .video import Scene, film, video_rng

SLOW_FPS, LABEL_FPS = 25, 30
MIN_COPY_CORRELATION = 0.5
NAN_ROWS_SHARE = 0.5
STEPS_A_PIXEL = 4  # finer than the jitter, and coarse enough for the files to compress

POSITIVE = ("frames_per_second", "video_duration_sec", "pix_per_cm_approx")
ARENA, IMAGE = ("arena_width_cm", "arena_height_cm"), ("video_width_pix", "video_height_pix")
MAX_THREADS = 8  # each holds a whole video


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
    return [_plan_track(copies, rates[copies[0].video.lab].most_common(1)[0][0]) for copies in _group_copies(rows)]


def _plan_track(copies: list[VideoRow], usual_fps: int) -> SharedTrack:
    row = copies[0]
    labelled = [bout for copy in copies for bout in copy.bouts]
    stop = max([row.frames, *(bout.stop for bout in labelled)])
    if labelled and (round(row.scene.fps), usual_fps) == (SLOW_FPS, LABEL_FPS):
        # Labels were counted at the lab's usual rate, which this camera did not have; identities are mixed up too.
        ratio = SLOW_FPS / LABEL_FPS
        mice = row.scene.mice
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
    one, other = (as_mask([(bout.start, bout.stop) for bout in row.bouts], row.frames) for row in (first, second))
    share_one, share_other, share_both = (np.count_nonzero(mask) / len(mask) for mask in (one, other, one & other))
    spread = np.sqrt(share_one * (1 - share_one) * share_other * (1 - share_other))
    return bool(spread > 0 and (share_both - share_one * share_other) / spread > MIN_COPY_CORRELATION)


def read_rows(like: Path) -> list[VideoRow]:
    videos = read_dataset(like).videos
    by_split = {split: [video for video in videos if video.split == split] for split in SPLITS}
    return [row for split in SPLITS if by_split[split] for row in _read_split(like, split, by_split[split])]


def write_like(out: Path, like: Path, rows: list[VideoRow], labs: list[str], seed: int) -> None:
    """Write the videos of `labs`. Each is the same whichever other labs are written."""
    planned = [track for track in plan_tracks(rows) if any(row.video.lab in labs for row in track.rows)]
    with output_folder(out, "simulate", VIDEO_TABLES) as folder:
        _copy_tables(like, folder, labs)
        workers = Parallel(min(cpu_count(), MAX_THREADS), prefer="threads", return_as="generator_unordered")
        jobs = workers(delayed(_write_track)(folder, like, track, labs, seed) for track in planned)
        videos = sum(progress(jobs, "simulating", len(planned)))
    say(f"simulated {videos} videos like those of {like} in {out}")


def _read_split(like: Path, split: str, videos: list[Video]) -> Iterator[VideoRow]:
    path = like / f"{split}.csv"
    table = read_table(path, (*REQUIRED, "video_duration_sec", "body_parts_tracked"), (*ARENA, *IMAGE))
    table = table.assign(**{column: "" for column in (*ARENA, *IMAGE) if column not in table})
    values = pd.DataFrame({column: numbers(table, column, path) for column in (*POSITIVE, *ARENA, *IMAGE)})
    for video, line, parts, row in zip(videos, table.index, table["body_parts_tracked"], values.to_dict("records")):
        bouts = _read_bouts(annotation_path(like, video)) if split == "train" else []
        try:
            yield _row(video, parts, row, bouts)
        except (ValueError, TypeError) as error:
            raise InputError(path, f"line {line}: {error}", "Correct that row, or remove it.") from error


def _row(video: Video, parts_json: str, values: dict, bouts: list[ScriptedBout]) -> VideoRow:
    if lacking := [column for column in POSITIVE if not values[column] > 0]:
        raise ValueError(f"{', '.join(lacking)} must be above zero")
    if Path(video.lab).name != video.lab or video.lab == "..":
        raise ValueError(f"lab_id {video.lab!r} cannot be a folder's name")
    parts = tuple(json.loads(parts_json))
    if not parts or not set(parts) <= PARTS_CM.keys():
        raise ValueError(f"body_parts_tracked is {parts_json}, but simulated mice have: {', '.join(sorted(PARTS_CM))}")
    fps, duration_s, px_per_cm = (values[column] for column in POSITIVE)
    frames = max(1, round(duration_s * fps))
    if max([frames, *(bout.stop for bout in bouts)]) > MAX_FRAMES:
        raise ValueError(f"the video or its labels run beyond {MAX_FRAMES:,} frames")
    image_cm = np.array([values[column] for column in IMAGE]) / px_per_cm
    arena_cm = np.fmin([values[column] for column in ARENA], image_cm)
    arena_cm = np.where(arena_cm > 0, arena_cm, Scene.arena_cm)
    margin_px = np.fmax(image_cm - arena_cm, 0) * px_per_cm / 2
    scene = Scene(parts, _count_mice(video, bouts), fps, px_per_cm, tuple(arena_cm), tuple(margin_px))
    return VideoRow(video, scene, frames, bouts)


def _count_mice(video: Video, bouts: list[ScriptedBout]) -> int:
    """The highest mouse that the row describes or that a label or the whitelist names."""
    described = [n for n in range(1, MAX_MICE + 1) if any(name.startswith(f"mouse{n}_") for name in video.columns)]
    labelled = [max(bout.agent, bout.target) + 1 for bout in bouts]
    return max([*described, *labelled, *map(max, video.scored_actions())], default=2)


def _read_bouts(path: Path) -> list[ScriptedBout]:
    if not path.exists():
        return []
    table = read_annotation(path)
    if not table[["agent_id", "target_id"]].isin(range(1, MAX_MICE + 1)).all(axis=None):
        raise InputError(path, f"names a mouse outside 1 to {MAX_MICE}", "Number the mice from 1.")
    return [ScriptedBout(agent - 1, target - 1, *rest) for agent, target, *rest in table.to_numpy(object).tolist()]


def _copy_tables(like: Path, folder: Path, labs: list[str]) -> None:
    for path in filter(Path.exists, table_paths(like)):
        shutil.copyfile(path, folder / path.name)
        if path.stem in SPLITS:
            table = read_table(path, REQUIRED)
            if not (chosen := table["lab_id"].isin(labs)).all():
                write_table(table[chosen], folder / path.name)


def _write_track(folder: Path, like: Path, track: SharedTrack, labs: list[str], seed: int) -> int:
    """Write the track and the labels of each of the videos that share it, and return how many those were."""
    original, scene = track.rows[0].video, track.rows[0].scene
    rng = video_rng(seed, original.lab, original.id)
    actions = sorted({action for actions in original.scored_actions().values() for action in actions})
    bouts = track.bouts or random_bouts(actions or CORE_ACTIONS, scene.mice, track.stop, scene.fps, rng)
    xy = np.rint(film(scene, bouts, track.stop, rng) * STEPS_A_PIXEL) / STEPS_A_PIXEL
    xy[: track.first] = np.nan
    tracks = Tracks(xy, [str(mouse + 1) for mouse in range(scene.mice)], list(scene.parts))
    keep_missing = track.first == 0 and rng.random() < NAN_ROWS_SHARE
    frame_type = np.int16 if track.stop - 1 <= np.iinfo(np.int16).max else np.int32
    videos = [row.video for row in track.rows if row.video.lab in labs]
    for video in videos:
        write_tracking(tracking_path(folder, video), tracks, keep_missing, frame_type)
        if video.split == "train" and annotation_path(like, video).exists():
            annotation_path(folder, video).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(annotation_path(like, video), annotation_path(folder, video))
    return len(videos)
