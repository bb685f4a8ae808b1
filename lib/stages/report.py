"""`report`: one HTML page on a finished run. Its size stays bounded, however many recordings there are."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..console import say
from ..errors import InputError
from ..evaluate.trust import gather_evidence
from ..io.files import read_json
from ..pages.contents import Experiment, write_report
from ..pages.digest import Digest, digest_recording
from ..predict.model_folder import read_model
from ..predict.thresholds import Thresholds
from ..results.sources import RecordingJob, Sources, from_work
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue
from ..work.runs import current_run

MAX_PREDICTED = 60  # recordings without labels
MAX_SHOWN = 24  # recordings with an ethogram, of which held-out ones may take two thirds before others have a turn
MAX_CLIPS = 480  # of their bouts


def run(work: WorkDir, out: Path) -> None:
    if out.is_dir() or out.suffix.lower() not in (".html", ".htm"):
        raise InputError(out, "is not the name of an HTML file", "Give --out a name such as report.html.")
    catalogue = current_catalogue(work)
    finished = current_run(work, catalogue)
    sources, all_jobs = from_work(work, catalogue, finished)
    jobs = _analysed(all_jobs)
    digest = Digest()
    digest_one = partial(_digest, sources, read_model(finished.model).thresholds)
    for found in parallel_map(digest_one, list(zip(jobs, _clip_counts(jobs))), work.settings, "report"):
        digest.include(found)
    digest.showings.sort(key=lambda showing: (not showing.predictions, not showing.labels))

    record = read_json(finished.record)
    experiment = Experiment(
        title=work.data.name,
        run=finished.folder.name,
        score=record["score"],
        counts=pd.read_parquet(finished.folder / "counts.parquet"),
        curves=[member["curve"] for training in sources.trainings for member in read_json(training.record)["members"]],
        evidence=gather_evidence(catalogue.labelled, set(record["held_out"])),
        left_out=len(all_jobs) - len(jobs),
    )
    write_report(out, experiment, digest)
    say(f"report: {out}, {out.stat().st_size / 1e6:.1f} MB")


def _digest(sources: Sources, thresholds: Thresholds, job_and_clips: tuple[RecordingJob, int]) -> Digest:
    job, clips = job_and_clips
    return digest_recording(*sources.examine(job), thresholds.of(job.video.lab), clips)


def _analysed(jobs: list[RecordingJob]) -> list[RecordingJob]:
    """All that have labels or should have, and a sample of the others."""
    optional = [i for i, job in enumerate(jobs) if not (job.video.split == "train" and job.video.whitelist)]
    dropped = set(optional) - set(_spread(optional, MAX_PREDICTED))
    return [job for i, job in enumerate(jobs) if i not in dropped]


def _clip_counts(jobs: list[RecordingJob]) -> list[int]:
    """For each recording, how many bouts to list; 0 for one that is not shown."""
    held_out = [i for i, job in enumerate(jobs) if job.held_out_bouts is not None]
    unlabelled = [i for i, job in enumerate(jobs) if not job.entry or job.entry.bouts is None]
    shown = _spread(held_out, max(MAX_SHOWN * 2 // 3, MAX_SHOWN - len(unlabelled)))
    shown += _spread(unlabelled, MAX_SHOWN - len(shown))
    shown += _spread(sorted(set(range(len(jobs))) - {*held_out, *unlabelled}), MAX_SHOWN - len(shown))
    return [MAX_CLIPS // len(shown) * (i in shown) for i in range(len(jobs))]


def _spread(items: Sequence[int], count: int) -> list[int]:
    """At most `count`, at even steps."""
    return [items[i] for i in np.linspace(0, len(items), min(count, len(items)), endpoint=False, dtype=int)]
