"""Stage 3: train the networks, and store their probabilities for the videos that each held out."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..catalogue import Catalogue, Entry
from ..console import say
from ..errors import InputError
from ..io.files import read_json
from ..video import Pair
from ..vocabulary import Vocabulary
from ..workdir import WorkDir, code_digest, digest
from . import features, preprocess
from .features import Stream

TRAINING_CODE = (
    "model.py",
    "assembly.py",
    "vocabulary.py",
    "inference.py",
    "ablation/networks.py",
    "training/*.py",
    "stages/fitting.py",
    "stages/networks.py",
)


@dataclass(frozen=True)
class Training:
    """One training's folder. Its `training.json`, written last, has the settings, folds, members and curves."""

    folder: Path

    @property
    def record(self) -> Path:
        return self.folder / "training.json"

    def held_out(self, entry: Entry, pair: Pair) -> Path:
        """float16 [actions, frames], for the pair's scored actions that the vocabulary has."""
        return self.folder / "held_out" / f"{entry.video.id}_{pair[0]}_{pair[1]}.npy"

    def is_finished(self) -> bool:
        return self.record.exists() and all((self.folder / name).exists() for name in read_json(self.record)["files"])


def run(work: WorkDir) -> None:
    catalogue = preprocess.current(work)
    streams = features.current(work, catalogue)
    training = _locate(work, catalogue, streams)
    if training.is_finished():
        say("3. training: up to date")
        return
    from .fitting import fit_members

    fit_members(work, catalogue, streams, training)


def current(work: WorkDir, catalogue: Catalogue) -> Training:
    """Stage 3's result, for tuning."""
    training = _locate(work, catalogue, features.current(work, catalogue))
    if not training.is_finished():
        raise work.stale("the trained networks are", "03_train.py")
    return training


def data_key(catalogue: Catalogue) -> str:
    """Changes with the labelled videos, and with anything that decides their folds."""
    return digest([(replace(e.video, columns={}), e.pose.track, e.bouts) for e in catalogue.labelled])


def _locate(work: WorkDir, catalogue: Catalogue, streams: list[Stream]) -> Training:
    vocabulary, settings = Vocabulary.of(catalogue), work.settings
    if not vocabulary.actions:
        remedy = "Add labels, or find behaviours without any: python -m lib discover."
        raise InputError(work.data / "train.csv", "no usable video has a labelled bout in its whitelist", remedy)
    files = [path.name for stream in streams for path in stream.files()]
    key = digest(
        files, data_key(catalogue), vocabulary, settings.of("network", "training"), code_digest(*TRAINING_CODE)
    )
    return Training(work.root / "trained" / key)
