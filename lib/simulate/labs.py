"""Invented labs, and the data set of their videos."""

import json
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from ..console import progress, say
from ..data.tracks import Tracks
from ..data.video import whitelist_entry
from ..io.dataset import SPLITS, VIDEO_TABLES
from ..io.output_folder import output_folder
from ..io.tables import write_table
from ..io.tracking import BOUT_COLUMNS, write_annotation, write_tracking
from .repertoire import CORE_ACTIONS, is_self_action
from .video import Scene, simulate_video, video_rng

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
    def frames(self) -> int:
        return max(1, round(self.seconds * self.fps))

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


def write_labs(out: Path, labs: Sequence[Lab], seed: int = 0) -> None:
    """Write a data set with the videos of `labs`. Only the training videos get annotation files."""
    videos = [(lab, split, number) for lab in labs for split in SPLITS for number in lab.numbers(split)]
    with output_folder(out, "simulate", VIDEO_TABLES) as folder:
        for split in SPLITS:
            rows = [video_row(lab, number) for lab in labs for number in lab.numbers(split)]
            write_table(pd.DataFrame(rows), folder / f"{split}.csv")
        for lab, split, number in progress(videos, "simulating", len(videos)):
            _write_video(folder, lab, split, number, seed)
    say(f"simulated {len(videos)} videos of {', '.join(lab.name for lab in labs)} in {out}")


def _write_video(folder: Path, lab: Lab, split: str, number: int, seed: int) -> None:
    name = Path(lab.name, f"{video_row(lab, number)['video_id']}.parquet")
    scene = Scene(lab.parts, lab.mice, lab.fps, lab.px_per_cm, lab.arena_cm)
    actions = sorted({*CORE_ACTIONS, *lab.actions})  # labelled or not
    xy, bouts = simulate_video(scene, lab.frames, video_rng(seed, lab.name, number), actions)
    animals = [str(mouse + 1) for mouse in range(lab.mice)]
    write_tracking(folder / f"{split}_tracking" / name, Tracks(xy, animals, list(lab.parts)))
    if split == "train":
        labels = [(agent + 1, target + 1, action, *span) for agent, target, action, *span in bouts]
        table = pd.DataFrame(labels, columns=list(BOUT_COLUMNS))
        write_annotation(folder / "train_annotation" / name, table[table["action"].isin(lab.actions)])


def _whitelist(lab: Lab) -> list[str]:
    mice = range(1, lab.mice + 1)
    return sorted(
        whitelist_entry((agent, target), action)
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
        "behaviors_labeled": json.dumps(_whitelist(lab)),
        "tracking_method": "simulated",
    }
