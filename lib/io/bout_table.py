"""A plain table of bouts: behaviour, start and stop, and optionally subject, target and recording."""

from pathlib import Path

import pandas as pd

from ..data.labels import HELD_OUT, MADE_BY, MODEL, RULE, Clock, Event, Fault, Labels, ScoredVideo, event_error
from ..errors import InputError
from .tables import Columns, numbers, require_all_or_none, seconds

TIME_COLUMNS = {Clock.FRAMES: ("start_frame", "stop_frame"), Clock.SECONDS: ("start_s", "stop_s")}
NAME_COLUMNS = ("subject", "target", "recording")
MAKER_COLUMNS = (MADE_BY, "source")  # the second as in the bouts.csv of `export`
MODELS = (MODEL, HELD_OUT)  # how those columns begin where a model made the bout
OPTIONAL = (*TIME_COLUMNS[Clock.FRAMES], *TIME_COLUMNS[Clock.SECONDS], *NAME_COLUMNS, *MAKER_COLUMNS, "fps")
_ENDS = {"start": "start", "onset": "start", "stop": "stop", "end": "stop", "offset": "stop"}
ALIASES = {
    **dict.fromkeys(("behavior", "action", "label"), "behaviour"),
    **dict.fromkeys(("agent", "actor", "animal", "agent_id"), "subject"),
    **dict.fromkeys(("recipient", "target_id"), "target"),
    **dict.fromkeys(("observation", "observation id", "video", "name", "video_id"), "recording"),
    **{f"{word}_frame": f"{end}_frame" for word, end in _ENDS.items()},
    **{f"{word}_{unit}": f"{end}_s" for word, end in _ENDS.items() for unit in ("s", "(s)", "sec", "seconds")},
}
COLUMNS = Columns(["behaviour"], OPTIONAL, ALIASES)


def read_bout_table(path: Path, text: str) -> list[Labels]:
    """The bouts of each recording in the table. Frames count from 0, and the stop is exclusive."""
    table = COLUMNS.parse(text, path)
    clock = next((clock for clock, columns in TIME_COLUMNS.items() if set(columns) <= set(table)), None)
    if clock is None:
        cause = f"has no start and stop columns that say their unit (found: {', '.join(table)[:200]})"
        raise InputError(path, cause, "Name them start_s and stop_s, or start_frame and stop_frame.")
    table = table.assign(**{column: "" for column in (*NAME_COLUMNS, *MAKER_COLUMNS) if column not in table})
    table = table[table["source"] != RULE]  # bouts that come of distance and speed are not labels
    require_all_or_none(table, "recording", path)
    errors: dict[int, InputError] = {}
    read_times = seconds if clock is Clock.SECONDS else numbers
    starts, stops = (read_times(table, column, path, errors) for column in TIME_COLUMNS[clock])
    table = table[["behaviour", *NAME_COLUMNS, *MAKER_COLUMNS]].assign(
        start=starts, stop=stops, fps=numbers(table, "fps", path)
    )
    return [_labels(str(name), rows, clock, errors, path) for name, rows in table.groupby("recording", sort=False)]


def _labels(name: str, rows: pd.DataFrame, clock: Clock, errors: dict[int, InputError], path: Path) -> Labels:
    """`errors` are those of cells that could not be read, by line."""
    events, faults = [], []
    for row in rows.itertuples():
        event = Event(row.behaviour, row.start, row.stop, row.subject, row.target, line=row.Index)
        if error := errors.get(event.line) or event_error(event, path) or _clock_error(event, clock, path):
            faults.append(Fault(error, event.behaviour))
        else:
            events.append(event)
    fps = float(rows["fps"].max())
    return Labels(
        [event for event in events if event.stop > event.start],
        clock,
        name,
        points=[event for event in events if event.stop == event.start],
        videos=[ScoredVideo(fps=fps if fps > 0 else None)],
        faults=faults,
        made_by_model=any(maker.casefold().startswith(MODELS) for column in MAKER_COLUMNS for maker in rows[column]),
    )


def _clock_error(event: Event, clock: Clock, path: Path) -> InputError | None:
    if clock is Clock.FRAMES and (event.start % 1 or event.stop % 1):
        cause = f"line {event.line}: {event.start:.10g} to {event.stop:.10g} are not whole frames"
        remedy = "If these are seconds, name the columns start_s and stop_s; else remove any thousands separator."
        return InputError(path, cause, remedy)
    return None
