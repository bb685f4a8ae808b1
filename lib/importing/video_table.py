"""The tables of an imported data set: train.csv and test.csv, with what counts as scored, and scored.csv."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import combinations
from pathlib import Path

import pandas as pd

from ..console import say, warn
from ..data.labels import MADE_BY, MODEL
from ..data.video import Pair, whitelist_entry
from ..errors import InputError
from ..io.tables import plain
from .animals import find_animal
from .annotation import Aims, Kinds, scored_behaviours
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
    # `explore` is no behaviour of its own if every bout of it is aimed at some thing.
    used = {name for recording in recordings if recording.annotation for name in recording.annotation.kinds}
    replaced = {behaviour for behaviour, _ in _all_aims(recordings).values()} - used
    return {name: kind for name, kind in (declared | dict(sorted(kinds.items()))).items() if name not in replaced}


def _all_aims(recordings: list[Imported]) -> Aims:
    return {name: aim for r in recordings if r.annotation for name, aim in r.annotation.aims.items()}


def video_tables(recordings: list[Imported], kinds: Kinds, out: Path) -> dict[str, pd.DataFrame]:
    """The table of each split, with the same columns, for a data set in the folder `out`."""
    scoring = _Scoring(recordings, kinds)
    animals = max(len(recording.animals) for recording in recordings)
    rows = [_row(recording, scoring.whitelist(recording), animals, out) for recording in recordings]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    return {
        split: pd.DataFrame([row for row, r in zip(rows, recordings) if r.split == split], None, columns, dtype=object)
        for split in ("train", "test")
    }


class _Scoring:
    """What was looked for in each recording. Where neither its row nor its label file says, the lab's others do."""

    def __init__(self, recordings: list[Imported], kinds: Kinds) -> None:
        self.kinds = kinds
        self.aims = {name: aim for name, aim in _all_aims(recordings).items() if name in kinds}
        self.placed = {plain(landmark.name) for recording in recordings for landmark in recording.landmarks}
        # Each lab's sets of behaviours that were scored together: label files that share a behaviour share a set.
        self.ethograms: dict[str, list[set[str]]] = defaultdict(list)
        self.subjects: dict[tuple[str, str], set[str]] = defaultdict(set)  # by lab and behaviour, those watched
        for recording in recordings:
            if recording.annotation:
                used = self._unaimed(recording.annotation.kinds)
                known = self.ethograms[recording.row.lab]
                joined = used.union(*(names for names in known if names & used))
                known[:] = [*(names for names in known if not names & used), joined]
                for name in used:
                    self.subjects[recording.row.lab, name].update(recording.annotation.subjects)

    def _unaimed(self, names: Iterable[str]) -> set[str]:
        return {self.aims[name][0] if name in self.aims else name for name in names}

    def _in_recording(self, names: Collection[str], recording: Imported) -> set[str]:
        """`explore` stands for exploring each thing, but only a landmark that is there can be explored."""
        there = {plain(landmark.name) for landmark in recording.landmarks}
        seen = recording.annotation.kinds if recording.annotation else {}
        aimed = {name for name, (behaviour, _) in self.aims.items() if behaviour in names}
        absent = {name for name, (_, thing) in self.aims.items() if plain(thing) in self.placed - there}
        return {name for name in (*names, *aimed) if name in self.kinds and (name in seen or name not in absent)}

    def whitelist(self, recording: Imported) -> list[str]:
        row, annotation = recording.row, recording.annotation
        everyone = [animal.number for animal in recording.animals]
        if annotation is None:
            names = self._in_recording(scored_behaviours(row, self.kinds, self.aims) or self.kinds, recording)
            return _entries(names, self.kinds, everyone, everyone)
        own = self._unaimed([*annotation.kinds, *annotation.behaviours])
        ethogram = set().union(*(names for names in self.ethograms[row.lab] if names & own))
        names = self._in_recording(annotation.behaviours or ethogram, recording)
        entries = _entries(names, self.kinds, self._watched(recording, ethogram, names) or everyone, everyone)
        if not entries:
            cause = f"{row.labels or 'the recording'} holds no behaviour to learn, other than background"
            raise row.error(cause, "Declare its behaviours in dataset.toml, or list them in `behaviours`.")
        if not annotation.behaviours and (absent := sorted(names - set(annotation.kinds))):
            assumed = f"{recording.identity.name}: no bout of {', '.join(absent)}, taken as scored and absent"
            say(f"{assumed}. If nobody looked for it, list what was scored in `behaviours`.")
        return entries

    def _watched(self, recording: Imported, ethogram: set[str], behaviours: set[str]) -> set[int]:
        """An animal was watched if the labels name it, here or in another recording scored for the same behaviours."""
        assert recording.annotation
        row, watched = recording.row, set(recording.annotation.agents)
        if row.text("scored_animals") or row.text("actor"):
            return watched
        subjects = set().union(*(self.subjects[row.lab, name] for name in ethogram))
        watched |= {number for subject in subjects if (number := find_animal(subject, recording.animals))}
        unwatched = [animal.name for animal in recording.animals if animal.number not in watched]
        if watched and unwatched and any(self.kinds[name] != "undirected" for name in behaviours):
            unscored = f"{recording.identity.name}: no label names {', '.join(unwatched)}"
            warn(f"{unscored}, taken as not scored. To say who was, list them in `scored_animals`.")
        return watched


def _entries(behaviours: Iterable[str], kinds: Kinds, agents: Collection[int], everyone: list[int]) -> list[str]:
    """A whitelist: `behaviours` by `agents`, and the undirected ones in every pair."""
    pairs: dict[str, list[Pair]] = {
        "self": [(agent, agent) for agent in agents],
        "directed": [(agent, target) for agent in agents for target in everyone if target != agent],
        "undirected": list(combinations(everyone, 2)),
        "background": [],
    }
    return sorted({whitelist_entry(pair, name) for name in behaviours for pair in pairs[kinds[name]]})


def _row(recording: Imported, entries: list[str], animals: int, out: Path) -> dict[str, object]:
    row, identity = recording.row, recording.identity
    cells: dict[str, object] = {
        "lab_id": row.lab,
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
        if animal.role:
            cells[f"mouse{animal.number}_role"] = animal.role
    if row.video:
        cells["video"] = _relative(row.video, out)
    if recording.annotation and recording.annotation.made_by_model:
        cells[MADE_BY] = MODEL
    cells["group"] = row.text("group")
    for end, given, frame in zip(("start", "stop"), row.window_s, recording.window):
        cells[f"window_{end}_frame"] = "" if given is None else frame
    if row.text("lab") not in ("", row.lab):
        cells["lab"] = row.text("lab")
    taken = {plain(column) for column in cells}
    others = {column: cell for column, cell in row.cells.items() if column not in READ_BY_IMPORT}
    return cells | {f"table_{column}" if plain(column) in taken else column: cell for column, cell in others.items()}


def _relative(file: Path, folder: Path) -> str:
    """The way from the folder to the file, which stays right when both are moved together."""
    place = file.parent.resolve() / file.name
    if place.drive != folder.resolve().drive:
        return place.as_posix()
    return Path(os.path.relpath(place, folder.resolve())).as_posix()


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def scored_table(recordings: list[Imported]) -> pd.DataFrame:
    """A row for each recording that was not scored throughout."""
    rows = [(r.identity.id, *own.scored) for r in recordings if (own := r.annotation) and own.scored != (0, r.frames)]
    return pd.DataFrame(rows, columns=["video_id", "start_frame", "stop_frame"])
