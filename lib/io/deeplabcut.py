"""DeepLabCut output as CSV or .h5, and the tables that follow it: Lightning Pose's and SimBA's."""

import io
import pickle
import re
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..data.tracks import Tracks, as_landmark, with_missing_as_nan
from ..errors import InputError
from .pose_files import EXPORT_AGAIN, empty_points, frame_numbers, names, read_array, read_columns
from .tables import DELIMITERS, MAX_TITLE_ROWS, Columns, plain, split_line

COORDS = ("x", "y", "likelihood")
CSV_COLUMNS = Columns(("coords", "x", "y"), COORDS)  # of the header's last row
TRAINING_IMAGES = (
    "holds the points of training images, not the frames of a video",
    "Give the tracker's output for a video: in DeepLabCut, that of `analyze_videos`.",
)
_IMAGE = re.compile(r"(?i)\.(png|jpe?g|tiff?|bmp)\b")
_SIMBA_COLUMN = re.compile(r"(?i)(.+)[_ ](x|y|p|likelihood)")
_FRAME_COLUMNS = ("", "frame", "frames", "index", "unnamed:0", "scorer", "coords")
OWN_KEYS = ["df_with_missing", "tracks"]  # of analysis and filtering; of tracklet stitching
LANDMARKS = "single"  # the individual under which unique body parts are kept
ColumnLabel = tuple[str, str, str]  # individual ("" in a single-animal project), body part, coordinate
# Frame numbers, column labels in order, and pandas' blocks of one type each: their labels and [frames, columns].
Layout = tuple[np.ndarray, list[tuple], list[tuple[list[tuple], np.ndarray]]]


def read_deeplabcut_csv(path: Path, beginning: str) -> Tracks:
    last_line, delimiter, coords = CSV_COLUMNS.find_header(beginning)
    first = coords.index("coords")
    *above, _, first_row = (beginning + "\n").split("\n")[: last_line + 2]
    if _IMAGE.search(first_row):
        raise InputError(path, *TRAINING_IMAGES)
    rows = [split_line(line, delimiter) for line in above]
    levels = {plain(row[first]): row + [""] * len(coords) for row in rows if len(row) > first}
    if "bodyparts" not in levels:
        raise InputError(path, "has no header row `bodyparts`", EXPORT_AGAIN)
    individuals = levels.get("individuals", [""] * len(coords))
    # Lightning Pose adds columns of its own to each point.
    used = [index for index, coord in enumerate(coords) if coord.casefold() in (*COORDS, "z")]
    values = read_columns(path, last_line + 1, delimiter, len(coords), [first, *used])
    columns = [(individuals[index], levels["bodyparts"][index], coords[index]) for index in used]
    scorer = levels["scorer"][used[0]] if "scorer" in levels else ""
    return _tracks(values[first], columns, [values[index] for index in used], scorer, path)


def simba_header(beginning: str) -> tuple[int, str, list[str], dict[int, ColumnLabel]] | None:
    """The header's line, delimiter and cells, and the columns of points: `Nose_1_x`, `Nose_1_y` and `Nose_1_p`."""
    for number, line in enumerate(beginning.split("\n")[:MAX_TITLE_ROWS]):
        delimiter = max(DELIMITERS, key=line.count)
        cells = split_line(line, delimiter)
        columns = _simba_points(cells)
        if {coord for _, _, coord in columns.values()} == set(COORDS):
            return number, delimiter, cells, columns
    return None


def _simba_points(cells: list[str]) -> dict[int, ColumnLabel]:
    """Features that SimBA has added may end in x or y too, but have no likelihood."""
    found = {}
    for index, cell in enumerate(cells):
        if match := _SIMBA_COLUMN.fullmatch(cell):
            found[index] = match[1], match[2].lower().replace("p", "likelihood")
    parts = {part.casefold(): part for part, coord in found.values() if coord == "likelihood"}
    return {i: ("", parts[part.casefold()], coord) for i, (part, coord) in found.items() if part.casefold() in parts}


def read_simba(path: Path, beginning: str) -> Tracks:
    header = simba_header(beginning)
    assert header
    line, delimiter, cells, columns = header
    numbered = [index for index in range(len(cells)) if plain(cells[index]) in _FRAME_COLUMNS]
    if not numbered:
        cause = "is a SimBA table without its first column, the frame numbers"
        raise InputError(path, cause, "Give the table as SimBA wrote it, or add a first column `frame`, from 0.")
    frame = min(numbered, key=lambda index: (not cells[index], abs(index - min(columns))))  # named, or nearest
    values = read_columns(path, line + 1, delimiter, len(cells), [frame, *columns])
    return _tracks(values[frame], list(columns.values()), [values[index] for index in columns], "", path)


def pandas_tables(file: Any) -> list[str]:
    keys: list[str] = []
    file.visititems(lambda key, node: keys.append(key) if "pandas_type" in node.attrs else None)
    return keys


def read_deeplabcut_h5(path: Path, file: Any) -> Tracks:
    """Read either pandas layout with h5py, since `pandas.read_hdf` would run any code pickled in the file."""
    tables = pandas_tables(file)
    keys = [key for key in OWN_KEYS if key in tables][:1] or tables
    if len(keys) != 1:
        raise InputError(path, f"holds several tables ({', '.join(keys)})", "Save the pose in a file of its own.")
    group = file[keys[0]]
    if "axis1_nlevels" in group.attrs:
        raise InputError(path, *TRAINING_IMAGES)
    index, labels, blocks = _table_layout(group, path) if "table" in group else _fixed_layout(group, path)
    if index.dtype.kind not in "iuf":
        raise InputError(path, *TRAINING_IMAGES)
    columns = {
        label: column
        for own_labels, block in blocks
        for label, column in zip(own_labels, block.reshape(len(index), len(own_labels)).T)
    }
    used = [label for label in labels if _column(label)[2] in (*COORDS, "z")]
    scorer = names(used[0])[0]
    return _tracks(index, [_column(label) for label in used], [columns[label] for label in used], scorer, path)


class _PlainUnpickler(pickle.Unpickler):
    """Loads lists, tuples and strings, and nothing that could run code."""

    def find_class(self, module: str, name: str) -> NoReturn:
        raise ValueError(f"a column name is a Python object ({module}.{name})")


def _unpickled(attribute: bytes) -> Any:
    try:
        return _PlainUnpickler(io.BytesIO(attribute)).load()
    except (pickle.UnpicklingError, EOFError, MemoryError, OverflowError) as error:
        raise ValueError("its column names are damaged") from error


def _table_layout(group: Any, path: Path) -> Layout:
    rows, attributes = read_array(group["table"], path), group["table"].attrs
    blocks = [(_unpickled(attributes[f"{name}_kind"]), rows[name]) for name in _unpickled(group.attrs["values_cols"])]
    return rows["index"], _unpickled(group.attrs["non_index_axes"])[0][1], blocks


def _fixed_layout(group: Any, path: Path) -> Layout:
    def array(name: str) -> np.ndarray:
        return read_array(group[name], path)

    def labels(axis: str) -> list[tuple]:
        levels = range(group.attrs[f"{axis}_nlevels"])
        return list(zip(*(array(f"{axis}_level{level}")[array(f"{axis}_label{level}")] for level in levels)))

    blocks = [(labels(f"block{n}_items"), array(f"block{n}_values")) for n in range(group.attrs["nblocks"])]
    return array("axis1"), labels("axis0"), blocks


def _column(label: tuple) -> ColumnLabel:
    """From (scorer, [individual,] body part, coordinate)."""
    *upper, part, coord = names(label)
    return upper[1] if len(upper) > 1 else "", part, coord.casefold()


def _tracks(index: np.ndarray, columns: list[ColumnLabel], values: list[np.ndarray], scorer: str, path: Path) -> Tracks:
    frame = frame_numbers(index, path)
    if (repeated := np.bincount(frame) > 1).any():
        raise InputError(path, f"has frame {repeated.argmax()} twice", "Give one file for each video.")
    _require_whole_points(columns, path)
    animals = list(dict.fromkeys(animal for animal, _, _ in columns if animal != LANDMARKS))
    parts = list(dict.fromkeys(part for animal, part, _ in columns if animal != LANDMARKS))
    points = empty_points(int(frame.max()) + 1, len(animals), len(parts), path)
    landmarks = {part: np.full((len(points), 3), np.nan) for animal, part, _ in columns if animal == LANDMARKS}
    with np.errstate(over="ignore", invalid="ignore"):  # what float32 cannot hold becomes a missing point
        for (animal, part, coord), column in zip(columns, values):
            point = landmarks[part] if animal == LANDMARKS else points[:, animals.index(animal), parts.index(part)]
            point[frame, COORDS.index(coord)] = column
        landmarks = {name: as_landmark(with_missing_as_nan(point), point[:, 2]) for name, point in landmarks.items()}
    return Tracks(with_missing_as_nan(points), animals, parts, points[..., 2].copy(), landmarks, scorer)


def _require_whole_points(columns: list[ColumnLabel], path: Path) -> None:
    coords: dict[tuple[str, str], list[str]] = {}
    for animal, part, coord in columns:
        coords.setdefault((animal, part), []).append(coord)
    for (animal, part), found in coords.items():
        if not part or sorted(found) not in (["x", "y"], sorted(COORDS)):
            cause = f"the point {f'{animal} {part}'.strip()!r} has the columns {', '.join(found)[:60]}"
            remedy = "Each point needs x, y and likelihood: give DeepLabCut's 2D output unchanged."
            raise InputError(path, cause, remedy)
