"""The windows in which two animals are close and well tracked, and a sample of them that is of bounded size."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from ..console import say, warn
from ..data.catalogue import Catalogue, Entry
from ..data.recording import Recording
from ..data.spans import as_mask, runs
from ..data.video import Pair
from ..errors import InputError, command_line
from ..training.splits import assign_folds
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue, open_recording, read_videos
from .features import COLUMNS, EPISODE, FPS, WINDOW, BodyPoints, clean_body, gaps, pair_features, stretched_length_cm
from .recipes import Recipe

MAX_INVALID = 0.25  # of a window's frames
ONE_ANIMAL = 0.15  # body lengths: two skeletons whose like points are this near, on average, lie on one animal
STRETCH_STEPS = 10_000  # inputs are computed this many steps at a time, to bound their memory
HOLD_OUT = 5  # one recording in this many is left out of fitting
NOT_SCORED, NO_ACTION = -1, 0


@dataclass(frozen=True)
class Encounter:
    """Frames are at 30 fps, whatever the video's rate, and count from the start of the analysis window."""

    pair: Pair
    a: BodyPoints
    b: BodyPoints
    close: np.ndarray  # bool [frames]
    valid: np.ndarray  # bool [frames]
    steps: np.ndarray  # float32 [steps, inputs]: the means over each step's frames, from A's view
    step_frames: int
    analysed: range  # the video's own frames
    fps: float  # the video's

    @property
    def seen(self) -> np.ndarray:
        """[frames]: the share of both animals' points that the tracker saw."""
        return (self.a.seen + self.b.seen) / 2

    def windows(self) -> np.ndarray:
        """The first frames of the windows that tile each run of close frames."""
        tiles = [np.arange(start, stop - WINDOW + 1, WINDOW) for start, stop in runs(self.close)]
        return np.concatenate([np.zeros(0, int), *tiles])

    def well_tracked(self, starts: np.ndarray) -> np.ndarray:
        invalid = np.concatenate([[0], np.cumsum(~self.valid)])
        return invalid[starts + WINDOW] - invalid[starts] <= MAX_INVALID * WINDOW

    def clips(self, starts: np.ndarray, steps: int) -> np.ndarray:
        """[windows, steps, inputs] around each window's centre. The recording's first and last steps repeat."""
        centres = (starts + WINDOW // 2 + self.step_frames // 2) // self.step_frames
        return self.steps.take(centres[:, None] + np.arange(steps) - steps // 2, axis=0, mode="clip")

    def features(self, starts: np.ndarray) -> np.ndarray:
        """[windows, 24, 32]: the published features of each window, in their own units."""
        frames = (starts[:, None] + np.arange(WINDOW + 1)).ravel()  # one more, for the last frame's speed
        a, b = (body.points.take(frames, axis=0, mode="clip") for body in (self.a, self.b))
        return pair_features(a, b).reshape(len(starts), WINDOW + 1, COLUMNS)[:, :WINDOW]

    def video_frames(self, starts: np.ndarray) -> np.ndarray:
        """[windows, 24]: the video's frame at each frame of these windows."""
        return _video_frames(starts[:, None] + np.arange(WINDOW), self.analysed, self.fps)

    def at_video_rate(self, values: np.ndarray) -> np.ndarray:
        """From [..., frames] to [..., the video's analysed frames]."""
        return values.take(((np.arange(len(self.analysed)) + 0.5) * FPS / self.fps).astype(int), axis=-1, mode="clip")


def _video_frames(frames: np.ndarray, analysed: range, fps: float) -> np.ndarray:
    return analysed.start + ((frames + 0.5) * fps / FPS).astype(int).clip(max=len(analysed) - 1)


def encounters(
    recording: Recording, window: tuple[int, int], tracked_spans: Callable[[Pair], np.ndarray], recipe: Recipe
) -> Iterator[Encounter]:
    """One for each two animals. `window` holds the video's frames to analyse, and the spans those with both there."""
    recording = replace(recording, pose=recording.pose[slice(*window)], seen=recording.seen[slice(*window)])
    unit_cm = stretched_length_cm(recording)
    bodies = [clean_body(recording, i, unit_cm, recipe.max_lost_s) for i in range(len(recording.animals))]
    analysed = range(*window)
    frames = _video_frames(np.arange(len(bodies[0].valid)), analysed, recording.fps)
    for (first, a), (second, b) in combinations(zip(recording.animals, bodies), 2):
        pair = first, second
        close = gaps(a.points, b.points)[:, 0] <= recording.body_length_cm / unit_cm
        doubled = np.abs(a.points - b.points).mean(axis=1) < ONE_ANIMAL
        valid = as_mask(tracked_spans(pair), analysed.stop)[frames] & a.valid & b.valid & ~doubled
        yield Encounter(pair, a, b, close, valid, _steps(a, b, recipe), recipe.step_frames, analysed, recording.fps)


def open_encounters(work: WorkDir, entry: Entry, recipe: Recipe) -> Iterator[Encounter]:
    return encounters(open_recording(work, entry), entry.window(), entry.tracked_spans, recipe)


def _steps(a: BodyPoints, b: BodyPoints, recipe: Recipe) -> np.ndarray:
    stretch = STRETCH_STEPS * recipe.step_frames
    parts = []
    for start in range(0, len(a.valid), stretch):
        margin = min(start, EPISODE)  # the inputs of a frame depend on those around it
        frames = slice(start - margin, start + stretch + EPISODE)
        columns = recipe.columns(a.during(frames), b.during(frames))
        values = np.column_stack([columns[name] for name in recipe.inputs])[margin:][:stretch]
        values[np.isinf(values)] = np.nan
        values = np.pad(values, ((0, -len(values) % recipe.step_frames), (0, 0)), mode="edge")
        parts.append(values.reshape(-1, recipe.step_frames, values.shape[1]).mean(axis=1))
    return np.concatenate(parts)


class ScoredActions:
    """Human labels from each animal's view, to measure the classes against. Fitting never uses them.

    There is a number for "no action", for each action, and for being the target of each directed one.
    """

    def __init__(self, catalogue: Catalogue) -> None:
        self.undirected = catalogue.declarations.undirected
        bouts = {(b.action, b.agent == b.target) for entry in catalogue.labelled for b in entry.scored_bouts()}
        received = {self._as_target(action) for action, alone in bouts if not alone}
        self.names = ["no action", *sorted({action for action, _ in bouts} | received)]

    def _as_target(self, action: str) -> str:
        return action if action in self.undirected else f"{action} (target)"

    def by_frame(self, entry: Entry, pair: Pair) -> np.ndarray:
        """int16 [2, the video's frames]. What an animal does to its partner counts before what it undergoes, and that
        before what it does alone."""
        labels = np.full((2, entry.pose.frames), NOT_SCORED, np.int16)
        is_listed = {pair, pair[::-1]} & entry.scored_actions().keys()
        if entry.bouts is None or entry.video.is_model_labelled or not is_listed:
            return labels
        for start, stop in entry.scored_spans():
            labels[:, start:stop] = NO_ACTION
        bouts = entry.scored_bouts()
        for view, (own, other) in zip(labels, (pair, pair[::-1])):
            for who, name in (((own, own), str), ((other, own), self._as_target), ((own, other), str)):
                for bout in bouts:
                    if bout[:2] == who:
                        view[bout.start : bout.stop] = self.names.index(name(bout.action))
        return labels


class WindowSample(NamedTuple):
    """Each array has a row for each window."""

    draw_order: np.ndarray  # a random number: where there are too many windows, those with the lowest are drawn
    video: np.ndarray  # its id
    pair: np.ndarray  # [windows, 2]: the mouse numbers of A and B
    frames: np.ndarray  # [windows, 2]: the start and exclusive stop, in the video's frames
    seen: np.ndarray  # the share of points that the tracker saw
    clips: np.ndarray  # [windows, span, inputs]
    features: np.ndarray  # [windows, 24, 32]
    actions: np.ndarray  # [windows, 2]: each view's most frequent human label, only ever used to measure


@dataclass(frozen=True)
class SampleSplit:
    fitted: WindowSample | None
    left_out: WindowSample | None  # of the recordings that are not fitted on
    counts: dict[str, Counter[str]]  # for each of the two, what became of its frames and windows

    @property
    def measured(self) -> WindowSample:
        """The windows on which the classes are measured."""
        sample = self.left_out or self.fitted
        assert sample
        return sample

    @property
    def measured_on(self) -> str:
        if not self.fitted:  # none is recognised, but an edited copy of a fitted one would not be
            return "all these recordings"
        return "recordings left out of fitting" if self.left_out else "the fitted recordings"


def videos_with_pairs(work: WorkDir) -> Catalogue:
    """Every video with at least two animals, labelled or not, once."""
    current_catalogue(work)
    catalogue, _ = read_videos(work, unlabelled=True)
    for kind, video, detail in catalogue.notes:
        if kind.startswith("broken"):
            warn(f"{video} is left out: {detail}")
    by_id: dict[int, Entry] = {}
    for entry in catalogue.entries:
        if by_id.setdefault(entry.video.id, entry).pose.fingerprint != entry.pose.fingerprint:
            cause = f"video {entry.video.id} is also in train.csv, with other tracking"
            raise InputError(work.data / "test.csv", cause, "Give each recording its own video_id.")
    entries = [entry for entry in by_id.values() if len(entry.pose.animals) > 1]
    if not entries:
        raise InputError(work.data, "has no video with two animals", "Discovery is of social behaviour: add some.")
    if alone := len(by_id) - len(entries):
        say(f"{alone} videos of a single animal are left out")
    return replace(catalogue, entries=entries)


def _training_videos(entries: list[Entry]) -> list[Entry]:
    """Or the test videos, if there are no others."""
    return [entry for entry in entries if entry.video.split == "train"] or entries


def fingerprints_to_fit(entries: list[Entry]) -> set[str]:
    """Most of the training videos. Labels play no part in the choice."""
    candidates = _training_videos(entries)
    fold_of = assign_folds([replace(entry, bouts=None) for entry in candidates], HOLD_OUT)
    kept = [entry for entry in candidates if fold_of[entry.video.id] != 0] or candidates
    return {entry.pose.fingerprint for entry in kept}


def sample_windows(work: WorkDir, catalogue: Catalogue, fingerprints: set[str], recipe: Recipe) -> SampleSplit:
    """`fingerprints` are those of the recordings to fit on."""
    sample_video = partial(_sample_video, work, ScoredActions(catalogue), recipe)
    own = [entry for entry in catalogue.entries if entry.pose.is_among(fingerprints)]
    others = [entry for entry in catalogue.entries if not entry.pose.is_among(fingerprints)]
    samples, counts = {}, {}
    for name, entries in {"fitted": _training_videos(own), "left_out": others}.items():
        counts[name] = Counter(recordings=len(entries))
        pairs = chain.from_iterable(parallel_map(sample_video, entries, work.settings, "clips"))
        samples[name] = sample = pooled(_counted(pairs, counts[name]), recipe.max_windows)
        counts[name]["windows_used"] = len(sample.video) if sample else 0
    if not any(samples.values()):
        cause = "its animals are never close and well tracked for 0.8 s"
        raise InputError(work.data, cause, f"Check the tracking with: {command_line('check', work.data)}")
    return SampleSplit(samples["fitted"], samples["left_out"], counts)


def _counted(pairs: Iterable[tuple[WindowSample, Counter[str]]], counts: Counter[str]) -> Iterator[WindowSample]:
    for sample, own_counts in pairs:
        counts.update(own_counts)
        yield sample


def _sample_video(
    work: WorkDir, scored: ScoredActions, recipe: Recipe, entry: Entry
) -> list[tuple[WindowSample, Counter[str]]]:
    return [_sample_pair(encounter, entry, scored, recipe) for encounter in open_encounters(work, entry, recipe)]


def _sample_pair(
    encounter: Encounter, entry: Entry, scored: ScoredActions, recipe: Recipe
) -> tuple[WindowSample, Counter[str]]:
    """The well-tracked windows, up to the recipe's limit, and a count of what became of the frames and windows."""
    tiles = encounter.windows()
    starts = tiles[encounter.well_tracked(tiles)]
    counts = Counter(
        frames=len(encounter.close),
        frames_not_close=int((~encounter.close).sum()),
        frames_in_short_runs=int(encounter.close.sum()) - WINDOW * len(tiles),
        windows=len(tiles),
        windows_badly_tracked=len(tiles) - len(starts),
    )
    draw_order = np.random.default_rng([entry.video.id % 2**64, *encounter.pair]).random(len(starts))
    kept = np.argsort(draw_order)[: recipe.max_windows]
    draw_order, starts = draw_order[kept], starts[kept]
    frames = encounter.video_frames(starts)
    sample = WindowSample(
        draw_order=draw_order,
        video=np.full(len(starts), entry.video.id),
        pair=np.tile(encounter.pair, (len(starts), 1)),
        frames=frames[:, [0, -1]] + [0, 1],
        seen=encounter.seen[starts[:, None] + np.arange(WINDOW)].mean(axis=1),
        clips=encounter.clips(starts, recipe.span),
        features=encounter.features(starts),
        actions=_most_frequent(scored.by_frame(entry, encounter.pair)[:, frames]).T,
    )
    return sample, counts


def _most_frequent(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    votes = (values[..., None] == values[..., None, :]).sum(axis=-1)
    return np.take_along_axis(values, votes.argmax(axis=-1)[..., None], axis=-1)[..., 0]


def pooled(samples: Iterable[WindowSample], limit: int) -> WindowSample | None:
    """The `limit` windows that are drawn first, in that order; None if there are no windows."""
    held: list[WindowSample] = []
    for sample in samples:
        held += [sample] if len(sample.video) else []
        if sum(len(part.video) for part in held) > 1.5 * limit:
            held = [_first_drawn(held, limit)]
    return _first_drawn(held, limit) if held else None


def _first_drawn(samples: list[WindowSample], limit: int) -> WindowSample:
    kept = np.argsort(np.concatenate([sample.draw_order for sample in samples]), kind="stable")[:limit]
    return WindowSample(*(np.concatenate(parts)[kept] for parts in zip(*samples)))
