"""A saved model at work on recordings: for stage 5, the export and the Python API."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from ..catalogue import Bout, Entry
from ..config import Settings
from ..decode import find_bouts, smooth
from ..inference import Predictor
from ..io.declarations import Declarations
from ..io.model_folder import read_model
from ..pose.recording import Recording
from ..video import Pair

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
        """A data set's declarations, with the model's likelihood cutoff and, where it has none, its part names."""
        trained = self.model.declarations
        named = {name.casefold() for name in own.body_parts.values()}
        inherited = {part: name for part, name in trained.body_parts.items() if name.casefold() not in named}
        return replace(
            own,
            body_parts=inherited | own.body_parts,
            ignored_body_parts=own.ignored_body_parts + trained.ignored_body_parts,
            min_likelihood=own.min_likelihood if trained.min_likelihood is None else trained.min_likelihood,
        )

    def wanted(self, entry: Entry) -> dict[Pair, list[str]]:
        """What to predict: the video's whitelist or else the model's, less the actions that its lab never showed."""
        video, whitelists = entry.video, self.model.data.whitelists
        whitelist = video.whitelist or whitelists.get(video.lab) or sorted(set().union(*whitelists.values()))
        return replace(entry, video=replace(video, whitelist=whitelist)).scored_actions(
            self.model.thresholds.of(video.lab)
        )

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

    def doubts(self, entry: Entry) -> list[str]:
        """How a recording differs from those of training."""
        data, pose, doubts = self.model.data, entry.pose, []
        if pose.virtual not in data.skeletons:
            doubts.append(f"its skeleton is not one of training (derived here: {', '.join(pose.virtual) or 'nothing'})")
        shortest, longest = data.body_length_cm
        if not shortest / LENGTH_TOLERANCE <= pose.body_length_cm <= longest * LENGTH_TOLERANCE:
            trained = f"{shortest:.1f} to {longest:.1f} cm in training"
            doubts.append(f"at its scale the animals are {pose.body_length_cm:.1f} cm long ({trained})")
        if pose.missing_share > data.missing_share[1] + MISSING_TOLERANCE:
            doubts.append(
                f"{pose.missing_share:.0%} of its points are missing (at most {data.missing_share[1]:.0%} in training)"
            )
        if not self.wanted(entry):
            doubts.append("the model has no behaviour for its animals and whitelist")
        return doubts
