"""Counts, durations and latencies: for a whole recording or its time bins, and over the recordings of a group."""

import math

import numpy as np
import pandas as pd

from ..data.spans import as_mask, frames_in_bins
from .findings import Findings
from .series import LABELS, Series, Tracked

COVERAGE = ("start_s", "stop_s", "covered_s", "covered_share", "tracked_share")
AMOUNTS = ("bouts", "total_s", "percent_time", "mean_duration_s", "latency_s")
MEASURES = (*COVERAGE, *AMOUNTS, "latency_censored", "latency_from_s")


def bin_edges(findings: Findings, bin_s: float | None = None) -> np.ndarray:
    """In frames, from the start of the analysis window; the last bin may reach past its end. By default, one bin."""
    start, stop = findings.window
    step = bin_s * findings.video.fps if bin_s and findings.entry else stop - start
    return start + np.round(np.arange(math.ceil((stop - start - 0.5) / step - 1e-9) + 1) * step).astype(np.int64)


def measure(findings: Findings, series: Series, edges: np.ndarray) -> dict[str, np.ndarray]:
    """`MEASURES`, each float [bins] and NaN where unknown. A bout is counted in the bin in which it starts."""
    fps, tracked = findings.video.fps, findings.tracked
    if not series.is_known:
        unknown, none = np.full(len(edges) - 1, np.nan), np.zeros(len(edges) - 1)
        shares = _tracked_share(series, np.array([findings.window]), edges, tracked)
        return dict.fromkeys(MEASURES, unknown) | {"covered_s": none, "covered_share": none, "tracked_share": shares}
    covered, frames = frames_in_bins(series.covered, edges), frames_in_bins(series.bouts, edges)
    first, last, unbroken = _covered_limits(series.covered, edges)
    onsets = np.searchsorted(series.bouts[:, 0], edges)
    counts = np.diff(onsets)
    whole_bouts = np.diff(np.append(0, np.diff(series.bouts).cumsum())[onsets])
    # Past a gap in the covered time, the first bout that was seen may not be the first that happened.
    latency = np.minimum(np.append(series.bouts[:, 0], edges[-1])[onsets[:-1]], unbroken)
    # The scorer chose when to start, but the frame in which a tracker first finds an animal is an accident.
    origin = first if series.source == LABELS else edges[:-1]
    with np.errstate(invalid="ignore"):
        values = {
            "start_s": first / fps,
            "stop_s": last / fps,
            "bouts": counts,
            "total_s": frames / fps,
            "percent_time": 100 * frames / covered,
            "mean_duration_s": whole_bouts / counts / fps,
            "latency_s": (latency - origin) / fps,
            "latency_censored": latency == unbroken,
            "latency_from_s": origin / fps,
        }
    return {name: np.where(covered > 0, value, np.nan) for name, value in values.items()} | {
        "covered_s": covered / fps,
        "covered_share": covered / np.diff(edges),
        "tracked_share": _tracked_share(series, series.covered, edges, tracked),
    }


def _covered_limits(covered: np.ndarray, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each bin that has any: where its covered time starts, where it ends, and where it is first broken."""
    starts, stops = covered.T
    earliest = np.searchsorted(stops, edges[:-1], side="right").clip(max=len(covered) - 1)
    latest = np.searchsorted(starts, edges[1:]) - 1
    first, last, unbroken = np.clip([starts[earliest], stops[latest], stops[earliest]], edges[:-1], edges[1:])
    return first, last, unbroken


def _tracked_share(series: Series, spans: np.ndarray, edges: np.ndarray, tracked: Tracked) -> np.ndarray:
    """For each bin, the share of points seen during `spans`, of the animal that is tracked worst."""
    if not set(series.animals) <= tracked.keys():
        return np.full(len(edges) - 1, np.nan)
    inside = as_mask(spans, len(tracked[series.actors[0]]))
    seen = [np.add.reduceat(tracked[animal] * inside, edges[:-1]) for animal in series.animals]
    with np.errstate(invalid="ignore"):
        return np.min(seen, axis=0) / np.add.reduceat(inside, edges[:-1], dtype=np.int64)


def over_groups(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Means and standard errors of `AMOUNTS` over the rows that share `keys`, with what they rest on."""
    known = table["total_s"].notna()
    flags = table.assign(
        recordings=known,
        missing=~known,
        from_labels=known & (table["source"] == LABELS),
        from_model=known & (table["source"] != LABELS),
        partly_covered=known & (table["covered_share"] < 1),
        latency_censored=table["latency_censored"] == 1,
        **{name: table[name].where(known) for name in ("covered_s", "tracked_share")},
    )
    groups = flags.groupby(keys, dropna=False)
    counts = groups[["recordings", "missing", "from_labels", "from_model", "partly_covered", "latency_censored"]].sum()
    amounts = groups[list(AMOUNTS)].agg(["mean", "sem"])
    amounts.columns = pd.Index(["_".join(column) for column in amounts.columns])
    return pd.concat([counts, groups[["covered_s", "tracked_share"]].mean().add_suffix("_mean"), amounts], axis=1)
