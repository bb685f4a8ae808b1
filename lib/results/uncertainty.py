"""The stretches of which the model is least sure, where new labels would teach it most."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..data.spans import as_mask
from ..predict.decode import Threshold
from .series import Findings, Series

STRETCH_S = 3.0
MIN_TRACKED_SHARE = 0.5  # where the tracking is at fault, labels do not help


@dataclass(frozen=True)
class Stretch:
    series: Series
    start: int
    stop: int
    doubt: float  # 1 at the behaviour's threshold, falling to 0 at a probability of 0 or 1
    is_scored: bool


def least_certain(findings: Findings, cuts: Mapping[str, Threshold], count: int) -> list[Stretch]:
    """The most doubtful stretch of each series, those not yet scored first, with no two at the same time."""
    labels = {series.key: series for series in findings.labels}
    found = [
        stretch
        for series in findings.predictions
        if (stretch := _most_doubtful(findings, series, labels.get(series.key), cuts[series.action].threshold))
    ]
    ranked = sorted(found, key=lambda stretch: (stretch.is_scored, -stretch.doubt))
    chosen: list[Stretch] = []
    for stretch in ranked:
        if all(stretch.stop <= other.start or other.stop <= stretch.start for other in chosen):
            chosen.append(stretch)
    return chosen[:count]


def _most_doubtful(findings: Findings, series: Series, labels: Series | None, threshold: float) -> Stretch | None:
    probability, length = series.probability, max(round(STRETCH_S * findings.video.fps), 1)
    if probability is None:
        return None
    frames = len(probability)

    def means(values: np.ndarray) -> np.ndarray:
        return values[: frames - frames % length].reshape(-1, length).mean(axis=1)

    doubt = means(np.minimum(probability / threshold, (1 - probability) / (1 - threshold)))
    seen = np.min([means(findings.tracked[animal]) for animal in series.animals], axis=0)
    usable = (means(as_mask(series.covered, frames)) == 1) & (seen >= MIN_TRACKED_SHARE)
    scored = means(as_mask(labels.covered if labels else [], frames)) > 0
    if (usable & ~scored).any():
        usable &= ~scored
    if not usable.any():
        return None
    best = int(np.where(usable, doubt, -1).argmax())
    return Stretch(series, best * length, (best + 1) * length, float(doubt[best]), bool(scored[best]))
