"""Stage 5: write the submission for a data set's test videos and, in a work folder, their probabilities."""

import os
from collections.abc import Callable, Container
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..config import Settings
from ..console import say, warn
from ..data.catalogue import BOUT_COLUMNS, Bout
from ..data.declarations import Declarations
from ..data.video import PairAction, Video
from ..errors import InputError
from ..io.files import atomic, checksum, read_cached, write_json
from ..work.folder import WorkDir
from ..work.keys import code_digest, digest
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue, open_video
from ..work.runs import Probabilities, current_run

PREDICTION_CODE = ("stages.predict",)
MAX_WARNINGS = 10


class Predicted(NamedTuple):
    bouts: list[Bout]
    warnings: list[str]
    rows: list[PairAction]
    probabilities: np.ndarray | None  # [rows, frames], if they were asked for


def run(work: WorkDir, out: Path) -> None:
    catalogue = current_catalogue(work)
    finished = current_run(work, catalogue)
    videos = [(entry.key, entry.video) for entry in catalogue.entries if entry.video.split == "test"]
    key = digest(finished.folder.name, videos, code_digest(*PREDICTION_CODE))
    record = work.root / "submission.json"
    probabilities = Probabilities.of(work, finished.trainings()[0]).test

    def state() -> dict[str, list]:
        return {key: [checksum(out), probabilities.stat().st_size]}

    if out.is_file() and probabilities.exists() and read_cached(record) == state():
        say(f"5. submission: {out}, up to date")
    else:
        run_model(finished.model, work.data, out, work.settings, probabilities)
        write_json(record, state())


def run_model(model: Path, data: Path, out: Path, machine: Settings, probabilities: Path | None = None) -> None:
    """Predict from a model folder alone. A broken video is reported, and the others are still written."""
    require_own_submission(out)
    from ..io.dataset import read_dataset
    from ..io.probabilities import probability_writer
    from ..predict.detector import load_detector, warn_of_lost_points

    dataset = read_dataset(data, ("test",))
    detector = load_detector(model, machine)
    warn_of_lost_points(dataset, model)

    bouts, warnings = {}, []
    predict = partial(_predict, model.resolve(), machine, data.resolve(), dataset.declarations, bool(probabilities))
    with probability_writer(probabilities) if probabilities else nullcontext() as write:
        for video, result in zip(dataset.videos, parallel_map(predict, dataset.videos, machine, "predicting")):
            if isinstance(result, InputError):
                warn(f"video {video.id} is left out: {result}")
                continue
            bouts[video.id] = result.bouts
            warnings += [f"video {video.columns.get('name', video.id)}: {warning}" for warning in result.warnings]
            if write and result.probabilities is not None:
                write(video.id, result.rows, result.probabilities)
    for warning in warnings[:MAX_WARNINGS]:
        warn(warning)
    if len(warnings) > MAX_WARNINGS:
        warn(f"and {len(warnings) - MAX_WARNINGS} more of the kind")
    if dataset.videos and not bouts:
        raise InputError(data / "test.csv", "none of its videos could be read", "Mend the faults above.")
    submit(out, bouts, dataset.videos, detector.model.thresholds.of)


def _predict(
    model: Path, machine: Settings, data: Path, declared: Declarations, with_probabilities: bool, video: Video
) -> Predicted | InputError:
    from ..io.annotation import remark_text
    from ..predict.decode import rows_of
    from ..predict.detector import load_detector

    detector = load_detector(model, machine)
    declarations, settings = detector.declarations(declared), detector.model.settings
    try:
        entry, recording, remarks = open_video(data, video, declarations, settings, identify=False)
        detector.require_landmarks(entry)
    except InputError as error:
        return error
    listed = detector.model.listed(entry)
    rows = rows_of(listed)
    probabilities = list(detector.predictor().probabilities(entry, recording, listed))
    bouts = detector.model.decoder.submitted_bouts(entry, rows, probabilities)
    warnings = [remark_text(*remark) for remark in remarks] + detector.warnings(entry)
    return Predicted(bouts, warnings, rows, np.array(probabilities) if with_probabilities else None)


def submit(
    out: Path, bouts: dict[int, list[Bout]], videos: list[Video], shown: Callable[[str], Container[str]]
) -> None:
    """Write each video's bouts. `shown` gives the actions that a lab showed in training."""
    import pandas as pd

    from ..io.submission import write_submission

    rows = [(video, *bout) for video, own in bouts.items() for bout in own]
    with atomic(out) as temporary:
        write_submission(temporary, pd.DataFrame(rows or [_empty_bout(videos, shown)], columns=BOUT_COLUMNS))
        require_own_submission(out)  # once more, since the work took time
        # With the last one's, which stays if the command is killed just here.
        write_json(_receipt(out), {"written": [checksum(path) for path in (temporary, out) if path.exists()]})
    say(f"5. submission: {out}, {len(rows)} bouts in {len(bouts)} videos")


def require_own_submission(out: Path) -> None:
    """Refuse to replace a file unless it is a submission just as `submit` wrote it, or empty."""
    if not os.path.lexists(out):
        return
    if not out.is_file() or (out.stat().st_size and checksum(out) not in read_cached(_receipt(out)).get("written", ())):
        cause = "is there already, and is not a submission as egogat wrote it"
        raise InputError(out, cause, "Rename or delete it, or give --out the name of a new CSV file.")


def _receipt(out: Path) -> Path:
    """A hidden file with the submission's checksum. By its form alone, it could be labels or another model's."""
    return out.with_name(f".{out.name}.egogat")


def _empty_bout(videos: list[Video], shown_by: Callable[[str], Container[str]]) -> tuple[int, int, int, str, int, int]:
    """The scorer refuses a submission without rows, so one of no frames stands in."""
    for video in videos:
        for pair, actions in video.scored_actions().items():
            if shown := [action for action in actions if action in shown_by(video.lab)]:
                return video.id, *pair, shown[0], 0, 0
    return videos[0].id if videos else 0, 1, 2, "none", 0, 0
