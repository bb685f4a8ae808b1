"""`score`: the competition's metric for a submission, against a data set's training labels."""

from pathlib import Path

import pandas as pd

from ..console import say
from ..errors import InputError
from ..evaluate.metric import frame_counts, overall_score, print_scores, score_table
from ..io.dataset import annotation_path, read_dataset
from ..io.submission import read_submission, require_exclusive, with_mouse_names
from ..io.tracking import read_annotation


def run(submission: Path, data: Path) -> None:
    table = score(submission, data)
    print_scores(table)
    say(f"score: {overall_score(table):.6f}")


def score(submission: Path, data: Path) -> pd.DataFrame:
    predicted = read_submission(submission)
    videos = {video.id: video for video in read_dataset(data, ("train",)).videos}
    paths = {i: path for i, video in videos.items() if (path := annotation_path(data, video)).exists()}
    if not paths:
        raise InputError(data / "train_annotation", "holds no labels for the videos of train.csv", "Check --data.")
    truth = pd.concat({i: read_annotation(path) for i, path in paths.items()}, names=["video_id"]).reset_index()
    truth = with_mouse_names(truth[truth.stop_frame > truth.start_frame])

    # The official scorer compares whitelists exactly, stray quotes and all.
    allowed = {f"{i},{entry}" for i in set(truth.video_id) for entry in videos[i].whitelist}
    entries = (
        predicted.video_id.astype(str) + "," + predicted.agent_id + "," + predicted.target_id + "," + predicted.action
    )
    kept = predicted[entries.isin(allowed)]
    require_exclusive(kept, submission)
    if not predicted.video_id.isin(truth.video_id).any():
        say(f"No video of {submission} has labels in {data}: test videos cannot be scored.")
    counts = frame_counts(truth, kept)
    return score_table(counts.assign(lab=[videos[i].lab for i in counts.video_id]))
