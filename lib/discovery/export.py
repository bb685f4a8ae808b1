"""`discover`: the named classes as a table of bouts, and as a data set that stages 1 to 5 can train on."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from ..console import progress, say
from ..data.catalogue import Catalogue, Entry
from ..data.declarations import KINDS
from ..data.spans import runs
from ..data.video import Pair, all_pairs, pair_names
from ..errors import InputError
from ..io.dataset import REQUIRED, annotation_path, tracking_path
from ..io.declarations import write_declarations
from ..io.files import atomic
from ..io.tables import read_table, whole_numbers, write_table
from ..io.tracking import BOUT_COLUMNS, write_annotation
from .labels_file import PairLabels, read_labels
from .model import UNKNOWN

BOUTS = "bouts.csv"


def require_empty(folder: Path) -> None:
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
    if not names:
        (out / BOUTS).unlink(missing_ok=True)
        return
    tables = []
    for entry, pairs in _by_video(out, catalogue):
        bouts = _named_bouts(pairs, names).astype({"start_frame": int, "stop_frame": int})
        bouts.insert(0, "video_id", entry.video.id)
        seconds = bouts[["start_frame", "stop_frame"]].div(entry.video.fps).round(3)
        tables.append(bouts.assign(start_s=seconds["start_frame"], stop_s=seconds["stop_frame"]))
    write_table(pd.concat([table for table in tables if len(table)] or tables), out / BOUTS)
    say(f"{sum(map(len, tables)):,} bouts of {len(set(names.values()))} named behaviours: {out / BOUTS}")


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
            row, listed = source_rows[entry.video.split][video.id], all_pairs(entry.pose.animals)
            if video.split == "train":
                pairs, spans = _known_together(pairs)
                listed = [labels.pair for labels in pairs]
                write_annotation(annotation_path(new, video), _named_bouts(pairs, names))
                scored += [(video.id, *span) for span in spans]
                row["label_source"] = "model-labelled by discover"
            numbers = {"frames_per_second": video.fps, "pix_per_cm_approx": video.px_per_cm}  # without decimal commas
            rows[video.split].append(row | numbers | {"behaviors_labeled": _whitelist(listed, actions)})
        for split in filter(rows.get, rows):
            write_table(pd.DataFrame(rows[split]), new / f"{split}.csv")
        write_table(pd.DataFrame(scored, columns=["video_id", "start_frame", "stop_frame"]), new / "scored.csv")
        write_declarations(new, replace(catalogue.declarations, **{kind: [] for kind in KINDS}))  # type: ignore[arg-type]
        require_empty(folder)  # again, since a file may have been saved there in the meantime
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
    return kept, (pairs[0].first_frame + runs(known)).tolist() if kept else []


def _whitelist(pairs: list[Pair], actions: list[str]) -> str:
    entries = [",".join((*pair_names(pair), action)) for pair in pairs for action in actions]
    return json.dumps(entries, ensure_ascii=False)
