"""The tables of a paper, from the rows of all recordings. docs/results.md describes each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..console import warn
from ..data.video import Video
from ..errors import InputError
from ..io.tables import plain
from ..work.parallel import parallel_map
from . import statistics
from .measures import BOUT_FIELDS, MEASURES, SUBJECT, RecordingRows, TableRows, measured_rows
from .series import LABELS, MODEL, MODEL_LABELLED, NO_SOURCE, RULE, Findings, recording_name
from .sources import RecordingJob, Sources

IDENTITY = ("video_id", "recording", "lab_id", "group")
TABLES = (
    "recordings",
    "bouts",
    "rule_bouts",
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
GROUP_COLUMNS = {*statistics.COUNTS, *statistics.Curve._fields, "unit", "animals", "cell", "is_used"}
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


def _examined_rows(sources: Sources, options: Options, job: RecordingJob) -> RecordingRows:
    return recording_rows(sources.examine(job)[0], options)


def recording_rows(findings: Findings, options: Options) -> RecordingRows:
    return measured_rows(findings, options.bin_s, options.prefer_labels)


def group_columns(videos: Sequence[Video], options: Options) -> pd.DataFrame:
    """For each video, its cells in the columns of `options.by`, under the names that these have in the tables."""
    described = _described(videos).drop(columns=["video_id", "recording"])
    spellings = {plain(name.removeprefix("table_")): name for name in described} | {plain(n): n for n in described}
    for name in options.by:
        if plain(name) not in spellings:
            raise InputError("--by", f"your table has no column {name!r}", f"Use: {', '.join(described)}.")
    columns = described[[spellings[plain(name)] for name in options.by]]
    return columns.rename(columns=lambda name: f"table_{name}" if name in GROUP_COLUMNS else name)


def join_tables(rows: Sequence[RecordingRows], options: Options) -> dict[str, pd.DataFrame]:
    videos = [one.video for one in rows]
    described = _described(videos)
    recordings = pd.DataFrame([one.recording for one in rows])
    if recordings["window_stop_s"].isna().all():
        raise InputError(f"video {videos[0].id}", "no recording can be used", recordings["warnings"][0])
    summary = _Joined([one.summary for one in rows], MEASURES)
    bins = _Joined([one.bins for one in rows], MEASURES)
    bins.number_bins(options.bin_s)
    is_reported = np.concatenate([np.arange(len(one.summary.subjects)) < one.reported for one in rows])
    bouts = _Joined([one.bouts for one in rows], BOUT_FIELDS)
    is_rule = (bouts.subjects["source"] == RULE).to_numpy()
    tables = {
        "recordings": _with_description(recordings, described),
        "bouts": bouts.table(described, ~is_rule),
        "rule_bouts": bouts.table(described, is_rule),
        "summary": summary.table(described, is_reported),
        "bins": bins.table(described, is_reported),
    }
    if any(one.pairs for one in rows):
        pairs = [one.pairs or one.summary.first(one.reported) for one in rows]
        tables["pairs"] = _Joined(pairs, MEASURES).table(described)
    return tables | _group_tables(videos, summary, bins, options)


class _Joined:
    """The blocks of all recordings as one."""

    def __init__(self, blocks: Sequence[TableRows], columns: Sequence[str]) -> None:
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
    keys = list(dict.fromkeys(["lab_id", *by, "animal", "behaviour", "source"]))

    # Millions of bins are grouped by the numbers of their group and unit, which take less room than the names.
    cells = series.groupby(keys)
    unit_numbers, units = pd.factorize(series["unit"], sort=True)
    series = series.assign(cell=cells.ngroup(), unit=unit_numbers)
    names = cells["note"].first().reset_index()

    def named(table: pd.DataFrame) -> pd.DataFrame:
        own = _rows(names, table["cell"].to_numpy())
        return pd.concat([own[keys], table.drop(columns="cell"), own["note"]], axis=1)

    animals = statistics.over_recordings(_for_groups(series, summary), ["cell"])
    animals["unit"] = units[animals["unit"]]
    animal_bins = statistics.over_recordings(_for_groups(series, bins), ["cell", *BIN_FIELDS])
    compared = named(animals)
    if (count := len(groups.drop_duplicates())) > statistics.MAX_GROUPS:
        warn(f"{', '.join(by)} makes {count} groups; they are compared only if there are up to {statistics.MAX_GROUPS}")
        compared = compared[:0]
    return {
        "animals": named(animals),
        "groups": named(statistics.over_animals(animals, ["cell"])),
        "group_bins": named(statistics.over_animals(animal_bins, ["cell", *BIN_FIELDS])).drop(columns="note"),
        "comparisons": statistics.comparisons(compared, [*subject, "source"], by),
        "survival": statistics.survival(named(animals), keys),
    }


def _animals_and_units(videos: Sequence[Video], summary: _Joined) -> pd.DataFrame:
    """For each series: its lab, the name under which groups pool its animal, and its unit of analysis.

    A pair's unit is its first animal with an id, since a resident's pairs are not independent of each other.
    """

    def describe(recording: int, mice: str) -> tuple[str, str, str, str]:
        video, names = videos[recording], mice.split(" + ")
        roles = [video.columns.get(f"{name}_role", name).casefold() for name in names]
        ids = [animal for name in names if (animal := video.subjects.get(name.removeprefix("mouse")))]
        units = ids or [f"{video.id} {mice}"]
        return video.lab, " + ".join(sorted(roles)), units[0], " + ".join(sorted(units))

    actors = summary.subjects[["mouse", "animal"]].assign(recording=summary.recordings)
    owners = actors.groupby(["recording", "mouse"], sort=False).ngroup().to_numpy()
    actors = actors.drop_duplicates(["recording", "mouse"], ignore_index=True)
    columns = ["lab_id", "role", "unit", "members"]
    actors[columns] = pd.DataFrame(map(describe, actors["recording"], actors["mouse"]), columns=columns)
    actors["animal"] = pd.concat([_pooled_names(own) for _, own in actors.groupby("lab_id")])
    actors["unit"] = actors.groupby(["lab_id", "members"])["unit"].transform("first")
    return _rows(actors[["lab_id", "animal", "unit"]], owners)


def _pooled_names(actors: pd.DataFrame) -> pd.Series:
    """One lab's animals by the roles that its table gives, if roles recur, and else by mouse number.

    A tracker's names say nothing of who is who. They are shown only where a pool has the same one throughout.
    """
    has_roles = 2 * actors.groupby("role")["recording"].nunique().max() > actors["recording"].nunique()
    pools = actors["role" if has_roles else "mouse"]
    unordered = actors["animal"].map(lambda names: " + ".join(sorted(names.split(" + "))))
    has_one_name = unordered.groupby(pools).transform("nunique") == 1
    return actors["animal"].groupby(pools).transform("first").where(has_one_name, pools)


def _on_one_source(series: pd.DataFrame, summary: _Joined, subject: list[str], prefer_labels: bool) -> pd.DataFrame:
    """For each recording, animal and behaviour, one series: its subject's `source`, and whether it `is_used`.

    People and a model differ in how much they find, so a mixture would show as a difference between groups. The
    source is the one that has the most recordings, and a recording that lacks it counts as missing.
    """
    sources, own = summary.subjects["source"], ["recording", "mouse", "behaviour"]
    table = series[subject].join(summary.subjects[["mouse", "note"]]).assign(recording=summary.recordings)
    table["kind"] = sources.where(sources.isin([LABELS, RULE, NO_SOURCE]), MODEL)
    predictions_first = np.argsort(sources == MODEL_LABELLED, kind="stable")
    table = table.take(predictions_first).drop_duplicates([*own, "kind"])

    table["recordings"] = table.groupby([*subject, "kind"])["kind"].transform("size") * (table["kind"] != NO_SOURCE)
    table["is_preferred"] = table["kind"] == (LABELS if prefer_labels else MODEL)
    best_first = table.sort_values(["recordings", "is_preferred"], ascending=False)
    table["source"] = best_first.groupby(subject)["kind"].transform("first")
    table["is_used"] = table["kind"] == table["source"]
    table["note"] = table["note"].where(table["is_used"], "")
    table["note"] = table.groupby(subject)["note"].transform("max")  # such as a caution, which all predictions share
    table = table.sort_values("is_used", ascending=False, kind="stable").drop_duplicates(own)
    return table[["source", "is_used", "note"]].sort_index()


def _for_groups(series: pd.DataFrame, joined: _Joined) -> pd.DataFrame:
    """The rows of these series, with NaN for those that are not used, and the flags that groups count."""
    rows = np.flatnonzero(np.isin(joined.owners, series.index))
    owners = series.index.searchsorted(joined.owners[rows])
    numbers = _rows(joined.numbers, rows)
    is_known = series["is_used"].to_numpy()[owners] & numbers["total_s"].notna()
    amounts = numbers[["covered_s", "tracked_share", "latency_censored", *statistics.AMOUNTS]].where(is_known, axis=0)
    return pd.concat([numbers.filter(BIN_FIELDS), amounts], axis=1).assign(
        cell=series["cell"].to_numpy()[owners],
        unit=series["unit"].to_numpy()[owners],
        recordings=is_known,
        missing=~is_known,
        from_labels=is_known & (series["source"] == LABELS).to_numpy()[owners],
        from_model=is_known & (series["source"] == MODEL).to_numpy()[owners],
        partly_covered=is_known & (numbers["covered_share"] < 1),
    )
