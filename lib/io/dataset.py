"""A data set: the competition's layout, with our optional additions for labs."""

import json
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from ..data.declarations import Declarations
from ..data.labels import MADE_BY, MODEL
from ..data.video import Video, parse_whitelist
from ..errors import InputError
from .declarations import FILE_NAME, read_declarations
from .landmarks import LANDMARKS_FILE, read_landmarks
from .reviews import CLICKED_LANDMARKS_FILE, REVIEWS_FILE, with_reviews
from .tables import NOT_AVAILABLE, numbers, read_table, whole_numbers
from .tracking import MAX_ANIMALS

SPLITS = ("train", "test")
VIDEO_TABLES = ("train.csv", "test.csv")
REQUIRED = ("lab_id", "video_id", "frames_per_second", "pix_per_cm_approx", "behaviors_labeled")
WINDOW = ("window_start_frame", "window_stop_frame")
TECHNICAL = ("body_parts_tracked", "body_parts_source", "video_duration_sec", MADE_BY, *WINDOW)
ID_COLUMNS, NAME_COLUMNS = ({f"mouse{n}_{column}" for n in range(MAX_ANIMALS + 1)} for column in ("id", "name"))
_MAY_BE_NA = re.compile(r"behaviors_labeled|body_parts_source|mouse[0-9]+_(?!name$).*")  # R writes NA in empty cells


@dataclass(frozen=True)
class Dataset:
    root: Path
    videos: list[Video]
    declarations: Declarations


def tracking_path(root: Path, video: Video) -> Path:
    return root / f"{video.split}_tracking" / video.lab / f"{video.id}.parquet"


def annotation_path(root: Path, video: Video) -> Path:
    return root / "train_annotation" / video.lab / f"{video.id}.parquet"


def table_paths(root: Path) -> list[Path]:
    """Every file that `read_dataset` looks for."""
    names = (*VIDEO_TABLES, "scored.csv", LANDMARKS_FILE, FILE_NAME, REVIEWS_FILE, CLICKED_LANDMARKS_FILE)
    return [root / name for name in names]


def read_dataset(root: Path, splits: tuple[str, ...] = SPLITS) -> Dataset:
    """Read the tables, not the videos. The first of `splits` must have its table."""
    if not (root / f"{splits[0]}.csv").is_file():
        remedy = f"Give --data the folder that holds {splits[0]}.csv; `simulate` and `import` make such folders."
        raise InputError(root / f"{splits[0]}.csv", "no such file", remedy)
    scored = _read_scored(root / "scored.csv")
    is_reviewed = (root / REVIEWS_FILE).exists() or (root / CLICKED_LANDMARKS_FILE).exists()
    needed = SPLITS if is_reviewed else splits  # what was decided in `review` concerns the recordings of both tables
    present = [split for split in needed if (root / f"{split}.csv").exists()]
    videos = [video for split in present for video in _read_videos(root / f"{split}.csv", split, scored)]
    landmarks = read_landmarks(root / LANDMARKS_FILE)
    videos = [replace(video, landmarks=landmarks.get(video.id, [])) for video in videos]
    videos, declarations = with_reviews(root, videos, read_declarations(root))
    return Dataset(root, [video for video in videos if video.split in splits], declarations)


def _read_videos(path: Path, split: str, scored: dict[int, list[list[int]]]) -> list[Video]:
    table = read_table(path, REQUIRED, optional=[*TECHNICAL, *ID_COLUMNS, *NAME_COLUMNS, "name", "group"])
    ids = whole_numbers(table, "video_id", path)
    if (repeated := pd.Series(ids).duplicated().to_numpy()).any():
        cause = f"line {table.index[repeated.argmax()]}: video {ids[repeated.argmax()]} is listed twice"
        raise InputError(path, cause, "Keep one row for each video.")
    fps, scale = (numbers(table, column, path) for column in ("frames_per_second", "pix_per_cm_approx"))
    edges = [numbers(table, column, path) for column in WINDOW]
    names = list(table.columns)
    blanks = [NOT_AVAILABLE if _MAY_BE_NA.fullmatch(name) else ("",) for name in names]
    videos = []
    for i, (line, cells) in enumerate(zip(table.index, table.to_numpy(object).tolist())):
        row = {name: cell for name, cell, blank in zip(names, cells, blanks) if cell.casefold() not in blank}
        try:
            whitelist = _whitelist(row.get("behaviors_labeled", "[]"))
            part_sources = dict(json.loads(row.get("body_parts_source", "{}")))
        except (ValueError, TypeError, AttributeError) as error:
            cause = f"line {line}: behaviors_labeled or body_parts_source cannot be read ({error})"
            raise InputError(path, cause, 'Write JSON, such as ["mouse1,mouse2,sniff", "mouse1,self,rear"].') from error
        videos.append(
            Video(
                id=int(ids[i]),
                lab=row.get("lab_id", ""),
                split=split,
                fps=float(fps[i]),
                px_per_cm=None if np.isnan(scale[i]) else float(scale[i]),
                whitelist=whitelist,
                subjects=_subjects(row),
                window=[None if np.isnan(edge[i]) else int(edge[i]) for edge in edges],
                scored=scored.get(int(ids[i]), []) if split == "train" else [],
                is_model_labelled=row.get(MADE_BY, "").casefold() == MODEL,
                part_sources=part_sources,
                columns={name: cell for name, cell in row.items() if name not in REQUIRED + TECHNICAL},
            )
        )
    return videos


@cache
def _whitelist(text: str) -> list[str]:
    entries = json.loads(text)
    parse_whitelist(entries)
    return list(entries)


def _subjects(row: dict[str, str]) -> dict[str, str]:
    """Ids by mouse number. A spreadsheet saves the id 13.0 as 13 or 13,0, and it is still the same animal."""
    ids = {column[5:-3]: cell for column, cell in row.items() if column in ID_COLUMNS}
    return {number: re.sub(r"^(\d+)[.,]0$", r"\1", animal.casefold()) for number, animal in ids.items()}


def _read_scored(path: Path) -> dict[int, list[list[int]]]:
    scored: dict[int, list[list[int]]] = {}
    if path.exists():
        columns = ("video_id", "start_frame", "stop_frame")
        table = read_table(path, columns)
        for video, start, stop in zip(*(whole_numbers(table, column, path).tolist() for column in columns)):
            scored.setdefault(video, []).append([max(start, 0), max(stop, 0)])
    return scored
