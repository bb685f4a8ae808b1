"""The Python interface. It runs the commands' own code, and returns DataFrames. See docs/python.md."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, TypedDict, Unpack
from warnings import warn

import numpy as np
import pandas as pd

from .config import checked, make_settings
from .data.catalogue import Entry
from .data.declarations import Declarations
from .data.tracks import DEFAULT_MIN_LIKELIHOOD, FPS_RANGE
from .data.video import Video
from .errors import InputError
from .evaluate.metric import overall_score, score_table
from .importing.in_memory import (
    Landmarks,
    Pose,
    as_declarations,
    as_names,
    as_path,
    as_rows,
    open_pose,
    pose_table,
    require_type,
)
from .importing.table import read_import_table
from .io.dataset import Dataset
from .io.declarations import read_declarations
from .io.files import read_json
from .pose.loading import clean_tracks
from .predict.model_folder import Verdict
from .results.files import probability_columns
from .results.series import Findings, animal_name
from .results.sources import RecordingJob, Sources, from_data, from_work
from .results.tables import BIN_RANGE_S, Options, join_tables, make_tables, recording_rows
from .stages import features, import_files, preprocess, tune
from .stages import score as score_stage
from .stages import train as train_stage
from .work.folder import open_work
from .work.poses import current_catalogue
from .work.runs import Run, current_run

TIMES = ["start_frame", "stop_frame", "start_s", "stop_s"]
COLUMNS = ["agent", "target", "action", *TIMES, "confidence", "caution", "source"]


class RecordingOptions(TypedDict, total=False):
    body_parts: Sequence[str] | None  # the names along an array's third axis
    animals: Sequence[str] | None  # the tracks to use, as mouse 1, 2, ... (by default all); or an array's names
    landmarks: Landmarks | None
    lab: str | None  # whose thresholds to use; by default the model's only lab, or else those of all labs together


@dataclass
class _Numbers:
    """The arguments that `checked` takes as it does a setting."""

    fps: float = field(metadata={"range": FPS_RANGE})
    px_per_cm: float = field(metadata={"range": (0, np.inf)})
    bin_seconds: float = field(metadata={"range": BIN_RANGE_S})


def read_pose(path: str | Path) -> pd.DataFrame:
    """A pose file's points in pixels: a row a frame, and a column for each animal, body part and coordinate."""
    return pose_table(as_path("path", path))


def import_recordings(
    recordings: str | Path | pd.DataFrame | Iterable[Mapping[str, Any]],
    out: str | Path,
    declarations: Mapping[str, Any] | None = None,
    model: "str | Path | BehaviourModel | None" = None,
) -> Path:
    """Write a data set as `import` does, and return its folder. `declarations` has the keys of dataset.toml."""
    out, model = as_path("out", out), _folder_of(model)
    with TemporaryDirectory() as scratch:
        if isinstance(recordings, str | Path):
            rows = read_import_table(Path(recordings))
        else:
            rows = as_rows(recordings, Path(scratch))
        declared = read_declarations(rows[0].table.parent) if declarations is None else as_declarations(declarations)
        import_files.import_rows(rows, declared, out, model)
    return out


def train(
    data: str | Path, work: str | Path = "work", *, preset: str | None = None, name: str | None = None, **settings: Any
) -> "TrainedModel":
    """Stages 1 to 4, which redo only what has changed. `settings` are those of docs/settings.md."""
    changes = {key: checked(key, value) for key, value in settings.items()}
    require_type("preset", preset, str | None, "a preset's name")
    require_type("name", name, str | None, "a name as text")
    work, data = as_path("work", work), as_path("data", data)
    with open_work(work, data, preset, changes, create=True) as folder, _threads_kept():
        for stage in (preprocess, features, train_stage):
            stage.run(folder)
        return TrainedModel(tune.run(folder, name), folder.settings.device)


def load_model(folder: str | Path, device: str = "auto") -> "BehaviourModel":
    """Open a model folder, as stage 4 writes it."""
    return BehaviourModel(folder, device)


def score(submission: str | Path, data: str | Path) -> pd.DataFrame:
    """A submission's F1 for each lab and action, as `score` prints it. The competition's metric is `attrs["score"]`."""
    table = score_stage.score(as_path("submission", submission), as_path("data", data))
    table.attrs["score"] = overall_score(table)
    return table


def tables(
    data: str | Path | None = None,
    model: "str | Path | BehaviourModel | None" = None,
    *,
    work: str | Path | None = None,
    by: str | Sequence[str] = "group",
    bin_seconds: float = 60.0,
    scored: Literal["labels", "held-out"] = "labels",
) -> dict[str, pd.DataFrame]:
    """What `export` writes, by the names of its files: of a data set with or without a model, or of a work folder."""
    if scored not in ("labels", "held-out"):
        raise InputError("scored", f"cannot be {scored!r}", 'Give "labels" or "held-out".')
    columns = [by] if isinstance(by, str) else as_names("by", by)
    options = Options(checked("bin_seconds", bin_seconds, _Numbers), scored == "labels", tuple(columns))
    if work is not None and data is None and model is None:
        with open_work(as_path("work", work)) as folder, _threads_kept():
            catalogue = current_catalogue(folder)
            return make_tables(*from_work(folder, catalogue, current_run(folder, catalogue)), options)
    if work is not None or data is None:
        raise InputError("tables", "takes either data or work", "Give data, with or without a model, or work alone.")
    data = as_path("data", data)
    if model is None:
        return make_tables(*from_data(data, make_settings()), options)
    machine = model._sources.machine if isinstance(model, BehaviourModel) else make_settings()
    with _threads_kept():
        return make_tables(*from_data(data, machine, _folder_of(model)), options)


class BehaviourModel:
    """A saved model, at work on one recording at a time.

    Its methods take the same arguments. `pose` is a pose file, a table like that of `read_pose`, or pixels [frames,
    animals, parts, 2] with NaN where missing. Without `px_per_cm`, the animals are taken to be as long as a mouse.
    """

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        from .predict.detector import Detector

        self.folder = as_path("folder", folder).resolve()
        machine = make_settings(changes={"device": device})
        self._detector = Detector(Path(folder), machine)
        self._detector.predictor()  # damaged weights are found now, and the first recording does not wait
        self._sources = Sources(self.folder, Dataset(Path(), [], Declarations()), machine, detector=self._detector)
        self.actions: list[str] = self._detector.model.vocabulary.actions
        self.labs: list[str] = self._detector.model.vocabulary.labs

    @property
    def verdicts(self) -> pd.DataFrame:
        """For each lab and behaviour, how well the model's bouts agreed with held-out labels."""
        model = self._detector.model
        pairs = [(lab, action) for lab in self.labs for action in model.thresholds.of(lab)]
        rows = [{"lab": lab, "action": action, **asdict(model.verdict(lab, action))} for lab, action in pairs]
        return pd.DataFrame(rows, columns=["lab", "action", *(one.name for one in fields(Verdict))])

    def predict(
        self, pose: Pose, fps: float, px_per_cm: float | None = None, **options: Unpack[RecordingOptions]
    ) -> pd.DataFrame:
        """The bouts, a row each, in order of start. `stop_frame` is exclusive."""
        findings = self._examine(pose, fps, px_per_cm, **options)
        if at_chance := sorted({series.action for series in findings.predictions if series.is_at_chance}):
            warn(f"left out, since the model finds them no better than chance: {', '.join(at_chance)}", stacklevel=2)
        rows = []
        for series in findings.reported():
            agent, target = (animal_name(findings.video, animal) for animal in series.pair)
            for start, stop in series.bouts.tolist():
                assert series.probability is not None
                confidence = float(series.probability[start:stop].mean())
                times = start, stop, start / findings.video.fps, stop / findings.video.fps
                rows.append((agent, target, series.action, *times, confidence, series.note, series.source))
        return pd.DataFrame(rows, columns=COLUMNS).sort_values("start_frame", kind="stable", ignore_index=True)

    def probabilities(
        self, pose: Pose, fps: float, px_per_cm: float | None = None, **options: Unpack[RecordingOptions]
    ) -> pd.DataFrame:
        """A row a frame, and a column for each behaviour of each animal or pair; NaN where an animal is not tracked."""
        findings = self._examine(pose, fps, px_per_cm, **options)
        times_s = np.arange(findings.window[1]) / findings.video.fps
        return pd.DataFrame({"time_s": times_s} | probability_columns(findings)).rename_axis("frame")

    def tables(
        self,
        pose: Pose,
        fps: float,
        px_per_cm: float | None = None,
        *,
        bin_seconds: float = 60.0,
        **options: Unpack[RecordingOptions],
    ) -> dict[str, pd.DataFrame]:
        """What `export` writes of this recording, by the names of its files."""
        binning = Options(checked("bin_seconds", bin_seconds, _Numbers))
        return join_tables([recording_rows(self._examine(pose, fps, px_per_cm, **options), binning)], binning)

    def _examine(
        self,
        pose: Pose,
        fps: float,
        px_per_cm: float | None,
        body_parts: Sequence[str] | None = None,
        animals: Sequence[str] | None = None,
        landmarks: Landmarks | None = None,
        lab: str | None = None,
    ) -> Findings:
        fps = checked("fps", fps, _Numbers)
        is_unscaled = pd.isna(px_per_cm) is True  # as from an empty cell of a DataFrame
        px_per_cm = None if is_unscaled else checked("px_per_cm", px_per_cm, _Numbers)
        if lab is not None and lab not in self.labs:
            remedy = f"Leave it out, or use: {', '.join(self.labs)}."
            raise InputError("lab", f"the model does not know {lab!r}", remedy)
        model = self._detector.model
        declarations = self._detector.declarations(Declarations())
        tracks, places, source = open_pose(pose, body_parts, animals, landmarks, declarations)
        if declarations.min_likelihood is None and source.suffix != ".parquet":
            declarations = replace(declarations, min_likelihood=DEFAULT_MIN_LIKELIHOOD)
        numbers = [str(number) for number in range(1, len(tracks.animals) + 1)]
        columns = {f"mouse{number}_name": name for number, name in zip(numbers, tracks.animals)} | {"name": source.stem}
        lab = lab or (self.labs[0] if len(self.labs) == 1 else "")
        video = Video(0, lab, "test", fps, px_per_cm, landmarks=places, columns=columns)
        numbered = replace(tracks, animals=numbers)
        recording, facts = clean_tracks(numbered, video, declarations, model.settings, source, source)
        entry = Entry(video, facts)
        self._detector.require_landmarks(entry)
        with _threads_kept():
            findings = self._sources.findings(RecordingJob(video, model.whitelist(video)), entry, recording)
        for warning in findings.warnings:
            warn(f"{source}: {warning}", stacklevel=3)
        return findings


class TrainedModel(BehaviourModel):
    """A model fresh from `train`, with its held-out scores. Its folder does not change when another is trained."""

    def __init__(self, run: Run, device: str = "auto") -> None:
        super().__init__(run.model, device)
        self.score: float | None = read_json(run.record)["score"]  # the competition's metric
        self.scores: pd.DataFrame = score_table(pd.read_parquet(run.folder / "counts.parquet"))  # by lab and action


def _folder_of(model: str | Path | BehaviourModel | None) -> Path | None:
    if isinstance(model, BehaviourModel):
        return model.folder
    return None if model is None else as_path("model", model)


@contextmanager
def _threads_kept() -> Iterator[None]:
    """The stages set torch's number of threads, which the caller's own code must not inherit."""
    import torch

    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)
