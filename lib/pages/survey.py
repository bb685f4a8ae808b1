"""The numbers behind the report's figures, as counts that add up over any number of recordings."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..data.recording import BODY_NODES, CENTER, NOSE, TAIL_BASE, Recording, as_complex
from ..data.spans import as_mask, total, within
from ..predict.thresholds import count_by_probability
from ..results.series import Findings, Series, recording_name, who

NOTHING = ""  # stands for the scored frames of a pair that have no behaviour
LOG_EDGES = np.geomspace(0.01, 10_000, 601)  # for seconds, cm and cm/s alike
MAP_REACH, MAP_CELLS = 2.5, 40  # body lengths from the agent, and cells a side
MAX_SAMPLES = 2000  # frames of each series
SPEED_S = 0.2
STRIP_POSES, STRIP_RANGE_S = 8, (0.7, 4.0)
MIN_OVERLAP = 0.25  # intersection over union, for a predicted bout to match a labelled one


@dataclass(frozen=True)
class Strip:
    """One bout, as poses at even intervals."""

    action: str
    who: str
    recording: str
    seconds: np.ndarray
    nodes: list[str]
    pose: np.ndarray  # [poses, animals, nodes, 2]
    merit: float


@dataclass
class Survey:
    """Of one recording or, after `include`, of many.

    `totals[quantity][action]` is a count or a histogram. Of the labels, the quantities are frames, bouts, duration_s,
    distance_cm, speed_cm_s and position. Of the time that was both scored and predicted, they are probability, compared
    (frames), confusion (frames, by label and prediction) and matches (matched and all bouts, by lab and action).
    """

    totals: dict[str, dict[Any, np.ndarray]] = field(default_factory=lambda: defaultdict(dict))
    missing: list[dict[str, float]] = field(default_factory=list)  # for each recording, the share of each node
    derived: set[str] = field(default_factory=set)  # nodes that some recording does not track
    strip: Strip | None = None

    def add(self, quantity: str, key: Hashable, amount: np.ndarray | int) -> None:
        self.totals[quantity][key] = np.add(self.totals[quantity].get(key, 0), amount)

    def include(self, other: "Survey") -> None:
        for quantity, amounts in other.totals.items():
            for key, amount in amounts.items():
                self.add(quantity, key, amount)
        self.missing += other.missing
        self.derived |= other.derived
        self.strip = max(filter(None, (self.strip, other.strip)), key=lambda strip: strip.merit, default=None)


def survey_recording(findings: Findings, recording: Recording) -> Survey:
    survey = Survey(
        missing=[_missing_by_node(recording, *findings.window)],
        derived={node for node, is_virtual in zip(recording.nodes, recording.virtual) if is_virtual},
        strip=_best_strip(findings, recording),
    )
    _add_labels(survey, recording, findings.labels)
    _add_agreement(survey, findings)
    return survey


def _add_labels(survey: Survey, recording: Recording, labels: list[Series]) -> None:
    frames = len(recording.pose)
    idle = {series.pair: (series, as_mask(series.covered, frames)) for series in labels if len(series.animals) > 1}
    for series in labels:
        if len(series.bouts):
            survey.add("frames", series.action, total(series.bouts))
            survey.add("bouts", series.action, len(series.bouts))
            survey.add("duration_s", series.action, _histogram(np.diff(series.bouts) / recording.fps))
            active = as_mask(series.bouts, frames)
            _add_movement(survey, series.action, recording, series, active)
            if series.pair in idle:
                idle[series.pair][1][active] = False
    for series, mask in idle.values():
        _add_movement(survey, NOTHING, recording, series, mask)


def _add_movement(survey: Survey, action: str, recording: Recording, series: Series, mask: np.ndarray) -> None:
    """Where either animal may be the agent, each takes that part for half of the weight."""
    frames = np.flatnonzero(mask)
    stride = len(frames) // MAX_SAMPLES + 1
    frames, weight, lag = frames[::stride], stride / len(series.actors), max(round(SPEED_S * recording.fps), 1)
    points = as_complex(recording.pose)
    for actor in series.actors:
        agent = points[:, recording.animals.index(actor)]
        centre = agent[frames, CENTER]
        moving = frames + lag < len(points)
        speed = np.abs(agent[frames[moving] + lag, CENTER] - centre[moving]) * recording.fps / lag
        survey.add("speed_cm_s", action, weight * _histogram(speed))
        for other in set(series.animals) - {actor}:
            offset = points[frames, recording.animals.index(other), CENTER] - centre
            heading = np.angle(agent[frames, NOSE] - agent[frames, TAIL_BASE])
            survey.add("distance_cm", action, weight * _histogram(np.abs(offset)))
            survey.add("position", action, weight * _map(offset * np.exp(-1j * heading) / recording.body_length_cm))


def _histogram(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    return np.bincount(np.searchsorted(LOG_EDGES[1:-1], known), minlength=len(LOG_EDGES) - 1)


def _map(offsets: np.ndarray) -> np.ndarray:
    """[back to front, the agent's left to its right], from complex offsets whose real part points forward."""
    near = offsets[(np.abs(offsets.real) < MAP_REACH) & (np.abs(offsets.imag) < MAP_REACH)]
    cells = (np.stack([near.real, near.imag]) + MAP_REACH) * (MAP_CELLS / 2 / MAP_REACH)
    row, column = cells.astype(int).clip(max=MAP_CELLS - 1)
    return np.bincount(row * MAP_CELLS + column, minlength=MAP_CELLS**2).reshape(MAP_CELLS, MAP_CELLS)


def quantiles(histogram: np.ndarray, shares: Iterable[float]) -> np.ndarray:
    """Of a histogram over `LOG_EDGES` that is not empty, to about 1%."""
    bins = np.searchsorted(histogram.cumsum(), np.array(list(shares)) * histogram.sum())
    return np.sqrt(LOG_EDGES[bins] * LOG_EDGES[bins + 1])


def _add_agreement(survey: Survey, findings: Findings) -> None:
    """Over the time that can give a score, and that was both scored and predicted."""
    assert findings.entry
    frames, fair = findings.entry.pose.frames, findings.entry.fair_spans()
    by_pair = defaultdict[tuple[int, int], dict[str, np.ndarray]](dict)
    for labels, predicted in findings.compared():
        assert predicted.probability is not None
        shared = within(within(labels.covered, predicted.covered), fair)
        true, found = within(labels.bouts, shared), within(predicted.bouts, shared)
        bouts = np.array([2 * len(matches(true, found)), len(true) + len(found)])
        survey.add("matches", (findings.video.lab, labels.action), bouts)
        is_shared, is_true, _ = masks = np.stack([as_mask(spans, frames) for spans in (shared, true, found)])
        counts = count_by_probability(predicted.probability[is_shared], is_true[is_shared])
        survey.add("probability", labels.action, counts)
        by_pair[labels.pair][labels.action] = masks
    for by_action in by_pair.values():
        is_shared, is_true, is_found = np.any(list(by_action.values()), axis=0)
        by_action[NOTHING] = np.stack([is_shared, is_shared & ~is_true, is_shared & ~is_found])
        for label, (_, is_true, _) in by_action.items():
            survey.add("compared", label, int(np.count_nonzero(is_true)))
            for prediction, (_, _, is_found) in by_action.items():
                survey.add("confusion", (label, prediction), int(np.count_nonzero(is_true & is_found)))


def matches(true: np.ndarray, found: np.ndarray) -> np.ndarray:
    """int [matches, 2]: the positions of labelled and predicted bouts that overlap enough. None is used twice."""
    matched, next_free = [], 0
    candidates = found.tolist()
    firsts = np.searchsorted(found[:, 1], true[:, 0], side="right").tolist()
    for position, ((start, stop), first) in enumerate(zip(true.tolist(), firsts)):
        for index in range(max(first, next_free), len(candidates)):
            begin, end = candidates[index]
            if begin >= stop:
                break
            if min(stop, end) - max(start, begin) >= MIN_OVERLAP * (max(stop, end) - min(start, begin)):
                matched.append((position, index))
                next_free = index + 1
                break
    return np.array(matched, int).reshape(-1, 2)


def precision_recall(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Precision and recall as the threshold falls, and the average precision, from counts with a positive."""
    false, true = counts[:, ::-1].cumsum(axis=1)
    used = counts.sum(axis=0)[::-1] > 0
    precision, recall = true[used] / (true + false)[used], true[used] / true[-1]
    return precision, recall, float(precision @ np.diff(recall, prepend=0))


def _missing_by_node(recording: Recording, start: int, stop: int) -> dict[str, float]:
    """The share of points not seen, for the body's nodes and any other that the lab tracks."""
    stride = (stop - start) // (10 * MAX_SAMPLES) + 1
    missing = 1 - np.mean(recording.seen[start:stop:stride], axis=(0, 1))
    return {
        name: float(missing[node])
        for node, name in enumerate(recording.nodes)
        if node in BODY_NODES or missing[node] < 1
    }


def _best_strip(findings: Findings, recording: Recording) -> Strip | None:
    """The bout that makes the clearest picture: well tracked, of two animals, of a middling length, and lively."""
    best = None
    for series in findings.labels:
        if not len(series.bouts):
            continue
        frames = np.linspace(series.bouts[:, 0], series.bouts[:, 1] - 1, STRIP_POSES, axis=1).round().astype(int)
        pose = recording.pose[frames][:, :, [recording.animals.index(animal) for animal in series.animals]]
        known = np.isfinite(pose[..., 0].take(BODY_NODES, axis=-1)).mean(axis=(1, 2, 3))
        travel = np.nan_to_num(np.abs(np.diff(as_complex(pose), axis=1))).mean(axis=(1, 2, 3))
        seconds = np.diff(series.bouts)[:, 0] / recording.fps
        fits = (STRIP_RANGE_S[0] <= seconds) & (seconds <= STRIP_RANGE_S[1])
        liveliness = np.minimum(travel / recording.body_length_cm, 0.25)
        merits = known * (2 + fits + len(series.animals)) + liveliness
        if best is None or merits.max() > best.merit:
            best = Strip(
                action=series.action,
                who=who(findings.video, series),
                recording=recording_name(findings.video),
                seconds=frames[merits.argmax()] / recording.fps,
                nodes=list(recording.nodes),
                pose=pose[merits.argmax()],
                merit=float(merits.max()),
            )
    return best
