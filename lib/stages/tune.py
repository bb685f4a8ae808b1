"""Stage 4: choose thresholds on the held-out videos, score them, and finish the model."""

import filecmp
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..catalogue import Catalogue
from ..console import say
from ..io.files import read_json, write_json
from ..io.output_folder import output_folder
from ..workdir import WorkDir, code_digest, digest, file_state
from . import preprocess, train
from .train import Training

TUNING_CODE = ("decode.py", "thresholds.py", "metric.py", "io/model_folder.py", "stages/held_out.py")


@dataclass(frozen=True)
class Run:
    """One finished experiment: `model/`, and the held-out `counts.parquet`, `bouts.parquet` and `scores.csv`."""

    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def record(self) -> Path:
        """JSON, written last: `trainings` (their keys), `settings`, `data`, `held_out` (video ids) and `score`."""
        return self.folder / "run.json"

    def trainings(self) -> list[Training]:
        return [Training(self.folder.parents[1] / "trained" / key) for key in read_json(self.record)["trainings"]]

    def publish(self, folder: Path) -> None:
        """Copy the model there, leaving alone whatever else the folder holds."""
        with output_folder(folder, "tune") as temporary:
            shutil.copytree(self.model, temporary, dirs_exist_ok=True)

    def is_finished(self) -> bool:
        return self.record.exists() and (self.model / "model.json").exists()


def run(work: WorkDir, name: str | None = None, quiet: bool = False) -> Run:
    catalogue = preprocess.current(work)
    finished = finish(work, catalogue, [train.current(work, catalogue)], name, quiet)
    if not _is_published(work, finished):
        finished.publish(work.root / "model")
    score = read_json(finished.record)["score"]
    result = "no video could be held out, so no score" if score is None else f"held-out score {score:.3f}"
    say(f"4. thresholds: {result}; run {name or finished.folder.name}, model in {work.root / 'model'}")
    return finished


def finish(
    work: WorkDir, catalogue: Catalogue, trainings: list[Training], name: str | None, quiet: bool = False
) -> Run:
    """The run that these trainings make together, tuned unless it already is."""
    result = _locate(work, catalogue, trainings)
    if not result.is_finished():
        from .held_out import tune_and_score

        tune_and_score(work, catalogue, trainings, result, quiet)
    if name:
        write_json(work.root / "runs" / "names.json", run_names(work.root) | {name: result.folder.name})
    return result


def current(work: WorkDir, catalogue: Catalogue) -> Run:
    """Stage 4's result, which WORK/model is a copy of."""
    result = _locate(work, catalogue, [train.current(work, catalogue)])
    if not result.is_finished() or not _is_published(work, result):
        raise work.stale("the thresholds are", "04_tune_thresholds.py")
    return result


def run_names(root: Path) -> dict[str, str]:
    path = root / "runs" / "names.json"
    return read_json(path) if path.exists() else {}


def _locate(work: WorkDir, catalogue: Catalogue, trainings: list[Training]) -> Run:
    keys = [training.folder.name for training in trainings]
    key = digest(keys, work.settings.of("decoding"), catalogue.declarations, code_digest(*TUNING_CODE))
    return Run(work.root / "runs" / key)


def _is_published(work: WorkDir, result: Run) -> bool:
    copies = {path: work.root / "model" / path.name for path in result.model.iterdir()}
    return all(file_state(copy) and filecmp.cmp(path, copy) for path, copy in copies.items())
