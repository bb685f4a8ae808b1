"""The folder that `import` fills. It remembers which files are its own, and replaces them all or none."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from ..console import warn
from ..errors import InputError
from .files import PARTIAL, read_json, remove, write_json

RECORD = "imported.json"  # the files that import wrote, with their checksums
ELSEWHERE = "Give --out a new folder: import replaces only what it wrote itself."


@contextmanager
def replacing_import(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files take the place of the earlier import's if the block ends well."""
    scratch, is_new = out / f".import.{os.getpid()}{PARTIAL}", not out.exists()
    try:
        earlier = _read_record(out)
        _require_own(out, ["train.csv", "test.csv"], earlier)
        (scratch / "new").mkdir(parents=True)
        yield scratch / "new"
        _replace(out, scratch, earlier)
    except OSError as error:
        remedy = "Close its files in other programs, free some disk space or choose another place, and run again."
        raise InputError(out, f"cannot be written ({error.strerror})", remedy) from error
    finally:
        with suppress(OSError):
            remove(scratch)
            if is_new:
                out.rmdir()


def _read_record(out: Path) -> dict[str, str]:
    if not (out / RECORD).is_file():
        return {}
    try:
        record = dict(read_json(out / RECORD)["files"])
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(out / RECORD, "is not the record of an import", ELSEWHERE) from error
    return {name: digest for name, digest in record.items() if not Path(name).anchor and ".." not in Path(name).parts}


def _require_own(out: Path, names: list[str], earlier: dict[str, str]) -> None:
    for name in names:
        if name not in earlier and (out / name).exists():
            raise InputError(out / name, "is there already, and import did not write it", ELSEWHERE)


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _replace(out: Path, scratch: Path, earlier: dict[str, str]) -> None:
    new, old = scratch / "new", scratch / "old"
    written = {path.relative_to(new).as_posix(): _checksum(path) for path in sorted(new.rglob("*")) if path.is_file()}
    _require_own(out, list(written), earlier)
    present = {name: _checksum(out / name) for name in earlier if (out / name).is_file()}
    changed = [name for name, digest in present.items() if digest != written.get(name)]
    for name in changed:
        if present[name] != earlier[name]:
            _keep_copy(out / name)
    # Own both sets of files first, so that a run killed among the moves can simply be repeated.
    write_json(out / RECORD, {"files": written | earlier})
    arriving = [name for name, digest in written.items() if digest != present.get(name)]
    _move_all([*((out / name, old / name) for name in changed), *((new / name, out / name) for name in arriving)])
    write_json(out / RECORD, {"files": written})


def _keep_copy(path: Path) -> None:
    copies = (path.with_stem(f"{path.stem}.edited{number}") for number in count(1))
    copy = next(copy for copy in copies if not copy.exists())
    shutil.copyfile(path, copy)
    warn(f"{path} was edited after the last import, and is replaced. Your version is kept as {copy.name}.")


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move or none: on Windows, a table that is open in a spreadsheet cannot be moved."""
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.replace(source)
        raise
