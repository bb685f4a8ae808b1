"""The table that `import` starts from: a row for each recording, and what each recording is called."""

import hashlib
import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..console import warn
from ..data.labels import MADE_BY, VIDEO_EXTENSION
from ..errors import InputError
from ..io.tables import numbers, plain, read_table, seconds
from ..io.tracking import MAX_ANIMALS

REQUIRED = ("pose", "fps")
TIMES = ("window_start_s", "window_stop_s", "scored_start_s", "scored_stop_s")
FILES = ("labels", "landmarks", "video")
TEXTS = ("observation", "name", "lab", "group", "behaviours", "scored_animals", "actor", MADE_BY)
ANIMAL_FIELDS = ("track", "role", "subject", "id")
ANIMAL_COLUMNS = [f"mouse{number}_{field}" for number in range(1, MAX_ANIMALS + 1) for field in ANIMAL_FIELDS]
OPTIONAL = ("px_per_cm", *TIMES, *FILES, *TEXTS, *ANIMAL_COLUMNS)
ALIASES = {
    **dict.fromkeys(("pose_file", "pose_path"), "pose"),
    **dict.fromkeys(("frame_rate", "frames_per_second"), "fps"),
    **dict.fromkeys(("pixels_per_cm", "pix_per_cm", "pix_per_cm_approx", "px/cm"), "px_per_cm"),
    **dict.fromkeys(("label", "label_file", "labels_file", "labels_path"), "labels"),
    **dict.fromkeys(("behaviors", "scored_behaviours", "scored_behaviors"), "behaviours"),
    **{f"{span}_end_s": f"{span}_stop_s" for span in ("window", "scored")},
    **{column.removesuffix("_s"): column for column in TIMES},
    **dict.fromkeys(("video_file", "video_path"), "video"),
    "observation_id": "observation",
    "lab_id": "lab",
}
FPS_RANGE = (1, 2000)
PX_PER_CM_RANGE = (0.1, 10_000)
NO_EVENTS = "no events"  # in place of a label file: the recording was scored, and nothing happened
DEFAULT_LAB = "lab"
MAX_LAB_CHARACTERS = 60
MIN_SCORER_CHARACTERS = 8  # a shorter name may be part of a video's by chance
_TRACKER_SUFFIX = re.compile(
    rf"(?<=.)(_?(DLC|DeepCut)_.*shuffle.*|_superanimal_.*|({VIDEO_EXTENSION}|\.predictions|\.tracked|\.analysis)+)$"
)
_SLEAP_PREFIX = re.compile(r"^.+\.[0-9]{3}_(?=.+\.analysis$)")  # project.000_video.analysis
_NOT_IN_A_FOLDER_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com[0-9]|lpt[0-9])(?=\.|$)")
Span = tuple[float | None, float | None]


@dataclass(frozen=True)
class Row:
    table: Path
    line: int
    pose: Path
    labels: Path | None
    landmarks: Path | None
    video: Path | None
    lab: str  # safe as a folder name on every system
    fps: float
    px_per_cm: float | None
    window_s: Span
    scored_s: Span
    cells: dict[str, str]  # every column, as typed

    @property
    def has_no_events(self) -> bool:
        return plain(self.text("labels")) == plain(NO_EVENTS)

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
    labs = _lab_folders(set(table["lab"]) if "lab" in table else {""})
    rows = []
    for index, (line, cells) in enumerate(table.to_dict("index").items()):
        fps, scale, *times = (None if math.isnan(column[index]) else column[index] for column in values.values())
        pose, labels, landmarks, video = (_path(cells.get(column, ""), path.parent) for column in ("pose", *FILES))
        if pose is None or fps is None:
            remedy = "Give the pose file and its video's frame rate, which is never guessed."
            raise InputError(path, f"line {line}: {'fps' if pose else 'pose'} is empty", remedy)
        window_s, scored_s = (times[0], times[1]), (times[2], times[3])
        lab = labs[cells.get("lab", "")]
        rows.append(Row(path, line, pose, labels, landmarks, video, lab, fps, scale, window_s, scored_s, cells))
        _check(rows[-1])
    if absent := [row.video for row in rows if row.video and not _is_file(row.video)]:
        warn(f"{path}: {len(absent)} video file(s) do not exist, such as {absent[0]}. Only `review` needs them.")
    return rows


def _path(cell: str, folder: Path) -> Path | None:
    """A path from the table's folder. Backslashes separate on every system, so that a table can travel."""
    if cell in ("", "NA") or plain(cell) == plain(NO_EVENTS):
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
    for column, file in (("pose", row.pose), ("labels", row.labels), ("landmarks", row.landmarks)):
        if file and not _is_file(file):
            raise row.error(f"the {column} file {file} does not exist", "Paths start from the table's folder.")


def _lab_folders(labs: set[str]) -> dict[str, str]:
    """A folder name for each lab. Spellings that differ only in letter case are one lab."""
    folders: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for lab in sorted(labs):
        spelling = spellings.setdefault(lab.casefold(), lab)
        safe = _WINDOWS_DEVICE.sub(r"\1_", _NOT_IN_A_FOLDER_NAME.sub("_", spelling[:MAX_LAB_CHARACTERS]))
        if safe != spelling:  # so that a/b and a:b stay two labs
            safe += "-" + hashlib.sha256(spelling.encode()).hexdigest()[:6]
        folders[lab] = safe or DEFAULT_LAB
    return folders


@dataclass(frozen=True)
class Identity:
    id: int  # the same on every import
    name: str
    full_name: str  # with the pose file's folder, for where two recordings share a name


def identify_recording(row: Row, scorer: str) -> Identity:
    name = row.text("name") or video_name(row.pose, scorer)
    full_name = row.text("name") or _folder(row) + name
    key = unicodedata.normalize("NFC", f"{row.text('lab')}\n{full_name}").casefold()
    return Identity(int(hashlib.sha256(key.encode()).hexdigest(), 16) % (2**31 - 1) + 1, name, full_name)


def video_name(pose: Path, scorer: str) -> str:
    """The video's name, without what the tracker added to it. That begins with the `scorer` in the file, if any."""
    name = _TRACKER_SUFFIX.sub("", _SLEAP_PREFIX.sub("", pose.stem))
    if len(scorer) >= MIN_SCORER_CHARACTERS and scorer in name:
        return name.split(scorer)[0].rstrip("_-. ") or name
    return name


def _folder(row: Row) -> str:
    """The pose file's folder under the table's, which tells day1/cage1 from day2/cage1 wherever the two lie."""
    folder, root = row.pose.parent.resolve(), row.table.parent.resolve()
    return "".join(f"{part}/" for part in folder.relative_to(root).parts) if folder.is_relative_to(root) else ""
