"""How well held-out predictions agree with the labels: by frame, by bout and by recording."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..data.spans import as_mask, total, within
from ..predict.thresholds import histogram
from .findings import Findings
from .series import Series
from .survey import NOTHING

MIN_OVERLAP = 0.25  # intersection over union, for a predicted bout to match a labelled one
RESAMPLES = 1000
MIN_RECORDINGS = 3  # for an interval


@dataclass
class Agreement:
    """Of one recording or, after `include`, of many."""

    # A row for each series: recording, lab, group, action, bouts (labelled, predicted, matched) and seconds.
    rows: list[dict] = field(default_factory=list)
    histograms: dict[str, np.ndarray] = field(default_factory=dict)  # by action, as `Histogram.counts`
    labelled: Counter[str] = field(default_factory=Counter)  # frames
    confusion: Counter[tuple[str, str]] = field(default_factory=Counter)  # frames by label and prediction

    def include(self, other: "Agreement") -> None:
        self.rows += other.rows
        self.labelled.update(other.labelled)
        self.confusion.update(other.confusion)
        for action, counts in other.histograms.items():
            self.histograms[action] = counts + self.histograms.get(action, 0)


def compare(findings: Findings) -> Agreement:
    """Over the time that was both scored and predicted."""
    video, agreement, by_pair = findings.video, Agreement(), defaultdict(list)
    for labels, predicted in findings.compared():
        assert predicted.probability is not None
        shared, frames = within(labels.covered, predicted.covered), len(predicted.probability)
        true, found = within(labels.bouts, shared), within(predicted.bouts, shared)
        row = {"recording": video.id, "lab": video.lab, "group": video.columns.get("group", "")}
        row |= {"action": labels.action, "labelled": len(true), "predicted": len(found)}
        row |= {"matched": matched_bouts(true, found)}
        row |= {"labelled_s": total(true) / video.fps, "predicted_s": total(found) / video.fps}
        scored = as_mask(shared, frames)
        is_true, is_found = as_mask(true, frames)[scored], as_mask(found, frames)[scored]
        counts = histogram(video.id, video.lab, labels.action, predicted.probability[scored], is_true).counts
        agreement.include(Agreement([row] * bool(len(shared)), {labels.action: counts}))
        by_pair[labels.pair].append((labels, is_true, is_found))
    for masks in by_pair.values():
        agreement.include(_confusion(*zip(*masks)))
    return agreement


def _confusion(series: tuple[Series, ...], true: tuple[np.ndarray, ...], found: tuple[np.ndarray, ...]) -> Agreement:
    names = [*(one.action for one in series), NOTHING]
    rows, columns = ([*masks, ~np.any(masks, axis=0)] for masks in (true, found))
    cells = {
        (a, b): int(np.count_nonzero(row & column)) for a, row in zip(names, rows) for b, column in zip(names, columns)
    }
    frames = {name: int(np.count_nonzero(row)) for name, row in zip(names, rows)}
    return Agreement(labelled=Counter(frames), confusion=Counter(cells))


def matched_bouts(true: np.ndarray, found: np.ndarray) -> int:
    """How many pairs of a labelled and a predicted bout overlap enough, each bout being in at most one pair."""
    matched = next_free = 0
    candidates = found.tolist()
    for (start, stop), first in zip(true.tolist(), np.searchsorted(found[:, 1], true[:, 0], side="right").tolist()):
        for index in range(max(first, next_free), len(candidates)):
            begin, end = candidates[index]
            if begin >= stop:
                break
            if min(stop, end) - max(start, begin) >= MIN_OVERLAP * (max(stop, end) - min(start, begin)):
                matched, next_free = matched + 1, index + 1
                break
    return matched


def precision_recall(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Precision and recall as the threshold falls, and the average precision, from counts with a positive."""
    false, true = counts[:, ::-1].cumsum(axis=1)
    used = true + false > 0
    precision, recall = true[used] / (true + false)[used], true[used] / true[-1]
    return precision, recall, float(precision @ np.diff(recall, prepend=0))


def f1_interval(counts: pd.DataFrame) -> tuple[float, float]:
    """The 95% interval of F1 when recordings are drawn again, from a row of tp, fp and fn for each."""
    if len(counts) < MIN_RECORDINGS:
        return np.nan, np.nan
    draws = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), RESAMPLES)
    tp, fp, fn = (draws @ counts[["tp", "fp", "fn"]].to_numpy()).T
    low, high = np.quantile(2 * tp / np.maximum(2 * tp + fp + fn, 1), [0.025, 0.975])
    return float(low), float(high)
