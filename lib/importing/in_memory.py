"""Pose, landmarks and lists of recordings as Python holds them, turned into what `import` makes of files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace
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
from ..io.declarations import read_declarations, write_declarations
from ..io.formats import read_pose
from ..io.landmarks import landmarks_of
from ..io.tables import write_table
from ..io.tracking import read_tracking
from ..pose import quality
from .landmarks import by_name, tracked_landmarks, with_fixed_points_apart
from .table import FILES, NO_EVENTS, Row, read_import_table

Pose: TypeAlias = str | Path | pd.DataFrame | ArrayLike
Landmarks = Mapping[str, ArrayLike]  # each is (x, y), (x, y, radius) or the corners of a zone, in pixels

LEVELS = ["animal", "body_part", "coordinate"]
RECORDINGS = Path("recordings")  # stands for a table in the current folder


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
    source, given = Path("pose"), dict(landmarks or {})
    if isinstance(pose, str | Path):
        source = Path(pose)
        tracks = _read(source)
    elif isinstance(pose, pd.DataFrame):
        tracks, given = _from_table(pose), pose.attrs.get("landmarks", {}) | given
    else:
        tracks = _from_array(pose, body_parts, animals)
        animals = tracks.animals
    tracks = without_parts(tracks, declarations.ignored_body_parts)
    if animals != tracks.animals:
        tracks = _chosen_animals(tracks, animals, declarations.min_likelihood or DEFAULT_MIN_LIKELIHOOD, source)
    tracks = with_fixed_points_apart(tracks, declarations.body_parts.values())
    found = tracked_landmarks(source, tracks, declarations.ignored_body_parts)
    return tracks, by_name(found + landmarks_of(_landmark_table(given), Path("landmarks"))), source


def as_rows(recordings: pd.DataFrame | Iterable[Mapping[str, Any]], scratch: Path) -> list[Row]:
    """The rows of `import`'s table. What a cell holds in place of a file's path is written to a file in `scratch`."""
    records = recordings.to_dict("records") if isinstance(recordings, pd.DataFrame) else list(recordings)
    cells = [
        _cells({str(column): cell for column, cell in record.items()}, scratch / str(number))
        for number, record in enumerate(records, 1)
    ]
    write_table(pd.DataFrame(cells, dtype=object), scratch / "recordings.csv")
    try:
        return [replace(row, table=RECORDINGS) for row in read_import_table(scratch / "recordings.csv")]
    except InputError as error:
        raise InputError(RECORDINGS, error.cause, error.remedy) from None


def as_declarations(values: Mapping[str, Any], scratch: Path) -> Declarations:
    """Checked as those of a dataset.toml are."""
    known = [field.name for field in fields(Declarations)]
    if unknown := [key for key in values if key not in known]:
        raise InputError("declarations", f"unknown key {unknown[0]}", f"Use: {', '.join(known)}.")
    write_declarations(scratch, Declarations(**values))
    try:
        return read_declarations(scratch)
    except InputError as error:
        raise InputError("declarations", error.cause, error.remedy) from None


def _read(path: Path) -> Tracks:
    return quality.with_namesakes_joined(read_tracking(path) if path.suffix == ".parquet" else read_pose(path), path)


def _from_array(pose: ArrayLike, body_parts: Sequence[str] | None, animals: Sequence[str] | None) -> Tracks:
    xy = np.asarray(pose)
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
    animals, parts, coordinates = (list(table.columns.unique(level)) for level in range(len(LEVELS)))
    columns = pd.MultiIndex.from_product([animals, parts, ["x", "y", "likelihood"]])
    values = table.reindex(range(frames.max() + 1), columns=columns).to_numpy(np.float32)
    values = values.reshape(-1, len(animals), len(parts), 3)
    likelihood = values[..., 2].copy() if "likelihood" in coordinates else None
    return Tracks(with_missing_as_nan(values), list(map(str, animals)), list(map(str, parts)), likelihood)


def _chosen_animals(tracks: Tracks, animals: Sequence[str] | None, cutoff: float, source: Path) -> Tracks:
    remedy = f"Name the tracks to use, as in animals={tracks.animals[:2]}; import_recordings can also join fragments."
    if animals is None:
        false = quality.false_tracks(tracks, cutoff)
        if cause := quality.fragmentation(quality.presence(tracks.xy), tracks.animals, false):
            raise InputError(source, cause, remedy)
        animals = [name for track, name in enumerate(tracks.animals) if track not in false]
        for track, reason in false.items():
            warn(f"{source}: the track {tracks.animals[track]!r} is left out, since it {reason}.")
    if absent := [name for name in animals if name not in tracks.animals]:
        raise InputError(source, f"has no track {absent[0]!r}", remedy)
    return joined(tracks, [[tracks.animals.index(name)] for name in animals], list(animals))


def _landmark_table(landmarks: Landmarks) -> pd.DataFrame:
    rows = []
    for name, place in landmarks.items():
        points = np.atleast_2d(np.asarray(place, float))
        if points.ndim != 2 or points.shape[1] not in (2, 3):
            remedy = "Give (x, y), (x, y, radius), or a list of a zone's corners."
            raise InputError("landmarks", f"{name!r} is {place!r}", remedy)
        rows += [(name, *map(str, point), "0")[:4] for point in points.tolist()]
    return pd.DataFrame(rows, range(1, len(rows) + 1), ["name", "x", "y", "radius"], dtype=str)


def _cells(record: dict[str, Any], folder: Path) -> dict[str, Any]:
    if isinstance(pose := record.get("pose"), pd.DataFrame):
        if not record.get("name"):
            raise InputError(RECORDINGS, f"recording {folder.name} has a table as its pose, but no name", "Name it.")
        record["pose"] = _write_pose(_from_table(pose), folder / "pose.csv")
        if pose.attrs.get("landmarks") and isinstance(record.get("landmarks", {}), Mapping):
            record["landmarks"] = pose.attrs["landmarks"] | dict(record.get("landmarks", {}))
    if isinstance(record.get("landmarks"), Mapping):
        record["landmarks"] = _landmark_table(record["landmarks"]) if record["landmarks"] else None
    for column, cell in record.items():
        if isinstance(cell, pd.DataFrame):
            record[column] = str(folder / f"{column}.csv")
            write_table(cell, folder / f"{column}.csv")
        elif isinstance(cell, list | tuple):
            record[column] = ";".join(map(str, cell))
        elif column in ("pose", *FILES) and isinstance(cell, str | Path) and cell not in ("", "NA", NO_EVENTS):
            record[column] = str(Path(cell).absolute())
    return record


def _write_pose(tracks: Tracks, path: Path) -> Path:
    """As DeepLabCut's CSV, which `import` reads."""
    likelihood = np.ones(tracks.xy.shape[:3]) if tracks.likelihood is None else tracks.likelihood
    values = np.concatenate([tracks.xy, likelihood[..., None]], axis=3, dtype=np.float32)
    columns = pd.MultiIndex.from_product(
        [["python"], tracks.animals, tracks.parts, ["x", "y", "likelihood"]],
        names=["scorer", "individuals", "bodyparts", "coords"],
    )
    path.parent.mkdir()
    pd.DataFrame(values.reshape(len(values), -1), columns=columns).to_csv(path)
    return path
