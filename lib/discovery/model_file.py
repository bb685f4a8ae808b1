"""A saved discovery model: one safetensors file, with its description as JSON. docs/discovery.md describes it."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..io.tensors import read_tensors, write_tensors
from .inputs import Normalisation, input_names
from .model import Discovery
from .network import SequenceAutoencoder
from .recipe import make_recipe

FILE_NAME = "discovery.safetensors"
FORMAT = 1


@dataclass(frozen=True)
class SavedDiscovery:
    model: Discovery
    key: str  # a digest of the recordings, recipe and code that made it
    tracks: list[str]  # digests of the recordings that it was fitted on
    skeletons: list[list[str]]  # theirs, each as its virtual nodes
    fitting: dict[str, Any]  # the figures of the fit


def write_discovery(folder: Path, saved: SavedDiscovery) -> None:
    model = saved.model
    scaling = {f"normalisation.{name}": torch.from_numpy(values) for name, values in vars(model.normalisation).items()}
    description = {
        "format": FORMAT,
        "recipe": asdict(model.recipe),
        "inputs": input_names(model.recipe.published),
        "mirror": (model.mirror + 1).tolist(),
        **{name: value for name, value in vars(saved).items() if name != "model"},
    }
    write_tensors(folder / FILE_NAME, model.network.state_dict() | scaling, description)


def read_discovery(folder: Path) -> SavedDiscovery:
    path = folder / FILE_NAME
    if not path.is_file():
        raise InputError(path, "no such file", "Give --model a folder that discover wrote.")
    tensors, stored = read_tensors(path)
    try:
        if stored["format"] != FORMAT:
            cause = f"is of discovery format {stored['format']}, and this release reads format {FORMAT}"
            raise InputError(path, cause, "Install the release that made it, or a later one.")
        recipe = make_recipe("published" if stored["recipe"].pop("published") else "context", stored["recipe"])
        if stored["inputs"] != input_names(recipe.published):
            raise InputError(path, "was fitted on other features than this code computes", "Run discover again.")
        normalisation = Normalisation(*(tensors.pop(f"normalisation.{f.name}").numpy() for f in fields(Normalisation)))
        network = SequenceAutoencoder(len(stored["inputs"]), recipe.units, len(stored["mirror"]))
        network.load_state_dict(tensors)
        model = Discovery(recipe, normalisation, network.eval(), np.array(stored["mirror"]) - 1)
        return SavedDiscovery(model, stored["key"], stored["tracks"], stored["skeletons"], stored["fitting"])
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(path, f"is damaged ({error!r:.100})", "Copy it again.") from error
