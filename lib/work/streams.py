"""Stage 2's artifacts: the features of each pair, and its labels at the same rate."""

from dataclasses import dataclass
from pathlib import Path

from ..data.catalogue import Catalogue, Entry
from ..data.video import Pair, all_pairs
from .folder import WorkDir
from .keys import code_digest, digest

FEATURE_CODE = ("pose.features",)
TARGET_CODE = ("training.targets",)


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


def current_streams(work: WorkDir, catalogue: Catalogue) -> list[Stream]:
    """Stage 2's result, for training."""
    streams = locate_streams(work, catalogue)
    if not all(stream.is_cached() for stream in streams):
        raise work.stale("the features are", "features")
    return streams


def locate_streams(work: WorkDir, catalogue: Catalogue) -> list[Stream]:
    """Test videos have none: prediction computes features as it goes, about as fast as they could be read."""
    folder, actions = work.cache("features", "pose", "features"), catalogue.actions()
    streams = []
    for entry in catalogue.entries:
        key = digest(entry.key, work.settings.of("features"), code_digest(*FEATURE_CODE))
        scoring = entry.video.whitelist, entry.video.scored, entry.video.unwatched
        labels = digest(key, entry.bouts, scoring, actions, code_digest(*TARGET_CODE))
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
