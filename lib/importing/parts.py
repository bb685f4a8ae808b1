"""Give body parts our names, and drop the points that the tracker doubted."""

from dataclasses import replace

import numpy as np

from ..io.declarations import Declarations
from ..io.tracks import Tracks
from ..pose.names import PARTS, canonical_part, match_parts

# Above the 0.01 that DeepLabCut gives the points it fills in, and below the 0.1 under which it stitches none.
DEFAULT_MIN_LIKELIHOOD = 0.05


def without_doubted(tracks: Tracks, min_likelihood: float) -> Tracks:
    if tracks.likelihood is None:
        return tracks
    doubted = tracks.likelihood < np.float32(min_likelihood)
    return replace(tracks, xy=np.where(doubted[..., None], np.float32(np.nan), tracks.xy))


def without_ignored(tracks: Tracks, declarations: Declarations) -> Tracks:
    """Drop the ignored parts that would otherwise be taken for ours. Other ignored parts do no harm, and stay."""
    ignored = {name.casefold() for name in declarations.ignored_body_parts}
    kept = [i for i, name in enumerate(tracks.parts) if not (name.casefold() in ignored and canonical_part(name, {}))]
    if len(kept) == len(tracks.parts):
        return tracks
    likelihood = None if tracks.likelihood is None else tracks.likelihood[:, :, kept]
    return Tracks(tracks.xy[:, :, kept], tracks.animals, [tracks.parts[index] for index in kept], likelihood)


def our_names(parts: list[str], declarations: Declarations) -> list[str]:
    """Our name for each part that we use, and the file's for the rest."""
    ours = {index: part for part, index in match_parts(parts, declarations.body_parts).items()}
    return [ours.get(index, f"{name} (unused)" if name in PARTS else name) for index, name in enumerate(parts)]
