"""The atlas: one page that shows each discovered class, to help with naming it."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ..console import say
from ..data.catalogue import Catalogue
from ..discovery import portraits
from ..discovery.features import NAMES
from ..discovery.fitting import fit_embedding
from ..discovery.labelling import (
    CLIP_MARGIN_S,
)
from ..discovery.model import Discovery
from ..discovery.sample import pooled
from ..discovery.study import Windows
from ..work.folder import WorkDir
from ..work.poses import open_recording
from . import atlas_figures as draw
from .clips import Clips, pack_clip
from .figures import embed, figure_style
from .page import write_page

PROFILE_LIMIT = 2.0  # standard deviations: the end of a bar
MIN_ACTION_SHARE = 0.05


def write_atlas(path: Path, summary: dict[str, Any], portraits: dict[str, Any], names: dict[int, str]) -> None:
    clips = Clips()
    classes = [_describe(i, summary, portraits, names, clips) for i in range(summary["classes"])]
    figures = _figures(summary, portraits)
    write_page(path, "atlas.html", clips, summary=summary, classes=classes, figures=figures, limit=PROFILE_LIMIT)


def _describe(
    i: int, summary: dict[str, Any], portraits: dict[str, Any], names: dict[int, str], clips: Clips
) -> dict[str, Any]:
    seconds, bouts, mirror = summary["seconds"][i], summary["bouts"][i], summary["mirror"][i]
    held = {action: frames[i] for action, frames in summary["actions"].items()}
    shares = [(action, held[action] / max(sum(held.values()), 1)) for action in sorted(held, key=lambda a: -held[a])]
    return {
        "number": i + 1,
        "name": names.get(i + 1, ""),
        "colour": draw.class_colour(i + 1),
        "mirror": mirror,
        "usage": seconds / (sum(summary["seconds"]) or 1),
        "bouts": bouts,
        "duration_s": seconds / bouts if bouts else None,
        "consistency": summary["partners"][i][mirror - 1] / sum(summary["partners"][i]) if bouts else None,
        "actions": [(action, share) for action, share in shares if share >= MIN_ACTION_SHARE],
        "profile": [(draw.feature_label(name), score) for name, score in zip(NAMES, portraits["profiles"][i])],
        "examples": [
            (clips.add(example["clip"]), example["recording"], example["clip"]["bout_s"][0])
            for example in portraits["examples"][i]
        ],
    }


@figure_style()
def _figures(summary: dict[str, Any], portraits: dict[str, Any]) -> dict[str, str]:
    figures = {
        "map": draw.class_map(np.array(portraits["map"]), np.array(portraits["map_classes"])),
        "partners": draw.class_matrix(np.array(summary["partners"]), "the animal's class", "its partner's class"),
        "transitions": draw.class_matrix(np.array(summary["transitions"]), "from class", "to class"),
    }
    if summary["groups"]:
        figures["groups"] = draw.usage_by_group(summary["groups"])
    if summary["actions"]:
        figures["actions"] = draw.actions_by_class(summary["actions"])
    return {name: embed(figure) for name, figure in figures.items()}


def portray(work: WorkDir, catalogue: Catalogue, model: Discovery, windows: Windows) -> dict[str, Any]:
    """Each class's feature profile and typical clips, and the map."""
    sample = pooled(filter(None, (windows.fitted, windows.left_out)), model.recipe.max_windows)
    assert sample
    points, labels = fit_embedding(model, sample.clips)(sample.clips), model.probabilities(sample.clips).argmax(axis=2)
    entries, examples = {entry.video.id: entry for entry in catalogue.entries}, defaultdict(list)
    for label in range(len(model.mirror)):
        for view, window in portraits.typical_clips(sample, points, labels == label):
            entry, animals = entries[sample.video[window]], np.roll(sample.pair[window], view).tolist()
            start, stop = sample.frames[window].tolist()
            clip = pack_clip(open_recording(work, entry), animals, start, stop, CLIP_MARGIN_S)
            examples[label].append({"clip": clip, "recording": entry.video.columns.get("name", str(entry.video.id))})
    say("laying out the map (UMAP)")
    shown = slice(portraits.MAP_WINDOWS)
    return {
        "profiles": portraits.feature_profiles(sample, labels, len(model.mirror)).round(2).tolist(),
        "examples": [examples[label] for label in range(len(model.mirror))],
        "map": portraits.umap_layout(np.concatenate(points[:, shown])).astype(float).round(3).tolist(),
        "map_classes": (labels[:, shown].ravel() + 1).tolist(),
    }
