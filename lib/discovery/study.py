"""`discover`: choose the recordings and windows to fit on, fit, and measure the fit on the other recordings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ..console import say
from ..data.catalogue import Catalogue, Entry
from ..errors import InputError
from ..training.splits import assign_folds
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from ..work.poses import open_recording
from .clustering import CLIPS_A_CLUSTER
from .encounters import encounters
from .fitting import Fitted, NoReliableClusterError, fit_discovery
from .measures import baselines, measure, seed_agreement
from .model_file import SavedDiscovery
from .recipe import Recipe
from .sample import Sample, pooled, sample_encounter
from .scored import ScoredActions

HOLD_OUT = 5  # one recording in this many is left out of fitting
MIN_WINDOWS = CLIPS_A_CLUSTER  # two clips each, so two clusters


@dataclass(frozen=True)
class Windows:
    recipe: Recipe
    tracks: set[str]  # of the recordings for fitting
    fitted: Sample | None
    left_out: Sample | None
    counts: dict[str, Counter[str]]  # for each of those two

    @property
    def watched(self) -> Sample:
        """The windows on which the classes are measured."""
        sample = self.left_out or self.fitted
        assert sample
        return sample

    @property
    def measured_on(self) -> str:
        return "recordings left out of fitting" if self.left_out else "the fitted recordings"


def fitting_tracks(entries: list[Entry]) -> set[str]:
    """Most of the training videos, or of the test videos if there are no others. Labels play no part in the choice."""
    candidates = [entry for entry in entries if entry.video.split == "train"] or entries
    fold_of = assign_folds([replace(entry, bouts=None) for entry in candidates], HOLD_OUT)
    kept = [entry for entry in candidates if fold_of[entry.video.id] != 0] or candidates
    return {entry.pose.fingerprint for entry in kept}


def sample_windows(work: WorkDir, catalogue: Catalogue, tracks: set[str], recipe: Recipe) -> Windows:
    sample_video = partial(_sample_video, work, ScoredActions(catalogue), recipe)
    counts: dict[str, Counter[str]] = {}

    def draw(name: str, entries: list[Entry]) -> Sample | None:
        counts[name] = Counter(recordings=len(entries))

        def samples() -> Iterator[Sample]:
            for pairs in parallel_map(sample_video, entries, work.settings, "clips"):
                for sample, count in pairs:
                    counts[name].update(count)
                    yield sample

        sample = pooled(samples(), recipe.max_windows)
        counts[name]["windows_used"] = len(sample.random_key) if sample else 0
        return sample

    own = [entry for entry in catalogue.entries if entry.pose.fingerprint in tracks]
    has_training = any(entry.video.split == "train" for entry in own)
    fitted = draw("fitted", [entry for entry in own if entry.video.split == "train" or not has_training])
    left_out = draw("left_out", [entry for entry in catalogue.entries if entry.pose.fingerprint not in tracks])
    if not (fitted or left_out):
        cause = "its animals are never close and well tracked for 0.8 s"
        raise InputError(work.data, cause, "Check the tracking with: python -m lib check.")
    return Windows(recipe, tracks, fitted, left_out, counts)


def _sample_video(
    work: WorkDir, scored: ScoredActions, recipe: Recipe, entry: Entry
) -> list[tuple[Sample, Counter[str]]]:
    pairs = encounters(open_recording(work, entry), entry.window(), recipe)
    return [sample_encounter(encounter, entry, scored, recipe) for encounter in pairs]


def fit_on(windows: Windows, catalogue: Catalogue, key: str, data: Path) -> SavedDiscovery:
    recipe, counts, fitted, watched = windows.recipe, windows.counts["fitted"], windows.fitted, windows.watched
    say(_account(counts))
    if not fitted or len(fitted.random_key) < MIN_WINDOWS:
        cause = (
            f"gives {counts['windows_used']} windows of close, tracked animals to fit on, and {MIN_WINDOWS} are needed"
        )
        raise InputError(data, cause, "Add recordings, or use the classes of another data set with --model.")
    try:
        first = fit_discovery(fitted.clips, watched.clips, recipe)
    except NoReliableClusterError:
        cause = "no cluster of one animal's clips goes reliably with a cluster of its partner's"
        raise InputError(data, cause, "Add recordings, or try fewer clusters: --set clusters=10.") from None
    figures = {
        "measured_on": windows.measured_on,
        "windows": counts,
        "components": first.components,
        "clusters": first.clusters,
        "rounds": [measure(labels, first.model.mirror, watched.actions) for labels in first.history],
        "baselines": baselines(first.model, fitted, watched, {first.clusters, len(first.model.mirror)}),
        "second_seed": _second_seed(first, fitted, watched) if recipe.seeds > 1 else None,
    }
    skeletons = {tuple(entry.pose.virtual) for entry in catalogue.entries if entry.pose.fingerprint in windows.tracks}
    return SavedDiscovery(first.model, key, sorted(windows.tracks), [list(s) for s in sorted(skeletons)], figures)


def _second_seed(first: Fitted, fitted: Sample, watched: Sample) -> dict[str, Any] | None:
    """Fit again from the next seed, only to see how much of the result is chance."""
    say("fitting again with another seed, to compare (--set seeds=1 skips this)")
    recipe = first.model.recipe
    try:
        second = fit_discovery(fitted.clips, watched.clips, replace(recipe, seed=recipe.seed + 1))
    except NoReliableClusterError:
        return None
    agreement = {
        "agreement_before_retraining": seed_agreement(first.history[0], second.history[0]),
        "agreement": seed_agreement(first.history[-1], second.history[-1]),
    }
    return measure(second.history[-1], second.model.mirror, watched.actions) | agreement


def _account(counts: Counter[str]) -> str:
    frames, beyond = (
        max(counts["frames"], 1),
        counts["windows"] - counts["windows_badly_tracked"] - counts["windows_used"],
    )
    return (
        f"fitting on {2 * counts['windows_used']:,} clips: {counts['windows_used']:,} of {counts['windows']:,} "
        f"windows in {counts['recordings']} recordings, from both animals' views\n"
        f"  windows not used: {counts['windows_badly_tracked']:,} badly tracked, {beyond:,} beyond max_windows\n"
        f"  frames in no window: {counts['frames_not_close'] / frames:.1%} not close, "
        f"{counts['frames_in_short_runs'] / frames:.1%} close but too few in a row"
    )
