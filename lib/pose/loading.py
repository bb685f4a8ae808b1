"""From a video's tracking file to its cleaned `Recording`: the same for training and for prediction."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..config import Settings
from ..data.catalogue import PoseFacts
from ..data.declarations import Declarations
from ..data.recording import NODES, TAIL_TIP, Recording, as_complex, as_xy
from ..data.skeleton import match_parts, require_skeleton, unknown_parts
from ..data.tracks import MAX_FRAMES, Tracks, fingerprint_of, without_doubted, without_parts
from ..data.video import Video
from ..errors import InputError
from ..io.dataset import tracking_path
from ..io.tracking import read_tracking
from .cleaning import drop_jumps, fill_gaps
from .presence import tracked_spans
from .skeleton import STATION, body_length, unify

FPS_RANGE = (1, 2000)
BODY_LENGTH_RANGE_CM = (0.5, 200)
QUICK_LOOK_FRAMES = 100

MOUSE_LENGTH_CM = 8.0  # nose to tail base; stands in for a missing scale


class UnknownPartError(InputError):
    """A body part's name is not known: something to declare for the data set, not a fault of one file."""


def load_recording(
    root: Path, video: Video, declarations: Declarations, settings: Settings
) -> tuple[Recording, PoseFacts]:
    path = tracking_path(root, video)
    return clean_tracks(read_tracking(path), video, declarations, settings, path, root / f"{video.split}.csv")


def clean_tracks(
    tracks: Tracks, video: Video, declarations: Declarations, settings: Settings, path: Path, table: Path
) -> tuple[Recording, PoseFacts]:
    """Changes `tracks`. Errors name `path` for a fault of the points, and `table` for one of the rate or the scale."""
    if not FPS_RANGE[0] <= video.fps <= FPS_RANGE[1]:
        remedy = f"Give the camera's frame rate, from {FPS_RANGE[0]} to {FPS_RANGE[1]}; it is never guessed."
        raise InputError(table, f"video {video.id} has frames_per_second {video.fps}", remedy)
    if len(tracks.xy) / video.fps > MAX_FRAMES / 30:
        raise InputError(path, f"lasts over a week at {video.fps} fps", "Check the frame rate, or split the video.")
    fingerprint = fingerprint_of(tracks)
    ignored = {name.casefold() for name in declarations.ignored_body_parts}
    renamed = [ours for ours, theirs in video.part_sources.items() if theirs.casefold() in ignored]
    tracks = without_parts(tracks, [*ignored, *renamed])
    tracks = replace(tracks, parts=_part_names(tracks, video, declarations, path))
    tracks = _usable(tracks, video, declarations.min_likelihood or 0)
    declared = declarations.body_parts
    tracks = replace(tracks, parts=_seen_parts(tracks, declared))
    px_per_cm = pixels_per_cm_from_body(tracks, declared) if video.px_per_cm is None else video.px_per_cm
    if px_per_cm <= 0:
        raise InputError(table, f"video {video.id} has pix_per_cm_approx {px_per_cm}", "Mend it, or leave it empty.")
    recording = prepare(tracks, declared, video.fps, px_per_cm, settings.max_speed_cm_s, settings.max_gap_s)
    if np.isnan(recording.body_length_cm):
        cause = "no animal is seen from head to tail in any frame to analyse"
        raise InputError(path, cause, "Check the tracking, the likelihood cutoff and the analysis window.")
    if not BODY_LENGTH_RANGE_CM[0] <= recording.body_length_cm <= BODY_LENGTH_RANGE_CM[1]:
        cause = f"video {video.id}: at {px_per_cm:g} px/cm its animals are {recording.body_length_cm:.3g} cm long"
        raise InputError(table, cause, "Mend pix_per_cm_approx, or leave it empty.")
    start, stop = video.window
    body_seen = recording.seen[max(start or 0, 0) : stop, :, :TAIL_TIP]
    facts = PoseFacts(
        fingerprint=fingerprint,
        frames=len(tracks.xy),
        animals=recording.animals,
        first_frames=[_first_frame(recording.seen[:, i, :TAIL_TIP]) for i in range(len(recording.animals))],
        tracked=[tracked_spans(seen[:, :TAIL_TIP], video.fps).tolist() for seen in recording.seen.swapaxes(0, 1)],
        virtual=[node for node, virtual in zip(NODES, recording.virtual) if virtual],
        px_per_cm=px_per_cm,
        body_length_cm=recording.body_length_cm,
        missing_share=1 - np.count_nonzero(body_seen) / body_seen.size,
    )
    return recording, facts


def _first_frame(seen: np.ndarray) -> int:
    """Past the end for an animal that is never seen."""
    first = int(seen.argmax())
    return first // seen.shape[1] if seen.flat[first] else len(seen)


def _part_names(tracks: Tracks, video: Video, declarations: Declarations, path: Path) -> list[str]:
    """The parts under the lab's own names where those are declared, so that a declaration overrules an import's guess.

    An unknown name in a training video may be a part that we need. In a test video, the model's parts will do.
    """
    declared = declarations.body_parts
    theirs = {name.casefold() for name in declared.values()}
    names = [source if (source := video.part_sources.get(n, n)).casefold() in theirs else n for n in tracks.parts]
    unknown = unknown_parts(names, declared, declarations.ignored_body_parts)
    try:
        require_skeleton(names, declared, path)
    except InputError as error:
        raise UnknownPartError(*error.args) if unknown else error from None
    if unknown and video.split == "train":
        remedy = f'In dataset.toml, write ignored_body_parts = ["{unknown[0]}"], or name it under [body_parts].'
        raise UnknownPartError(path, f"unknown body part {', '.join(unknown)}", remedy)
    return names


def _seen_parts(tracks: Tracks, declared: dict[str, str]) -> list[str]:
    """A part that is never seen loses its name, so that its node is derived, as if the file had no row for it."""

    def is_seen(part: int) -> bool:
        x = tracks.xy[:, :, part, 0]
        return not (np.isnan(x[::QUICK_LOOK_FRAMES]).all() and np.isnan(x).all())

    tail = match_parts(tracks.parts, declared)["tail_base"]  # nothing can stand in for it
    return [name if part == tail or is_seen(part) else "" for part, name in enumerate(tracks.parts)]


def _usable(tracks: Tracks, video: Video, min_likelihood: float) -> Tracks:
    """Forget points that the tracker doubted, and those outside the analysis window."""
    tracks = without_doubted(tracks, min_likelihood)
    start, stop = video.window
    tracks.xy[: max(start or 0, 0)] = np.nan
    if stop is not None:
        tracks.xy[max(stop, 0) :] = np.nan
    return tracks


def _our_parts(tracks: Tracks, declared: Mapping[str, str]) -> tuple[np.ndarray, list[str]]:
    """A copy of the points that the skeleton can use, as complex [frames, animals, parts], and our names for them."""
    index = match_parts(tracks.parts, declared)
    parts = [part for part in (*STATION, "tail_tip", "tail_midpoint") if part in index]
    return np.take(as_complex(tracks.xy), [index[part] for part in parts], axis=2), parts


def pixels_per_cm_from_body(tracks: Tracks, declared: Mapping[str, str]) -> float:
    """The scale at which these animals are as long as a mouse; NaN if no animal is ever seen from end to end."""
    return body_length(*_our_parts(tracks, declared)) / MOUSE_LENGTH_CM


def prepare(
    tracks: Tracks, declared: Mapping[str, str], fps: float, px_per_cm: float, max_speed_cm_s: float, max_gap_s: float
) -> Recording:
    """Clean first and derive virtual points after, or one lost point would take others with it."""
    points, parts = _our_parts(tracks, declared)
    as_xy(points)[...] /= np.float32(px_per_cm)
    by_track = points.reshape(len(points), -1)
    drop_jumps(by_track, float(fps), float(max_speed_cm_s))
    seen = ~np.isnan(points.real)
    body_length_cm = body_length(points, parts)
    fill_gaps(by_track, round(max_gap_s * fps))
    nodes, seen, virtual = unify(points, seen, parts, body_length_cm)
    return Recording(as_xy(nodes), seen, virtual, float(fps), [int(name) for name in tracks.animals], body_length_cm)
