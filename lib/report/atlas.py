"""The atlas: one page that shows each discovered class, to help with naming it."""

from pathlib import Path
from typing import Any

import numpy as np

from ..discovery.features import NAMES
from . import atlas_figures as draw
from .clips import Clips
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
