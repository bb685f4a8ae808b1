"""A plain table of bouts: behaviour, start and stop, and optionally subject, target and recording."""

from collections import defaultdict
from pathlib import Path

from ..data.labels import Clock, Event, Labels, ScoredVideo, checked
from ..errors import InputError
from .tables import find_header, numbers, read_table, seconds

TIME_COLUMNS = {Clock.FRAMES: ("start_frame", "stop_frame"), Clock.SECONDS: ("start_s", "stop_s")}
NAME_COLUMNS = ("subject", "target", "recording")
OPTIONAL = (*TIME_COLUMNS[Clock.FRAMES], *TIME_COLUMNS[Clock.SECONDS], *NAME_COLUMNS, "fps")
_ENDS = {"start": "start", "onset": "start", "stop": "stop", "end": "stop", "offset": "stop"}
ALIASES = {
    **dict.fromkeys(("behavior", "action", "label"), "behaviour"),
    **dict.fromkeys(("agent", "actor", "animal", "agent_id"), "subject"),
    **dict.fromkeys(("recipient", "target_id"), "target"),
    **dict.fromkeys(("observation", "observation id", "video", "name", "video_id"), "recording"),
    **{f"{word}_frame": f"{end}_frame" for word, end in _ENDS.items()},
    **{f"{word}_{unit}": f"{end}_s" for word, end in _ENDS.items() for unit in ("s", "(s)", "sec", "seconds")},
}


def is_bout_table(beginning: str) -> bool:
    return "behaviour" in find_header(beginning, ["behaviour"], OPTIONAL, ALIASES)[2]


def read_bout_table(path: Path) -> list[Labels]:
    """The bouts of each recording in the table. Frames count from 0, and the stop is exclusive."""
    table = read_table(path, ["behaviour"], OPTIONAL, ALIASES)
    clock = next((clock for clock, columns in TIME_COLUMNS.items() if set(columns) <= set(table)), None)
    if clock is None:
        cause = f"has no start and stop columns that say their unit (found: {', '.join(table)[:200]})"
        raise InputError(path, cause, "Name them start_s and stop_s, or start_frame and stop_frame.")
    table = table.assign(**{column: "" for column in (*NAME_COLUMNS, "fps") if column not in table})
    read_times = seconds if clock is Clock.SECONDS else numbers
    starts, stops = (read_times(table, column, path).tolist() for column in TIME_COLUMNS[clock])
    recordings = defaultdict(list)
    for row, start, stop in zip(table[["behaviour", *NAME_COLUMNS]].itertuples(), starts, stops):
        event = checked(Event(row.behaviour, start, stop, row.subject, row.target, line=row.Index), path)
        if clock is Clock.FRAMES and (start % 1 or stop % 1):
            remedy = "If these are seconds, name the columns start_s and stop_s; else remove any thousands separator."
            raise InputError(path, f"line {event.line}: {start:.10g} to {stop:.10g} are not whole frames", remedy)
        recordings[row.recording].append(event)
    rates = dict(zip(table["recording"], numbers(table, "fps", path).tolist()))
    return [_labels(name, events, clock, rates[name]) for name, events in recordings.items()]


def _labels(name: str, events: list[Event], clock: Clock, fps: float) -> Labels:
    bouts = [event for event in events if event.stop > event.start]
    points = [event for event in events if event.stop == event.start]
    return Labels(bouts, clock, name, points, [ScoredVideo(fps=fps if fps > 0 else None)])
