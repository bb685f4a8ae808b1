"""Animals inside body part names, as in `B_Nose`, `W_Nose` or `Nose_1`, `Nose_2`."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ..data.skeleton import canonical_part

NOT_ANIMALS = {"left", "right", "l", "r", "front", "hind", "back", "top", "bottom", "side", "upper", "lower"}
_JOINT = re.compile(r"[_\-. ]+|(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Za-z])")
Split = dict[str, tuple[str, str]]  # the whole name -> its animal and its part


def split_animals(names: list[str]) -> Split:
    """The names that hold an animal. Empty if the names read best as the parts of one animal."""
    ranked = [(rank, split) for split in _candidates(names) if (rank := _rank(split, names))]
    return max(ranked, key=lambda candidate: candidate[0])[1] if ranked else {}


def _candidates(names: list[str]) -> Iterator[Split]:
    """Each set of prefixes, or of suffixes, that share a part, with all the names that carry them."""
    for animal_first in (True, False):
        by_animal: dict[str, Split] = defaultdict(dict)
        owners: dict[str, list[str]] = defaultdict(list)
        for name in names:
            for joint in _JOINT.finditer(name):
                before, after = name[: joint.start()], name[joint.end() :]
                animal, part = (before, after) if animal_first else (after, before)
                if animal and part:
                    by_animal[animal][name] = animal, part
                    owners[part].append(animal)
        for animals in dict.fromkeys(map(tuple, owners.values())):
            yield {name: pair for animal in animals for name, pair in by_animal[animal].items()}


def _rank(split: Split, names: list[str]) -> tuple[bool, int, int] | None:
    """How well a split reads, or None if it cannot be right. A head for each animal is the best sign."""
    parts: dict[str, set[str]] = defaultdict(set)
    for animal, part in split.values():
        parts[animal].add(part)
    if len(parts) < 2 or all(animal.casefold() in NOT_ANIMALS for animal in parts):
        return None
    shared = set.intersection(*parts.values())
    has_heads = any(canonical_part(part, {}) in ("nose", "head") for part in shared)
    left_over = [name for name in names if name not in split]
    if has_heads:
        plausible = len(shared) > 1 and not any(canonical_part(name, {}) for name in left_over)
    else:
        plausible = len(shared) > 2 and not left_over and not any(part.isdigit() for part in shared)
    return (has_heads, len(split), -len(parts)) if plausible else None
