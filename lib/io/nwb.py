"""Pose in NWB files (the ndx-pose extension), as SLEAP, sleap-io and DeepLabCut's converter write it.

The arrays are read directly: sleap-io's reader takes only SLEAP's files, renames the tracks and closes up frames
without an instance, which would put every later label on the wrong frame.
"""

from pathlib import Path
from typing import Any

import numpy as np

from ..data.tracks import Tracks, with_missing_as_nan
from ..errors import InputError
from .pose_files import empty_points, frame_numbers, names, read_array


def is_nwb(file: Any) -> bool:
    return "nwb_version" in file.attrs


def read_nwb(path: Path, file: Any) -> Tracks:
    estimates = _estimates(file, path)
    series = [_of_type(estimate, "PoseEstimationSeries") for estimate in estimates.values()]
    parts = list(dict.fromkeys(part for own in series for part in own))
    places = [(animal, parts.index(part)) for animal, own in enumerate(series) for part in own]
    groups = [group for own in series for group in own.values()]
    frames = _frames([_times(group, path) for group in groups], path)
    points = empty_points(max(own.max(initial=0) for own in frames) + 1, len(series), len(parts), path)
    for (animal, part), group, frame in zip(places, groups, frames):
        if group["data"].shape[1:] != (2,):
            raise InputError(path, f"the point {parts[part]!r} is not in 2D", "Give one camera's 2D pose.")
        points[frame, animal, part, :2] = read_array(group["data"], path)
        if "confidence" in group:
            points[frame, animal, part, 2] = read_array(group["confidence"], path)
    animals = [name.removeprefix("track=") for name in estimates]
    return Tracks(with_missing_as_nan(points), animals, parts, points[..., 2].copy())


def _of_type(group: Any, neurodata_type: str) -> dict[str, Any]:
    return {name: own for name, own in group.items() if names([own.attrs.get("neurodata_type")]) == [neurodata_type]}


def _estimates(file: Any, path: Path) -> dict[str, Any]:
    """Each animal's group, by its name."""
    modules = [found for module in file["processing"].values() if (found := _of_type(module, "PoseEstimation"))]
    if not modules:
        cause = "is an NWB file without estimated pose (training labels do not count)"
        raise InputError(path, cause, "Export the tracker's predictions for a video.")
    videos = {
        tuple(names(read_array(estimate["original_videos"], path)))
        for estimate in modules[0].values()
        if "original_videos" in estimate
    }
    if len(modules) > 1 or len(videos) > 1:
        raise InputError(path, "holds the pose of several videos", "Export a file for each video.")
    return modules[0]


def _times(series: Any, path: Path) -> np.ndarray:
    if "timestamps" in series:
        return read_array(series["timestamps"], path)
    start = series["starting_time"]
    return start[()] + np.arange(len(read_array(series["data"], path))) / start.attrs["rate"]


def _frames(times: list[np.ndarray], path: Path) -> list[np.ndarray]:
    """SLEAP writes frame numbers for times. In other files they are seconds, and the usual step is a frame."""
    numbers = moments = np.unique(np.concatenate(times).round(6))
    steps = np.diff(moments, prepend=0)
    if len(moments) > 1 and ((moments % 1).any() or steps[1:].min() > 1):
        # Step by step, so that a camera's jitter does not add up.
        numbers = np.cumsum(np.maximum(np.round(steps / np.median(steps[1:])), np.arange(len(steps)) > 0))
    numbers = frame_numbers(numbers, path)
    return [numbers[np.searchsorted(moments, own.round(6))] for own in times]
