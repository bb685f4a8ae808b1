"""The submission: a row a bout, with animals spelt mouse1, mouse2 and self."""

import re
from pathlib import Path

import pandas as pd

from ..data.catalogue import BOUT_COLUMNS, TRACK
from ..errors import InputError
from .files import atomic
from .tables import read_table, whole_numbers

_MOUSE = r"'?mouse[0-9]+'?"  # some labs' whitelists carry these quotes, and the scorer compares exactly
SPELLINGS = {
    "agent_id": (_MOUSE, "mouse1, mouse2 and so on"),
    "target_id": (f"{_MOUSE}|'?self'?", "self, mouse1, mouse2 and so on"),
    "action": (r"(?s).+", "the action's name"),
}


def with_mouse_names(bouts: pd.DataFrame) -> pd.DataFrame:
    """From mouse numbers to the submission's spelling."""
    agent, target = ("mouse" + bouts[column].astype(str) for column in ("agent_id", "target_id"))
    return bouts.assign(agent_id=agent, target_id=target.where(agent != target, "self"))


def write_submission(path: Path, bouts: pd.DataFrame) -> None:
    table = with_mouse_names(bouts)[BOUT_COLUMNS].reset_index(drop=True)
    with atomic(path) as temporary:
        table.to_csv(temporary, index_label="row_id", lineterminator="\n", encoding="utf-8", compression=None)


def read_submission(path: Path) -> pd.DataFrame:
    """Indexed by line number. Refuses no rows, and a bout that ends before it starts, as the official scorer does.

    Also refuses a misspelt animal, whose rows the scorer would drop without a word.
    """
    table = read_table(path, BOUT_COLUMNS)
    if table.empty:
        raise InputError(path, "has no rows", "The scorer needs at least one.")
    whole = {column: whole_numbers(table, column, path) for column in ("video_id", "start_frame", "stop_frame")}
    for column, (pattern, example) in SPELLINGS.items():
        if misspelt := [cell for cell in table[column].unique() if not re.fullmatch(pattern, cell)]:
            line = (table[column] == misspelt[0]).idxmax()
            raise InputError(path, f"line {line}: {column} is {misspelt[0][:60]!r}", f"Write it as {example}.")
    bouts = table[BOUT_COLUMNS].assign(**whole)
    if (backwards := bouts.start_frame > bouts.stop_frame).any():
        raise InputError(path, f"line {backwards.idxmax()}: start_frame is after stop_frame", "Mend that row.")
    return bouts


def require_exclusive(bouts: pd.DataFrame, path: Path) -> None:
    """Refuse two different actions on one frame of one pair."""
    ordered = bouts[bouts.start_frame < bouts.stop_frame].sort_values([*TRACK[:3], "start_frame"])
    current, reached = None, 0
    for line, (*track, start, stop) in zip(ordered.index, ordered[BOUT_COLUMNS].to_numpy(object).tolist()):
        same_pair = current is not None and track[:3] == current[:3]
        if same_pair and start < reached and track != current:
            cause = f"line {line}: {track[3]} overlaps another action of {track[1]} on {track[2]} in video {track[0]}"
            raise InputError(path, cause, "The scorer allows one action a frame for each pair.")
        current, reached = track, max(reached, stop) if same_pair else stop
