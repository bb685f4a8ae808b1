"""Animals inside body part names, as in `B_Nose`, `W_Nose` or `Nose_1`, `Nose_2` or `nose`, `nose2`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..data.skeleton import canonical_part
from ..data.tracks import Tracks, as_landmark

NOT_ANIMALS = re.compile(  # words that tell one animal's parts from each other
    r"(?i)left|right|l|r|front|hind|back|top|bottom|side|upper|lower|tip|base|end|mid|middle|cent(er|re)|bridge"
)
UNMARKED = "unmarked"  # the animal whose parts have plain names
_JOINT = re.compile(r"[_\-. ]+|(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Za-z])")
_ANIMAL_WORD = re.compile(r"(?i)(mouse|rat|animal|m|intruder|partner|stim|stimulus|juvenile|female|male|other)?_?\d*")
Split = dict[str, tuple[str, str]]  # the whole name -> its animal and its part


def with_animals_apart(tracks: Tracks) -> Tracks:
    """Take the animals out of the part names of a file with one track. A name that is left over is a landmark's."""
    split = split_animals(tracks.parts) if len(tracks.animals) == 1 else {}
    if not split:
        return tracks
    animals = list(dict.fromkeys(split[name][0] for name in tracks.parts if name in split))
    if all(animal.isdecimal() for animal in animals):
        animals.sort(key=int)
    parts = list(dict.fromkeys(split[name][1] for name in tracks.parts if name in split))
    xy = np.full((len(tracks.xy), len(animals), len(parts), 2), np.nan, np.float32)
    likelihood = np.full(xy.shape[:3], np.nan, np.float32)
    landmarks = dict(tracks.landmarks)
    assert tracks.likelihood is not None
    for index, name in enumerate(tracks.parts):
        point = tracks.xy[:, 0, index], tracks.likelihood[:, 0, index]
        if name in split:
            place = np.s_[:, animals.index(split[name][0]), parts.index(split[name][1])]
            xy[place], likelihood[place] = point
        else:
            landmarks[name] = as_landmark(*point)
    return replace(tracks, xy=xy, animals=animals, parts=parts, likelihood=likelihood, landmarks=landmarks)


def split_animals(names: list[str]) -> Split:
    """The names that hold an animal. Empty if the names read best as the parts of one animal."""
    ranked = [(rank, split) for split in _candidates(names) if (rank := _rank(split, names))]
    split = max(ranked, key=lambda candidate: candidate[0])[1] if ranked else _beside_plain_names(names)
    spellings: dict[str, str] = {}  # one animal's `snout` is the other's `nose`
    for name, (animal, part) in split.items():
        if (animal, spelling := spellings.setdefault(_meaning(part), part)) not in split.values():
            split[name] = animal, spelling
    return split


def _meaning(part: str) -> str:
    return canonical_part(part, {}) or part.casefold()


def _by_animal(names: list[str], animal_first: bool) -> dict[str, Split]:
    """Each prefix, or each suffix, with all the names that carry it."""
    by_animal: dict[str, Split] = defaultdict(dict)
    for name in names:
        for joint in _JOINT.finditer(name):
            before, after = name[: joint.start()], name[joint.end() :]
            animal, part = (before, after) if animal_first else (after, before)
            if animal and part:
                by_animal[animal][name] = animal, part
    return by_animal


def _beside_plain_names(names: list[str]) -> Split:
    """One animal has plain names, and each other one repeats its nose, or its head and two more parts, with a mark."""
    plain_parts = {_meaning(name) for name in names}
    for animal_first in (True, False):
        marked: Split = {}
        for animal, own in _by_animal(names, animal_first).items():
            own = {name: pair for name, pair in own.items() if not canonical_part(name, {})}
            repeated = {_meaning(part) for _, part in own.values()} & plain_parts
            has_head = "nose" in repeated or ("head" in repeated and len(repeated) > 2)
            if has_head and (len(repeated) > 1 or _ANIMAL_WORD.fullmatch(animal)) and not NOT_ANIMALS.fullmatch(animal):
                marked |= own
        if marked:
            first = "1" if all(animal.isdigit() and int(animal) > 1 for animal, _ in marked.values()) else UNMARKED
            return {name: (first, name) for name in names if name not in marked} | marked
    return {}


def _candidates(names: list[str]) -> Iterator[Split]:
    """Each set of prefixes, or of suffixes, that share a part, with all the names that carry them."""
    for animal_first in (True, False):
        by_animal = _by_animal(names, animal_first)
        owners: dict[str, list[str]] = defaultdict(list)
        for own in by_animal.values():
            for animal, part in own.values():
                owners[_meaning(part)].append(animal)
        for animals in dict.fromkeys(map(tuple, owners.values())):
            yield {name: pair for animal in animals for name, pair in by_animal[animal].items()}


def _rank(split: Split, names: list[str]) -> tuple[bool, int, int] | None:
    """How well a split reads, or None if it cannot be right. A head for each animal is the best sign."""
    parts: dict[str, set[str]] = defaultdict(set)
    for animal, part in split.values():
        parts[animal].add(_meaning(part))
    if len(parts) < 2 or all(NOT_ANIMALS.fullmatch(animal) for animal in parts):
        return None
    shared = set.intersection(*parts.values())
    has_heads = bool(shared & {"nose", "head"})
    left_over = [name for name in names if name not in split]
    if has_heads:
        # A plain `center` beside whole animals marks the arena.
        parts_left = {canonical_part(name, {}) for name in left_over} - {None}
        plausible = len(shared) > 1 and not parts_left - ({"body_center"} if "nose" in shared else set())
    else:
        plausible = len(shared) > 2 and not left_over and not any(part.isdigit() for part in shared)
    return (has_heads, len(split), -len(parts)) if plausible else None
