"""BORIS: its projects, and its event exports (tabular and aggregated, in the old layouts and the new)."""

import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.labels import MADE_BY, MODEL, Clock, Event, Fault, Labels, ScoredVideo, event_error, file_name, video_stem
from ..errors import InputError
from .files import atomic
from .tables import CUT_SHORT, Columns, numbers, plain, require_all_or_none, split_line, to_number, write_table

OBSERVATION, OFFSET, DURATION = "Observation id", "Time offset (s)", "Media duration (s)"
KIND, START, STOP = "Behavior type", "Start (s)", "Stop (s)"
OPTIONAL = (OBSERVATION, "Observation type", "Source", OFFSET, DURATION, "FPS", MADE_BY, "Subject", "Target")
ALIASES = {
    "Status": KIND,
    "Behaviour": "Behavior",
    "FPS (frame/s)": "FPS",
    "Media file path": "Source",
    "Media file": "Source",
    "Total length": DURATION,
}
TABULAR = Columns(("Behavior", KIND, "Time"), OPTIONAL, ALIASES)
AGGREGATED = Columns(("Behavior", KIND, START, STOP), OPTIONAL, ALIASES)
TARGET_SET = "target animal"  # the set of modifiers in which our projects name a bout's target
NO_DATE = "2000-01-01T00:00:00"  # BORIS needs a date; a fixed one lets the same bouts give the same file
PLAYERS = 8
NOBODY = plain("No focal subject")
MIN_DATE_S = 10**8  # a later time is a date, in seconds since 1970
UNPAIRED = 'In BORIS, use "Fix unpaired events" and save or export again. If the file is cut short, copy it again.'
OF_IMAGES = "is of images, whose events have no time in a video", "Score the video itself, or give a table of bouts."
DATED = (
    "has dates for times, since it is offset by the media's creation date",
    "Give the .boris project, which holds that date, with one video in each observation.",
)
_IN_TIME = attrgetter("start", "line")
Marked = tuple[str, Event]  # an event, and whether it is a START, STOP, STATE or POINT


def is_boris(beginning: str) -> bool:
    return AGGREGATED.are_in(beginning) or TABULAR.are_in(beginning)


def read_boris(path: Path, text: str) -> list[Labels]:
    """Each observation of an export, with times in seconds of video."""
    is_aggregated = AGGREGATED.are_in(text)
    table = (AGGREGATED if is_aggregated else TABULAR).parse(text, path)
    preamble = _preamble(text) if OBSERVATION not in table else {}
    table = table.assign(**{column: "" for column in OPTIONAL if column not in table} | preamble)
    require_all_or_none(table, OBSERVATION, path)
    errors: dict[int, InputError] = {}
    events = _events(table, (START, STOP) if is_aggregated else ("Time", "Time"), path, errors)
    kinds = table[KIND].str.upper().tolist()
    allowed = ("STATE", "POINT") if is_aggregated else ("START", "STOP", "POINT")
    media = table[["Source", "FPS", DURATION]].to_numpy()
    types, makers = table["Observation type"].to_numpy(), table[MADE_BY].to_numpy()
    observations = []
    for name, rows in table.groupby(OBSERVATION, sort=False).indices.items():
        marked = [(kinds[row], events[row]) for row in rows]
        labels = _observation(str(name), marked, allowed, errors, path)
        if labels.faults and re.search("(?i)image|picture", types[rows[0]]):
            labels = _unusable(str(name), OF_IMAGES, path)
        videos = _exported_videos(media[rows].tolist(), events[rows[0]].line, path)
        observations.append(replace(labels, videos=videos, made_by_model=MODEL in map(plain, set(makers[rows]))))
    return observations


def _preamble(text: str) -> dict[str, str]:
    """What the old tabular layout says above its header, under the new layout's column names."""
    header_line, delimiter, _ = TABULAR.find_header(text)
    values, players = {}, defaultdict(list)
    for line in text.split("\n", header_line)[:header_line]:
        key, value, *_ = [*split_line(line, delimiter), "", ""]
        values[plain(key)] = value
        if plain(key).startswith("player#"):
            players[key].append(value)
    values["source"] = "|".join(";".join(files) for files in players.values())
    columns = (OBSERVATION, OFFSET, "Source", MADE_BY)
    return {column: values[plain(column)] for column in columns if values.get(plain(column))}


def _events(table: pd.DataFrame, times: tuple[str, str], path: Path, errors: dict[int, InputError]) -> list[Event]:
    """One event a row, less the observation's time offset. A bout that was never closed stops at infinity."""
    unpaired = table[times[1]].str.upper() == "UNPAIRED"
    offset = np.nan_to_num(numbers(table, OFFSET, path, errors), posinf=0)
    starts, stops = (numbers(table, column, path, errors) - offset for column in times)
    for line in table.index[unpaired & np.isfinite(starts)]:
        del errors[line]
    cells = table[[column for column in table if plain(column).startswith("modifier")]].to_numpy().tolist()
    modifiers = [_modifiers("|".join(row)) for row in cells]
    subjects = map(_subject, table["Subject"])
    fields = zip(table["Behavior"], starts.tolist(), stops.tolist(), subjects, table["Target"], modifiers, table.index)
    return [Event(*row) for row in fields]


def _subject(name: str) -> str:
    return "" if plain(name) == NOBODY else name


def _modifiers(cell: str) -> tuple[str, ...]:
    names = (name.strip() for name in re.split("[,|]", cell))
    return tuple(name for name in names if name not in ("", "None"))


def _unusable(name: str, reason: tuple[str, str], path: Path) -> Labels:
    error = InputError(path, f"the observation {name!r} {reason[0]}", reason[1])
    return Labels([], Clock.SECONDS, name, faults=[Fault(error)])


def _observation(
    name: str, marked: list[Marked], allowed: Sequence[str], errors: dict[int, InputError], path: Path
) -> Labels:
    """Bouts, point events and faults. `errors` are those of cells that could not be read, by line."""
    if all(MIN_DATE_S < event.start < math.inf for _, event in marked) and marked:
        return _unusable(name, DATED, path)
    of_kind: dict[str, list[Event]] = defaultdict(list)
    faults = []
    for kind, event in marked:
        if event.line in errors:
            faults.append(Fault(errors[event.line], event.behaviour))
        elif kind not in allowed:
            cause = f"line {event.line} is marked {kind!r}, not {' or '.join(allowed)}"
            faults.append(Fault(InputError(path, cause, CUT_SHORT), event.behaviour))
        elif event.stop == math.inf:
            faults.append(_never_stopped(event, path))
        elif error := event_error(event, path):
            faults.append(Fault(error, event.behaviour))
        else:
            of_kind[kind].append(event)
    bouts, unpaired = _paired(of_kind["START"], of_kind["STOP"], path)
    return Labels(of_kind["STATE"] + bouts, Clock.SECONDS, name, of_kind["POINT"], faults=faults + unpaired)


def _paired(starts: list[Event], stops: list[Event], path: Path) -> tuple[list[Event], list[Fault]]:
    """Each behaviour's bouts, up to its first fault."""
    bouts, faults = [], []
    for own_starts, own_stops in _grouped(starts, stops):
        for start, stop, restart in zip_longest(own_starts, own_stops, own_starts[1:]):
            if stop and (not start or stop.start < start.start):
                cause = f"line {stop.line}: {stop.behaviour} has a STOP with no START"
                faults.append(Fault(InputError(path, cause, UNPAIRED), stop.behaviour))
                break
            if not stop or (restart and restart.start < stop.start):
                faults.append(_never_stopped(start, path))
                break
            bouts.append(replace(start, stop=stop.start))
    return sorted(bouts, key=_IN_TIME), faults


def _grouped(starts: list[Event], stops: list[Event]) -> Iterable[tuple[list[Event], list[Event]]]:
    """One behaviour can run twice at once under different modifiers, but a STOP need not repeat its START's."""

    def key(event: Event) -> tuple:
        return (plain(event.subject), plain(event.behaviour)), event.target, event.modifiers

    started, stopped = Counter(map(key, starts)), Counter(map(key, stops))
    unmatched = {behaviour for behaviour, _, _ in (started - stopped) + (stopped - started)}
    groups: dict[tuple, tuple[list[Event], list[Event]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((starts, stops)):
        for event in sorted(events, key=_IN_TIME):
            own = key(event)
            groups[own[0] if own[0] in unmatched else own][side].append(event)
    return groups.values()


def _never_stopped(start: Event, path: Path) -> Fault:
    cause = f"line {start.line}: {start.behaviour} has a START with no STOP"
    return Fault(InputError(path, cause, UNPAIRED), start.behaviour, start.start)


def _exported_videos(media: list[list[str]], line: int, path: Path) -> list[ScoredVideo]:
    """From each row's source, FPS and duration: `|` separates players, and `;` the videos of one player.

    The old layouts give only the total duration, and their aggregated rows each name the video that was playing.
    """
    sources = ";".join(dict.fromkeys(source for source, _, _ in media if source))
    videos = []
    for player in zip_longest(*(cell.split("|") for cell in (sources, *media[0][1:])), fillvalue=""):
        files = re.sub(r"(?i)^\s*player #\d+:", "", player[0]).split(";")
        rates = [_positive(cell, "FPS", line, path) for cell in player[1].split(";")]
        durations = [_positive(cell, DURATION, line, path) for cell in player[2].split(";")]
        rates += rates[-1:] * len(files)
        if len(durations) == len(files):
            videos += _playlist(files, rates, durations)
        else:
            videos += [replace(v, playlist_s=durations[0]) for v in _playlist(files, rates, [None] * len(files))]
    return videos


def _playlist(
    files: Sequence[str], rates: Sequence[float | None], durations: Sequence[float | None], offset_s: float = 0.0
) -> list[ScoredVideo]:
    """The videos of one player, each starting where the one before ends."""
    names = ["" if file.strip() == "NA" else video_stem(file) for file in files]
    playlist = tuple(names) if len(names) > 1 else ()
    total_s = sum(filter(None, durations)) if all(durations) else None
    videos = []
    start_s: float | None = offset_s
    for name, fps, duration_s in zip(names, rates, durations):
        videos.append(ScoredVideo(name, fps, duration_s, start_s, playlist, total_s))
        start_s = start_s + duration_s if start_s is not None and duration_s else None
    return videos


def _positive(cell: str, column: str, line: int, path: Path) -> float | None:
    value = to_number(cell.strip())
    if abs(value) > 1e9:
        raise InputError(path, f"line {line}: {column} is {cell[:60]!r}", "Write a plain number, such as 29.97.")
    return value if value > 0 else None


def is_boris_project(beginning: str) -> bool:
    return bool(re.match(r'(?s)\s*\{.*"(behaviors_conf|project_format_version)"', beginning))


def read_boris_project(path: Path, text: str) -> list[Labels]:
    """Each observation of a project, with times in seconds of video."""
    try:
        project = json.loads(text)
        ethogram = {entry["code"]: entry for entry in project["behaviors_conf"].values()}
        return [_project_labels(name, entry, ethogram, path) for name, entry in project["observations"].items()]
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"is a BORIS project that is damaged or cut short ({str(error)[:100]})"
        raise InputError(path, cause, "Copy it again, or open and save it in BORIS.") from error


def _project_labels(name: str, observation: dict[str, Any], ethogram: dict[str, Any], path: Path) -> Labels:
    name = unicodedata.normalize("NFC", name)
    if observation["type"] == "IMAGES":
        return _unusable(name, OF_IMAGES, path)
    media = observation.get("media_info", {})
    videos = []
    for player, files in (observation.get("file") or {}).items():
        rates, durations = ([float(media.get(key, {}).get(f) or 0) or None for f in files] for key in ("fps", "length"))
        videos += _playlist(files, rates, durations, float(media.get("offset", {}).get(player, 0)))
    offset_s = float(observation.get("time offset") or 0)
    if observation.get("media_creation_date_as_offset") and len(observation["file"]["1"]) == 1:
        offset_s += float(media["media_creation_time"][observation["file"]["1"][0]])
    marked = list(_project_events(observation["events"], ethogram, offset_s))
    labels = _observation(name, marked, ("START", "STOP", "POINT"), {}, path)
    start_s, stop_s = map(float, observation.get("observation time interval") or (0, 0))
    stop_s = stop_s or (start_s and videos and videos[0].playlist_s) or 0
    return replace(
        labels,
        videos=videos,
        span=(start_s, stop_s, Clock.SECONDS) if 0 <= start_s < stop_s < MIN_DATE_S else None,
        faults=[_in_observation(fault, name) for fault in labels.faults],
        made_by_model=plain(observation.get("independent_variables", {}).get(MADE_BY, "")) == MODEL,
    )


def _project_events(rows: list[list], ethogram: dict[str, Any], offset_s: float) -> Iterator[Marked]:
    """A project does not mark its events: those of a state start it and stop it in turn."""
    running: set[tuple[str, ...]] = set()
    for number, (time, *names) in enumerate(sorted(rows, key=lambda row: float(row[0])), 1):
        subject, behaviour, modifiers = key = tuple(unicodedata.normalize("NFC", name).strip() for name in names[:3])
        entry = ethogram.get(names[1], {})
        event = Event(behaviour, float(time) - offset_s, float(time) - offset_s, _subject(subject), line=number)
        sets = entry.get("modifiers")
        if isinstance(sets, dict) and [one["name"] for one in sets.values()] == [TARGET_SET]:
            event = replace(event, target="" if modifiers == "None" else modifiers)
        else:
            event = replace(event, modifiers=_modifiers(modifiers))
        if "point" not in entry.get("type", "").casefold():
            running ^= {key}
            yield "START" if key in running else "STOP", event
        else:
            yield "POINT", event


def _in_observation(fault: Fault, name: str) -> Fault:
    """A project has no lines, so its events are counted as BORIS's list of them does."""
    cause = re.sub(r"^line", lambda _: f"observation {name!r}, event", fault.error.cause)
    return replace(fault, error=InputError(fault.error.source, cause, fault.error.remedy))


def write_boris(path: Path, recordings: Sequence[Labels]) -> None:
    """Write an aggregated table, one observation for each of `Labels.of_frames`. `Target` is a column of our own."""
    rows = []
    for labels in recordings:
        video = labels.videos[0]
        assert video.fps
        source = f"player #1:{file_name(video.file)}"
        observation = [labels.name, source, 0.0, video.duration_s, video.fps, _maker(labels)]
        for bout in labels.bouts:
            times = [f"{frames / video.fps:.4f}" for frames in (bout.start, bout.stop, bout.stop - bout.start)]
            rows.append([*observation, bout.subject, bout.target, bout.behaviour, "STATE", *times])
    columns = [OBSERVATION, "Source", OFFSET, DURATION, "FPS (frame/s)", MADE_BY, "Subject", "Target"]
    write_table(pd.DataFrame(rows, columns=[*columns, *AGGREGATED.required, "Duration (s)"]), path)


def _maker(labels: Labels) -> str:
    return MODEL if labels.made_by_model else "people"


def write_boris_project(path: Path, recordings: Sequence[Labels]) -> None:
    """Write a project that BORIS opens, one observation for each of `Labels.of_frames`.

    Who made the labels is an independent variable, which BORIS keeps and adds to its own exports.
    """
    bouts = [bout for labels in recordings for bout in labels.bouts]
    targets: dict[str, set[str]] = {name: set() for labels in recordings for name in labels.behaviours}
    for bout in bouts:
        targets.setdefault(bout.behaviour, set()).update(filter(None, [bout.target]))
    subjects = sorted({bout.subject for bout in bouts} - {""})
    variable = {"label": MADE_BY, "description": "", "type": "text", "default value": "", "possible values": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": path.stem,
        "project_date": NO_DATE,
        "project_description": "",
        "time_format": "hh:mm:ss",
        "subjects_conf": dict(enumerate({"key": "", "name": name, "description": ""} for name in subjects)),
        "behaviors_conf": dict(enumerate(_ethogram_entry(name, sorted(targets[name])) for name in sorted(targets))),
        "observations": {labels.name: _project_entry(labels) for labels in recordings},
        "independent_variables": {0: variable},
        "behavioral_categories": [],
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(project), encoding="ascii")  # BORIS reads it in the system's encoding


def _ethogram_entry(behaviour: str, targets: list[str]) -> dict[str, object]:
    modifiers = {0: {"name": TARGET_SET, "description": "", "type": 0, "values": targets}} if targets else {}
    blanks = dict.fromkeys(("key", "description", "color", "category", "excluded", "coding map"), "")
    return {"type": "State event", "code": behaviour, "modifiers": modifiers, **blanks}


def _project_entry(labels: Labels) -> dict[str, object]:
    video = labels.videos[0]
    assert video.fps and video.duration_s and labels.span
    events = [
        [round(frame / video.fps, 4), bout.subject, bout.behaviour, bout.target, "", int(frame)]
        for bout in labels.bouts
        for frame in (bout.start, bout.stop)
    ]
    interval = [round(frame / video.fps, 4) for frame in (labels.span[0], labels.span[1])]
    media = {"length": video.duration_s, "fps": video.fps, "hasVideo": True, "hasAudio": False}
    return {
        "type": "MEDIA",
        "file": {player: [video.file] if player == 1 else [] for player in range(1, PLAYERS + 1)},
        "media_info": {key: {video.file: value} for key, value in media.items()} | {"offset": {"1": 0.0}},
        "date": NO_DATE,
        "description": "",
        "time offset": 0.0,
        "observation time interval": [0, 0] if interval == [0, round(video.duration_s, 4)] else interval,
        "independent_variables": {MADE_BY: _maker(labels)},
        "close_behaviors_between_videos": False,
        "events": sorted(events),
    }
