"""Stage 5: write the submission for a data set's test videos."""

from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..catalogue import Bout, Entry
from ..config import Settings
from ..console import say, warn
from ..errors import InputError
from ..io.declarations import Declarations
from ..io.files import read_json, write_json
from ..parallel import parallel_map
from ..video import Video
from ..workdir import WorkDir, code_digest, digest, file_state
from . import preprocess, tune

if TYPE_CHECKING:
    from .detector import Detector

PREDICTION_CODE = ("stages/predict.py", "stages/detector.py", "io/submission.py")
MAX_DOUBTS = 10


def run(work: WorkDir, out: Path) -> None:
    catalogue = preprocess.current(work)
    finished = tune.current(work, catalogue)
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

    from ..io.dataset import read_dataset, table_paths
    from ..io.submission import write_submission
    from ..metric import BOUT_COLUMNS

    if out.is_dir() or out.resolve() in table_paths(data.resolve()):
        raise InputError(out, "is a folder, or a table of the data set", "Give --out the name of a new CSV file.")
    dataset = read_dataset(data, ("test",))
    model_key = (model.resolve(), digest(file_state(model / "model.json")), machine)
    detector = _detector(*model_key)
    declarations = detector.declarations(dataset.declarations)
    if (dataset.declarations.min_likelihood or 0) > (declarations.min_likelihood or 0):
        warn(f"{data} was imported with a higher likelihood cutoff than the model's; import it with --model {model}")

    rows, doubts, failures = [], [], []
    predict = partial(_predict_video, model_key, data.resolve(), declarations)
    for video, result in zip(dataset.videos, parallel_map(predict, dataset.videos, machine, "predicting")):
        if isinstance(result, InputError):
            failures.append(result)
            warn(f"video {video.id} is left out: {result}")
        else:
            rows += [(video.id, *bout) for bout in result[0]]
            doubts += [f"video {video.columns.get('name', video.id)}: {doubt}" for doubt in result[1]]
    for doubt in doubts[:MAX_DOUBTS] + [f"and {len(doubts) - MAX_DOUBTS} more of the kind"] * (
        len(doubts) > MAX_DOUBTS
    ):
        warn(doubt)
    if failures and len(failures) == len(dataset.videos):
        raise InputError(data / "test.csv", "none of its videos could be read", "Mend the faults above.")
    write_submission(out, pd.DataFrame(rows or [_empty_bout(dataset.videos, detector)], columns=BOUT_COLUMNS))
    say(f"5. submission: {out}, {len(rows)} bouts in {len(dataset.videos) - len(failures)} videos")


@lru_cache(maxsize=1)
def _detector(model: Path, version: str, machine: Settings) -> "Detector":
    """Loaded once in each process that predicts."""
    from .detector import Detector

    return Detector(model, machine)


def _predict_video(
    model_key: tuple[Path, str, Settings], data: Path, declarations: Declarations, video: Video
) -> tuple[list[Bout], list[str]] | InputError:
    from .loading import load_recording

    detector = _detector(*model_key)
    try:
        recording, facts = load_recording(data, video, declarations, detector.model.settings)
    except InputError as error:
        return error
    entry = Entry(video, facts)
    return [
        bout for found in detector.detect(entry, recording, exclusive=True) for bout in found.bouts
    ], detector.doubts(entry)


def _empty_bout(videos: list[Video], detector: "Detector") -> tuple[int, int, int, str, int, int]:
    """The scorer refuses a submission without rows, so one of no frames stands in."""
    for video in videos:
        for pair, actions in video.scored_actions().items():
            if shown := [action for action in actions if action in detector.model.thresholds.of(video.lab)]:
                return video.id, *pair, shown[0], 0, 0
    return videos[0].id if videos else 0, 1, 2, "none", 0, 0
