"""SLEAP output: analysis .h5, .slp and CSV."""

import json
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.tracks import Tracks, with_missing_as_nan
from ..errors import InputError
from .pose_files import EXPORT_AGAIN, empty_points, frame_numbers, names, read_array, read_columns
from .tables import Columns, plain

AXES = ("frame", "track", "node", "xy")
VIDEO_COLUMNS = ("video", "video_idx", "video_path")
CSV_COLUMNS = Columns(("track", "frame_idx"), ("instance.score", *VIDEO_COLUMNS))
TOTALS = ("total", "totals", "grandtotal", "sum", "mean", "average")
ONE_VIDEO = "Export an analysis file for each video."
MAX_CROWDED_SHARE = 0.05  # of frames with a second instance, in a file without tracks that is taken for one animal


@dataclass(frozen=True)
class _Instances:
    """One row an instance, as .slp and CSV files keep them."""

    frame: np.ndarray
    track: np.ndarray  # -1 for none
    by_user: np.ndarray
    points: np.ndarray  # [instances, parts, 3]: x, y, score


def is_sleap_analysis(file: Any) -> bool:
    return "tracks" in file and "node_names" in file


def read_sleap_analysis(path: Path, file: Any) -> Tracks:
    parts = names(read_array(file["node_names"], path))
    animals = names(read_array(file["track_names"], path)) if "track_names" in file else []
    stored = _stored_axes(file["tracks"], len(parts))
    frames, tracks, nodes, coords = (file["tracks"].shape[stored.index(axis)] for axis in AXES)
    points = empty_points(frames, tracks, nodes, path)
    if (tracks, nodes, coords) != (len(animals) or 1, len(parts), 2):
        cause = f"tracks has the shape {file['tracks'].shape}, for {len(animals)} tracks and {len(parts)} nodes"
        raise InputError(path, cause, "Run tracking in SLEAP, and export the analysis file again.")
    points[..., :2] = _in_our_order(file["tracks"], stored, path)
    if "point_scores" in file:
        stored = json.loads(file["point_scores"].attrs.get("dims", "null")) or [a for a in stored if a != "xy"]
        points[..., 2] = _in_our_order(file["point_scores"], stored, path)
    video = names(np.ravel(read_array(file["video_path"], path)))[0] if "video_path" in file else ""
    return replace(_tracks(points, animals or [""], parts), video=video)


def _stored_axes(tracks: Any, nodes: int) -> list[str]:
    if "dims" in tracks.attrs:
        dims = tracks.attrs["dims"]
        return names(json.loads(dims) if isinstance(dims, str | bytes) else dims)
    usual = ["track", "xy", "node", "frame"]
    return usual if tracks.shape[1:3] == (2, nodes) else usual[::-1]


def _in_our_order(dataset: Any, stored: list[str], path: Path) -> np.ndarray:
    return read_array(dataset, path).transpose([stored.index(axis) for axis in AXES if axis in stored])


def is_slp(file: Any) -> bool:
    return "instances" in file and "frames" in file


def read_slp(path: Path, file: Any) -> Tracks:
    """Read sleap-io's arrays; its objects, one for each instance, are slow to build for an hour of video."""
    from sleap_io.io import slp

    frames, rows = (slp.read_hdf5_dataset(str(path), name) for name in ("frames", "instances"))
    owner, index = _instances_of_frames(frames, len(rows), path)
    frames, rows = frames[owner], rows[index]
    video = slp.read_videos(str(path), open_backend=False)[_only(frames["video"], "videos", path)]
    parts = slp.read_skeletons(str(path))[_only(rows["skeleton"], "skeletons", path)].node_names
    by_user = rows["instance_type"] == 0
    points = np.empty((len(rows), len(parts), 3), np.float32)
    points[by_user] = _slp_points(slp.read_points(str(path)), rows[by_user], len(parts))
    points[~by_user] = _slp_points(slp.read_pred_points(str(path)), rows[~by_user], len(parts))
    if file["metadata"].attrs["format_id"] < 1.1:  # these put the origin at a pixel's corner, not its centre
        points[..., :2] -= 0.5
    frame = frame_numbers(frames["frame_idx"], path)
    animals = [track.name for track in slp.read_tracks(str(path))]
    video_frames = int((video.backend_metadata.get("shape") or [0])[0])
    instances = _Instances(frame, rows["track"].astype(np.int64), by_user, points)
    tracks = _from_instances(instances, animals, parts, video_frames, path)
    return replace(tracks, video=video.filename if isinstance(video.filename, str) else "")


def _instances_of_frames(frames: np.ndarray, instances: int, path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each frame points to a range of instances. For all of those in turn: the frame's row and the instance's."""
    starts, stops = (frames[f"instance_id_{end}"].astype(np.int64) for end in ("start", "end"))
    counts = stops - starts
    if ((counts < 0) | (counts > instances)).any() or not 0 < counts.sum() <= instances:
        raise InputError(path, "holds no instances, or frames that point to none", EXPORT_AGAIN)
    owner = np.repeat(np.arange(len(frames)), counts)
    return owner, (stops - counts.cumsum())[owner] + np.arange(len(owner))


def _only(values: np.ndarray, what: str, path: Path) -> int:
    if len(found := np.unique(values)) > 1:
        raise InputError(path, f"holds instances of {len(found)} {what}", ONE_VIDEO)
    return int(found[0])


def _slp_points(stored: np.ndarray, rows: np.ndarray, parts: int) -> np.ndarray:
    points = np.full((len(rows), parts, 3), np.nan, np.float32)
    if len(rows):
        if (rows["point_id_end"] - rows["point_id_start"] != parts).any():
            raise ValueError("an instance does not have one point for each node")
        chosen = stored[rows["point_id_start"].astype(np.int64)[:, None] + np.arange(parts)]
        for index, name in enumerate(("x", "y", "score")):
            if name in (chosen.dtype.names or ()):
                points[..., index] = np.where(chosen["visible"], chosen[name], np.nan)
    return points


def is_sleap_csv(beginning: str) -> bool:
    header = CSV_COLUMNS.find_header(beginning)[2]
    return set(CSV_COLUMNS.required) <= set(header) and any(name.casefold().endswith(".x") for name in header)


def read_sleap_csv(path: Path, beginning: str) -> Tracks:
    line, delimiter, header = CSV_COLUMNS.find_header(beginning)
    position = {name.casefold(): index for index, name in enumerate(header)}
    parts = [name[:-2] for name in header if name.casefold().endswith(".x")]
    if lacking := [part for part in parts if f"{part}.y".casefold() not in position]:
        raise InputError(path, f"has no column {lacking[0]}.y", EXPORT_AGAIN)
    coords = [f"{part}.{end}".casefold() for part in parts for end in ("x", "y", "score")]
    numeric = [position[name] for name in ("frame_idx", "instance.score", *coords) if name in position]
    videos = [position[name] for name in VIDEO_COLUMNS if name in position]
    columns = read_columns(path, line + 1, delimiter, len(header), numeric, [position["track"], *videos])
    if _ends_in_totals(columns[position["track"]]):
        columns = {index: values[:-1] for index, values in columns.items()}
    frame = frame_numbers(columns[position["frame_idx"]], path)
    if any(len(set(columns[video])) > 1 for video in videos):
        raise InputError(path, "holds instances of several videos", ONE_VIDEO)
    blank = np.full(len(frame), np.nan)
    score, *values = (columns[position[name]] if name in position else blank for name in ("instance.score", *coords))
    tracks = names(columns[position["track"]])
    animals = _in_file_order(tracks, frame)
    number = {"": -1} | {name: index for index, name in enumerate(animals)}
    points = np.stack(values, axis=1).reshape(len(frame), len(parts), 3)
    instances = _Instances(frame, np.array([number[name] for name in tracks]), np.isnan(score), points)
    return _from_instances(instances, animals, parts, 0, path)


def _in_file_order(tracks: list[str], frame: np.ndarray) -> list[str]:
    """A CSV has no list of tracks, and its first frames may lack an animal, so the fullest frames give the order.

    Where those disagree, tracks that differ only in a number go by that number.
    """
    by_frame: dict[int, dict[str, None]] = defaultdict(dict)
    for number, name in zip(frame.tolist(), tracks):
        if name:
            by_frame[number][name] = None
    most = max(map(len, by_frame.values()), default=0)
    orders = Counter(tuple(own) for own in by_frame.values() if len(own) == most).most_common()
    animals = list(dict.fromkeys([*(orders[0][0] if orders else ()), *filter(None, tracks)]))
    if len(orders) > 1 and len({re.sub(r"\d+", "", name) for name in animals}) == 1:
        animals.sort(key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
    return animals


def _ends_in_totals(tracks: np.ndarray) -> bool:
    """Whether the last row is a spreadsheet's sums, and not an instance of a track."""
    return len(tracks) > 0 and plain(tracks[-1]).rstrip(":") in TOTALS and tracks[-1] not in tracks[:-1]


def _from_instances(rows: _Instances, animals: list[str], parts: list[str], min_frames: int, path: Path) -> Tracks:
    """Instances without a track are left out, unless no instance has one. A user's beats a prediction."""
    track = rows.track
    if (track < 0).all():
        _require_one_animal(rows, path)
        track, animals = np.zeros_like(track), [""]
    points = empty_points(max(int(rows.frame.max()) + 1, min_frames), len(animals), len(parts), path)
    best_first = np.lexsort((np.isnan(rows.points[..., 0]).sum(axis=1), ~rows.by_user))
    best_first = best_first[track[best_first] >= 0]
    chosen = best_first[np.unique((rows.frame * len(animals) + track)[best_first], return_index=True)[1]]
    with np.errstate(over="ignore"):
        points[rows.frame[chosen], track[chosen]] = rows.points[chosen]
    tracks = _tracks(points, animals, parts)
    if untracked := np.count_nonzero(track < 0):
        remark = f"{untracked:,} of {len(track):,} instances have no track, and are left out. Run tracking in SLEAP"
        return replace(tracks, remarks=(f"{remark} on the whole video to use them",))
    return tracks


def _require_one_animal(rows: _Instances, path: Path) -> None:
    counts = np.unique(rows.frame * 2 + rows.by_user, return_counts=True)[1]
    if (counts > 1).mean() > MAX_CROWDED_SHARE:
        cause = f"has up to {counts.max()} instances in a frame but no tracks, so the animals cannot be told apart"
        raise InputError(path, cause, "Run tracking in SLEAP, and save or export the file again.")


def _tracks(points: np.ndarray, animals: list[str], parts: list[str]) -> Tracks:
    score = points[..., 2]
    # A point that a person placed has no score, which some exports write as 0.
    return Tracks(with_missing_as_nan(points), animals, parts, np.where(score > 0, score, np.float32(np.nan)))
