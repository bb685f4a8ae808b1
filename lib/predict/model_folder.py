"""The model folder: all that prediction needs, to be copied to any machine. docs/formats.md describes it."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..config import Settings, make_settings
from ..data.catalogue import Vocabulary
from ..data.declarations import Declarations
from ..errors import InputError
from ..io.declarations import read_declarations, write_declarations
from ..io.files import atomic, read_json, write_json
from ..pose.columns import NAMES, column_count
from .decode import Threshold
from .thresholds import Thresholds

FORMAT = 2
IN_FORMAT_2 = {"mend_identities": False}  # what held before these were settings
STORED_STAGES = ("pose", "features", "network", "training", "decoding")


@dataclass(frozen=True)
class TrainingData:
    """What the model learnt from: the defaults for recordings without a whitelist, and the grounds for warnings."""

    whitelists: dict[str, list[str]]  # by lab
    overlapping_labs: list[str]
    skeletons: list[list[str]]  # each as its virtual nodes
    body_length_cm: list[float]  # lowest, highest
    missing_share: list[float]
    tracks: list[str]  # digests of the raw points


@dataclass(frozen=True)
class Model:
    settings: Settings  # those of pose and decoding apply; each member has its own for the rest
    members: list[tuple[Settings, Path]]
    vocabulary: Vocabulary
    thresholds: Thresholds
    declarations: Declarations
    data: TrainingData


def write_model(folder: Path, model: Model) -> None:
    with atomic(folder) as temporary:
        temporary.mkdir()
        members = []
        for i, (settings, weights) in enumerate(model.members):
            shutil.copyfile(weights, temporary / f"member_{i}.safetensors")
            members.append({"weights": f"member_{i}.safetensors", "settings": _stored(settings)})
        write_declarations(temporary, model.declarations)
        description = {"format": FORMAT, "settings": _stored(model.settings), "members": members}
        description["features"] = _feature_names(model.members)
        parts = {"vocabulary": model.vocabulary, "thresholds": model.thresholds, "data": model.data}
        write_json(temporary / "model.json", description | parts)


def _feature_names(members: list[tuple[Settings, Path]]) -> list[str]:
    return NAMES[: column_count(any(settings.sightings for settings, _ in members))]


def _stored(settings: Settings) -> dict[str, Any]:
    """A model is shared; its maker's paths are not."""
    return settings.of(*STORED_STAGES) | {"init": Path(settings.init).name}


def read_model(folder: Path) -> Model:
    path = folder / "model.json"
    for needed in (path, folder / "dataset.toml"):
        if not needed.is_file():
            raise InputError(
                needed, "no such file", "Give the whole folder WORK/model that 04_tune_thresholds.py writes."
            )
    stored = read_json(path)
    try:
        if stored["format"] not in range(2, FORMAT + 1):
            cause = f"is of model format {stored['format']}, and this release reads formats 2 to {FORMAT}"
            raise InputError(path, cause, "Install the release that made it, or a later one.")
        members = [(_settings(m["settings"]), folder / Path(m["weights"]).name) for m in stored["members"]]
        if stored["features"] != _feature_names(members):
            raise InputError(path, "was trained on other features than this code computes", "Train it again.")
        thresholds = stored["thresholds"]
        return Model(
            settings=_settings(stored["settings"]),
            members=members,
            vocabulary=Vocabulary(**stored["vocabulary"]),
            thresholds=Thresholds(
                _cuts(thresholds["pooled"]), {lab: _cuts(c) for lab, c in thresholds["labs"].items()}
            ),
            declarations=read_declarations(folder),
            data=TrainingData(**stored["data"]),
        )
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(path, f"is damaged ({error!r})", "Copy the whole model folder again.") from error


def _settings(stored: dict[str, Any]) -> Settings:
    return make_settings(changes=IN_FORMAT_2 | stored)


def _cuts(stored: dict[str, list[float]]) -> dict[str, Threshold]:
    return {action: Threshold(*map(float, cut)) for action, cut in stored.items()}
