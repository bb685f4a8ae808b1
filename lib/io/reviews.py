"""What people decide in `review`: two tables in the data set's folder, which are theirs and which no import touches.

A decision in `reviewed.csv` is a "watched" row for each behaviour and pair that it vouches for, and a "bout" row for
each bout that was seen. A higher number overrules a lower one, so the order of the rows means nothing.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import FileLock

from ..console import warn
from ..data.declarations import KINDS, Declarations
from ..data.tracks import MAX_FRAMES
from ..data.video import Correction, Landmark, Video, whitelist_entry
from ..errors import InputError
from .landmarks import landmarks_of
from .tables import NOT_AVAILABLE, numbers, plain, read_table, whole_numbers, write_table
from .tracking import MAX_ANIMALS

REVIEWS_FILE, CLICKED_LANDMARKS_FILE = "reviewed.csv", "reviewed_landmarks.csv"
NUMBERS = ("decision", "video_id", "start_frame", "stop_frame")
COLUMNS = (*NUMBERS[:2], "recording", "row", "behaviour", "kind", "agent", "target", *NUMBERS[2:], "chosen_by")
CLICKED_COLUMNS = ("video_id", "recording", "name", "x", "y", "radius")
CHOICES = {"row": ("watched", "bout"), "kind": ("self", "directed", "undirected"), "chosen_by": ("model", "person")}

_warn_once = cache(warn)


def with_reviews(root: Path, videos: list[Video], declarations: Declarations) -> tuple[list[Video], Declarations]:
    """Give the videos their corrections and clicked landmarks, and declare the behaviours that were typed in."""
    clicked = clicked_landmarks(root, videos)
    videos = [_with_landmarks(video, clicked[video.id]) if video.id in clicked else video for video in videos]
    path = root / REVIEWS_FILE
    if not path.exists():
        return videos, declarations
    table = read_decisions(path)
    table["behaviour"] = _spelt_alike(table["behaviour"], videos, declarations)
    table["video_id"] = _present_ids(table, videos, path)
    rows = defaultdict(list)
    for row in table.sort_values(["decision", "row"], ascending=[True, False], kind="stable").itertuples():
        rows[row.video_id].append(row)
    # An id that both tables list is one recording, and is learnt from once.
    videos = [replace(video, corrections=_corrections(rows.pop(video.id, []), video, path)) for video in videos]
    return _with_whitelists(videos), _with_kinds(declarations, table)


def _present_ids(table: pd.DataFrame, videos: list[Video], path: Path) -> list[int]:
    """An import gives a recording another id when its file or its lab has moved. Its name then finds it."""
    names = Counter(video.columns.get("name") for video in videos)
    by_name = {name: video.id for video in videos if (name := video.columns.get("name")) and names[name] == 1}
    present = {video.id for video in videos}
    rows = zip(table["video_id"], table.get("recording", repeat("")))
    ids = [video if video in present else by_name.get(name, video) for video, name in rows]
    if lost := ", ".join(map(str, sorted(set(ids) - present))):
        remedy = "If it was renamed, write its new name under `recording`."
        _warn_once(f"{path}: no recording has the video_id {lost}, so those rows are not used. {remedy}")
    return ids


def read_decisions(path: Path) -> pd.DataFrame:
    """The table with its numbers as numbers and the user's own columns as text, indexed by line."""
    if not path.exists():
        return pd.DataFrame(columns=list(COLUMNS))
    table = read_table(path, [column for column in COLUMNS if column != "recording"], ["recording"])
    table = table.assign(**{column: whole_numbers(table, column, path) for column in NUMBERS})
    for column, choices in CHOICES.items():
        table[column] = [cell.casefold() for cell in table[column]]
        _require(table[column].isin(choices), f"{column} is not {' or '.join(choices)}", path)
    _require(table["behaviour"] != "", "names no behaviour", path)
    _require(table["behaviour"].map(str.isprintable), "the behaviour's name holds a control character", path)
    _require(table["start_frame"] >= 0, "start_frame is negative", path)
    _require(table["start_frame"] < table["stop_frame"], "stop_frame is not after start_frame", path)
    return table


def _require(is_sound: pd.Series, cause: str, path: Path) -> None:
    if not is_sound.all():
        raise InputError(path, f"line {is_sound.idxmin()}: {cause}", "Mend or delete that row.")


def _spelt_alike(names: pd.Series, videos: list[Video], declarations: Declarations) -> list[str]:
    """Names that differ from a known one only in case or spacing are that one."""
    known = [name for kind in KINDS for name in getattr(declarations, kind)]
    known += sorted({name for video in videos for names in video.scored_actions().values() for name in names})
    spellings = {plain(name): name for name in reversed([*known, *names])}
    return [name if name in known else spellings[plain(name)] for name in names]


def _animal_names(video: Video) -> list[str]:
    """By mouse number. The lab's names where they tell the animals apart, since an import may number them anew."""
    names = [video.columns.get(f"mouse{number}_name", "") for number in range(MAX_ANIMALS + 1)]
    return [name if name and names.count(name) == 1 else f"mouse{number}" for number, name in enumerate(names)]


def _corrections(rows: list[Any], video: Video, path: Path) -> list[Correction]:
    if not rows:
        return []
    number_of = {f"mouse{number}": number for number in range(MAX_ANIMALS + 1)}
    number_of |= {plain(name): number for number, name in enumerate(_animal_names(video))}

    def animal(line: int, name: str) -> int:
        if plain(name) not in number_of:
            remedy = f"Write the animal's name as {video.split}.csv has it now, or as mouse1, mouse2 and so on."
            raise InputError(path, f"line {line}: video {video.id} has no animal {name!r}", remedy)
        return number_of[plain(name)]

    corrections = []
    for row in rows:
        agent = animal(row.Index, row.agent)
        is_alone = row.kind == "self" and row.target.casefold() in ("self", *NOT_AVAILABLE)
        target = agent if is_alone else animal(row.Index, row.target)
        frames = int(row.start_frame), int(row.stop_frame)
        is_bout, is_chosen_by_model = row.row == "bout", row.chosen_by == "model"
        corrections.append(Correction(agent, target, row.behaviour, *frames, is_bout, is_chosen_by_model))
    return corrections


def _with_whitelists(videos: list[Video]) -> list[Video]:
    """List a new behaviour for its whole lab, so that it is predicted there, as one that nobody has looked for yet."""
    listed = [{whitelist_entry(p, a) for p, actions in v.scored_actions().items() for a in actions} for v in videos]
    reviewed = [{whitelist_entry(one.pair, one.action) for one in video.corrections} for video in videos]
    lab_listed, lab_reviewed = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for video, own, own_reviewed in zip(videos, listed, reviewed):
        lab_listed[video.lab] |= own
        lab_reviewed[video.lab] |= own_reviewed

    def extended(video: Video, own: set[str], own_reviewed: set[str]) -> Video:
        if not own and not own_reviewed:  # the model's whitelist stands in
            return video
        new = lab_reviewed[video.lab] - lab_listed[video.lab]
        added = sorted((new | own_reviewed | (own or lab_listed[video.lab])) - own)
        unwatched = {entry: [[0, MAX_FRAMES]] for entry in added}
        return replace(video, whitelist=[*video.whitelist, *added], unwatched=unwatched)

    return list(map(extended, videos, listed, reviewed))


def _with_kinds(declarations: Declarations, table: pd.DataFrame) -> Declarations:
    declared = {name for kind in KINDS for name in getattr(declarations, kind)}
    kinds = {name: kind for name, kind in zip(table["behaviour"], table["kind"]) if name not in declared}
    lists = {kind: getattr(declarations, kind) + sorted(n for n in kinds if kinds[n] == kind) for kind in KINDS}
    return replace(declarations, **lists)


def _with_landmarks(video: Video, clicked: list[Landmark]) -> Video:
    by_name = {landmark.name: landmark for landmark in [*video.landmarks, *clicked]}
    return replace(video, landmarks=[by_name[name] for name in sorted(by_name)])


def _one_writer(root: Path) -> FileLock:
    """Each change starts from the file as it is on disk, so that two writers lose nothing of each other's."""
    return FileLock(root / ".reviewed.lock")


def add_decisions(root: Path, decisions: Sequence[tuple[Video, Sequence[Correction]]], undirected: list[str]) -> int:
    """Write these decisions after those that the table has, and return the last one's number."""
    with _one_writer(root):
        table = read_decisions(root / REVIEWS_FILE)
        number = max(table["decision"], default=0)
        rows = []
        for video, corrections in decisions:
            number += 1
            rows += [_row(number, video, correction, undirected) for correction in corrections]
        write_table(pd.concat([table, pd.DataFrame(rows, columns=list(COLUMNS))]), root / REVIEWS_FILE)
    return int(number)


def _row(number: int, video: Video, correction: Correction, undirected: list[str]) -> tuple[int | str, ...]:
    names = _animal_names(video)
    kind = "undirected" if correction.action in undirected else "directed"
    target = names[correction.target]
    if correction.agent == correction.target:
        kind = target = "self"
    recording = number, video.id, video.columns.get("name", "")
    what = "bout" if correction.is_bout else "watched", correction.action, kind, names[correction.agent], target
    chosen_by = "model" if correction.is_chosen_by_model else "person"
    return *recording, *what, correction.start, correction.stop, chosen_by


def remove_decision(root: Path, number: int, video: Video, start: int) -> None:
    """Undo a decision. A number is used again after an undo, so its recording and first frame must fit too."""
    with _one_writer(root):
        table = read_decisions(root / REVIEWS_FILE)
        is_meant = (table["decision"] == number) & (table["video_id"] == video.id)
        if start not in table["start_frame"][is_meant].tolist():
            raise InputError(root / REVIEWS_FILE, f"no longer has decision {number}", "There is nothing to undo.")
        write_table(table[~is_meant], root / REVIEWS_FILE)


def _read_clicks(path: Path, videos: list[Video]) -> tuple[pd.DataFrame, np.ndarray]:
    """The table as text, and the id that each row's recording has now."""
    if not path.exists():
        return pd.DataFrame(columns=list(CLICKED_COLUMNS)), np.zeros(0, int)
    table = read_table(path, ("video_id", "name", "x", "y"), CLICKED_COLUMNS)
    return table, np.array(_present_ids(table.assign(video_id=whole_numbers(table, "video_id", path)), videos, path))


def clicked_landmarks(root: Path, videos: list[Video]) -> dict[int, list[Landmark]]:
    path = root / CLICKED_LANDMARKS_FILE
    table, ids = _read_clicks(path, videos)
    return {int(video): landmarks_of(rows, path) for video, rows in table.groupby(ids)}


def set_landmark(root: Path, videos: list[Video], chosen: set[int], landmark: Landmark) -> None:
    """Place a landmark in the chosen ones of the study's videos. One without points is removed from them."""
    path = root / CLICKED_LANDMARKS_FILE
    names = {video.id: video.columns.get("name", "") for video in videos if video.id in chosen}
    rows = [(*video, landmark.name, *xy, landmark.radius or None) for video in names.items() for xy in landmark.points]
    with _one_writer(root):
        table, ids = _read_clicks(path, videos)
        values = {key: numbers(table, key, path) for key in ("x", "y", "radius") if key in table}  # no decimal commas
        is_replaced = np.isin(ids, list(chosen)) & (table["name"] == landmark.name)
        kept = table.assign(video_id=ids, **values)[~is_replaced]
        write_table(pd.concat([kept, pd.DataFrame(rows, columns=list(CLICKED_COLUMNS))]), path)
