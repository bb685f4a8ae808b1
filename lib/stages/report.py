"""`report`: one HTML page on a study, with or without a model. Its size stays bounded, however large the study is."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..console import say
from ..errors import InputError
from ..pages.ethograms import Allowance
from ..pages.report import extract, write_report
from ..predict.model_folder import read_model
from ..results.sources import RecordingJob, Sources
from ..results.tables import Options, group_columns
from ..work.parallel import parallel_map

MAX_ETHOGRAMS = 100  # recordings, of which held-out ones may take two thirds before others have a turn
MAX_BOUTS = 150_000  # in all ethograms, and as many again by rule
MAX_POINTS = 16_000_000  # of skeletons in all clips, at about a byte each
SIGNS = (b"default-src 'none'; img-src data:", b"<title>Behaviour report: ")  # at the start of every report


def write(sources: Sources, jobs: list[RecordingJob], out: Path, options: Options) -> None:
    _require_replaceable(out)
    group_columns([job.video for job in jobs], options)  # a column that is not there is refused before the work
    model = read_model(sources.model) if sources.model else None
    tasks = list(zip(jobs, _allowances(jobs)))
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


def _allowances(jobs: list[RecordingJob]) -> list[Allowance | None]:
    """Each recording's share of the page, by its length where that is known. None: it gets no ethogram."""
    held_out = [i for i, job in enumerate(jobs) if job.held_out_bouts is not None]
    others = [i for i, job in enumerate(jobs) if job.held_out_bouts is None]
    shown = _spread(held_out, max(MAX_ETHOGRAMS * 2 // 3, MAX_ETHOGRAMS - len(others)))
    shown += _spread(others, MAX_ETHOGRAMS - len(shown))
    known = {i: entry.pose.frames / entry.video.fps for i in shown if (entry := jobs[i].entry)}
    usual = np.mean(list(known.values()) or [1])
    lengths = {i: known.get(i, usual) for i in shown}
    whole = sum(lengths.values())
    allowances = {i: Allowance(int(MAX_BOUTS * s / whole), int(MAX_POINTS * s / whole)) for i, s in lengths.items()}
    return [allowances.get(i) for i in range(len(jobs))]


def _spread(items: Sequence[int], count: int) -> list[int]:
    """At most `count`, at even intervals."""
    return [items[i] for i in np.linspace(0, len(items), min(count, len(items)), endpoint=False, dtype=int)]
