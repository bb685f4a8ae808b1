"""The numbers of one recording: of each bout, and the counts, durations and latencies of each time bin."""

import math
from collections.abc import Sequence

import numpy as np

from ..data.labels import LABELS, MODEL_LABELLED
from ..data.spans import frames_before, no_spans, within
from .series import Findings, Series

BOUT_FIELDS = ("start_frame", "stop_frame", "start_s", "stop_s", "duration_s", "confidence", "tracked_share")
COVERAGE = ("start_s", "stop_s", "covered_s", "covered_share", "tracked_share")
TIMES = ("bouts", "total_s", "percent_time", "mean_duration_s", "latency_s")
EXTRAS = ("bouts_per_min", "distance_cm", "speed_cm_s", "preference_index")
MEASURES = (*COVERAGE, *TIMES, "latency_censored", "latency_from_s", *EXTRAS)

Columns = dict[str, np.ndarray]


def measure_bouts(findings: Findings, series: Sequence[Series]) -> Columns:
    """`BOUT_FIELDS`, for the bouts of one series after those of another."""
    seen_before = {animal: _sums_before(shares) for animal, shares in findings.seen.items()}
    confidence, tracked_share = [np.empty(0)], [np.empty(0)]
    for one in series:
        if one.probability is None:
            confidence.append(np.full(len(one.bouts), np.nan))
        else:
            confidence.append(_means(_sums_before(one.probability), one.bouts))
        tracked_share.append(np.min([_means(seen_before[animal], one.bouts) for animal in one.animals], axis=0))
    start, stop = np.concatenate([no_spans(), *(one.bouts for one in series)]).T
    seconds = np.array([start, stop, stop - start]) / findings.video.fps
    return dict(zip(BOUT_FIELDS, [start, stop, *seconds, np.concatenate(confidence), np.concatenate(tracked_share)]))


def _sums_before(values: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(values, dtype=np.float64))


def _means(sums_before: np.ndarray, spans: np.ndarray) -> np.ndarray:
    start, stop = spans.T
    return (sums_before[stop] - sums_before[start]) / (stop - start)


def bin_edges(findings: Findings, bin_s: float | None = None) -> np.ndarray:
    """In frames, from the start of the analysis window; the last bin may reach past its end. By default, one bin."""
    start, stop = findings.window
    step = bin_s * findings.video.fps if bin_s and findings.entry else stop - start
    return start + np.round(np.arange(math.ceil((stop - start - 0.5) / step - 1e-9) + 1) * step).astype(np.int64)


def measure(findings: Findings, series: Sequence[Series], edges: np.ndarray) -> Columns:
    """`MEASURES`, each float [series, bins] and NaN where unknown. A bout is counted in the bin in which it starts.

    The series are laid one after another on a single line of time, so that one pass over arrays measures them all.
    """
    fps = findings.video.fps if findings.entry else 1.0
    shifts = np.arange(len(series))[:, None] * (edges[-1] + 1)
    line_edges = edges + shifts  # [series, bins + 1]
    starts, stops = line_edges[:, :-1], line_edges[:, 1:]
    window = np.array([findings.window])
    watched = _on_one_line([one.covered if one.is_known else window for one in series], shifts)
    bouts = _on_one_line([one.bouts for one in series], shifts)

    is_known = np.array([one.is_known for one in series], bool)[:, None]
    covered = np.diff(frames_before(watched, line_edges)) * is_known
    frames = np.diff(frames_before(bouts, line_edges))
    onsets = bouts[:, 0].searchsorted(line_edges)
    counts = np.diff(onsets)
    whole_bouts = np.diff(_sums_before(bouts[:, 1] - bouts[:, 0])[onsets])

    earliest = watched.take(watched[:, 1].searchsorted(starts, side="right"), axis=0, mode="clip")
    latest = watched[watched[:, 0].searchsorted(stops) - 1]
    first, unbroken, last = np.clip([earliest[..., 0], earliest[..., 1], latest[..., 1]], starts, stops)
    # Past a gap in the covered time, the first bout that was seen may not be the first that happened.
    first_onset = np.minimum(np.append(bouts[:, 0], line_edges.max(initial=0))[onsets[:, :-1]], unbroken)
    # The scorer chose when to start, but the frame in which a tracker first finds an animal is an accident.
    is_scored = np.array([one.source in (LABELS, MODEL_LABELLED) for one in series], bool)[:, None]
    origin = np.where(is_scored, first, starts)

    with np.errstate(invalid="ignore", divide="ignore"):
        distance = np.reshape([_distance(one, edges) for one in series], covered.shape)
        values = {
            "start_s": (first - shifts) / fps,
            "stop_s": (last - shifts) / fps,
            "bouts": counts,
            "total_s": frames / fps,
            "percent_time": 100 * frames / covered,
            "mean_duration_s": whole_bouts / counts / fps,
            "latency_s": (first_onset - origin) / fps,
            "latency_censored": first_onset == unbroken,
            "latency_from_s": (origin - shifts) / fps,
            "bouts_per_min": 60 * counts * fps / covered,
            "distance_cm": distance,
            "speed_cm_s": distance * fps / covered,
            "preference_index": np.reshape([_preference(one, edges) for one in series], covered.shape),
        }
        tracked_share = _tracked_share(findings, series, watched, line_edges, shifts)
    coverage = {"covered_s": covered / fps, "covered_share": covered / np.diff(edges), "tracked_share": tracked_share}
    return {name: np.where(covered > 0, value, np.nan) for name, value in values.items()} | coverage


def _on_one_line(spans: list[np.ndarray], shifts: np.ndarray) -> np.ndarray:
    return np.concatenate([no_spans(), *spans]) + shifts.repeat([len(own) for own in spans], axis=0)


def _distance(series: Series, edges: np.ndarray) -> np.ndarray:
    if series.path_cm is None:
        return np.full(len(edges) - 1, np.nan)
    return np.diff(series.path_cm.take(edges, mode="clip"))


def _preference(series: Series, edges: np.ndarray) -> np.ndarray:
    if series.alternatives is None:
        return np.full(len(edges) - 1, np.nan)
    first, second = (np.diff(frames_before(bouts, edges)) for bouts in series.alternatives)
    return (first - second) / (first + second)


def _tracked_share(
    findings: Findings, series: Sequence[Series], watched: np.ndarray, line_edges: np.ndarray, shifts: np.ndarray
) -> np.ndarray:
    """[series, bins]: the share of points seen in the watched time, of the series' worst-tracked animal."""
    starts, stops = line_edges[:, :-1], line_edges[:, 1:]
    pieces = within(watched, np.stack([starts, stops], axis=-1))
    cells = starts.ravel().searchsorted(pieces[:, 0], side="right") - 1
    first, last = (pieces - shifts[cells // starts.shape[1]]).T

    def in_bins(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(cells, amounts, starts.size).reshape(starts.shape)

    least = np.full(starts.shape, np.inf)
    for animal in {animal for one in series for animal in one.animals}:
        before = _sums_before(findings.seen.get(animal, np.full(findings.window[1], np.nan)))
        seen = in_bins(before[last] - before[first])
        takes_part = np.array([animal in one.animals for one in series])[:, None]
        least = np.where(takes_part, np.minimum(least, seen), least)
    return least / in_bins(last - first)
