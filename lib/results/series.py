"""What is known of one recording: a series for each behaviour of each animal or pair, and which of them is reported."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import TYPE_CHECKING

import numpy as np

from ..data.catalogue import Bout, Entry
from ..data.labels import LABELS, MODEL, MODEL_LABELLED, NO_SOURCE, REVIEWED, RULE
from ..data.spans import merged, no_spans, outside, total, within
from ..data.video import Pair, Video

if TYPE_CHECKING:
    from ..predict.decode import Detection


def kind_of(source: str) -> str:
    """Sources of one kind can be compared with each other. Whatever a model had a hand in is of the kind `MODEL`."""
    return source if source in (LABELS, RULE, NO_SOURCE) else MODEL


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

    def during(self, spans: np.ndarray) -> "Series":
        """What it says of only this time."""
        if not len(covered := within(self.covered, spans)):
            return self.unknown(self.note)
        return replace(self, covered=covered, bouts=within(self.bouts, covered))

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
    seen: dict[int, np.ndarray] = field(default_factory=dict)  # by mouse, [frames]: the share of its points
    labels: list[Series] = field(default_factory=list)
    predictions: list[Series] = field(default_factory=list)  # never by a network that learnt from these labels
    rules: list[Series] = field(default_factory=list)
    preference: Sequence[str] = ()  # the two landmarks to compare, if the data set declares them

    @property
    def window(self) -> tuple[int, int]:
        """The frames to analyse. One frame stands in where the recording's length is unknown."""
        return self.entry.window() if self.entry else (0, 1)

    def reported(self, prefer_labels: bool = True) -> list[Series]:
        """Each behaviour of each pair once, from the preferred source if that knows anything."""
        predictions = [one.unknown(one.note) if one.is_at_chance else one for one in self.predictions]
        if self.video.corrections:
            labels = {one.key: one for one in self.labels}
            predictions = [self._reviewed(one, labels.get(one.key), prefer_labels) for one in predictions]
            prefer_labels = False
        best_last = self.expected + (predictions + self.labels if prefer_labels else self.labels + predictions)
        chosen = {one.key: one for one in sorted(best_last, key=lambda one: one.is_known)}
        # An undirected behaviour may be listed for a pair in both orders.
        return _joined_by([chosen[key] for key in sorted(chosen)], lambda one: (one.actors, one.targets, one.action))

    def if_fair(self, series: Series) -> Series:
        """Labels are no fair sample of a recording if most of their time was chosen by a model, for review."""
        if series.source != LABELS or not self.video.training_only:
            return series
        if 2 * total(within(series.covered, merged(self.video.training_only))) > total(series.covered):
            return series.unknown("scored mostly in stretches that a model chose, which are no fair sample")
        return series

    def _reviewed(self, predicted: Series, labels: Series | None, prefer_labels: bool) -> Series:
        """The predictions, overruled by all the labels if those are preferred, and else where they were reviewed."""
        if labels is None or not predicted.is_known:
            return predicted
        if prefer_labels and not len(outside(predicted.covered, labels.covered)):
            return labels
        watched = merged(self.video.reviewed_spans(*labels.key))
        decided = labels.covered if prefer_labels else within(watched, labels.covered)
        if not len(decided):
            return predicted
        bouts = np.concatenate([within(labels.bouts, decided), outside(predicted.bouts, decided)])
        covered = np.concatenate([decided, predicted.covered])
        source = MODEL_LABELLED if prefer_labels and labels.source == MODEL_LABELLED else REVIEWED
        return replace(predicted, source=source, covered=merged(covered, min_gap=1), bouts=merged(bouts, min_gap=1))

    def compared(self) -> list[tuple[Series, Series]]:
        """People's labels and predictions of the same thing."""
        predicted = {series.key: series for series in self.predictions if series.is_known}
        fair = self.entry.fair_spans() if self.entry else no_spans()
        by_people = [one if one.source == LABELS else one.during(fair) for one in self.labels]
        return [(one, predicted[one.key]) for one in by_people if one.key in predicted and one.is_known]


def labelled_series(entry: Entry, undirected: Container[str]) -> list[Series]:
    if entry.bouts is None or not entry.scored_spans():
        return []
    scored, spans = merged(entry.scored_spans(), min_gap=1), _spans_by_key(entry.bouts)
    series = []
    for pair, actions in entry.scored_actions().items():
        for action in actions:
            blank = Series.blank(pair, action, undirected)
            source = MODEL_LABELLED if len(entry.model_labelled_spans(pair, action)) else LABELS
            whole = replace(blank, source=source, covered=scored, bouts=merged(spans[pair, action]))
            series.append(whole.during(outside(scored, entry.video.unwatched_spans(pair, action))))
    return [one for one in series if one.is_known]


def predicted_series(detections: Iterable["Detection"], undirected: Container[str], source: str) -> Iterator[Series]:
    for detection in detections:
        covered, spans = detection.covered, _spans_by_key(detection.bouts)
        for action, probability in zip(detection.actions, detection.probabilities):
            blank = Series.blank(detection.pair, action, undirected)
            found = replace(
                blank, source=source, covered=covered, bouts=merged(spans[blank.key]), probability=probability
            )
            yield found if len(covered) else blank.unknown("unusable tracking: too few of an animal's points")


def _spans_by_key(bouts: Iterable[Bout]) -> dict[tuple[Pair, str], list[tuple[int, int]]]:
    spans = defaultdict(list)
    for bout in bouts:
        spans[(bout.agent, bout.target), bout.action].append((bout.start, bout.stop))
    return spans


def by_animal(series: Iterable[Series]) -> list[Series]:
    """One series for each animal and behaviour, whoever the target. Its `targets` are those of which it knows."""
    return _joined_by(series, lambda one: (one.actors, one.action))


def _joined_by(series: Iterable[Series], key: Callable[[Series], Hashable]) -> list[Series]:
    alike = defaultdict(list)
    for one in series:
        alike[key(one)].append(one)
    return [_joined([one for one in group if one.is_known] or group) for group in alike.values()]


def _joined(group: list[Series]) -> Series:
    """A total over several series is known only while each of them is."""
    if len(group) == 1:
        return group[0]
    probabilities = [one.probability for one in group if one.probability is not None]
    whole = replace(
        group[0],
        targets=tuple(sorted({target for one in group for target in one.targets})),
        source=group[0].source if len({one.source for one in group}) == 1 else REVIEWED,
        bouts=np.concatenate([one.bouts for one in group]),
        probability=np.max(probabilities, axis=0) if probabilities else None,
    )
    return whole.during(reduce(within, (one.covered for one in group)))


def preferences(findings: Findings, series: Sequence[Series]) -> list[Series]:
    """For each behaviour that an animal aims at two landmarks, a series of its time at either.

    Unless the two are declared, there must be no third, and the later name comes first: novel before familiar.
    """
    landmarks = [landmark.name for landmark in findings.video.landmarks]
    names = findings.preference or sorted(landmarks, key=str.casefold, reverse=True)
    aimed = defaultdict[tuple[tuple[int, ...], str], dict[str, Series]](dict)
    for one in series:
        if endings := [name for name in names if one.action.endswith(f"_{name}")]:
            name = max(endings, key=len)
            aimed[one.actors, one.action.removesuffix(name)][name] = one
    return [_preference(*(own[name] for name in names if name in own)) for own in aimed.values() if len(own) == 2]


def _preference(first: Series, second: Series) -> Series:
    either = _joined([first, second])
    if kind_of(first.source) != kind_of(second.source):
        either = either.unknown("the two do not have the same source")
    alternatives = within(first.bouts, either.covered), within(second.bouts, either.covered)
    return replace(either, action=f"{first.action} vs {second.action}", alternatives=alternatives)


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
