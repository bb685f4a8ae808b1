"""`export`: every recording's bouts and their measures, as tables for statistics and files for labelling tools."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pandas as pd

from ..config import Settings
from ..console import say, warn
from ..data.labels import Clock, Event, Labels
from ..data.video import Video
from ..errors import InputError
from ..io.bento import write_bento
from ..io.boris import write_boris
from ..io.output_folder import output_folder
from ..io.tables import write_table
from ..predict.detector import warn_of_lost_points
from ..results import tables
from ..results.findings import Findings, animal_names, recording_name
from ..results.series import LABELS, Series, by_animal
from ..results.sources import RecordingJob, Sources, from_model, from_work
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue
from ..work.runs import current_run

TABLES = ("recordings", "bouts", "summary", "pairs", "bins", "groups", "group_bins", "boris")
BIN_RANGE_S = (1, 10**6)
MAX_STEM = 40  # characters, since Windows limits a whole path to 260
MAX_WARNINGS = 10


@dataclass(frozen=True)
class Options:
    bin_s: float = 60.0
    prefer_labels: bool = True


@dataclass(frozen=True)
class Exported:
    """One recording's share of the files that all have in common."""

    tables: dict[str, pd.DataFrame]
    labels: Labels | None


def run(work: WorkDir, out: Path, options: Options) -> None:
    catalogue = current_catalogue(work)
    _export(*from_work(work, catalogue, current_run(work, catalogue)), out, options)


def run_model(model: Path, data: Path, out: Path, machine: Settings, options: Options) -> None:
    """From a model folder alone."""
    sources, jobs = from_model(model, data, machine)
    warn_of_lost_points(sources.dataset, model)
    _export(sources, jobs, out, options)


def _export(sources: Sources, jobs: list[RecordingJob], out: Path, options: Options) -> None:
    if not BIN_RANGE_S[0] <= options.bin_s <= BIN_RANGE_S[1]:
        raise InputError(
            "--bin-seconds", f"is {options.bin_s:g}", "Give a number from {} to {:,}.".format(*BIN_RANGE_S)
        )
    videos = [job.video for job in jobs]
    stems = _file_stems(videos)
    with output_folder(out, "export", [f"{name}.csv" for name in TABLES]) as folder:
        export_one = partial(_export_recording, sources, folder.resolve(), options)
        results = list(parallel_map(export_one, list(zip(jobs, stems)), sources.machine, "exporting"))
        joined = _join_tables(results, videos)
        if joined["recordings"]["window_stop_s"].isna().all():
            raise InputError(sources.dataset.root, "no recording can be used", joined["recordings"]["warnings"][0])
        for name, table in joined.items():
            write_table(tables.for_spreadsheet(table), folder / f"{name}.csv")
        write_boris(folder / "boris.csv", _observations(results, stems))
    _summarise(joined["recordings"], out, options)


def _export_recording(
    sources: Sources, folder: Path, options: Options, named_job: tuple[RecordingJob, str]
) -> Exported:
    """Write the recording's own files, and return its rows."""
    job, stem = named_job
    findings, _ = sources.examine(job)
    by_pair = findings.reported(options.prefer_labels)
    if (probabilities := tables.probability_table(findings)) is not None:
        (folder / "probabilities").mkdir(exist_ok=True)
        with (folder / "probabilities" / f"{stem}.parquet").open("wb") as file:
            probabilities.to_parquet(file, index=False, compression="zstd", use_dictionary=["source"])
    if labels := _as_labels(findings, [series for series in by_pair if series.is_known]):
        write_bento(folder / "bento" / f"{stem}.annot", labels)
    animals = by_animal(by_pair)
    summary = tables.measure_table(findings, animals)
    rows = {
        "recordings": pd.DataFrame([tables.recording_row(findings, by_pair)]),
        "bouts": tables.bout_table(findings, by_pair),
        "summary": summary,
        "pairs": summary if len(animals) == len(by_pair) else tables.measure_table(findings, by_pair),
        "bins": tables.measure_table(findings, animals, options.bin_s),
    }
    return Exported(rows, labels)


def _join_tables(results: list[Exported], videos: list[Video]) -> dict[str, pd.DataFrame]:
    joined = {name: tables.with_recordings([one.tables[name] for one in results], videos) for name in results[0].tables}
    if len(joined["pairs"]) == len(joined["summary"]):  # no animal has two targets
        del joined["pairs"]
    joined["groups"] = tables.group_table(joined["summary"])
    joined["group_bins"] = tables.group_table(joined["bins"], tables.BIN_FIELDS)
    return joined


def _file_stems(videos: list[Video]) -> list[str]:
    """Safe on every system, and different for each recording, even if both tables list its id."""
    names = [re.sub(r"[^\w-]+", "_", video.columns.get("name", ""))[:MAX_STEM] for video in videos]
    uses = Counter(video.id for video in videos)
    return [
        f"{name}_{video.id}{f'_{video.split}' * (uses[video.id] > 1)}".lstrip("_") for name, video in zip(names, videos)
    ]


def _as_labels(findings: Findings, series: list[Series]) -> Labels | None:
    """For the labelling tools. An undirected behaviour has no subject or, among more than two animals, both."""
    if not series or not findings.entry:
        return None
    video, pose, events = findings.video, findings.entry.pose, []
    for one in series:
        subject = "" if len(one.actors) == len(pose.animals) == 2 else animal_names(video, one.actors)
        target = animal_names(video, one.targets)
        events += [Event(one.action, start, stop, subject, target) for start, stop in one.bouts.tolist()]
    events.sort(key=lambda event: event.start)
    labels = Labels.of_frames(recording_name(video), events, video.fps, pose.frames, sorted({s.action for s in series}))
    span = min(one.covered[0, 0] for one in series), max(one.covered[-1, 1] for one in series)
    return replace(labels, span=(*span, Clock.FRAMES))


def _observations(results: list[Exported], stems: list[str]) -> list[Labels]:
    """BORIS needs another name for each, and two labs may use the same one."""
    named = [(result.labels, stem) for result, stem in zip(results, stems) if result.labels]
    uses = Counter(labels.name for labels, _ in named)
    return [replace(labels, name=stem) if uses[labels.name] > 1 else labels for labels, stem in named]


def _summarise(recordings: pd.DataFrame, out: Path, options: Options) -> None:
    doubtful = recordings[recordings["warnings"] != ""]
    for name, warnings in doubtful[["recording", "warnings"]].head(MAX_WARNINGS).to_numpy():
        warn(f"{name}: {warnings}")
    if len(doubtful) > MAX_WARNINGS:
        warn(f"and {len(doubtful) - MAX_WARNINGS} more recordings; {out / 'recordings.csv'} has all warnings")
    sources = Counter(recordings["source"])
    if not options.prefer_labels and sources[LABELS]:
        warn(f"{sources[LABELS]} recordings keep their labels; training with --folds 4 holds each one out in turn")
    counts = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    say(f"export: {len(recordings)} recordings in {out} (source: {counts})")
