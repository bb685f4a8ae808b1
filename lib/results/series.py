"""What is known of one recording: a series for each behaviour of each animal or pair, and which of them is reported."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from ..data.catalogue import Bout, Entry
from ..data.recording import BODY_NODES, Recording
from ..data.spans import merged, no_spans, outside, within
from ..data.video import Pair, Video

if TYPE_CHECKING:
    from ..predict.decode import Detection

LABELS, HELD_OUT, MODEL, RULE, NO_SOURCE = "labels", "held-out", "model", "rule", "none"
MODEL_LABELLED = "model-labelled"  # labels that a model wrote
REVIEWED = "model + review"  # predictions, with people's decisions laid over them

Tracked = dict[int, np.ndarray]  # mouse number -> float32 [frames]: the share of its body's points that were seen


@dataclass(frozen=True, eq=False)
class Series:
    """One behaviour through one recording, with its source and the time that it speaks for."""

    actors: tuple[int, ...]  # one mouse, or both of a pair whose behaviour is undirected
    targets: tuple[int, ...]  # none for an undirected behaviour or one on oneself
    action: str
    pair: Pair  # as the whitelist has it
    source: str = NO_SOURCE
    covered: np.ndarray = field(default_factory=no_spans)  # spans; nothing is known outside them
    bouts: np.ndarray = field(default_factory=no_spans)  # spans, inside `covered`
    probability: np.ndarray | None = None  # float32 [frames], smoothed
    note: str = ""
    is_at_chance: bool = False  # predicted no better than by chance, and so never reported
    path_cm: np.ndarray | None = None  # float [frames + 1]: the way that the animal made before each frame
    alternatives: tuple[np.ndarray, np.ndarray] | None = None  # of a preference: the bouts at each of two landmarks

    @staticmethod
    def blank(pair: Pair, action: str, undirected: Container[str], note: str = "") -> "Series":
        """A series of which nothing is known."""
        if action in undirected or pair[0] == pair[1]:
            return Series(tuple(sorted(set(pair))), (), action, pair, note=note)
        return Series(pair[:1], pair[1:], action, pair, note=note)

    def unknown(self, note: str) -> "Series":
        return Series(self.actors, self.targets, self.action, self.pair, note=note)

    @property
    def key(self) -> tuple[Pair, str]:
        return self.pair, self.action

    @property
    def animals(self) -> tuple[int, ...]:
        return self.actors + self.targets

    @property
    def is_known(self) -> bool:
        return self.source != NO_SOURCE


@dataclass(frozen=True)
class Findings:
    video: Video
    expected: list[Series]  # blank: what gets a row even if nothing is known of it, with the reason in its note
    warnings: list[str]
    entry: Entry | None = None  # None: the recording cannot be used
    tracked: Tracked = field(default_factory=dict)
    labels: list[Series] = field(default_factory=list)
    predictions: list[Series] = field(default_factory=list)  # never by a network that learnt from these labels
    rules: list[Series] = field(default_factory=list)
    preference: Sequence[str] = ()  # the two landmarks to compare, if the data set declares them

    @property
    def window(self) -> tuple[int, int]:
        """The frames to analyse. One frame stands in where the recording's length is unknown."""
        return self.entry.window() if self.entry else (0, 1)

    @cached_property
    def seen_before(self) -> dict[int, np.ndarray]:
        """For each animal, `tracked` summed over the frames before each frame."""
        return {animal: np.append(0, shares.cumsum(dtype=np.float64)) for animal, shares in self.tracked.items()}

    def reported(self, prefer_labels: bool = True) -> list[Series]:
        """Each behaviour of each pair once, from the preferred source if that knows anything."""
        labels = self.labels
        predictions = [one.unknown(one.note) if one.is_at_chance else one for one in self.predictions]
        if self.video.corrections:
            by_key = {one.key: one for one in labels}
            predictions = [self._reviewed(one, by_key.get(one.key), prefer_labels) for one in predictions]
            prefer_labels = False
        sources = predictions + labels if prefer_labels else labels + predictions
        ranked = sorted(self.expected + sources, key=lambda series: series.is_known)
        chosen = {series.key: series for series in ranked}
        return [chosen[key] for key in sorted(chosen)]

    def _reviewed(self, predicted: Series, labels: Series | None, prefer_labels: bool) -> Series:
        """The predictions, overruled by all the labels if those are preferred, and else where they were reviewed."""
        if labels is None or not predicted.is_known:
            return predicted
        if prefer_labels and not len(outside(predicted.covered, labels.covered)):
            return labels
        watched = [(one.start, one.stop) for one in self.video.corrections if (one.pair, one.action) == labels.key]
        decided = labels.covered if prefer_labels else within(merged(watched), labels.covered)
        if not len(decided):
            return predicted
        bouts = np.concatenate([within(labels.bouts, decided), outside(predicted.bouts, decided)])
        covered = np.concatenate([decided, predicted.covered])
        return replace(predicted, source=REVIEWED, covered=merged(covered, min_gap=1), bouts=merged(bouts, min_gap=1))

    def compared(self) -> list[tuple[Series, Series]]:
        """People's labels and predictions of the same thing."""
        predicted = {series.key: series for series in self.predictions if series.is_known}
        return [(one, predicted[one.key]) for one in self.labels if one.key in predicted and one.source == LABELS]


def tracked_shares(recording: Recording) -> Tracked:
    counts = np.einsum("fan->af", recording.seen.take(BODY_NODES, axis=2).view(np.uint8))
    return dict(zip(recording.animals, counts / np.float32(len(BODY_NODES))))


def labelled_series(entry: Entry, undirected: Container[str]) -> list[Series]:
    if entry.bouts is None or not entry.scored_spans():
        return []
    scored, spans = merged(entry.scored_spans(), min_gap=1), _spans_by_key(entry.bouts)
    source = MODEL_LABELLED if entry.video.is_model_labelled else LABELS
    series = []
    for pair, actions in entry.scored_actions().items():
        for action in actions:
            covered, bouts = scored, merged(spans[pair, action])
            if unwatched := entry.video.unwatched_spans(pair, action):
                covered, bouts = outside(covered, unwatched), outside(bouts, unwatched)
            if len(covered):
                series.append(
                    replace(Series.blank(pair, action, undirected), source=source, covered=covered, bouts=bouts)
                )
    return series


def predicted_series(detection: "Detection", undirected: Container[str], source: str) -> list[Series]:
    blanks = [Series.blank(detection.pair, action, undirected) for action in detection.actions]
    if not len(detection.covered):
        return [blank.unknown("unusable tracking: too few of an animal's points") for blank in blanks]
    spans = _spans_by_key(detection.bouts)
    return [
        replace(blank, source=source, covered=detection.covered, bouts=merged(spans[blank.key]), probability=row)
        for blank, row in zip(blanks, detection.probabilities)
    ]


def _spans_by_key(bouts: Iterable[Bout]) -> dict[tuple[Pair, str], list[tuple[int, int]]]:
    spans = defaultdict(list)
    for bout in bouts:
        spans[(bout.agent, bout.target), bout.action].append((bout.start, bout.stop))
    return spans


def by_animal(series: Iterable[Series]) -> list[Series]:
    """One series for each animal and behaviour, whoever the target. Its `targets` are those of which it knows."""
    alike = defaultdict(list)
    for one in series:
        alike[one.actors, one.action].append(one)
    return [_joined([one for one in group if one.is_known] or group) for group in alike.values()]


def _joined(group: list[Series]) -> Series:
    """A total over several series is known only while each of them is."""
    if len(group) == 1:
        return group[0]
    covered = reduce(within, (one.covered for one in group))
    return replace(
        group[0],
        targets=tuple(sorted({target for one in group for target in one.targets})),
        source=group[0].source if len(covered) else NO_SOURCE,
        covered=covered,
        bouts=within(np.concatenate([one.bouts for one in group]), covered),
        probability=None,
    )


def preferences(findings: Findings, series: Sequence[Series]) -> list[Series]:
    """For each behaviour that an animal aims at two landmarks, a series of its time at either.

    Unless the two are declared, there must be no third, and the later name comes first: novel before familiar.
    """
    names = findings.preference or sorted((landmark.name for landmark in findings.video.landmarks), reverse=True)
    aimed = defaultdict[tuple[tuple[int, ...], str], dict[str, Series]](dict)
    for one in series:
        if name := max((name for name in names if one.action.endswith(f"_{name}")), key=len, default=""):
            aimed[one.actors, one.action.removesuffix(name)][name] = one
    found = []
    for both in aimed.values():
        if len(both) == 2:
            first, second = (both[name] for name in names if name in both)
            either = _joined([first, second])
            if first.source != second.source:
                either = either.unknown("the two do not have the same source")
            alternatives = within(first.bouts, either.covered), within(second.bouts, either.covered)
            found.append(replace(either, action=f"{first.action} vs {second.action}", alternatives=alternatives))
    return found


def recording_name(video: Video) -> str:
    return video.columns.get("name", str(video.id))


def animal_name(video: Video, animal: int) -> str:
    """The lab's name for a mouse, with its number if another has that name too."""
    if not (name := video.columns.get(f"mouse{animal}_name")):
        return f"mouse{animal}"
    names = [cell for column, cell in video.columns.items() if column.startswith("mouse") and column.endswith("_name")]
    return f"{name} (mouse{animal})" if names.count(name) > 1 else name


def animal_names(video: Video, animals: Iterable[int]) -> str:
    return " + ".join(animal_name(video, animal) for animal in animals)


def who(video: Video, series: Series) -> str:
    """Such as "resident", "resident to intruder" or, where either may act, "resident + intruder"."""
    return " to ".join(animal_names(video, side) for side in (series.actors, series.targets) if side)
