"""The folder that `export` fills. It lists the files that it wrote, and replaces or deletes no others."""

import os
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from ..io.files import PARTIAL, read_json, remove, write_json

RECORD = "exported.json"  # {"files": [[name, checksum], ...]}
REMEDY = "Rename or move it, or give --out a new folder."

Files = set[tuple[str, int]]


@contextmanager
def export_folder(out: Path, expected: Iterable[str]) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the last export's if the block ends well.

    The names in `expected` are checked at once, so that a refusal comes before the work.
    """
    earlier = _read_record(out / RECORD)
    _require_own(out, expected, earlier)
    scratch = out / f".export.{os.getpid()}{PARTIAL}"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        names = [path.relative_to(scratch).as_posix() for path in sorted(scratch.rglob("*")) if path.is_file()]
        written = {(name, _checksum(scratch / name)) for name in names}
        _require_own(out, names, earlier)
        write_json(out / RECORD, {"files": sorted(earlier | written)})  # so that a killed export can be repeated
        for name in names:
            (out / name).parent.mkdir(exist_ok=True)
            (scratch / name).replace(out / name)
        for name in {name for name, _ in earlier}.difference(names):
            if _is_own(out, name, earlier):
                (out / name).unlink()
        write_json(out / RECORD, {"files": sorted(written)})
    finally:
        remove(scratch)


def _read_record(path: Path) -> Files:
    if not path.exists():
        return set()
    try:
        listed = {(Path(name), int(checksum)) for name, checksum in read_json(path)["files"]}
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(path, "is not the record of an export", REMEDY) from error
    return {(name.as_posix(), checksum) for name, checksum in listed if not name.anchor and ".." not in name.parts}


def _require_own(out: Path, names: Iterable[str], earlier: Files) -> None:
    for name in names:
        if (out / name).exists() and not _is_own(out, name, earlier):
            raise InputError(out / name, "was not written by export, or was changed since", REMEDY)


def _is_own(out: Path, name: str, earlier: Files) -> bool:
    return (out / name).is_file() and (name, _checksum(out / name)) in earlier


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
