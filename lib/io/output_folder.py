"""A folder that a command fills and people also keep files in. A record there says which files are the command's."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ..console import warn
from ..errors import InputError, file_remedy
from .files import PARTIAL, checksum, read_json, remove, write_json

ELSEWHERE = "Rename or move it, or give --out a new folder."

Files = set[tuple[str, str]]  # each as its path under the folder, and its checksum


@contextmanager
def output_folder(out: Path, command: str, expected: Iterable[str] = ()) -> Iterator[Path]:
    """Yield an empty folder. If the block ends well, its files replace those of the command's last run, all or none.

    Other files are left alone, and one that is in the way is an error: for the names in `expected`, before the work.
    A file that was edited is kept under another name. One that is the same again keeps its date, and so its caches.
    """
    if out.exists() and not out.is_dir():
        raise InputError(out, "is a file", "Give --out a folder.")
    record = out / f"written_by_{command}.json"
    with _scratch(out, command) as scratch:
        earlier = _read_record(record)
        _require_own(out, expected, earlier, command)
        new = scratch / "new"
        new.mkdir(parents=True)
        yield new
        written = _checksums(new, (path.relative_to(new).as_posix() for path in new.rglob("*")))
        _require_own(out, _names(written), earlier, command)
        try:
            _replace(record, scratch, earlier, written)
        except OSError as error:
            named = [Path(name) for name in (error.filename, error.filename2) if name and PARTIAL not in str(name)]
            raise InputError([*named, out][0], f"cannot be written ({error.strerror})", file_remedy(error)) from error


def adopt(out: Path, command: str, names: Iterable[str]) -> None:
    """Record these files as the command's, in a folder that has no record. A table counts as edited, so it is kept."""
    record = out / f"written_by_{command}.json"
    if not record.exists():
        _write_record(record, {(name, "" if name.endswith(".csv") else own) for name, own in _checksums(out, names)})


@contextmanager
def _scratch(out: Path, command: str) -> Iterator[Path]:
    """A place inside `out` for one run at a time, cleared of whatever a killed run left there."""
    is_new = not out.exists()
    scratch = out / f".{command}{PARTIAL}"
    scratch.mkdir(parents=True, exist_ok=True)
    lock = FileLock(scratch / "lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(out, f"another {command} is writing there", "Wait for that one to end.") from None
    try:
        remove(scratch / "run")
        yield scratch / "run"
    finally:
        with suppress(OSError):
            remove(scratch / "run")
        lock.release()
        with suppress(OSError):
            (scratch / "lock").unlink(missing_ok=True)
            scratch.rmdir()
            if is_new:
                out.rmdir()  # only if it is empty


def _read_record(path: Path) -> Files:
    if not path.exists():
        return set()
    try:
        listed = {(Path(name), str(state)) for name, state in read_json(path)["files"]}
    except (InputError, KeyError, TypeError, ValueError) as error:
        raise InputError(path, "is not a record of written files", "Restore it, or give --out a new folder.") from error
    return {(name.as_posix(), state) for name, state in listed if not name.anchor and ".." not in name.parts}


def _write_record(path: Path, files: Files) -> None:
    if files != _read_record(path):
        write_json(path, {"files": sorted(files)})


def _names(files: Files) -> list[str]:
    return sorted({name for name, _ in files})


def _checksums(folder: Path, names: Iterable[str]) -> Files:
    return {(name, checksum(folder / name)) for name in names if (folder / name).is_file()}


def _require_own(out: Path, names: Iterable[str], earlier: Files, command: str) -> None:
    own = set(_names(earlier))
    for name in names:
        if os.path.lexists(out / name) and not (name in own and (out / name).is_file()):
            raise InputError(out / name, f"is there already, and {command} did not write it", ELSEWHERE)


def _replace(record: Path, scratch: Path, earlier: Files, written: Files) -> None:
    out = record.parent
    present = _checksums(out, _names(earlier))
    leaving, arriving = _names(present - written), _names(written - present)
    edited = {name: _free_name(out / name) for name in _names(present - written - earlier)}
    moves = [(out / name, edited.get(name, scratch / "old" / name)) for name in leaving]
    moves += [(scratch / "new" / name, out / name) for name in arriving]
    _write_record(record, earlier | written)  # so that a run killed among the moves can simply be repeated
    try:
        _move_all(moves)
    except OSError:
        _write_record(record, earlier)
        raise
    _write_record(record, written)
    for folder in sorted({folder for name in leaving for folder in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):
            (out / folder).rmdir()  # only if it is empty
    for name, kept in edited.items():
        warn(f"{out / name} was edited after the last run. Your version is kept as {kept.name}.")


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.edited{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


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
