"""The tables of a paper, from the findings of all recordings. docs/results.md describes each column."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from ..console import warn
from ..data.labels import LABELS, MODEL, NO_SOURCE, RULE, file_name
from ..data.spans import total
from ..data.video import Video
from ..errors import InputError
from ..io.tables import plain
from ..work.parallel import parallel_map
from . import statistics
from .measures import BOUT_FIELDS, MEASURES, Columns, bin_edges, measure, measure_bouts
from .series import Findings, Series, animal_names, by_animal, kind_of, preferences, recording_name
from .sources import RecordingJob, Sources

IDENTITY = ("video_id", "recording", "lab_id", "group")
SUBJECT = ("animal", "animal_id", "mouse", "target", "behaviour", "source")
BIN_FIELDS = ("bin", "bin_start_s")
RECORDING_TABLES = ("recordings", "bouts", "rule_bouts", "summary", "pairs", "bins")
TABLES = (*RECORDING_TABLES, "animals", "groups", "group_bins", "comparisons", "survival")
OUR_COLUMNS = {*IDENTITY, *SUBJECT, *BIN_FIELDS, *BOUT_FIELDS, *MEASURES, "note"}
GROUP_COLUMNS = {*statistics.COUNTS, *statistics.Curve._fields, "unit", "animals", "is_used"}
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


@dataclass(frozen=True)
class RecordingRows:
    """One recording's share of the tables. It holds nothing for each frame, so thousands fit in memory.

    A row of summary or bins may be there for its own table (`is_reported`), for groups (`is_grouped`), or for both.
    """

    video: Video
    recording: dict[str, object]
    bouts: Columns
    summary: Columns
    bins: Columns
    pairs: Columns | None  # None: the same as the summary, since no animal has two targets


def make_tables(sources: Sources, jobs: Sequence[RecordingJob], options: Options) -> dict[str, pd.DataFrame]:
    """What `export` writes, by the names of its files."""
    group_columns([job.video for job in jobs], options)
    rows = parallel_map(partial(_examined_rows, sources, options), jobs, sources.machine, "measuring")
    return join_tables(list(rows), options)


def _examined_rows(sources: Sources, options: Options, job: RecordingJob) -> RecordingRows:
    return recording_rows(sources.examine(job)[0], options)


def recording_rows(findings: Findings, options: Options) -> RecordingRows:
    def for_each_animal(series: list[Series]) -> list[Series]:
        joined = by_animal(series)
        return joined + preferences(findings, joined)

    behaviours = findings.reported(options.prefer_labels)
    reported = grouped = for_each_animal(behaviours + findings.rules)
    if findings.labels:  # groups will take either the predictions or the labels, and never a mixture
        predicted = for_each_animal(findings.reported(prefer_labels=False))
        labelled = for_each_animal(findings.reported(prefer_labels=True) + findings.rules)
        grouped = [one for one in predicted if kind_of(one.source) == MODEL]
        grouped += [findings.if_fair(one) for one in labelled if kind_of(one.source) != MODEL]
    pairs = behaviours + findings.rules + [one for one in reported if one.alternatives]
    return RecordingRows(
        video=findings.video,
        recording=_recording_row(findings, behaviours),
        bouts=_bout_rows(findings, [one for one in behaviours + findings.rules if len(one.bouts)]),
        summary=_measure_rows(findings, reported, grouped),
        bins=_measure_rows(findings, reported, grouped, options.bin_s),
        pairs=_measure_rows(findings, pairs, []) if len(pairs) > len(reported) else None,
    )


def _recording_row(findings: Findings, behaviours: list[Series]) -> dict[str, object]:
    video, entry = findings.video, findings.entry
    start, stop = np.divide(entry.window(), video.fps) if entry else (np.nan, np.nan)
    known = [one for one in behaviours if one.is_known] or [one for one in findings.rules if one.is_known]
    unusable = [one.note for one in findings.predictions if not one.is_known and not findings.labels]
    return {
        "source": " + ".join(sorted({one.source for one in known})) or NO_SOURCE,
        "fps": video.fps,
        "window_start_s": start,
        "window_stop_s": stop,
        "scored_s": max((total(one.covered) / video.fps for one in findings.labels), default=0.0),
        "tracked_share": 1 - entry.pose.missing_share if entry else np.nan,
        "body_length_cm": entry.pose.body_length_cm if entry else np.nan,
        "warnings": "; ".join(dict.fromkeys(findings.warnings + unusable)),
    }


def _bout_rows(findings: Findings, series: list[Series]) -> Columns:
    """In order of start."""
    counts = [len(one.bouts) for one in series]
    columns = _with_subjects(findings.video, series, counts, measure_bouts(findings, series))
    order = columns["start_frame"].argsort(kind="stable")
    return {name: column[order] for name, column in columns.items()}


def _measure_rows(
    findings: Findings, reported: list[Series], grouped: list[Series], bin_s: float | None = None
) -> Columns:
    """A row for each series and time bin. Without `bin_s`, the whole window is one bin."""
    series = list(dict.fromkeys(reported + grouped))
    edges = bin_edges(findings, bin_s)
    bins = len(edges) - 1
    values = measure(findings, series, edges)
    numbers = {name: values[name].ravel() for name in MEASURES}
    if bin_s:
        positions = np.tile(np.arange(bins), len(series))
        numbers = {"bin": positions + 1, "bin_start_s": positions * float(bin_s)} | numbers
    for flag, chosen in (("is_reported", set(reported)), ("is_grouped", set(grouped))):
        numbers[flag] = np.repeat([one in chosen for one in series], bins)
    return _with_subjects(findings.video, series, [bins] * len(series), numbers)


def _with_subjects(video: Video, series: list[Series], rows: list[int], numbers: Columns) -> Columns:
    """`SUBJECT` before the numbers and a note after them, where each series has so many rows."""

    def cells(one: Series) -> tuple[str, ...]:
        ids = [video.columns.get(f"mouse{animal}_id", "") for animal in one.actors]
        mice = " + ".join(f"mouse{animal}" for animal in one.actors)
        actors, targets = animal_names(video, one.actors), animal_names(video, one.targets)
        return actors, " + ".join(ids) if all(ids) else "", mice, targets, one.action, one.source, one.note

    texts = np.array(list(map(cells, series)), object).reshape(-1, len(SUBJECT) + 1)
    *subjects, notes = texts.repeat(rows, axis=0).T
    return dict(zip(SUBJECT, subjects)) | numbers | {"note": notes}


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
    bouts = _stacked([one.bouts for one in rows])
    summary = _stacked([one.summary for one in rows])
    bins = _stacked([one.bins for one in rows])
    tables = {
        "recordings": recordings,
        "bouts": bouts[bouts["source"] != RULE],
        "rule_bouts": bouts[bouts["source"] == RULE],
        "summary": _reported(summary),
        "bins": _reported(bins),
    }
    if any(one.pairs for one in rows):
        tables["pairs"] = _reported(_stacked([one.pairs or one.summary for one in rows]))
    tables = {name: _with_description(table, described) for name, table in tables.items()}
    return tables | _group_tables(videos, summary[summary["is_grouped"]], bins[bins["is_grouped"]], options)


def _stacked(shares: list[Columns]) -> pd.DataFrame:
    """The shares of all recordings as one table, whose index is the position of each row's recording."""
    positions = np.arange(len(shares)).repeat([len(share["note"]) for share in shares])
    columns = {name: np.concatenate([share[name] for share in shares]) for name in shares[0]}
    return pd.DataFrame(columns, positions, copy=False)


def _reported(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["is_reported"]].drop(columns=["is_reported", "is_grouped"])


def _described(videos: Sequence[Video]) -> pd.DataFrame:
    """A row for each video: `IDENTITY`, and the user's own columns."""
    identity = [(video.id, recording_name(video), video.lab, video.columns.get("group", "")) for video in videos]
    own = pd.DataFrame([video.columns for video in videos], range(len(videos)))
    own = own.fillna("").drop(columns=["name", "group"], errors="ignore")
    if "video" in own:
        own["video"] = own["video"].map(file_name)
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
    described = described.take(table.index)
    own = _apart_from(described.drop(columns=list(IDENTITY)), set(table.columns))
    return pd.concat([described[list(IDENTITY)], table, own], axis=1).reset_index(drop=True)


def _group_tables(
    videos: Sequence[Video], summary: pd.DataFrame, bins: pd.DataFrame, options: Options
) -> dict[str, pd.DataFrame]:
    """`summary` has a row for each series that groups may take, and `bins` has their bins in the same order."""
    groups = group_columns(videos, options)
    by = list(groups.columns)
    subject = [name for name in ("lab_id", "animal", "behaviour") if name not in by]
    keys = list(dict.fromkeys(["lab_id", *by, "animal", "behaviour", "source"]))
    series = _on_one_source(_pooled(videos, summary), subject, options.prefer_labels)
    series[by] = groups.take(series["recording"]).set_axis(series.index)
    series = series[[*keys, "note", "unit", "is_used"]]

    summary = summary.reset_index(drop=True)
    bins = bins.set_axis((bins["bin"] == 1).cumsum().to_numpy() - 1)
    animals = statistics.over_recordings(_for_groups(series, summary), [*keys, "note"])
    animal_bins = statistics.over_recordings(_for_groups(series, bins), [*keys, *BIN_FIELDS])
    compared = animals.assign(unit=animals["lab_id"] + "/" + animals["unit"])  # an id is unique only within its lab
    if (count := len(groups.drop_duplicates())) > statistics.MAX_GROUPS:
        warn(f"{', '.join(by)} makes {count} groups; they are compared only if there are up to {statistics.MAX_GROUPS}")
        compared = compared[:0]
    return {
        "animals": _note_last(animals),
        "groups": _note_last(statistics.over_animals(animals, [*keys, "note"])),
        "group_bins": statistics.over_animals(animal_bins, [*keys, *BIN_FIELDS]),
        "comparisons": statistics.comparisons(compared, [*subject, "source"], by),
        "survival": statistics.survival(animals, keys),
    }


def _note_last(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns="note").assign(note=table["note"])


def _pooled(videos: Sequence[Video], summary: pd.DataFrame) -> pd.DataFrame:
    """Each series with its lab, its unit of analysis, and as its `animal` the name of those that it is pooled with.

    Animals are pooled by their role if over half of their lab's recordings have it, and else by mouse number. A
    tracker's names say nothing of who is who, and are shown only where a pool has the same one throughout.
    A pair's unit is its first animal with an id, since a resident's pairs are not independent of each other.
    """
    recordings = Counter(video.lab for video in videos)
    roles = Counter((video.lab, role) for video in videos for role in set(_roles(video).values()))

    def describe(video: Video, mouse: str, animal: str) -> tuple[str, ...]:
        mice = mouse.split(" + ")
        common = {
            key: role for key, role in _roles(video).items() if 2 * roles[video.lab, role] > recordings[video.lab]
        }
        pool = _unordered([common.get(key, key) for key in mice])
        ids = [video.subjects.get(key.removeprefix("mouse"), "") for key in mice]
        units = list(filter(None, ids)) or [f"{video.id} {mouse}"]
        return video.lab, pool, _unordered(animal.split(" + ")), units[0], _unordered(units)

    series = summary[["mouse", "animal", "behaviour", "source", "note"]].reset_index(names="recording")
    actors = series[["recording", "mouse", "animal"]].drop_duplicates()
    cells = [describe(videos[recording], *names) for recording, *names in actors.to_numpy().tolist()]
    actors[["lab_id", "pool", "names", "unit", "members"]] = cells
    pools = actors.groupby(["lab_id", "pool"])
    has_one_name = pools["names"].transform("nunique") == 1
    actors["animal"] = pools["animal"].transform("first").where(has_one_name, actors["pool"])
    actors["unit"] = actors.groupby(["lab_id", "members"])["unit"].transform("first")
    return series.drop(columns="animal").merge(actors, on=["recording", "mouse"], how="left")


def _roles(video: Video) -> dict[str, str]:
    """Such as {"mouse1": "resident"}."""
    return {
        name.removesuffix("_role"): cell.casefold() for name, cell in video.columns.items() if name.endswith("_role")
    }


def _unordered(names: list[str]) -> str:
    return " + ".join(sorted(names))


def _on_one_source(series: pd.DataFrame, subject: list[str], prefer_labels: bool) -> pd.DataFrame:
    """For each recording, animal and behaviour, one series: with its subject's `source`, and whether it `is_used`.

    People and a model differ in how much they find, so a mixture would show as a difference between groups. The
    source is the one that has the most recordings, and a recording that lacks it counts as missing.
    """
    table = series.assign(kind=series["source"].map(kind_of))
    table["is_known"] = table["kind"] != NO_SOURCE
    table["recordings"] = table.groupby([*subject, "kind"])["is_known"].transform("sum")
    table["is_preferred"] = table["kind"] == (LABELS if prefer_labels else MODEL)
    best_first = table.sort_values(["recordings", "is_preferred"], ascending=False)
    table["source"] = best_first.groupby(subject)["kind"].transform("first")
    table["is_used"] = table["kind"] == table["source"]
    table["note"] = table["note"].where(table["is_used"], "")
    table["note"] = table.groupby(subject)["note"].transform(lambda notes: "; ".join(sorted(set(notes) - {""})))
    return table.sort_values("is_used", ascending=False).drop_duplicates(["recording", "mouse", "behaviour"])


def _for_groups(series: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose index is that of a series, with NaN where it is not used, and the flags that groups count."""
    table = rows.filter([*BIN_FIELDS, *MEASURES]).join(series, how="inner").reset_index(drop=True)
    is_known = table["is_used"] & table["total_s"].notna()
    table.loc[~is_known, list(MEASURES)] = np.nan
    return table.assign(
        recordings=is_known,
        missing=~is_known,
        from_labels=is_known & (table["source"] == LABELS),
        from_model=is_known & (table["source"] == MODEL),
        partly_covered=table["covered_share"] < 1,
    )
