"""The tables of a paper, from the rows of all recordings. docs/results.md describes each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..data.video import Video
from ..errors import InputError
from ..io.tables import plain
from ..work.parallel import parallel_map
from . import statistics
from .measures import BOUT_FIELDS, MEASURES, SUBJECT, Block, Rows, rows_of
from .measures import recording_row as recording_row
from .series import LABELS, MODEL, MODEL_LABELLED, NO_SOURCE, RULE, Findings, recording_name
from .sources import RecordingJob, Sources

IDENTITY = ("video_id", "recording", "lab_id", "group")
TABLES = (
    "recordings",
    "bouts",
    "summary",
    "pairs",
    "bins",
    "animals",
    "groups",
    "group_bins",
    "comparisons",
    "survival",
)
BIN_FIELDS = ("bin", "bin_start_s")
OUR_COLUMNS = {*IDENTITY, *SUBJECT, *BIN_FIELDS, *BOUT_FIELDS, *MEASURES, "note"}
GROUP_COLUMNS = {*statistics.COUNTS, *statistics.Curve._fields, "unit", "animals"}
BIN_RANGE_S = (1, 10**6)


@dataclass(frozen=True)
class Options:
    bin_s: float = 60.0
    prefer_labels: bool = True
    by: Sequence[str] = ("group",)  # the one or two columns of the user's table that make the groups

    def __post_init__(self) -> None:
        if not BIN_RANGE_S[0] <= self.bin_s <= BIN_RANGE_S[1]:
            remedy = "Give a number from {} to {:,}.".format(*BIN_RANGE_S)
            raise InputError("--bin-seconds", f"is {self.bin_s:g}", remedy)
        if len(self.by) not in (1, 2) or len(set(map(plain, self.by))) < len(self.by):
            remedy = "Name one column of your table, or two, as in --by group,sex."
            raise InputError("--by", f"is {','.join(self.by)!r}", remedy)


def make_tables(sources: Sources, jobs: Sequence[RecordingJob], options: Options) -> dict[str, pd.DataFrame]:
    """What `export` writes, by the names of its files."""
    group_columns([job.video for job in jobs], options)
    rows = parallel_map(partial(_examined_rows, sources, options), jobs, sources.machine, "measuring")
    return join_tables(list(rows), options)


def _examined_rows(sources: Sources, options: Options, job: RecordingJob) -> Rows:
    return recording_rows(sources.examine(job)[0], options)


def recording_rows(findings: Findings, options: Options) -> Rows:
    return rows_of(findings, options.bin_s, options.prefer_labels)


def group_columns(videos: Sequence[Video], options: Options) -> pd.DataFrame:
    """For each video, its cells in the columns of `options.by`, under the names that these have in the tables."""
    described = _described(videos).drop(columns=["video_id", "recording"])
    spellings = {plain(name.removeprefix("table_")): name for name in described} | {plain(n): n for n in described}
    for name in options.by:
        if plain(name) not in spellings:
            raise InputError("--by", f"your table has no column {name!r}", f"Use: {', '.join(described)}.")
    columns = described[[spellings[plain(name)] for name in options.by]]
    return columns.rename(columns=lambda name: f"table_{name}" if name in GROUP_COLUMNS else name)


def join_tables(rows: Sequence[Rows], options: Options) -> dict[str, pd.DataFrame]:
    videos = [one.video for one in rows]
    described = _described(videos)
    recordings = pd.DataFrame([one.recording for one in rows])
    if recordings["window_stop_s"].isna().all():
        raise InputError(f"video {videos[0].id}", "no recording can be used", recordings["warnings"][0])
    summary = _Joined([one.summary for one in rows], MEASURES)
    bins = _Joined([one.bins for one in rows], MEASURES)
    bins.number_bins(options.bin_s)
    is_reported = np.concatenate([np.arange(len(one.summary.subjects)) < one.reported for one in rows])
    tables = {
        "recordings": _with_description(recordings, described),
        "bouts": _Joined([one.bouts for one in rows], BOUT_FIELDS).table(described),
        "summary": summary.table(described, is_reported),
        "bins": bins.table(described, is_reported),
    }
    if any(one.pairs for one in rows):
        pairs = [one.pairs or one.summary.first(one.reported) for one in rows]
        tables["pairs"] = _Joined(pairs, MEASURES).table(described)
    return tables | _group_tables(videos, summary, bins, options)


class _Joined:
    """The blocks of all recordings as one."""

    def __init__(self, blocks: Sequence[Block], columns: Sequence[str]) -> None:
        sizes = [len(block.subjects) for block in blocks]
        cells = [subject for block in blocks for subject in block.subjects]
        self.subjects = pd.DataFrame(cells, columns=[*SUBJECT, "note"], dtype=str)  # a row a series
        self.recordings = np.arange(len(blocks)).repeat(sizes)  # for each series, its recording's position
        self.owners = np.concatenate([block.owners + first for block, first in zip(blocks, np.cumsum([0, *sizes]))])
        self.numbers = pd.DataFrame(np.concatenate([block.numbers for block in blocks]), columns=columns, copy=False)

    def number_bins(self, bin_s: float) -> None:
        positions = np.arange(len(self.owners)) - self.owners.searchsorted(self.owners)
        self.numbers.insert(0, "bin", positions + 1)
        self.numbers.insert(1, "bin_start_s", positions * float(bin_s))

    def table(self, described: pd.DataFrame, is_kept: np.ndarray | None = None) -> pd.DataFrame:
        """Optionally of only some series."""
        rows = np.arange(len(self.owners)) if is_kept is None else np.flatnonzero(is_kept[self.owners])
        subjects = _rows(self.subjects, self.owners[rows])
        table = pd.concat([subjects[list(SUBJECT)], _rows(self.numbers, rows), subjects["note"]], axis=1)
        frames = {name: int for name in ("start_frame", "stop_frame") if name in table}
        return _with_description(table.astype(frames), _rows(described, self.recordings[self.owners[rows]]))


def _rows(table: pd.DataFrame, positions: np.ndarray) -> pd.DataFrame:
    return table.take(positions).reset_index(drop=True)


def _described(videos: Sequence[Video]) -> pd.DataFrame:
    """A row for each video: `IDENTITY`, and the user's own columns."""
    identity = [(video.id, recording_name(video), video.lab, video.columns.get("group", "")) for video in videos]
    own = pd.DataFrame([video.columns for video in videos], range(len(videos)))
    own = own.fillna("").drop(columns=["name", "group"], errors="ignore")
    return pd.concat([pd.DataFrame(identity, columns=list(IDENTITY)), _apart_from(own, OUR_COLUMNS)], axis=1)


def _apart_from(own: pd.DataFrame, ours: set[str]) -> pd.DataFrame:
    """With `table_` before each name that is also one of ours."""
    for name in sorted(ours.intersection(own.columns)):
        renamed = name
        while renamed in own.columns:
            renamed = f"table_{renamed}"
        own = own.rename(columns={name: renamed})
    return own


def _with_description(table: pd.DataFrame, described: pd.DataFrame) -> pd.DataFrame:
    own = _apart_from(described.drop(columns=list(IDENTITY)), set(table.columns))
    return pd.concat([described[list(IDENTITY)], table, own], axis=1)


def _group_tables(
    videos: Sequence[Video], summary: _Joined, bins: _Joined, options: Options
) -> dict[str, pd.DataFrame]:
    groups = group_columns(videos, options)
    by = list(groups.columns)
    subject = [name for name in ("lab_id", "animal", "behaviour") if name not in by]
    series = _animals_and_units(videos, summary).assign(behaviour=summary.subjects["behaviour"])
    series[by] = _rows(groups, summary.recordings)
    series = series.join(_on_one_source(series, summary, subject, options.prefer_labels), how="inner")
    keys = list(dict.fromkeys(["lab_id", *by, "animal", "behaviour"]))

    animals = statistics.over_recordings(_for_groups(series, summary), [*keys, "source"])
    bin_keys = [*keys, *BIN_FIELDS, "source"]
    has_groups = len(groups.drop_duplicates()) <= statistics.MAX_GROUPS
    return {
        "animals": animals,
        "groups": statistics.over_animals(animals, [*keys, "source"]),
        "group_bins": statistics.over_animals(
            statistics.over_recordings(_for_groups(series, bins), bin_keys), bin_keys
        ),
        "comparisons": statistics.comparisons(animals if has_groups else animals[:0], [*subject, "source"], by),
        "survival": statistics.survival(animals, [*keys, "source"]),
    }


def _animals_and_units(videos: Sequence[Video], summary: _Joined) -> pd.DataFrame:
    """For each series: its lab, the name under which groups pool its animal, and its unit of analysis.

    Animals are pooled by the roles that the table gives, if roles recur, and else by mouse number: a tracker's names
    say nothing of who is who. A pair's unit is its first animal with an id, since a resident's pairs are not
    independent of each other.
    """

    def describe(recording: int, mice: str) -> tuple[str, int, str, str, str]:
        video, names = videos[recording], mice.split(" + ")
        roles = [video.columns.get(f"{name}_role", name) for name in names]
        ids = [animal for name in names if (animal := video.subjects.get(name.removeprefix("mouse")))]
        units = ids or [f"{video.id} {mice}"]
        return video.lab, recording, " + ".join(sorted(roles)), units[0], " + ".join(sorted(units))

    cast = pd.DataFrame({"recording": summary.recordings, "mouse": summary.subjects["mouse"]})
    owners = cast.groupby(["recording", "mouse"], sort=False).ngroup().to_numpy()
    cast = cast.assign(name=summary.subjects["animal"]).drop_duplicates(["recording", "mouse"], ignore_index=True)
    columns = ["lab_id", "recording", "role", "unit", "members"]
    cast[columns] = pd.DataFrame(map(describe, cast["recording"], cast["mouse"]), columns=columns)

    labs = cast.groupby("lab_id")
    recurs = 2 * cast.groupby(["lab_id", "role"])["recording"].transform("nunique") > labs["recording"].transform(
        "nunique"
    )
    has_roles = recurs.groupby(cast["lab_id"]).transform("any")
    pools = cast["role"].where(has_roles, cast["mouse"])
    unordered = cast["name"].map(lambda name: " + ".join(sorted(name.split(" + "))))
    has_one_name = unordered.groupby([cast["lab_id"], pools]).transform("nunique") == 1
    cast["animal"] = cast["name"].groupby([cast["lab_id"], pools]).transform("first").where(has_one_name, pools)
    cast["unit"] = cast.groupby(["lab_id", "members"])["unit"].transform("first")
    return _rows(cast[["lab_id", "animal", "unit"]], owners)


def _on_one_source(series: pd.DataFrame, summary: _Joined, subject: list[str], prefer_labels: bool) -> pd.DataFrame:
    """For each recording, animal and behaviour, one series: `source`, and whether the series `is_used` as such.

    People and a model differ in how much they find, so a mixture would show as a difference between groups. The
    source is the one that has the most recordings, and a recording that lacks it counts as missing.
    """
    sources = summary.subjects["source"]
    kinds = sources.where(sources.isin([LABELS, RULE, NO_SOURCE]), MODEL)
    own = ["recording", "mouse", "behaviour"]
    table = series[subject].assign(recording=summary.recordings, mouse=summary.subjects["mouse"], kind=kinds)
    table = table.take(np.argsort(sources == MODEL_LABELLED, kind="stable")).drop_duplicates([*own, "kind"])
    recordings = table.groupby([*subject, "kind"])["kind"].transform("size") * (table["kind"] != NO_SOURCE)
    rank = 2 * recordings + (table["kind"] == (LABELS if prefer_labels else MODEL))
    table["source"] = table.loc[rank.sort_values(ascending=False).index].groupby(subject)["kind"].transform("first")
    table["is_used"] = table["kind"] == table["source"]
    table = table.sort_values("is_used", ascending=False, kind="stable").drop_duplicates(own)
    return table[["source", "is_used"]].sort_index()


def _for_groups(series: pd.DataFrame, joined: _Joined) -> pd.DataFrame:
    """The rows of these series, with NaN for those that are not used, and the flags that groups count."""
    rows = np.flatnonzero(np.isin(joined.owners, series.index))
    table = _rows(series, series.index.searchsorted(joined.owners[rows]))
    numbers = _rows(joined.numbers, rows)
    is_known = table["is_used"] & numbers["total_s"].notna()
    flags = {
        "recordings": is_known,
        "missing": ~is_known,
        "from_labels": is_known & (table["source"] == LABELS),
        "from_model": is_known & (table["source"] == MODEL),
        "partly_covered": is_known & (numbers["covered_share"] < 1),
    }
    amounts = numbers[["covered_s", "tracked_share", "latency_censored", *statistics.AMOUNTS]].where(is_known, axis=0)
    return pd.concat([table, numbers.filter(BIN_FIELDS), amounts], axis=1).assign(**flags)


def measure_table(findings: Findings, series: Sequence[object]) -> Rows:
    return rows_of(findings, 10**6, True)


def with_recordings(rows: Sequence[Rows], videos: Sequence[Video]) -> pd.DataFrame:
    return join_tables(rows, Options())["summary"].query("source != 'rule'")


def comparable_animals(table: pd.DataFrame) -> pd.Series:
    return table["mouse"]
