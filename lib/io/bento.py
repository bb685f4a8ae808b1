"""Annotators that keep channels of bouts as lines of text: Bento, in MATLAB and Python, and Caltech's older one."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from ..data.labels import MADE_BY, MODEL, Clock, Event, Labels, ScoredVideo, event_error, video_stem
from ..data.tracks import MAX_FRAMES
from ..errors import InputError
from .files import atomic
from .tables import CUT_SHORT, DELIMITERS, plain, to_number

TITLE = "Bento annotation file"
CHANNEL_END = "-" * 10
TOWARDS = "_to_"  # in the channels that we write: resident_to_intruder
MAX_IDENTIFIER = 58  # MATLAB allows 63 characters, and a number may be added
FIRST_FRAME, TRUE_NAME = "first_frame", "name."  # keys of our notes, which stand in the field `Stimulus name`
Lines = list[tuple[int, str]]

BACKGROUND = ("base", "other", "none", "background")  # the Caltech Annotator's names for no behaviour
_STREAM = re.compile(r"(S\d+):(?:\W+start\W+end\W+type)?", re.IGNORECASE)
_ROW = re.compile(r"([0-9]+)[\s,;]+([0-9]+)[\s,;]+(.+)")


def _bare_lines(text: str) -> Iterator[tuple[int, str]]:
    """The number and text of each line that is not empty, without the padding and quotes that a spreadsheet adds."""
    for number, line in enumerate(text.split("\n"), 1):
        if bare := re.sub(r'^"([^"]*)"$', r"\1", line.strip().strip(DELIMITERS + " ")).strip():
            yield number, bare


def _checked(event: Event, path: Path) -> Event:
    if error := event_error(event, path):
        raise error
    return event


def is_bento(beginning: str) -> bool:
    return TITLE.casefold() in beginning[:1000].casefold()


def read_bento(path: Path, text: str) -> list[Labels]:
    """The bouts of all channels, each with its channel as subject."""
    lines = list(_bare_lines(text))
    body = next((index for index, (_, line) in enumerate(lines) if line.endswith(CHANNEL_END)), len(lines))
    fields, channels, behaviours = _header(lines[:body], path)
    notes = dict(parse_qsl(fields.get("stimulusname", "")))
    true_names = {key.removeprefix(TRUE_NAME): name for key, name in notes.items() if key.startswith(TRUE_NAME)}
    bouts = _bouts(lines[body:], true_names, path)
    if channels and body == len(lines) and not text.endswith("\n\n"):
        raise InputError(path, "ends in its header", CUT_SHORT)
    fps = _field(fields, "annotationframerate", path) or None
    labels = Labels(
        bouts,
        _clock(text, bouts, notes),
        videos=[ScoredVideo(video_stem(fields.get("moviefile(s)", "")), fps)],
        behaviours=[true_names.get(name, name) for name in behaviours],
        span=_span(fields, path),
        channels=[true_names.get(name, name).partition(TOWARDS)[0] for name in channels] or ["Ch1"],
        made_by_model=notes.get(MADE_BY) == MODEL,
    )
    return [labels]


def _header(lines: Lines, path: Path) -> tuple[dict[str, str], list[str], list[str]]:
    """The `name: value` fields, the list of channels and the list of behaviours."""
    fields: dict[str, str] = {}
    lists: dict[str, list[str]] = {}
    current = None
    for _, line in lines:
        if plain(line) in ("listofchannels:", "listofannotations:"):
            current = lists.setdefault(plain(line), [])
        elif current is not None:
            current.append(line)
        else:
            name, _, value = line.partition(":")
            fields[plain(name)] = value.strip()
    if len(lists) < 2:
        raise InputError(path, "has no list of channels and of annotations", CUT_SHORT)
    return fields, lists["listofchannels:"], lists["listofannotations:"]


def _bouts(lines: Lines, true_names: dict[str, str], path: Path) -> list[Event]:
    """A listed channel may have no block: the MATLAB program writes none for a channel without bouts."""
    bouts = []
    channel = behaviour = ""
    for number, line in lines:
        if line.endswith(CHANNEL_END):
            channel = line.removesuffix(CHANNEL_END).strip()
            behaviour = ""
        elif line.startswith(">"):
            behaviour = line[1:].strip()
        elif not re.fullmatch(r"(?i)start\W+stop\W+duration", line):
            times = [to_number(cell) for cell in re.split(r"[\s;]+", line)]
            if len(times) != 3 or not all(map(math.isfinite, times[:2])):
                raise InputError(path, f"line {number} is not a start, a stop and a duration: {line[:60]!r}", CUT_SHORT)
            subject, _, target = true_names.get(channel, channel).partition(TOWARDS)
            bout = Event(true_names.get(behaviour, behaviour), times[0], times[1], subject, target, line=number)
            bouts.append(_checked(bout, path))
    if lines and lines[-1][1].startswith(">"):
        raise InputError(path, f"ends at the name of a behaviour (line {lines[-1][0]})", CUT_SHORT)
    return bouts


def _clock(text: str, bouts: list[Event], notes: dict[str, str]) -> Clock:
    """The unit is not declared. The Python program, known by a version or a capital C, always writes seconds."""
    if re.search(rf"(?i:{TITLE}[^\n\w]*(v|version)?\.? ?\d)|List of Channels", text):
        return Clock.SECONDS
    if notes.get(FIRST_FRAME) == "0":
        return Clock.FRAMES_INCLUSIVE
    has_fractions = any(bout.start % 1 or bout.stop % 1 for bout in bouts)
    return Clock.SECONDS_FROM_ONE if has_fractions else Clock.FRAMES_FROM_ONE


def _span(fields: dict[str, str], path: Path) -> tuple[float, float, Clock] | None:
    for unit, clock in (("frame", Clock.FRAMES_FROM_ONE), ("time", Clock.SECONDS_FROM_ONE)):
        start, stop = (_field(fields, f"annotation{end}{unit}", path) for end in ("start", "stop"))
        if stop > start:
            return start, stop, clock
    return None


def _field(fields: dict[str, str], name: str, path: Path) -> float:
    """A number of the header; 0 where it is not given."""
    value = to_number(fields.get(name, ""))
    if value < 0 or value > MAX_FRAMES:
        cause = f"the header holds {fields[name][:60]!r} where a number from 0 to {MAX_FRAMES:,} belongs"
        raise InputError(path, cause, "Mend that line, or save the file again in Bento.")
    return 0.0 if math.isnan(value) else value


def write_bento(path: Path, labels: Labels, for_python: bool = False) -> None:
    """Write `Labels.of_frames`, with a channel for each subject and target.

    Both programs take the stop as inclusive, but the MATLAB one counts frames from 1 and the Python one from 0.
    """
    assert labels.span
    first = 0 if for_python else 1
    blocks: dict[str, dict[str, list[Event]]] = defaultdict(lambda: defaultdict(list))
    for bout in sorted(labels.bouts, key=lambda bout: bout.start):
        channel = TOWARDS.join(filter(None, (bout.subject, bout.target))) or "Ch1"
        blocks[channel][bout.behaviour].append(bout)
    behaviours = dict.fromkeys([*labels.behaviours, *(bout.behaviour for bout in labels.bouts)])
    names = _identifiers([*(blocks or ["Ch1"]), *behaviours])
    # The Python program gives a block to the first listed channel that its name starts with.
    channels = sorted(blocks or ["Ch1"], key=lambda channel: -len(names[channel]))
    notes = {MADE_BY: MODEL} if labels.made_by_model else {}
    notes |= {FIRST_FRAME: "0"} if for_python else {}
    notes |= {TRUE_NAME + identifier: name for name, identifier in names.items() if identifier != name}

    lines = [TITLE, f"Movie file(s): {labels.videos[0].file}", "", f"Stimulus name: {urlencode(notes)}"]
    lines += [f"Annotation start frame: {labels.span[0] + 1:.0f}", f"Annotation stop frame: {labels.span[1]:.0f}"]
    lines += [f"Annotation framerate: {labels.fps:f}", ""]
    lines += ["List of channels:", *(names[channel] for channel in channels), ""]
    lines += ["List of annotations:", *(names[behaviour] for behaviour in behaviours), ""]
    for channel in channels:
        lines.append(names[channel] + CHANNEL_END)
        for behaviour, bouts in blocks[channel].items():
            lines += [f">{names[behaviour]}", "Start\t Stop\t Duration "]
            lines += [f"{b.start + first:.0f}\t{b.stop + first - 1:.0f}\t{b.stop - b.start:.0f}" for b in bouts]
            lines.append("")
        lines.append("")
    with atomic(path) as temporary:
        temporary.write_text("".join(re.sub(r"[\r\n]+", " ", line) + "\n" for line in lines), encoding="utf-8")


def _identifiers(names: Iterable[str]) -> dict[str, str]:
    """A MATLAB identifier for each name, no two alike: that program makes struct fields of channels and behaviours."""
    identifiers: dict[str, str] = {}
    for name in dict.fromkeys(names):
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"^(?![A-Za-z])", "x", re.sub(r"\W+", "_", letters))[:MAX_IDENTIFIER]
        candidates = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        identifiers[name] = next(free for free in candidates if free not in identifiers.values())
    return identifiers


def is_caltech(beginning: str) -> bool:
    return "caltech behavior annotator" in beginning[:1000].casefold()


def read_caltech(path: Path, text: str) -> list[Labels]:
    """The bouts of all streams, each with its stream (S1, S2, ...) as subject."""
    listed: list[str] | None = None
    streams: list[list[Event]] = []
    stream = ""
    for number, line in _bare_lines(text):
        if title := _STREAM.fullmatch(line):
            stream = title[1].upper()
            streams.append([])
        elif streams and (row := _ROW.fullmatch(line)):
            streams[-1].append(_checked(Event(row[3], float(row[1]), float(row[2]), stream, line=number), path))
        elif streams and line.strip("-"):
            raise InputError(path, f"line {number} is not a start, an end and a name: {line[:60]!r}", CUT_SHORT)
        elif not streams and listed is not None:
            listed.append(re.sub(r"[\s,;]+\S+$", "", line))
        elif line.casefold().startswith("configuration file"):
            listed = []
    last_frame = _last_frame(streams, listed or [], path)
    bouts = [bout for rows in streams for bout in rows if bout.behaviour.casefold() not in BACKGROUND]
    behaviours = [name for name in listed or [] if name.casefold() not in BACKGROUND]
    clock = Clock.FRAMES_FROM_ONE
    span = (min(rows[0].start for rows in streams), last_frame, clock)
    return [Labels(bouts, clock, behaviours=behaviours, span=span, channels=[rows[0].subject for rows in streams])]


def _last_frame(streams: list[list[Event]], listed: list[str], path: Path) -> float:
    """Where the streams end. Each covers all frames with listed names, which shows up a damaged file."""
    if not streams or not all(streams):
        raise InputError(path, "has no stream (S1:, S2:, ...), or one without rows", CUT_SHORT)
    for rows in streams:
        for before, bout in zip([None, *rows], rows):
            if before and bout.start != before.stop + 1:
                cause = f"line {bout.line} starts at {bout.start:.0f}, but the one before ends at {before.stop:.0f}"
                raise InputError(path, cause, "A stream names every frame once: mend the line or save the file again.")
            if listed and bout.behaviour not in listed:
                raise InputError(path, f"line {bout.line}: {bout.behaviour!r} is not a listed behaviour", CUT_SHORT)
    ends = {rows[-1].subject: int(rows[-1].stop) for rows in streams}
    if len(set(ends.values())) > 1:
        raise InputError(path, f"its streams end on different frames ({ends})", CUT_SHORT)
    return streams[0][-1].stop
