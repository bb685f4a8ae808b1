"""Which labels belong to a recording: the observation of the label file, the video in it, and the frames."""

import math
from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import starmap

import numpy as np

from ..console import warn
from ..data.labels import Clock, Event, Labels, ScoredVideo
from .table import NO_EVENTS, Identity, NameKey, Row, name_key

FPS_TOLERANCE = 0.011  # files round 29.97003 to 29.97; 30 is another rate
OVERRUN_S = 0.5  # a last bout is often closed a moment after the last frame
LENGTH_TOLERANCE_S = 2.0
SAME_RECORDING = (
    "Check that both files belong to one recording, that the pose file is whole and that fps is right. "
    "If tracking ends early on purpose, set scored_stop_s."
)
NOTHING_HAPPENED = (
    f"If it was scored and nothing happened, write `{NO_EVENTS}` in its `labels` cell, "
    "and list what was looked for in `behaviours`."
)
MAX_OVERSHOOT = 1.5  # a time further past the end than this factor is in the wrong unit
ALIKE = 0.6  # names this similar, such as cage1 and cage2, are those of two videos of one study


class Observations:
    """A label file's observations. Their names are worked out once, since one file may serve thousands of rows."""

    def __init__(self, observations: list[Labels]) -> None:
        self.all = observations
        self.ids = [{name_key(labels.name)} for labels in observations]
        self.videos = [{name_key(video.name) for video in labels.videos} for labels in observations]

    def choose(self, row: Row, identity: Identity) -> Labels:
        """The one that the row names, or the one whose video or id is the recording's name, or the file's only one."""
        if not self.all:
            return Labels([], Clock.SECONDS)
        if asked := row.text("observation"):
            found = self._find(self.ids, {name_key(asked), ()})
            found = [labels for labels in found if labels.name == asked] or found
        else:
            tries = [(names, keys) for keys in (identity.own_keys, identity.keys) for names in (self.videos, self.ids)]
            found = next(filter(None, starmap(self._find, tries)), []) or self._only_one(row, identity.keys)
            found = [labels for labels in found if name_key(labels.name) in identity.own_keys] or found
        if len(found) == 1:
            return found[0]
        listed = ", ".join(_described(labels) for labels in (found or self.all)[:10])
        remedy = f"If one of them is of this recording, name it in the column `observation`. {NOTHING_HAPPENED}"
        recording = asked or identity.name
        cause = f"{len(found) or 'no'} observations of {row.labels_name} match the recording {recording!r}"
        raise row.error(f"{cause} (it has: {listed})", remedy if self.all[0].name else "Give it its own label file.")

    def _find(self, names: list[set[NameKey]], keys: set[NameKey]) -> list[Labels]:
        return [labels for labels, own in zip(self.all, names) if own & keys]

    def _only_one(self, row: Row, keys: set[NameKey]) -> list[Labels]:
        """The table pairs the two files, which is enough unless the labels name what seems another of its videos."""
        labels, *others = self.all
        videos = [video.name for video in labels.videos if video.name]
        if others or _is_another(map(name_key, videos or [labels.name]), keys):
            return []
        if videos:
            pairing = f"{row.labels} was scored on {videos[0]!r}, but is paired with {row.pose.name}"
            warn(f"{pairing}. If that is right, put {labels.name or videos[0]!r} in the column `observation`.")
        return self.all


def _described(labels: Labels) -> str:
    videos = " + ".join(video.name for video in labels.videos if video.name not in ("", labels.name))
    return " of ".join(filter(None, (labels.name, videos)))


def _is_another(theirs: Iterable[NameKey], ours: set[NameKey]) -> bool:
    """`cage1_small` may be a copy of `cage1`. `cage1_2` and `cage2` are not."""
    pairs = [sorted((one, other), key=len) for one in theirs for other in ours if one]
    if additions := [long[len(short) :] for short, long in pairs if long[: len(short)] == short]:
        return all(any(word.isdigit() for word in added[:1]) for added in additions)
    return any(SequenceMatcher(None, " ".join(one), " ".join(other)).ratio() >= ALIKE for one, other in pairs)


def window_of(row: Row, frames: int) -> tuple[int, int]:
    """The frames to analyse. The table's stops are cut to the recording's end, but never without a word."""
    duration_s = frames / row.fps
    start, stop = row.frame_range(row.window_s, frames)
    if start >= stop:
        cause = f"the window holds no frame of {row.pose.name}, which lasts {duration_s:.1f} s"
        raise row.error(cause, "Give it in seconds from the start of the video.")
    for column, (_, stop_s) in (("window_stop_s", row.window_s), ("scored_stop_s", row.scored_s)):
        if stop_s and stop_s > duration_s + OVERRUN_S:
            cause = f"{column} is {stop_s:g} s, but {row.pose.name} lasts {duration_s:.1f} s"
            if stop_s > MAX_OVERSHOOT * duration_s:
                remedy = "Give it in seconds (a spreadsheet saves 0:05 as 00:05:00, five minutes), or leave it empty."
                raise row.error(cause, remedy)
            warn(f"{row.table}: line {row.line}: {cause}, so it stops there.")
    return start, stop


def on_frames(row: Row, labels: Labels, keys: set[NameKey], tracked: np.ndarray) -> Labels:
    """The labels of the recording's own video, in its frames. Their span is the table's, cut to the label file's own.

    `tracked` is bool [frames]: has the frame any point?
    """
    frames = len(tracked)
    start, stop = row.frame_range(row.scored_s, frames)
    video = _scored_video(row, labels, keys, frames / row.fps)
    if video.fps and abs(video.fps - row.fps) > FPS_TOLERANCE:
        cause = f"fps is {row.fps:g}, but {row.labels_name} was scored at {video.fps:g}"
        raise row.error(cause, "Pose and labels must come from one video: correct fps, or pair the right files.")
    used_s = row.frame_range(row.window_s, stop)[1] / row.fps
    if faults := [fault for fault in labels.faults if fault.start - (video.start_s or 0) < used_s]:
        raise faults[0].error
    bouts = [_in_frames(bout, labels.clock, row.fps) for bout in _own_share(labels, video)]
    _require_inside(row, bouts, frames)
    labelled_s = video.duration_s
    if labels.span:
        first, last = _stated_span(row, labels.span, video, bouts)
        start, stop = max(start, first), min(stop, last)
        labelled_s = last / row.fps
    elif labelled_s and frames / row.fps - labelled_s > LENGTH_TOLERANCE_S:
        stop = min(stop, round(labelled_s * row.fps))
    if labelled_s:
        _compare_lengths(row, labelled_s, bouts, tracked)
    bouts = _clipped(row, bouts, start, stop)
    if untracked := _untracked(bouts, tracked):
        warn(f"{row.labels}: {untracked} of {len(bouts)} bouts lie where {row.pose.name} has no point.")
    return replace(labels, bouts=bouts, clock=Clock.FRAMES, videos=[video], span=(start, stop, Clock.FRAMES))


def _stated_span(row: Row, span: tuple[float, float, Clock], video: ScoredVideo, bouts: list[Event]) -> tuple[int, int]:
    """The video's frames that the label file says were scored, with any bout that runs past them."""
    start, stop, clock = span
    begin_s = video.start_s or 0  # not 0 only in BORIS, whose span is in seconds
    first, last = clock.frames(start - begin_s, stop - begin_s, row.fps)
    if video.duration_s:
        last = min(last, round(video.duration_s * row.fps))
    if early := [bout for bout in bouts if bout.start < first - 1]:
        cause = f"line {early[0].line}: a bout starts before the annotation does (frame {first + 1})"
        raise row.label_error(cause, "Count the bouts and the header from the start of the video.")
    return first, max([last, *(int(bout.stop) for bout in bouts)])


def _scored_video(row: Row, labels: Labels, keys: set[NameKey], pose_s: float) -> ScoredVideo:
    """The recording's own video. If videos that were played in turn were joined before tracking, they count as one."""

    def fits(duration_s: float | None) -> bool:
        return duration_s is not None and abs(duration_s - pose_s) <= LENGTH_TOLERANCE_S

    named = [video for video in labels.videos if name_key(video.name) in keys]
    video = next(iter(named or labels.videos), ScoredVideo())
    if not video.playlist:
        if not named and video.name and video.duration_s and not fits(video.duration_s) and not row.scored_s[1]:
            theirs = f"{row.labels_name} was scored on {video.name!r}, which lasts {video.duration_s:.1f} s"
            raise row.error(f"{theirs}, but {row.pose.name} has another name and lasts {pose_s:.1f} s", SAME_RECORDING)
        return video
    is_told_apart = sum(name_key(name) in keys for name in video.playlist) == 1
    if fits(video.playlist_s) and not (is_told_apart and fits(video.duration_s)):
        return ScoredVideo(fps=video.fps, duration_s=video.playlist_s)
    several = f"the observation {labels.name!r} runs over several videos ({', '.join(video.playlist)})"
    if not is_told_apart:
        total = f"the {video.playlist_s:g} s of all of them" if video.playlist_s else "known to be all of them"
        cause = f"{several}; the {pose_s:g} s of {row.pose.name} are not {total}, and it matches no one name"
        raise row.error(cause, "Say which video was tracked, in the column `video` or `name`.")
    if video.start_s is None or video.duration_s is None:
        remedy = "Give the .boris project, or export it again with BORIS 8 or later."
        raise row.error(f"{several}, and does not say how long each is", remedy)
    return video


def _own_share(labels: Labels, video: ScoredVideo) -> list[Event]:
    """The bouts that fall in the video, from its own start."""
    if not video.playlist and not video.start_s:
        return list(labels.bouts)
    begin = video.start_s or 0
    end = begin + (video.duration_s or math.inf)
    inside = [bout for bout in labels.bouts if bout.stop > begin and bout.start < end]
    return [replace(b, start=max(b.start, begin) - begin, stop=min(b.stop, end) - begin) for b in inside]


def _compare_lengths(row: Row, labelled_s: float, bouts: list[Event], tracked: np.ndarray) -> None:
    frames = len(tracked)
    first = int(tracked.argmax())
    surplus_s = frames / row.fps - labelled_s
    if surplus_s > OVERRUN_S and abs(surplus_s - first / row.fps) < OVERRUN_S / 2 and row.scored_s == (None, None):
        cause = (
            f"{row.pose.name} starts at frame {first}, and its {frames - first} rows match the {labelled_s:g} s of "
            f"{row.labels_name}, so the labels seem to be of a video with the first {first / row.fps:g} s cut off; "
            f"{_untracked(bouts, tracked)} of {len(bouts)} bouts lie where the pose has no row"
        )
        remedy = "Number the pose file's rows from 0. If both do count from the same start, set scored_stop_s."
        raise row.error(cause, remedy)
    if abs(surplus_s) > LENGTH_TOLERANCE_S and row.scored_s[1] is None:
        lengths = f"{row.pose.name} lasts {frames / row.fps:.1f} s and {row.labels_name} {labelled_s:.1f} s"
        warn(f"{lengths}. Only the time in both counts as scored; check that neither file is cut short.")


def _untracked(bouts: list[Event], tracked: np.ndarray) -> int:
    return sum(not tracked[max(int(bout.start), 0) : int(bout.stop)].any() for bout in bouts)


def _in_frames(bout: Event, clock: Clock, fps: float) -> Event:
    start, stop = clock.frames(bout.start, bout.stop, fps)
    return replace(bout, start=start, stop=max(stop, start + 1))  # a bout shorter than a frame still happened


def _require_inside(row: Row, bouts: list[Event], frames: int) -> None:
    """Bouts may lie past an end of the recording only if the table says to stop at or before that end."""
    slack = OVERRUN_S * row.fps
    ends_early = any(stop and stop * row.fps <= frames + slack for _, stop in (row.window_s, row.scored_s))
    starts_late = any(start is not None for start, _ in (row.window_s, row.scored_s))
    for bout in bouts:
        late = bout.start > frames or bout.stop > frames + slack
        early = bout.start < -slack or bout.stop <= 0
        if (late and not ends_early) or (early and not starts_late):
            where = f"frames {bout.start} to {bout.stop}, outside the recording ({row.pose.name} has {frames} frames)"
            raise row.label_error(f"line {bout.line}: {bout.behaviour} lies at {where}", SAME_RECORDING)


def _clipped(row: Row, bouts: list[Event], start: int, stop: int) -> list[Event]:
    window = row.frame_range(row.window_s, stop)
    inside = [bout for bout in bouts if bout.stop > start and bout.start < stop]
    if max(start, window[0]) >= window[1] or (bouts and not inside):
        cause = "no bout or no frame is left inside the scored span and the window"
        raise row.error(cause, "Give both in seconds from the start of the video.")
    if len(inside) < len(bouts):
        warn(f"{row.labels}: {len(bouts) - len(inside)} bout(s) lie outside the scored span, and are left out.")
    return [replace(bout, start=max(bout.start, start), stop=min(bout.stop, stop)) for bout in inside]
