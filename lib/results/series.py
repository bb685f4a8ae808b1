"""One behaviour of one animal or pair through one recording, with its source and the time that it speaks for."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..data.catalogue import Bout, Entry
from ..data.recording import TAIL_TIP, Recording
from ..data.spans import as_mask, merged, no_spans, runs, within
from ..data.video import Pair

LABELS, HELD_OUT, MODEL, NO_SOURCE = "labels", "held-out", "model", "none"
MIN_TRACKED_SHARE = 0.25  # below this, a prediction is not reported
MAX_LOST_S = 30.0  # predictions do not cover a stretch in which an animal has no point for longer

Tracked = dict[int, np.ndarray]  # mouse number -> float32 [frames]: the share of its body's points that were seen


@dataclass(frozen=True, eq=False)
class Series:
    actors: tuple[int, ...]  # one mouse, or both of a pair whose behaviour is undirected
    targets: tuple[int, ...]  # none for an undirected behaviour or one on oneself
    action: str
    pair: Pair  # as the whitelist has it
    source: str = NO_SOURCE
    covered: np.ndarray = field(default_factory=no_spans)  # spans; nothing is known outside them
    bouts: np.ndarray = field(default_factory=no_spans)  # spans, inside `covered`
    probability: np.ndarray | None = None  # float32 [frames], smoothed
    note: str = ""

    @staticmethod
    def blank(pair: Pair, action: str, undirected: Container[str], note: str = "") -> "Series":
        """A series of which nothing is known."""
        if action in undirected or pair[0] == pair[1]:
            return Series(tuple(sorted(set(pair))), (), action, pair, note=note)
        return Series(pair[:1], pair[1:], action, pair, note=note)

    @property
    def key(self) -> tuple[Pair, str]:
        return self.pair, self.action

    @property
    def animals(self) -> tuple[int, ...]:
        return self.actors + self.targets

    @property
    def is_known(self) -> bool:
        return self.source != NO_SOURCE

    def confidences(self) -> list[float]:
        """Each bout's mean probability; NaN for labels."""
        if self.probability is None:
            return [np.nan] * len(self.bouts)
        return [float(self.probability[start:stop].mean()) for start, stop in self.bouts.tolist()]


def tracked_shares(recording: Recording) -> Tracked:
    counts = np.einsum("fan->af", recording.seen[:, :, :TAIL_TIP].view(np.uint8))
    return dict(zip(recording.animals, counts / np.float32(TAIL_TIP)))


def labelled_series(entry: Entry, undirected: Container[str]) -> list[Series]:
    if entry.bouts is None or not entry.scored_spans():
        return []
    covered, spans = runs(as_mask(entry.scored_spans(), entry.pose.frames)), _spans_by_key(entry.bouts)
    return [
        replace(
            Series.blank(pair, action, undirected), source=LABELS, covered=covered, bouts=merged(spans[pair, action])
        )
        for pair, actions in entry.scored_actions().items()
        for action in actions
    ]


def predicted_series(
    entry: Entry,
    tracked: Tracked,
    undirected: Container[str],
    source: str,
    pair: Pair,
    probabilities: dict[str, np.ndarray],
    bouts: Iterable[Bout],
) -> list[Series]:
    """A pair's predictions, for the time in which its tracking is good enough to give any."""
    start, stop = entry.span(pair)
    blanks = [Series.blank(pair, action, undirected) for action in probabilities]
    share = min(float(tracked[animal][start:stop].mean()) for animal in pair) if start < stop else 0.0
    lost = np.concatenate([runs(tracked[animal] == 0) for animal in pair])
    lost = lost[lost[:, 1] - lost[:, 0] > MAX_LOST_S * entry.video.fps]
    covered = runs(as_mask([start, stop], entry.pose.frames) & ~as_mask(lost, entry.pose.frames))
    if share < MIN_TRACKED_SHARE or not len(covered):
        return [replace(blank, note=f"unusable tracking: {share:.0%} of an animal's points") for blank in blanks]
    spans = _spans_by_key(bouts)
    return [
        replace(blank, source=source, covered=covered, bouts=within(merged(spans[blank.key]), covered), probability=row)
        for blank, row in zip(blanks, probabilities.values())
    ]


def by_animal(series: Iterable[Series]) -> list[Series]:
    """One series for each animal and behaviour, whoever the target. Its `targets` are those of which it knows."""
    alike = defaultdict(list)
    for one in series:
        alike[one.actors, one.action].append(one)
    return [_joined([one for one in group if one.is_known] or group) for group in alike.values()]


def _joined(group: list[Series]) -> Series:
    if len(group) == 1:
        return group[0]
    covered = group[0].covered
    for one in group:  # a total over all targets is known only while each of them is
        covered = within(covered, one.covered)
    return replace(
        group[0],
        targets=tuple(sorted({target for one in group for target in one.targets})),
        source=group[0].source if len(covered) else NO_SOURCE,
        covered=covered,
        bouts=within(np.concatenate([one.bouts for one in group]), covered),
        probability=None,
    )


def _spans_by_key(bouts: Iterable[Bout]) -> dict[tuple[Pair, str], list[tuple[int, int]]]:
    spans = defaultdict(list)
    for bout in bouts:
        spans[(bout.agent, bout.target), bout.action].append((bout.start, bout.stop))
    return spans
