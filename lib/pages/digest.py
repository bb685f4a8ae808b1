"""What the report keeps of its recordings: little enough of each that hundreds fit in one page."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import zip_longest

import numpy as np
import pandas as pd

from ..data.recording import Recording
from ..data.video import Video
from ..predict.decode import Threshold
from ..results.agreement import Agreement, compare
from ..results.findings import Findings, animal_name, recording_name, who
from ..results.series import Series, by_animal
from ..results.survey import Strip, Survey, best_strip, missing_by_node, survey_recording
from ..results.tables import measure_table, recording_row
from ..results.uncertainty import least_certain
from .clips import Clip, pack_clip

MARGIN_S = 1.0
STRETCHES_A_RECORDING = 5


@dataclass(frozen=True)
class Playable:
    """A row of a list that the player can show."""

    recording: str
    who: str
    action: str
    source: str
    start_s: float
    duration_s: float
    probability: float
    clip: Clip
    doubt: float = 0.0
    is_scored: bool = False


@dataclass(frozen=True)
class Showing:
    """A recording that is shown in full: its series by animal, without probabilities, and some of its bouts."""

    video: Video
    window: tuple[int, int]
    labels: list[Series]
    predictions: list[Series]
    bouts: list[Playable]


@dataclass
class Digest:
    """Of one recording or, after `include`, of many."""

    videos: list[Video] = field(default_factory=list)
    rows: list[dict] = field(default_factory=list)  # for each video, its `recording_row`
    summaries: list[pd.DataFrame] = field(default_factory=list)  # and its `measure_table`, empty without a group
    missing: list[np.ndarray] = field(default_factory=list)  # [nodes], for each that can be used
    derived: list[np.ndarray] = field(default_factory=list)  # likewise
    doubtful: list[Playable] = field(default_factory=list)
    showings: list[Showing] = field(default_factory=list)
    survey: Survey = field(default_factory=Survey)
    agreement: Agreement = field(default_factory=Agreement)
    strip: tuple[Video, Strip] | None = None

    def include(self, other: "Digest") -> None:
        for name in ("videos", "rows", "summaries", "missing", "derived", "doubtful", "showings"):
            getattr(self, name).extend(getattr(other, name))
        self.survey.include(other.survey)
        self.agreement.include(other.agreement)
        self.strip = max(filter(None, (self.strip, other.strip)), key=lambda found: found[1].merit, default=None)


def digest_recording(
    findings: Findings, recording: Recording | None, cuts: Mapping[str, Threshold], bouts: int
) -> Digest:
    """With `bouts` above 0, the recording gets an ethogram and that many clips of its bouts."""
    reported = findings.reported()
    row = recording_row(findings, reported) | {"is_held_out": bool(findings.compared())}
    summary = measure_table(findings, by_animal(reported) if "group" in findings.video.columns else [])
    digest = Digest([findings.video], [row], [summary])
    if recording is None:
        return digest
    strip = best_strip(recording, findings.labels)
    doubtful = [
        replace(
            _playable(findings, recording, one.series, one.start, one.stop), doubt=one.doubt, is_scored=one.is_scored
        )
        for one in least_certain(findings, cuts, STRETCHES_A_RECORDING)
    ]
    is_shown = bouts and any(series.is_known for series in reported)
    return replace(
        digest,
        missing=[missing_by_node(recording, *findings.window)],
        derived=[recording.virtual],
        doubtful=doubtful,
        showings=[_showing(findings, recording, bouts)] if is_shown else [],
        survey=survey_recording(recording, findings.labels),
        agreement=compare(findings),
        strip=(findings.video, strip) if strip else None,
    )


def _showing(findings: Findings, recording: Recording, count: int) -> Showing:
    def outline(series: list[Series]) -> list[Series]:
        return [replace(one, probability=None) for one in by_animal(series) if one.is_known]

    chosen = _sample_bouts(findings.labels + findings.predictions, count)
    bouts = [_playable(findings, recording, *bout) for bout in sorted(chosen, key=lambda bout: bout[1])]
    return Showing(findings.video, findings.window, outline(findings.labels), outline(findings.predictions), bouts)


def _sample_bouts(series: list[Series], count: int) -> list[tuple[Series, int, int]]:
    """Each behaviour and source takes a turn, so that rare ones are there too. Within one, the choice is random."""
    kinds: dict[tuple[str, str], list[tuple[Series, int, int]]] = defaultdict(list)
    for one in series:
        kinds[one.action, one.source] += [(one, start, stop) for start, stop in one.bouts.tolist()]
    rng = np.random.default_rng(0)
    shuffled = [[bouts[i] for i in rng.permutation(len(bouts))[:count]] for bouts in kinds.values()]
    return [bout for turn in zip_longest(*shuffled) for bout in turn if bout][:count]


def _playable(findings: Findings, recording: Recording, series: Series, start: int, stop: int) -> Playable:
    video = findings.video
    names = [animal_name(video, animal) for animal in series.animals]
    return Playable(
        recording=recording_name(video),
        who=who(video, series),
        action=series.action,
        source=series.source,
        start_s=start / video.fps,
        duration_s=(stop - start) / video.fps,
        probability=np.nan if series.probability is None else float(series.probability[start:stop].mean()),
        clip=pack_clip(recording, series.animals, start, stop, MARGIN_S, names),
    )
