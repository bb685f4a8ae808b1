"""DeepLabCut output as CSV or .h5: one animal, several, or several inside the part names."""

import io
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ..data.tracks import Tracks, with_missing_as_nan
from ..errors import InputError
from .animals_in_names import split_animals
from .pose_files import EXPORT_AGAIN, empty_points, frame_numbers, names, open_hdf5, read_array, read_columns
from .tables import BEGINNING, find_header, plain, read_text, split_line

COORDS = ("x", "y", "likelihood")
OWN_KEYS = ["df_with_missing", "tracks"]  # of analysis and filtering; of tracklet stitching
LANDMARKS = "single"  # the individual under which unique body parts are kept
Column = tuple[str, str, str]  # individual ("" in a single-animal project), body part, coordinate
# Frame numbers, column labels in order, and pandas' blocks of one type each: their labels and [frames, columns].
Layout = tuple[np.ndarray, list[tuple], list[tuple[list[tuple], np.ndarray]]]


@dataclass(frozen=True)
class TracksWithLandmarks(Tracks):
    landmarks: dict[str, np.ndarray] = field(default_factory=dict)  # points of no animal, each [frames, 2]


def is_deeplabcut_csv(beginning: str) -> bool:
    return {"coords", "x", "y"} <= set(find_header(beginning, ("coords", "x", "y"))[2])


def read_deeplabcut_csv(path: Path) -> Tracks:
    beginning = read_text(path, BEGINNING)
    last_line, delimiter, coords = find_header(beginning, ("coords", "x", "y"), COORDS)
    first = coords.index("coords")
    rows = [split_line(line, delimiter) for line in beginning.split("\n")[:last_line]]
    levels = {plain(row[first]): row + [""] * len(coords) for row in rows if len(row) > first}
    if "bodyparts" not in levels:
        raise InputError(path, "has no header row `bodyparts`", EXPORT_AGAIN)
    individuals = levels.get("individuals", [""] * len(coords))
    parts = {part for part, coord in zip(levels["bodyparts"], coords) if coord in COORDS}
    used = [index for index in range(len(coords)) if levels["bodyparts"][index] in parts]
    values = read_columns(path, last_line + 1, delimiter, len(coords), [first, *used])
    columns = [(individuals[index], levels["bodyparts"][index], coords[index]) for index in used]
    return _tracks(values[first], columns, [values[index] for index in used], path)


def is_deeplabcut_h5(file: Any) -> bool:
    return bool(_pandas_tables(file))


def _pandas_tables(file: Any) -> list[str]:
    keys: list[str] = []
    file.visititems(lambda key, node: keys.append(key) if "pandas_type" in node.attrs else None)
    return keys


def read_deeplabcut_h5(path: Path) -> Tracks:
    """Read either pandas layout with h5py, since `pandas.read_hdf` would run any code pickled in the file."""
    with open_hdf5(path) as file:
        keys = _pandas_tables(file)
        keys = [key for key in OWN_KEYS if key in keys][:1] or keys
        if len(keys) != 1:
            raise InputError(path, f"holds several tables ({', '.join(keys)})", "Save the pose in a file of its own.")
        group = file[keys[0]]
        index, labels, blocks = _table_layout(group, path) if "table" in group else _fixed_layout(group, path)
        if index.dtype.kind not in "iuf":
            raise InputError(path, "has rows that are not numbered frames", "Give the output of `analyze_videos`.")
        columns = {
            label: column
            for own_labels, block in blocks
            for label, column in zip(own_labels, block.reshape(len(index), len(own_labels)).T)
        }
        return _tracks(index, [_column(label) for label in labels], [columns[label] for label in labels], path)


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


def _column(label: tuple) -> Column:
    """From (scorer, [individual,] body part, coordinate)."""
    *upper, part, coord = names(label)
    return upper[1] if len(upper) > 1 else "", part, coord.casefold()


def _tracks(index: np.ndarray, columns: list[Column], values: list[np.ndarray], path: Path) -> Tracks:
    frame = frame_numbers(index, path)
    if (repeated := np.bincount(frame) > 1).any():
        raise InputError(path, f"has frame {repeated.argmax()} twice", "Give one file for each video.")
    _require_whole_points(columns, path)
    columns = _with_animals(columns)
    animals = list(dict.fromkeys(animal for animal, _, _ in columns if animal != LANDMARKS))
    parts = list(dict.fromkeys(part for animal, part, _ in columns if animal != LANDMARKS))
    points = empty_points(int(frame.max()) + 1, len(animals), len(parts), path)
    landmarks = {part: np.full((len(points), 3), np.nan) for animal, part, _ in columns if animal == LANDMARKS}
    with np.errstate(over="ignore", invalid="ignore"):  # what float32 cannot hold becomes a missing point
        for (animal, part, coord), column in zip(columns, values):
            point = landmarks[part] if animal == LANDMARKS else points[:, animals.index(animal), parts.index(part)]
            point[frame, COORDS.index(coord)] = column
        landmarks = {name: with_missing_as_nan(point) for name, point in landmarks.items()}
    return TracksWithLandmarks(with_missing_as_nan(points), animals, parts, points[..., 2].copy(), landmarks)


def _require_whole_points(columns: list[Column], path: Path) -> None:
    coords: dict[tuple[str, str], list[str]] = {}
    for animal, part, coord in columns:
        coords.setdefault((animal, part), []).append(coord)
    for (animal, part), found in coords.items():
        if not part or sorted(found) not in (["x", "y"], sorted(COORDS)):
            cause = f"the point {f'{animal} {part}'.strip()!r} has the columns {', '.join(found)[:60]}"
            raise InputError(
                path, cause, "Each point needs x, y and likelihood: give DeepLabCut's 2D output unchanged."
            )


def _with_animals(columns: list[Column]) -> list[Column]:
    """In a single-animal project, take animals out of the part names; what is left over is a landmark."""
    if any(animal for animal, _, _ in columns):
        return columns
    split = split_animals(list(dict.fromkeys(part for _, part, _ in columns)))
    return [(*split.get(part, (LANDMARKS, part)), coord) for _, part, coord in columns] if split else columns
