"""One recording's rows: its bouts, and the counts, durations and latencies of the whole and of each time bin."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.spans import frames_before, no_spans, total, within
from ..data.video import Video
from .series import LABELS, MODEL_LABELLED, NO_SOURCE, Findings, Series, animal_names, by_animal, preferences

SUBJECT = ("animal", "animal_id", "mouse", "target", "behaviour", "source")
BOUT_FIELDS = ("start_frame", "stop_frame", "start_s", "stop_s", "duration_s", "confidence", "tracked_share")
COVERAGE = ("start_s", "stop_s", "covered_s", "covered_share", "tracked_share")
TIMES = ("bouts", "total_s", "percent_time", "mean_duration_s", "latency_s")
EXTRAS = ("bouts_per_min", "distance_cm", "speed_cm_s", "preference_index")
MEASURES = (*COVERAGE, *TIMES, "latency_censored", "latency_from_s", *EXTRAS)


@dataclass(frozen=True)
class TableRows:
    """One recording's share of a table."""

    subjects: list[tuple[str, ...]]  # for each series, the cells of `SUBJECT` and its note
    owners: np.ndarray  # int [rows]: the series that each row belongs to
    numbers: np.ndarray  # float [rows, columns]

    def first(self, series: int) -> "TableRows":
        is_kept = self.owners < series
        return TableRows(self.subjects[:series], self.owners[is_kept], self.numbers[is_kept])


@dataclass(frozen=True)
class RecordingRows:
    """All that the tables need of one recording. It holds nothing for each frame, so thousands fit in memory."""

    video: Video
    recording: dict[str, object]
    bouts: TableRows
    pairs: TableRows | None  # None: the same as the summary, since no animal has two targets
    summary: TableRows
    bins: TableRows
    reported: int  # the first series of summary and bins; the others have the same from a second source, for groups


def measured_rows(findings: Findings, bin_s: float, prefer_labels: bool) -> RecordingRows:
    def for_each_animal(series: list[Series]) -> list[Series]:
        joined = by_animal(series)
        return joined + preferences(findings, joined)

    behaviours = findings.reported(prefer_labels)
    by_pair = behaviours + findings.rules
    reported = for_each_animal(by_pair)
    sources = {(one.actors, one.action): one.source for one in reported}
    others = for_each_animal(findings.reported(not prefer_labels)) if findings.labels else []
    series = reported + [one for one in others if one.source != sources[one.actors, one.action]]

    whole = bin_edges(findings)
    contrasts = [one for one in reported if one.alternatives]
    has_pairs = len(by_pair) + len(contrasts) > len(reported)
    subjects = _subjects(findings.video, series)
    pairs = by_pair + contrasts
    return RecordingRows(
        video=findings.video,
        recording=recording_row(findings, behaviours),
        bouts=_bout_block(findings, [one for one in by_pair if len(one.bouts)]),
        pairs=_measure_block(_subjects(findings.video, pairs), measure(findings, pairs, whole)) if has_pairs else None,
        summary=_measure_block(subjects, measure(findings, series, whole)),
        bins=_measure_block(subjects, measure(findings, series, bin_edges(findings, bin_s))),
        reported=len(reported),
    )


def recording_row(findings: Findings, series: Sequence[Series]) -> dict[str, object]:
    """`series` are the behaviours that are reported."""
    video, entry = findings.video, findings.entry
    start, stop = np.divide(entry.window(), video.fps) if entry else (np.nan, np.nan)
    known = [one for one in series if one.is_known] or [one for one in findings.rules if one.is_known]
    unusable = [one.note for one in findings.predictions if not one.is_known and not findings.labels]
    return {
        "source": " + ".join(sorted({one.source for one in known})) or NO_SOURCE,
        "fps": video.fps,
        "window_start_s": start,
        "window_stop_s": stop,
        "scored_s": max((total(one.covered) for one in findings.labels), default=0) / video.fps if entry else 0.0,
        "tracked_share": 1 - entry.pose.missing_share if entry else np.nan,
        "body_length_cm": entry.pose.body_length_cm if entry else np.nan,
        "warnings": "; ".join(dict.fromkeys(findings.warnings + unusable)),
    }


def _subjects(video: Video, series: Sequence[Series]) -> list[tuple[str, ...]]:
    def cells(actors: tuple[int, ...], targets: tuple[int, ...]) -> tuple[str, ...]:
        ids = [video.columns.get(f"mouse{animal}_id", "") for animal in actors]
        numbers = " + ".join(f"mouse{animal}" for animal in actors)
        return animal_names(video, actors), " + ".join(ids) * all(ids), numbers, animal_names(video, targets)

    animals = {sides: cells(*sides) for sides in {(one.actors, one.targets) for one in series}}
    return [(*animals[one.actors, one.targets], one.action, one.source, one.note) for one in series]


def _measure_block(subjects: list[tuple[str, ...]], values: dict[str, np.ndarray]) -> TableRows:
    numbers = np.stack([values[name] for name in MEASURES], axis=-1)
    return TableRows(subjects, np.arange(len(subjects)).repeat(numbers.shape[1]), numbers.reshape(-1, len(MEASURES)))


def _bout_block(findings: Findings, series: Sequence[Series]) -> TableRows:
    """In order of start."""

    def mean_of(sums_before: np.ndarray, bouts: np.ndarray) -> np.ndarray:
        return (sums_before[bouts[:, 1]] - sums_before[bouts[:, 0]]) / (bouts[:, 1] - bouts[:, 0])

    def confidence(one: Series) -> np.ndarray:
        if one.probability is None:
            return np.full(len(one.bouts), np.nan)
        return mean_of(np.append(0, one.probability.cumsum(dtype=np.float64)), one.bouts)

    def tracked_share(one: Series) -> np.ndarray:
        return np.min([mean_of(findings.seen_before[animal], one.bouts) for animal in one.animals], axis=0)

    bouts = np.concatenate([no_spans(), *(one.bouts for one in series)])
    seconds = bouts / findings.video.fps
    means = [np.concatenate([[], *map(mean, series)]) for mean in (confidence, tracked_share)]
    numbers = np.column_stack([bouts, seconds, seconds[:, 1] - seconds[:, 0], *means])
    owners = np.repeat(np.arange(len(series)), [len(one.bouts) for one in series])
    order = bouts[:, 0].argsort(kind="stable")
    return TableRows(_subjects(findings.video, series), owners[order], numbers[order])


def bin_edges(findings: Findings, bin_s: float | None = None) -> np.ndarray:
    """In frames, from the start of the analysis window; the last bin may reach past its end. By default, one bin."""
    start, stop = findings.window
    step = bin_s * findings.video.fps if bin_s and findings.entry else stop - start
    return start + np.round(np.arange(math.ceil((stop - start - 0.5) / step - 1e-9) + 1) * step).astype(np.int64)


def measure(findings: Findings, series: Sequence[Series], edges: np.ndarray) -> dict[str, np.ndarray]:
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
    whole_bouts = np.diff(np.append(0, (bouts[:, 1] - bouts[:, 0]).cumsum())[onsets])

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
        before = findings.seen_before.get(animal)
        seen = np.nan if before is None else in_bins(before[last] - before[first])
        takes_part = np.array([animal in one.animals for one in series])[:, None]
        least = np.where(takes_part, np.minimum(least, seen), least)
    return least / in_bins(last - first)
