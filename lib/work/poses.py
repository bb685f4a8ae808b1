"""Stage 1's artifacts: each video's cleaned pose, and the catalogue of them all."""

import zlib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..config import Settings
from ..data.catalogue import Catalogue, Entry, PoseFacts
from ..data.declarations import Declarations
from ..data.recording import Recording
from ..data.video import Video
from ..errors import InputError
from ..io.files import checksum, map_array, read_cached, write_array, write_json
from .folder import CATALOGUE, CHECKSUMS, WorkDir, is_leader
from .keys import code_digest, digest, prune
from .parallel import parallel_map

if TYPE_CHECKING:
    from ..io.annotation import Remark

POSE_CODE = ("pose.loading.load_recording", "work.poses._store")
LABEL_CODE = ("work.poses.read_videos",)
UNLABELLED = "has no whitelist and no labels"  # the one note that tells of no fault


def current_catalogue(work: WorkDir) -> Catalogue:
    """Stage 1's result, for the later stages."""
    if catalogue := stored_catalogue(work):
        return catalogue
    raise work.stale("the cleaned pose is", "preprocess")


def open_recording(work: WorkDir, entry: Entry) -> Recording:
    folder, facts = work.cache("pose", "pose"), entry.pose
    pose, seen = map_array(folder / f"{entry.file}.npy"), map_array(folder / f"{entry.file}.seen.npy")
    nodes, virtual = tuple(facts.nodes), np.isin(facts.nodes, facts.virtual)
    landmarks = entry.video.landmarks_in_cm(facts.px_per_cm)
    return Recording(pose, seen, virtual, entry.video.fps, facts.animals, facts.body_length_cm, nodes, landmarks)


def open_video(
    root: Path, video: Video, declarations: Declarations, settings: Settings, identify: bool = True
) -> tuple[Entry, Recording, list["Remark"]]:
    """A video of a data set that has no work folder: what stage 1 would store of it, and remarks on it."""
    from ..io.annotation import with_labels
    from ..pose.loading import load_recording

    recording, facts = load_recording(root, video, declarations, settings, identify)
    entry, remarks = with_labels(Entry(video, facts), _label_file(root, video))
    return entry, recording, remarks


def read_videos(work: WorkDir, unlabelled: bool) -> tuple[Catalogue, dict[str, str | None]]:
    """Prepare whatever is not cached yet; training videos without labels only if asked. Also the inputs' checksums."""
    from ..io.annotation import label_path
    from ..io.dataset import read_dataset, table_paths, tracking_path

    dataset = read_dataset(work.data)
    notes: list[list[str]] = []
    videos = []
    for video in dataset.videos:
        has_labels = _label_file(work.data, video) or video.corrections
        if video.split == "train" and not has_labels:
            notes.append([_why_unlabelled(work.data, video), f"video {video.id}", ""])
        if has_labels or unlabelled or video.split == "test":
            videos.append(video)
    tracking = [tracking_path(work.data, video) for video in videos]
    labels = [path for video in dataset.videos if (path := label_path(work.data, video))]
    names = [path.relative_to(work.data).as_posix() for path in (*tracking, *labels, *table_paths(work.data))]
    inputs, states = _input_checksums(work, names)

    entries, failures = [], []
    jobs = [(video, inputs[name]) for video, name in zip(videos, names)]
    prepare = partial(_prepare, work, dataset.declarations)
    for video, (result, remarks) in zip(videos, parallel_map(prepare, jobs, work.settings, "pose")):
        if isinstance(result, Entry):
            entries.append(result)
            notes += [[kind, f"video {video.id}", detail] for kind, detail in remarks]
        else:
            failures.append((video.split, result))
            notes.append([f"broken {video.split} video, left out", f"video {video.id}", " ".join(str(result).split())])
    lost = [error for split, error in failures if split == "train" or not entries]
    if lost and not any(entry.video.split == "train" for entry in entries):
        raise lost[0]
    _keep_states(work, states)
    prune(work.cache("pose", "pose"), [entry.file for entry in entries])
    return Catalogue(entries, dataset.declarations, notes), inputs


def catalogue_key(work: WorkDir) -> str:
    return digest(work.settings.of("pose"), work.settings.pretrain_epochs > 0, code_digest(*LABEL_CODE))


def stored_catalogue(work: WorkDir) -> Catalogue | None:
    stored = read_cached(work.root / CATALOGUE)
    if stored.get("key") != catalogue_key(work):
        return None
    inputs, states = _input_checksums(work, stored["inputs"])
    entries = [Entry.from_json(entry) for entry in stored["entries"]]
    if inputs != stored["inputs"] or not all(_is_cached(work.cache("pose", "pose") / e.file) for e in entries):
        return None
    _keep_states(work, states)
    return Catalogue(entries, Declarations(**stored["declarations"]), stored["notes"])


def _input_checksums(work: WorkDir, names: Iterable[str]) -> tuple[dict[str, str | None], dict[str, list]]:
    """Each file's checksum, or None if it cannot be read; and the states to keep, of those that had to be read.

    A file is read only when its size or one of its dates is new. The date of its last change of status tells an edit
    even where a zip program has given every file the same date.
    """

    def read(name: str) -> str | None:
        with suppress(OSError):
            return checksum(work.data / name)
        return None

    known, states = read_cached(work.root / CHECKSUMS), {}
    checksums: dict[str, str | None] = dict.fromkeys(names)
    for name in checksums:
        with suppress(OSError):
            stat = (work.data / name).stat()
            state = [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns]
            if known.get(name, [])[:-1] == state:
                checksums[name] = known[name][-1]
            else:
                states[name] = state
    threads = replace(work.settings, backend="threads")
    checksums |= zip(states, list(parallel_map(read, list(states), threads, "checksums")))
    return checksums, {name: [*state, checksums[name]] for name, state in states.items() if checksums[name]}


def _keep_states(work: WorkDir, states: dict[str, list]) -> None:
    if states and is_leader():
        write_json(work.root / CHECKSUMS, read_cached(work.root / CHECKSUMS) | states)


def _why_unlabelled(root: Path, video: Video) -> str:
    from ..io.dataset import annotation_path

    if video.whitelist:
        return "has a whitelist but no annotation file, so it gives no labels"
    if annotation_path(root, video).exists():
        return "has an annotation file but no whitelist, so it gives no labels"
    return UNLABELLED


def _label_file(root: Path, video: Video) -> Path | None:
    from ..io.annotation import label_path

    path = label_path(root, video)
    return path if path and path.exists() else None


def _is_cached(stem: Path) -> bool:
    return all(Path(f"{stem}.{ending}").exists() for ending in ("json", "npy", "seen.npy"))


def _prepare(
    work: WorkDir, declarations: Declarations, job: tuple[Video, str | None]
) -> tuple[Entry | InputError, list["Remark"]]:
    """One video's entry and remarks on it, or why it cannot be used."""
    from ..io.annotation import with_labels
    from ..pose.loading import load_recording

    video, tracking_checksum = job
    naming = declarations.body_parts, declarations.ignored_body_parts, declarations.min_likelihood
    reading = video.fps, video.px_per_cm, video.window, video.part_sources, video.landmarks, naming
    key = digest(reading, tracking_checksum, code_digest(*POSE_CODE))
    stem = work.cache("pose", "pose") / f"{video.split}_{video.id}.{key}"
    if not (_is_cached(stem) and read_cached(Path(f"{stem}.json"))):
        try:
            recording, facts = load_recording(work.data, video, declarations, work.settings)
        except InputError as error:
            return error, []
        _store(stem, recording, facts)
    stored = read_cached(Path(f"{stem}.json"))
    entry = Entry(video, PoseFacts(**stored["facts"]), stem.name, digest(reading, stored))
    try:
        return with_labels(entry, _label_file(work.data, video))
    except InputError as error:
        return error, []


def _store(stem: Path, recording: Recording, facts: PoseFacts) -> None:
    """Later stages are keyed by the result, so a change of code or settings that gives the same pose costs no more."""
    arrays = {"npy": recording.pose, "seen.npy": recording.seen}
    for ending, array in arrays.items():
        write_array(Path(f"{stem}.{ending}"), array)
    checksums = [zlib.crc32(np.ascontiguousarray(array).data) for array in arrays.values()]
    write_json(Path(f"{stem}.json"), {"facts": facts, "checksums": checksums})
