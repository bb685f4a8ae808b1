"""Atomic writes: a killed run or a full disk leaves the old file, never half of a new one."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..errors import InputError, file_remedy

PARTIAL = ".partial"
MIN_MAPPED_BYTES = 200_000  # a smaller file is quicker to read


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a folder, which replaces `path` if the block ends well."""
    path = path.absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{os.getpid()}{PARTIAL}{path.suffix}")
    replaced = temporary.with_name(temporary.name + ".old")
    try:
        yield temporary
        if temporary.is_dir() and path.is_dir():
            path.replace(replaced)
        temporary.replace(path)
    except OSError as error:
        if error.filename and PARTIAL not in str(error.filename):
            raise
        cause = f"cannot be written ({error.strerror or error})"
        raise InputError(path, cause, file_remedy(error)) from error
    finally:
        remove(temporary)
        remove(replaced)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").hexdigest()


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, ensure_ascii=False, default=vars), encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(path, f"is damaged ({error})", "Restore it, or delete it and run the stages again.") from error


def read_cached(path: Path) -> dict[str, Any]:
    """A JSON object that can be made again: empty if the file is missing or damaged."""
    try:
        stored = read_json(path)
    except (OSError, InputError):
        return {}
    return stored if isinstance(stored, dict) else {}


def write_array(path: Path, array: np.ndarray) -> None:
    write_stretches(path, array.shape, array.dtype, [array])


def write_stretches(path: Path, shape: tuple[int, ...], dtype: DTypeLike, stretches: Iterable[np.ndarray]) -> None:
    """Write a .npy file whose rows come a stretch at a time. Not through a map, where a full disk would be a crash."""
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": np.dtype(dtype).str, "fortran_order": False, "shape": shape}
        )
        for stretch in stretches:
            file.write(np.ascontiguousarray(stretch, dtype).data)


def map_array(path: Path) -> np.ndarray:
    """A .npy file as a read-only array."""
    try:
        array = np.asarray(np.load(path, mmap_mode="r" if path.stat().st_size >= MIN_MAPPED_BYTES else None))
        array.flags.writeable = False
        return array
    except (ValueError, EOFError) as error:
        raise InputError(path, f"is damaged ({error})", "Delete it, and run the stages again.") from error


class MappedArrays:
    """A list of .npy files that maps each on demand, since a process may not hold thousands of files open."""

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self._map = lru_cache(maxsize=100)(map_array)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> np.ndarray:
        return self._map(self.paths[index])
