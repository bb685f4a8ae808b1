"""Choose the model's decoder and, for each part of the held-out time, one that never saw that part."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from functools import partial
from itertools import combinations

import numpy as np

from ..config import Settings
from ..data.catalogue import Entry, Vocabulary
from ..data.spans import as_mask, runs
from ..data.video import PairAction
from ..predict.decode import ALL_LABS, Decoder, Rivalry, Threshold, Thresholds, rivalry, rows_of, smooth_row
from ..predict.thresholds import ENOUGH_BOUTS, Grid, Sample, choose
from ..training.splits import Block, assign_blocks
from ..work.parallel import parallel_map
from .metric import LabAction

PARTS = 5
UNFAIR = -1  # the part for scored time that a model chose or labelled
MAX_OVERLAP = 0.05  # of the rarer action's time; so little is a slip at the edges of bouts

Totals = dict[LabAction, np.ndarray]  # [2, 2]: an action decoded alone, and among its rivals; its frames, and its bouts
PartSample = tuple[LabAction, int, Sample]
Overlap = tuple[str, int, dict[Rivalry, np.ndarray]]  # lab, part and `_overlaps`


def deal_parts(entries: list[Entry]) -> dict[int, list[Block]]:
    """Each video's blocks, which together cover it. Parts are dealt as folds are, and a block's `fold` is its part."""
    blocks = defaultdict(list)
    for block in assign_blocks(entries, PARTS):
        blocks[block.video].append(block)
    return dict(blocks)


def row_labels(entry: Entry, actions: Container[str]) -> tuple[list[PairAction], np.ndarray]:
    """The scored rows of these actions, and their `Entry.frame_labels`."""
    scored = entry.scored_actions(actions)
    labels = [entry.frame_labels(pair, own) for pair, own in scored.items()]
    return rows_of(scored), np.concatenate([np.empty((0, entry.pose.frames), np.int8), *labels])


def fit_decoders(
    entries: list[Entry],
    blocks: dict[int, list[Block]],
    held_out: Callable[[Entry], np.ndarray | None],
    vocabulary: Vocabulary,
    settings: Settings,
) -> tuple[Decoder, dict[int, Decoder]]:
    """The decoder that all labels choose, and for each part the one that the other parts choose.

    `held_out` gives a video's probabilities for its `row_labels`, or None if it has none.
    """
    fitting = _Fitting(blocks, vocabulary, settings)
    for samples, overlaps in parallel_map(fitting.read_labels, entries, settings, "bout lengths"):
        fitting.add(samples)
        fitting.overlaps += overlaps
    parts = sorted({block.fold for own in blocks.values() for block in own})
    grids = defaultdict(set)  # all that any of the decoders will ask for
    for left_out in (None, *parts):
        chosen = fitting.samples_without(left_out)
        for (lab, action), sample in chosen.items():
            is_pooled = sample is chosen[ALL_LABS, action]
            grids[ALL_LABS if is_pooled else lab, action].add(sample.grid(settings.for_lab(lab)))
    for samples in parallel_map(partial(fitting.try_grids, held_out, grids), entries, settings, "thresholds"):
        fitting.add(samples)

    # Each action was tried alone. A second choice makes up for what the first one's rivals took from it.
    first = {left_out: fitting.decoder_without(left_out, {}) for left_out in (None, *parts)}
    totals: dict[int | None, Totals] = {left_out: {} for left_out in first}
    for found in parallel_map(partial(fitting.try_together, held_out, first), entries, settings, "overlaps"):
        for left_out, (lab, action), amounts in found:
            for key in {(lab, action), (ALL_LABS, action)}:
                totals[left_out][key] = totals[left_out].get(key, 0) + amounts
    without = {part: fitting.decoder_without(part, totals[part]) for part in parts}
    return fitting.decoder_without(None, totals[None]), without


class _Fitting:
    """What the labels and the held-out probabilities show, kept apart by part."""

    def __init__(self, blocks: dict[int, list[Block]], vocabulary: Vocabulary, settings: Settings) -> None:
        self.blocks, self.vocabulary, self.settings = blocks, vocabulary, settings
        self.samples = defaultdict[LabAction, dict[int, Sample]](dict)
        self.overlaps: list[Overlap] = []

    def add(self, samples: list[PartSample]) -> None:
        for key, part, sample in samples:
            self.samples[key].setdefault(part, Sample()).add(sample)

    def labels_by_part(self, entry: Entry) -> tuple[list[PairAction], list[tuple[int, slice, np.ndarray]]]:
        """A video's rows; and each of its parts, that part's frames, and their labels where they are of the part."""
        rows, labels = row_labels(entry, self.vocabulary.actions)
        is_fair = as_mask(entry.fair_spans(), entry.pose.frames)
        fair, unfair = (np.where(mask, labels, np.int8(-1)) for mask in (is_fair, ~is_fair))
        blocks = self.blocks[entry.video.id]
        parts = [(part, slice(start, stop), fair[:, start:stop]) for _, start, stop, part in blocks]
        return rows, parts + [(UNFAIR, slice(None), unfair)] * bool((unfair >= 0).any())

    def read_labels(self, entry: Entry) -> tuple[list[PartSample], list[Overlap]]:
        (rows, parts), video = self.labels_by_part(entry), entry.video
        samples, overlaps = [], []
        for part, _, labels in parts:
            samples += [((video.lab, row[1]), part, Sample.of_labels(own, video.fps)) for row, own in zip(rows, labels)]
            overlaps.append((video.lab, part, _overlaps(rows, labels, self.vocabulary.undirected)))
        return samples, overlaps

    def try_grids(
        self, held_out: Callable[[Entry], np.ndarray | None], grids: dict[LabAction, set[Grid]], entry: Entry
    ) -> list[PartSample]:
        """The grids of the video's lab, and those of all labs together."""
        if (probabilities := held_out(entry)) is None:
            return []
        (rows, parts), lab, fps = self.labels_by_part(entry), entry.video.lab, entry.video.fps
        smoothing = self.settings.for_lab(lab).smoothing
        samples = defaultdict[tuple[str, int], Sample](Sample)
        for i, (_, action) in enumerate(rows):
            wanted = {*grids.get((lab, action), ()), *grids.get((ALL_LABS, action), ())}
            smoothed = {grid: smooth_row(probabilities[i], grid.smooth_s, fps, smoothing) for grid in wanted}
            for part, frames, labels in parts:
                own = {grid: values[frames] for grid, values in smoothed.items()}
                samples[action, part].add(Sample.of_trials(own, labels[i], fps))
        return [((lab, action), part, sample) for (action, part), sample in samples.items()]

    def try_together(
        self, held_out: Callable[[Entry], np.ndarray | None], decoders: dict[int | None, Decoder], entry: Entry
    ) -> list[tuple[int | None, LabAction, np.ndarray]]:
        """For each decoder and row, the `Totals` of the fair time that the decoder may see."""
        lab = entry.video.lab
        if not self.settings.for_lab(lab).match_labels or (probabilities := held_out(entry)) is None:
            return []
        (rows, parts), found = self.labels_by_part(entry), []
        for left_out, decoder in decoders.items():
            seen = [(frames, labels) for part, frames, labels in parts if part not in (left_out, UNFAIR)]
            if not (rows and seen):
                continue
            is_seen = np.zeros(probabilities.shape, bool)
            for frames, labels in seen:
                is_seen[:, frames] = labels >= 0
            smoothed = decoder.smoothed(entry, rows, probabilities)
            both = [decoder.for_reports(entry, rows, smoothed, exclusive) & is_seen for exclusive in (False, True)]
            for (_, action), *masks in zip(rows, *both):
                amounts = np.array([(np.count_nonzero(mask), len(runs(mask))) for mask in masks])
                found.append((left_out, (lab, action), amounts))
        return found

    def samples_without(self, left_out: int | None) -> dict[LabAction, Sample]:
        """What decides each action that a lab shows: its own bouts if they are enough, and else those of all labs."""
        shown = {}
        for key, by_part in sorted(self.samples.items()):
            sample = Sample.joined(own for part, own in by_part.items() if part not in (left_out, UNFAIR))
            if len(sample.bouts_s) < ENOUGH_BOUTS and UNFAIR in by_part:  # many biased bouts tell more than a few
                sample.add(by_part[UNFAIR])
            if sample.bouts_s:
                shown[key] = sample
        chosen = {}
        for action in sorted({action for _, action in shown}):
            by_lab = {lab: sample for (lab, own), sample in shown.items() if own == action}
            pooled = chosen[ALL_LABS, action] = Sample.joined(by_lab.values())
            for lab, sample in by_lab.items():
                is_enough = len(sample.bouts_s) >= self.settings.for_lab(lab).min_lab_bouts
                chosen[lab, action] = sample if is_enough else pooled
        return chosen

    def decoder_without(self, left_out: int | None, totals: Totals) -> Decoder:
        samples, labs = self.samples_without(left_out), (ALL_LABS, *self.vocabulary.labs)

        def thresholds(for_reports: bool) -> Thresholds:
            by_lab: dict[str, dict[str, Threshold]] = {lab: {} for lab in labs}
            for (lab, action), sample in samples.items():
                alone, together = totals.get((lab, action), np.zeros((2, 2)))
                kept = (together + 1) / (alone + 1)
                by_lab[lab][action] = choose(sample, self.settings.for_lab(lab), for_reports, kept)
            return Thresholds(by_lab.pop(ALL_LABS), by_lab)

        overlaps = [(lab, frames) for lab, part, frames in self.overlaps if part != left_out]
        exclusive = {lab: _exclusive(frames for own, frames in overlaps if lab in (own, ALL_LABS)) for lab in labs}
        return Decoder(self.settings, self.vocabulary.undirected, thresholds(True), thresholds(False), exclusive)


def _overlaps(rows: list[PairAction], labels: np.ndarray, undirected: list[str]) -> dict[Rivalry, np.ndarray]:
    """The frames of both actions, of the first and of the second, in the time for which both were scored."""
    active = labels[:, (labels > 0).any(axis=0)]
    is_on, is_scored = (active > 0).astype(np.float32), (active >= 0).astype(np.float32)
    both, each = is_on @ is_on.T, is_on @ is_scored.T
    overlaps: dict[Rivalry, np.ndarray] = {}
    for i, j in combinations(sorted(range(len(rows)), key=lambda i: rows[i][1]), 2):
        if key := rivalry(rows[i], rows[j], undirected):
            overlaps[key] = overlaps.get(key, 0) + np.array([both[i, j], each[i, j], each[j, i]], np.int64)
    return overlaps


def _exclusive(overlaps: Iterable[dict[Rivalry, np.ndarray]]) -> list[Rivalry]:
    totals: dict[Rivalry, np.ndarray] = {}
    for own in overlaps:
        for key, frames in own.items():
            totals[key] = totals.get(key, 0) + frames
    return [key for key, (both, *each) in sorted(totals.items()) if both <= MAX_OVERLAP * min(each)]
