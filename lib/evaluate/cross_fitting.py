"""Choose the model's decoder and, for each part of the held-out time, one that never saw that part."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise

import numpy as np

from ..config import Settings
from ..data.catalogue import Entry, Vocabulary
from ..data.spans import as_mask
from ..predict.decode import ALL_LABS, Decoder, Rivalry, Row, Threshold, Thresholds, rivalry, rows_of, smooth_row
from ..predict.thresholds import Sample, count_by_probability, for_reports, for_submission, smoothing_length
from ..training.splits import related_groups
from ..work.parallel import parallel_map

PARTS = 10
MIN_GROUPS = 5  # a lab with fewer groups of related videos is cut into blocks of time
UNFAIR = -1  # the part for scored time that a model chose or labelled
MAX_OVERLAP = 0.05  # of the rarer action's time; so little is a slip at the edges of bouts

Block = tuple[int, int, int]  # part, start and stop
Key = tuple[str, str]  # lab and action


def deal_parts(entries: list[Entry]) -> dict[int, list[Block]]:
    """Each video's blocks, which together cover it. Related videos, such as copies of a track, share their parts."""
    by_lab = defaultdict(list)
    for group in related_groups(entries):
        by_lab[group[0].video.lab].append(group)
    blocks = {}
    for groups in by_lab.values():
        fair = [_fair_frames(group) for group in groups]
        is_enough = sum(len(frames) > 0 for frames in fair) >= MIN_GROUPS
        for number, i in enumerate(np.argsort([-len(frames) for frames in fair], kind="stable")):
            edges = [] if is_enough or not len(fair[i]) else fair[i][len(fair[i]) * np.arange(1, PARTS) // PARTS]
            for entry in groups[i]:
                limits = np.array([0, *edges, entry.pose.frames]).clip(max=entry.pose.frames).tolist()
                spans = enumerate(pairwise(limits), number)
                blocks[entry.video.id] = [(part % PARTS, start, stop) for part, (start, stop) in spans if start < stop]
    return blocks


def _fair_frames(group: list[Entry]) -> np.ndarray:
    spans = np.concatenate([entry.fair_spans() for entry in group])
    return np.flatnonzero(as_mask(spans, max(entry.pose.frames for entry in group)))


def row_labels(entry: Entry, actions: Container[str]) -> tuple[list[Row], np.ndarray]:
    """The scored rows of these actions, and their `Entry.frame_labels`."""
    scored = entry.scored_actions(actions)
    labels = [entry.frame_labels(pair, own) for pair, own in scored.items()]
    return rows_of(scored), np.concatenate([np.empty((0, entry.pose.frames), np.int8), *labels])


@dataclass
class PartFacts:
    """What one part of one video shows."""

    lab: str
    part: int
    samples: dict[Row, Sample]
    overlaps: dict[Rivalry, np.ndarray]  # frames of both actions, of the first and of the second, where both are scored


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
    describe = partial(_describe, blocks, vocabulary)
    by_video = list(parallel_map(describe, entries, settings, "bout lengths"))
    facts = [one for own in by_video for one in own]
    left_out = [None, *sorted({part for own in blocks.values() for part, _, _ in own})]
    lengths = defaultdict(set)  # of smoothing: all that any of the decoders will ask for
    for part in left_out:
        for (lab, action), sample in _samples(facts, part, settings).items():
            lengths[lab, action].add(smoothing_length(sample, settings.for_lab(lab)))

    def count(job: tuple[Entry, list[PartFacts]]) -> None:
        if (probabilities := held_out(job[0])) is not None:
            _count(*job, probabilities, blocks, lengths, vocabulary, settings)

    list(parallel_map(count, list(zip(entries, by_video)), settings, "thresholds"))
    whole, *others = (_decoder(facts, part, vocabulary, settings) for part in left_out)
    return whole, {part: decoder for part, decoder in zip(left_out[1:], others) if part is not None}


def _labels_by_part(entry: Entry, blocks: list[Block], labels: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
    """Each part of a video, its frames, and their labels, with all time of other parts as not scored."""
    is_fair = as_mask(entry.fair_spans(), entry.pose.frames)
    for part, start, stop in blocks:
        yield part, slice(start, stop), np.where(is_fair[start:stop], labels[:, start:stop], np.int8(-1))
    if (labels[:, ~is_fair] >= 0).any():
        yield UNFAIR, slice(None), np.where(is_fair, np.int8(-1), labels)


def _describe(blocks: dict[int, list[Block]], vocabulary: Vocabulary, entry: Entry) -> list[PartFacts]:
    rows, labels = row_labels(entry, vocabulary.actions)
    return [
        PartFacts(
            lab=entry.video.lab,
            part=part,
            samples={row: Sample.of_labels(values, entry.video.fps) for row, values in zip(rows, own)},
            overlaps=_overlaps(rows, own, vocabulary.undirected),
        )
        for part, _, own in _labels_by_part(entry, blocks[entry.video.id], labels)
    ]


def _overlaps(rows: list[Row], labels: np.ndarray, undirected: list[str]) -> dict[Rivalry, np.ndarray]:
    active = labels[:, (labels > 0).any(axis=0)]
    is_on, is_scored = (active > 0).astype(np.float32), (active >= 0).astype(np.float32)
    both, alone = is_on @ is_on.T, is_on @ is_scored.T
    overlaps: dict[Rivalry, np.ndarray] = {}
    for i, j in combinations(sorted(range(len(rows)), key=lambda i: rows[i][1]), 2):
        if key := rivalry(rows[i], rows[j], undirected):
            overlaps[key] = overlaps.get(key, 0) + np.array([both[i, j], alone[i, j], alone[j, i]], np.int64)
    return overlaps


def _count(
    entry: Entry,
    facts: list[PartFacts],
    probabilities: np.ndarray,
    blocks: dict[int, list[Block]],
    lengths: dict[Key, set[float]],
    vocabulary: Vocabulary,
    settings: Settings,
) -> None:
    """Give the samples of one video their counts. They also serve all labs together, whose smoothing may differ."""
    rows, labels = row_labels(entry, vocabulary.actions)
    parts = list(_labels_by_part(entry, blocks[entry.video.id], labels))
    smoothing = settings.for_lab(entry.video.lab).smoothing
    for i, (pair, action) in enumerate(rows):
        for smooth_s in lengths[entry.video.lab, action] | lengths[ALL_LABS, action]:
            smoothed = smooth_row(probabilities[i], smooth_s, entry.video.fps, smoothing)
            for own, (_, frames, part_labels) in zip(facts, parts):
                own.samples[pair, action].counts[smooth_s] = count_by_probability(smoothed[frames], part_labels[i])


def _samples(facts: list[PartFacts], left_out: int | None, settings: Settings) -> dict[Key, Sample]:
    """What decides each action that a lab shows: the lab's own bouts if they are enough, and else those of all labs."""
    fair, unfair = defaultdict(list), defaultdict(list)
    for one in facts:
        for (_, action), sample in one.samples.items() if one.part != left_out else ():
            (unfair if one.part == UNFAIR else fair)[one.lab, action].append(sample)
    shown = {}
    for key in sorted({*fair, *unfair}):  # unfair time stands in only where nothing else shows the action
        if usable := [sample for own in (fair, unfair) if (sample := Sample.joined(own[key])).bouts]:
            shown[key] = usable[0]
    pooled = {
        (ALL_LABS, action): Sample.joined(sample for (_, own), sample in shown.items() if own == action)
        for action in sorted({action for _, action in shown})
    }
    return pooled | {
        (lab, action): sample if sample.bouts >= settings.for_lab(lab).min_lab_bouts else pooled[ALL_LABS, action]
        for (lab, action), sample in shown.items()
    }


def _decoder(facts: list[PartFacts], left_out: int | None, vocabulary: Vocabulary, settings: Settings) -> Decoder:
    samples = _samples(facts, left_out, settings)

    def thresholds(choose: Callable[[Sample, Settings], Threshold]) -> Thresholds:
        labs: dict[str, dict[str, Threshold]] = {lab: {} for lab in (ALL_LABS, *vocabulary.labs)}
        for (lab, action), sample in samples.items():
            labs[lab][action] = choose(sample, settings.for_lab(lab))
        return Thresholds(labs.pop(ALL_LABS), labs)

    overlaps: dict[str, dict[Rivalry, np.ndarray]] = {lab: {} for lab in (ALL_LABS, *vocabulary.labs)}
    for one in facts:
        for key, frames in one.overlaps.items() if one.part != left_out else ():
            for lab in {ALL_LABS, one.lab}:
                overlaps[lab][key] = overlaps[lab].get(key, 0) + frames
    exclusive = {
        lab: [key for key, (both, *each) in sorted(own.items()) if both <= MAX_OVERLAP * min(each)]
        for lab, own in overlaps.items()
    }
    return Decoder(settings, vocabulary.undirected, thresholds(for_reports), thresholds(for_submission), exclusive)
