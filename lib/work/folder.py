"""The work folder: the settings that it remembers, its lock, and the keys that say whether an artifact is current.

An artifact's name holds a digest of the settings, inputs and source code that made it. So it exists or it does not,
nothing is ever rewritten in place, and runs with different settings share whatever they have in common.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..config import Settings, make_settings
from ..errors import InputError
from ..io.files import atomic, read_json, write_json
from .keys import digest

DEFAULT_DATA = Path("data")
MARKER = "egogat.json"


def is_leader() -> bool:
    """Whether this is the process that writes. Under torchrun, only the first is."""
    return os.environ.get("RANK", "0") == "0"


@dataclass(frozen=True)
class WorkDir:
    root: Path
    data: Path
    settings: Settings

    def cache(self, name: str, *stages: str) -> Path:
        """The folder of one kind of cached array, under the present settings of these stages."""
        return self.root / name / digest(self.settings.of(*stages))

    def stale(self, what: str, script: str) -> InputError:
        return InputError(self.root, f"{what} missing or out of date", f"Run {script} --work {self.root} first.")


@contextmanager
def open_work(
    root: Path,
    data: Path | None = None,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    create: bool = False,
) -> Iterator[WorkDir]:
    """Lock the folder and merge these options into those it remembers. Another preset starts the changes afresh."""
    marker = root / MARKER
    if not marker.exists():
        if not create:
            raise InputError(root, "is not a work folder yet", f"Run 01_preprocess.py --data DIR --work {root} first.")
        _require_unused(root)
    make_settings(preset or "fast", changes if not marker.exists() else None)
    root.mkdir(parents=True, exist_ok=True)
    with _locked(root):
        before = read_json(marker) if marker.exists() else {"data": None, "preset": "fast", "changes": {}}
        kept = before["changes"] if preset in (None, before["preset"]) else {}
        if changes and changes.get("init"):
            changes = {**changes, "init": _keep_start(root, Path(changes["init"]))}
        options: dict[str, Any] = {
            "data": str((data or Path(before["data"] or DEFAULT_DATA)).resolve()),
            "preset": preset or before["preset"],
            "changes": kept | dict(changes or {}),
        }
        work = WorkDir(root, Path(options["data"]), make_settings(options["preset"], options["changes"]))
        if options != before and is_leader():
            write_json(marker, options)
        try:
            yield work
        except InputError as error:  # a refused command is forgotten, unless it only came too early for its settings
            if options != before and error.source != root and is_leader():
                write_json(marker, before)
            raise


def _keep_start(root: Path, model: Path) -> str:
    """Copy the model to fine-tune, named by its content: the original may change, as WORK/model itself soon will."""
    files = [model / "model.json", model / "dataset.toml", *sorted(model.glob("*.safetensors"))]
    if lacking := [path for path in files if not path.is_file()]:
        raise InputError(lacking[0], "no such file", "Give --init a whole model folder.")
    copy = root.resolve() / "start" / digest([hashlib.sha1(path.read_bytes()).hexdigest() for path in files])
    if not copy.exists() and is_leader():
        with atomic(copy) as temporary:
            temporary.mkdir()
            for path in files:
                shutil.copyfile(path, temporary / path.name)
    return str(copy)


def _require_unused(root: Path) -> None:
    for name in ("model", "runs", "trained", "pose", "features", "catalogue.json"):
        if (root / name).exists():
            raise InputError(root / name, "exists, but this is not a work folder of ours", "Give --work a new folder.")


@contextmanager
def _locked(root: Path) -> Iterator[None]:
    """The system releases the lock when its holder dies, however that happens."""
    lock = FileLock(root / ".lock", timeout=0)
    try:
        if is_leader():
            lock.acquire()
    except Timeout:
        raise InputError(root, "another command is using it", "Wait for that one, or use another --work.") from None
    try:
        yield
    finally:
        lock.release()
