"""Where each recording's results come from: its labels, held-out predictions, the model, and the rules."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..config import Settings
from ..data.catalogue import Bout, Catalogue, Entry
from ..data.declarations import PREFERENCE, Declarations
from ..data.labels import HELD_OUT, MODEL
from ..data.recording import BODY_NODES, Recording
from ..data.spans import outside
from ..data.video import Video, parse_whitelist
from ..errors import InputError
from ..io.annotation import remark_text
from ..io.dataset import SPLITS, Dataset, read_dataset
from ..io.declarations import FILE_NAME
from ..io.files import read_json
from ..work.folder import WorkDir
from ..work.poses import UNLABELLED, open_recording, open_video
from ..work.runs import Run, Training
from .rules import blank_rules, rule_series
from .series import Findings, Series, labelled_series, predicted_series

if TYPE_CHECKING:
    from ..predict.decode import Detection
    from ..predict.detector import Detector
    from ..predict.model_folder import Model

UNUSABLE = "the recording cannot be used"


@dataclass(frozen=True)
class RecordingJob:
    """One recording, with what is known of it before it is opened."""

    video: Video
    lab_whitelist: list[str]  # all that its lab scores in any recording
    entry: Entry | None = None  # if stage 1 has prepared it
    remarks: list[str] = field(default_factory=list)
    held_out_bouts: list[Bout] | None = None


@dataclass(frozen=True)
class Sources:
    """What all recordings share. It is small, since it travels to the workers with each job."""

    model: Path | None
    dataset: Dataset  # without its videos
    machine: Settings
    work: WorkDir | None = None
    trainings: list[Training] = field(default_factory=list)
    run: Run | None = None
    detector: "Detector | None" = None  # the model, if it is loaded already

    def examine(self, job: RecordingJob) -> tuple[Findings, Recording | None]:
        """A recording that cannot be used has no pose, and findings that say why."""
        if self.work and job.entry:
            recording = open_recording(self.work, job.entry)
            return self.findings(job, job.entry, recording), recording
        detector, declarations = self._detector(), self.declarations()
        settings = detector.model.settings if detector else self.machine
        try:
            entry, recording, remarks = open_video(self.dataset.root, job.video, declarations, settings)
        except InputError as error:
            expected = _expected(job, None, declarations.undirected, None)
            animals = sorted({animal for series in expected for animal in series.animals}) or [1]
            rules = blank_rules(job.video, animals, UNUSABLE)
            warning = str(error).replace(f"{self.dataset.root}{os.sep}", "")  # results are shared, folders are private
            return Findings(job.video, expected, [" ".join(warning.split())], rules=rules), None
        job = replace(job, remarks=job.remarks + [remark_text(*remark) for remark in remarks])
        return self.findings(job, entry, recording), recording

    def findings(self, job: RecordingJob, entry: Entry, recording: Recording) -> Findings:
        """Of a recording that is open already."""
        detector, declarations = self._detector(), self.declarations()
        findings = Findings(
            video=entry.video,
            expected=_expected(job, entry, declarations.undirected, detector.model if detector else None),
            warnings=job.remarks,
            entry=entry,
            seen=_seen_shares(recording),
            labels=labelled_series(entry, declarations.undirected),
            rules=rule_series(entry, recording, declarations),
            preference=declarations.rules.get(PREFERENCE, ()),
        )
        if detector is None:
            return findings
        model = detector.model

        def as_series(source: str, detections: Iterable["Detection"]) -> list[Series]:
            found = predicted_series(detections, declarations.undirected, source)
            return [_with_verdict(one, model, entry.video.lab) for one in found]

        if job.held_out_bouts is not None:
            from ..evaluate.held_out import held_out_detections

            detections = held_out_detections(self.trainings, entry, model, job.held_out_bouts)
            return replace(findings, predictions=as_series(HELD_OUT, detections))
        is_familiar = entry.pose.is_among(model.data.tracks)
        if is_familiar and findings.labels and not entry.video.corrections:
            return findings
        try:
            detector.require_landmarks(entry)
        except InputError as error:
            expected = [series.unknown(f"the recording {error.cause}") for series in findings.expected]
            return replace(findings, expected=expected, warnings=[*job.remarks, f"{error.cause}. {error.remedy}"])
        predictions = as_series(MODEL, detector.detect(entry, recording))
        warnings = [*job.remarks, *detector.warnings(entry)]
        if is_familiar and findings.labels:
            predictions = [_without_scored_time(one, findings.labels) for one in predictions]
        elif is_familiar:
            warnings.append("its track is one of those that the model was made from")
        return replace(findings, predictions=predictions, warnings=warnings)

    def declarations(self) -> Declarations:
        """The data set's, completed by the model's."""
        detector = self._detector()
        return detector.declarations(self.dataset.declarations) if detector else self.dataset.declarations

    def _detector(self) -> "Detector | None":
        if self.detector or self.model is None:
            return self.detector
        from ..predict.detector import load_detector

        return load_detector(self.model, self.machine)


def from_data(data: Path, machine: Settings, model: Path | None = None) -> tuple[Sources, list[RecordingJob]]:
    """Every recording of a data set, whether it has `train.csv`, `test.csv` or both."""
    dataset = read_dataset(data.resolve(), SPLITS if (data / "train.csv").exists() else ("test",))
    if not dataset.videos:
        raise InputError(data, "lists no recording", "Give --data a folder that `import` made.")
    _require_preferred_landmarks(dataset)
    whitelist_of: Callable[[Video], list[str]] = attrgetter("whitelist")
    if model:
        from ..predict.detector import warn_of_lost_points
        from ..predict.model_folder import read_model

        whitelist_of = read_model(model).whitelist
        warn_of_lost_points(dataset, model)
    by_lab = defaultdict[str, set[str]](set)
    for video in dataset.videos:
        by_lab[video.lab].update(whitelist_of(video))
    jobs = [RecordingJob(video, sorted(by_lab[video.lab])) for video in dataset.videos]
    return Sources(model.resolve() if model else None, replace(dataset, videos=[]), machine), jobs


def from_work(work: WorkDir, catalogue: Catalogue, run: Run) -> tuple[Sources, list[RecordingJob]]:
    """The work folder's own recordings, with their held-out predictions."""
    sources, jobs = from_data(work.data, work.settings, run.model)
    entries = {(entry.video.split, entry.video.id): entry for entry in catalogue.entries}
    held_out: dict[int, list[Bout]] = {video: [] for video in read_json(run.record)["held_out"]}
    for video, *bout in pd.read_parquet(run.folder / "bouts.parquet").to_numpy(object).tolist():
        held_out[video].append(Bout(*bout))
    remarks = defaultdict(list)
    for kind, video, detail in catalogue.notes:
        if kind != UNLABELLED and not kind.startswith("broken"):  # `examine` tells of those, without their folder
            remarks[video].append(remark_text(kind, detail))

    def prepared(job: RecordingJob) -> RecordingJob:
        entry = entries.get((job.video.split, job.video.id))
        bouts = held_out.get(job.video.id) if entry and entry.bouts is not None else None
        return replace(job, entry=entry, remarks=remarks[f"video {job.video.id}"], held_out_bouts=bouts)

    work = replace(work, root=work.root.resolve())
    return replace(sources, work=work, trainings=run.trainings(), run=run), [prepared(job) for job in jobs]


def _require_preferred_landmarks(dataset: Dataset) -> None:
    names = sorted({landmark.name for video in dataset.videos for landmark in video.landmarks})
    if unknown := [name for name in dataset.declarations.rules.get(PREFERENCE, ()) if name not in names]:
        remedy = f"Use two of these: {', '.join(names)}." if names else "Add it to landmarks.csv."
        raise InputError(dataset.root / FILE_NAME, f"{PREFERENCE} names {unknown[0]!r}, which is no landmark", remedy)


def _seen_shares(recording: Recording) -> dict[int, np.ndarray]:
    counts = np.einsum("fan->af", recording.seen.take(BODY_NODES, axis=2).view(np.uint8))
    return dict(zip(recording.animals, counts / np.float32(len(BODY_NODES))))


def _with_verdict(series: Series, model: "Model", lab: str) -> Series:
    verdict = model.verdict(lab, series.action)
    return replace(series, note=series.note or verdict.caution, is_at_chance=verdict.at_chance)


def _without_scored_time(predicted: Series, labels: list[Series]) -> Series:
    """The model learnt from that time, so it would only repeat the labels there."""
    scored = [span for one in labels if one.key == predicted.key for span in one.covered.tolist()]
    return predicted.during(outside(predicted.covered, scored))


def _expected(job: RecordingJob, entry: Entry | None, undirected: list[str], model: "Model | None") -> list[Series]:
    """A blank for all that the recording lists, and for what its lab scores of the same animals elsewhere."""
    own, lab = job.video.scored_actions(), parse_whitelist(job.lab_whitelist)
    tracked = set(entry.pose.animals if entry else ())
    animals = tracked.union(*own)

    def reason(pair: tuple[int, int], action: str) -> str:
        if not entry:
            return UNUSABLE
        if not set(pair) <= tracked:
            return "an animal is never tracked"
        has_labels = entry.bouts is not None and not job.video.corrections
        is_unlisted = own and action not in own.get(pair, ())
        if not model or has_labels or is_unlisted:
            return "not scored"
        if action in model.thresholds.of(job.video.lab) and not model.has_learnt_role(job.video, pair, action):
            return "the model has not learnt this behaviour of this animal: it was never scored in training"
        return "the model has not learnt this behaviour"

    pairs = [pair for pair in lab if set(pair) <= animals] or list(lab)
    return [Series.blank(pair, action, undirected, reason(pair, action)) for pair in pairs for action in lab[pair]]
