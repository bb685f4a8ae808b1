"""Put a label file on a recording's frames: which of its videos, and which span."""

from dataclasses import dataclass, replace

from ..console import warn
from ..data.labels import Clock, Event, Labels, ScoredVideo
from ..errors import InputError
from .observations import is_of
from .table import Row, Span

FPS_TOLERANCE = 0.011  # files round 29.97003 to 29.97; 30 is another rate
OVERRUN_S = 0.5  # a last bout is often closed a moment after the last frame
LENGTH_TOLERANCE_S = 2.0
SAME_RECORDING = (
    "Check that both files belong to one recording, that the pose file is whole and that fps is right. "
    "If tracking ends early on purpose, set scored_stop_s."
)


@dataclass(frozen=True)
class Timed:
    bouts: list[Event]  # in frames from 0, stop exclusive
    scored: tuple[int, int]


def frame_range(span_s: Span, fps: float, frames: int) -> tuple[int, int]:
    start, stop = span_s
    return round((start or 0) * fps), frames if stop is None else min(round(stop * fps), frames)


def put_on_frames(row: Row, labels: Labels, frames: int) -> Timed:
    """The bouts inside the scored span, which is the table's, cut to the label file's own."""
    assert row.labels
    video, bouts = _video_and_bouts(row, labels)
    if video.fps and abs(video.fps - row.fps) > FPS_TOLERANCE:
        cause = f"fps is {row.fps:g}, but {row.labels.name} was scored at {video.fps:g}"
        raise row.error(cause, "Pose and labels must come from one video: correct fps, or pair the right files.")
    bouts = [_in_frames(bout, labels.clock, row.fps) for bout in bouts]
    start, stop = frame_range(row.scored_s, row.fps, frames)
    _require_inside(row, bouts, frames)
    labelled_s = video.duration_s
    if labels.span:
        first, last = labels.span[2].frames(labels.span[0], labels.span[1], row.fps)
        if early := [bout for bout in bouts if bout.start < first - 1]:
            cause = f"line {early[0].line}: a bout starts before the annotation does (frame {first + 1})"
            raise InputError(row.labels, cause, "Count the bouts and the header from the start of the video.")
        last = max([last, *(int(bout.stop) for bout in bouts)])
        start, stop, labelled_s = max(start, first), min(stop, last), last / row.fps
    elif labelled_s and frames / row.fps - labelled_s > LENGTH_TOLERANCE_S:
        stop = min(stop, round(labelled_s * row.fps))
    if labelled_s and abs(labelled_s - frames / row.fps) > LENGTH_TOLERANCE_S and row.scored_s[1] is None:
        lengths = f"{row.pose.name} lasts {frames / row.fps:.1f} s and {row.labels.name} {labelled_s:.1f} s"
        warn(f"{lengths}. Only the time in both counts as scored; check that neither file is cut short.")
    return Timed(_clipped(row, bouts, start, stop), (start, stop))


def _video_and_bouts(row: Row, labels: Labels) -> tuple[ScoredVideo, list[Event]]:
    """Where BORIS played several videos one after another, the recording's own and its share of the bouts."""
    named = [video for video in labels.videos if is_of(row, video.name)]
    video = next(iter(named or labels.videos), ScoredVideo())
    if all(other.start_s == 0 for other in labels.videos):
        return video, list(labels.bouts)
    if not named:  # the videos were joined before tracking
        return replace(video, duration_s=None), list(labels.bouts)
    if video.start_s is None or video.duration_s is None:
        cause = f"the observation {labels.name!r} runs over several videos, and does not say how long each is"
        raise row.error(cause, "Export it again with BORIS 8 or later.")
    begin, end = video.start_s, video.start_s + video.duration_s
    inside = [bout for bout in labels.bouts if bout.stop > begin and bout.start < end]
    return video, [replace(b, start=max(b.start, begin) - begin, stop=min(b.stop, end) - begin) for b in inside]


def _in_frames(bout: Event, clock: Clock, fps: float) -> Event:
    start, stop = clock.frames(bout.start, bout.stop, fps)
    return replace(bout, start=start, stop=max(stop, start + 1))  # a bout shorter than a frame still happened


def _require_inside(row: Row, bouts: list[Event], frames: int) -> None:
    """Bouts may lie past an end of the recording only if the table says to stop at or before that end."""
    assert row.labels
    slack = OVERRUN_S * row.fps
    ends_early = any(stop and stop * row.fps <= frames + slack for _, stop in (row.window_s, row.scored_s))
    starts_late = any(start is not None for start, _ in (row.window_s, row.scored_s))
    for bout in bouts:
        late, early = bout.start > frames or bout.stop > frames + slack, bout.start < -slack or bout.stop <= 0
        if (late and not ends_early) or (early and not starts_late):
            where = f"frames {bout.start} to {bout.stop}, outside the recording ({row.pose.name} has {frames} frames)"
            raise InputError(row.labels, f"line {bout.line}: {bout.behaviour} lies at {where}", SAME_RECORDING)


def _clipped(row: Row, bouts: list[Event], start: int, stop: int) -> list[Event]:
    window = frame_range(row.window_s, row.fps, stop)
    inside = [bout for bout in bouts if bout.stop > start and bout.start < stop]
    if max(start, window[0]) >= window[1] or (bouts and not inside):
        cause = "no bout or no frame is left inside the scored span and the window"
        raise row.error(cause, "Give both in seconds from the start of the video.")
    if len(inside) < len(bouts):
        warn(f"{row.labels}: {len(bouts) - len(inside)} bout(s) lie outside the scored span, and are left out.")
    return [replace(bout, start=max(bout.start, start), stop=min(bout.stop, stop)) for bout in inside]
