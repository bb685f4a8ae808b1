"""Import one recording: its animals, parts, scale and bouts."""

from dataclasses import dataclass, replace

from ..console import warn
from ..data.declarations import Declarations
from ..data.labels import Labels
from ..data.skeleton import require_skeleton, unknown_parts
from ..data.tracks import Tracks, fingerprint_of, without_doubted, without_parts
from ..errors import InputError
from ..pose.quality import missing_share
from .animals import Animal, choose_animals
from .annotation import Annotation, annotate
from .behaviours import declared_kinds
from .identity import Identity
from .parts import our_names
from .table import Row
from .timing import frame_range, put_on_frames


@dataclass(frozen=True)
class Imported:
    """All that the tables need to know about a recording; its points are not kept."""

    row: Row
    identity: Identity
    animals: list[Animal]
    frames: int
    window: tuple[int, int]
    part_sources: dict[str, str]  # our name -> the file's
    ignored_parts: list[str]
    missing_share: float  # as tracked
    missing_after_cutoff: float
    fingerprint: str
    annotation: Annotation | None = None
    scored: tuple[int, int] | None = None

    @property
    def split(self) -> str:
        return "train" if self.annotation else "test"


def import_recording(
    row: Row, identity: Identity, tracks: Tracks, labels: Labels | None, declarations: Declarations, for_training: bool
) -> tuple[Imported, Tracks]:
    """`for_training` says that the table has labels, so that no model's part names can apply later."""
    frames = len(tracks.xy)
    window = frame_range(row.window_s, row.fps, frames)
    if window[0] >= window[1]:
        cause = f"the window holds no frame of {row.pose.name}, which lasts {frames / row.fps:.1f} s"
        raise row.error(cause, "Give it in seconds from the start of the video.")
    animals, tracked = choose_animals(row, without_parts(tracks, declarations.ignored_body_parts), slice(*window))
    kept = without_doubted(tracked, declarations.min_likelihood or 0)
    ignored = _check_parts(row, kept, declarations, for_training)
    missing, after_cutoff = missing_share(tracked.xy), missing_share(kept.xy)
    if after_cutoff == 1:
        cause, remedy = "no point is tracked above min_likelihood", "Track the video again, or lower min_likelihood."
        if labels:
            raise InputError(row.pose, cause, remedy)
        warn(f"{row.pose}: {cause}. {remedy}")
    names = our_names(kept.parts, declarations)
    sources = dict(zip(names, kept.parts))
    imported = Imported(
        row, identity, animals, frames, window, sources, ignored, missing, after_cutoff, fingerprint_of(tracked)
    )
    if labels:
        timed = put_on_frames(row, labels, frames)
        annotation = annotate(row, labels, timed.bouts, animals, declared_kinds(declarations))
        imported = replace(imported, annotation=annotation, scored=timed.scored)
    return imported, replace(kept, parts=names)


def _check_parts(row: Row, tracks: Tracks, declarations: Declarations, for_training: bool) -> list[str]:
    """Return the unknown parts that the skeleton can do without. Say what scale stands in for a missing one."""
    try:
        require_skeleton(tracks.parts, declarations.body_parts, row.pose)
    except InputError as error:
        if for_training:
            raise
        warn(f"{error}\nIf the model was trained on these names, nothing is needed: its own names will apply.")
        if row.px_per_cm is None:
            warn(f"{row.pose}: px_per_cm is missing, so the scale will come from body length.")
        return []
    if row.px_per_cm is None:
        from ..pose.loading import MOUSE_LENGTH_CM, pixels_per_cm_from_body

        scale = pixels_per_cm_from_body(tracks, declarations.body_parts)
        estimate = f"{scale:.1f} px/cm, for a body of {MOUSE_LENGTH_CM:g} cm" if scale > 0 else "but none is seen whole"
        warn(f"{row.pose}: px_per_cm is missing, so the scale comes from body length ({estimate}).")
    return unknown_parts(tracks.parts, declarations.body_parts, declarations.ignored_body_parts)


def require_new(recording: Imported, copies: list[Imported]) -> None:
    """`copies` are the earlier rows with the same points, which may stand only for other stretches of time."""
    for other in copies:
        if max(recording.window[0], other.window[0]) < min(recording.window[1], other.window[1]):
            cause = f"the recording is listed twice: {recording.row.pose.name} has the points of line {other.row.line}"
            raise recording.row.error(cause, "Remove one of the two rows.")
