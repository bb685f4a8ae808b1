"""How well the reported bouts agree with held-out labels, and so how far each behaviour can be trusted."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.catalogue import Entry
from ..data.spans import runs
from ..data.video import PairAction
from ..predict.model_folder import Verdict
from .metric import COUNTS

MIN_BOUTS = 20  # held out, where F1 is measured
MIN_RECORDINGS = 2
MIN_CORRELATED = 5  # recordings, for a correlation
MIN_GAIN = 0.1  # the share of the way from the F1 of chance to 1, below which a behaviour is at chance
MIN_TESTED_BOUTS = 5  # to miss fewer, when most bouts were not held out, may be bad luck
MIN_F1 = 0.3
MAX_BIAS = 0.25
MIN_R = 0.5
MEASURES = {"time": "s", "count": "bouts", "latency": "latency_s"}  # and the endings of their columns
COLUMNS = ["video_id", "lab", "action", *COUNTS, "frames"]
COLUMNS += [f"{source}_{ending}" for ending in MEASURES.values() for source in ("labelled", "predicted")]


def agreement_rows(entry: Entry, rows: list[PairAction], labels: np.ndarray, found: np.ndarray) -> list[tuple]:
    """A row of `COLUMNS` for each action of a video, over all its pairs, from the frames whose label is not -1.

    A latency counts those frames alone, and without a bout it is all of them.
    """
    video, result = entry.video, []
    for action in sorted({action for _, action in rows}):
        own = [row[1] == action for row in rows]
        counted = labels[own] >= 0
        if not counted.any():
            continue
        true, predicted = both = labels[own] > 0, found[own] & counted
        hits = np.count_nonzero(true & predicted)
        frames = [np.count_nonzero(mask) for mask in both]
        bouts = [sum(len(runs(row)) for row in mask) for mask in both]
        waits = [np.append(mask[:, counted.any(axis=0)].any(axis=0), True).argmax() for mask in both]
        counts = hits, frames[1] - hits, frames[0] - hits, np.count_nonzero(counted)
        measures = *np.divide(frames, video.fps), *bouts, *np.divide(waits, video.fps)
        result.append((video.id, video.lab, action, *counts, *measures))
    return result


def judge(table: pd.DataFrame, labelled: int = 0) -> Verdict:
    """From one behaviour's rows of `COLUMNS`, and the number of its bouts, held out or not."""
    if not (bouts := int(table.labelled_bouts.sum())):
        return Verdict("its accuracy is unknown: no bout that people labelled was held out", bouts=0, recordings=0)
    tp, fp, fn, frames = table[[*COUNTS, "frames"]].sum().astype(float)
    figures = Verdict(
        bouts=bouts,
        recordings=int((table.labelled_bouts > 0).sum()),
        f1=2 * tp / (2 * tp + fp + fn),
        chance_f1=2 * (tp + fp) * (tp + fn) / frames / (2 * tp + fp + fn),
        time_ratio=float(table.predicted_s.sum() / table.labelled_s.sum()),
        count_ratio=float(table.predicted_bouts.sum() / bouts),
        latency_bias_s=float((table.predicted_latency_s - table.labelled_latency_s).mean()),
        **{f"{measure}_r": _correlation(table, ending) for measure, ending in MEASURES.items()},  # type: ignore[arg-type]
    )
    assert figures.f1 is not None and figures.chance_f1 is not None
    is_tested = bouts >= min(MIN_TESTED_BOUTS, labelled / 2)
    if is_tested and figures.f1 - figures.chance_f1 < MIN_GAIN * (1 - figures.chance_f1):
        caution = f"hardly better than chance: held-out F1 {figures.f1:.2f}, against {figures.chance_f1:.2f}"
        return replace(figures, caution=caution, at_chance=True)
    return replace(figures, caution="; ".join(_cautions(vars(figures))))


def _correlation(table: pd.DataFrame, ending: str) -> float | None:
    labelled, predicted = table[f"labelled_{ending}"], table[f"predicted_{ending}"]
    if len(table) < MIN_CORRELATED or labelled.nunique() < 2 or predicted.nunique() < 2:
        return None
    return float(labelled.corr(predicted))


def _cautions(figures: dict[str, Any]) -> Iterator[str]:
    if figures["bouts"] < MIN_BOUTS:
        yield f"too few bouts to trust: {figures['bouts']} held out"
        return
    if figures["recordings"] < MIN_RECORDINGS:
        yield "tested on one recording only"
    if figures["f1"] < MIN_F1:
        yield f"held-out F1 is only {figures['f1']:.2f}"
    for measure in MEASURES:
        ratio, r = figures.get(f"{measure}_ratio"), figures[f"{measure}_r"]
        if ratio is not None and abs(ratio - 1) > MAX_BIAS:
            yield f"held-out {measure} is {ratio:.2f} times the labels'"
        if r is not None and r < MIN_R:
            yield f"held-out {measure} follows the labels' poorly (r = {r:.2f})"
