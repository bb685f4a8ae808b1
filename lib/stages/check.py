"""`check`: what a pose file, a label file or a data set holds, and what is wrong with it."""

import json
import sys
from collections import Counter
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..config import make_settings
from ..console import print_table, say, warn
from ..data.labels import Labels
from ..data.skeleton import match_parts
from ..data.tracks import DEFAULT_MIN_LIKELIHOOD, Tracks, without_doubted
from ..data.video import Video
from ..errors import InputError
from ..importing.landmarks import with_fixed_points_apart
from ..importing.recording import body_length_px, scale_remark
from ..io.dataset import SPLITS, Dataset, annotation_path, read_dataset, tracking_path
from ..io.declarations import read_declarations
from ..io.formats import LABEL_FORMATS, identify, read_labels, read_pose
from ..io.tracking import read_annotation, read_tracking
from ..pose import quality
from ..work.parallel import parallel_map

CUTOFFS = (DEFAULT_MIN_LIKELIHOOD, 0.1, 0.3, 0.6, 0.9)
MUCH_MISSING = 0.5
MAX_LISTED = 30
Facts = dict[str, Any]


def run(path: Path, as_json: bool) -> None:
    if path.name in [f"{split}.csv" for split in SPLITS] and any(path.parent.glob("*_tracking")):
        path = path.parent
    facts = _dataset_facts(path) if path.is_dir() else _file_facts(path)
    if as_json:
        sys.stdout.write(json.dumps(facts, indent=1) + "\n")
    else:
        _show(facts)


def _file_facts(path: Path) -> Facts:
    found = None if path.suffix == ".parquet" else identify(path)
    if found and found in LABEL_FORMATS:
        return {"format": found.name} | _label_facts(read_labels(path))
    declared = read_declarations(path.parent).body_parts
    tracks = quality.with_namesakes_joined(read_pose(path) if found else read_tracking(path), path)
    if found:  # as `import` will see it
        tracks = with_fixed_points_apart(tracks, declared.values())
    return {"format": found.name if found else "tracking parquet"} | _pose_facts(tracks, declared, path)


def _pose_facts(tracks: Tracks, declared: Mapping[str, str], path: Path, video: Video | None = None) -> Facts:
    size = quality.body_size(tracks.xy)
    missing = quality.missing_share(tracks.xy)
    swaps = quality.swap_frames(tracks.xy, size)
    false = quality.false_tracks(tracks, DEFAULT_MIN_LIKELIHOOD)
    problems = [
        quality.fragmentation(tracks, false),
        *(f"the track {tracks.animals[track]!r} is no animal: it {reason}" for track, reason in false.items()),
        *tracks.remarks,
        quality.swap_remark(len(swaps), len(tracks.xy), video.fps if video else None),
        f"{missing:.0%} of its points are missing" if missing > MUCH_MISSING else None,
    ]
    if len(tracks.parts) < 2:
        problems.append("has fewer than two body parts, so no animal has a length or a direction")
    elif video and video.px_per_cm:
        problems.append(scale_remark(body_length_px(tracks, declared), video.px_per_cm))
    matched = sorted(match_parts(tracks.parts, declared).items(), key=lambda match: match[1])
    cutoffs = () if tracks.likelihood is None else CUTOFFS
    return {
        "frames": len(tracks.xy),
        "animals": tracks.animals,
        "body_parts": tracks.parts,
        "landmarks": list(tracks.landmarks),
        "parts_used_as": {tracks.parts[index]: part for part, index in matched},
        "missing_share": missing,
        "missing_share_at_cutoff": {str(c): quality.missing_share(without_doubted(tracks, c).xy) for c in cutoffs},
        "jumps": quality.count_jumps(tracks.xy, size),
        "identity_swaps": len(swaps),
        "identity_swap_frames": swaps,
        "problems": [f"{path}: {problem}" for problem in problems if problem],
    }


def _label_facts(observations: list[Labels]) -> Facts:
    bouts = [bout for labels in observations for bout in labels.bouts]
    points = [point for labels in observations for point in labels.points]
    faults = [f"{fault.error.source}: {fault.error.cause}" for labels in observations for fault in labels.faults]
    return {
        "observations": [labels.name for labels in observations if labels.name],
        "time_unit": observations[0].clock.value if observations else None,
        "frame_rates": sorted({video.fps for labels in observations for video in labels.videos if video.fps}),
        "subjects": sorted({event.subject for event in bouts + points} - {""}),
        "bouts": dict(Counter(bout.behaviour for bout in bouts).most_common()),
        "point_events": dict(Counter(point.behaviour for point in points).most_common()),
        "made_by_model": [labels.name for labels in observations if labels.made_by_model],
        "problems": faults + ([] if bouts else ["there are no bouts, so nothing can be learnt from this file"]),
    }


def _dataset_facts(root: Path) -> Facts:
    dataset = read_dataset(root, SPLITS if (root / "train.csv").exists() else SPLITS[::-1])
    videos = list(parallel_map(partial(_video_facts, dataset), dataset.videos, make_settings(), "checking"))
    tracked = [video for video in videos if "frames" in video]
    points = [video["frames"] * len(video["animals"]) * len(video["body_parts"]) for video in tracked]
    missing = sum(video["missing_share"] * count for video, count in zip(tracked, points))
    return {
        "format": "data set",
        "videos": dict(Counter(video.split for video in dataset.videos)),
        "frames": sum(video["frames"] for video in tracked),
        "animals": sorted({animal for video in tracked for animal in video["animals"]}),
        "body_parts": sorted({part for video in tracked for part in video["body_parts"]}),
        "missing_share": missing / sum(points) if points else None,
        "jumps": sum(video["jumps"] for video in tracked),
        "identity_swaps": sum(video["identity_swaps"] for video in tracked),
        "bouts": dict(sum((Counter(video["bouts"]) for video in videos), Counter()).most_common()),
        "point_events": {},
        "recordings": videos,
        "problems": [problem for video in videos for problem in video["problems"]],
    }


def _video_facts(dataset: Dataset, video: Video) -> Facts:
    """A file that cannot be read is one problem among the others, and the check goes on."""
    facts: Facts = {"video_id": video.id, "name": video.columns.get("name", ""), "bouts": {}, "problems": []}
    path = tracking_path(dataset.root, video)
    try:
        facts |= _pose_facts(read_tracking(path), dataset.declarations.body_parts, path, video)
    except InputError as error:
        facts["problems"].append(f"{error.source}: {error.cause}")
    path = annotation_path(dataset.root, video)
    if video.split == "train" and (video.whitelist or path.exists()):
        try:
            facts["bouts"], problems = _annotation_facts(path, facts)
        except InputError as error:
            problems = [error.cause]
        facts["problems"] += [f"{path}: {problem}" for problem in problems]
    return facts


def _annotation_facts(path: Path, pose: Facts) -> tuple[dict[str, int], list[str]]:
    bouts = read_annotation(path)
    wrong = {"do not stop after they start": bouts["stop_frame"] <= bouts["start_frame"]}
    if "frames" in pose:
        wrong["start after the last tracked frame"] = bouts["start_frame"] >= pose["frames"]
        tracked = bouts[["agent_id", "target_id"]].isin([int(animal) for animal in pose["animals"]])
        wrong["name an animal that is not tracked"] = ~tracked.all(axis=1)
    problems = [f"{rows.sum()} bout(s) {cause}" for cause, rows in wrong.items() if rows.any()]
    return dict(Counter(bouts["action"].tolist())), problems


def _show(facts: Facts) -> None:
    if recordings := facts.pop("recordings", None):
        columns = ("video_id", "name", "frames", "missing_share", "jumps", "identity_swaps")
        rows = [[*(video.get(key, "") for key in columns), sum(video["bouts"].values())] for video in recordings]
        print_table([*(column.replace("_", " ") for column in columns), "bouts"], rows)
    problems = facts.pop("problems")
    for key, value in facts.items():
        if value not in (None, [], {}):
            say(f"{key.replace('_', ' ')}: {_text(value, is_share='share' in key)}")
    for problem in problems[:MAX_LISTED]:
        warn(problem)
    unlisted = f", of which --json lists all and this page {MAX_LISTED}" if len(problems) > MAX_LISTED else ""
    say(f"{len(problems)} problem(s){unlisted}.")


def _text(value: Any, is_share: bool) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} = {_text(item, is_share)}" for key, item in value.items())
    if isinstance(value, list):
        more = f" and {len(value) - MAX_LISTED} more" if len(value) > MAX_LISTED else ""
        return ", ".join(str(item) or "(unnamed)" for item in value[:MAX_LISTED]) + more
    return f"{value:.2%}" if is_share else str(value)
