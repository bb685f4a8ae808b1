"""The keys that say whether an artifact is current."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ..io.files import PARTIAL, remove


def digest(*values: Any) -> str:
    return hashlib.sha1(json.dumps(values, sort_keys=True, default=vars).encode()).hexdigest()[:12]


def file_state(path: Path | str) -> list[int] | None:
    """What changes when a file does, without reading it."""
    try:
        stat = Path(path).stat()
    except OSError:
        return None
    return [stat.st_size, stat.st_mtime_ns]


def prune(folder: Path, wanted: Iterable[str]) -> None:
    """Delete other versions of these files, which are named `what.key.ending`, and what a killed run left."""
    names = set(wanted)
    current = {(name.split(".")[0], name.split(".")[1]) for name in names}
    subjects = {what for what, _ in current}
    for path in folder.glob("*.*"):
        what, key, *_ = path.name.split(".")
        if PARTIAL in path.name or (what in subjects and (what, key) not in current):
            remove(path)


@cache
def code_digest(*modules: str) -> str:
    """A digest of these modules of the package, such as "pose.features", and of all that they import from it."""
    package = Path(__file__).parents[1]
    waiting = [package.joinpath(*module.split(".")).with_suffix(".py") for module in modules]
    sources: dict[Path, str] = {}
    while waiting:
        if (path := waiting.pop()) in sources or not path.is_file():
            continue
        sources[path] = path.read_text(encoding="utf-8")
        for dots, module, names in re.findall(r"from (\.+)([\w.]*) import (.*)", sources[path]):
            origin = path.parents[len(dots) - 1].joinpath(*module.split("."))
            waiting += [origin.with_suffix(".py"), *(origin / f"{name}.py" for name in re.findall(r"\w+", names))]
    return digest([sources[path] for path in sorted(sources)])
