"""BORIS event exports: tabular and aggregated, in the old layouts and the new."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd

from ..data.labels import MADE_BY, MODEL, Clock, Event, Labels, ScoredVideo, checked
from ..errors import InputError
from .files import atomic
from .tables import CUT_SHORT, find_header, numbers, plain, read_table, read_text, split_line, to_number, write_table

OBSERVATION, OFFSET, DURATION = "Observation id", "Time offset (s)", "Media duration (s)"
KIND, START, STOP = "Behavior type", "Start (s)", "Stop (s)"
TABULAR = ("Behavior", KIND, "Time")
AGGREGATED = ("Behavior", KIND, START, STOP)
OPTIONAL = (OBSERVATION, "Source", OFFSET, DURATION, "FPS", "Subject", "Target")
ALIASES = {
    "Status": KIND,
    "Behaviour": "Behavior",
    "FPS (frame/s)": "FPS",
    "Media file path": "Source",
    "Media file": "Source",
    "Total length": DURATION,
}
TARGET_SET = "target animal"  # the set of modifiers in which our projects name a bout's target
NO_DATE = "2000-01-01T00:00:00"  # BORIS needs a date; a fixed one lets the same bouts give the same file
PLAYERS = 8
NOBODY = plain("No focal subject")
UNPAIRED = 'In BORIS, use "Fix unpaired events" and export again. If the file is cut short, copy it again.'


def is_boris(beginning: str) -> bool:
    return _layout(beginning) is not None


def _layout(text: str) -> tuple[str, ...] | None:
    for required in (AGGREGATED, TABULAR):
        if set(required) <= set(find_header(text, required, OPTIONAL, ALIASES)[2]):
            return required
    return None


def read_boris(path: Path) -> list[Labels]:
    """Each observation of the file, with times in seconds of video."""
    text = read_text(path)
    required = _layout(text) or TABULAR
    table = read_table(path, required, OPTIONAL, ALIASES)
    for column, value in _preamble(text).items() if OBSERVATION not in table else ():
        table[column] = value
    table = table.assign(**{column: "" for column in OPTIONAL if column not in table})
    events = _events(table, (START, STOP) if required == AGGREGATED else ("Time", "Time"), path)
    kinds = table[KIND].str.upper().tolist()
    sort_out = _aggregated if required == AGGREGATED else _tabular
    descriptions = table[["Source", "FPS", DURATION]].to_numpy()
    observations = []
    for name, rows in table.groupby(OBSERVATION, sort=False).indices.items():
        bouts, points = sort_out([(kinds[row], events[row]) for row in rows], path)
        videos = _videos(descriptions[rows[0]].tolist(), events[rows[0]].line, path)
        observations.append(Labels(bouts, Clock.SECONDS, str(name), points, videos))
    return observations


def _preamble(text: str) -> dict[str, str]:
    """What the old tabular layout says above its header, under the new layout's column names."""
    header_line, delimiter, _ = find_header(text, TABULAR, OPTIONAL, ALIASES)
    values, players = {}, defaultdict(list)
    for line in text.split("\n", header_line)[:header_line]:
        key, value, *_ = [*split_line(line, delimiter), "", ""]
        values[plain(key)] = value
        if plain(key).startswith("player#"):
            players[key].append(value)
    values["source"] = "|".join(";".join(files) for files in players.values())
    return {column: values[plain(column)] for column in (OBSERVATION, OFFSET, "Source") if values.get(plain(column))}


def _events(table: pd.DataFrame, time_columns: tuple[str, str], path: Path) -> list[Event]:
    """One event a row, less the observation's time offset."""
    if (unpaired := table[time_columns[1]].str.upper() == "UNPAIRED").any():
        raise InputError(path, f"line {unpaired.idxmax()} has a START with no STOP", UNPAIRED)
    offset = np.nan_to_num(numbers(table, OFFSET, path))
    starts, stops = ((numbers(table, column, path) - offset).tolist() for column in time_columns)
    subjects = ["" if plain(subject) == NOBODY else subject for subject in table["Subject"]]
    cells = table[[column for column in table if plain(column).startswith("modifier")]].to_numpy().tolist()
    modifiers = [tuple(name.strip() for cell in row for name in re.split("[,|]", cell) if name) for row in cells]
    fields = zip(table["Behavior"], starts, stops, subjects, table["Target"], modifiers, table.index)
    return [checked(Event(*row), path) for row in fields]


def _of_kind(rows: list[tuple[str, Event]], kinds: Sequence[str], path: Path) -> list[list[Event]]:
    for kind, event in rows:
        if kind not in kinds:
            raise InputError(path, f"line {event.line} is marked {kind!r}, not {' or '.join(kinds)}", CUT_SHORT)
    return [[event for kind, event in rows if kind == wanted] for wanted in kinds]


def _aggregated(rows: list[tuple[str, Event]], path: Path) -> tuple[list[Event], list[Event]]:
    bouts, points = _of_kind(rows, ("STATE", "POINT"), path)
    return bouts, points


def _tabular(rows: list[tuple[str, Event]], path: Path) -> tuple[list[Event], list[Event]]:
    starts, stops, points = _of_kind(rows, ("START", "STOP", "POINT"), path)
    # One behaviour can run twice at once under different modifiers, but a STOP need not repeat its START's modifiers.
    groups = _grouped(starts, stops, by_modifiers=True)
    if any(len(started) != len(stopped) for started, stopped in groups):
        groups = _grouped(starts, stops, by_modifiers=False)
    bouts = [bout for started, stopped in groups for bout in _paired(started, stopped, path)]
    return sorted(bouts, key=lambda bout: (bout.start, bout.line)), points


def _grouped(starts: list[Event], stops: list[Event], by_modifiers: bool) -> list[tuple[list[Event], list[Event]]]:
    groups: dict[tuple, tuple[list[Event], list[Event]]] = defaultdict(lambda: ([], []))
    for side, events in enumerate((starts, stops)):
        for event in sorted(events, key=lambda event: event.start):
            groups[plain(event.subject), plain(event.behaviour), by_modifiers and event.modifiers][side].append(event)
    return list(groups.values())


def _paired(starts: list[Event], stops: list[Event], path: Path) -> Iterator[Event]:
    for start, stop, restart in zip_longest(starts, stops, starts[1:]):
        if stop and (not start or stop.start < start.start):
            raise InputError(path, f"line {stop.line}: {stop.behaviour} has a STOP with no START", UNPAIRED)
        if not stop or (restart and restart.start < stop.start):
            raise InputError(path, f"line {start.line}: {start.behaviour} has a START with no STOP", UNPAIRED)
        yield replace(start, stop=stop.start)


def _videos(description: list[str], line: int, path: Path) -> list[ScoredVideo]:
    """Videos from the source, FPS and duration cells: `|` separates players, and `;` the videos of one player."""
    videos = []
    for player in zip_longest(*(cell.split("|") for cell in description), fillvalue=""):
        files, rates, durations = (cell.split(";") for cell in player)
        if len(durations) != len(files):  # the old layouts give only the total
            durations = [""] * len(files)
        start_s: float | None = 0.0
        for file, rate, duration in zip(files, rates + rates[-1:] * len(files), durations):
            name = PureWindowsPath(re.sub(r"(?i)^\s*player #\d+:", "", file).strip()).stem
            video = ScoredVideo(
                name, _positive(rate, "FPS", line, path), _positive(duration, DURATION, line, path), start_s
            )
            videos.append(video)
            start_s = start_s + video.duration_s if start_s is not None and video.duration_s else None
    return videos


def _positive(cell: str, column: str, line: int, path: Path) -> float | None:
    value = to_number(cell.strip())
    if abs(value) > 1e9:
        raise InputError(path, f"line {line}: {column} is {cell[:60]!r}", "Write a plain number, such as 29.97.")
    return value if value > 0 else None


def write_boris(path: Path, recordings: Sequence[Labels]) -> None:
    """Write an aggregated table, one observation for each of `Labels.of_frames`. `Target` is a column of our own."""
    rows = []
    for labels in recordings:
        video = labels.videos[0]
        assert video.fps
        observation = [labels.name, f"player #1:{video.file}", 0.0, video.duration_s, video.fps, _maker(labels)]
        for bout in labels.bouts:
            times = [f"{frames / video.fps:.4f}" for frames in (bout.start, bout.stop, bout.stop - bout.start)]
            rows.append([*observation, bout.subject, bout.target, bout.behaviour, "STATE", *times])
    columns = [OBSERVATION, "Source", OFFSET, DURATION, "FPS (frame/s)", MADE_BY, "Subject", "Target", *AGGREGATED]
    write_table(pd.DataFrame(rows, columns=[*columns, "Duration (s)"]), path)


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
