"""`export`: every recording's bouts and their measures, as tables for statistics and files for labelling tools."""

from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd

from ..console import say, warn
from ..data.labels import LABELS, Labels
from ..io.bento import write_bento
from ..io.boris import write_boris, write_boris_project
from ..io.output_folder import output_folder
from ..io.tables import write_table
from ..results.files import as_labels, file_stems, for_spreadsheet, observations, write_probabilities
from ..results.sources import RecordingJob, Sources
from ..results.tables import TABLES, Options, RecordingRows, group_columns, join_tables, recording_rows
from ..work.parallel import parallel_map

BORIS_TABLE, BORIS_PROJECT = "boris.csv", "project.boris"
MAX_WARNINGS = 10


def write(sources: Sources, jobs: list[RecordingJob], out: Path, options: Options) -> None:
    videos = [job.video for job in jobs]
    group_columns(videos, options)  # a column that is not there is refused before the work
    stems = file_stems(videos)
    with output_folder(out, "export", [*(f"{name}.csv" for name in TABLES), BORIS_TABLE, BORIS_PROJECT]) as folder:
        export_one = partial(_export_recording, sources, folder.resolve(), options)
        rows, labels = zip(*parallel_map(export_one, list(zip(jobs, stems)), sources.machine, "exporting"))
        tables = join_tables(rows, options)
        for name, table in tables.items():
            write_table(for_spreadsheet(table), folder / f"{name}.csv")
        if named := observations(labels, stems):
            write_boris(folder / BORIS_TABLE, named)
            write_boris_project(folder / BORIS_PROJECT, named)
    _summarise(tables["recordings"], out, options)
    if any(len(video.landmarks) > 2 for video in videos) and tables["summary"]["preference_index"].isna().all():
        say('For a preference index, name two landmarks in dataset.toml, under [rules]: preference = ["a", "b"]')


def _export_recording(
    sources: Sources, folder: Path, options: Options, named_job: tuple[RecordingJob, str]
) -> tuple[RecordingRows, Labels | None]:
    """Write the recording's own files, and return its share of those that all have in common."""
    job, stem = named_job
    findings, _ = sources.examine(job)
    write_probabilities(folder / "probabilities" / f"{stem}.parquet", findings)
    if labels := as_labels(findings, findings.reported(options.prefer_labels), sources.dataset.root):
        write_bento(folder / "bento" / f"{stem}.annot", labels)
        write_bento(folder / "bento_python" / f"{stem}.annot", labels, for_python=True)
    return recording_rows(findings, options), labels


def _summarise(recordings: pd.DataFrame, out: Path, options: Options) -> None:
    doubtful = recordings[recordings["warnings"] != ""]
    for name, warnings in doubtful[["recording", "warnings"]].head(MAX_WARNINGS).to_numpy():
        warn(f"{name}: {warnings}")
    if len(doubtful) > MAX_WARNINGS:
        warn(f"and {len(doubtful) - MAX_WARNINGS} more recordings; {out / 'recordings.csv'} has all warnings")
    sources = Counter(recordings["source"])
    if not options.prefer_labels and sources[LABELS]:
        warn(f"{sources[LABELS]} recordings keep their labels, since they have no held-out predictions")
    counts = ", ".join(f"{count} {source}" for source, count in sources.most_common())
    say(f"export: {len(recordings)} recordings in {out} (source: {counts})")
