"""A random sample of windows, of bounded size however many recordings it is drawn from."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..data.catalogue import Entry
from .encounters import Encounter
from .recipe import WINDOW, Recipe
from .scored import ScoredActions


class Sample(NamedTuple):
    """Each array has a row a window."""

    random_key: np.ndarray  # a random number; the lowest are kept
    video: np.ndarray  # its id
    pair: np.ndarray  # [windows, 2]: the mouse numbers of A and B
    frames: np.ndarray  # [windows, 2]: the start and exclusive stop, in the video's frames
    seen: np.ndarray  # the share of points that the tracker saw
    clips: np.ndarray  # [windows, span, inputs]
    features: np.ndarray  # [windows, 24, 32]
    actions: np.ndarray  # [windows, 2]: each view's most frequent human label, only ever used to measure


def sample_encounter(
    encounter: Encounter, entry: Entry, scored: ScoredActions, recipe: Recipe
) -> tuple[Sample, Counter[str]]:
    """The well-tracked windows, up to the recipe's limit, and a count of what became of the frames and windows."""
    tiles = encounter.windows()
    starts = tiles[encounter.well_tracked(tiles)]
    counts = Counter(
        {
            "frames": len(encounter.close),
            "frames_not_close": int((~encounter.close).sum()),
            "frames_in_short_runs": int(encounter.close.sum()) - WINDOW * len(tiles),
            "windows": len(tiles),
            "windows_badly_tracked": len(tiles) - len(starts),
        }
    )
    random_key = np.random.default_rng([entry.video.id % 2**64, *encounter.pair]).random(len(starts))
    kept = np.argsort(random_key)[: recipe.max_windows]
    random_key, starts = random_key[kept], starts[kept]
    frames = encounter.video_frames(starts)
    sample = Sample(
        random_key=random_key,
        video=np.full(len(starts), entry.video.id),
        pair=np.tile(encounter.pair, (len(starts), 1)),
        frames=frames[:, [0, -1]] + [0, 1],
        seen=(encounter.a.seen + encounter.b.seen)[starts[:, None] + np.arange(WINDOW)].mean(axis=1) / 2,
        clips=encounter.clips(starts, recipe.span),
        features=encounter.features(starts),
        actions=_most_frequent(scored.by_frame(entry, encounter.pair)[:, frames]).T,
    )
    return sample, counts


def _most_frequent(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    votes = (values[..., None] == values[..., None, :]).sum(axis=-1)
    return np.take_along_axis(values, votes.argmax(axis=-1)[..., None], axis=-1)[..., 0]


def pooled(samples: Iterable[Sample], limit: int) -> Sample | None:
    """The `limit` windows with the lowest lots, in the order of those; None if there are no windows."""
    held: list[Sample] = []
    for sample in samples:
        held += [sample] if len(sample.random_key) else []
        if sum(len(part.random_key) for part in held) > 1.5 * limit:
            held = [_lowest(held, limit)]
    return _lowest(held, limit) if held else None


def _lowest(samples: list[Sample], limit: int) -> Sample:
    kept = np.argsort(np.concatenate([sample.random_key for sample in samples]), kind="stable")[:limit]
    return Sample(*(np.concatenate(parts)[kept] for parts in zip(*samples)))
