"""Folds by video. They depend on the data alone, never on a training seed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from ..data.catalogue import Entry

HOLD_OUT = 4  # a single network is trained beside one held-out part in this many
NEVER_HELD_OUT = -1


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

    A single network holds out fold 0. A group that alone shows a lab or an action is `NEVER_HELD_OUT`.
    """
    groups = related_groups(sorted(entries, key=lambda entry: entry.video.id))
    holdings = [_holdings(group) for group in groups]
    kinds = sorted(set().union(*holdings))
    amounts = np.array([[holding[kind] for kind in kinds] for holding in holdings], float)
    shares = amounts / amounts.sum(axis=0)
    filled = np.zeros((folds, len(kinds)))
    fold_of: dict[int, int] = {}
    for i in np.argsort(-(shares**2).sum(axis=1), kind="stable"):
        fold = NEVER_HELD_OUT
        if shares[i].max() < 1:
            fold = int(np.argmin(filled @ shares[i] + 1e-9 * filled.sum(axis=1)))
            filled[fold] += shares[i]
        fold_of |= {entry.video.id: fold for entry in groups[i]}
    # The groups with the rarest actions were dealt first, so the last fold is the one that training can best spare.
    last = max(fold_of.values())
    return {video: fold if fold == NEVER_HELD_OUT else (fold + 1) % (last + 1) for video, fold in fold_of.items()}


def _holdings(group: list[Entry]) -> Counter[tuple[str, str]]:
    held: Counter[tuple[str, str]] = Counter()
    for entry in group:
        held[entry.video.lab, ""] += entry.pose.frames
        held.update((entry.video.lab, bout.action) for bout in entry.scored_bouts())
    return held


def _links(entry: Entry, animals: bool) -> list[Hashable]:
    return [entry.pose.fingerprint, *((entry.video.lab, animal) for animal in entry.video.subjects.values() if animals)]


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
