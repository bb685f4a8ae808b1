"""Signs of poor tracking. Points are float [frames, animals, parts, 2] in any unit, NaN where missing.

Distances are measured in body sizes, so nothing here needs a scale, a frame rate or part names.
"""

from collections.abc import Collection
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from ..data.spans import runs
from ..data.tracks import Tracks, joined, presence, without_doubted
from ..errors import InputError

MIN_PRESENCE = 0.02  # a track in a smaller share of the frames is a stray, not an animal
MAX_SHARED = 0.05  # two tracks that share less of the shorter one's frames take turns
MAX_SWAP_GAP = 5  # frames
UNTRACKED_SWAP_SHARE = 0.01  # of frames: with more swaps, identities were never tracked
SIZE_SAMPLES = 2000
MIN_CONFIDENCE = 0.3  # an animal has a point this likely now and then, however poorly it is tracked
MAX_STRAY_SHARE, MAX_STRAY_RUN = 0.1, 5  # false detections come in few frames, and in short runs of them
STILL = 0.1  # a fixed point moves less than this share of the way that the animal does


def missing_share(xy: np.ndarray) -> float:
    return float(np.isnan(xy[..., 0]).mean())


def sampled(frames: np.ndarray) -> slice:
    """Enough of the frames for a median, from all through the recording."""
    return slice(None, None, max(len(frames) // SIZE_SAMPLES, 1))


def body_size(xy: np.ndarray) -> float:
    """The median diagonal of the box around an animal's points; NaN if none ever has two."""
    sample = xy[sampled(xy)]
    diagonals = _length(np.fmax.reduce(sample, axis=2) - np.fmin.reduce(sample, axis=2))
    return float(np.median(diagonals[diagonals > 0])) if (diagonals > 0).any() else float("nan")


def count_jumps(xy: np.ndarray, size: float) -> int:
    """How often a point moves more than a body size from one frame to the next."""
    return sum(int((_length(np.diff(xy[:, animal], axis=0)) > size).sum()) for animal in range(xy.shape[1]))


def swap_frames(xy: np.ndarray, size: float) -> list[int]:
    """Frames at which two animals each leap half a body or more, and land at least twice as near the other's place."""
    present = presence(xy)
    found: set[int] = set()
    for first, second in combinations(range(xy.shape[1]), 2):
        both = np.flatnonzero(present[:, first] & present[:, second])
        one, other = xy[both, first], xy[both, second]
        kept = np.minimum(_mean_distance(one[:-1], one[1:]), _mean_distance(other[:-1], other[1:]))
        leaps = np.flatnonzero((kept > size / 2) & (np.diff(both) <= MAX_SWAP_GAP))
        swapped = np.maximum(_mean_distance(one[leaps], other[leaps + 1]), _mean_distance(other[leaps], one[leaps + 1]))
        found.update(both[leaps[swapped < kept[leaps] / 2] + 1].tolist())
    return sorted(found)


def swap_remark(swaps: int, frames: int, fps: float | None = None) -> str | None:
    if not swaps:
        return None
    count = f"{swaps:,} swap{'s' * (swaps > 1)} in " + (f"{frames / fps:,.0f} s" if fps else f"{frames:,} frames")
    cause = "identities are not tracked" if swaps > max(UNTRACKED_SWAP_SHARE * frames, 2) else "identities seem to swap"
    return f"{cause} ({count}). Stage 1 mends the swaps that it can; check in the video which animal is which"


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.hypot(vectors[..., 0], vectors[..., 1])


def _mean_distance(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """[frames], over the parts that both have; NaN if they have none in common."""
    distances = _length(after - before)
    counts = (~np.isnan(distances)).sum(axis=1)
    return np.nansum(distances, axis=1) / np.where(counts, counts, np.nan)


def take_turns(first: np.ndarray, second: np.ndarray) -> bool:
    """Are two tracks (bool [frames]) hardly ever present together, as fragments of one animal are?"""
    return bool((first & second).sum() < MAX_SHARED * min(first.sum(), second.sum()))


def fragmentation(tracks: Tracks, false: Collection[int]) -> str | None:
    """Why the tracks, less the `false` ones, cannot be one for each animal, if they cannot."""
    present = presence(tracks.xy)
    cause = _fragment_sign(present & ~np.isin(range(len(tracks.animals)), list(false)), tracks.animals)
    # In the numbers that the user sees in the tracker, if those show it too.
    return cause and f"its tracks are broken into fragments: {_fragment_sign(present, tracks.animals) or cause}"


def _fragment_sign(present: np.ndarray, names: list[str]) -> str | None:
    used = np.flatnonzero(present.any(axis=0))
    most = present.sum(axis=1).max()
    if len(used) > most:
        return f"there are {len(used)} tracks, and at most {most} in one frame"
    frames = present.sum(axis=0)
    if strays := [track for track in used if frames[track] < MIN_PRESENCE * frames.max()]:
        return f"{names[strays[0]]!r} is in only {frames[strays[0]]} of {len(present)} frames"
    for first, second in combinations(used, 2):
        if take_turns(present[:, first], present[:, second]):
            return f"{names[first]!r} and {names[second]!r} are hardly ever in one frame"
    return None


def with_namesakes_joined(tracks: Tracks, path: Path) -> Tracks:
    """Tracks of one name are one animal, as after projects were merged, unless they are seen apart."""
    names = list(dict.fromkeys(tracks.animals))
    groups = [[track for track, own in enumerate(tracks.animals) if own == name] for name in names]
    sample = tracks.xy[sampled(tracks.xy)]
    for name, group in zip(names, groups):
        for first, second in combinations(group, 2):
            if (_mean_distance(sample[:, first], sample[:, second]) > body_size(sample) / 2).mean() > MAX_SHARED:
                cause = f"has two tracks called {name!r}, which are in different places at the same time"
                raise InputError(path, cause, "Give each animal's track its own name in the tracker.")
    remarks = [
        f"{len(group)} tracks are called {name!r}; as copies or pieces of one animal's, they are joined"
        for name, group in zip(names, groups)
        if len(group) > 1
    ]
    return replace(joined(tracks, groups, names), remarks=(*tracks.remarks, *remarks))


def false_tracks(tracks: Tracks, min_likelihood: float) -> dict[int, str]:
    """The tracks that are no animal, each with the reason. At least one track is left."""
    present = presence(tracks.xy)
    confident = present
    if tracks.likelihood is not None:
        doubted = tracks.likelihood < max(min_likelihood, MIN_CONFIDENCE)
        confident = (~np.isnan(tracks.xy[..., 0]) & ~doubted).any(axis=2)
    frames, confident_frames = present.sum(axis=0), confident.sum(axis=0)
    sample = tracks.xy[sampled(tracks.xy)]
    size = body_size(sample)
    best, *others = np.argsort(-confident_frames, kind="stable").tolist()
    seen = confident if confident_frames[best] else present
    animals, reasons = [best], {}
    for track in others:
        original = next((other for other in animals if _repeats(sample[:, track], sample[:, other], size)), None)
        is_brief = np.diff(runs(seen[:, track])).max(initial=0) <= MAX_STRAY_RUN
        if not frames[track]:
            reasons[track] = "holds no point"
        elif original is not None:
            reasons[track] = f"repeats the points of {tracks.animals[original]!r}"
        elif not seen[:, track].any():
            reasons[track] = f"is a stray, wholly uncertain in its {frames[track]:,} of {len(present):,} frames"
        elif is_brief and seen[:, track].sum() < MAX_STRAY_SHARE * seen[:, best].sum():
            reasons[track] = f"is a stray, seen in {seen[:, track].sum():,} scattered frames of {len(present):,}"
        else:
            animals.append(track)
    return dict(sorted(reasons.items()))


def _repeats(track: np.ndarray, other: np.ndarray, size: float) -> bool:
    """Does a track [frames, parts, 2] lie on the other one nearly whenever it is present?"""
    on_other = _mean_distance(track, other) <= np.nan_to_num(size) / 20
    return bool(on_other.sum() > 0.9 * presence(track[:, None]).sum())


def fixed_parts(tracks: Tracks) -> list[int]:
    """The parts that stand still while their animal moves about, such as a mark on the arena.

    A head-fixed mouse has still parts too, but its other parts stay near them and go nowhere. A tracker may leave a
    hidden part on one spot, so only confident points count.
    """
    xy = without_doubted(tracks.at(sampled(tracks.xy)), MIN_CONFIDENCE).xy
    votes = [found for animal in xy.swapaxes(0, 1) if (found := _fixed_parts(animal)) is not None]
    return np.flatnonzero(np.all(votes, axis=0)).tolist() if votes else []


def _fixed_parts(xy: np.ndarray) -> np.ndarray | None:
    """Bool [parts] from one animal's [frames, parts, 2], or None if it does not move enough to tell."""
    if xy.shape[1] < 3:
        return None
    later = np.concatenate([np.roll(xy, len(xy) // share, axis=0) for share in (2, 3, 7)])
    moves = _length(later - np.tile(xy, (3, 1, 1)))  # [pairs of frames, parts]
    # The third largest move of a pair, so that a wild point or two does not pass for the animal's.
    travel = np.sort(np.nan_to_num(moves), axis=1)[:, -min(3, xy.shape[1] - 1)]
    if not travel.any():
        return None
    furthest = travel >= np.quantile(travel[travel > 0], 0.9)
    way = np.median(travel[furthest])
    stays, follows = (moves[furthest] < STILL * way).sum(axis=0), (moves[furthest] >= STILL * way).sum(axis=0)
    still = stays > furthest.sum() / 2
    body = xy[:, follows > stays]
    size = body_size(body[:, None]) if body.shape[1] > 1 else np.nan
    if way > size:
        return still
    if not still.any() or body.shape[1] < 3:
        return None
    # The animal hardly travels, but a still point may lie far from every part that moves.
    gaps = np.fmin.reduce(_length(xy[:, still, None] - body[:, None]), axis=2)
    still[still] = (gaps > size).sum(axis=0) > (gaps <= size).sum(axis=0)
    return still if still.any() else None
