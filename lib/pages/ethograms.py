"""What the report keeps of a recording, to draw its ethogram, list its bouts and play them (`templates/report.js`)."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from statistics import fmean
from typing import Any

import numpy as np

from ..data.labels import LABELS, RULE
from ..data.recording import Recording
from ..data.spans import frames_before, merged, within
from ..results.series import Findings, Series, animal_name, recording_name, who
from ..results.sources import RecordingJob
from .page import Clip, clock, frames_a_pose, pack_clip
from .review_queue import Suggestion
from .survey import matches

MAX_ETHOGRAMS = 100  # recordings, of which held-out ones may take two thirds before others have a turn
MAX_BOUTS = 150_000  # in all ethograms, and as many again by rule
MAX_POINTS = 16_000_000  # of skeletons in all clips, at about a byte each
MARGIN_S = 1.0  # is played before and after a bout
MAX_SAMPLE_S = 10.0  # of each bout, where not all can be played

Ethogram = dict[str, Any]


@dataclass(frozen=True)
class Allowance:
    """One recording's share of the page."""

    bouts: int  # of labels and predictions, and as many again by rule
    points: int  # of skeletons


def allowances(jobs: list[RecordingJob]) -> list[Allowance | None]:
    """Shared out by the recordings' lengths, where those are known. None: it gets no ethogram."""
    held_out = [i for i, job in enumerate(jobs) if job.held_out_bouts is not None]
    others = [i for i, job in enumerate(jobs) if job.held_out_bouts is None]
    shown = _spread(held_out, max(MAX_ETHOGRAMS * 2 // 3, MAX_ETHOGRAMS - len(others)))
    shown += _spread(others, MAX_ETHOGRAMS - len(shown))
    seconds = {i: entry.pose.frames / entry.video.fps for i in shown if (entry := jobs[i].entry)}
    seconds = dict.fromkeys(shown, fmean(seconds.values() or [1])) | seconds
    shares = {i: own / sum(seconds.values()) for i, own in seconds.items()}
    given = {i: Allowance(int(MAX_BOUTS * share), int(MAX_POINTS * share)) for i, share in shares.items()}
    return [given.get(i) for i in range(len(jobs))]


def _spread(items: list[int], count: int) -> list[int]:
    """At most `count`, at even intervals."""
    return [items[i] for i in np.linspace(0, len(items), min(count, len(items)), endpoint=False, dtype=int)]


def ethogram(
    findings: Findings, recording: Recording, uncertain: list[Suggestion], allowance: Allowance
) -> tuple[Ethogram, list[Clip]]:
    """A row for each behaviour and pair, with a lane for each source, and the clips that `Ethogram["clips"]` locates.

    A bout is [start, stop] in frames, followed by its outcome and confidence if it has them.
    """
    video, notes = findings.video, []
    sources = {"label": findings.labels, "prediction": findings.predictions, "rule": findings.rules}
    shared_stop = _stop(findings.labels + findings.predictions, allowance.bouts)
    stops = {"label": shared_stop, "prediction": shared_stop, "rule": _stop(findings.rules, allowance.bouts)}
    for what, last in (("labels and predictions", shared_stop), ("rules", stops["rule"])):
        if last is not None:
            notes.append(f"To keep this page small, {what} are shown only up to {clock(last / video.fps)}.")

    outcomes = {series: own for both in findings.compared() for series, own in zip(both, _outcomes(*both))}
    rows: dict[tuple, dict[str, Any]] = {}
    for source, own in sources.items():
        for series in filter(lambda series: series.is_known, own):
            animals = [recording.animals.index(animal) for animal in series.animals]
            blank = {"action": series.action, "who": who(video, series), "animals": animals, "lanes": {}}
            row = rows.setdefault((source == "rule", series.action, series.pair), blank)
            stretches = [one for one in uncertain if source == "prediction" and (one.pair, one.action) == series.key]
            row["lanes"][source] = _lane(series, outcomes.get(series), stretches, stops[source])

    spans, is_complete = _spans_to_play(list(rows.values()), recording, findings.window, allowance.points)
    if not is_complete:
        notes.append(f"To keep this page small, only some bouts can be played, for up to {MAX_SAMPLE_S:g} s.")
    names = [animal_name(video, animal) for animal in recording.animals]
    clips = [pack_clip(recording, recording.animals, start, stop, names=names) for start, stop in spans]
    described = {"name": recording_name(video), "fps": video.fps, "window": findings.window, "notes": notes}
    located = [{"start": start, "stop": stop} for start, stop in spans]
    return described | {"rows": [rows[key] for key in sorted(rows)], "clips": located}, clips


def _stop(series: list[Series], bouts: int) -> int | None:
    """The frame at which these series have had so many bouts, if they have more."""
    starts = np.sort(np.concatenate([[], *(one.bouts[:, 0] for one in series)]))
    return int(starts[bouts]) if len(starts) > bouts else None


def _outcomes(labels: Series, predicted: Series) -> Iterator[list[str]]:
    """How each labelled bout fared in the predictions, and then each predicted bout in the labels."""
    matched = matches(labels.bouts, predicted.bouts).T
    sides = (labels, predicted, "missed", "not tracked"), (predicted, labels, "false", "not scored")
    for (own, other, error, unknown), positions in zip(sides, matched):
        shared, covered = (np.diff(frames_before(spans, own.bouts))[:, 0] for spans in (other.bouts, other.covered))
        is_matched = np.isin(np.arange(len(own.bouts)), positions)
        is_known = 2 * covered > np.diff(own.bouts)[:, 0]
        yield np.select([is_matched, shared > 0, is_known], ["matched", "partly", error], unknown).tolist()


def _lane(series: Series, outcomes: list[str] | None, uncertain: list[Suggestion], stop: int | None) -> dict[str, Any]:
    def described(start: int, stop: int, outcome: str) -> list:
        if series.probability is None:
            return [start, stop, outcome] if outcome else [start, stop]
        return [start, stop, outcome, round(float(series.probability[start:stop].mean()), 2)]

    if stop is not None:
        kept = series.bouts[series.bouts[:, 0] < stop]
        series = replace(series, covered=within(series.covered, np.array([[0, stop]])), bouts=kept)
    outcomes = outcomes or [""] * len(series.bouts)
    is_by_model = series.probability is not None
    return {
        "note": series.note if is_by_model or series.source in (LABELS, RULE) else series.source,
        "covered": series.covered.tolist(),
        "bouts": [described(start, end, outcome) for (start, end), outcome in zip(series.bouts.tolist(), outcomes)],
        "uncertain": [described(stretch.start, stretch.stop, "uncertain") for stretch in uncertain],
    }


def _spans_to_play(
    rows: list[dict[str, Any]], recording: Recording, window: tuple[int, int], points: int
) -> tuple[list[list[int]], bool]:
    """The frames that go into clips, and whether they hold every bout.

    Where they cannot, each behaviour, source and outcome takes a turn, so that the rare ones are there too.
    """
    room = points // recording.pose[0, ..., 0].size * frames_a_pose(recording.fps)
    if window[1] - window[0] <= room:
        return [list(window)], True
    kinds = defaultdict(list)
    for row in rows:
        for source, lane in row["lanes"].items():
            for bout in lane["uncertain"] + lane["bouts"]:
                kinds[row["action"], source, *bout[2:3]].append(bout[:2])
    rng = np.random.default_rng(0)
    turns = zip_longest(*(rng.permutation(bouts).tolist() for bouts in kinds.values()))
    bouts = np.array([bout for turn in turns for bout in turn if bout], int).reshape(-1, 2)
    margin = round(MARGIN_S * recording.fps)
    spans = (bouts + np.array([-margin, margin])).clip(0, len(recording.pose))
    if np.diff(merged(spans)).sum() <= room:
        return merged(spans).tolist(), True
    spans[:, 1] = np.minimum(spans[:, 1], bouts[:, 0] + round(MAX_SAMPLE_S * recording.fps))
    return merged(spans[np.diff(spans).cumsum() <= room]).tolist(), False
