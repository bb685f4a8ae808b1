"""Invented labs, and their rows in `train.csv` and `test.csv`."""

import json
import zlib
from dataclasses import dataclass
from itertools import product
from typing import Any

from .repertoire import CORE_ACTIONS, is_self_action
from .video import Scene

MAX_MICE = 4
MOUSE_FIELDS = ("strain", "color", "sex", "id", "age", "condition")
ANIMALS_A_LAB = 12


@dataclass(frozen=True)
class Lab:
    name: str
    parts: tuple[str, ...]
    fps: float = 30.0
    px_per_cm: float = 12.0
    mice: int = 2
    videos: int = 8  # for training; a quarter as many more, and at least one, are for testing
    seconds: float = 90.0
    actions: tuple[str, ...] = CORE_ACTIONS  # those that the lab labels
    arena_cm: tuple[float, float] = (45.0, 40.0)

    @property
    def scene(self) -> Scene:
        return Scene(self.parts, self.mice, self.fps, self.px_per_cm, self.arena_cm)

    @property
    def frames(self) -> int:
        return max(1, round(self.seconds * self.fps))

    @property
    def repertoire(self) -> list[str]:
        """What its mice do, labelled or not."""
        return sorted({*CORE_ACTIONS, *self.actions})

    def numbers(self, split: str) -> range:
        """The videos of "train" or "test", counted within the lab."""
        return range(self.videos) if split == "train" else range(self.videos, self.videos + max(1, self.videos // 4))


DEFAULT_LABS = (
    Lab("SimAlder", ("ear_left", "ear_right", "hip_left", "hip_right", "neck", "nose", "tail_base"), 30.0, 18.0),
    Lab(
        "SimBirch",
        ("ear_left", "ear_right", "head", "tail_base"),
        fps=25.0,
        px_per_cm=11.0,
        actions=("sniff", "chase", "mount", "rear"),
        arena_cm=(40.0, 32.0),
    ),
    Lab(
        "SimCedar",
        ("body_center", "ear_left", "ear_right", "lateral_left", "lateral_right", "nose", "tail_base", "tail_tip"),
        fps=45.0,
        px_per_cm=8.0,
        mice=3,
        actions=("approach", "chase", "attack", "rear"),
        arena_cm=(55.0, 55.0),
    ),
)


def whitelist(lab: Lab) -> list[str]:
    mice = [f"mouse{number}" for number in range(1, lab.mice + 1)]
    return sorted(
        f"{agent},{'self' if agent == target else target},{action}"
        for agent, target, action in product(mice, mice, lab.actions)
        if (agent == target) == is_self_action(action)
    )


def video_row(lab: Lab, number: int) -> dict[str, Any]:
    """The competition's columns for the lab's video `number`."""
    row: dict[str, Any] = {"lab_id": lab.name, "video_id": zlib.crc32(f"{lab.name}/{number}".encode()) >> 1}
    for mouse in range(MAX_MICE):
        animal = (number * lab.mice + mouse) % ANIMALS_A_LAB + 1
        values = ("simulated", "black", "male", str(animal), "8-12 weeks", "")
        for field, value in zip(MOUSE_FIELDS, values):
            row[f"mouse{mouse + 1}_{field}"] = value if mouse < lab.mice else ""
    return row | {
        "frames_per_second": lab.fps,
        "video_duration_sec": lab.frames / lab.fps,
        "pix_per_cm_approx": lab.px_per_cm,
        "video_width_pix": round(lab.arena_cm[0] * lab.px_per_cm),
        "video_height_pix": round(lab.arena_cm[1] * lab.px_per_cm),
        "arena_width_cm": lab.arena_cm[0],
        "arena_height_cm": lab.arena_cm[1],
        "arena_shape": "rectangular",
        "arena_type": "neutral",
        "body_parts_tracked": json.dumps(lab.parts),
        "behaviors_labeled": json.dumps(whitelist(lab)),
        "tracking_method": "simulated",
    }
