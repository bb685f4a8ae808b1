"""Stage 2: cache the features of each pair that training will see, and its labels at the same rate."""

from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path

from ..catalogue import Catalogue, Entry
from ..console import say
from ..io.files import write_array, write_stretches
from ..parallel import parallel_map
from ..video import Pair, all_pairs
from ..workdir import WorkDir, code_digest, digest, prune
from . import preprocess

FEATURE_CODE = ("pose/columns.py", "pose/motion.py", "pose/features.py", "pose/sightings.py")
TARGET_CODE = ("catalogue.py", "video.py", "training/targets.py")


@dataclass(frozen=True)
class Stream:
    """One pair in one video, as cached: features [steps, columns] and, if scored, targets [steps, actions]."""

    entry: Entry
    pair: Pair
    features: Path
    targets: Path | None

    def files(self) -> list[Path]:
        return [self.features, self.targets] if self.targets else [self.features]

    def is_cached(self) -> bool:
        return all(path.exists() for path in self.files())


def run(work: WorkDir) -> None:
    catalogue = preprocess.current(work)
    streams = _streams(work, catalogue)
    lacking = [stream for stream in streams if not stream.is_cached()]
    jobs = [list(group) for _, group in groupby(lacking, key=lambda stream: stream.entry.file)]
    list(parallel_map(partial(_write, work, catalogue.actions()), jobs, work.settings, "features"))
    files = [path for stream in streams for path in stream.files()]
    prune(work.cache("features", "pose", "features"), [path.name for path in files])
    state = f"{sum(path.stat().st_size for path in files) / 1e9:.2f} GB" if lacking else "up to date"
    say(f"2. features: {len(streams)} pairs, {state}")


def current(work: WorkDir, catalogue: Catalogue) -> list[Stream]:
    """Stage 2's result, for training."""
    streams = _streams(work, catalogue)
    if not all(stream.is_cached() for stream in streams):
        raise work.stale("the features are", "02_features.py")
    return streams


def _streams(work: WorkDir, catalogue: Catalogue) -> list[Stream]:
    """Test videos have none: prediction computes features as it goes, about as fast as they could be read."""
    folder, actions = work.cache("features", "pose", "features"), catalogue.actions()
    streams = []
    for entry in catalogue.entries:
        key = digest(entry.key, work.settings.of("features"), code_digest(*FEATURE_CODE))
        labels = digest(key, entry.bouts, entry.video.whitelist, entry.video.scored, actions, code_digest(*TARGET_CODE))
        if entry.bouts is not None:
            pairs = list(entry.scored_actions())
        else:  # only pretraining uses these, and it swaps roles itself
            wanted = entry.video.split == "train" and work.settings.pretrain_epochs > 0
            pairs = [pair for pair in all_pairs(entry.pose.animals) if wanted and pair[0] <= pair[1]]
        for pair in pairs:
            name = f"{entry.video.id}_{pair[0]}_{pair[1]}"
            targets = None if entry.bouts is None else folder / f"{name}_targets.{labels}.npy"
            streams.append(Stream(entry, pair, folder / f"{name}.{key}.npy", targets))
    return streams


def _write(work: WorkDir, actions: list[str], streams: list[Stream]) -> None:
    """Write what the streams of one video lack."""
    from ..pose.columns import column_count
    from ..pose.features import stretches
    from ..pose.motion import count_steps, measure_motion
    from ..training.targets import step_targets

    entry, rate = streams[0].entry, work.settings.rate
    steps, motion = count_steps(entry.pose.frames, entry.video.fps, rate), None
    for stream in streams:
        if not stream.features.exists():
            motion = motion or measure_motion(preprocess.open_recording(work, entry), rate, work.settings.sightings)
            rows = stretches(motion, entry.positions(stream.pair), work.settings)
            write_stretches(stream.features, (steps, column_count(work.settings.sightings)), "int16", rows)
        if stream.targets and not stream.targets.exists():
            write_array(stream.targets, step_targets(entry, stream.pair, actions, steps, rate))
