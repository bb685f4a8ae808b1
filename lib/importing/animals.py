"""Which track is which animal, and which animal a label means."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..console import warn
from ..data.tracks import Tracks, joined, presence
from ..errors import InputError
from ..io.tables import plain
from ..io.tracking import MAX_ANIMALS
from ..pose.quality import MIN_PRESENCE, false_tracks, fragmentation, take_turns, with_namesakes_joined
from .table import ANIMAL_FIELDS, Row

JOIN_TRACKS = (
    "Join the tracks in the tracker (in SLEAP, set the number of instances), or list each animal's in the table, "
    "as in mouse1_track = track_0;track_2."
)
_MADE_UP_NAME = re.compile(r"(track|individual|animal|mouse|untracked|poseestimation)?\d*")


@dataclass(frozen=True)
class Animal:
    number: int
    tracks: list[str]  # several if they are fragments of one animal
    role: str
    subjects: list[str]
    id: str

    @property
    def name(self) -> str:
        return self.role or self.tracks[0] or f"mouse{self.number}"

    @property
    def is_anonymous(self) -> bool:
        """Has it no name but the one that a tracker makes up?"""
        return not self.subjects and bool(_MADE_UP_NAME.fullmatch(plain(self.name)))


def choose_animals(row: Row, tracks: Tracks, window: slice, min_likelihood: float) -> tuple[list[Animal], Tracks]:
    """The recording's animals, as mice 1, 2, ..., and their tracks in that order."""
    tracks = with_namesakes_joined(tracks, row.pose)
    if named := _named_tracks(row, tracks.animals):
        groups = _completed(named, row, tracks.at(window), min_likelihood)
    else:
        groups = [[track] for track in true_tracks(tracks.at(window), min_likelihood, row.pose, JOIN_TRACKS)]
    for number in range(len(groups) + 1, MAX_ANIMALS + 1):
        if any(row.text(f"mouse{number}_{field}") for field in ANIMAL_FIELDS):
            cause = f"mouse{number} is described, but {row.pose.name} gives {len(groups)} animal(s)"
            raise row.error(cause, f"Name its track in mouse{number}_track, or empty its cells.")
    animals = [
        Animal(
            number,
            [tracks.animals[track] for track in group],
            row.text(f"mouse{number}_role"),
            row.names(f"mouse{number}_subject"),
            row.text(f"mouse{number}_id"),
        )
        for number, group in enumerate(groups, 1)
    ]
    return animals, joined(tracks, groups, [animal.name for animal in animals])


def _named_tracks(row: Row, names: list[str]) -> dict[int, list[int]]:
    """The tracks that the table gives each mouse number: outright, or by a role or subject that is a track's name."""
    position = {plain(name): index for index, name in enumerate(names)} | {name: i for i, name in enumerate(names)}
    named = {}
    for number in range(1, MAX_ANIMALS + 1):
        hints = [row.text(f"mouse{number}_{field}") for field in ("role", "subject")]
        asked = row.names(f"mouse{number}_track") or [hint for hint in hints if hint and plain(hint) in position][:1]
        if absent := [name for name in asked if plain(name) not in position]:
            cause = f"{row.pose.name} has no track {absent[0]!r} (it has: {', '.join(names) or 'one, unnamed'})"
            raise row.error(cause, f"Put one of these in mouse{number}_track.")
        if asked:
            named[number] = [position.get(name, position[plain(name)]) for name in asked]
    used = [track for group in named.values() for track in group]
    if len(set(used)) < len(used):
        raise row.error("one track is given twice", "Give each mouseN_track a track of its own.")
    return named


def true_tracks(tracks: Tracks, min_likelihood: float, path: Path, remedy: str) -> list[int]:
    """The tracks that are animals, in the file's order or, if they are called mouse1, mouse2 and so on, in that."""
    false = false_tracks(tracks, min_likelihood)
    if cause := fragmentation(tracks, false):
        raise InputError(path, cause, remedy)
    names = {track: plain(name) for track, name in enumerate(tracks.animals) if track not in false}
    if len(names) > MAX_ANIMALS:
        raise InputError(path, f"has {len(names)} tracks, past the limit of {MAX_ANIMALS} animals", remedy)
    for track, reason in false.items():
        warn(f"{path}: the track {tracks.animals[track]!r} is left out, since it {reason}.")
    numbered = [f"mouse{number}" for number in range(1, len(names) + 1)]
    if set(names.values()) == set(numbered):
        return sorted(names, key=lambda track: numbered.index(names[track]))
    return list(names)


def _completed(named: dict[int, list[int]], row: Row, tracks: Tracks, min_likelihood: float) -> list[list[int]]:
    """Check the table's choice of tracks. If it names one animal of a pair, the other track is the partner."""
    names = tracks.animals
    present = presence(tracks.xy)
    false = false_tracks(tracks, min_likelihood)
    others = [track for track in range(len(names)) if not any(track in group for group in named.values())]
    sound = [track for track in others if track not in false and present[:, track].mean() >= MIN_PRESENCE]
    for number, group in named.items():
        seen = np.asarray(present[:, group].any(axis=1))
        for track in sound:
            if take_turns(seen, present[:, track]):
                cause = f"its tracks are broken into fragments: {names[track]!r} seems to continue mouse{number}"
                raise InputError(row.pose, cause, f"{JOIN_TRACKS} If it is another animal, set the window.")
    if len(sound) == 1 and set(named) in ({1}, {2}):
        named = {1: sound, 2: sound} | named
        others.remove(sound[0])
    if unnamed := sorted(set(range(1, max(named))) - set(named)):
        raise row.error(f"mouse{unnamed[0]}_track is empty", "Number the animals from 1, without gaps.")
    for track, name in enumerate(names):
        if track in others:
            reason = false.get(track, "is not named in the table")
            warn(f"{row.pose}: the track {name!r} is left out, since it {reason}.")
        elif track in false and [track] in named.values():
            warn(f"{row.pose}: the table names the track {name!r}, but it {false[track]}.")
    return [named[number] for number in sorted(named)]


def find_animal(name: str, animals: list[Animal]) -> int | None:
    """The number of the only animal with this subject, or else role, track, id or number (mouse2, 2)."""
    if not name:
        return None
    for spellings in zip(*((a.subjects, [a.role], a.tracks, [a.id]) for a in animals)):
        if found := [animal.number for animal, own in zip(animals, spellings) if plain(name) in map(plain, own)]:
            return found[0] if len(found) == 1 else None
    return next((animal.number for animal in animals if name.removeprefix("mouse") == str(animal.number)), None)
