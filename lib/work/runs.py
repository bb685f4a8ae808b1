"""The artifacts of stages 3 and 4: trainings, and the finished runs that are made of them."""

import filecmp
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..config import Settings
from ..data.catalogue import Catalogue, Entry, Vocabulary
from ..data.video import Pair
from ..errors import InputError, command_line
from ..io.files import atomic, read_cached, read_json, write_json
from ..io.output_folder import output_folder
from .folder import WorkDir, is_leader
from .keys import code_digest, digest, file_state
from .poses import current_catalogue
from .streams import Stream, current_streams

SIZES = "sizes.json"
TRAINING_CODE = ("training.members",)
STAGE_3_CODE = ("evaluate.cross_validation",)
NOT_FITTING = ("predict", "evaluate.cross_validation._store_held_out")
TUNING_CODE = ("evaluate.held_out",)
# Weights outlive a change of these. Precision and micro-batch are remedies for one fold, and must not cost the rest.
PREDICTION_SETTINGS = ("mirror_views", "prediction_window", "precision")
NOT_FOR_WEIGHTS = (*PREDICTION_SETTINGS, "micro_batch")


@dataclass(frozen=True)
class _Result:
    """A folder that one stage fills. A list of its files' sizes tells later whether any was lost or cut short."""

    folder: Path

    def files(self) -> list[Path]:
        return [path for path in self.folder.rglob("[!.]*") if path.is_file() and path.name != SIZES]

    def seal(self) -> None:
        """Call when the folder is complete."""
        if is_leader():
            files = self.files()
            write_json(self.folder / SIZES, {p.relative_to(self.folder).as_posix(): p.stat().st_size for p in files})

    def damaged_files(self) -> list[Path]:
        sizes = {self.folder / name: size for name, size in read_cached(self.folder / SIZES).items()}
        return [path for path, size in sizes.items() if not path.is_file() or path.stat().st_size != size]

    def require_whole(self) -> None:
        if damaged := self.damaged_files():
            remedy = f"With that run's settings, run again: {command_line('run', '--work', self.folder.parents[1])}"
            raise InputError(damaged[0], "is missing or damaged", remedy)


@dataclass(frozen=True)
class Training(_Result):
    """One training's folder. Its `training.json`, written last, has the settings, folds, members and curves.

    The folder's name is two keys: that of the weights, and that of the held-out probabilities made with them.
    """

    @property
    def record(self) -> Path:
        return self.folder / "training.json"

    def held_out(self, entry: Entry, pair: Pair) -> Path:
        """float16 [actions, frames], for the pair's scored actions that the vocabulary has."""
        return self.folder / "held_out" / f"{entry.video.id}_{pair[0]}_{pair[1]}.npy"

    def is_finished(self) -> bool:
        return bool(read_cached(self.record)) and not self.damaged_files()

    def adopt_members(self) -> None:
        """Clear away what is damaged, and copy the members of trainings that differ only in how they predict."""
        if not is_leader():
            return
        for path in (self.record, *self.damaged_files(), self.folder / SIZES):
            path.unlink(missing_ok=True)
        weights_key = self.folder.name.partition("-")[0]
        for other in map(Training, self.folder.parent.glob(f"{weights_key}-*")):
            unwanted = {other.record, other.folder / SIZES, *other.damaged_files()}
            for path in set(other.folder.glob("[!.]*.*")) - unwanted:
                if not (self.folder / path.name).exists():
                    with atomic(self.folder / path.name) as temporary:
                        shutil.copyfile(path, temporary)


def current_training(work: WorkDir, catalogue: Catalogue) -> Training:
    """Stage 3's result, for tuning."""
    training = locate_training(work, catalogue, current_streams(work, catalogue))
    if not training.is_finished():
        raise work.stale("the trained networks are", "train")
    return training


def data_key(catalogue: Catalogue) -> str:
    """Changes with the labelled videos, and with anything that decides their folds."""
    return digest([(replace(e.video, columns={}), e.pose.fingerprint, e.bouts) for e in catalogue.labelled])


def locate_training(work: WorkDir, catalogue: Catalogue, streams: list[Stream]) -> Training:
    vocabulary, settings = Vocabulary.of(catalogue), work.settings
    if not vocabulary.actions:
        remedy = f"Add labels, or find behaviours without any: {command_line('discover')}"
        raise InputError(work.data / "train.csv", "no usable video has a labelled bout in its whitelist", remedy)
    files = [path.name for stream in streams for path in stream.files()]
    fitting = code_digest(*STAGE_3_CODE, without=NOT_FITTING)
    weights_key = digest(files, data_key(catalogue), vocabulary, weight_settings(settings), fitting)
    predicting = [getattr(settings, name) for name in PREDICTION_SETTINGS], settings.of("pose")
    return Training(work.root / "trained" / f"{weights_key}-{digest(predicting, code_digest(*STAGE_3_CODE))}")


def weight_settings(settings: Settings) -> dict[str, Any]:
    """The settings that decide a member's weights. The model to start from is named by its content."""
    chosen = {name: value for name, value in settings.of("network", "training").items() if name not in NOT_FOR_WEIGHTS}
    return chosen | {"init": Path(settings.init).name}


@dataclass(frozen=True)
class Probabilities(_Result):
    """One training's probabilities, for other programs. They do not depend on the decoding, so its runs share them."""

    @staticmethod
    def of(work: WorkDir, training: Training) -> "Probabilities":
        return Probabilities(work.root / "probabilities" / training.folder.name)

    @property
    def held_out(self) -> Path:
        return self.folder / "held_out.parquet"

    @property
    def folds(self) -> Path:
        return self.folder / "folds.csv"

    @property
    def test(self) -> Path:
        return self.folder / "test.parquet"

    def files(self) -> list[Path]:
        """Those of stage 4. Stage 5 keeps the size of its own."""
        return [self.held_out, self.folds]

    def is_finished(self) -> bool:
        return bool(read_cached(self.folder / SIZES)) and not self.damaged_files()


@dataclass(frozen=True)
class Run(_Result):
    """One finished experiment: `model/`, and the held-out `counts.parquet`, `bouts.parquet` and `scores.csv`."""

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def record(self) -> Path:
        """JSON, written last: `trainings` (their keys), `settings`, `data`, `held_out` (video ids) and `score`."""
        return self.folder / "run.json"

    def trainings(self) -> list[Training]:
        self.require_whole()
        trainings = [Training(self.folder.parents[1] / "trained" / key) for key in read_json(self.record)["trainings"]]
        for training in trainings:
            training.require_whole()
        return trainings

    def publish(self, folder: Path) -> None:
        """Copy the model there, leaving alone whatever else the folder holds."""
        with output_folder(folder, "tune") as temporary:
            shutil.copytree(self.model, temporary, dirs_exist_ok=True)

    def is_finished(self) -> bool:
        return bool(read_cached(self.record)) and (self.model / "model.json").exists() and not self.damaged_files()


def current_run(work: WorkDir, catalogue: Catalogue) -> Run:
    """Stage 4's result, which WORK/model is a copy of."""
    result = locate_run(work, catalogue, [current_training(work, catalogue)])
    if not result.is_finished() or not is_published(work, result):
        raise work.stale("the thresholds are", "tune")
    return result


def run_names(root: Path) -> dict[str, str]:
    path = root / "runs" / "names.json"
    if not isinstance(names := read_json(path) if path.exists() else {}, dict):
        raise InputError(path, "is damaged", "Restore it, or delete it and name the runs again.")
    return names


def locate_run(work: WorkDir, catalogue: Catalogue, trainings: list[Training]) -> Run:
    keys = [training.folder.name for training in trainings]
    roles = [
        {name: cell for name, cell in e.video.columns.items() if name.endswith("_role")} for e in catalogue.labelled
    ]
    key = digest(keys, roles, work.settings.of("decoding"), catalogue.declarations, code_digest(*TUNING_CODE))
    return Run(work.root / "runs" / key)


def is_published(work: WorkDir, result: Run) -> bool:
    copies = {path: work.root / "model" / path.name for path in result.model.iterdir()}
    return all(file_state(copy) and filecmp.cmp(path, copy) for path, copy in copies.items())


def finished_run(work: WorkDir) -> Run:
    return current_run(work, current_catalogue(work))
