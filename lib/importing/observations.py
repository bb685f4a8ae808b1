"""Which labels belong to a recording: the observation of the label file, the video in it, and the frames."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

import numpy as np

from ..console import warn
from ..data.labels import VIDEO_EXTENSION, Clock, Event, Labels, ScoredVideo, video_stem
from ..data.tracks import Tracks
from ..errors import InputError
from .table import NO_EVENTS, Row, Span, video_name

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
_TRACKER_WORDS = re.compile(
    rf"(?i)(?<=.)(_?DLC.*|{VIDEO_EXTENSION}[._].*"
    r"|([._ -]+(filtered|smoothed|predictions?|preds|inference|tracked|tracks|proofread|analysis|pose|sleap|eks))+)$"
)

NameKey = tuple[str, ...]


def name_key(name: str) -> NameKey:
    """A name's words, numbers and signs. `Cage 1` is `cage_1`, but `rat11_2` is not `rat1_12`."""
    return tuple(re.findall(r"[^\W\d_]+|\d+|[^\w\s-]", unicodedata.normalize("NFKC", name).casefold()))


def recording_names(row: Row, tracks: Tracks) -> list[set[NameKey]]:
    """What other files may call the recording: its own names, and then those to try if none of them is found."""
    name = video_name(row.pose, tracks.scorer)
    own = [row.text("name"), video_stem(row.text("video")), name, row.pose.stem]
    return [
        set(map(name_key, names)) - {()} for names in (own, [_TRACKER_WORDS.sub("", name), video_stem(tracks.video)])
    ]


class Observations:
    """A label file's observations, indexed by name, since one BORIS export may serve thousands of rows."""

    def __init__(self, observations: list[Labels]) -> None:
        self.all = observations
        self.by_id: dict[NameKey, set[int]] = defaultdict(set)
        self.by_video: dict[NameKey, set[int]] = defaultdict(set)
        for index, labels in enumerate(observations):
            for name in (labels.name, re.sub(VIDEO_EXTENSION + "$", "", labels.name)):
                self.by_id[name_key(name)].add(index)
            for video in labels.videos:
                self.by_video[name_key(video.name)].add(index)

    def choose(self, row: Row, names: list[set[NameKey]], own_name: str) -> Labels:
        """The one that the row names, or the one whose video or id is the recording's name, or the file's only one."""
        assert row.labels
        if not self.all:
            return Labels([], Clock.SECONDS)
        if asked := row.text("observation"):
            found = self._find(self.by_id, {name_key(asked), ()})
            found = [labels for labels in found if labels.name == asked] or found
        else:
            matches = (self._find(index, keys) for keys in names for index in (self.by_video, self.by_id))
            found = next((match for match in matches if match), []) or self._only_one(row, set.union(*names))
            found = [labels for labels in found if name_key(labels.name) in names[0]] or found
        if len(found) == 1:
            return found[0]
        listed = ", ".join(_described(labels) for labels in (found or self.all)[:10])
        remedy = f"If one of them is of this recording, name it in the column `observation`. {NOTHING_HAPPENED}"
        cause = f"{len(found) or 'no'} observations of {row.labels.name} match the recording {asked or own_name!r}"
        raise row.error(f"{cause} (it has: {listed})", remedy if self.all[0].name else "Give it its own label file.")

    def _find(self, index: dict[NameKey, set[int]], keys: set[NameKey]) -> list[Labels]:
        return [self.all[position] for position in sorted({p for key in keys for p in index.get(key, ())})]

    def _only_one(self, row: Row, names: set[NameKey]) -> list[Labels]:
        """The table pairs the two files, which is enough unless the labels name what seems another of its videos."""
        if len(self.all) > 1:
            return []
        (labels,) = self.all
        theirs = [video.name for video in labels.videos if video.name]
        if _is_another(map(name_key, theirs or [labels.name]), names):
            return []
        if theirs:
            pairing = f"{row.labels} was scored on {theirs[0]!r}, but is paired with {row.pose.name}"
            warn(f"{pairing}. If that is right, put {labels.name or theirs[0]!r} in the column `observation`.")
        return self.all


def _described(labels: Labels) -> str:
    videos = " + ".join(video.name for video in labels.videos if video.name not in ("", labels.name))
    return " of ".join(filter(None, (labels.name, videos)))


def _is_another(theirs: Iterable[NameKey], ours: set[NameKey]) -> bool:
    """`cage1_small` may be a copy of `cage1`; `cage2` is not."""
    pairs = [(one, other) for one in theirs for other in ours if one]
    if any(one[: len(other)] == other[: len(one)] for one, other in pairs):
        return False
    return any(SequenceMatcher(None, " ".join(one), " ".join(other)).ratio() >= ALIKE for one, other in pairs)


@dataclass(frozen=True)
class Timed:
    bouts: list[Event]  # in frames from 0, stop exclusive
    scored: tuple[int, int]
    video: str  # the one of the observation's videos that they were scored on


def frame_range(span_s: Span, fps: float, frames: int) -> tuple[int, int]:
    start, stop = span_s
    return round((start or 0) * fps), frames if stop is None else min(round(stop * fps), frames)


def require_times_inside(row: Row, frames: int) -> None:
    """The table's stops are cut to the recording's end, but never without a word."""
    duration_s = frames / row.fps
    for column, (_, stop) in (("window_stop_s", row.window_s), ("scored_stop_s", row.scored_s)):
        if stop and stop > duration_s + OVERRUN_S:
            cause = f"{column} is {stop:g} s, but {row.pose.name} lasts {duration_s:.1f} s"
            if stop > MAX_OVERSHOOT * duration_s:
                remedy = "Give it in seconds (a spreadsheet saves 0:05 as 00:05:00, five minutes), or leave it empty."
                raise row.error(cause, remedy)
            warn(f"{row.table}: line {row.line}: {cause}, so it stops there.")


def put_on_frames(row: Row, labels: Labels, names: set[NameKey], tracked: np.ndarray) -> Timed:
    """The bouts inside the scored span, which is the table's, cut to the label file's own.

    `tracked` is bool [frames]: has the frame any point?
    """
    frames = len(tracked)
    start, stop = frame_range(row.scored_s, row.fps, frames)
    if not row.labels:
        return Timed([], (start, stop), "")
    video = _scored_video(row, labels, names, frames / row.fps)
    if video.fps and abs(video.fps - row.fps) > FPS_TOLERANCE:
        cause = f"fps is {row.fps:g}, but {row.labels.name} was scored at {video.fps:g}"
        raise row.error(cause, "Pose and labels must come from one video: correct fps, or pair the right files.")
    used_s = frame_range(row.window_s, row.fps, stop)[1] / row.fps
    if faults := [fault for fault in labels.faults if fault.start - (video.start_s or 0) < used_s]:
        raise faults[0].error
    bouts = [_in_frames(bout, labels.clock, row.fps) for bout in _own_share(labels, video)]
    _require_inside(row, bouts, frames)
    labelled_s = video.duration_s
    if labels.span:
        begin_s = video.start_s or 0  # not 0 only in BORIS, whose span is in seconds
        first, last = labels.span[2].frames(labels.span[0] - begin_s, labels.span[1] - begin_s, row.fps)
        last = min(last, round(labelled_s * row.fps)) if labelled_s else last
        if early := [bout for bout in bouts if bout.start < first - 1]:
            cause = f"line {early[0].line}: a bout starts before the annotation does (frame {first + 1})"
            raise InputError(row.labels, cause, "Count the bouts and the header from the start of the video.")
        last = max([last, *(int(bout.stop) for bout in bouts)])
        start, stop, labelled_s = max(start, first), min(stop, last), last / row.fps
    elif labelled_s and frames / row.fps - labelled_s > LENGTH_TOLERANCE_S:
        stop = min(stop, round(labelled_s * row.fps))
    if labelled_s:
        _compare_lengths(row, labelled_s, bouts, tracked)
    bouts = _clipped(row, bouts, start, stop)
    if untracked := _untracked(bouts, tracked):
        warn(f"{row.labels}: {untracked} of {len(bouts)} bouts lie where {row.pose.name} has no point.")
    return Timed(bouts, (start, stop), video.name)


def _scored_video(row: Row, labels: Labels, names: set[NameKey], pose_s: float) -> ScoredVideo:
    """The recording's own video. If videos that were played in turn were joined before tracking, they count as one."""

    def fits(duration_s: float | None) -> bool:
        return duration_s is not None and abs(duration_s - pose_s) <= LENGTH_TOLERANCE_S

    assert row.labels
    named = [video for video in labels.videos if name_key(video.name) in names]
    video = next(iter(named or labels.videos), ScoredVideo())
    if not video.playlist:
        if not named and video.name and video.duration_s and not fits(video.duration_s) and not row.scored_s[1]:
            theirs = f"{row.labels.name} was scored on {video.name!r}, which lasts {video.duration_s:.1f} s"
            raise row.error(f"{theirs}, but {row.pose.name} has another name and lasts {pose_s:.1f} s", SAME_RECORDING)
        return video
    is_told_apart = sum(name_key(name) in names for name in video.playlist) == 1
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
    end = begin + (video.duration_s or np.inf)
    inside = [bout for bout in labels.bouts if bout.stop > begin and bout.start < end]
    return [replace(b, start=max(b.start, begin) - begin, stop=min(b.stop, end) - begin) for b in inside]


def _compare_lengths(row: Row, labelled_s: float, bouts: list[Event], tracked: np.ndarray) -> None:
    assert row.labels
    frames, first = len(tracked), int(tracked.argmax())
    surplus_s = frames / row.fps - labelled_s
    if surplus_s > OVERRUN_S and abs(surplus_s - first / row.fps) < OVERRUN_S / 2 and row.scored_s == (None, None):
        cause = (
            f"{row.pose.name} starts at frame {first}, and its {frames - first} rows match the {labelled_s:g} s of "
            f"{row.labels.name}, so the labels seem to be of a video with the first {first / row.fps:g} s cut off; "
            f"{_untracked(bouts, tracked)} of {len(bouts)} bouts lie where the pose has no row"
        )
        remedy = "Number the pose file's rows from 0. If both do count from the same start, set scored_stop_s."
        raise row.error(cause, remedy)
    if abs(surplus_s) > LENGTH_TOLERANCE_S and row.scored_s[1] is None:
        lengths = f"{row.pose.name} lasts {frames / row.fps:.1f} s and {row.labels.name} {labelled_s:.1f} s"
        warn(f"{lengths}. Only the time in both counts as scored; check that neither file is cut short.")


def _untracked(bouts: list[Event], tracked: np.ndarray) -> int:
    return sum(not tracked[max(int(bout.start), 0) : int(bout.stop)].any() for bout in bouts)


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
