"""Stage 1: unify and clean each video's pose, and read its labels."""

from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from ..catalogue import Catalogue, Entry, PoseFacts
from ..console import say
from ..errors import InputError
from ..io.declarations import Declarations
from ..io.files import map_array, read_json, write_array, write_json
from ..parallel import parallel_map
from ..pose.recording import NODES, Recording
from ..video import Video
from ..workdir import WorkDir, code_digest, digest, file_state, prune

POSE_CODE = (
    *(f"pose/{name}.py" for name in ("cleaning", "names", "plane", "prepare", "recording", "skeleton")),
    *("io/tracking.py", "io/tracks.py", "stages/loading.py"),
)
LABEL_CODE = (
    *("catalogue.py", "video.py", "io/dataset.py", "io/declarations.py", "io/tables.py"),
    *("stages/labelling.py", "stages/preprocess.py"),
)
EXAMPLES = 5


def run(work: WorkDir) -> Catalogue:
    if catalogue := _stored(work):
        say(f"1. pose: {len(catalogue.entries)} videos, up to date")
        return catalogue
    catalogue, inputs = read_videos(work, unlabelled=work.settings.pretrain_epochs > 0)
    write_json(work.root / "catalogue.json", {"key": _key(work), "inputs": inputs, **vars(catalogue)})
    hours = sum(entry.pose.frames / entry.video.fps for entry in catalogue.entries) / 3600
    say(f"1. pose: {len(catalogue.entries)} videos ({len(catalogue.labelled)} labelled), {hours:.1f} h")
    _summarise(catalogue.notes, work.root / "catalogue.json")
    return catalogue


def current(work: WorkDir) -> Catalogue:
    """Stage 1's result, for the later stages."""
    if catalogue := _stored(work):
        return catalogue
    raise work.stale("the cleaned pose is", "01_preprocess.py")


def open_recording(work: WorkDir, entry: Entry) -> Recording:
    folder, facts = work.cache("pose", "pose"), entry.pose
    pose, seen = map_array(folder / f"{entry.file}.npy"), map_array(folder / f"{entry.file}.seen.npy")
    return Recording(pose, seen, np.isin(NODES, facts.virtual), entry.video.fps, facts.animals, facts.body_length_cm)


def read_videos(work: WorkDir, unlabelled: bool) -> tuple[Catalogue, dict[str, list[int] | None]]:
    """Prepare whatever is not cached yet; training videos without labels only if asked. Also the inputs' states."""
    from ..io.dataset import read_dataset, table_paths, tracking_path
    from .labelling import label_path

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


def _key(work: WorkDir) -> str:
    settings = work.settings
    return digest(
        str(work.data), settings.of("pose"), settings.pretrain_epochs > 0, code_digest(*POSE_CODE, *LABEL_CODE)
    )


def _stored(work: WorkDir) -> Catalogue | None:
    path = work.root / "catalogue.json"
    stored = read_json(path) if path.exists() else {}
    if stored.get("key") != _key(work) or any(file_state(name) != state for name, state in stored["inputs"].items()):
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
    from .labelling import with_labels
    from .loading import UnknownPartError, load_recording

    video, tracking_state, labels = job
    naming = declarations.body_parts, declarations.ignored_body_parts, declarations.min_likelihood
    reading = video.fps, video.px_per_cm, video.window, video.part_sources, naming
    recipe = digest(reading, work.settings.of("pose"), code_digest(*POSE_CODE))
    stem = work.cache("pose", "pose") / f"{video.split}_{video.id}.{digest(recipe, tracking_state)}"
    if _is_cached(stem):
        facts = PoseFacts(**read_json(Path(f"{stem}.json")))
    else:
        try:
            recording, facts = load_recording(work.data, video, declarations, work.settings)
        except InputError as error:
            if isinstance(error, UnknownPartError) and video.split == "train":
                raise
            return error, []
        write_array(Path(f"{stem}.npy"), recording.pose)
        write_array(Path(f"{stem}.seen.npy"), recording.seen)
        write_json(Path(f"{stem}.json"), facts)
    try:
        return with_labels(Entry(video, facts, stem.name, digest(recipe, facts)), labels)
    except InputError as error:
        return error, []


def _summarise(notes: list[list[str]], whole_list: Path) -> None:
    kinds = defaultdict(list)
    for kind, video, detail in notes:
        kinds[kind].append(f"{video} ({detail})" if detail else video)
    say(f"Set aside (the whole list is under notes in {whole_list}):" if notes else "Nothing was set aside.")
    for kind, videos in kinds.items():
        more = f", and {len(videos) - EXAMPLES} more" if len(videos) > EXAMPLES else ""
        say(f"  {len(videos)} x {kind}: {', '.join(videos[:EXAMPLES])}{more}")
