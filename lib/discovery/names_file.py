"""`names.csv`, in which people name classes. Classes of one name merge, and a class without a name is dropped."""

from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from ..io.tables import plain, read_table, whole_numbers, write_table

FILE_NAME = "names.csv"
DROP = "drop"  # says the same as an empty cell


def _blank(mirror: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"class": np.arange(len(mirror)) + 1, "mirror": mirror + 1, "name": ""})


def write_blank_names(folder: Path, mirror: np.ndarray) -> None:
    write_table(_blank(mirror), folder / FILE_NAME)


def is_edited(folder: Path, mirror: np.ndarray) -> bool:
    """Whether the table holds anything but what `write_blank_names` wrote."""
    if not (folder / FILE_NAME).exists():
        return False
    table = read_table(folder / FILE_NAME, ["class", "name"])
    return table.to_dict("list") != _blank(mirror).astype(str).to_dict("list")


def read_names(folder: Path, classes: int) -> dict[int, str]:
    """The name of each class that has one. Names that differ only in case or spacing take the first spelling."""
    path = folder / FILE_NAME
    table = read_table(path, ["class", "name"])
    table = table[(table["class"] != "") | (table["name"] != "")]
    names: dict[int, str] = {}
    spellings = {"": "", DROP: ""}
    for line, number, name in zip(table.index, whole_numbers(table, "class", path).tolist(), table["name"]):
        if not 1 <= number <= classes:
            raise InputError(path, f"line {line}: there is no class {number}", f"Use the numbers 1 to {classes}.")
        if number in names:
            raise InputError(path, f"line {line}: class {number} is listed twice", "Keep one row for each class.")
        names[number] = spellings.setdefault(plain(name), " ".join(name.split()))
    return {number: name for number, name in sorted(names.items()) if name}
