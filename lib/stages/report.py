"""`report`: one HTML page on a study, with or without a model."""

from functools import partial
from pathlib import Path

from ..console import say
from ..errors import InputError
from ..pages.ethograms import allowances
from ..pages.report import extract, write_report
from ..predict.model_folder import read_model
from ..results.sources import RecordingJob, Sources
from ..results.tables import Options, group_columns
from ..work.parallel import parallel_map

SIGNS = (b"default-src 'none'; img-src data:", b"<title>Behaviour report: ")  # at the start of every report


def write(sources: Sources, jobs: list[RecordingJob], out: Path, options: Options) -> None:
    _require_replaceable(out)
    group_columns([job.video for job in jobs], options)  # a column that is not there is refused before the work
    model = read_model(sources.model) if sources.model else None
    tasks = list(zip(jobs, allowances(jobs)))
    extracts = parallel_map(partial(extract, sources, options, model), tasks, sources.machine, "report")
    write_report(out, sources, options, model, extracts)
    say(f"report: {out}, {out.stat().st_size / 1e6:.1f} MB")


def _require_replaceable(out: Path) -> None:
    if out.is_dir() or out.suffix.lower() not in (".html", ".htm"):
        raise InputError(out, "is not the name of an HTML file", "Give --out a name such as report.html.")
    if out.exists():
        with out.open("rb") as file:
            start = file.read(1000)
        if start and not all(sign in start for sign in SIGNS):
            raise InputError(out, "exists, and is not a report", "Give --out another name, or move that file.")
