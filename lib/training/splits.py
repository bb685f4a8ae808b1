"""Folds by video. They depend on the data alone, never on a training seed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from ..catalogue import Entry

HOLD_OUT = 4  # a single network is trained beside one held-out part in this many


def related_groups(entries: list[Entry]) -> list[list[Entry]]:
    """Videos that must stay together: copies of a track, and recordings of one animal.

    Where animals would tie all of a lab's videos together, nothing could be held out, so only copies count there.
    """
    tied = tied_labs(entries)
    return _connect(entries, [_links(entry, animals=entry.video.lab not in tied) for entry in entries])


def tied_labs(entries: list[Entry]) -> list[str]:
    """The labs with several videos, which shared animals join into one group."""
    videos = Counter(entry.video.lab for entry in entries)
    groups = _connect(entries, [_links(entry, animals=True) for entry in entries])
    whole = (Counter(entry.video.lab for entry in group).items() for group in groups)
    return sorted(lab for counts in whole for lab, count in counts if count == videos[lab] > 1)


def assign_folds(entries: list[Entry], folds: int) -> dict[int, int]:
    """Each video's fold, spreading every lab's frames and every action's bouts as evenly as the groups allow.

    Fold 0 is the one that a single network holds out, so it is served last: what occurs only once is learnt from.
    """
    groups = related_groups(sorted(entries, key=lambda entry: entry.video.id))
    holdings = [_holdings(group) for group in groups]
    kinds = sorted(set().union(*holdings))
    amounts = np.array([[holding[kind] for kind in kinds] for holding in holdings], float)
    shares = amounts / amounts.sum(axis=0)
    filled = np.zeros((folds, len(kinds)))
    fold_of: dict[int, int] = {}
    for i in np.argsort(-(shares**2).sum(axis=1), kind="stable"):
        crowding = filled @ shares[i] + 1e-9 * filled.sum(axis=1)
        if (shares[i] == 1).any():
            crowding[0] = np.inf
        fold = int(np.argmin(np.roll(crowding, -1)) + 1) % folds
        filled[fold] += shares[i]
        fold_of |= {entry.video.id: fold for entry in groups[i]}
    used = sorted(set(fold_of.values()))
    if len(used) > 1 and 0 not in used:  # few groups: the last one served is held out
        last = min(used, key=lambda fold: (filled[fold].max() == 1, -fold))
        fold_of = {video: 0 if fold == last else fold for video, fold in fold_of.items()}
    return fold_of


def _holdings(group: list[Entry]) -> Counter[tuple[str, str]]:
    held: Counter[tuple[str, str]] = Counter()
    for entry in group:
        held[entry.video.lab, ""] += entry.pose.frames
        held.update((entry.video.lab, bout.action) for bout in entry.scored_bouts())
    return held


def _links(entry: Entry, animals: bool) -> list[Hashable]:
    return [entry.pose.track, *((entry.video.lab, animal) for animal in entry.video.subjects.values() if animals)]


def _connect(entries: list[Entry], links: Iterable[list[Hashable]]) -> list[list[Entry]]:
    """The connected components of the entries, where sharing a link connects two."""
    parent = list(range(len(entries)))

    def root(i: int) -> int:
        while parent[i] != i:
            parent[i] = parent[parent[i]]
            i = parent[i]
        return i

    first_with: dict[Hashable, int] = {}
    for i, entry_links in enumerate(links):
        for link in entry_links:
            parent[root(i)] = root(first_with.setdefault(link, i))
    groups = defaultdict(list)
    for i, entry in enumerate(entries):
        groups[root(i)].append(entry)
    return list(groups.values())
