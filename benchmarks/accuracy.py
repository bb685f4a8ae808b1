"""Cross-validated accuracy on the four real studies, beside the plain baseline on the same folds. Prints Markdown.

Whatever is finished in the scratch folder is kept, so the benchmark resumes.
"""

import argparse
import shutil
from pathlib import Path

import pandas as pd

from lib.io.dataset import annotation_path, tracking_path
from lib.io.files import read_json, write_json
from lib.stages import preprocess
from lib.stages.score import score
from lib.training.splits import assign_blocks
from lib.work.folder import open_work

from .measure import SHARED, Measurement, egogat, measure, print_row

STUDIES = {"rats": "RatPairs", "mouse_pairs": "MousePairs", "open_field": "OpenField", "novel_object": "NovelObject"}
COMMON_FIVE = ["social", "lateralthreat", "clinch", "keepdown", "uprightposture"]
TOO_RARE = ["bite", "chase", "freezing", "mutualcircle"]
FOLDS = 4
ONE_MODEL = {"one model": [], "no lab context": ["--set=fusion=none"], "MLP for the GAT": ["--set=spatial=mlp"]}


def mean_f1(scores: pd.DataFrame) -> pd.Series:
    """By lab, over the well-populated actions."""
    return scores[~scores.action.isin(TOO_RARE)].groupby("lab").f1.mean()


def run(data: Path, work: Path, name: str, options: list[str]) -> tuple[Path, Measurement]:
    """The run's folder, and what the whole command took when it first ran."""
    record = work / f"{name}.json"
    if not record.exists():
        out = work.with_name(f"{work.name} {name}.csv")
        write_json(record, egogat("run", "--data", data, "--work", work, "--out", out, "--name", name, *options))
    return work / "runs" / read_json(work / "runs/names.json")[name], Measurement(*read_json(record))


def write_blocks(data: Path, out: Path) -> pd.DataFrame:
    """A data set in which each held-out block is a video of its own. Returns its table, with a column `fold`."""
    with open_work(out / "work", data, create=True) as work:
        entries = {entry.video.id: entry for entry in preprocess.run(work).labelled}
    table, rows = pd.read_csv(data / "train.csv", index_col="video_id"), []
    for number, (source, start, stop, fold) in enumerate(assign_blocks(list(entries.values()), FOLDS)):
        video = entries[source].video
        points = pd.read_parquet(tracking_path(data, video))
        points = points[points.video_frame.between(start, stop - 1)]
        bouts = pd.read_parquet(annotation_path(data, video))
        edges = ["start_frame", "stop_frame"]
        bouts[edges] = bouts[edges].clip(start, stop) - start
        pieces = {
            tracking_path: points.assign(video_frame=points.video_frame - start),
            annotation_path: bouts[bouts.start_frame < bouts.stop_frame],
        }
        for locate, piece in pieces.items():
            path = locate(out, video).with_stem(str(number))
            path.parent.mkdir(parents=True, exist_ok=True)
            piece.to_parquet(path, index=False)
        rows.append({"video_id": number, "source": source, "fold": fold, **table.loc[source]})
    blocks = pd.DataFrame(rows).sort_values("source", kind="stable")
    blocks.to_csv(out / "train.csv", index=False)
    if (data / "landmarks.csv").exists():
        landmarks = pd.read_csv(data / "landmarks.csv").rename(columns={"video_id": "source"})
        blocks[["video_id", "source"]].merge(landmarks).to_csv(out / "landmarks.csv", index=False)
    return blocks


def baseline(data: Path, out: Path) -> float:
    """The baseline's own script, with each of our folds in turn as its test set."""
    blocks, submissions = write_blocks(data, out), []
    for fold in range(FOLDS):
        folder = out / f"fold {fold}"
        if not (folder / "submission.csv").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            blocks[blocks.fold != fold].to_csv(folder / "train.csv", index=False)
            blocks[blocks.fold == fold].to_csv(folder / "test.csv", index=False)
            for link in ("train_tracking", "test_tracking", "train_annotation", "landmarks.csv"):
                (folder / link).symlink_to(out / link.replace("test", "train"))
            measure(SHARED.parent / "plain_baseline.py", folder, folder / "submission.csv")
        submissions.append(pd.read_csv(folder / "submission.csv"))
    pd.concat(submissions).to_csv(out / "submission.csv", index=False)
    return mean_f1(score(out / "submission.csv", out)).item()


def print_agreement(folders: dict[str, Path]) -> None:
    tables = {study: pd.read_csv(folder / "agreement.csv").drop(columns="lab") for study, folder in folders.items()}
    table = pd.concat(tables, names=["study"]).reset_index("study").round(2)
    for row in [table.columns, *table[~table.action.isin(TOO_RARE)].to_numpy()]:
        print_row(*row)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--studies", nargs="*", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--methods", nargs="*", choices=("baseline", "fast", "best"), default=["baseline", "fast"])
    parser.add_argument("--joined", nargs="*", choices=ONE_MODEL, default=[], help="also one model of all four studies")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE")
    args = parser.parse_args()
    scratch, settings = args.scratch.resolve(), [f"--set={setting}" for setting in args.set]
    print_row("study", *args.methods)
    folders: dict[str, Path] = {}
    for study in args.studies:
        cells = []
        for method in args.methods:
            if method == "baseline":
                cells.append(f"{baseline(SHARED / study, scratch / 'baseline' / study):.3f}")
                continue
            name = " ".join([method, *args.set])
            folder, took = run(SHARED / study, scratch / study, name, [f"--preset={method}", *settings])
            cells.append(f"{mean_f1(pd.read_csv(folder / 'scores.csv')).item():.3f} ({took})")
            folders.setdefault(study, folder)
        print_row(study, *cells)
    if folders:
        print_agreement(folders)
    for variant in args.joined:
        if not (scratch / "all four").exists():
            measure(SHARED.parent / "join_studies.py", scratch / "all four", *(SHARED / study for study in STUDIES))
        options = ["--preset=fast", *ONE_MODEL[variant], *settings]
        folder, took = run(scratch / "all four", scratch / "joined", " ".join([variant, *args.set]), options)
        by_lab = mean_f1(pd.read_csv(folder / "scores.csv")).reindex(list(STUDIES.values()))
        print_row(variant, *(f"{f1:.3f}" for f1 in (*by_lab, by_lab.mean())), took)


if __name__ == "__main__":
    main()
