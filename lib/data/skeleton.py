"""Body part names: ours, the usual spellings of each, and one plain form for any other."""

import re
from collections.abc import Mapping
from itertools import chain, count
from pathlib import Path

from ..errors import InputError
from .recording import NODES

SPELLINGS = {
    "nose": "nose snout nosetip snouttip muzzle",
    "head": "head headcenter headcentre headmid midhead headmidpoint forehead",
    "ear_left": "earleft",
    "ear_right": "earright",
    "neck": "neck nape neckbase headbase",
    "body_center": (
        "bodycenter bodycentre mousecenter center centre centroid body midbody bodymid trunk torso back midback"
    ),
    "lateral_left": "lateralleft latleft sideleft flankleft bodyleft midsideleft sidebodyleft",
    "lateral_right": "lateralright latright sideright flankright bodyright midsideright sidebodyright",
    "hip_left": "hipleft bhipleft haunchleft",
    "hip_right": "hipright bhipright haunchright",
    "tail_base": "tailbase basetail tail tailstart tailroot tti baseoftail",
    "tail_midpoint": "tailmidpoint tailmid tailmiddle midtail tailm tailcenter tailcentre",
    "tail_tip": "tailtip tailend taile tiptail",
}
PARTS = tuple(SPELLINGS)

_PART_BY_SPELLING = {spelling: part for part, spellings in SPELLINGS.items() for spelling in spellings.split()}
SIDES = ("left", "right")
_ABBREVIATIONS = {"l": "left", "r": "right", "lear": "ear left", "earl": "ear left", "earr": "ear right"}
_ABBREVIATIONS |= {
    letters: f"{end} {side}"
    for end in ("fore", "hind")
    for side in SIDES
    for letters in (end[0] + side[0], side[0] + end[0])
}


def _words_and_side(name: str) -> tuple[str, str]:
    """Lower case without separators, and the side apart: `L_ear`, `leftEar` and `earL` all give `ear` and `left`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name).lower())
    words = [word for whole in words for word in _ABBREVIATIONS.get(whole, whole).split()]
    joined = "".join(sorted(words, key=lambda word: word in SIDES))
    joined = re.sub(r"^(left|right)(.+)", r"\2\1", joined)
    side = next((side for side in SIDES if joined.endswith(side)), "")
    return joined.removesuffix(side), side


def _spelling(name: str) -> str:
    return "".join(_words_and_side(name))


def mirrored_part(part: str) -> str:
    """The part on the animal's other side; the part itself if it has no side."""
    body, _, side = part.rpartition("_")
    return f"{body}_{SIDES[1 - SIDES.index(side)]}" if side in SIDES else part


def canonical_part(name: str, declared: Mapping[str, str]) -> str | None:
    """Our name for a lab's part, if we have one. `declared` (ours -> theirs) overrules the usual spellings."""
    for part, theirs in declared.items():
        if theirs.casefold() == name.casefold():
            return part
    return _PART_BY_SPELLING.get(_spelling(name))


def match_parts(names: list[str], declared: Mapping[str, str]) -> dict[str, int]:
    """Each of our parts among `names`, with its position.

    Where several could be one part (`tail` beside `tail_base`), the declared one wins, then the most explicit.
    """
    declared_names = {theirs.casefold() for theirs in declared.values()}
    candidates = []
    for index, name in enumerate(names):
        if part := canonical_part(name, declared):
            rank = -1 if name.casefold() in declared_names else SPELLINGS[part].split().index(_spelling(name))
            candidates.append((rank, index, part))
    found = {part: index for _, index, part in sorted(candidates, reverse=True)}
    implied = {part: index for part, index in _implied_parts(names, found).items() if index not in found.values()}
    return implied | found


def _implied_parts(names: list[str], found: Mapping[str, int]) -> dict[str, int]:
    """Parts that only their company explains: `Rear` beside `Lear`, and points numbered along the tail."""
    positions = {name.casefold(): index for index, name in enumerate(names)}
    implied = {"ear_right": positions["rear"]} if {"lear", "rear"} <= set(positions) else {}
    numbers = {
        index: _spelling(name).removeprefix("tail") for index, name in enumerate(names) if "tail" in name.lower()
    }
    tail = sorted((index for index in numbers if numbers[index].isdecimal()), key=lambda index: int(numbers[index]))
    if len(tail) >= 3 and "tail_base" in found and "tail_midpoint" not in found:  # SuperAnimal has tail1 to tail5
        if "tail_tip" not in found:
            implied["tail_tip"] = tail.pop()
        implied["tail_midpoint"] = tail[len(tail) // 2]
    return implied


def part_names(names: list[str], declared: Mapping[str, str]) -> list[str]:
    """A different name for each part: ours where we have one, and otherwise a plain one, such as `forepaw_left`."""
    ours = {index: part for part, index in match_parts(names, declared).items()}
    taken, result = {*PARTS, *NODES}, []
    for index, name in enumerate(names):
        words, side = _words_and_side(name)
        forms = (f"{words or 'part'}{number}_{side}".rstrip("_") for number in chain([""], count(2)))
        result.append(ours.get(index) or next(form for form in forms if form not in taken))
        taken.add(result[-1])
    return result


def require_skeleton(names: list[str], path: Path) -> None:
    """Any two points give an animal a length and a direction; all else can be derived."""
    if len(names) < 2:
        cause = f"has fewer than two body parts (found: {', '.join(names) or 'none'})"
        raise InputError(path, cause, "Track at least two, such as the nose and the tail base.")
