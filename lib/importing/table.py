"""The table that `import` starts from: a row for each recording, and what each recording is called."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..console import warn
from ..data.labels import MADE_BY, VIDEO_EXTENSION, video_stem
from ..data.tracks import FPS_RANGE, Tracks
from ..errors import InputError
from ..io.tables import Columns, numbers, plain, seconds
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
COLUMNS = Columns(REQUIRED, OPTIONAL, ALIASES)
MAY_BE_NA = set(OPTIONAL) - {"lab", "group"}  # R writes NA in empty cells, but it may be a lab's or a group's name
RANGES = {"fps": FPS_RANGE, "px_per_cm": (0.1, 10_000)}
NO_EVENTS = "no events"  # in place of a label file: the recording was scored, and nothing happened
DEFAULT_LAB = "lab"
MAX_LAB_CHARACTERS = 60
MIN_SCORER_CHARACTERS = 8  # a shorter name may be part of a video's by chance
_TRACKER_SUFFIX = re.compile(
    rf"(?<=.)(_?(DLC|DeepCut)_.*shuffle.*|_superanimal_.*|({VIDEO_EXTENSION}|\.predictions|\.tracked|\.analysis)+)$"
)
_TRACKER_WORDS = re.compile(  # what may be a tracker's suffix, or part of the video's own name
    rf"(?i)(?<=.)(_?DLC.*|{VIDEO_EXTENSION}[._].*"
    r"|([._ -]+(filtered|smoothed|predictions?|preds|inference|tracked|tracks|proofread|analysis|pose|sleap|eks))+)$"
)
_SLEAP_PREFIX = re.compile(r"^.+\.[0-9]{3}_(?=.+\.analysis$)")  # project.000_video.analysis
_NOT_IN_A_FOLDER_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|com[0-9]|lpt[0-9])(?=\.|$)")
Span = tuple[float | None, float | None]
NameKey = tuple[str, ...]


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
    tracks: Tracks | None = None  # from Python, in place of the pose file

    @property
    def has_no_events(self) -> bool:
        return plain(self.text("labels")) == plain(NO_EVENTS)

    @property
    def labels_name(self) -> str:
        return self.labels.name if self.labels else "the recording"

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def names(self, column: str) -> list[str]:
        """The names in a cell that lists several."""
        return [name.strip() for name in re.split(r"[;|]", self.text(column)) if name.strip()]

    def frame_range(self, span_s: Span, frames: int) -> tuple[int, int]:
        """The window or the scored span, in a recording of so many frames."""
        start, stop = span_s
        return round((start or 0) * self.fps), frames if stop is None else min(round(stop * self.fps), frames)

    def error(self, cause: str, remedy: str) -> InputError:
        return InputError(self.table, f"line {self.line}: {cause}", remedy)

    def label_error(self, cause: str, remedy: str) -> InputError:
        return InputError(self.labels or self.table, cause, remedy)


def read_import_table(path: Path) -> list[Row]:
    return rows_of(COLUMNS.read(path), path, {})


def rows_of(table: pd.DataFrame, path: Path, held: Mapping[str, Tracks]) -> list[Row]:
    """From a table of `COLUMNS`. `held` has the tracks of those `pose` cells that name no file."""
    if table.empty:
        raise InputError(path, "lists no recording", "Add a row for each, with at least pose and fps.")
    readers = dict.fromkeys(RANGES, numbers) | dict.fromkeys(TIMES, seconds)
    values = pd.DataFrame({name: read(table, name, path) for name, read in readers.items()}, table.index)
    labs = _lab_folders(set(table.get("lab", [""])))
    rows = []
    for line, typed in table.to_dict("index").items():
        cells = {column: "" if cell == "NA" and column in MAY_BE_NA else cell for column, cell in typed.items()}
        given = {name: value for name, value in values.loc[line].items() if not math.isnan(value)}
        pose, labels, landmarks, video = (_path(cells.get(column, ""), path.parent) for column in ("pose", *FILES))
        if pose is None or "fps" not in given:
            remedy = "Give the pose file and its video's frame rate, which is never guessed."
            raise InputError(path, f"line {line}: {'fps' if pose else 'pose'} is empty", remedy)
        row = Row(
            table=path,
            line=line,
            pose=pose,
            labels=labels,
            landmarks=landmarks,
            video=video,
            lab=labs[cells.get("lab", "")],
            fps=given["fps"],
            px_per_cm=given.get("px_per_cm"),
            window_s=(given.get("window_start_s"), given.get("window_stop_s")),
            scored_s=(given.get("scored_start_s"), given.get("scored_stop_s")),
            cells=cells,
            tracks=held.get(cells["pose"]),
        )
        _check(row)
        rows.append(row)
    if absent := [row.video for row in rows if row.video and not _is_file(row.video)]:
        warn(f"{path}: {len(absent)} video file(s) do not exist, such as {absent[0]}. Only `review` needs them.")
    return rows


def _path(cell: str, folder: Path) -> Path | None:
    """A path from the table's folder. Backslashes separate on every system, so that a table can travel."""
    if not cell or plain(cell) == plain(NO_EVENTS):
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
    for column, (low, high) in RANGES.items():
        value = getattr(row, column)
        if value is not None and not low <= value <= high:
            raise row.error(f"{column} is {row.text(column)}", f"It must lie between {low} and {high:,}.")
    for name, (start, stop) in (("window", row.window_s), ("scored", row.scored_s)):
        if not 0 <= (start or 0) < (1e9 if stop is None else stop) <= 1e9:
            cause = f"{name}_start_s and {name}_stop_s are {start} and {stop}"
            raise row.error(cause, "Give seconds from the start of the video, the start before the stop.")
    for column, file in (("pose", row.pose), ("labels", row.labels), ("landmarks", row.landmarks)):
        if file and not _is_file(file) and not (column == "pose" and row.tracks):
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
    own_keys: set[NameKey]  # what other files may call the recording
    keys: set[NameKey]  # those, and the guesses to try if none of them is found


def identify_recording(row: Row, tracks: Tracks) -> Identity:
    video = _video_name(row.pose, tracks.scorer)
    full_name = row.text("name") or _folder(row) + video
    key = unicodedata.normalize("NFC", f"{row.text('lab')}\n{full_name}").casefold()
    own = [full_name, video, row.pose.stem, video_stem(row.text("video")), row.text("video")]
    guesses = [_TRACKER_WORDS.sub("", video), video_stem(tracks.video)]
    return Identity(
        id=int(hashlib.sha256(key.encode()).hexdigest(), 16) % (2**31 - 1) + 1,
        name=row.text("name") or video,
        full_name=full_name,
        own_keys=set(map(name_key, own)) - {()},
        keys=set(map(name_key, own + guesses)) - {()},
    )


def name_key(name: str) -> NameKey:
    """A name's words, numbers and signs. `Cage 1.mp4` is `cage_1`, but `rat11_2` is not `rat1_12`."""
    name = re.sub(VIDEO_EXTENSION + "$", "", unicodedata.normalize("NFKC", name)).replace("\\", "/")
    return tuple(re.findall(r"[^\W\d_]+|\d+|[^\w\s-]", name.casefold()))


def _video_name(pose: Path, scorer: str) -> str:
    """The video's name, without what the tracker added to it. That begins with the `scorer` in the file, if any."""
    name = _TRACKER_SUFFIX.sub("", _SLEAP_PREFIX.sub("", pose.stem))
    if len(scorer) >= MIN_SCORER_CHARACTERS and scorer in name:
        return name.split(scorer)[0].rstrip("_-. ") or name
    return name


def _folder(row: Row) -> str:
    """The pose file's folder under the table's, which tells day1/cage1 from day2/cage1 wherever the two lie."""
    folder, root = row.pose.parent.resolve(), row.table.parent.resolve()
    return "".join(f"{part}/" for part in folder.relative_to(root).parts) if folder.is_relative_to(root) else ""
