"""A study under review: pose and predictions from the work folder, and labels as they are on disk now."""

from collections import defaultdict
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.catalogue import Entry
from ..data.recording import Recording
from ..data.spans import merged
from ..data.video import Video
from ..errors import InputError
from ..io.annotation import label_path, with_labels
from ..io.dataset import Dataset, read_dataset, table_paths
from ..io.files import checksum, map_array, read_json, write_array, write_json
from ..work.folder import WorkDir
from ..work.keys import digest, file_state, prune
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue, open_recording, open_video, read_videos
from ..work.runs import current_run
from .review_queue import Prediction, predictions_of

if TYPE_CHECKING:
    from ..predict.model_folder import Model
    from ..results.sources import RecordingJob, Sources


class Study:
    """Made while the work folder is locked, and used afterwards, while other commands may change that folder."""

    def __init__(self, work: WorkDir) -> None:
        self.work = work
        catalogue, _ = read_videos(work, unlabelled=True)
        if not catalogue.entries:
            raise InputError(work.data, "lists no recording", "Give --data a folder that `import` made.")
        self._prepared = {entry.video.id: entry for entry in reversed(catalogue.entries)}
        self._labelled: dict[int, tuple[tuple, Entry]] = {}
        self._tables: tuple[list, Dataset] | None = None
        self._load = lru_cache(maxsize=2)(self._load_again)
        self.score: float | None = None
        self.predictions: dict[int, list[Prediction]] = {}
        if (work.root / "model" / "model.json").is_file():
            self.score, self.predictions = _stored_predictions(work, list(self._prepared.values()))

    @property
    def dataset(self) -> Dataset:
        """Read again whenever a table changes, be it by a decision or in a spreadsheet."""
        states = [file_state(path) for path in table_paths(self.work.data)]
        if not self._tables or self._tables[0] != states:
            self._tables = states, read_dataset(self.work.data)
        return self._tables[1]

    def entries(self) -> list[Entry]:
        """Each usable recording, with its labels and corrections."""
        return [self._with_labels(video) for video in self._videos()]

    def entry(self, video_id: int) -> Entry:
        for video in self._videos():
            if video.id == video_id:
                return self._with_labels(video)
        raise InputError(self.work.data, f"has no usable video {video_id}", "Start `review` again.")

    def _videos(self) -> list[Video]:
        splits = {video_id: entry.video.split for video_id, entry in self._prepared.items()}
        return [video for video in self.dataset.videos if splits.get(video.id) == video.split]

    def _with_labels(self, video: Video) -> Entry:
        path = label_path(self.work.data, video)
        state = file_state(path) if path else None
        known, entry = self._labelled.get(video.id, (None, None))
        if not entry or known != (video, state):
            unlabelled = replace(self._prepared[video.id], video=video, bouts=None)
            entry, _ = with_labels(unlabelled, path if state else None)
            self._labelled[video.id] = (video, state), entry
        return entry

    def recording(self, entry: Entry) -> Recording:
        try:
            return open_recording(self.work, entry)
        except FileNotFoundError:  # after a landmark is clicked, the first stage of a training replaces the pose
            return self._load(entry.video.id)

    def _load_again(self, video_id: int) -> Recording:
        video = self._prepared[video_id].video
        return open_video(self.work.data, video, self.dataset.declarations, self.work.settings)[1]

    def scores(self) -> dict[str, Any]:
        """The held-out score, and each behaviour's F1: the mean falls when a hard behaviour joins it."""
        by_action = defaultdict(set)
        for prediction in chain(*self.predictions.values()):
            if prediction.f1 is not None:
                by_action[prediction.action].add(prediction.f1)  # one for each lab
        return {"score": self.score, "f1": {action: fmean(by_action[action]) for action in sorted(by_action)}}


def _stored_predictions(work: WorkDir, entries: list[Entry]) -> tuple[float | None, dict[int, list[Prediction]]]:
    """The model's held-out score, and its predictions as `export` gives them.

    They are kept in WORK/review, since the first decision puts the stages out of date, and with them the way to the
    held-out predictions.
    """
    folder = work.root / "review"
    model = work.root / "model"
    version = digest([checksum(path) for path in [model / "model.json", *sorted(model.glob("*.safetensors"))]])
    stems = {e.video.id: folder / f"{e.video.id}.{digest(version, e.key, e.pose.fingerprint)}" for e in entries}
    record = folder / f"score.{version}.json"
    lacking = [entry for entry in entries if not Path(f"{stems[entry.video.id]}.json").exists()]
    if lacking or not record.exists():
        score = _predict(work, lacking, stems)
        if score is not None or not record.exists():
            write_json(record, score)
    prune(folder, [record.name, *(stem.name for stem in stems.values())])
    return read_json(record), {video: _read_predictions(stem) for video, stem in stems.items()}


def _predict(work: WorkDir, entries: list[Entry], stems: dict[int, Path]) -> float | None:
    from ..predict.model_folder import read_model
    from ..results.sources import from_data, from_work

    try:
        catalogue = current_catalogue(work)
        run = current_run(work, catalogue)
        sources, jobs = from_work(work, catalogue, run)
        score = read_json(run.record)["score"]
    except InputError:  # labels or settings have changed since the model was made
        sources, jobs = from_data(work.data, work.settings, work.root / "model")
        score = None
    model = read_model(work.root / "model")
    wanted = {(entry.video.split, entry.video.id) for entry in entries}
    jobs = [job for job in jobs if (job.video.split, job.video.id) in wanted]
    list(parallel_map(partial(_store, sources, model, stems), jobs, work.settings, "predicting"))
    return score


def _store(sources: "Sources", model: "Model", stems: dict[int, Path], job: "RecordingJob") -> None:
    findings, _ = sources.examine(job)
    predictions = predictions_of(findings, model)
    stem = stems[job.video.id]
    write_array(Path(f"{stem}.npy"), np.array([one.probability for one in predictions], np.float16))
    rows = [
        {
            "pair": one.pair,
            "action": one.action,
            "threshold": one.threshold,
            "f1": one.f1,
            "spans": [one.covered.tolist(), one.bouts.tolist()],
        }
        for one in predictions
    ]
    write_json(Path(f"{stem}.json"), rows)


def _read_predictions(stem: Path) -> list[Prediction]:
    """Into memory: a mapped file stays open, and a study may have more recordings than a process may open files."""
    predictions = []
    for row, probability in zip(read_json(Path(f"{stem}.json")), map_array(Path(f"{stem}.npy")).copy()):
        covered, bouts = map(merged, row["spans"])
        pair = tuple(row["pair"])
        predictions.append(Prediction(pair, row["action"], row["threshold"], row["f1"], covered, bouts, probability))
    return predictions
