"""Probabilities as parquet, a row for each frame of a pair's action: what models exchange to be blended."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from ..data.video import PairAction
from ..errors import InputError
from .files import atomic

COLUMNS = ["video_id", "agent_id", "target_id", "action", "video_frame", "probability"]
TYPES = [pa.int64(), pa.int16(), pa.int16(), pa.dictionary(pa.int32(), pa.string()), pa.int32(), pa.float32()]
SCHEMA = pa.schema(zip(COLUMNS, TYPES))
STEPS = 10_000  # probabilities have four decimals, so that a dictionary halves the file
FILE_NAMES = {"train": "held_out.parquet", "test": "test.parquet"}
FORM = f"It needs the columns {', '.join(COLUMNS)}, with mice as numbers and probabilities from 0 to 1."


@contextmanager
def probability_writer(path: Path) -> Iterator[Callable[[int, Sequence[PairAction], np.ndarray], None]]:
    """Yield `write(video_id, rows, probabilities [rows, frames])`. The file appears when the block ends well."""
    options = {"use_dictionary": [*COLUMNS[:4], "probability"], "write_statistics": COLUMNS[:1], "store_schema": False}
    options |= {"column_encoding": {"video_frame": "DELTA_BINARY_PACKED"}, "compression": "zstd"}
    with atomic(path) as temporary, temporary.open("wb") as file, pq.ParquetWriter(file, SCHEMA, **options) as writer:

        def write(video: int, rows: Sequence[PairAction], probabilities: np.ndarray) -> None:
            if probabilities.size:
                writer.write_table(_table(video, rows, probabilities))

        yield write


def _table(video: int, rows: Sequence[PairAction], probabilities: np.ndarray) -> pa.Table:
    frames = probabilities.shape[1]
    agents, targets = np.repeat(np.array([pair for pair, _ in rows], np.int16).T, frames, axis=1)
    names, codes = np.unique([action for _, action in rows], return_inverse=True)
    actions = pa.DictionaryArray.from_arrays(np.repeat(codes.astype(np.int32), frames), names.tolist())
    frame = np.tile(np.arange(frames, dtype=np.int32), len(rows))
    rounded = np.rint(probabilities.ravel() * np.float32(STEPS)) / np.float32(STEPS)
    return pa.table([np.full(len(frame), video), agents, targets, actions, frame, rounded], schema=SCHEMA)


def probability_files(path: Path, split: str) -> list[Path]:
    """A file, or a folder's files, for the videos of "train" or "test". One id may stand for a video of each."""
    files = sorted(path.glob("*.parquet")) if path.is_dir() else [path]
    if not files:
        raise InputError(path, "holds no parquet file of probabilities", "Give such a file, or a folder of them.")
    return [file for file in files if file.name == FILE_NAMES[split] or file.name not in FILE_NAMES.values()]


def video_ids(files: list[Path]) -> set[int]:
    ids: set[int] = set()
    for path in files:
        with _as_input_error(path):
            for batch in _open(path).to_batches(columns=["video_id"]):
                ids.update(pc.unique(batch["video_id"]).cast(pa.int64()).to_pylist())
    return ids


def read_probabilities(files: list[Path], video: int, rows: Sequence[PairAction], frames: int) -> np.ndarray:
    """float32 [rows, frames] of one video, NaN where no file has a value."""
    result = np.full((len(rows), frames), np.nan, np.float32)
    for path in files:
        with _as_input_error(path):
            table = _open(path).to_table(columns=COLUMNS[1:], filter=ds.field("video_id") == video)
            agents, targets, frame = (_whole(table[name]) for name in ("agent_id", "target_id", "video_frame"))
            actions = table["action"].cast(pa.string()).combine_chunks().dictionary_encode()
            values = table["probability"].cast(pa.float32(), safe=False).to_numpy()
        if (wrong := values[(values < 0) | (values > 1)]).size:
            raise InputError(path, f"video {video} has the probability {wrong[0]:g}", FORM)
        codes, names = actions.indices.fill_null(-1).to_numpy(), actions.dictionary.to_pylist()
        for row, ((agent, target), action) in zip(result, rows):
            if action in names:
                own = np.flatnonzero((codes == names.index(action)) & (agents == agent) & (targets == target))
                own = own[(frame[own] >= 0) & (frame[own] < frames)]
                row[frame[own]] = values[own]
    return result


def _whole(column: pa.ChunkedArray) -> np.ndarray:
    return column.cast(pa.int64()).fill_null(-1).to_numpy()


def _open(path: Path) -> ds.Dataset:
    dataset = ds.dataset(path, format="parquet")
    if missing := [name for name in COLUMNS if name not in dataset.schema.names]:
        raise InputError(path, f"has no column {', '.join(missing)}", FORM)
    return dataset


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(
            path, f"cannot be read as probabilities ({' '.join(str(error).split())[:200]})", FORM
        ) from error
