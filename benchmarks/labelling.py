"""The labelling curve on the rats: what reviewed stretches add to three scored videos, against whole videos.

The rats' labels stand in for the person, and answer the review's own lists in its own table. Each part keeps a quarter
of the videos out of all this, to score on.
"""

import argparse
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from lib.cli import assignments
from lib.data.catalogue import Entry, clip_bouts
from lib.data.video import Correction
from lib.evaluate.metric import score_table
from lib.io.dataset import annotation_path
from lib.io.reviews import add_decisions
from lib.pages import review_queue as queue
from lib.pages.review_study import Study
from lib.stages import predict, preprocess
from lib.stages.review import retrain
from lib.stages.score import score
from lib.training.splits import assign_folds
from lib.work.folder import open_work

from .accuracy import COMMON_FIVE
from .measure import SHARED, print_row

RATS = (SHARED / "rats").resolve()
PARTS, FIRST_VIDEOS, WHOLE_VIDEOS = 4, 3, 16


def write_study(folder: Path, entries: list[Entry], scored: list[Entry], split: str = "train") -> Path:
    """A data set of these videos, with the labels of some."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    rows = pd.read_csv(RATS / "train.csv")
    rows[rows.video_id.isin([entry.video.id for entry in entries])].to_csv(folder / f"{split}.csv", index=False)
    (folder / f"{split}_tracking").symlink_to(RATS / "train_tracking")
    shutil.copyfile(RATS / "dataset.toml", folder / "dataset.toml")
    for entry in scored:
        annotation_path(folder, entry.video).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(annotation_path(RATS, entry.video), annotation_path(folder, entry.video))
    return folder


def answer(study: Study, truth: list[Entry], suggestions: list[queue.Suggestion], by_model: bool) -> None:
    """Decide on each stretch as the labels do."""
    entries, decisions = {entry.video.id: entry for entry in truth}, []
    for suggestion in suggestions:
        entry, span = entries[suggestion.video], (suggestion.start, suggestion.stop)
        listed = entry.scored_actions()
        rows = [Correction(*pair, action, *span, False, by_model) for pair in listed for action in listed[pair]]
        rows += [Correction(*bout, True, by_model) for bout in clip_bouts(entry.scored_bouts(), [span])]
        decisions.append((entry.video, rows))
    add_decisions(study.work.data, decisions, study.dataset.declarations.undirected)


def run_part(part: int, entries: list[Entry], args: argparse.Namespace) -> pd.DataFrame:
    """The frame counts of the kept-out videos, after each way of labelling."""
    folder, random, folds = args.scratch / str(part), np.random.default_rng(part), assign_folds(entries, PARTS)
    kept_out = [entry for entry in entries if folds[entry.video.id] == part]
    pool = [entries[i] for i in random.permutation(len(entries)) if folds[entries[i].video.id] != part]
    test = write_study(folder / "test", kept_out, [], "test")
    truth = write_study(folder / "truth", kept_out, kept_out)
    tables = []

    def begin(videos: list[Entry], scored: int) -> None:
        data = write_study(folder / "data", videos, videos[:scored])
        with open_work(folder / "work", data, changes={"workers": 1} | assignments(args.set), create=True):
            pass

    def trained(name: str, minutes: float) -> Study:
        study = retrain(folder / "work")
        predict.run_model(folder / "work" / "model", test, folder / "submission.csv", study.work.settings)
        tables.append(score(folder / "submission.csv", truth).assign(way=name, minutes=minutes, part=part))
        return study

    count = round(args.minutes * 60 / queue.STRETCH_S)
    with (folder / "log.txt").open("w", encoding="utf-8") as log, redirect_stdout(log):
        begin(pool, FIRST_VIDEOS)
        study = trained(f"{FIRST_VIDEOS} videos", 0)
        for done in range(1, args.rounds + 1):
            answer(study, pool, queue.most_instructive(study.entries(), study.predictions, count // args.rounds), True)
            study = trained(f"and the queue, round {done}", args.minutes * done / args.rounds)
        begin(pool, FIRST_VIDEOS)
        answer(study, pool, queue.at_random(study.entries(), count, random), False)
        trained("and stretches at random", args.minutes)
        begin(pool[:WHOLE_VIDEOS], WHOLE_VIDEOS)
        added = pool[FIRST_VIDEOS:WHOLE_VIDEOS]
        trained(f"{WHOLE_VIDEOS} videos", sum(entry.pose.frames / entry.video.fps for entry in added) / 60)
    return pd.concat(tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder to work in; trainings that it has are not repeated")
    parser.add_argument("--parts", type=int, nargs="+", default=range(PARTS), choices=range(PARTS))
    parser.add_argument("--minutes", type=float, default=30.0, help="of reviewed stretches")
    parser.add_argument("--rounds", type=int, default=3, help="retrainings among which the queue's minutes are shared")
    parser.add_argument("--jobs", type=int, default=2, help="parts at a time, each on one core")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    with open_work(args.scratch / "work", RATS, create=True) as work:
        entries = preprocess.run(work).labelled
    counts = pd.concat(Parallel(args.jobs)(delayed(run_part)(part, entries, args) for part in args.parts))
    print_row("labelled", "added minutes", "common five", "each part", *COMMON_FIVE)
    for way, own in counts[counts.action.isin(COMMON_FIVE)].groupby("way", sort=False):
        f1 = score_table(own).set_index("action").f1[COMMON_FIVE]
        parts = ", ".join(f"{mean:.3f}" for mean in own.groupby("part").f1.mean())
        print_row(way, f"{own.minutes.mean():.0f}", f"{f1.mean():.3f}", parts, *(f"{value:.3f}" for value in f1))


if __name__ == "__main__":
    main()
