"""The export's tables. docs/results.md describes each column."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.spans import as_mask, total
from ..data.video import Video
from .findings import Findings, animal_names, recording_name, who
from .measures import MEASURES, bin_edges, measure, over_groups
from .series import LABELS, Series

IDENTITY = ("video_id", "recording", "lab_id", "group")
SUBJECT = ("animal", "animal_id", "mouse", "target", "behaviour", "source")
BOUT_FIELDS = ("start_frame", "stop_frame", "start_s", "stop_s", "duration_s", "confidence", "tracked_share")
BIN_FIELDS = ("bin", "bin_start_s")
DECIMALS = 4


def _subject(video: Video, series: Series) -> list[str]:
    """The cells of `SUBJECT`."""
    ids = [video.columns.get(f"mouse{animal}_id", "") for animal in series.actors]
    return [
        animal_names(video, series.actors),
        " + ".join(ids) if all(ids) else "",
        " + ".join(f"mouse{animal}" for animal in series.actors),
        animal_names(video, series.targets),
        series.action,
        series.source,
    ]


def _table(video: Video, series: Sequence[Series], blocks: list[np.ndarray], columns: Sequence[str]) -> pd.DataFrame:
    """Each series' block of numbers [rows, columns], between the cells that say whose they are and its note."""
    owners = np.repeat(np.arange(len(series)), [len(block) for block in blocks])
    texts = np.array([[*_subject(video, one), one.note] for one in series], object).reshape(-1, len(SUBJECT) + 1)
    numbers = np.concatenate([np.empty((0, len(columns))), *blocks])
    cells = dict(zip(SUBJECT, texts[owners].T)) | dict(zip(columns, numbers.T))
    return pd.DataFrame(cells | {"note": texts[owners, -1]})


def bout_table(findings: Findings, series: Sequence[Series]) -> pd.DataFrame:
    def block(one: Series) -> np.ndarray:
        seen = [min(findings.tracked[animal][start:stop].mean() for animal in one.animals) for start, stop in one.bouts]
        seconds = one.bouts / findings.video.fps
        return np.column_stack([one.bouts, seconds, np.diff(seconds), one.confidences(), seen])

    table = _table(findings.video, series, [block(one) for one in series], BOUT_FIELDS)
    return table.sort_values("start_frame", kind="stable")


def measure_table(findings: Findings, series: Sequence[Series], bin_s: float | None = None) -> pd.DataFrame:
    """A row a series or, with `bin_s`, a row for each of its bins. A recording that cannot be used has one bin."""
    edges = bin_edges(findings, bin_s)
    bins = np.arange(len(edges) - 1)

    def block(one: Series) -> np.ndarray:
        values = measure(findings, one, edges)
        return np.column_stack([*([bins + 1, bins * bin_s] if bin_s else []), *(values[name] for name in MEASURES)])

    return _table(findings.video, series, [block(one) for one in series], (*(BIN_FIELDS if bin_s else ()), *MEASURES))


def recording_row(findings: Findings, series: Sequence[Series]) -> dict[str, object]:
    video, entry = findings.video, findings.entry
    start, stop = np.divide(entry.window(), video.fps) if entry else (np.nan, np.nan)
    sources = sorted({one.source for one in series if one.is_known}) or ["none"]
    unusable = [one.note for one in findings.predictions if not one.is_known and not findings.labels]
    return {
        "source": " + ".join(sources),
        "fps": video.fps,
        "window_start_s": start,
        "window_stop_s": stop,
        "scored_s": total(findings.labels[0].covered) / video.fps if findings.labels else 0.0,
        "tracked_share": 1 - entry.pose.missing_share if entry else np.nan,
        "body_length_cm": entry.pose.body_length_cm if entry else np.nan,
        "warnings": "; ".join(dict.fromkeys(findings.warnings + unusable)),
    }


def probability_table(findings: Findings) -> pd.DataFrame | None:
    """A row a frame, and a column for each series. Labels, as 0 and 1, stand in where there is no prediction."""
    series = [one for one in findings.predictions if one.is_known] or findings.labels
    if not series or not findings.entry:
        return None
    frames = np.arange(findings.entry.pose.frames, dtype=np.int32)
    source = pd.Categorical.from_codes(np.zeros(len(frames), np.int8), pd.Index([series[0].source]))
    columns = {"frame": frames, "time_s": frames / findings.video.fps, "source": source}
    for one in series:
        values = as_mask(one.bouts, len(frames)) if one.source == LABELS else one.probability
        assert values is not None
        column = np.where(as_mask(one.covered, len(frames)), values.astype(np.float32).round(DECIMALS), np.nan)
        name = f"{one.action} ({who(findings.video, one)})"
        columns[name] = np.fmax(column, columns.get(name, column))  # an undirected one may be listed in both orders
    return pd.DataFrame(columns)


def with_recordings(tables: Sequence[pd.DataFrame], videos: Sequence[Video]) -> pd.DataFrame:
    """The tables of these videos as one, with `IDENTITY` before each row and the user's own columns after it."""
    table = pd.concat([table for table in tables if len(table)] or tables[:1], ignore_index=True)
    rows = [(video.id, recording_name(video), video.lab, video.columns.get("group", "")) for video in videos]
    own = pd.DataFrame([video.columns for video in videos], range(len(videos)), dtype=object)
    own = own.where(own.notna(), "").drop(columns=["name", "group"], errors="ignore")
    for name in own.columns.intersection([*IDENTITY, *table.columns]):
        renamed = name
        while renamed in own.columns:
            renamed = f"table_{renamed}"
        own = own.rename(columns={name: renamed})
    owners = np.repeat(np.arange(len(videos)), [len(table) for table in tables])
    parts = pd.DataFrame(rows, columns=list(IDENTITY)).iloc[owners], table, own.iloc[owners]
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1)


def group_table(table: pd.DataFrame, more_keys: Sequence[str] = ()) -> pd.DataFrame:
    """From `with_recordings` of `measure_table`s by animal: a row for each group, animal and behaviour."""
    keys = ["lab_id", "group", "animal", "behaviour", *more_keys]
    return over_groups(table.assign(animal=comparable_animals(table)), keys).reset_index()


def comparable_animals(table: pd.DataFrame) -> pd.Series:
    """The animals' names where they are roles that recur, such as resident, and else their mouse numbers."""
    unordered = table["animal"].map({name: " + ".join(sorted(name.split(" + "))) for name in set(table["animal"])})
    namesakes, labs = table.groupby([table["lab_id"], unordered]), table.groupby("lab_id")
    is_role = 2 * namesakes["video_id"].transform("nunique") > labs["video_id"].transform("nunique")
    has_roles = is_role.groupby(table["lab_id"]).transform("any")
    return namesakes["animal"].transform("first").where(has_roles, table["mouse"])


def for_spreadsheet(table: pd.DataFrame) -> pd.DataFrame:
    """Numbers rounded and without a needless ".0", and NA where one is unknown, since an empty cell can pass for 0."""

    def as_text(column: pd.Series) -> np.ndarray:
        codes, values = pd.factorize(column.round(DECIMALS))
        return np.array([*(f"{value:.12g}" for value in values), "NA"], object)[codes]

    return table.assign(**{name: as_text(table[name]) for name in table.select_dtypes("floating")})
