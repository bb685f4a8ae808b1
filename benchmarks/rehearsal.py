"""The competition at full size: its real rows and labels, on simulated tracking. Tests load, never accuracy."""

import argparse
from pathlib import Path

import pandas as pd

from .measure import SHARED, egogat, gigabytes, measure, print_row

TEST_HOURS = 120


def predict(folder: Path, name: str, rows: pd.DataFrame) -> Path:
    """Predict these training rows as if they were the hidden test set."""
    data, out = folder / name, folder / f"{name}.csv"
    data.mkdir(exist_ok=True)
    if not (data / "test_tracking").exists():
        (data / "test_tracking").symlink_to(folder / "data/train_tracking")
    rows.to_csv(data / "test.csv", index=False)
    result = measure("05_predict.py", "--model", folder / "work/model", "--data", data, "--out", out)
    print_row(
        f"05_predict.py --model, {name}: {len(rows)} videos, {rows.video_duration_sec.sum() / 3600:.1f} h", result
    )
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a scratch folder with 25 GB free")
    parser.add_argument("--like", type=Path, default=SHARED / "competition", help="the competition's tables and labels")
    args, settings = parser.parse_known_args()
    folder = args.folder.resolve()
    data, work = folder / "data", folder / "work"
    if not data.exists():
        print_row(
            "simulate --like", egogat("simulate", "--like", args.like, "--out", data), f"{gigabytes(data):.1f} GB"
        )
    for script, options, written in [
        ("01_preprocess.py", ["--data", data, *settings], "pose"),
        ("02_features.py", [], "features"),
        ("03_train.py", [], "trained"),
        ("04_tune_thresholds.py", [], "runs"),
        ("05_predict.py", ["--out", folder / "submission.csv"], "model"),
    ]:
        result = measure(script, "--work", work, *options)
        (folder / f"{script}.log").write_text(result.output, encoding="utf-8")
        print_row(script, result, f"{gigabytes(work / written):.2f} GB")

    rows = pd.read_csv(data / "train.csv").dropna(subset="behaviors_labeled").sample(frac=1, random_state=0)
    frames = rows.video_duration_sec * rows.frames_per_second
    predict(folder, "longest", rows.loc[[frames.idxmax()]])
    predict(folder, "longest-with-four-mice", rows.loc[[frames[rows.mouse4_strain.notna()].idxmax()]])
    enough = (rows.video_duration_sec.cumsum().shift(fill_value=0) < TEST_HOURS * 3600).to_numpy()
    print_row("score, which accepts them", egogat("score", predict(folder, "hidden", rows[enough]), "--data", data))


if __name__ == "__main__":
    main()
