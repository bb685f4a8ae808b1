"""The folder that `simulate` writes. It lists its own files, so that nobody else's are ever replaced."""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from .files import atomic, read_json, write_json

MANIFEST = "simulated.json"
REMEDY = "Give --out a new or empty folder."


@contextmanager
def simulated_folder(out: Path) -> Iterator[Path]:
    """Yield an empty folder that replaces `out` if the block ends well. `out` may hold only simulated files."""
    out = out.resolve()
    if out == Path.cwd().resolve():
        raise InputError(out, "is the current folder, which cannot be replaced", REMEDY)
    _own_files(out)
    with atomic(out) as folder:
        folder.mkdir()
        yield folder
        checksums = {name: _checksum(folder / name) for name in _file_names(folder)}
        write_json(folder / MANIFEST, checksums)
        earlier = _own_files(out)  # again, since a file may have been saved there in the meantime
        for name, _ in earlier.items() & checksums.items():
            shutil.copystat(out / name, folder / name)  # an unchanged file keeps its date, and later stages their cache


def _own_files(out: Path) -> dict[str, str]:
    """The checksum of each file in `out`, all of which must be as `simulate` left them."""
    if not out.exists():
        return {}
    if not out.is_dir():
        raise InputError(out, "is a file", REMEDY)
    listed = _read_manifest(out / MANIFEST)
    names = [name for name in _file_names(out) if not (listed and name == MANIFEST)]
    for name in names:
        if name not in listed or not (out / name).is_file() or listed[name] != _checksum(out / name):
            raise InputError(out, f"holds {name}, which simulate did not write or which was changed since", REMEDY)
    return {name: listed[name] for name in names}


def _read_manifest(path: Path) -> dict[str, str]:
    try:
        return dict(read_json(path))
    except (OSError, ValueError, TypeError):
        return {}


def _file_names(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def _checksum(path: Path) -> str:
    return f"{zlib.crc32(path.read_bytes()):08x}"
