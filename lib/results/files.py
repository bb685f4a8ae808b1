"""Results as files: tables for spreadsheets, each frame's probabilities, and bouts for labelling tools."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..data.labels import LABELS, Clock, Event, Labels
from ..data.spans import as_mask
from ..data.video import Video
from .series import Findings, Series, animal_names, recording_name, who

DECIMALS = 4
P_VALUES = ("p", "p_adjusted")  # these keep their digits, since a small one must not read 0
MAX_STEM = 40  # characters, since Windows limits a whole path to 260


def file_stems(videos: Sequence[Video]) -> list[str]:
    """Safe on every system, and different for each recording, even if both tables list its id."""
    uses, stems = Counter(video.id for video in videos), []
    for video in videos:
        name = re.sub(r"[^\w-]+", "_", video.columns.get("name", ""))[:MAX_STEM]
        split = f"_{video.split}" if uses[video.id] > 1 else ""
        stems.append(f"{name}_{video.id}{split}".lstrip("_"))
    return stems


def for_spreadsheet(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers rounded and without a needless ".0", and NA where one is unknown, since an empty cell can pass for 0."""
    return pd.DataFrame({name: _as_text(table[name]) if table[name].dtype == float else table[name] for name in table})


def _as_text(numbers: pd.Series) -> pd.Categorical:
    """Each value is written once, however many rows have it."""
    is_p = numbers.name in P_VALUES
    codes, values = pd.factorize(numbers if is_p else numbers.round(DECIMALS) + 0.0)  # the sum turns -0 into 0
    texts = [f"{value:.{DECIMALS if is_p else 12}g}" for value in values.tolist()]
    return pd.Categorical([*texts, "NA"]).take(codes)


def probability_columns(findings: Findings) -> dict[str, np.ndarray]:
    """float32 [frames] for each series, NaN where it is not covered. Labels stand in where there is no prediction."""
    frames = findings.entry.pose.frames if findings.entry else 0
    columns: dict[str, np.ndarray] = {}
    for one in _with_probabilities(findings):
        values = as_mask(one.bouts, frames) if one.probability is None else one.probability
        column = np.where(as_mask(one.covered, frames), values.astype(np.float32).round(DECIMALS), np.nan)
        name = f"{one.action} ({who(findings.video, one)})"
        columns[name] = np.fmax(column, columns.get(name, column))  # an undirected one may be listed in both orders
    return columns


def _with_probabilities(findings: Findings) -> list[Series]:
    return [one for one in findings.predictions if one.is_known] or findings.labels


def write_probabilities(path: Path, findings: Findings) -> None:
    """Nothing, for a recording with neither predictions nor labels."""
    if not (findings.entry and (columns := probability_columns(findings))):
        return
    frames = np.arange(findings.entry.pose.frames, dtype=np.int32)
    source = pa.DictionaryArray.from_arrays(np.zeros(len(frames), np.int8), [_with_probabilities(findings)[0].source])
    table = pa.table({"frame": frames, "time_s": frames / findings.video.fps, "source": source} | columns)
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        pq.write_table(table, file, compression="zstd", use_dictionary=["source"], write_statistics=False)


def as_labels(findings: Findings, reported: Sequence[Series], data: Path) -> Labels | None:
    """For the labelling tools. An undirected behaviour has no subject or, among more than two animals, both."""
    if not (findings.entry and (series := [one for one in reported if one.is_known])):
        return None
    video, pose, events = findings.video, findings.entry.pose, []
    for one in series:
        subject = "" if len(one.actors) == len(pose.animals) == 2 else animal_names(video, one.actors)
        target = animal_names(video, one.targets)
        events += [Event(one.action, start, stop, subject, target) for start, stop in one.bouts.tolist()]
    labels = Labels.of_frames(
        recording_name(video),
        sorted(events, key=lambda event: event.start),
        video.fps,
        pose.frames,
        behaviours=sorted({one.action for one in series}),
        made_by_model=any(one.source != LABELS for one in series),
        video_file=str((data / video.columns["video"]).resolve()) if "video" in video.columns else "",
    )
    span = min(one.covered[0, 0] for one in series), max(one.covered[-1, 1] for one in series)
    return replace(labels, span=(*span, Clock.FRAMES))


def observations(recordings: Sequence[Labels | None], stems: Sequence[str]) -> list[Labels]:
    """BORIS needs another name for each, and two labs may use the same one."""
    named = [(labels, stem) for labels, stem in zip(recordings, stems) if labels]
    uses = Counter(labels.name for labels, _ in named)
    return [replace(labels, name=stem) if uses[labels.name] > 1 else labels for labels, stem in named]
