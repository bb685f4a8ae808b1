"""Atomic writes: a killed run or a full disk leaves the old file, never half of a new one."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError

PARTIAL = ".partial"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path for a file or a folder, which replaces `path` if the block ends well."""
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
        raise InputError(path, cause, "Free some disk space or choose another place, and run again.") from error
    finally:
        remove(temporary)
        remove(replaced)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1, ensure_ascii=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_array(path: Path, array: np.ndarray) -> None:
    with atomic(path) as temporary:
        np.save(temporary, array)


def map_array(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))
