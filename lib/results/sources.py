"""Where each recording's results come from, for `export` and `report`: labels, held-out predictions or the model."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from ..config import Settings
from ..data.catalogue import Bout, Catalogue, Entry
from ..data.declarations import Declarations
from ..data.recording import Recording
from ..data.video import Video, parse_whitelist
from ..errors import InputError
from ..evaluate.held_out import held_out_probabilities
from ..evaluate.trust import gather_evidence
from ..io.annotation import label_path, remark_text, with_labels
from ..io.dataset import SPLITS, Dataset, read_dataset
from ..io.files import read_json
from ..pose.loading import load_recording
from ..predict.decode import smooth
from ..predict.detector import load_detector, whitelist_for
from ..predict.model_folder import Model, read_model
from ..work.folder import WorkDir
from ..work.poses import open_recording
from ..work.runs import Run, Training
from .findings import Findings
from .series import HELD_OUT, MODEL, Series, Tracked, labelled_series, predicted_series, tracked_shares


@dataclass(frozen=True)
class RecordingJob:
    """One recording, with what is known of it before it is opened."""

    video: Video
    lab_whitelist: list[str]  # all that its lab scores in any recording
    entry: Entry | None = None  # if stage 1 has prepared it
    remarks: list[str] = field(default_factory=list)
    held_out_bouts: list[Bout] | None = None
    cautions: dict[str, str] = field(default_factory=dict)  # by behaviour


@dataclass(frozen=True)
class Sources:
    """What all recordings share. It is small, since it travels to the workers with each job."""

    model: Path
    dataset: Dataset  # without its videos
    machine: Settings
    work: WorkDir | None = None
    trainings: list[Training] = field(default_factory=list)

    def examine(self, job: RecordingJob) -> tuple[Findings, Recording | None]:
        """A recording that cannot be used has no pose, and findings that say why."""
        detector = load_detector(self.model, self.machine)
        model, video = detector.model, job.video
        undirected = {*model.declarations.undirected, *self.dataset.declarations.undirected}
        try:
            entry, recording, remarks = self._open(job, detector.declarations(self.dataset.declarations), model)
        except InputError as error:
            return Findings(video, _expected(job, None, undirected), [" ".join(str(error).split())]), None

        tracked, labels = tracked_shares(recording), labelled_series(entry, undirected)
        is_familiar = entry.pose.fingerprint in model.data.tracks
        predictions: list[Series] = []
        if job.held_out_bouts is not None:
            predictions = list(self._held_out(entry, tracked, model, job.held_out_bouts))
        elif not (labels and is_familiar):
            remarks = [*remarks, *detector.warnings(entry)]
            remarks += ["its track is one of those that the model was made from"] * is_familiar
            for found in detector.detect(entry, recording):
                rows = dict(zip(found.actions, found.probabilities))
                predictions += predicted_series(entry, tracked, undirected, MODEL, found.pair, rows, found.bouts)
        findings = Findings(video, _expected(job, entry, undirected), remarks, entry, tracked, labels, predictions)
        return findings.with_cautions(job.cautions), recording

    def _open(self, job: RecordingJob, declarations: Declarations, model: Model) -> tuple[Entry, Recording, list[str]]:
        if self.work and job.entry:
            return job.entry, open_recording(self.work, job.entry), job.remarks
        video, root = job.video, self.dataset.root
        recording, facts = load_recording(root, video, declarations, model.settings)
        labels = label_path(root, video)
        entry, remarks = with_labels(Entry(video, facts), labels if labels and labels.exists() else None)
        return entry, recording, job.remarks + [remark_text(*remark) for remark in remarks]

    def _held_out(self, entry: Entry, tracked: Tracked, model: Model, bouts: list[Bout]) -> Iterator[Series]:
        learnt, undirected = model.thresholds.of(entry.video.lab), model.declarations.undirected
        for pair, actions, probabilities in held_out_probabilities(self.trainings, entry, model.vocabulary):
            smoothed = smooth(probabilities, entry.video.fps, model.settings)
            rows = {action: row for action, row in zip(actions, smoothed) if action in learnt}
            yield from predicted_series(entry, tracked, undirected, HELD_OUT, pair, rows, bouts)


def from_model(model: Path, data: Path, machine: Settings) -> tuple[Sources, list[RecordingJob]]:
    """Every recording of a data set, whether it has `train.csv`, `test.csv` or both."""
    dataset = read_dataset(data.resolve(), SPLITS if (data / "train.csv").exists() else ("test",))
    if not dataset.videos:
        raise InputError(data, "lists no recording", "Give --data a folder that `import` made.")
    whitelists = _lab_whitelists(dataset.videos, read_model(model))
    jobs = [RecordingJob(video, whitelists[video.lab]) for video in dataset.videos]
    return Sources(model.resolve(), replace(dataset, videos=[]), machine), jobs


def from_work(work: WorkDir, catalogue: Catalogue, run: Run) -> tuple[Sources, list[RecordingJob]]:
    sources, jobs = from_model(run.model, work.data, work.settings)
    entries = {(entry.video.split, entry.video.id): entry for entry in catalogue.entries}
    held_out: dict[int, list[Bout]] = {video: [] for video in read_json(run.record)["held_out"]}
    for video, *bout in pd.read_parquet(run.folder / "bouts.parquet").to_numpy(object).tolist():
        held_out[video].append(Bout(*bout))
    evidence = gather_evidence(catalogue.labelled, held_out)
    cautions = {lab: {action: own[action].caution for action in own} for lab, own in evidence.items()}
    remarks = defaultdict(list)
    for kind, video, detail in catalogue.notes:
        remarks[video].append(remark_text(kind, detail))
    jobs = [
        replace(
            job,
            entry=entries.get((job.video.split, job.video.id)),
            remarks=remarks[f"video {job.video.id}"],
            held_out_bouts=held_out.get(job.video.id) if job.video.split == "train" else None,
            cautions=cautions.get(job.video.lab, {}),
        )
        for job in jobs
    ]
    return replace(sources, work=replace(work, root=work.root.resolve()), trainings=run.trainings()), jobs


def _lab_whitelists(videos: list[Video], model: Model) -> dict[str, list[str]]:
    """What each lab's recordings list, and what the model takes for those that list nothing."""
    listed = defaultdict[str, set[str]](set)
    for video in videos:
        listed[video.lab].update(whitelist_for(video, model))
    return {lab: sorted(entries) for lab, entries in listed.items()}


def _expected(job: RecordingJob, entry: Entry | None, undirected: set[str]) -> list[Series]:
    """A blank for all that the recording lists, and for what its lab scores of the same animals elsewhere."""
    own, lab = job.video.scored_actions(), parse_whitelist(job.lab_whitelist)
    tracked = set(entry.pose.animals if entry else ())
    animals = tracked.union(*own)

    def reason(pair: tuple[int, int], action: str) -> str:
        if not entry:
            return "the recording cannot be used"
        if not set(pair) <= tracked:
            return "an animal is never tracked"
        if entry.bouts is not None or (own and action not in own.get(pair, ())):
            return "not scored"
        return "the model has not learnt this behaviour"

    pairs = [pair for pair in lab if set(pair) <= animals] or list(lab)
    return [Series.blank(pair, action, undirected, reason(pair, action)) for pair in pairs for action in lab[pair]]
