"""A fitted discovery model: its network, how it labels a pair frame by frame, and its file."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..errors import InputError
from ..io.tensors import read_tensors, write_tensors
from .features import WINDOW
from .recipes import Normalisation, PublishedRecipe, Recipe, make_recipe
from .windows import Encounter

MODEL_FILE = "discovery.safetensors"
FORMAT = 1
ENCODER_LAYERS = 3
APART, UNKNOWN = 0, -1  # the labels of frames without a class; classes count from 1
CHUNK = 256  # windows at a time: few enough for the GRU's states to stay in the processor's cache


class SequenceAutoencoder(nn.Module):
    """A GRU autoencoder, with a linear classifier on its code."""

    def __init__(self, features: int, units: int, classes: int) -> None:
        super().__init__()
        self.encoder = nn.GRU(features, units, ENCODER_LAYERS, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(1, 2 * units, batch_first=True)
        self.output = nn.Linear(2 * units, features)
        self.classifier = nn.Linear(2 * units, classes)

    def encode(self, clips: Tensor) -> Tensor:
        """[clips, steps, features] -> the code [clips, 2 x units]: the top layer's final state in each direction."""
        _, final = self.encoder(clips)
        return torch.cat([final[-2], final[-1]], dim=1)

    def unroll(self, code: Tensor, steps: int) -> Tensor:
        """The decoder's states [clips, steps, 2 x units]. It is fed zeros, so the code must hold everything."""
        return self.decoder(code.new_zeros(len(code), steps, 1), code[None].contiguous())[0]

    def forward(self, clips: Tensor) -> Tensor:
        """Class logits [clips, classes]."""
        return self.classifier(self.encode(clips))


@contextmanager
def one_thread() -> Iterator[None]:
    """A GRU of this size only loses by more threads. Recordings are still labelled in parallel."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@dataclass(frozen=True)
class Discovery:
    recipe: Recipe
    normalisation: Normalisation
    network: SequenceAutoencoder
    mirror: np.ndarray  # [classes], counted from 0: the partner's class

    @property
    def identity(self) -> str:
        """The same for two models only if their class numbers mean the same."""
        weights = b"".join(values.numpy().data for values in self.network.state_dict().values())
        return hashlib.sha1(weights).hexdigest()

    @property
    def classes(self) -> int:
        return len(self.mirror)

    def views(self, clips: np.ndarray, steps: int) -> Tensor:
        """[2 x windows, steps, inputs]: the normalised middle of each clip from A's view, then from B's."""
        first = clips.shape[1] // 2 - steps // 2
        normal = self.normalisation(clips[:, first : first + steps])
        return torch.from_numpy(np.concatenate([normal, normal[..., self.recipe.swap]]))

    @torch.no_grad()
    def apply(self, function: Callable[[Tensor], Tensor], clips: np.ndarray) -> np.ndarray:
        """[2, windows, ...]: a function of what the encoder sees, for both views of each window."""
        chunks = (clips[i : i + CHUNK] for i in range(0, len(clips), CHUNK))
        results = [function(self.views(chunk, self.recipe.seen_steps)).unflatten(0, (2, -1)) for chunk in chunks]
        return torch.cat(results, dim=1).numpy()

    def probabilities(self, clips: np.ndarray) -> np.ndarray:
        """[2, windows, classes]. Each view is classified on its own, so the two are free to disagree."""
        return self.apply(lambda views: self.network(views).softmax(dim=1), clips)

    def label(self, encounter: Encounter) -> tuple[np.ndarray, np.ndarray]:
        """Class (int16) and confidence (float32, 0 without a class), each [2, frames]: of A, then of B.

        Each frame takes the sliding window whose centre is nearest, the earlier of two.
        """
        frames = len(encounter.valid)
        if frames < WINDOW:
            return np.full((2, frames), UNKNOWN, np.int16), np.zeros((2, frames), np.float32)
        stride = self.recipe.stride
        starts = np.arange(0, frames - WINDOW + 1, stride)
        window = np.clip((np.arange(frames) - WINDOW // 2 + (stride - 1) // 2) // stride, 0, len(starts) - 1)
        known = encounter.valid & encounter.well_tracked(starts)[window]
        wanted = known & encounter.close
        needed = np.unique(window[wanted])
        cluster = np.zeros((2, len(starts)), np.int16)
        confidence = np.zeros((2, len(starts)), np.float32)
        for first in range(0, len(needed), CHUNK):
            some = needed[first : first + CHUNK]
            probabilities = self.probabilities(encounter.clips(starts[some], self.recipe.seen_steps))
            cluster[:, some] = probabilities.argmax(axis=2) + 1
            confidence[:, some] = probabilities.max(axis=2)
        without_class = np.where(known, APART, UNKNOWN).astype(np.int16)
        return np.where(wanted, cluster[:, window], without_class), confidence[:, window] * wanted


@dataclass(frozen=True)
class SavedDiscovery:
    model: Discovery
    key: str  # a digest of the recordings, recipe and code that made it
    fingerprints: list[str]  # of the recordings that it was fitted on
    skeletons: list[list[str]]  # theirs, each as its virtual nodes
    fitting: dict[str, Any]  # the figures of the fit


def stored_settings(recipe: Recipe) -> dict[str, Any]:
    settings = {name: value for name, value in asdict(recipe).items() if name != "inputs"}
    return {"published": recipe.name == PublishedRecipe.name, **settings}


def write_discovery(folder: Path, saved: SavedDiscovery) -> None:
    model = saved.model
    scaling = {f"normalisation.{name}": torch.from_numpy(values) for name, values in vars(model.normalisation).items()}
    description = {
        "format": FORMAT,
        "recipe": stored_settings(model.recipe),
        "inputs": model.recipe.inputs,
        "mirror": (model.mirror + 1).tolist(),
        "key": saved.key,
        "tracks": saved.fingerprints,
        "skeletons": saved.skeletons,
        "fitting": saved.fitting,
    }
    write_tensors(folder / MODEL_FILE, model.network.state_dict() | scaling, description)


def read_discovery(folder: Path) -> SavedDiscovery:
    path = folder / MODEL_FILE
    if not path.is_file():
        raise InputError(path, "no such file", "Give --model a folder that discover wrote.")
    tensors, stored = read_tensors(path)
    try:
        if stored["format"] != FORMAT:
            cause = f"is of discovery format {stored['format']}, and this release reads format {FORMAT}"
            raise InputError(path, cause, "Install the release that made it, or a later one.")
        recipe = make_recipe("published" if stored["recipe"].pop("published") else "context", stored["recipe"])
        if unknown := sorted(set(stored["inputs"]) - set(recipe.inputs)):
            cause = f"takes inputs that this release does not compute: {', '.join(unknown)}"
            raise InputError(path, cause, "Install the release that made it, or a later one.")
        recipe = replace(recipe, inputs=tuple(stored["inputs"]))
        normalisation = Normalisation(*(tensors.pop(f"normalisation.{f.name}").numpy() for f in fields(Normalisation)))
        network = SequenceAutoencoder(len(stored["inputs"]), recipe.units, len(stored["mirror"]))
        network.load_state_dict(tensors)
        model = Discovery(recipe, normalisation, network.eval(), np.array(stored["mirror"]) - 1)
        return SavedDiscovery(model, stored["key"], stored["tracks"], stored["skeletons"], stored["fitting"])
    except (KeyError, TypeError, ValueError, AttributeError, RuntimeError) as error:
        raise InputError(path, f"is damaged ({error!r:.100})", "Copy it again.") from error
