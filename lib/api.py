"""The Python interface: load a model folder, and find the bouts in a pose file or an array. See docs/python.md."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from warnings import warn

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from .config import make_settings
from .data.catalogue import Entry
from .data.declarations import Declarations
from .data.tracks import Tracks, with_missing_as_nan
from .data.video import Video
from .errors import InputError
from .io.formats import read_pose
from .io.tracking import read_tracking
from .pose.loading import clean_tracks
from .pose.quality import fragmentation, presence
from .predict.detector import Detector

COLUMNS = ["agent", "target", "action", "start_frame", "stop_frame", "start_s", "stop_s", "confidence"]


class BehaviourModel:
    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        self._detector = Detector(Path(folder), make_settings(changes={"device": device}))
        self.actions: list[str] = self._detector.model.vocabulary.actions
        self.labs: list[str] = self._detector.model.vocabulary.labs

    def predict(
        self,
        pose: str | Path | ArrayLike,
        fps: float,
        px_per_cm: float | None = None,
        *,
        body_parts: Sequence[str] | None = None,
        animals: Sequence[str] | None = None,
        lab: str | None = None,
    ) -> pd.DataFrame:
        """The bouts of one recording, a row each, in order of start. `stop_frame` is exclusive.

        pose: a DeepLabCut, SLEAP or tracking parquet file; or pixels [frames, animals, parts, 2], NaN where missing.
        px_per_cm: by default, whatever makes the animals as long as a mouse.
        body_parts: the names along an array's third axis.
        animals: a file's tracks to use, as mouse 1, 2, ... (by default all, in the file's order); or an array's names.
        lab: whose thresholds to use; by default the model's only lab, or else those of all labs together.
        """
        if lab is not None and lab not in self.labs:
            raise InputError(
                "lab", f"the model does not know {lab!r}", f"Leave it out, or use: {', '.join(self.labs)}."
            )
        source = Path(pose) if isinstance(pose, str | Path) else Path("pose")
        tracks = _from_file(source, animals) if isinstance(pose, str | Path) else _from_array(pose, body_parts, animals)
        names = {number: name or f"mouse{number}" for number, name in enumerate(tracks.animals, 1)}
        video = Video(0, lab or (self.labs[0] if len(self.labs) == 1 else ""), "test", fps, px_per_cm)
        detector, numbered = self._detector, replace(tracks, animals=[str(number) for number in names])
        declarations = detector.declarations(Declarations())
        recording, facts = clean_tracks(numbered, video, declarations, detector.model.settings, source, source)
        entry = Entry(video, facts)
        for warning in detector.warnings(entry):
            warn(f"{source}: {warning}", stacklevel=2)
        threads = torch.get_num_threads()
        try:
            found = [(bout, d.confidence(bout)) for d in detector.detect(entry, recording) for bout in d.bouts]
        finally:
            torch.set_num_threads(threads)
        rows = [(names[b.agent], names[b.target], *b[2:], b.start / fps, b.stop / fps, sure) for b, sure in found]
        return pd.DataFrame(rows, columns=COLUMNS).sort_values("start_frame", kind="stable", ignore_index=True)


def _from_file(path: Path, animals: Sequence[str] | None) -> Tracks:
    tracks = read_tracking(path) if path.suffix == ".parquet" else read_pose(path)
    remedy = f"Name the tracks to use, as in animals={tracks.animals[:2]}; `egogat import` can also join fragments."
    if animals is None:
        if cause := fragmentation(presence(tracks.xy), tracks.animals):
            raise InputError(path, cause, remedy)
        animals = tracks.animals
    if absent := [name for name in animals if name not in tracks.animals]:
        raise InputError(path, f"has no track {absent[0]!r}", remedy)
    kept = [tracks.animals.index(name) for name in animals]
    likelihood = None if tracks.likelihood is None else tracks.likelihood.take(kept, axis=1)
    return Tracks(tracks.xy.take(kept, axis=1), list(animals), tracks.parts, likelihood)


def _from_array(pose: ArrayLike, body_parts: Sequence[str] | None, animals: Sequence[str] | None) -> Tracks:
    xy = np.asarray(pose)
    names = list(animals or [""] * (xy.shape[1] if xy.ndim == 4 else 0))
    if body_parts is None or xy.shape[1:] != (len(names), len(body_parts), 2) or not xy.size:
        remedy = "Give [frames, animals, parts, 2], with a name for each part in body_parts."
        raise InputError("pose", f"has the shape {xy.shape}, and body_parts is {body_parts}", remedy)
    return Tracks(with_missing_as_nan(xy), names, list(body_parts))
