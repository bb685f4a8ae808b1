"""What the labelled data looks like, in histograms that add up over any number of recordings."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from ..data.recording import CENTER, NOSE, TAIL_BASE, TAIL_TIP, Recording, as_complex
from ..data.spans import as_mask, total
from .series import Series

NOTHING = ""  # stands for the scored frames of a pair that have no behaviour
LOG_EDGES = np.geomspace(0.01, 10_000, 601)  # for seconds, cm and cm/s alike
MAP_REACH, MAP_CELLS = 2.5, 40  # body lengths from the agent, and cells a side
MAX_SAMPLES = 2000  # frames of each series
SPEED_S = 0.2
STRIP_POSES, STRIP_RANGE_S = 8, (0.7, 4.0)


@dataclass
class Survey:
    """`totals[quantity][action]` is a count or a histogram."""

    totals: dict[str, dict[str, np.ndarray]] = field(default_factory=lambda: defaultdict(dict))

    def add(self, quantity: str, action: str, amount: np.ndarray | int) -> None:
        self.totals[quantity][action] = np.add(self.totals[quantity].get(action, 0), amount)

    def include(self, other: "Survey") -> None:
        for quantity, amounts in other.totals.items():
            for action, amount in amounts.items():
                self.add(quantity, action, amount)


@dataclass(frozen=True)
class Strip:
    """One bout at even steps."""

    series: Series
    frames: np.ndarray
    pose: np.ndarray  # [steps, animals, nodes, 2]
    merit: float


def survey_recording(recording: Recording, labels: list[Series]) -> Survey:
    """The quantities are frames, bouts, duration_s, distance_cm, speed_cm_s and position."""
    survey, frames = Survey(), len(recording.pose)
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
    return survey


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


def missing_by_node(recording: Recording, start: int, stop: int) -> np.ndarray:
    """float [nodes]: the share of points not seen. NaN for a point along the tail that the lab does not track."""
    missing = 1 - recording.seen[start : stop : (stop - start) // (10 * MAX_SAMPLES) + 1].mean(axis=(0, 1))
    tail = missing[TAIL_TIP:]
    tail[tail == 1] = np.nan
    return missing


def best_strip(recording: Recording, labels: list[Series]) -> Strip | None:
    """The bout that makes the clearest picture: well tracked, of two animals, of a middling length, and lively."""
    best = None
    for series in labels:
        if not len(series.bouts):
            continue
        frames = np.linspace(series.bouts[:, 0], series.bouts[:, 1] - 1, STRIP_POSES, axis=1).round().astype(int)
        pose = recording.pose[frames][:, :, [recording.animals.index(animal) for animal in series.animals]]
        known = np.isfinite(pose[..., :TAIL_TIP, 0]).mean(axis=(1, 2, 3))
        travel = np.nan_to_num(np.abs(np.diff(as_complex(pose), axis=1))).mean(axis=(1, 2, 3))
        seconds = np.diff(series.bouts)[:, 0] / recording.fps
        fits = (STRIP_RANGE_S[0] <= seconds) & (seconds <= STRIP_RANGE_S[1])
        liveliness = np.minimum(travel / recording.body_length_cm, 0.25)
        merits = known * (2 + fits + len(series.animals)) + liveliness
        if best is None or merits.max() > best.merit:
            best = Strip(series, frames[merits.argmax()], pose[merits.argmax()], float(merits.max()))
    return best
