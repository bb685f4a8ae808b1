"""Cross-validated accuracy on the rats: the plain baseline, and ours by number of labelled videos."""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd

from lib.cli import assignments
from lib.stages import features, preprocess, train, tune
from lib.stages.score import score
from lib.training.splits import assign_folds
from lib.work.folder import WorkDir, open_work

from .measure import SHARED, measure, print_row

COMMON_FIVE = ["social", "lateralthreat", "clinch", "keepdown", "uprightposture"]
FOLDS = 4


def print_means(*title: object, table: pd.DataFrame) -> None:
    f1 = table.set_index("action").f1
    print_row(
        *title, f"mean of 8: {f1.mean():.3f}", f"common five: {f1[COMMON_FIVE].mean():.3f}", f1.round(3).to_dict()
    )


def baseline(work: WorkDir) -> None:
    """The baseline's own script, with each of our folds in turn as its test set."""
    rows = pd.read_csv(work.data / "train.csv")
    folds = rows.video_id.map(assign_folds(preprocess.run(work).labelled, FOLDS))
    folders = [work.root / "baseline" / str(fold) for fold in range(FOLDS)]
    for fold, folder in enumerate(folders):
        if not folder.exists():
            folder.mkdir(parents=True)
            rows[folds != fold].to_csv(folder / "train.csv", index=False)
            rows[folds == fold].to_csv(folder / "test.csv", index=False)
            for link in ("train_tracking", "test_tracking", "train_annotation"):
                (folder / link).symlink_to(work.data / link.replace("test", "train"))
        if not (folder / "submission.csv").exists():
            measure(SHARED.parent / "plain_baseline.py", folder, folder / "submission.csv")
    together = work.root / "baseline/submission.csv"
    pd.concat(pd.read_csv(folder / "submission.csv") for folder in folders).to_csv(together, index=False)
    print_means("plain baseline", table=score(together, work.data))


def by_labels(work: WorkDir) -> None:
    for videos in (0, 8, 4, 16):
        for epochs in (0.0, work.settings.epochs):
            variant = replace(work, settings=replace(work.settings, labelled_videos=videos, pretrain_epochs=epochs))
            for stage in (preprocess, features, train):
                stage.run(variant)
            table = pd.read_csv(tune.run(variant, quiet=True).folder / "scores.csv")
            print_means(f"{videos or 'all'} videos", "pretrained" if epochs else "from scratch", table=table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["baseline", "labels"])
    parser.add_argument("work", type=Path, help="a work folder; the study resumes from it")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    with open_work(args.work, SHARED / "rats", changes={"folds": FOLDS} | assignments(args.set), create=True) as work:
        (baseline if args.study == "baseline" else by_labels)(work)


if __name__ == "__main__":
    main()
