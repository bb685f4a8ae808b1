"""The work folder: the data set and settings that it remembers, and its lock.

An artifact's name holds a digest of the settings, inputs and source code that made it. So it exists or it does not,
nothing is ever rewritten in place, and runs with different settings share whatever they have in common. No digest
holds a path or a date, so the folder can be copied or moved.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..config import PRESETS, Settings, checked, make_settings
from ..console import say
from ..errors import InputError, command_line
from ..io.files import atomic, checksum, read_cached, read_json, write_json
from .keys import digest

DEFAULT_DATA = Path("data")
MARKER, CATALOGUE, CHECKSUMS = "egogat.json", "catalogue.json", "checksums.json"
OWN_FOLDERS = ("pose", "features", "pretrained", "start", "trained", "runs", "model", "probabilities", "review")


def is_leader() -> bool:
    """Whether this is the process that writes. Under torchrun, only the first is."""
    return os.environ.get("RANK", "0") == "0"


@dataclass(frozen=True)
class WorkDir:
    root: Path
    data: Path
    settings: Settings
    options: tuple[str, ...] = ()  # those with which this command changed the settings

    def cache(self, name: str, *stages: str) -> Path:
        """The folder of one kind of cached array, under the present settings of these stages."""
        return self.root / name / digest(self.settings.of(*stages))

    def stale(self, what: str, command: str) -> InputError:
        """The remedy repeats the options, since those of a failed command are not remembered."""
        remedy = f"First run: {command_line(command, '--work', self.root, *self.options)}"
        return InputError(self.root, f"{what} missing or out of date", remedy)


@dataclass(frozen=True)
class _Memory:
    """What egogat.json holds."""

    data: str | None
    preset: str
    changes: dict[str, Any]
    from_config: list[str] = field(default_factory=list)  # the keys of `changes` that the last --config gave
    relative_data: str | None = None  # the way from the work folder, which a copy of the whole project keeps

    def locate_data(self, root: Path) -> Path:
        if self.relative_data and (root.resolve() / self.relative_data / "train.csv").exists():
            return (root.resolve() / self.relative_data).resolve()
        return Path(self.data or DEFAULT_DATA).resolve()

    def with_data(self, root: Path, data: Path) -> "_Memory":
        relative = (
            Path(os.path.relpath(data, root.resolve())).as_posix() if data.drive == root.resolve().drive else None
        )
        return replace(self, data=str(data), relative_data=relative)

    def with_settings(self, preset: str | None, config: dict[str, Any] | None, changes: dict[str, Any]) -> "_Memory":
        """A preset starts afresh, and a file of settings takes the place of the last one."""
        kept = {} if preset else self.changes
        from_config = [key for key in self.from_config if key in kept]
        if config is not None:
            kept = {key: value for key, value in kept.items() if key not in from_config} | config
            from_config = list(config)
        from_config = [key for key in from_config if key not in changes]
        return replace(self, preset=preset or self.preset, changes=kept | changes, from_config=from_config)

    def work(self, root: Path, data: Path | None) -> WorkDir:
        settings = make_settings(self.preset, self.changes)
        if settings.init:
            settings = replace(settings, init=str(root.resolve() / "start" / Path(settings.init).name))
        return WorkDir(root, data.resolve() if data else self.locate_data(root), settings)


def read_work(root: Path, data: Path | None = None) -> WorkDir:
    """The folder as it stands, or as a new one would be, without taking its lock or changing it."""
    return _recall(root).work(root, data)


@contextmanager
def open_work(
    root: Path,
    data: Path | None = None,
    preset: str | None = None,
    changes: Mapping[str, Any] | None = None,
    create: bool = False,
    config: Path | None = None,
) -> Iterator[WorkDir]:
    """Lock the folder and merge these options into those it remembers. If the block fails, they are forgotten."""
    given, from_file = dict(changes or {}), read_config(config) if config else None
    options = ["--preset", preset] if preset else []
    options += ["--config", str(config)] if config else []
    options += [word for key, value in given.items() for word in ("--set", f"{key}={value}")]
    if not (root / MARKER).exists():
        if not create:
            remedy = f"First run: {command_line('preprocess', '--data', 'DIR', '--work', root)}"
            raise InputError(root, "is not a work folder yet", remedy)
        _require_unused(root)
        make_settings(preset or "fast", (from_file or {}) | given)
    root.mkdir(parents=True, exist_ok=True)
    with _locked(root):
        before = _recall(root)
        for source in (given, from_file or {}):
            if source.get("init"):
                source["init"] = _keep_start(root, Path(source["init"]))
        memory = before.with_settings(preset, from_file, given)
        work = replace(memory.work(root, data), options=tuple(options))
        memory = memory.with_data(root, work.data)
        if memory != before and is_leader():
            write_json(root / MARKER, memory)
        if not preset and is_leader():
            _show_remembered(memory, {*given, *(from_file or ())})
        try:
            yield work
        except Exception:
            if memory != before and is_leader():
                write_json(root / MARKER, before)
            raise


def read_config(path: Path) -> dict[str, Any]:
    """The settings in a TOML file. One in the table of a lab is named LAB.setting, as with --set."""
    from ..io.declarations import read_toml

    changes: dict[str, Any] = {}
    for key, value in read_toml(path).items():
        changes |= {f"{key}.{name}": own for name, own in value.items()} if isinstance(value, dict) else {key: value}
    return {key: checked(key, value) for key, value in changes.items()}


def _recall(root: Path) -> _Memory:
    if not (root / MARKER).exists():
        return _Memory(None, "fast", {})
    try:
        memory = _Memory(**read_json(root / MARKER))
        if memory.preset in PRESETS and isinstance(memory.changes, dict) and isinstance(memory.data, str | None):
            return memory
    except (InputError, TypeError):
        pass
    again = command_line("run", "--data", "DIR", "--work", root)
    remedy = f"Delete this file, which keeps the caches, and give your settings once more to: {again}"
    raise InputError(root / MARKER, "is damaged, so the data set and the settings are not known", remedy)


def _show_remembered(memory: _Memory, just_given: set[str]) -> None:
    preset = vars(make_settings(memory.preset))
    shown = [f"{k}={value}" for k, value in memory.changes.items() if k not in just_given and value != preset.get(k)]
    if shown:
        say(f"Remembered settings: {', '.join(shown)}. To drop them, give --preset {memory.preset}.")
    elif memory.preset != "fast":
        say(f"Remembered preset: {memory.preset}.")


def _keep_start(root: Path, model: Path) -> str:
    """Copy the model to fine-tune, named by its content: the original may change, as WORK/model itself soon will."""
    files = [model / "model.json", model / "dataset.toml", *sorted(model.glob("*.safetensors"))]
    if lacking := [path for path in files if not path.is_file()]:
        raise InputError(lacking[0], "no such file", "Give --init a whole model folder.")
    name = f"start/{digest([checksum(path) for path in files])}"
    if not (root / name).exists() and is_leader():
        with atomic(root / name) as temporary:
            temporary.mkdir()
            for path in files:
                shutil.copyfile(path, temporary / path.name)
    return name


def _require_unused(root: Path) -> None:
    if {"key", "inputs", "entries"} <= set(read_cached(root / CATALOGUE)):
        return  # ours, but for its marker
    for name in (*OWN_FOLDERS, CATALOGUE, CHECKSUMS, "submission.json"):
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
