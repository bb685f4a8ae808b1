"""Which stretches to review next: those that would teach the model most, its bouts and errors, or a fair sample."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations, islice
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..data.catalogue import Entry
from ..data.spans import as_mask, merged, outside, runs, total, within
from ..data.video import Pair

if TYPE_CHECKING:
    from ..predict.model_folder import Model
    from ..results.series import Findings

STRETCH_S = 4.0  # many short stretches show more different bouts than a few long ones
CELLS = 8  # a stretch may begin at each of these parts of another
SPACING = 2  # chosen stretches begin at least this many lengths apart, since neighbours teach the same
CROWDING = 0.1  # each stretch from a recording makes the next one for that behaviour worth this much less
FEW_BOUTS = 5  # with no more labelled bouts than these, a model can hardly find others
IN_ORDER_S = 10.0
BOUT_MARGIN_S = 1.0


@dataclass(frozen=True, eq=False)
class Prediction:
    """What the model says of one behaviour of one pair, through a recording."""

    pair: Pair
    action: str
    threshold: float
    f1: float | None  # held out, if that could be measured
    covered: np.ndarray  # spans
    bouts: np.ndarray  # spans
    probability: np.ndarray  # [frames]


@dataclass(frozen=True)
class Suggestion:
    video: int
    start: int
    stop: int
    animals: list[int]  # whose behaviours to watch
    action: str = ""  # the one for which it was chosen
    pair: Pair | None = None  # whose action that is


Predictions = Mapping[int, list[Prediction]]  # by video


def predictions_of(findings: "Findings", model: "Model") -> list[Prediction]:
    lab = findings.video.lab
    predictions = []
    for one in findings.predictions:
        if one.probability is not None:
            threshold = model.thresholds.of(lab)[one.action].threshold
            f1 = model.verdict(lab, one.action).f1
            predictions.append(Prediction(one.pair, one.action, threshold, f1, one.covered, one.bouts, one.probability))
    return predictions


def watched_spans(entry: Entry, pair: Pair, action: str) -> np.ndarray:
    """The time in which people have labelled this behaviour."""
    if entry.bouts is None or action not in entry.scored_actions().get(pair, ()):
        return merged([])
    labelled = outside(merged(entry.scored_spans(), min_gap=1), entry.video.unwatched_spans(pair, action))
    return outside(labelled, entry.model_labelled_spans(pair, action))


def labelled_spans(entry: Entry, pair: Pair, action: str) -> np.ndarray:
    return merged([(bout.start, bout.stop) for bout in entry.bouts or [] if bout[:3] == (*pair, action)])


def most_instructive(entries: list[Entry], predictions: Predictions, count: int) -> list[Suggestion]:
    """The behaviours take turns, each as often as its F1 has to gain, with the best of its stretches that is left."""
    candidates = defaultdict[str, list[tuple[float, Suggestion]]](list)
    f1s = defaultdict(list)
    for entry in entries:
        for prediction in predictions.get(entry.video.id, []):
            candidates[prediction.action] += islice(_uncertain(entry, prediction), count)
            f1s[prediction.action].append(prediction.f1 or 0)
    bouts = [bout.action for entry in entries for bout in entry.scored_bouts()]
    queues = {action: sorted(found, key=lambda one: one[0]) for action, found in candidates.items() if found}
    weights = {action: _weight(float(np.mean(f1s[action])), bouts.count(action)) for action in queues}
    turns = dict.fromkeys(queues, 0.5)
    chosen: list[Suggestion] = []
    while queues and len(chosen) < count:
        action = min(queues, key=lambda action: turns[action] / weights[action])
        _, suggestion = queues[action].pop()
        if not any(_overlap(suggestion, other) for other in chosen):
            chosen.append(suggestion)
            turns[action] += 1
        if not queues[action]:
            del queues[action]
    return chosen


def _weight(f1: float, bouts: int) -> float:
    return max(1 - f1, 0.05) ** 2 * (bouts + 1) / (bouts + 1 + FEW_BOUTS)


def _overlap(one: Suggestion, other: Suggestion) -> bool:
    return one.video == other.video and one.start < other.stop and other.start < one.stop


def _uncertain(entry: Entry, prediction: Prediction) -> Iterator[tuple[float, Suggestion]]:
    """Stretches that nobody has watched, the best first, each with its worth.

    A frame is worth most a little above the threshold. There a rare behaviour is either found, which gives a new
    bout, or mistaken, which gives the kind of counter-example that it lacks.
    """
    cell = max(round(STRETCH_S * entry.video.fps / CELLS), 1)
    frames = entry.pose.frames
    unwatched = outside(prediction.covered, watched_spans(entry, prediction.pair, prediction.action))
    if total(unwatched) < cell * CELLS:
        return
    is_open = as_mask(unwatched, frames)

    def cells(values: np.ndarray) -> np.ndarray:
        return values[: frames - frames % cell].reshape(-1, cell)

    probability = cells(prediction.probability).mean(axis=1, dtype=np.float32)
    belief = np.interp(probability, [0, prediction.threshold, 1], [0, 0.5, 1])
    worth = np.where(cells(is_open).all(axis=1), belief**2 * (1 - belief), -np.inf)
    worth = sliding_window_view(worth, CELLS) @ np.hanning(CELLS + 4)[2:-2]  # so that the best cells are in the middle
    animals = _to_watch(entry, prediction.pair)
    taken = 0
    while worth[best := int(worth.argmax())] > -np.inf:
        start, stop = best * cell, (best + CELLS) * cell
        suggestion = Suggestion(entry.video.id, start, stop, animals, prediction.action, prediction.pair)
        yield worth[best] / (1 + CROWDING * taken), suggestion
        worth[max(best - SPACING * CELLS + 1, 0) : best + SPACING * CELLS] = -np.inf
        taken += 1


def _to_watch(entry: Entry, pair: Pair) -> list[int]:
    """Nobody can vouch for more than two animals at once."""
    return entry.pose.animals if len(entry.pose.animals) <= 2 else sorted(set(pair))


def bouts_of(entries: list[Entry], predictions: Predictions, action: str, kind: str) -> Iterator[Suggestion]:
    """A behaviour's "predicted" bouts that nobody has watched, or the "false" or "missed" ones in scored time."""
    for entry in entries:
        margin = round(BOUT_MARGIN_S * entry.video.fps)
        first, last = entry.window()
        for prediction in predictions.get(entry.video.id, []):
            if prediction.action == action:
                animals = _to_watch(entry, prediction.pair)
                for start, stop in _bouts_of_kind(entry, prediction, kind):
                    start, stop = max(start - margin, first), min(stop + margin, last)
                    yield Suggestion(entry.video.id, start, stop, animals, action, prediction.pair)


def _bouts_of_kind(entry: Entry, prediction: Prediction, kind: str) -> list[list[int]]:
    frames = entry.pose.frames
    key = prediction.pair, prediction.action
    watched = as_mask(watched_spans(entry, *key), frames)
    labelled = labelled_spans(entry, *key)
    if kind == "predicted":
        return [bout for bout in prediction.bouts.tolist() if not watched[slice(*bout)].all()]
    own, others = (prediction.bouts, labelled) if kind == "false" else (labelled, prediction.bouts)
    reviewed = entry.video.reviewed_spans(*key)
    is_error = watched & as_mask(prediction.covered, frames) & ~as_mask(others, frames) & ~as_mask(reviewed, frames)
    return [bout for bout in own.tolist() if is_error[slice(*bout)].all()]


def in_order(entry: Entry, length_s: float = IN_ORDER_S) -> list[Suggestion]:
    """The time in which animals are there and some behaviour is not scored yet, in equal stretches."""
    frames = entry.pose.frames
    length = max(round(length_s * entry.video.fps), 1)
    suggestions = []
    for animals in combinations(entry.pose.animals, min(len(entry.pose.animals), 2)):
        own = {pair: actions for pair, actions in entry.scored_actions().items() if set(pair) <= set(animals)}
        watched = [as_mask(watched_spans(entry, pair, action), frames) for pair in own for action in own[pair]]
        there = entry.tracked_spans((animals[0], animals[-1]))
        left = within(there, runs(~np.all(watched, axis=0))) if watched else there
        for first, last in left.tolist():
            starts = range(first, last, length)
            suggestions += [Suggestion(entry.video.id, s, min(s + length, last), list(animals)) for s in starts]
    return suggestions


def at_random(entries: list[Entry], count: int, random: np.random.Generator) -> list[Suggestion]:
    """A fair sample of the time that is not scored yet."""
    stretches = [suggestion for entry in entries for suggestion in in_order(entry, STRETCH_S)]
    return [stretches[i] for i in random.permutation(len(stretches))[:count]]


def reviewed(entry: Entry) -> list[Suggestion]:
    """The stretches of the decisions so far, to look at again."""
    animals = defaultdict[tuple[int, int], set[int]](set)
    for correction in entry.video.corrections:
        if not correction.is_bout and set(correction.pair) <= set(entry.pose.animals):
            animals[correction.start, correction.stop].update(_to_watch(entry, correction.pair))
    return [Suggestion(entry.video.id, *span, sorted(animals[span])) for span in sorted(animals)]
