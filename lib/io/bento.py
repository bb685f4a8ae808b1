"""Bento .annot files, as its MATLAB and Python programs write them."""

import math
import re
from collections import defaultdict
from pathlib import Path

from ..data.labels import Clock, Event, Labels, ScoredVideo, checked
from ..data.tracks import MAX_FRAMES
from ..errors import InputError
from .files import atomic
from .tables import CUT_SHORT, bare_lines, plain, read_text, to_number

TITLE = "Bento annotation file"
CHANNEL_END = "-" * 10
TOWARDS = "_to_"  # in the channels that we write: resident_to_intruder
Lines = list[tuple[int, str]]


def is_bento(beginning: str) -> bool:
    return TITLE.casefold() in beginning[:1000].casefold()


def read_bento(path: Path) -> list[Labels]:
    """The bouts of all channels, each with its channel as subject."""
    text = read_text(path)
    lines = list(bare_lines(text))
    body = next((index for index, (_, line) in enumerate(lines) if line.endswith(CHANNEL_END)), len(lines))
    fields, channels, behaviours = _header(lines[:body], path)
    bouts = _bouts(lines[body:], channels, path)
    fps = _field(fields, "annotationframerate", path) or None
    clock, span = _clock(text, bouts), _span(fields, path)
    return [Labels(bouts, clock, videos=[ScoredVideo(fps=fps)], behaviours=behaviours, span=span, has_channels=True)]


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


def _bouts(lines: Lines, channels: list[str], path: Path) -> list[Event]:
    bouts, opened = [], []
    behaviour = ""
    for number, line in lines:
        if line.endswith(CHANNEL_END):
            opened.append(line.removesuffix(CHANNEL_END).strip())
            behaviour = ""
        elif line.startswith(">"):
            behaviour = line[1:].strip()
        elif not re.fullmatch(r"(?i)start\W+stop\W+duration", line):
            times = [to_number(cell) for cell in re.split(r"[\s;]+", line)]
            if len(times) != 3 or not all(map(math.isfinite, times[:2])):
                raise InputError(path, f"line {number} is not a start, a stop and a duration: {line[:60]!r}", CUT_SHORT)
            subject, _, target = opened[-1].partition(TOWARDS)
            bouts.append(checked(Event(behaviour, times[0], times[1], subject, target, line=number), path))
    if absent := [channel for channel in channels if channel not in opened]:
        raise InputError(path, f"lists the channel {absent[0]!r} but does not hold it", CUT_SHORT)
    if lines and lines[-1][1].startswith(">"):
        raise InputError(path, f"ends at the name of a behaviour (line {lines[-1][0]})", CUT_SHORT)
    return bouts


def _clock(text: str, bouts: list[Event]) -> Clock:
    """The unit is not declared. The Python program, known by a version or a capital C, always writes seconds."""
    if re.search(rf"(?i:{TITLE}[^\n\w]*(v|version)?\.? ?\d)|List of Channels", text):
        return Clock.SECONDS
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


def write_bento(path: Path, labels: Labels) -> None:
    """Write `Labels.of_frames` in frames, as the MATLAB program does, with a channel for each subject and target."""
    assert labels.span
    channels: dict[str, dict[str, list[Event]]] = defaultdict(lambda: defaultdict(list))
    for bout in sorted(labels.bouts, key=lambda bout: bout.start):
        channel = TOWARDS.join(filter(None, (bout.subject, bout.target))) or "Ch1"
        channels[channel][bout.behaviour].append(bout)
    behaviours = dict.fromkeys([*labels.behaviours, *(bout.behaviour for bout in labels.bouts)])
    lines = [TITLE, f"Movie file(s): {labels.name}", "", "Stimulus name: "]
    lines += [f"Annotation start frame: {labels.span[0] + 1:.0f}", f"Annotation stop frame: {labels.span[1]:.0f}"]
    lines += [f"Annotation framerate: {labels.fps:f}", ""]
    lines += ["List of channels:", *(channels or ["Ch1"]), "", "List of annotations:", *behaviours, ""]
    for channel, blocks in (channels or {"Ch1": {}}).items():
        lines.append(channel + CHANNEL_END)
        for behaviour, bouts in blocks.items():
            lines += [f">{behaviour}", "Start\t Stop\t Duration "]
            lines += [*(f"{bout.start + 1:.0f}\t{bout.stop:.0f}\t{bout.stop - bout.start:.0f}" for bout in bouts), ""]
        lines.append("")
    with atomic(path) as temporary:
        temporary.write_text("".join(re.sub(r"[\r\n]+", " ", line) + "\n" for line in lines), encoding="utf-8")
