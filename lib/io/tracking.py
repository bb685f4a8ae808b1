"""The competition's two parquet formats: tracking (a row a point) and annotation (a row a bout)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ..data.tracks import MAX_FRAMES, MAX_POINTS, Tracks, with_missing_as_nan
from ..errors import InputError
from .files import atomic

TRACKING_COLUMNS = ("video_frame", "mouse_id", "bodypart", "x", "y")
BOUT_COLUMNS = ("agent_id", "target_id", "action", "start_frame", "stop_frame")
MAX_ANIMALS = 32
BLOCK_ROWS = 32_768  # put in place at a time: what fits the processor's cache
MIN_SPARSE_FRAMES = 1_000_000  # a longer file with hardly a point has a wrong frame number, and would fill the memory


def _read_parquet(path: Path, required: Sequence[str], optional: Sequence[str] = (), text: str = "") -> pa.Table:
    """The wanted columns, with the column `text` dictionary-encoded."""
    if not path.is_file():
        raise InputError(path, "no such file", "Put the file there, or remove the video's row.")
    try:
        with path.open("rb") as file:
            names = pq.read_schema(file).names
            if lacking := [column for column in required if column not in names]:
                raise InputError(path, f"no column {', '.join(lacking)}", f"It needs: {', '.join(required)}.")
            columns = [*required, *(column for column in optional if column in names)]
            return pq.ParquetFile(file, read_dictionary=[text]).read(columns, use_threads=False)
    except (pa.ArrowException, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error  # an OSError's own text repeats the path
        raise InputError(path, f"not a readable parquet file ({cause})", "Copy or export it again.") from error


def _numbers(table: pa.Table, column: str, path: Path, whole: bool) -> np.ndarray:
    """Whole numbers keep the file's type, which may be too narrow to calculate in."""
    values = table[column]
    try:
        if not whole:
            return values.cast(pa.float32(), safe=False).to_numpy()
        if values.null_count:
            raise InputError(path, f"{column} has empty cells", "Fill them, or remove those rows.")
        return (values if pa.types.is_integer(values.type) else values.cast(pa.int64())).to_numpy()
    except pa.ArrowException as error:
        kind = "whole numbers" if whole else "numbers"
        raise InputError(path, f"{column} does not hold {kind} ({error})", f"Write it as {kind}.") from error


def _require_range(values: np.ndarray, column: str, limit: int, path: Path) -> int:
    """Return the largest value."""
    low, high = int(values.min()), int(values.max())
    if low < 0 or high > limit:
        raise InputError(path, f"{column} runs from {low} to {high}", f"It must lie between 0 and {limit:,}.")
    return high


def read_tracking(path: Path) -> Tracks:
    """Animals are named by their `mouse_id`."""
    table = _read_parquet(path, TRACKING_COLUMNS, ["likelihood"], text="bodypart")
    if not len(table):
        raise InputError(path, "holds no points", "Track the video again, or remove its row.")
    frame, mouse = (_numbers(table, column, path, whole=True) for column in ("video_frame", "mouse_id"))
    frames = _require_range(frame, "video_frame", MAX_FRAMES, path) + 1
    if frames > MIN_SPARSE_FRAMES and len(table) < frames / 1000:
        cause = f"video_frame runs to {frames - 1:,}, but the file has only {len(table):,} points"
        raise InputError(path, cause, "Check that column: frames count from 0.")
    _require_range(mouse, "mouse_id", MAX_ANIMALS, path)
    if not pa.types.is_dictionary(table["bodypart"].type) or table["bodypart"].null_count:
        raise InputError(path, "bodypart does not hold a name in every row", "Write it as text.")
    bodypart = table["bodypart"].unify_dictionaries().combine_chunks()
    parts, part_rank = np.unique(np.array(bodypart.dictionary.to_pylist(), str), return_inverse=True)
    animals = np.sort(pc.unique(mouse).to_numpy()).astype(np.int64)
    shape = (frames, len(animals), len(parts))
    if np.prod(shape) > MAX_POINTS:
        raise InputError(path, f"frames x animals x parts is {shape}", f"Split it to under {MAX_POINTS:,} points.")
    animal_rank = animals.searchsorted(np.arange(MAX_ANIMALS + 1))
    part = bodypart.indices.to_numpy()
    x, y = (_numbers(table, column, path, whole=False) for column in "xy")
    xy = np.full((*shape, 1), complex(np.nan, np.nan), np.complex64)
    likelihood = None
    if "likelihood" in table.column_names:
        likelihood = np.full(shape, np.nan, np.float32)
        likelihoods = _numbers(table, "likelihood", path, whole=False)
    for start in range(0, len(table), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        slot = frame[rows].astype(np.int64) * len(animals) + animal_rank.take(mouse[rows].astype(np.int64))
        slot = slot * len(parts) + part_rank.take(part[rows])
        point = with_missing_as_nan(np.column_stack([x[rows], y[rows]]))
        xy.reshape(-1)[slot] = point.view(np.complex64)[:, 0]
        if likelihood is not None:
            likelihood.reshape(-1)[slot] = likelihoods[rows]
    return Tracks(xy.view(np.float32), [str(animal) for animal in animals], parts.tolist(), likelihood)


def write_tracking(path: Path, tracks: Tracks, keep_missing: bool = False, frame_type: type = np.int32) -> None:
    """Animals become mice 1, 2, ... in order. Missing points get no row, unless `keep_missing`.

    The last frame always has its rows, so that the file keeps the recording's length.
    """
    keep = np.ones(tracks.xy.shape[:3], bool) if keep_missing else ~np.isnan(tracks.xy[..., 0])
    if not keep[-1:].any():
        keep[-1:] = True
    frame, animal, part = np.nonzero(keep)
    columns = {
        "video_frame": frame.astype(frame_type),
        "mouse_id": (animal + 1).astype(np.int8),
        "bodypart": pa.DictionaryArray.from_arrays(part.astype(np.int32), tracks.parts),
        "x": tracks.xy[..., 0][keep],
        "y": tracks.xy[..., 1][keep],
    }
    if tracks.likelihood is not None:
        columns["likelihood"] = tracks.likelihood[keep]
    with atomic(path) as temporary, temporary.open("wb") as file:
        pq.write_table(pa.table(columns), file, use_dictionary=["mouse_id", "bodypart"], store_schema=False)


def read_annotation(path: Path) -> pd.DataFrame:
    """Bouts as the file has them, with `BOUT_COLUMNS`. Stop is exclusive; agent = target for an action on oneself."""
    table = _read_parquet(path, BOUT_COLUMNS, text="action")
    return pd.DataFrame(
        {
            column: np.array(table[column].to_pylist(), str)
            if column == "action"
            else _numbers(table, column, path, whole=True).astype(np.int64)
            for column in BOUT_COLUMNS
        }
    )


def write_annotation(path: Path, bouts: pd.DataFrame) -> None:
    types = {column: str if column == "action" else "int32" for column in BOUT_COLUMNS}
    with atomic(path) as temporary:
        bouts[list(BOUT_COLUMNS)].astype(types).to_parquet(temporary, index=False)
