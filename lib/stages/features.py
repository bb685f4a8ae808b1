"""Stage 2: cache the features of each pair that training will see, and its labels at the same rate."""

from functools import partial
from itertools import groupby

from ..console import say
from ..io.files import write_array, write_stretches
from ..work.folder import WorkDir
from ..work.keys import prune
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue, open_recording
from ..work.streams import Stream, locate_streams


def run(work: WorkDir) -> None:
    catalogue = current_catalogue(work)
    streams = locate_streams(work, catalogue)
    lacking = [stream for stream in streams if not stream.is_cached()]
    jobs = [list(group) for _, group in groupby(lacking, key=lambda stream: stream.entry.file)]
    list(parallel_map(partial(_write, work, catalogue.actions()), jobs, work.settings, "features"))
    files = [path for stream in streams for path in stream.files()]
    prune(work.cache("features", "pose", "features"), [path.name for path in files])
    state = f"{sum(path.stat().st_size for path in files) / 1e9:.2f} GB" if lacking else "up to date"
    say(f"2. features: {len(streams)} pairs, {state}")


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
            motion = motion or measure_motion(open_recording(work, entry), rate, work.settings.sightings)
            rows = stretches(motion, entry.positions(stream.pair), work.settings)
            write_stretches(stream.features, (steps, column_count(work.settings.sightings)), "int16", rows)
        if stream.targets and not stream.targets.exists():
            write_array(stream.targets, step_targets(entry, stream.pair, actions, steps, rate))
