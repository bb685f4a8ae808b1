"""Stage 1's artifacts: each video's cleaned pose, and the catalogue of them all."""

import zlib
from functools import partial
from pathlib import Path

import numpy as np

from ..data.catalogue import Catalogue, Entry, PoseFacts
from ..data.declarations import Declarations
from ..data.recording import NODES, Recording
from ..data.video import Video
from ..errors import InputError
from ..io.files import map_array, read_json, write_array, write_json
from .folder import WorkDir
from .keys import code_digest, digest, file_state, prune
from .parallel import parallel_map

POSE_CODE = ("work.poses._clean",)
LABEL_CODE = ("work.poses",)


def current_catalogue(work: WorkDir) -> Catalogue:
    """Stage 1's result, for the later stages."""
    if catalogue := stored_catalogue(work):
        return catalogue
    raise work.stale("the cleaned pose is", "01_preprocess.py")


def open_recording(work: WorkDir, entry: Entry) -> Recording:
    folder, facts = work.cache("pose", "pose"), entry.pose
    pose, seen = map_array(folder / f"{entry.file}.npy"), map_array(folder / f"{entry.file}.seen.npy")
    return Recording(pose, seen, np.isin(NODES, facts.virtual), entry.video.fps, facts.animals, facts.body_length_cm)


def read_videos(work: WorkDir, unlabelled: bool) -> tuple[Catalogue, dict[str, list[int] | None]]:
    """Prepare whatever is not cached yet; training videos without labels only if asked. Also the inputs' states."""
    from ..io.annotation import label_path
    from ..io.dataset import read_dataset, table_paths, tracking_path

    inputs = {str(path): file_state(path) for path in table_paths(work.data)}
    dataset = read_dataset(work.data)
    notes: list[list[str]] = []
    jobs = []
    for video in dataset.videos:
        if labels := label_path(work.data, video):
            inputs[str(labels)] = file_state(labels)
            if not inputs[str(labels)]:
                notes.append(["has a whitelist but no annotation file, so it gives no labels", f"video {video.id}", ""])
                labels = None
        elif video.split == "train":
            notes.append(["has no whitelist, so it gives no labels", f"video {video.id}", ""])
        if labels or unlabelled or video.split == "test":
            tracking = tracking_path(work.data, video)
            inputs[str(tracking)] = file_state(tracking)
            jobs.append((video, [str(tracking), inputs[str(tracking)]], labels))

    entries, failures = [], []
    prepare = partial(_prepare, work, dataset.declarations)
    for (video, *_), (result, remarks) in zip(jobs, parallel_map(prepare, jobs, work.settings, "pose")):
        if isinstance(result, Entry):
            entries.append(result)
            notes += [[kind, f"video {video.id}", detail] for kind, detail in remarks]
        else:
            failures.append((video.split, result))
            notes.append([f"broken {video.split} video, left out", f"video {video.id}", " ".join(str(result).split())])
    lost = [error for split, error in failures if split == "train" or not entries]
    if lost and not any(entry.video.split == "train" for entry in entries):
        raise lost[0]
    prune(work.cache("pose", "pose"), [entry.file for entry in entries])
    return Catalogue(entries, dataset.declarations, notes), inputs


def catalogue_key(work: WorkDir) -> str:
    settings = work.settings
    return digest(
        str(work.data), settings.of("pose"), settings.pretrain_epochs > 0, code_digest(*POSE_CODE, *LABEL_CODE)
    )


def stored_catalogue(work: WorkDir) -> Catalogue | None:
    path = work.root / "catalogue.json"
    stored = read_json(path) if path.exists() else {}
    if stored.get("key") != catalogue_key(work) or any(
        file_state(name) != state for name, state in stored["inputs"].items()
    ):
        return None
    entries = [Entry.from_json(entry) for entry in stored["entries"]]
    if not all(_is_cached(work.cache("pose", "pose") / entry.file) for entry in entries):
        return None
    return Catalogue(entries, Declarations(**stored["declarations"]), stored["notes"])


def _is_cached(stem: Path) -> bool:
    return all(file_state(f"{stem}.{ending}") for ending in ("json", "npy", "seen.npy"))


def _prepare(
    work: WorkDir, declarations: Declarations, job: tuple[Video, list, Path | None]
) -> tuple[Entry | InputError, list[tuple[str, str]]]:
    """One video's entry and remarks on it, or why it cannot be used."""
    from ..io.annotation import with_labels
    from ..pose.loading import UnknownPartError

    video, tracking_state, labels = job
    naming = declarations.body_parts, declarations.ignored_body_parts, declarations.min_likelihood
    reading = video.fps, video.px_per_cm, video.window, video.part_sources, video.landmarks, naming
    recipe = digest(reading, work.settings.of("pose"), code_digest(*POSE_CODE))
    stem = work.cache("pose", "pose") / f"{video.split}_{video.id}.{digest(recipe, tracking_state)}"
    try:
        if not _is_cached(stem):
            _clean(work, video, declarations, stem)
        stored = read_json(Path(f"{stem}.json"))
        return with_labels(Entry(video, PoseFacts(**stored["facts"]), stem.name, digest(reading, stored)), labels)
    except InputError as error:
        if isinstance(error, UnknownPartError) and video.split == "train":
            raise
        return error, []


def _clean(work: WorkDir, video: Video, declarations: Declarations, stem: Path) -> None:
    """Later stages are keyed by the result, so a change of code or settings that gives the same pose costs no more."""
    from ..pose.loading import load_recording

    recording, facts = load_recording(work.data, video, declarations, work.settings)
    arrays = {"npy": recording.pose, "seen.npy": recording.seen}
    for ending, array in arrays.items():
        write_array(Path(f"{stem}.{ending}"), array)
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays.values()]
    write_json(Path(f"{stem}.json"), {"facts": facts, "checksums": checksums})
