"""Pose, landmarks and lists of recordings as Python holds them, turned into what `import` makes of files."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..console import warn
from ..data.declarations import Declarations
from ..data.tracks import DEFAULT_MIN_LIKELIHOOD, Tracks, joined, with_missing_as_nan, without_parts
from ..data.video import Landmark
from ..errors import InputError
from ..io.animals_in_names import with_animals_apart
from ..io.declarations import checked_declarations
from ..io.formats import read_pose
from ..io.landmarks import landmarks_of
from ..io.tables import cell_text, one_form, write_table
from ..io.tracking import read_tracking
from ..pose.quality import with_namesakes_joined
from .animals import true_tracks
from .landmarks import by_name, tracked_landmarks, with_fixed_points_apart
from .table import COLUMNS, Row, rows_of

Pose: TypeAlias = str | Path | pd.DataFrame | ArrayLike
Landmarks = Mapping[str, ArrayLike]  # each is (x, y), (x, y, radius) or the corners of a zone, in pixels

LEVELS = ["animal", "body_part", "coordinate"]
RECORDINGS = Path("recordings")  # stands for a table in the current folder


def require_type(name: str, value: object, kinds: Any, wanted: str) -> None:
    if not isinstance(value, kinds):
        raise InputError(name, f"cannot be {value!r:.60}", f"Give {wanted}.")


def as_path(name: str, value: Any) -> Path:
    require_type(name, value, str | os.PathLike, "a path")
    return Path(value)


def as_names(name: str, values: Any) -> list[str]:
    if isinstance(values, str) or not np.iterable(values):
        raise InputError(name, f"cannot be {values!r:.60}", "Give a list of names.")
    return [str(value) for value in values]


def _as_numbers(name: str, values: ArrayLike, dtype: type) -> np.ndarray:
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(name, f"is not an array of numbers ({error})", "Give coordinates in pixels.") from error


def pose_table(path: Path) -> pd.DataFrame:
    """A row a frame and a column for each of `LEVELS`. The file's fixed points are in `attrs["landmarks"]`."""
    tracks = _read(path)
    values, coordinates = tracks.xy, ["x", "y"]
    if tracks.likelihood is not None:
        values, coordinates = np.concatenate([values, tracks.likelihood[..., None]], axis=3), ["x", "y", "likelihood"]
    animals = [name or f"mouse{number}" for number, name in enumerate(tracks.animals, 1)]
    positions = np.indices(values.shape[1:]).reshape(len(LEVELS), -1)  # in the file's order, yet sorted for pandas
    columns = pd.MultiIndex([animals, tracks.parts, coordinates], positions, names=LEVELS)
    table = pd.DataFrame(values.reshape(len(values), -1), columns=columns).rename_axis("frame")
    table.attrs["landmarks"] = {one.name: one.points[0] for one in tracked_landmarks(path, tracks, ())}
    return table


def open_pose(
    pose: Pose,
    body_parts: Sequence[str] | None,
    animals: Sequence[str] | None,
    landmarks: Landmarks | None,
    declarations: Declarations,
) -> tuple[Tracks, list[Landmark], Path]:
    """The animals' tracks and the landmarks as `import` would keep them, and the name to give in messages."""
    source = Path("pose")
    require_type("landmarks", landmarks, Mapping | None, 'a dictionary, such as {"cup": (120, 80)}')
    if body_parts is not None:
        body_parts = as_names("body_parts", body_parts)
    if animals is not None:
        animals = as_names("animals", animals)
        if not animals or len(set(animals)) < len(animals):
            raise InputError("animals", f"cannot be {animals}", "Name each animal once.")
    if isinstance(pose, str | Path):
        source = Path(pose)
        tracks = _read(source)
    elif isinstance(pose, pd.DataFrame):
        tracks = _from_table(pose)
    else:
        tracks = _from_array(pose, body_parts, animals)
        animals = tracks.animals
    for remark in tracks.remarks:
        warn(f"{source}: {remark}.")
    tracks = without_parts(tracks, declarations.ignored_body_parts)
    if animals != tracks.animals:
        tracks = _chosen_animals(tracks, animals, declarations.min_likelihood or DEFAULT_MIN_LIKELIHOOD, source)
    tracks = with_fixed_points_apart(tracks, declarations.body_parts.values())
    found = tracked_landmarks(source, tracks, declarations.ignored_body_parts)
    return tracks, by_name(found + landmarks_of(_landmark_table(landmarks or {}), Path("landmarks"))), source


def as_rows(recordings: pd.DataFrame | Iterable[Mapping[str, Any]], scratch: Path) -> list[Row]:
    """The rows of `import`'s table. Labels and landmarks that a cell holds are written to files in `scratch`."""
    require_type("recordings", recordings, Iterable, "a path, a DataFrame or a list of dictionaries")
    records = recordings.to_dict("records") if isinstance(recordings, pd.DataFrame) else recordings
    rows, held = [], {}
    for number, given in enumerate(records, 1):
        require_type("recordings", given, Mapping | pd.Series, "a dictionary for each recording")
        record = dict(given)
        if isinstance(record.get("pose"), pd.DataFrame):
            if pd.isna(record.get("name")) or not record["name"]:
                raise InputError(RECORDINGS, f"recording {number} has a table as its pose, but no name", "Name it.")
            stand_in = f"the pose of recording {number}"
            held[stand_in] = _from_table(record["pose"])
            record["pose"] = stand_in
        if isinstance(record.get("landmarks"), Mapping):
            record["landmarks"] = _landmark_table(record["landmarks"])
        rows.append({name: _cell(cell, scratch / f"{name} of recording {number}.csv") for name, cell in record.items()})
    text = pd.DataFrame(rows, dtype=object).to_csv(index=False, lineterminator="\n")
    return rows_of(COLUMNS.parse(one_form(text), RECORDINGS), RECORDINGS, held)


def _cell(value: Any, file: Path) -> Any:
    """As it would be typed. pandas makes 41.0 of the id 41 if another recording has none."""
    if isinstance(value, pd.DataFrame):
        write_table(value, file)
        return file
    if isinstance(value, list | tuple | set):
        return ";".join(map(str, value))
    return None if pd.isna(value) is True else cell_text(value)


def as_declarations(values: Mapping[str, Any]) -> Declarations:
    """Checked as those of a dataset.toml are. Going through JSON makes a list of any tuple or set."""
    require_type("declarations", values, Mapping, "a dictionary with the keys of dataset.toml")
    given = {key: value for key, value in values.items() if value is not None}
    return checked_declarations(json.loads(json.dumps(given, default=list)), Path("declarations"))


def _read(path: Path) -> Tracks:
    return with_namesakes_joined(read_tracking(path) if path.suffix == ".parquet" else read_pose(path), path)


def _from_array(pose: ArrayLike, body_parts: Sequence[str] | None, animals: Sequence[str] | None) -> Tracks:
    xy = _as_numbers("pose", pose, np.float32)
    names = list(animals or [""] * (xy.shape[1] if xy.ndim == 4 else 0))
    if body_parts is None or xy.shape[1:] != (len(names), len(body_parts), 2) or not xy.size:
        remedy = "Give [frames, animals, parts, 2], with a name for each part in body_parts."
        raise InputError("pose", f"has the shape {xy.shape}, and body_parts is {body_parts}", remedy)
    return Tracks(with_missing_as_nan(xy), names, list(body_parts))


def _from_table(table: pd.DataFrame) -> Tracks:
    """Rows keep their frame numbers, so one that was dropped is a gap and does not move the later ones."""
    frames = table.index
    is_numbered = pd.api.types.is_integer_dtype(frames) and frames.is_unique and (frames >= 0).all()
    if table.empty or not is_numbered or table.columns.nlevels != len(LEVELS) or not table.columns.is_unique:
        remedy = f"Give a row for each frame number, and columns with the levels {', '.join(LEVELS)}."
        raise InputError("pose", "is not a table like those of read_pose", remedy)
    animals, parts = list(table.columns.unique(0)), list(table.columns.unique(1))
    columns = pd.MultiIndex.from_product([animals, parts, ["x", "y", "likelihood"]])
    values = table.reindex(range(frames.max() + 1), columns=columns).to_numpy(np.float32)
    values = values.reshape(-1, len(animals), len(parts), 3)
    landmarks = {name: np.array([place], float) for name, place in table.attrs.get("landmarks", {}).items()}
    if any(place.shape != (1, 2) for place in landmarks.values()):
        raise InputError("pose", "has a landmark in attrs that is not (x, y)", "Give circles and zones in `landmarks`.")
    tracks = Tracks(with_missing_as_nan(values), list(map(str, animals)), list(map(str, parts)), values[..., 2].copy())
    return with_animals_apart(replace(tracks, landmarks=landmarks))


def _chosen_animals(tracks: Tracks, animals: Sequence[str] | None, cutoff: float, source: Path) -> Tracks:
    remedy = f"Name the tracks to use, as in animals={tracks.animals[:2]}; import_recordings can also join fragments."
    if animals is None:
        animals = [tracks.animals[track] for track in true_tracks(tracks, cutoff, source, remedy)]
    if absent := [name for name in animals if name not in tracks.animals]:
        raise InputError(source, f"has no track {absent[0]!r}", remedy)
    return joined(tracks, [[tracks.animals.index(name)] for name in animals], list(animals))


def _landmark_table(landmarks: Landmarks) -> pd.DataFrame:
    rows = []
    for name, place in landmarks.items():
        points = np.atleast_2d(_as_numbers("landmarks", place, float))
        if points.ndim != 2 or points.shape[1] not in (2, 3):
            remedy = "Give (x, y), (x, y, radius), or a list of a zone's corners."
            raise InputError("landmarks", f"{name!r} is {place!r}", remedy)
        rows += [(name, *map(str, point), "0")[:4] for point in points.tolist()]
    return pd.DataFrame(rows, range(1, len(rows) + 1), ["name", "x", "y", "radius"], dtype=str)
