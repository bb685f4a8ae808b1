"""Folds, by video where there are enough and otherwise by blocks of time. They never depend on a training seed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..data.catalogue import Entry
from ..data.spans import as_mask

HOLD_OUT = 4  # a single network is trained beside one held-out part in this many
NEVER_HELD_OUT = -1
MIN_BLOCK_S = 60.0  # for a video to give each fold more than one block
MAX_BLOCKS_A_FOLD = 3


class Block(NamedTuple):
    """Frames of one video that one fold holds out."""

    video: int
    start: int
    stop: int
    fold: int


def assign_blocks(entries: list[Entry], folds: int) -> list[Block]:
    """With several folds, every frame of every video is held out once. A single fold holds out a quarter of the videos.

    Videos stay whole, but for those of a lab with fewer than there are folds, and those that alone show an action.
    """
    groups = related_groups(sorted(entries, key=lambda entry: entry.video.id))
    fair = [group for group in groups if any(len(entry.fair_spans()) for entry in group)] or groups
    fold_of = assign_folds([entry for group in fair for entry in group], folds if folds > 1 else HOLD_OUT)
    if folds == 1:
        return [Block(e.video.id, 0, e.pose.frames, 0) for e in entries if fold_of.get(e.video.id) == 0]
    group_counts, blocks = Counter(group[0].video.lab for group in fair), []
    for number, group in enumerate(groups):
        fold = fold_of.get(group[0].video.id, number % folds)
        if fold == NEVER_HELD_OUT or (group[0].video.id in fold_of and group_counts[group[0].video.lab] < folds):
            blocks += [block for entry in group for block in _time_blocks(entry, group, folds, number)]
        else:
            blocks += [Block(entry.video.id, 0, entry.pose.frames, fold) for entry in group]
    return blocks


def _time_blocks(entry: Entry, group: list[Entry], folds: int, first_fold: int) -> list[Block]:
    """Blocks with equal shares of the scored time, dealt in turn. Copies of a track are cut at the same frames."""
    copies = [other for other in group if other.pose.fingerprint == entry.pose.fingerprint]
    scored = np.flatnonzero(as_mask([span for copy in copies for span in copy.scored_spans()], entry.pose.frames))
    count = folds * int(np.clip(len(scored) / copies[0].video.fps / folds // MIN_BLOCK_S, 1, MAX_BLOCKS_A_FOLD))
    cuts = _equal_cuts(scored, count)
    watched = min((frames for copy in copies for frames in _watched_frames(copy)), key=len, default=scored)
    if len(watched) < len(scored) / 2:  # an action that was scored in a small part must still reach every fold
        cuts |= _equal_cuts(watched, folds)
    edges = pairwise([0, *sorted(cuts), entry.pose.frames])
    return [Block(entry.video.id, start, stop, (first_fold + i) % folds) for i, (start, stop) in enumerate(edges)]


def _equal_cuts(frames: np.ndarray, count: int) -> set[int]:
    return set(frames[np.arange(1, count) * len(frames) // count].tolist()) if len(frames) else set()


def _watched_frames(entry: Entry) -> Iterator[np.ndarray]:
    """For each pair and action with a bout, the frames in which it was scored."""
    for pair, actions in entry.scored_actions().items():
        yield from (np.flatnonzero(row >= 0) for row in entry.frame_labels(pair, actions) if (row > 0).any())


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
        held[entry.video.lab, ""] += 1 + sum(stop - start for start, stop in entry.scored_spans())
        held.update((entry.video.lab, bout.action) for bout in entry.scored_bouts())
    return held


def _links(entry: Entry, animals: bool) -> list[Hashable]:
    return [entry.pose.fingerprint, *((entry.video.lab, animal) for animal in entry.video.subjects.values() if animals)]


def _connect(entries: list[Entry], links: Iterable[list[Hashable]]) -> list[list[Entry]]:
    """The connected components of the entries, where sharing a link connects two."""
    first_with: dict[Hashable, int] = {}
    linked = [(i, first_with.setdefault(link, i)) for i, own in enumerate(links) for link in own]
    edges = np.array(linked, int).reshape(-1, 2)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(entries), len(entries)))
    groups = defaultdict(list)
    for component, entry in zip(connected_components(graph, directed=False)[1], entries):
        groups[component].append(entry)
    return list(groups.values())
