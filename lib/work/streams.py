"""Stage 2's artifacts: the features of each pair, and its labels at the same rate."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

from ..data.catalogue import Catalogue, Entry
from ..data.video import Pair, all_pairs
from .folder import WorkDir
from .keys import code_digest, digest
from .plan import cached_pair, fit_to_data, has_room_twice

FEATURE_CODE = ("stages.features._write",)
TARGET_CODE = ("training.targets",)
SLOW_CAMERAS_FPS = (15, 10)


@dataclass(frozen=True)
class Stream:
    """One pair in one video, as cached: features [steps, columns] and, if scored, targets [steps, actions]."""

    entry: Entry
    pair: Pair
    features: Path
    targets: Path | None
    frame_stride: int = 1  # more in a copy of the video as a slower camera would have recorded it

    @property
    def is_swapped(self) -> bool:
        """Whether the cached features have the roles the other way round."""
        return cached_pair(self.entry, self.pair)[0] != self.pair[0]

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
    settings, inputs = fit_to_data(work.settings, catalogue)
    recipe = digest(settings.of("features"), inputs.to_json(), code_digest(*FEATURE_CODE, without=TARGET_CODE))
    with_slow_copies = settings.slow_camera_share > 0 and has_room_twice(catalogue, settings, inputs)
    streams = []
    for entry in catalogue.entries:
        video = entry.video
        key = digest(entry.key, video.landmarks, recipe)
        labels = digest(key, entry.bouts, video.whitelist, video.scored, video.unwatched, actions)
        labels = digest(labels, code_digest(*TARGET_CODE))
        strides = {1}
        if entry.bouts is not None:
            pairs = list(entry.scored_actions())
            slow_fps = SLOW_CAMERAS_FPS[video.id % len(SLOW_CAMERAS_FPS)]
            strides.add(max(round(video.fps / slow_fps), 1) if with_slow_copies else 1)
        else:  # only pretraining uses these, and it swaps roles itself
            wanted = video.split == "train" and settings.pretrain_epochs > 0
            pairs = [pair for pair in all_pairs(entry.pose.animals) if wanted and pair[0] <= pair[1]]
        for stride, pair in product(sorted(strides), pairs):
            name = "_".join(map(str, (video.id, *cached_pair(entry, pair), "every", stride)))
            targets = None if entry.bouts is None else folder / f"{video.id}_{pair[0]}_{pair[1]}_targets.{labels}.npy"
            streams.append(Stream(entry, pair, folder / f"{name}.{key}.npy", targets, stride))
    return streams
