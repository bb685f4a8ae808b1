"""What the pose readers share: columns of numbers, HDF5 files, size limits and the signs of a missing point."""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..data.tracks import MAX_FRAMES, MAX_POINTS, Tracks
from ..errors import InputError

EXPORT_AGAIN = "The file seems damaged or cut short: copy or export it again."
REGROUPED = (
    "A spreadsheet seems to have taken the decimal points for thousands marks, and regrouped the digits. "
    "Use the tracker's own file (DeepLabCut's, say), not one that was saved again."
)
MAX_PIXELS = 30_000  # no video is this wide
MAX_EMPTY_FRAMES = 2_000_000  # before or between stored frames; more is a damaged frame number


def read_columns(
    path: Path, header_lines: int, delimiter: str, width: int, numeric: Collection[int], text: Collection[int] = ()
) -> dict[int, np.ndarray]:
    """The wanted columns under a header, by position, without empty rows. Numbers are float64, NaN where blank."""
    types = {str(column): pa.float64() if column in numeric else pa.string() for column in (*numeric, *text)}
    reading = pyarrow.csv.ReadOptions(
        column_names=[str(column) for column in range(width)], skip_rows=header_lines, use_threads=False
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter, invalid_row_handler=lambda row: "error" if row.text.strip(' \t,;"') else "skip"
    )
    errors = []
    for decimal_mark in ".," if delimiter != ";" else ",.":
        converting = pyarrow.csv.ConvertOptions(
            column_types=types, include_columns=list(types), decimal_point=decimal_mark
        )
        converting.null_values = [*converting.null_values, " ", "  "]
        try:
            with path.open("rb") as file:
                table = pyarrow.csv.read_csv(file, reading, parsing, converting)
        except pa.ArrowException as error:
            errors.append(error)
            continue
        columns = {int(name): table[name].to_numpy() for name in types}
        filled = np.any([~np.isnan(columns[column]) for column in numeric], axis=0)
        return {column: values[filled] for column, values in columns.items()}
    if grouped := re.search(r"'-?\d{1,3}([.,' ]\d{3}){2,}[.,\d]*'", " ".join(map(str, errors))):
        raise InputError(path, f"has numbers such as {grouped[0]}, which are not pixels", REGROUPED)
    raise InputError(path, f"has a row that is not {width} cells of numbers ({str(errors[0])[:160]})", EXPORT_AGAIN)


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Open an HDF5 file. A damaged one fails wherever it is first touched, so the whole block is guarded."""
    try:
        import h5py

        with h5py.File(path, "r") as file, np.errstate(over="ignore", invalid="ignore"):
            yield file
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(path, f"cannot be read as a pose file ({str(error)[:160]})", EXPORT_AGAIN) from error


def read_array(dataset: Any, path: Path) -> np.ndarray:
    """An HDF5 array, refused unread if its stated size is past the limit."""
    if math.prod(dataset.shape) * dataset.dtype.itemsize > 24 * MAX_POINTS:
        raise _too_large(dataset.shape, path)
    return np.asarray(dataset[()])


def names(values: Sequence[Any] | np.ndarray) -> list[str]:
    return [(name.decode() if isinstance(name, bytes) else str(name)).strip() for name in values]


def frame_numbers(values: np.ndarray, path: Path) -> np.ndarray:
    """Frame numbers as integers, once they are known to be whole, from 0 and within the limits."""
    if not len(values):
        raise InputError(path, "holds no frames", EXPORT_AGAIN)
    if (wrong := ~((values >= 0) & (values < MAX_FRAMES)) | (values != np.floor(values))).any():
        remedy = f"Frames are whole numbers from 0 to {MAX_FRAMES:,}: mend that row, or export the file again."
        raise InputError(path, f"data row {wrong.argmax() + 1} has the frame number {values[wrong][0]:.15g}", remedy)
    if values.max() > len(values) + MAX_EMPTY_FRAMES:
        raise InputError(path, f"has {len(values):,} rows but runs to frame {values.max():,.0f}", EXPORT_AGAIN)
    return values.astype(np.int64)


def empty_points(frames: int, animals: int, parts: int, path: Path) -> np.ndarray:
    """Float32 [frames, animals, parts, 3] of NaN, for x, y and likelihood."""
    if frames > MAX_FRAMES or frames * animals * parts > MAX_POINTS:
        raise _too_large((frames, animals, parts), path)
    if not frames * animals * parts:
        raise InputError(path, "holds no tracked points", "Track the video again, or copy the file again.")
    return np.full((frames, animals, parts, 3), np.nan, np.float32)


def require_pixels(tracks: Tracks, path: Path) -> None:
    """A tracker's rare wild point is cleaned away later; many cannot be the tracker's."""
    sizes = np.abs(tracks.xy[:: max(len(tracks.xy) // 1000, 1)])
    if (sizes > MAX_PIXELS).sum() > 0.05 * (sizes > 0).sum():
        raise InputError(path, f"has coordinates up to {np.nanmax(sizes):.3g}, which are not pixels", REGROUPED)


def _too_large(shape: Sequence[int], path: Path) -> InputError:
    size = " x ".join(map(str, shape))
    cause = f"holds {size} values, past the limit of {MAX_FRAMES:,} frames or {MAX_POINTS:,} points"
    return InputError(path, cause, "Split the recording, or join its tracks if they are broken into fragments.")
