"""The table that `import` starts from: a row for each recording."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..io.tables import numbers, read_table, seconds
from ..io.tracking import MAX_ANIMALS

REQUIRED = ("pose", "fps")
TIMES = ("window_start_s", "window_stop_s", "scored_start_s", "scored_stop_s")
TEXTS = ("labels", "observation", "name", "lab", "group", "behaviours", "scored_animals", "actor")
ANIMAL_FIELDS = ("track", "role", "subject", "id")
ANIMAL_COLUMNS = [f"mouse{number}_{field}" for number in range(1, MAX_ANIMALS + 1) for field in ANIMAL_FIELDS]
OPTIONAL = ("px_per_cm", *TIMES, *TEXTS, *ANIMAL_COLUMNS)
ALIASES = {
    **dict.fromkeys(("pose_file", "pose_path"), "pose"),
    **dict.fromkeys(("frame_rate", "frames_per_second"), "fps"),
    **dict.fromkeys(("pixels_per_cm", "pix_per_cm", "pix_per_cm_approx", "px/cm"), "px_per_cm"),
    **dict.fromkeys(("label", "label_file", "labels_file", "labels_path"), "labels"),
    **dict.fromkeys(("behaviors", "scored_behaviours", "scored_behaviors"), "behaviours"),
    **{f"{span}_end_s": f"{span}_stop_s" for span in ("window", "scored")},
    **{column.removesuffix("_s"): column for column in TIMES},
    "observation_id": "observation",
    "lab_id": "lab",
}
FPS_RANGE = (1, 2000)
PX_PER_CM_RANGE = (0.1, 10_000)
Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    pose: Path
    labels: Path | None
    fps: float
    px_per_cm: float | None
    window_s: Span
    scored_s: Span
    cells: dict[str, str]  # every column, as typed

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def names(self, column: str) -> list[str]:
        """The names in a cell that lists several."""
        return [name.strip() for name in re.split(r"[;|]", self.text(column)) if name.strip()]

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(self.table, f"line {self.line}: {cause}", remedy)


def read_import_table(path: Path) -> list[Row]:
    table = read_table(path, REQUIRED, OPTIONAL, ALIASES)
    if table.empty:
        raise InputError(path, "lists no recording", "Add a row for each, with at least pose and fps.")
    readers = {"fps": numbers, "px_per_cm": numbers} | dict.fromkeys(TIMES, seconds)
    blank = np.full(len(table), np.nan)
    values = {name: (read(table, name, path) if name in table else blank).tolist() for name, read in readers.items()}
    rows = []
    for index, (line, cells) in enumerate(table.to_dict("index").items()):
        fps, scale, *times = (None if math.isnan(column[index]) else column[index] for column in values.values())
        pose, labels = (_path(cells.get(column, ""), path.parent) for column in ("pose", "labels"))
        if pose is None or fps is None:
            remedy = "Give the pose file and its video's frame rate, which is never guessed."
            raise InputError(path, f"line {line}: {'fps' if pose else 'pose'} is empty", remedy)
        rows.append(Row(path, line, pose, labels, fps, scale, (times[0], times[1]), (times[2], times[3]), cells))
        _check(rows[-1])
    return rows


def _path(cell: str, folder: Path) -> Path | None:
    """A path from the table's folder. Backslashes separate on every system, so that a table can travel."""
    if cell in ("", "NA"):
        return None
    name = cell.strip('"').replace("\\", "/")
    from_a_mac = folder / unicodedata.normalize("NFD", name)  # which keeps accents apart from their letters
    return from_a_mac if not _is_file(folder / name) and _is_file(from_a_mac) else folder / name


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # such as a name that is too long
        return False


def _check(row: Row) -> None:
    for column, value, (low, high) in (("fps", row.fps, FPS_RANGE), ("px_per_cm", row.px_per_cm, PX_PER_CM_RANGE)):
        if value is not None and not low <= value <= high:
            raise row.error(f"{column} is {row.text(column)}", f"It must lie between {low} and {high:,}.")
    for name, (start, stop) in (("window", row.window_s), ("scored", row.scored_s)):
        if not 0 <= (start or 0) < (1e9 if stop is None else stop) <= 1e9:
            cause = f"{name}_start_s and {name}_stop_s are {start} and {stop}"
            raise row.error(cause, "Give seconds from the start of the video, the start before the stop.")
    for column, file in (("pose", row.pose), ("labels", row.labels)):
        if file and not _is_file(file):
            raise row.error(f"the {column} file {file} does not exist", "Paths start from the table's folder.")
