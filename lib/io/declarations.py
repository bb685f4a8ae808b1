"""`dataset.toml`: what a lab declares about its behaviours, body parts and rules."""

import json
import math
import tomllib
from dataclasses import asdict, fields
from itertools import combinations
from pathlib import Path
from typing import Any

from ..data.declarations import KINDS, PREFERENCE, RULE_LIMITS, Declarations, in_cm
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
    return checked_declarations(read_toml(path) if path.exists() else {}, path)


def checked_declarations(values: dict[str, Any], path: Path) -> Declarations:
    known = [f.name for f in fields(Declarations)]
    for key, value in values.items():
        if key not in known:
            raise InputError(path, f"unknown key {key}", f"Use: {', '.join(known)}. Limits go under [rules].")
        if key == "min_likelihood":
            sound, example = type(value) in (int, float) and 0 <= value <= 1, "min_likelihood = 0.1"
        elif key == "body_parts":
            sound = isinstance(value, dict) and all(k in PARTS and isinstance(v, str) for k, v in value.items())
            example = f'[body_parts], last in the file, then lines like tail_base = "rump" (for {", ".join(PARTS)})'
        elif key == "rules":
            sound, example = isinstance(value, dict), "[rules], last in the file, then lines like close_cm = 10"
        else:
            sound, example = _is_list_of_names(value), f'{key} = ["name"]'
        if not sound:
            raise InputError(path, f"{key} cannot be {value!r}", f"Write it as: {example}")
    for first, second in combinations(KINDS, 2):
        if both := sorted(set(values.get(first, [])) & set(values.get(second, []))):
            raise InputError(path, f"{both[0]} is both {first} and {second}", "Keep it in one of the two lists.")
    _check_rules(values.get("rules", {}), path)
    return Declarations(**values)


def _is_list_of_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(name, str) for name in value)


def _check_rules(rules: dict[str, Any], path: Path) -> None:
    for key, value in rules.items():
        if key == PREFERENCE:
            if not (_is_list_of_names(value) and len(value) == len(set(value)) == 2):
                raise InputError(path, f"{key} cannot be {value!r}", f'Write it as: {key} = ["novel", "familiar"]')
        elif in_cm(key) not in map(in_cm, RULE_LIMITS):
            remedy = f"Use: {', '.join([*RULE_LIMITS, PREFERENCE])}; cm may stand for body_lengths."
            raise InputError(path, f"unknown key {key} under [rules]", f"{remedy} Other keys go above [rules].")
        elif type(value) not in (int, float) or not 0 <= value < math.inf:
            raise InputError(path, f"{key} cannot be {value!r}", f"Write a number of 0 or more, as in: {key} = 1.5")
        elif in_cm(key) != key and in_cm(key) in rules:
            raise InputError(path, f"{key} and {in_cm(key)} are the same limit", "Keep one of the two.")


def write_declarations(folder: Path, declarations: Declarations) -> None:
    values = asdict(declarations)
    tables = {name: values.pop(name) for name in ("body_parts", "rules")}
    text = _lines(values)
    for name, table in tables.items():
        if table:
            text += f"\n[{name}]\n{_lines(table)}"
    with atomic(folder / FILE_NAME) as temporary:
        temporary.write_text(text, encoding="utf-8")


def _lines(values: dict[str, Any]) -> str:
    """JSON's strings, numbers and lists are also TOML's."""
    given = {key: value for key, value in values.items() if value not in (None, [])}
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in given.items())
