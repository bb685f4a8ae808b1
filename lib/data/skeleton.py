"""Body part names: ours, the usual spellings of each, and those that we know but have no use for."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..errors import InputError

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
FRONTS = ({"nose"}, {"head"}, {"ear_left", "ear_right"}, {"neck"})  # any one of these tells the front of the animal

_PART_BY_SPELLING = {spelling: part for part, spellings in SPELLINGS.items() for spelling in spellings.split()}
_UNUSED = re.compile(r"paw|leg|limb|foot|spine|headpiece|implant|eye|shoulder|fhip|^tail(middle|mid)?\d+$")


def _spelling(name: str) -> str:
    """Lower case without separators and with the side last: `L_ear`, `leftEar` and `earL` all give `earleft`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name).lower())
    joined = "".join({"l": "left", "r": "right"}.get(word, word) for word in words)
    joined = {"lear": "earleft", "earl": "earleft", "earr": "earright"}.get(joined, joined)
    return re.sub(r"^(left|right)(.+)", r"\2\1", joined)


def canonical_part(name: str, declared: Mapping[str, str]) -> str | None:
    """Our name for a lab's part, if we have one. `declared` (ours -> theirs) overrules the usual spellings."""
    for part, theirs in declared.items():
        if theirs.casefold() == name.casefold():
            return part
    return _PART_BY_SPELLING.get(_spelling(name))


def match_parts(names: Iterable[str], declared: Mapping[str, str]) -> dict[str, int]:
    """Each of our parts among `names`, with its position.

    Where several could be one part (`tail` beside `tail_base`), the declared one wins, then the most explicit.
    """
    declared_names = {theirs.casefold() for theirs in declared.values()}
    candidates = []
    for index, name in enumerate(names):
        if part := canonical_part(name, declared):
            rank = -1 if name.casefold() in declared_names else SPELLINGS[part].split().index(_spelling(name))
            candidates.append((rank, index, part))
    return {part: index for _, index, part in sorted(candidates, reverse=True)}


def unknown_parts(names: Iterable[str], declared: Mapping[str, str], ignored: Iterable[str] = ()) -> list[str]:
    """The names that are neither ours, nor ignored, nor of a kind that the skeleton has no place for (paws, eyes)."""
    ignored = {name.casefold() for name in ignored}
    return [
        name
        for name in names
        if not (canonical_part(name, declared) or name.casefold() in ignored or _UNUSED.search(_spelling(name)))
    ]


def require_skeleton(names: list[str], declared: Mapping[str, str], path: Path) -> None:
    """Refuse parts that do not give the two ends of an animal; everything between can be derived."""
    parts = set(match_parts(names, declared))
    lacking = "tail_base" if "tail_base" not in parts else None if any(f <= parts for f in FRONTS) else "nose"
    if lacking:
        example = next(iter(unknown_parts(names, declared)), "its name")
        raise InputError(
            path,
            f"no body part can stand for {lacking} (found: {', '.join(names)})",
            f'Name it in dataset.toml under [body_parts], for example: {lacking} = "{example}"',
        )
