"""What every label reader returns, and what the label writers take."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from ..errors import InputError
from .tracks import MAX_FRAMES

MADE_BY = "labels_made_by"  # the column, or field, of any file that says MODEL where a model wrote the labels
# The `source` of a result, as `export` writes it and `import` reads it back.
LABELS, HELD_OUT, MODEL, RULE, NO_SOURCE = "labels", "held-out", "model", "rule", "none"
MODEL_LABELLED = f"{MODEL}-labelled"  # labels that a model wrote
REVIEWED = f"{MODEL} + review"  # predictions, with people's decisions laid over them
VIDEO_EXTENSION = r"\.(?i:mp4|avi|mov|mkv|mpe?g|mjpe?g|wmv|asf|m4v|m?ts|m2ts|webm|flv|ogv|h26[45]|seq|tiff?)"


class Clock(Enum):
    """How a file counts time."""

    SECONDS = "seconds"
    FRAMES = "frames from 0, stop exclusive"
    FRAMES_INCLUSIVE = "frames from 0, stop inclusive"
    FRAMES_FROM_ONE = "frames from 1, stop inclusive"
    SECONDS_FROM_ONE = "frames from 1, stop inclusive, divided by the frame rate"

    def frames(self, start: float, stop: float, fps: float) -> tuple[int, int]:
        """The range from 0 with an exclusive stop. Seconds go to the nearest frame boundary."""
        scale = fps if self in (Clock.SECONDS, Clock.SECONDS_FROM_ONE) else 1
        first = self in (Clock.FRAMES_FROM_ONE, Clock.SECONDS_FROM_ONE)
        return round(start * scale) - first, round(stop * scale) + (self is Clock.FRAMES_INCLUSIVE)


@dataclass(frozen=True)
class Event:
    """A bout or a point event, in the time of its file's clock."""

    behaviour: str
    start: float
    stop: float
    subject: str = ""  # who acts; "" where the file names nobody
    target: str = ""
    modifiers: tuple[str, ...] = ()
    line: int = 0


@dataclass(frozen=True)
class Fault:
    """An event that cannot be read. It stops an import only if its recording, behaviour and time are used."""

    error: InputError
    behaviour: str = ""  # "" where any may be meant
    start: float = -math.inf  # what the file says of earlier times still holds


@dataclass(frozen=True)
class ScoredVideo:
    """A video that was scored, as far as the label file describes it."""

    name: str = ""  # without folder and extension
    fps: float | None = None
    duration_s: float | None = None
    start_s: float | None = 0.0  # on the labels' clock; later than 0 where videos were played one after another
    playlist: tuple[str, ...] = ()  # the names of all the videos that were played in turn, if there are several
    playlist_s: float | None = None  # how long those last together
    file: str = ""  # for the writers: where the video is


@dataclass(frozen=True)
class Labels:
    """The labels of one recording (in BORIS, one observation)."""

    bouts: Sequence[Event]
    clock: Clock
    name: str = ""
    points: Sequence[Event] = ()
    videos: Sequence[ScoredVideo] = ()
    behaviours: Sequence[str] = ()  # the ethogram, where the file lists one
    span: tuple[float, float, Clock] | None = None  # what was scored, where the file says
    channels: Sequence[str] = ()  # where subjects are streams or channels, which may or may not stand for animals
    faults: Sequence[Fault] = ()
    made_by_model: bool = False

    @classmethod
    def of_frames(
        cls,
        name: str,
        bouts: Sequence[Event],
        fps: float,
        frames: int,
        behaviours: Sequence[str] = (),
        made_by_model: bool = False,
        video_file: str = "",
    ) -> "Labels":
        """Labels to write, from bouts in frames from 0 with an exclusive stop."""
        video = ScoredVideo(name, fps, frames / fps, file=video_file or f"{name}.mp4")
        span = (0, frames, Clock.FRAMES)
        return cls(bouts, Clock.FRAMES, name, (), [video], behaviours, span, made_by_model=made_by_model)

    @property
    def fps(self) -> float | None:
        return self.videos[0].fps if self.videos else None


def file_name(path: str) -> str:
    """Without the folders, which are not for results that people share. Either kind of slash separates them."""
    return re.split(r"[/\\]", path)[-1]


def video_stem(file: str) -> str:
    """A video's name without folder and extension. The end of `cage1.2` is no extension."""
    return re.sub(VIDEO_EXTENSION + "$", "", file_name(file.strip()))


def event_error(event: Event, path: Path) -> InputError | None:
    """What is wrong with an event that has no name, or times that cannot be."""
    if not event.behaviour:
        cause = "names no behaviour"
    elif math.isnan(event.start) or math.isnan(event.stop):
        cause = f"{event.behaviour} has no start or no stop"
    elif max(abs(event.start), abs(event.stop)) > MAX_FRAMES:
        cause = f"{event.behaviour} has a time past the limit of {MAX_FRAMES:,}"
    elif event.stop < event.start:
        cause = f"{event.behaviour} stops at {event.stop:.10g}, before it starts at {event.start:.10g}"
    else:
        return None
    remedy = "Mend that line, or export the file again if it is cut short."
    return InputError(path, f"line {event.line}: {cause}", remedy)
