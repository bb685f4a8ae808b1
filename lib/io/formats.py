"""The formats of labs' own files. A file is known by what it holds, not by its name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from ..data.labels import Labels
from ..data.tracks import Tracks
from ..errors import InputError
from . import bento, boris, bout_table, caltech, deeplabcut, sleap
from .pose_files import open_hdf5
from .tables import BEGINNING, read_text

HDF5_SIGNATURE = b"\x89HDF"
T = TypeVar("T")


@dataclass(frozen=True)
class Format(Generic[T]):
    name: str
    recognises: Callable[[Any], bool]  # given the open HDF5 file, or the beginning of the text
    read: Callable[[Path], T]
    is_hdf5: bool = False


POSE_FORMATS: list[Format[Tracks]] = [
    Format("DeepLabCut CSV", deeplabcut.is_deeplabcut_csv, deeplabcut.read_deeplabcut_csv),
    Format("SLEAP CSV", sleap.is_sleap_csv, sleap.read_sleap_csv),
    Format("SLEAP analysis .h5", sleap.is_sleap_analysis, sleap.read_sleap_analysis, is_hdf5=True),
    Format("SLEAP .slp", sleap.is_slp, sleap.read_slp, is_hdf5=True),
    Format("DeepLabCut .h5", deeplabcut.is_deeplabcut_h5, deeplabcut.read_deeplabcut_h5, is_hdf5=True),
]
LABEL_FORMATS: list[Format[list[Labels]]] = [
    Format("Bento .annot", bento.is_bento, bento.read_bento),
    Format("Caltech Annotator text", caltech.is_caltech, caltech.read_caltech),
    Format("BORIS events", boris.is_boris, boris.read_boris),
    Format("table of bouts", bout_table.is_bout_table, bout_table.read_bout_table),
]


def identify(path: Path, formats: list[Format[T]]) -> Format[T]:
    if _is_hdf5(path):
        with open_hdf5(path) as file:
            found = next((known for known in formats if known.is_hdf5 and known.recognises(file)), None)
    else:
        beginning = read_text(path, BEGINNING)
        found = next((known for known in formats if not known.is_hdf5 and known.recognises(beginning)), None)
    if found is None:
        remedy = f"Give one of these, with its header whole: {', '.join(known.name for known in formats)}."
        raise InputError(path, "is empty, cut short or in a format that cannot be used here", remedy)
    return found


def _is_hdf5(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(HDF5_SIGNATURE)) == HDF5_SIGNATURE
    except OSError as error:
        raise InputError(path, f"cannot be read ({error.strerror})", "Check the path.") from error


def read_pose(path: Path) -> Tracks:
    return identify(path, POSE_FORMATS).read(path)


def read_labels(path: Path) -> list[Labels]:
    """One `Labels` for each recording in the file."""
    return identify(path, LABEL_FORMATS).read(path)
