"""The tables of an imported data set: train.csv, test.csv and scored.csv."""

import json
from collections import defaultdict

import pandas as pd

from ..console import say, warn
from ..errors import InputError
from ..io.tables import plain
from .annotation import scored_behaviours
from .behaviours import Kinds, whitelist
from .recording import Imported
from .table import OPTIONAL, REQUIRED

# The table's columns that are rewritten or used up. The lab's names for tracks, subjects and observations stay.
READ_BY_IMPORT = {name for name in REQUIRED + OPTIONAL if not name.endswith(("_track", "_subject", "observation"))}


def all_kinds(recordings: list[Imported], declared: Kinds) -> Kinds:
    """The declared kinds, and those that the labels put beyond doubt."""
    kinds = dict(declared)
    for recording in recordings:
        for name, kind in recording.annotation.kinds.items() if recording.annotation else ():
            if kinds.setdefault(name, kind) != kind:
                cause = f"{name} is {kind} here, but {kinds[name]} in another recording"
                raise recording.row.error(cause, "Declare it in dataset.toml, and give the other kind its own name.")
    spellings: dict[str, str] = {}
    for name in kinds:
        if (other := spellings.setdefault(plain(name), name)) != name and name not in declared:
            remedy = "Declare the spelling to use in dataset.toml, or both if they are two behaviours."
            raise InputError(recordings[0].row.table, f"the labels have both {other!r} and {name!r}", remedy)
    return declared | dict(sorted(kinds.items()))


def video_tables(recordings: list[Imported], kinds: Kinds) -> dict[str, pd.DataFrame]:
    """The table of each split, with the same columns."""
    ethograms = _ethograms(recordings)
    animals = max(len(recording.animals) for recording in recordings)
    rows = [_row(r, _whitelist(r, kinds, ethograms[r.identity.lab]), animals) for r in recordings]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return {
        split: pd.DataFrame([row for row, r in zip(rows, recordings) if r.split == split], None, columns, dtype=object)
        for split in ("train", "test")
    }


def _ethograms(recordings: list[Imported]) -> dict[str, list[set[str]]]:
    """Each lab's sets of behaviours that were scored together: label files that share a behaviour share a set."""
    ethograms: dict[str, list[set[str]]] = defaultdict(list)
    for recording in recordings:
        if recording.annotation:
            used, known = set(recording.annotation.kinds), ethograms[recording.identity.lab]
            known[:] = [*(e for e in known if not e & used), used.union(*(e for e in known if e & used))]
    return ethograms


def _whitelist(recording: Imported, kinds: Kinds, ethograms: list[set[str]]) -> list[str]:
    """Unless the table or the label file says what was scored, it is the ethogram that the labels belong to."""
    animals, annotation = len(recording.animals), recording.annotation
    if annotation is None:
        return whitelist(scored_behaviours(recording.row, kinds) or kinds, kinds, range(1, animals + 1), animals)
    ethogram = next((names for names in ethograms if names & set(annotation.kinds)), set())
    entries = whitelist(annotation.behaviours or ethogram, kinds, annotation.agents, animals)
    if not entries:
        cause = f"{recording.row.labels} holds no behaviour to learn, other than background"
        raise recording.row.error(cause, "Declare its behaviours in dataset.toml, or list them in `behaviours`.")
    if not annotation.behaviours and (absent := sorted(ethogram - set(annotation.kinds))):
        assumed = f"{recording.identity.name}: no bout of {', '.join(absent)}, taken as scored and absent"
        say(f"{assumed}. If nobody looked for it, list what was scored in `behaviours`.")
    unwatched = [animal.name for animal in recording.animals if animal.number not in annotation.agents]
    by_animal = any(kinds[entry.split(",", 2)[2]] != "undirected" for entry in entries)
    if unwatched and by_animal and not (recording.row.text("scored_animals") or recording.row.text("actor")):
        unscored = f"{recording.identity.name}: no label names {', '.join(unwatched)}"
        warn(f"{unscored}, taken as not scored. To say who was, list them in `scored_animals`.")
    return entries


def _row(recording: Imported, entries: list[str], animals: int) -> dict[str, object]:
    row, identity = recording.row, recording.identity
    cells: dict[str, object] = {
        "lab_id": identity.lab,
        "video_id": identity.id,
        "name": identity.name,
        "frames_per_second": row.fps,
        "video_duration_sec": round(recording.frames / row.fps, 4),
        "pix_per_cm_approx": row.px_per_cm,
        "body_parts_tracked": _json(list(recording.part_sources)),
        "body_parts_source": _json(recording.part_sources),
        "behaviors_labeled": _json(entries) if entries else "",
    }
    cells |= {f"mouse{number}_{field}": "" for number in range(1, animals + 1) for field in ("name", "id")}
    for animal in recording.animals:
        cells |= {f"mouse{animal.number}_name": animal.name, f"mouse{animal.number}_id": animal.id}
    cells["group"] = row.text("group")
    for end, given, frame in zip(("start", "stop"), row.window_s, recording.window):
        cells[f"window_{end}_frame"] = "" if given is None else frame
    if row.text("lab") not in ("", identity.lab):
        cells["lab"] = row.text("lab")
    taken = {plain(column) for column in cells}
    others = {column: cell for column, cell in row.cells.items() if column not in READ_BY_IMPORT}
    return cells | {f"table_{column}" if plain(column) in taken else column: cell for column, cell in others.items()}


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def scored_table(recordings: list[Imported]) -> pd.DataFrame:
    """A row for each recording that was not scored throughout."""
    rows = [(r.identity.id, *r.scored) for r in recordings if r.scored and r.scored != (0, r.frames)]
    return pd.DataFrame(rows, columns=["video_id", "start_frame", "stop_frame"])
