"""Import the table's recordings: each one's animals, body parts, landmarks and bouts."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np

from ..console import progress, say, warn
from ..data.declarations import Declarations
from ..data.labels import Clock, Labels
from ..data.skeleton import PARTS, match_parts, part_names, require_skeleton
from ..data.tracks import Tracks, fingerprint_of, presence, without_doubted, without_parts
from ..data.video import Landmark, Video
from ..errors import InputError
from ..io.dataset import annotation_path, tracking_path
from ..io.formats import read_labels, read_pose
from ..io.landmarks import LANDMARKS_FILE
from ..io.tracking import write_annotation, write_tracking
from ..pose import quality
from .animals import Animal, choose_animals
from .annotation import Annotation, annotate, declared_kinds, used_labels
from .landmarks import LandmarkTable, by_name, tracked_landmarks, with_fixed_points_apart
from .observations import Observations, on_frames, window_of
from .table import Identity, Row, identify_recording

RODENT_LENGTH_CM = (3, 35)  # nose to tail base, from a mouse pup to a large rat


@dataclass(frozen=True)
class Imported:
    """All that the tables need to know about a recording; its points are not kept."""

    row: Row
    identity: Identity
    animals: list[Animal]
    frames: int
    window: tuple[int, int]
    file_parts: tuple[str, ...]  # as the pose file has them, fixed points among them
    part_sources: dict[str, str]  # our name -> the file's
    landmarks: list[Landmark]
    missing_share: float  # as tracked
    missing_after_cutoff: float
    fingerprint: str
    annotation: Annotation | None = None

    @property
    def split(self) -> str:
        return "train" if self.annotation else "test"


def import_recordings(rows: list[Row], declarations: Declarations, folder: Path) -> list[Imported]:
    """Write the parquet files, with one recording in memory at a time."""
    importer = _Importer(declarations, folder, rows[0].table.parent / LANDMARKS_FILE)
    recordings = [importer.run(row) for row in progress(rows, "importing", len(rows))]
    # A fixed point shows only while the animal moves about, so what one recording shows holds for all of its project.
    fixed: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for recording in recordings:
        fixed[recording.file_parts] |= set(recording.file_parts) - set(recording.part_sources.values())
    for index, recording in enumerate(recordings):
        if fixed[recording.file_parts] & set(recording.part_sources.values()):
            recordings[index] = importer.run(recording.row, fixed[recording.file_parts])
    if names := sorted(set().union(*fixed.values())):
        say(f"These points stand still while the animals move, so they are landmarks: {', '.join(names)}.")
    for path, table in importer.landmark_tables.items():
        if table.unused:
            warn(f"{path}: no recording that uses it is called {', '.join(list(table.unused.values())[:10])}.")
    _require_distinct(recordings)
    _warn_of_track_order(recordings)
    uses = Counter(recording.identity.name for recording in recordings)
    return [
        replace(r, identity=replace(r.identity, name=r.identity.full_name)) if uses[r.identity.name] > 1 else r
        for r in recordings
    ]


class _Importer:
    """Imports one row after another, and reads only once the files that they share."""

    def __init__(self, declarations: Declarations, folder: Path, shared_landmarks: Path) -> None:
        self.declarations = declarations
        self.folder = folder
        self.shared_landmarks = shared_landmarks if shared_landmarks.is_file() else None
        self.landmark_tables: dict[Path, LandmarkTable] = {}
        self.observations = cache(lambda path: Observations(read_labels(path, keep_faulty=True)))

    def run(self, row: Row, fixed_points: Collection[str] = ()) -> Imported:
        recording, tracks = self._pose(row, fixed_points)
        if row.labels or row.has_no_events:
            recording = replace(recording, annotation=self._annotation(recording, tracks))
        video = Video(recording.identity.id, row.lab, recording.split, row.fps)
        write_tracking(tracking_path(self.folder, video), tracks)
        if recording.annotation:
            write_annotation(annotation_path(self.folder, video), recording.annotation.bouts)
        return recording

    def _pose(self, row: Row, fixed_points: Collection[str]) -> tuple[Imported, Tracks]:
        """The recording without its labels, and its points under our names."""
        declared, ignored = self.declarations.body_parts, self.declarations.ignored_body_parts
        cutoff = self.declarations.min_likelihood or 0
        tracks = without_parts(row.tracks or read_pose(row.pose), ignored)
        identity = identify_recording(row, tracks)
        window = window_of(row, len(tracks.xy))
        require_skeleton(tracks.parts, row.pose)
        animals, tracked = choose_animals(row, tracks, slice(*window), cutoff)
        tracked = with_fixed_points_apart(tracked, declared.values(), fixed_points)
        kept = without_doubted(tracked, cutoff)
        missing_after_cutoff = quality.missing_share(kept.xy)
        if missing_after_cutoff == 1:
            cause = "no point is tracked above min_likelihood"
            remedy = "Track the video again, or lower min_likelihood."
            if row.labels:
                raise InputError(row.pose, cause, remedy)
            warn(f"{row.pose}: {cause}. {remedy}")
        _warn_of_pose(row, kept, declared)
        landmarks = tracked_landmarks(row.pose, kept, ignored)
        for path in filter(None, (self.shared_landmarks, row.landmarks)):
            if path not in self.landmark_tables:
                self.landmark_tables[path] = LandmarkTable(path)
            landmarks += self.landmark_tables[path].of(identity.keys)
        ours = _our_names(kept.parts, declared)
        recording = Imported(
            row=row,
            identity=identity,
            animals=animals,
            frames=len(kept.xy),
            window=window,
            file_parts=tuple(tracks.parts),
            part_sources=dict(zip(ours, kept.parts)),
            landmarks=by_name(landmarks),
            missing_share=quality.missing_share(tracked.xy),
            missing_after_cutoff=missing_after_cutoff,
            fingerprint=fingerprint_of(tracked),
        )
        return recording, replace(kept, parts=ours)

    def _annotation(self, recording: Imported, tracks: Tracks) -> Annotation:
        row, animals = recording.row, recording.animals
        kinds = declared_kinds(self.declarations)
        labels = Labels([], Clock.SECONDS)
        if row.labels:
            labels = self.observations(row.labels).choose(row, recording.identity)
        labels, aims = used_labels(row, labels, animals, [landmark.name for landmark in recording.landmarks], kinds)
        labels = on_frames(row, labels, recording.identity.keys, np.asarray(presence(tracks.xy).any(axis=1)))
        return annotate(row, labels, aims, animals, kinds)


def _our_names(parts: list[str], declared: Mapping[str, str]) -> list[str]:
    """Our name for each part that we have one for, and the file's for the rest."""
    pairs = zip(part_names(parts, declared), parts)
    return [ours if ours in PARTS or theirs in PARTS else theirs for ours, theirs in pairs]


def _warn_of_pose(row: Row, tracks: Tracks, declared: Mapping[str, str]) -> None:
    swaps = quality.swap_frames(tracks.xy, quality.body_size(tracks.xy))
    remarks = [*tracks.remarks, quality.swap_remark(len(swaps), len(tracks.xy), row.fps)]
    length_px = body_length_px(tracks, declared)
    if row.px_per_cm:
        remarks.append(scale_remark(length_px, row.px_per_cm))
    else:
        from ..pose.loading import MOUSE_LENGTH_CM

        estimate = f" ({length_px / MOUSE_LENGTH_CM:.1f} px/cm, for a body of {MOUSE_LENGTH_CM:g} cm)"
        remarks.append(f"px_per_cm is missing, so the scale comes from body length{estimate if length_px > 0 else ''}")
    if "tail_base" not in match_parts(tracks.parts, declared):
        remarks.append(
            f"none of its parts ({', '.join(tracks.parts)}) is known as the base of the tail. "
            'If one is, name it in dataset.toml under [body_parts], as in tail_base = "rump"'
        )
    for remark in filter(None, remarks):
        warn(f"{row.pose}: {remark}.")


def body_length_px(tracks: Tracks, declared: Mapping[str, str]) -> float:
    """As stage 1 measures it; NaN if no animal is seen from end to end."""
    from ..pose.loading import MOUSE_LENGTH_CM, pixels_per_cm_from_body

    return pixels_per_cm_from_body(tracks.at(quality.sampled(tracks.xy)), declared) * MOUSE_LENGTH_CM


def scale_remark(length_px: float, px_per_cm: float) -> str | None:
    length_cm = length_px / px_per_cm
    if length_cm < RODENT_LENGTH_CM[0] or length_cm > RODENT_LENGTH_CM[1]:
        size = f"at {px_per_cm:g} px/cm the animals are {length_cm:.3g} cm long, which no mouse or rat is"
        return f"{size}. Check that the scale is in pixels per centimetre: their bodies are {length_px:.0f} px"
    return None


def _require_distinct(recordings: list[Imported]) -> None:
    """No name, points or labels serve twice, but for separate windows of one recording."""
    earlier: dict[object, list[Imported]] = defaultdict(list)
    for recording in recordings:
        row, identity = recording.row, recording.identity
        origin = recording.annotation and recording.annotation.origin
        for other in earlier[identity.id]:
            cause = f"the recording {identity.full_name!r} is listed twice (also on line {other.row.line})"
            raise row.error(cause, "Remove one row or, if they are different recordings, give each its own `name`.")
        for other in earlier[recording.fingerprint]:
            if max(recording.window[0], other.window[0]) < min(recording.window[1], other.window[1]):
                cause = f"the recording is listed twice: {row.pose.name} has the points of line {other.row.line}"
                raise row.error(cause, "Remove one of the two rows.")
        for other in earlier[origin]:
            if other.row.pose.resolve() != row.pose.resolve():
                cause = f"{row.pose.name} would get the same bouts as {other.row.pose.name} on line {other.row.line}"
                raise row.error(cause, "Give each recording its own label file, or its own `observation`.")
        for key in filter(None, (identity.id, recording.fingerprint, origin)):
            earlier[key].append(recording)


def _warn_of_track_order(recordings: list[Imported]) -> None:
    """Where the table leaves the order to the files, mouse 1 should be the same track in each."""
    orders = {tuple(a.name for a in r.animals): r.row for r in recordings if not r.row.text("mouse1_track")}
    for (order, row), (other_order, other) in combinations(orders.items(), 2):
        if set(order) == set(other_order):
            differ = f"mouse 1 is {order[0]!r} in {row.pose.name}, but {other_order[0]!r} in {other.pose.name}"
            warn(f"{differ}, as the files order them. If that is not meant, fill in mouse1_track.")
            return
