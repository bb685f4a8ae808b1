"""`landmarks.csv`: the objects and zones of each video, in pixels."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.video import Landmark
from ..errors import InputError
from .tables import numbers, read_table, whole_numbers, write_table

LANDMARKS_FILE = "landmarks.csv"


def read_landmarks(path: Path) -> dict[int, list[Landmark]]:
    """Each video's landmarks, by its id. Without the file there are none."""
    if not path.exists():
        return {}
    table = read_table(path, ("video_id", "name", "x", "y"), ["radius"])
    ids = whole_numbers(table, "video_id", path)
    return {int(video): landmarks_of(rows, path) for video, rows in table.groupby(ids)}


def landmarks_of(table: pd.DataFrame, path: Path) -> list[Landmark]:
    """From one video's rows of `read_table`. One row is a point or a circle; three or more of a name are a zone."""
    radius = np.nan_to_num(numbers(table, "radius", path))
    values = np.column_stack([numbers(table, "x", path), numbers(table, "y", path), radius])
    rows = defaultdict(list)
    for line, name, row in zip(table.index, table["name"], values):
        if not name or np.isnan(row).any() or row[2] < 0:
            raise InputError(path, f"line {line} lacks a name, x or y, or has a negative radius", "Mend that row.")
        rows[name].append(row.tolist())
    for name, own in rows.items():
        if len(own) == 2 or (len(own) > 1 and any(row[2] for row in own)):
            remedy = "Give one row for a point or a circle, or three or more without a radius for a zone's corners."
            raise InputError(path, f"{name!r} has {len(own)} rows for one video", remedy)
    return [Landmark(name, [row[:2] for row in rows[name]], rows[name][0][2]) for name in sorted(rows)]


def write_landmarks(path: Path, by_video: Mapping[int, list[Landmark]]) -> None:
    rows = [
        (video, landmark.name, *point, landmark.radius or None)
        for video, landmarks in by_video.items()
        for landmark in landmarks
        for point in landmark.points
    ]
    write_table(pd.DataFrame(rows, columns=["video_id", "name", "x", "y", "radius"]), path)
