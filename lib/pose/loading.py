"""From a video's tracking file to its cleaned `Recording`: the same for training and for prediction."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..config import Settings
from ..data.catalogue import Entry, PoseFacts
from ..data.declarations import Declarations
from ..data.recording import BODY_NODES, Recording, as_complex, as_xy
from ..data.skeleton import part_names, require_skeleton
from ..data.tracks import FPS_RANGE, MAX_FRAMES, Tracks, fingerprint_of, without_doubted, without_parts
from ..data.video import Video
from ..errors import InputError
from ..io.dataset import tracking_path
from ..io.tracking import read_tracking
from .cleaning import drop_jumps, fill_gaps, mend_identities, tracked_spans
from .skeleton import STATION, Skeleton

BODY_LENGTH_RANGE_CM = (0.5, 200)
QUICK_LOOK_FRAMES = 100
SIZE_FRAMES = 2000  # enough for a rough body length

MOUSE_LENGTH_CM = 8.0  # nose to tail base; stands in for a missing scale


def load_recording(
    root: Path, video: Video, declarations: Declarations, settings: Settings, identify: bool = True
) -> tuple[Recording, PoseFacts]:
    path, table = tracking_path(root, video), root / f"{video.split}.csv"
    return clean_tracks(read_tracking(path), video, declarations, settings, path, table, identify)


def load_slower(root: Path, entry: Entry, declarations: Declarations, settings: Settings, stride: int) -> Recording:
    """A video that stage 1 has accepted, as a camera with one in `stride` of its frames would have given it."""
    video, path = entry.video, tracking_path(root, entry.video)
    tracks = _named(_usable(read_tracking(path), video, declarations.min_likelihood or 0), video, declarations, path)
    tracks = replace(tracks, xy=tracks.xy[min((stride - 1) // 2, len(tracks.xy) - 1) :: stride])
    recording = prepare(tracks, video.fps / stride, entry.pose.px_per_cm, settings)[0]
    landmarks = video.landmarks_in_cm(entry.pose.px_per_cm)
    return replace(recording, body_length_cm=entry.pose.body_length_cm, landmarks=landmarks)


def clean_tracks(
    tracks: Tracks,
    video: Video,
    declarations: Declarations,
    settings: Settings,
    path: Path,
    table: Path,
    identify: bool = True,
) -> tuple[Recording, PoseFacts]:
    """Changes `tracks`. Errors name `path` for a fault of the points, and `table` for one of the rate or the scale.

    Without `identify`, the facts have no fingerprint, so they cannot tell whether a model has seen the recording.
    """
    if not FPS_RANGE[0] <= video.fps <= FPS_RANGE[1]:
        remedy = f"Give the camera's frame rate, from {FPS_RANGE[0]} to {FPS_RANGE[1]}; it is never guessed."
        raise InputError(table, f"video {video.id} has frames_per_second {video.fps}", remedy)
    if len(tracks.xy) / video.fps > MAX_FRAMES / 30:
        raise InputError(path, f"lasts over a week at {video.fps} fps", "Check the frame rate, or split the video.")
    fingerprint = fingerprint_of(tracks) if identify else ""
    checksum = hashlib.sha1(np.ascontiguousarray(tracks.xy).data).hexdigest()[:12] if identify else ""
    tracks = _named(_usable(tracks, video, declarations.min_likelihood or 0), video, declarations, path)
    px_per_cm = _scale_from_body(tracks) if video.px_per_cm is None else video.px_per_cm
    if px_per_cm <= 0:
        raise InputError(table, f"video {video.id} has pix_per_cm_approx {px_per_cm}", "Mend it, or leave it empty.")
    recording, swapped_share = prepare(tracks, video.fps, px_per_cm, settings)
    recording = replace(recording, landmarks=video.landmarks_in_cm(px_per_cm))
    if np.isnan(recording.body_length_cm):
        cause = "no animal is seen from head to tail in any frame to analyse"
        raise InputError(path, cause, "Check the tracking, the likelihood cutoff and the analysis window.")
    if not BODY_LENGTH_RANGE_CM[0] <= recording.body_length_cm <= BODY_LENGTH_RANGE_CM[1]:
        cause = f"video {video.id}: at {px_per_cm:g} px/cm its animals are {recording.body_length_cm:.3g} cm long"
        raise InputError(table, cause, "Mend pix_per_cm_approx, or leave it empty.")
    start, stop = video.window
    body_seen = recording.seen.take(BODY_NODES, axis=2)
    analysed = body_seen[max(start or 0, 0) : stop]
    facts = PoseFacts(
        fingerprint=fingerprint,
        frames=len(tracks.xy),
        animals=recording.animals,
        first_frames=[_first_frame(seen) for seen in body_seen.swapaxes(0, 1)],
        tracked=[tracked_spans(seen, video.fps).tolist() for seen in body_seen.swapaxes(0, 1)],
        virtual=[node for node, virtual in zip(recording.nodes, recording.virtual) if virtual],
        px_per_cm=px_per_cm,
        body_length_cm=recording.body_length_cm,
        missing_share=1 - np.count_nonzero(analysed) / analysed.size,
        nodes=list(recording.nodes),
        parts=Skeleton(tracks.parts).measured,
        swapped_share=swapped_share,
        checksum=checksum,
    )
    return recording, facts


def _first_frame(seen: np.ndarray) -> int:
    """Past the end for an animal that is never seen."""
    first = int(seen.argmax())
    return first // seen.shape[1] if seen.flat[first] else len(seen)


def _usable(tracks: Tracks, video: Video, min_likelihood: float) -> Tracks:
    """Forget points that the tracker doubted, and those outside the analysis window."""
    tracks = without_doubted(tracks, min_likelihood)
    start, stop = video.window
    tracks.xy[: max(start or 0, 0)] = np.nan
    if stop is not None:
        tracks.xy[max(stop, 0) :] = np.nan
    return tracks


def _named(tracks: Tracks, video: Video, declarations: Declarations, path: Path) -> Tracks:
    """The parts that count, by our names. One that is ignored or never seen is as if the file had no row for it.

    The lab's own name for a part comes back where it is declared, so that a declaration overrules an import's guess.
    """
    declared = {name.casefold() for name in (*declarations.body_parts.values(), *declarations.ignored_body_parts)}
    names = [source if (source := video.part_sources.get(n, n)).casefold() in declared else n for n in tracks.parts]
    tracks = without_parts(replace(tracks, parts=names), declarations.ignored_body_parts)
    require_skeleton(tracks.parts, path)
    tracks = replace(tracks, parts=part_names(tracks.parts, declarations.body_parts))
    unseen = [name for part, name in enumerate(tracks.parts) if not _is_seen(tracks.xy[:, :, part, 0])]
    return without_parts(tracks, unseen) if len(tracks.parts) - len(unseen) > 1 else tracks


def _is_seen(x: np.ndarray) -> bool:
    return not (np.isnan(x[::QUICK_LOOK_FRAMES]).all() and np.isnan(x).all())


def _in_order(tracks: Tracks) -> tuple[np.ndarray, Skeleton]:
    """A copy of the points as complex [frames, animals, parts], in an order that does not depend on the file's."""
    parts = [part for part in STATION if part in tracks.parts] + sorted(set(tracks.parts) - set(STATION))
    return as_complex(tracks.xy).take([tracks.parts.index(part) for part in parts], axis=2), Skeleton(parts)


def _scale_from_body(tracks: Tracks) -> float:
    points, skeleton = _in_order(tracks)
    return skeleton.body_length(points) / MOUSE_LENGTH_CM


def pixels_per_cm_from_body(tracks: Tracks, declared: Mapping[str, str]) -> float:
    """The scale at which these animals are as long as a mouse; NaN if no animal is ever seen from end to end."""
    return _scale_from_body(replace(tracks, parts=part_names(tracks.parts, declared)))


def prepare(tracks: Tracks, fps: float, px_per_cm: float, settings: Settings) -> tuple[Recording, float]:
    """From parts by our names to a recording, and the share of its frames in which identities were mended.

    Clean first and derive virtual points after, or one lost point would take others with it.
    """
    points, skeleton = _in_order(tracks)
    as_xy(points)[...] /= np.float32(px_per_cm)
    swapped_share = 0.0
    if settings.mend_identities:
        swapped_share = mend_identities(points, fps, skeleton.body_length(points[:: len(points) // SIZE_FRAMES + 1]))
    by_track = points.reshape(len(points), -1)
    drop_jumps(by_track, float(fps), float(settings.max_speed_cm_s))
    seen = ~np.isnan(points.real)
    body_length_cm = skeleton.body_length(points)
    fill_gaps(by_track, round(settings.max_gap_s * fps))
    nodes, seen = skeleton.unify(points, seen, body_length_cm)
    animals = [int(name) for name in tracks.animals]
    recording = Recording(as_xy(nodes), seen, skeleton.virtual, float(fps), animals, body_length_cm, skeleton.nodes)
    return recording, swapped_share
