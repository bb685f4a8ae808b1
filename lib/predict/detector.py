"""A saved model at work on recordings: for stage 5, the export and the Python API."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from ..config import Settings
from ..console import warn
from ..data.catalogue import Bout, Entry
from ..data.declarations import Declarations, with_model
from ..data.recording import Recording
from ..data.video import Pair, Video
from ..io.dataset import Dataset
from ..io.declarations import read_declarations
from ..work.keys import digest, file_state
from .decode import find_bouts, smooth
from .inference import Predictor
from .model_folder import Model, read_model

LENGTH_TOLERANCE = 1.3  # times the shortest or longest animals of training
MISSING_TOLERANCE = 0.15  # more than the worst-tracked training video


@dataclass(frozen=True)
class Detection:
    """What the model finds for one pair."""

    pair: Pair
    actions: list[str]
    probabilities: np.ndarray  # float32 [actions, frames], smoothed
    bouts: list[Bout]

    def confidence(self, bout: Bout) -> float:
        """The mean probability over the bout."""
        return float(self.probabilities[self.actions.index(bout.action), bout.start : bout.stop].mean())


class Detector:
    def __init__(self, folder: Path, machine: Settings) -> None:
        self.model = read_model(folder)
        self.predictor = Predictor(self.model.members, self.model.vocabulary, machine)

    def declarations(self, own: Declarations) -> Declarations:
        return with_model(own, self.model.declarations)

    def wanted(self, entry: Entry) -> dict[Pair, list[str]]:
        """What to predict: the whitelist, less the actions that the video's lab never showed."""
        video = replace(entry.video, whitelist=whitelist_for(entry.video, self.model))
        return replace(entry, video=video).scored_actions(self.model.thresholds.of(video.lab))

    def detect(self, entry: Entry, recording: Recording, exclusive: bool = False) -> Iterator[Detection]:
        """A pair's bouts overlap only if its lab's labels did, and never if `exclusive`."""
        torch.set_num_threads(1)  # videos run side by side, and a result must not depend on how many do
        model, lab, wanted = self.model, entry.video.lab, self.wanted(entry)
        overlapping = model.data.overlapping_labs
        exclusive = exclusive or not (lab in overlapping if lab in model.vocabulary.labs else overlapping)
        for pair, probabilities in self.predictor.probabilities(entry, recording, wanted):
            smoothed = smooth(probabilities, recording.fps, model.settings)
            start, stop = entry.span(pair)
            smoothed[:, :start] = smoothed[:, stop:] = 0
            cuts = model.thresholds.of(lab)
            bouts = find_bouts(pair, wanted[pair], smoothed, cuts, recording.fps, model.settings, exclusive)
            yield Detection(pair, wanted[pair], smoothed, bouts)

    def warnings(self, entry: Entry) -> list[str]:
        """How a recording differs from those of training."""
        data, pose, warnings = self.model.data, entry.pose, []
        if pose.virtual not in data.skeletons:
            warnings.append(
                f"its skeleton is not one of training (derived here: {', '.join(pose.virtual) or 'nothing'})"
            )
        shortest, longest = data.body_length_cm
        if not shortest / LENGTH_TOLERANCE <= pose.body_length_cm <= longest * LENGTH_TOLERANCE:
            trained = f"{shortest:.1f} to {longest:.1f} cm in training"
            warnings.append(f"at its scale the animals are {pose.body_length_cm:.1f} cm long ({trained})")
        if pose.missing_share > data.missing_share[1] + MISSING_TOLERANCE:
            warnings.append(
                f"{pose.missing_share:.0%} of its points are missing (at most {data.missing_share[1]:.0%} in training)"
            )
        covered = {animal for pair in self.wanted(entry) for animal in pair}
        if not covered:
            warnings.append("the model has no behaviour for its animals and whitelist")
        elif not entry.video.whitelist and (others := sorted(set(pose.animals) - covered)):
            warnings.append(f"the model's whitelist has no behaviour for mouse {', '.join(map(str, others))}")
        return warnings


def load_detector(folder: Path, machine: Settings) -> Detector:
    """Loaded once in each process that predicts, and again if the model changes."""
    return _cached_detector(folder.resolve(), digest(file_state(folder / "model.json")), machine)


@lru_cache(maxsize=1)
def _cached_detector(folder: Path, version: str, machine: Settings) -> Detector:
    return Detector(folder, machine)


def whitelist_for(video: Video, model: Model) -> list[str]:
    """The video's own whitelist; or else all that its lab scored in training, or that any lab did."""
    trained = model.data.whitelists
    return video.whitelist or trained.get(video.lab) or sorted(set().union(*trained.values()))


def warn_of_lost_points(dataset: Dataset, model: Path) -> None:
    """An import drops the points under its cutoff, so a model's lower one cannot bring them back."""
    cutoff = read_declarations(model).min_likelihood
    if cutoff is not None and (dataset.declarations.min_likelihood or 0) > cutoff:
        warn(f"{dataset.root} was imported with a higher likelihood cutoff than the model's; import it with --model")
