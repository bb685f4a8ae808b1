"""Caltech Behavior Annotator text: streams that give every frame one name."""

import re
from pathlib import Path

from ..data.labels import Clock, Event, Labels, checked
from ..errors import InputError
from .tables import CUT_SHORT, bare_lines

BACKGROUND = ("base", "other", "none", "background")
_STREAM = re.compile(r"(S\d+):(?:\W+start\W+end\W+type)?", re.IGNORECASE)
_ROW = re.compile(r"([0-9]+)[\s,;]+([0-9]+)[\s,;]+(.+)")


def is_caltech(beginning: str) -> bool:
    return "caltech behavior annotator" in beginning[:1000].casefold()


def read_caltech(path: Path, text: str) -> list[Labels]:
    """The bouts of all streams, each with its stream (S1, S2, ...) as subject."""
    listed: list[str] | None = None
    streams: list[list[Event]] = []
    stream = ""
    for number, line in bare_lines(text):
        if title := _STREAM.fullmatch(line):
            stream = title[1].upper()
            streams.append([])
        elif streams and (row := _ROW.fullmatch(line)):
            streams[-1].append(checked(Event(row[3], float(row[1]), float(row[2]), stream, line=number), path))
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
