"""Stage 2: cache the features of each pair that training will see, and its labels at the same rate."""

from functools import lru_cache, partial
from itertools import groupby

from ..config import Settings
from ..console import say
from ..data.declarations import Declarations
from ..io.files import write_array, write_stretches
from ..pose.columns import Inputs
from ..work.folder import WorkDir
from ..work.keys import prune
from ..work.parallel import parallel_map
from ..work.plan import cached_pair, describe, fit_to_data
from ..work.poses import current_catalogue, open_recording
from ..work.streams import Stream, locate_streams


def run(work: WorkDir) -> None:
    catalogue = current_catalogue(work)
    streams = locate_streams(work, catalogue)
    lacking = [stream for stream in streams if not stream.is_cached()]
    settings, inputs = fit_to_data(work.settings, catalogue)
    jobs = [list(group) for _, group in groupby(lacking, key=lambda stream: stream.entry.file)]
    write = partial(_write, work, settings, inputs, catalogue.declarations, catalogue.actions())
    list(parallel_map(write, jobs, settings, "features"))
    files = {path for stream in streams for path in stream.files()}
    prune(work.cache("features", "pose", "features"), [path.name for path in files])
    state = f"{sum(path.stat().st_size for path in files) / 1e9:.2f} GB" if lacking else "up to date"
    say(f"2. features: {sum(stream.frame_stride == 1 for stream in streams)} pairs, {state}")
    if lacking:
        say(f"Chosen for this data: {describe(settings, catalogue, inputs)}.")


def _write(
    work: WorkDir,
    settings: Settings,
    inputs: Inputs,
    declarations: Declarations,
    actions: list[str],
    streams: list[Stream],
) -> None:
    """Write what the streams of one video lack."""
    from ..pose.features import Features
    from ..pose.loading import load_slower
    from ..pose.motion import count_steps
    from ..training.targets import step_targets

    entry = streams[0].entry
    steps = count_steps(entry.pose.frames, entry.video.fps, settings.rate)

    @lru_cache(maxsize=1)
    def features(frame_stride: int) -> Features:
        if frame_stride == 1:
            return Features(open_recording(work, entry), inputs, settings)
        return Features(load_slower(work.data, entry, declarations, settings, frame_stride), inputs, settings, steps)

    for stream in streams:
        if not stream.features.exists():
            rows = features(stream.frame_stride).stretches(entry.positions(cached_pair(entry, stream.pair)))
            write_stretches(stream.features, (steps, len(inputs.stored)), "int16", rows)
        if stream.targets and not stream.targets.exists():
            write_array(stream.targets, step_targets(entry, stream.pair, actions, steps, settings.rate))
