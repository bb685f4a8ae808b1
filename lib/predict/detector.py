"""A saved model at work on recordings: for stage 5, the export and the Python API."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING

from ..config import Settings
from ..console import warn
from ..data.catalogue import Entry
from ..data.declarations import Declarations, with_model
from ..data.recording import Recording
from ..data.video import Pair
from ..errors import InputError
from ..io.dataset import Dataset
from ..io.declarations import read_declarations
from ..work.keys import digest, file_state
from .decode import Detection, as_bouts, as_detections, rows_of
from .model_folder import read_model

if TYPE_CHECKING:
    from .inference import Predictor

LENGTH_TOLERANCE = 1.3  # times the shortest or longest animals of training
MISSING_TOLERANCE = 0.15  # more than the worst-tracked training video


class Detector:
    def __init__(self, folder: Path, machine: Settings) -> None:
        self.model = read_model(folder)
        self._machine = machine
        self._predictor: Predictor | None = None
        self._loading = Lock()

    def predictor(self) -> "Predictor":
        """Loaded on first use. Importing torch takes seconds, and held-out predictions do not need it."""
        with self._loading:
            from .inference import Predictor

            self._predictor = self._predictor or Predictor(self.model.members, self.model.vocabulary, self._machine)
            return self._predictor

    def declarations(self, own: Declarations) -> Declarations:
        return with_model(own, self.model.declarations)

    def wanted(self, entry: Entry) -> dict[Pair, list[str]]:
        """What is reported: of all that is listed, only the roles that were learnt."""
        learnt = {
            pair: [action for action in actions if self.model.has_learnt_role(entry.video, pair, action)]
            for pair, actions in self.model.listed(entry).items()
        }
        return {pair: actions for pair, actions in learnt.items() if actions}

    def require_landmarks(self, entry: Entry) -> None:
        """Without a landmark that it always had, the model would give numbers that look right and are not."""
        learnt = self.model.data.landmarks
        needed = {name for _, action in rows_of(self.model.listed(entry)) for name in learnt.get(action, ())}
        if lacking := sorted(needed - {landmark.name for landmark in entry.video.landmarks}):
            cause = f"has no landmark {', '.join(map(repr, lacking))}, which the model was trained with"
            remedy = "Give its place under that name, as in landmarks.csv, or train a model without it."
            raise InputError(f"video {entry.video.columns.get('name', entry.video.id)}", cause, remedy)

    def detect(self, entry: Entry, recording: Recording) -> Iterator[Detection]:
        """The bouts to report, pair by pair. `model.verdict` says how far each behaviour's can be trusted."""
        decoder, wanted = self.model.decoder, self.wanted(entry)
        if rows := rows_of(wanted):
            smoothed = decoder.smoothed(entry, rows, self.predictor().probabilities(entry, recording, wanted))
            bouts = as_bouts(rows, decoder.for_reports(entry, rows, smoothed))
            yield from as_detections(entry, rows, smoothed, bouts)

    def warnings(self, entry: Entry) -> list[str]:
        """How a recording differs from those of training."""
        data, pose, warnings = self.model.data, entry.pose, []
        lacking = min((sorted(set(parts) - set(pose.parts)) for parts in data.parts), key=len, default=[])
        if lacking:
            warnings.append(f"its skeleton is not one of training (it lacks {', '.join(lacking)})")
        elif pose.virtual not in data.skeletons:
            derived = ", ".join(pose.virtual) or "nothing"
            warnings.append(f"its skeleton is not one of training (derived here: {derived})")
        shortest, longest = data.body_length_cm
        if not shortest / LENGTH_TOLERANCE <= pose.body_length_cm <= longest * LENGTH_TOLERANCE:
            trained = f"{shortest:.1f} to {longest:.1f} cm in training"
            warnings.append(f"at its scale the animals are {pose.body_length_cm:.1f} cm long ({trained})")
        if pose.missing_share > data.missing_share[1] + MISSING_TOLERANCE:
            warnings.append(
                f"{pose.missing_share:.0%} of its points are missing (at most {data.missing_share[1]:.0%} in training)"
            )
        covered = {animal for pair in self.model.listed(entry) for animal in pair}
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


def warn_of_lost_points(dataset: Dataset, model: Path) -> None:
    """An import drops the points under its cutoff, so a model's lower one cannot bring them back."""
    cutoff = read_declarations(model).min_likelihood
    if cutoff is not None and (dataset.declarations.min_likelihood or 0) > cutoff:
        warn(f"{dataset.root} was imported with a higher likelihood cutoff than the model's; import it with --model")
