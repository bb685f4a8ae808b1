"""The atlas: one page that shows each discovered class, to help with naming it. Classes count from 1."""

import colorsys
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.manifold import TSNE

from ..console import say
from ..data.catalogue import Catalogue
from ..discovery.features import NAMES, REGIONS, role_swap
from ..discovery.fitting import fit_embedding
from ..discovery.model import Discovery
from ..discovery.windows import SampleSplit, WindowSample, pooled
from ..work.folder import WorkDir
from ..work.poses import open_recording
from .figures import COLUMN_IN, cells, colour, colour_key, embed, figure_style, label, new_figure
from .page import Clips, pack_clip, write_page

SHOWN_WINDOWS = 5000  # the profiles, examples and map come from a sample of this size
EXAMPLES = 6
CLIP_MARGIN_S = 0.6
MAP_CLIPS = 1200
MAP_SIZE, MAP_CELL = 360, 24  # in the map's own units: its width, and the room for one class's number
PROFILE_LIMIT = 2.0  # standard deviations: the end of a bar
MIN_ACTION_SHARE = 0.05
TOP_CLASSES = 3
GOLDEN = 0.618034  # steps of this share of the colour wheel keep neighbouring numbers apart
MAX_TICKS = 36

# Each says what there is more of when the feature is high. {0} is the animal that the feature is of, {1} the other.
FEATURE_WORDS = {
    "speed": "speed of {0}",
    "extension": "body length of {0}",
    "width": "body width of {0}",
    "head_bend": "head bend of {0}",
    "trunk_bend": "trunk bend of {0}",
    "alignment": "heading the same way",
    "closing_speed": "speed of approach",
    "nose_along_partner": "{0}'s nose towards {1}'s front end",
    "nose_nose": "distance, nose to nose",
    "nose_tail": "distance, {0}'s nose to {1}'s tail",
    "centre_distance": "distance, body to body",
    "facing": "{0} facing {1}",
    "sniff_nose": "contact, nose to nose",
    "sniff_tail": "contact, {0}'s nose to {1}'s tail",
    **{f"overlap_{a}_{b}": f"overlap, A's {a} and B's {b}" for a in REGIONS for b in REGIONS},
}


def atlas_contents(work: WorkDir, catalogue: Catalogue, model: Discovery, samples: SampleSplit) -> dict[str, Any]:
    """What the page shows beyond the summary: each class's feature profile and typical clips, and the map."""
    say("choosing typical clips, and laying out the map")
    sample = pooled(filter(None, (samples.fitted, samples.left_out)), SHOWN_WINDOWS)
    assert sample
    points = fit_embedding(model, sample.clips)(sample.clips)
    classes = model.probabilities(sample.clips).argmax(axis=2) + 1
    members = [classes == number for number in range(1, model.classes + 1)]
    entries = {entry.video.id: entry for entry in catalogue.entries}

    def example(view: int, window: int) -> dict[str, Any]:
        entry = entries[sample.video[window]]
        animals = np.roll(sample.pair[window], view).tolist()
        start, stop = sample.frames[window].tolist()
        clip = pack_clip(open_recording(work, entry), animals, start, stop, CLIP_MARGIN_S, names=("A", "B"))
        return {"clip": clip, "recording": entry.video.columns.get("name", str(entry.video.id))}

    mapped = np.concatenate([np.flatnonzero(own.T)[: MAP_CLIPS // len(members)] for own in members])
    return {
        "profiles": _feature_profiles(sample, members).round(2).tolist(),
        "examples": [[example(*clip) for clip in _typical_clips(sample, points, own)] for own in members],
        "map": _layout(np.concatenate(points.swapaxes(0, 1))[mapped]).round(1).tolist(),
        "map_classes": classes.T.ravel()[mapped].tolist(),
    }


def _feature_profiles(sample: WindowSample, members: list[np.ndarray]) -> np.ndarray:
    """[classes, 32]: each class's mean of each feature, in standard deviations from the mean of all clips."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # features that are never defined
        means = np.nanmean(sample.features, axis=1)
        clips = np.stack([means, means[:, role_swap(NAMES)]])
        scores = (clips - np.nanmean(clips, axis=(0, 1))) / np.nanstd(clips, axis=(0, 1)).clip(1e-4)
        return np.nan_to_num([np.nanmean(scores[own], axis=0) for own in members])


def _typical_clips(sample: WindowSample, points: np.ndarray, members: np.ndarray) -> list[tuple[int, int]]:
    """The view and window of a few clips of one class, whose `members` are bool [2, windows].

    They are the best tracked of the third that lies nearest the class's mean, from as many recordings as possible.
    """
    views, windows = np.nonzero(members)
    if not len(windows):
        return []
    distances = np.linalg.norm(points[members] - points[members].mean(axis=0), axis=1)
    central = np.argsort(distances)[: max(len(distances) // 3, EXAMPLES)]
    ranked = central[np.argsort(-sample.seen[windows[central]].round(1), kind="stable")]
    ranked = ranked[np.sort(np.unique(windows[ranked], return_index=True)[1])]
    repeats_a_video = np.ones(len(ranked), bool)
    repeats_a_video[np.unique(sample.video[windows[ranked]], return_index=True)[1]] = False
    chosen = ranked[np.argsort(repeats_a_video, kind="stable")[:EXAMPLES]]
    return list(zip(views[chosen].tolist(), windows[chosen].tolist()))


def _layout(points: np.ndarray) -> np.ndarray:
    """From [clips, values] to places on the map, by t-SNE. For looking at only: no class depends on it."""
    places = np.zeros((len(points), 2))
    if np.ptp(points, axis=0).any():
        flat = np.pad(points, ((0, 0), (0, 1)))  # it starts from two components, and there may be only one
        places += TSNE(perplexity=min(20, len(flat) / 3), max_iter=400, random_state=0).fit_transform(flat)
    shares = (places - places.min(axis=0)) / np.ptp(places, axis=0).clip(1e-9)
    return MAP_CELL / 2 + shares * (MAP_SIZE - MAP_CELL)


def write_atlas(path: Path, summary: dict[str, Any], contents: dict[str, Any], names: dict[int, str]) -> None:
    clips = Clips()
    classes = [_describe(i, summary, contents, names, clips) for i in range(summary["classes"])]
    shown = [one for one in classes if one["dots"]]
    for one, place in zip(shown, _number_places([np.array(one["dots"]) for one in shown])):
        one["place"] = place
    scored = {action: _top_classes(action, summary["actions"]) for action in summary["actions"]}
    values = {"classes": classes, "scored": scored, "figures": _figures(summary), "named": bool(names)}
    write_page(path, "atlas.html", clips, summary=summary, limit=PROFILE_LIMIT, map_size=MAP_SIZE, **values)


def _describe(
    i: int, summary: dict[str, Any], contents: dict[str, Any], names: dict[int, str], clips: Clips
) -> dict[str, Any]:
    number = i + 1
    seconds, bouts, mirror = (summary[key][i] for key in ("seconds", "bouts", "mirror"))
    held = {action: frames[i] for action, frames in summary["actions"].items()}
    shares = [(action, held[action] / max(sum(held.values()), 1)) for action in sorted(held, key=lambda a: -held[a])]
    return {
        "number": number,
        "name": names.get(number, ""),
        "merged_with": [other for other, name in names.items() if other != number and name == names.get(number)],
        "colour": to_hex(colorsys.hls_to_rgb(number * GOLDEN % 1, (0.38, 0.5, 0.62)[number % 3], 0.62)),
        "mirror": mirror,
        "usage": seconds / (sum(summary["seconds"]) or 1),
        "bouts": bouts,
        "duration_s": seconds / bouts if bouts else None,
        "consistency": summary["partners"][i][mirror - 1] / sum(summary["partners"][i]) if bouts else None,
        "lost": summary["lost_share"][i] if bouts else None,
        "actions": [(action, share) for action, share in shares if share >= MIN_ACTION_SHARE],
        "profile": list(zip(map(_feature_words, NAMES), contents["profiles"][i])),
        "dots": [place for place, own in zip(contents["map"], contents["map_classes"]) if own == number],
        "examples": [
            (clips.add(example["clip"]), example["recording"], example["clip"]["bout_s"][0])
            for example in contents["examples"][i]
        ],
    }


def _feature_words(name: str) -> str:
    return FEATURE_WORDS[name.removesuffix("_a").removesuffix("_b")].format(*("BA" if name.endswith("_b") else "AB"))


def _number_places(dots: list[np.ndarray]) -> list[list[float]]:
    """Each class's number gets a cell of its own, as near as can be to the most central of its dots."""
    centres = [own[cdist(own, own).sum(axis=1).argmin()] for own in dots]
    across = max(MAP_SIZE // MAP_CELL, math.ceil(math.sqrt(len(dots))))
    grid = (np.indices((across, across)).reshape(2, -1).T + 0.5) * MAP_SIZE / across
    return grid[linear_sum_assignment(cdist(centres, grid, "sqeuclidean"))[1]].round(1).tolist()


def _top_classes(action: str, frames: dict[str, list[int]]) -> list[dict[str, float]]:
    """The classes that hold most of a scored behaviour, however rare it is."""
    shares = np.array(frames[action]) / sum(frames[action])
    of_all = np.sum(list(frames.values()), axis=0) / np.sum(list(frames.values()))
    top = [i for i in np.argsort(-shares, kind="stable")[:TOP_CLASSES].tolist() if shares[i]]
    return [{"number": i + 1, "share": shares[i], "times_chance": shares[i] / of_all[i]} for i in top]


@figure_style()
def _figures(summary: dict[str, Any]) -> dict[str, str]:
    figures = {
        "partners": _class_matrix(summary["partners"], "the animal's class", "its partner's class"),
        "transitions": _class_matrix(summary["transitions"], "from class", "to class"),
    }
    if summary["groups"]:
        figures["groups"] = _usage_by_group(summary["groups"], summary["classes"])
    if summary["actions"]:
        figures["actions"] = _actions_by_class(summary["actions"])
    return {name: embed(figure) for name, figure in figures.items()}


def _class_ticks(classes: int) -> np.ndarray:
    return np.arange(1, classes + 1, math.ceil(classes / MAX_TICKS))


def _shares(axes: Axes, counts: np.ndarray) -> None:
    """Each row as shares of its sum, over the classes."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    mesh = cells(axes, shares, first=1, cmap="Blues", vmin=0, vmax=shares.max() or 1)
    colour_key(mesh, "share of the row", format=PercentFormatter(1, 0))
    axes.set_xticks(_class_ticks(counts.shape[1]))
    axes.tick_params(labelsize=8, length=0)


def _class_matrix(counts: list[list[int]], rows: str, columns: str) -> Figure:
    figure = new_figure(5.6, 6.6)
    axes = figure.add_subplot(xlabel=columns, ylabel=rows, yticks=_class_ticks(len(counts)))
    _shares(axes, np.array(counts))
    return figure


def _actions_by_class(frames: dict[str, list[int]]) -> Figure:
    figure = new_figure(1.2 + 0.25 * len(frames))
    axes = figure.add_subplot(xlabel="class")
    _shares(axes, np.array(list(frames.values())))
    axes.set_yticks(range(1, len(frames) + 1), map(label, frames))
    return figure


def _usage_by_group(groups: dict[str, dict[str, Any]], classes: int) -> Figure:
    figure = new_figure(1 + 0.2 * (min(classes, MAX_TICKS) + len(groups)), COLUMN_IN)
    axes = figure.add_subplot(xlabel="% of tracked time", ylabel="class", yticks=_class_ticks(classes))
    marks: list[Any] = []
    for i, usage in enumerate(groups.values()):
        y = np.arange(classes) + 1 + 0.6 * ((i + 0.5) / len(groups) - 0.5)
        marks.append(axes.errorbar(usage["mean"], y, xerr=usage["sem"], fmt="o", color=colour(i), ms=3, linewidth=1))
    axes.set(xlim=(0, None), ylim=(classes + 0.6, 0.4))
    axes.grid(axis="y")
    legend = [f"{label(group)} (n = {usage['recordings']})" for group, usage in groups.items()]
    figure.legend(marks, legend, loc="outside upper center")
    return figure
