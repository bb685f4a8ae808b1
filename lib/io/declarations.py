"""`dataset.toml`: what a lab declares about its behaviours and body parts."""

import json
import tomllib
from dataclasses import asdict, fields
from itertools import combinations
from pathlib import Path
from typing import Any

from ..data.declarations import KINDS, Declarations
from ..data.skeleton import PARTS
from ..errors import InputError
from .files import atomic

FILE_NAME = "dataset.toml"


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(path, f"cannot be read ({error})", "Give a TOML file, saved as UTF-8.") from error


def read_declarations(folder: Path) -> Declarations:
    """Read `folder/dataset.toml`. Without one, nothing is declared."""
    path = folder / FILE_NAME
    values = read_toml(path) if path.exists() else {}
    known = [f.name for f in fields(Declarations)]
    for key, value in values.items():
        if key not in known:
            raise InputError(path, f"unknown key {key}", f"Use: {', '.join(known)}.")
        if key == "min_likelihood":
            sound, example = isinstance(value, int | float) and 0 <= value <= 1, "min_likelihood = 0.1"
        elif key == "body_parts":
            sound = isinstance(value, dict) and all(k in PARTS and isinstance(v, str) for k, v in value.items())
            example = f'[body_parts], last in the file, then lines like tail_base = "rump" (for {", ".join(PARTS)})'
        else:
            sound, example = isinstance(value, list) and all(isinstance(v, str) for v in value), f'{key} = ["name"]'
        if not sound:
            raise InputError(path, f"{key} cannot be {value!r}", f"Write it as: {example}")
    for first, second in combinations(KINDS, 2):
        if both := sorted(set(values.get(first, [])) & set(values.get(second, []))):
            raise InputError(path, f"{both[0]} is both {first} and {second}", "Keep it in one of the two lists.")
    return Declarations(**values)


def write_declarations(folder: Path, declarations: Declarations) -> None:
    def lines(values: dict[str, Any]) -> list[str]:  # JSON's strings, numbers and lists are also TOML's
        return [f"{key} = {json.dumps(v, ensure_ascii=False)}\n" for key, v in values.items() if v not in (None, [])]

    values = asdict(declarations)
    parts = lines(values.pop("body_parts"))
    with atomic(folder / FILE_NAME) as temporary:
        temporary.write_text("".join(lines(values) + (["\n[body_parts]\n", *parts] if parts else [])), encoding="utf-8")
