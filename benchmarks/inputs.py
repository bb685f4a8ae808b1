"""Data sets to time, made from others."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from lib.data.video import Video
from lib.io.dataset import SPLITS, annotation_path, read_dataset, tracking_path
from lib.io.submission import write_submission
from lib.io.tracking import read_annotation, read_tracking


def repeated(source: Path, out: Path, times: int, all_as_test: bool = False) -> None:
    """Every video of `source`, `times` over under new ids."""
    tables = {split: pd.read_csv(source / f"{split}.csv", index_col="video_id") for split in SPLITS}
    rows: dict[str, list[dict]] = {split: [] for split in SPLITS}
    for number, video in enumerate(read_dataset(source).videos * times):
        copy = Video(number, video.lab, "test" if all_as_test else video.split, video.fps)
        rows[copy.split].append({"video_id": number, **tables[video.split].loc[video.id]})
        for path in (tracking_path, annotation_path) if copy.split == "train" else (tracking_path,):
            if path(source, video).exists():
                path(out, copy).parent.mkdir(parents=True, exist_ok=True)
                path(out, copy).symlink_to(path(source, video).resolve())
    for split in SPLITS:
        if rows[split]:
            pd.DataFrame(rows[split]).to_csv(out / f"{split}.csv", index=False)
    if (source / "dataset.toml").exists():
        shutil.copyfile(source / "dataset.toml", out / "dataset.toml")


def as_lab_files(source: Path, out: Path) -> Path:
    """The training videos as DeepLabCut files without labels, and the table that imports them."""
    out.mkdir(parents=True)
    rows = []
    for number, video in enumerate(read_dataset(source, ("train",)).videos):
        tracks = read_tracking(tracking_path(source, video))
        shifted = tracks.xy + number / 100  # import refuses copies of a recording
        values = np.concatenate([shifted, np.ones_like(shifted[..., :1])], axis=-1).reshape(len(shifted), -1)
        levels = [["tracker"], [f"mouse{name}" for name in tracks.animals], tracks.parts, ["x", "y", "likelihood"]]
        columns = pd.MultiIndex.from_product(levels, names=["scorer", "individuals", "bodyparts", "coords"])
        pd.DataFrame(values, columns=columns).to_csv(out / f"{video.id}.csv")
        rows.append({"pose": f"{video.id}.csv", "fps": video.fps, "px_per_cm": video.px_per_cm})
    pd.DataFrame(rows).to_csv(out / "table.csv", index=False)
    return out / "table.csv"


def labels_as_submission(source: Path, path: Path) -> Path:
    """A submission that `score` can judge, as large as a real one."""
    videos = read_dataset(source, ("train",)).videos
    write_submission(path, pd.concat(read_annotation(annotation_path(source, v)).assign(video_id=v.id) for v in videos))
    return path
