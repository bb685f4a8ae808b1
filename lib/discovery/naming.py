"""`names.csv`, in which people name classes; and the named classes as bouts, and as a data set to train on.

Classes of one name merge, and a class without a name is dropped.
"""

import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..console import progress, say
from ..data.catalogue import Catalogue, Entry
from ..data.declarations import KINDS
from ..data.labels import MADE_BY, MODEL
from ..data.spans import runs
from ..data.video import Pair, all_pairs, pair_names
from ..errors import InputError
from ..io.dataset import REQUIRED, annotation_path, tracking_path
from ..io.declarations import write_declarations
from ..io.files import atomic, checksum
from ..io.landmarks import LANDMARKS_FILE, write_landmarks
from ..io.tables import plain, read_table, whole_numbers, write_table
from ..io.tracking import BOUT_COLUMNS, write_annotation
from .labelling import PairLabels, read_labels
from .model import UNKNOWN, SavedDiscovery

NAMES_FILE, BOUTS = "names.csv", "bouts.csv"
DROP = "drop"  # says the same as an empty cell
MERGE_NOTE = re.compile(r"(merge|join|combine|same)d?\W*(with|into|to|as)?\W*(class(es)?)?\W*\d[\d\W]*", re.IGNORECASE)


def _blank(mirror: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"class": np.arange(len(mirror)) + 1, "mirror": mirror + 1, "name": ""})


def is_edited(folder: Path | None, saved: SavedDiscovery | None) -> bool:
    """Whether the folder of this model has a table with anything but what `carry_names` first wrote."""
    if not (folder and saved and (folder / NAMES_FILE).exists()):
        return False
    table = read_table(folder / NAMES_FILE, ["class", "name"])
    return table.to_dict("list") != _blank(saved.model.mirror).astype(str).to_dict("list")


def model_to_keep(
    out: Path, earlier: SavedDiscovery | None, given: SavedDiscovery | None, asked_for: dict[str, Any]
) -> SavedDiscovery | None:
    """The model to use in place of fitting one. Names mean nothing without their classes, so they pin the model."""
    if not (earlier and is_edited(out, earlier)):
        return given
    is_other_recipe = any(getattr(earlier.model.recipe, key) != value for key, value in asked_for.items())
    if is_other_recipe or (given and given.model.identity != earlier.model.identity):
        cause = "was edited, and its numbers belong to the classes that are there now"
        raise InputError(out / NAMES_FILE, cause, "Give --out a new folder for the new classes.")
    say(f"{NAMES_FILE} was edited, so the classes stay as they are")
    return earlier


def names_checksum(folder: Path) -> str | None:
    return checksum(folder / NAMES_FILE) if (folder / NAMES_FILE).is_file() else None


def carry_names(folder: Path | None, new: Path, mirror: np.ndarray) -> None:
    """Copy the edited table of `folder` as it is, or else start a blank one."""
    if folder:
        shutil.copyfile(folder / NAMES_FILE, new / NAMES_FILE)
    else:
        write_table(_blank(mirror), new / NAMES_FILE)


def read_names(folder: Path, classes: int) -> dict[int, str]:
    """The name of each class that has one. Names that differ only in case or spacing take the first spelling."""
    path = folder / NAMES_FILE
    table = read_table(path, ["class", "name"])
    table = table[(table["class"] != "") | (table["name"] != "")]
    names: dict[int, str] = {}
    spellings = {"": "", DROP: ""}
    for line, number, name in zip(table.index, whole_numbers(table, "class", path).tolist(), table["name"]):
        if not 1 <= number <= classes:
            raise InputError(path, f"line {line}: there is no class {number}", f"Use the numbers 1 to {classes}.")
        if number in names:
            raise InputError(path, f"line {line}: class {number} is listed twice", "Keep one row for each class.")
        if MERGE_NOTE.fullmatch(name):
            cause = f"line {line}: {name!r} would become the name of a behaviour"
            raise InputError(path, cause, "To merge classes, give them the same name.")
        names[number] = spellings.setdefault(plain(name), " ".join(name.split()))
    return {number: name for number, name in sorted(names.items()) if name}


def require_exportable(folder: Path, classes: Path, has_names: bool) -> None:
    _require_empty(folder)
    if not has_names:
        remedy = "Run discover without --export, look at the atlas, and write some names in that file."
        raise InputError(classes / NAMES_FILE, "names no class", remedy)


def _require_empty(folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir())) or folder.resolve() == Path.cwd().resolve():
        raise InputError(folder, "is in use already", "Give --export a new folder.")


def _by_video(out: Path, catalogue: Catalogue) -> Iterator[tuple[Entry, list[PairLabels]]]:
    entries = {entry.video.id: entry for entry in catalogue.entries}
    for video, pairs in progress(groupby(read_labels(out), lambda labels: labels.video), "exporting", len(entries)):
        yield entries[video], list(pairs)


def _named_bouts(pairs: list[PairLabels], names: dict[int, str]) -> pd.DataFrame:
    """Neighbouring classes of one name make one bout."""
    members = {name: [number for number in names if names[number] == name] for name in names.values()}
    rows = [
        (*labels.pair, name, start, stop)
        for labels in pairs
        for name, numbers in members.items()
        for start, stop in (labels.first_frame + runs(np.isin(labels.cluster, numbers))).tolist()
    ]
    return pd.DataFrame(rows, columns=list(BOUT_COLUMNS)).sort_values(["agent_id", "target_id", "start_frame"])


def write_bouts(out: Path, catalogue: Catalogue, names: dict[int, str]) -> None:
    tables = []
    for entry, pairs in _by_video(out, catalogue):
        bouts = _named_bouts(pairs, names).astype({"start_frame": int, "stop_frame": int})
        bouts.insert(0, "video_id", entry.video.id)
        bouts[["start_s", "stop_s"]] = bouts[["start_frame", "stop_frame"]].div(entry.video.fps).round(3)
        tables.append(bouts.assign(recording=entry.video.columns.get("name", str(entry.video.id)), source=MODEL))
    write_table(pd.concat([table for table in tables if len(table)] or tables), out / BOUTS)
    say(f"{sum(map(len, tables)):,} bouts of {len(set(names.values()))} named behaviours are in {BOUTS}")


def write_data_set(folder: Path, data: Path, out: Path, catalogue: Catalogue, names: dict[int, str]) -> None:
    """Training videos get the named classes in place of any labels. If there are none, the test videos become them."""
    actions = sorted(set(names.values()))
    has_training = any(entry.video.split == "train" for entry in catalogue.entries)
    source_rows = {split: _rows_by_id(data / f"{split}.csv") for split in {e.video.split for e in catalogue.entries}}
    rows: dict[str, list[dict[str, object]]] = {"train": [], "test": []}
    scored = []
    with atomic(folder.resolve()) as new:
        for entry, pairs in _by_video(out, catalogue):
            video = entry.video if has_training else replace(entry.video, split="train")
            tracking_path(new, video).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(tracking_path(data, entry.video), tracking_path(new, video))
            row = source_rows[entry.video.split][video.id]
            if "video" in video.columns:  # a path from the data set's folder
                row["video"] = str((data / video.columns["video"]).resolve())
            listed = all_pairs(entry.pose.animals)
            if video.split == "train":
                pairs, spans = _known_together(pairs)
                listed = [labels.pair for labels in pairs]
                write_annotation(annotation_path(new, video), _named_bouts(pairs, names))
                scored += [(video.id, *span) for span in spans]
                row[MADE_BY] = MODEL
            numbers = {"frames_per_second": video.fps, "pix_per_cm_approx": video.px_per_cm}  # without decimal commas
            rows[video.split].append(row | numbers | {"behaviors_labeled": _whitelist(listed, actions)})
        for split in filter(rows.get, rows):
            write_table(pd.DataFrame(rows[split]), new / f"{split}.csv")
        write_table(pd.DataFrame(scored, columns=["video_id", "start_frame", "stop_frame"]), new / "scored.csv")
        no_behaviours: dict[str, Any] = {kind: [] for kind in KINDS}
        write_declarations(new, replace(catalogue.declarations, **no_behaviours))
        if any(entry.video.landmarks for entry in catalogue.entries):
            write_landmarks(
                new / LANDMARKS_FILE, {entry.video.id: entry.video.landmarks for entry in catalogue.entries}
            )
        _require_empty(folder)  # again, since a file may have been saved there in the meantime
    say(f"a data set of {len(rows['train'])} model-labelled videos: {folder}")


def _rows_by_id(path: Path) -> dict[int, dict[str, object]]:
    table = read_table(path, REQUIRED)
    return dict(zip(whole_numbers(table, "video_id", path).tolist(), table.to_dict("records")))


def _known_together(pairs: list[PairLabels]) -> tuple[list[PairLabels], list[list[int]]]:
    """The pairs that are tracked most of the time, and the spans in which all of those are.

    Only these spans count as scored, or a detector would learn that nothing happens while an animal is lost.
    """
    shares = [(labels.cluster != UNKNOWN).mean() for labels in pairs]
    kept = [labels for labels, share in zip(pairs, shares) if share > max(shares) / 2]
    known = np.all([labels.cluster != UNKNOWN for labels in kept], axis=0)
    if not kept or not known.any():  # a video without spans would count as scored throughout
        return [], []
    return kept, (pairs[0].first_frame + runs(known)).tolist()


def _whitelist(pairs: list[Pair], actions: list[str]) -> str:
    entries = [",".join((*pair_names(pair), action)) for pair in pairs for action in actions]
    return json.dumps(entries, ensure_ascii=False)
