"""The formats of labs' own files. A file is known by what it holds, not by its name."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..data.labels import Labels
from ..data.tracks import Tracks
from ..errors import InputError
from . import bento, boris, bout_table, deeplabcut, nwb, sleap
from .animals_in_names import with_animals_apart
from .pose_files import open_hdf5, require_pixels
from .tables import BEGINNING, first_bytes, read_sheets, read_text

HDF5_SIGNATURE = b"\x89HDF"


@dataclass(frozen=True)
class Format:
    name: str
    recognises: Callable[[Any], object]  # given the open HDF5 file, or the beginning of the text
    read: Callable[[Path, Any], Any]  # pose: given the same, gives Tracks. Labels: given all text, a list of Labels
    is_hdf5: bool = False


POSE_FORMATS = [
    Format("DeepLabCut CSV", deeplabcut.CSV_COLUMNS.are_in, deeplabcut.read_deeplabcut_csv),
    Format("SLEAP CSV", sleap.is_sleap_csv, sleap.read_sleap_csv),
    Format("SimBA table", deeplabcut.simba_header, deeplabcut.read_simba),
    Format("SLEAP analysis .h5", sleap.is_sleap_analysis, sleap.read_sleap_analysis, is_hdf5=True),
    Format("SLEAP .slp", sleap.is_slp, sleap.read_slp, is_hdf5=True),
    Format("NWB pose", nwb.is_nwb, nwb.read_nwb, is_hdf5=True),
    Format("DeepLabCut .h5", deeplabcut.pandas_tables, deeplabcut.read_deeplabcut_h5, is_hdf5=True),
]
LABEL_FORMATS = [
    Format("BORIS project", boris.is_boris_project, boris.read_boris_project),
    Format("Bento .annot", bento.is_bento, bento.read_bento),
    Format("Caltech Annotator text", bento.is_caltech, bento.read_caltech),
    Format("BORIS events", boris.is_boris, boris.read_boris),
    Format("table of bouts", bout_table.COLUMNS.are_in, bout_table.read_bout_table),
]

# Files that people give by mistake: how each begins, what it is, and what to give instead.
TRACKERS_OWN = "Give the tracker's .csv, .h5 or .slp file of the video."
OTHER_BINARIES = [
    (rb"\xd0\xcf\x11\xe0", "a workbook in Excel's old .xls format", "Save it as .xlsx or CSV UTF-8."),
    (rb"\x80[\x02-\x05]", "a Python pickle, which could run code when opened", TRACKERS_OWN),
    (rb"....ftyp|RIFF....AVI|\x1aE\xdf\xa3", "a video", "Track it first, with DeepLabCut or SLEAP."),
    (rb"\x1f\x8b", "compressed with gzip", "Unpack it."),
    (rb"MATLAB|\x93NUMPY", "a MATLAB or NumPy array file", TRACKERS_OWN),
    (rb"PAR1", "a parquet file", TRACKERS_OWN),
]
OTHER_TEXTS = [
    (
        r"(?i)\W*(time|frame)\b.*\n(?:[\d.,]+(?:[,;\t][01])+(?:\n|$)){2}",
        "a binary table, with a column of 0 and 1 for each behaviour",
        "In BORIS, export the aggregated events instead, or give the .boris project.",
    ),
    (r"(?i)(?=.*\bpose\b).*\bfps\b", "a table of recordings", "Give it to `import`, and `check` the folder it writes."),
    (
        r"(?i)\W*number of header lines",
        "an export of EthoVision, which has no skeleton",
        "Track the video with DeepLabCut or SLEAP, and give its scoring as a table of bouts.",
    ),
]


def identify(path: Path, expected: list[Format] | None = None) -> Format:
    """The file's format, which must be one of `expected` if those are given."""
    formats = sorted([*POSE_FORMATS, *LABEL_FORMATS], key=lambda known: known not in (expected or ()))
    signature = first_bytes(path)
    for pattern, what, remedy in OTHER_BINARIES:
        if re.match(pattern, signature, re.DOTALL):
            raise InputError(path, f"is {what}", remedy)
    if signature.startswith(HDF5_SIGNATURE):
        with open_hdf5(path) as file:
            found = next((known for known in formats if known.is_hdf5 and known.recognises(file)), None)
    else:
        found = _text_format(path, formats)
    listed = ", ".join(known.name for known in expected or formats)
    if found is None:
        remedy = f"Give one of these, with its header whole: {listed}."
        raise InputError(path, "is empty, cut short or in a format that cannot be used here", remedy)
    if expected and found not in expected:
        kinds = ("pose", "labels") if found in POSE_FORMATS else ("labels", "pose")
        cause = f"holds {kinds[0]} ({found.name}), but is given as {kinds[1]}"
        raise InputError(path, cause, f"Give one of these: {listed}.")
    return found


def _text_format(path: Path, formats: list[Format]) -> Format | None:
    sheets = read_sheets(path, BEGINNING)
    for known in formats:
        if not known.is_hdf5 and any(known.recognises(text[:BEGINNING]) for text in sheets.values()):
            if known in POSE_FORMATS and "" not in sheets:
                raise InputError(path, f"is an Excel workbook of pose ({known.name})", TRACKERS_OWN)
            return known
    for pattern, what, remedy in OTHER_TEXTS:
        if any(re.match(pattern, text) for text in sheets.values()):
            raise InputError(path, f"is {what}", remedy)
    return None


def read_pose(path: Path) -> Tracks:
    known = identify(path, POSE_FORMATS)
    with open_hdf5(path) if known.is_hdf5 else nullcontext(read_text(path, BEGINNING)) as content:
        tracks = known.read(path, content)
    require_pixels(tracks, path)
    return with_animals_apart(tracks)


def read_labels(path: Path, keep_faulty: bool = False) -> list[Labels]:
    """One `Labels` for each recording in the file. In a workbook of several, a sheet's title names what has no name.

    A fault is an error only if every recording has one, and not even then with `keep_faulty`: see `Labels.faults`.
    """
    known = identify(path, LABEL_FORMATS)
    sheets = {title: text for title, text in read_sheets(path).items() if known.recognises(text[:BEGINNING])}
    recordings = [
        replace(labels, name=labels.name or title) if len(sheets) > 1 else labels
        for title, text in sheets.items()
        for labels in known.read(path, text)
    ]
    if recordings and not keep_faulty and all(labels.faults for labels in recordings):
        raise recordings[0].faults[0].error
    return recordings
