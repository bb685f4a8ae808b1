"""Stage 5: write the submission for a data set's test videos."""

from collections.abc import Callable, Container
from functools import partial
from pathlib import Path

from ..config import Settings
from ..console import say, warn
from ..data.catalogue import Bout, Entry
from ..data.declarations import Declarations
from ..data.video import Video
from ..errors import InputError
from ..io.files import read_json, write_json
from ..work.folder import WorkDir
from ..work.keys import code_digest, digest, file_state
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue
from ..work.runs import current_run

PREDICTION_CODE = ("stages.predict",)
MAX_WARNINGS = 10


def run(work: WorkDir, out: Path) -> None:
    catalogue = current_catalogue(work)
    finished = current_run(work, catalogue)
    videos = [(entry.key, entry.video) for entry in catalogue.entries if entry.video.split == "test"]
    key = digest(finished.folder.name, videos, str(out.resolve()), code_digest(*PREDICTION_CODE))
    record = work.root / "submission.json"
    if record.exists() and read_json(record) == [key, file_state(out)]:
        say(f"5. submission: {out}, up to date")
    else:
        run_model(finished.model, work.data, out, work.settings)
        write_json(record, [key, file_state(out)])


def run_model(model: Path, data: Path, out: Path, machine: Settings) -> None:
    """Predict from a model folder alone. A broken video is reported, and the others are still written."""
    import pandas as pd

    from ..data.catalogue import BOUT_COLUMNS
    from ..io.dataset import read_dataset, table_paths
    from ..io.submission import write_submission
    from ..predict.detector import load_detector, warn_of_lost_points

    if out.is_dir() or out.resolve() in table_paths(data.resolve()):
        raise InputError(out, "is a folder, or a table of the data set", "Give --out the name of a new CSV file.")
    dataset = read_dataset(data, ("test",))
    detector = load_detector(model, machine)
    warn_of_lost_points(dataset, model)

    rows, warnings, failures = [], [], []
    predict = partial(_predict_video, model.resolve(), machine, data.resolve(), dataset.declarations)
    for video, result in zip(dataset.videos, parallel_map(predict, dataset.videos, machine, "predicting")):
        if isinstance(result, InputError):
            failures.append(result)
            warn(f"video {video.id} is left out: {result}")
        else:
            rows += [(video.id, *bout) for bout in result[0]]
            warnings += [f"video {video.columns.get('name', video.id)}: {warning}" for warning in result[1]]
    for warning in warnings[:MAX_WARNINGS]:
        warn(warning)
    if len(warnings) > MAX_WARNINGS:
        warn(f"and {len(warnings) - MAX_WARNINGS} more of the kind")
    if failures and len(failures) == len(dataset.videos):
        raise InputError(data / "test.csv", "none of its videos could be read", "Mend the faults above.")
    stand_in = [] if rows else [_empty_bout(dataset.videos, detector.model.thresholds.of)]
    write_submission(out, pd.DataFrame(rows + stand_in, columns=BOUT_COLUMNS))
    say(f"5. submission: {out}, {len(rows)} bouts in {len(dataset.videos) - len(failures)} videos")


def _predict_video(
    model: Path, machine: Settings, data: Path, declared: Declarations, video: Video
) -> tuple[list[Bout], list[str]] | InputError:
    from ..io.annotation import remark_text, row_remarks
    from ..pose.loading import load_recording
    from ..predict.detector import load_detector

    detector = load_detector(model, machine)
    try:
        recording, facts = load_recording(data, video, detector.declarations(declared), detector.model.settings)
    except InputError as error:
        return error
    entry = Entry(video, facts)
    bouts = [bout for found in detector.detect(entry, recording, exclusive=True) for bout in found.bouts]
    return bouts, [remark_text(*remark) for remark in row_remarks(entry)] + detector.warnings(entry)


def _empty_bout(videos: list[Video], shown_by: Callable[[str], Container[str]]) -> tuple[int, int, int, str, int, int]:
    """The scorer refuses a submission without rows, so one of no frames stands in."""
    for video in videos:
        for pair, actions in video.scored_actions().items():
            if shown := [action for action in actions if action in shown_by(video.lab)]:
                return video.id, *pair, shown[0], 0, 0
    return videos[0].id if videos else 0, 1, 2, "none", 0, 0
