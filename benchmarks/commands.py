"""Time every command as a whole process, on inputs of several sizes and shapes. Prints Markdown."""

import argparse
import re
import tempfile
from pathlib import Path
from statistics import median

from lib.io.files import read_json
from lib.simulate.labs import Lab
from lib.stages.simulate import write_labs

from . import inputs
from .measure import SHARED, Measurement, egogat, measure, print_row
from .review import time_review

SEVEN = ("nose", "ear_left", "ear_right", "neck", "hip_left", "hip_right", "tail_base")
MORE = ("body_center", "lateral_left", "lateral_right", "spine_1", "spine_2", "tail_midpoint", "tail_tip")
PAWS = tuple(f"{end}paw_{side}" for end in ("fore", "hind") for side in ("left", "right"))
SHAPES = {
    "four-mice": Lab("Four", SEVEN, mice=4, seconds=300),
    "18-parts": Lab("Parts", SEVEN + MORE + PAWS, seconds=600),
    "120-fps": Lab("Quick", SEVEN, fps=120, seconds=600),
    "5-hours": Lab("Long", SEVEN, videos=2, seconds=18_000),
    "2000-short": Lab("Short", SEVEN, videos=2000, seconds=10),
}
INPUTS = ("small", "rats", "rats-x10", *SHAPES)
STAGES = ("01_preprocess", "02_features", "03_train", "04_tune_thresholds", "05_predict")
OTHERS = ("rerun", "score", "check", "import", "export", "report", "discover")
SHORT_TRAINING = "max_steps=200"  # for each input: stage 3's time is otherwise mostly that of its updates
MODELS = {  # the length of training does not change how fast a model predicts
    "float32": ([], "float32"),
    "default": ([], "auto"),
    "best, float32": (["--preset=best", "--set=max_steps=20"], "float32"),
}
API = """
import sys, time, lib
started = time.perf_counter(); model = lib.load_model(sys.argv[1]); times = [time.perf_counter()]
for _ in range(2): model.predict(sys.argv[2], 30, 9.2); times.append(time.perf_counter())
print(f"load {times[0] - started:.2f} s, first call {times[1] - times[0]:.2f} s, second {times[2] - times[1]:.2f} s")
"""
AGAIN = """
import sys, time, lib.cli
for workers in (2, *(1, 2) * 3):
    started = time.perf_counter(); lib.cli.main([*sys.argv[1:], f"--set=workers={workers}"])
    print(f"took {time.perf_counter() - started:.3f}")
"""


def make_input(name: str, data: Path) -> None:
    if name == "small":
        print_row(name, "simulate", egogat("simulate", "--out", data))
    elif name in SHAPES:
        write_labs(data, [SHAPES[name]])
    else:
        inputs.repeated(SHARED / "rats", data, 10 if name == "rats-x10" else 1)


def time_commands(name: str, folder: Path, skip: list[str], settings: list[str]) -> dict[str, Measurement]:
    data, work, out = folder / "data", ["--work", folder / "work"], ["--out", folder / "submission.csv"]
    make_input(name, data)
    commands = {
        "01_preprocess": lambda: measure("01_preprocess.py", "--data", data, *work, *settings),
        **{stage: lambda stage=stage: measure(f"{stage}.py", *work) for stage in STAGES[1:4]},
        "05_predict": lambda: measure("05_predict.py", *work, *out),
        "rerun": lambda: egogat("run", *work, *out),
        "score": lambda: egogat("score", inputs.labels_as_submission(data, folder / "labels.csv"), "--data", data),
        "check": lambda: egogat("check", data),
        "import": lambda: egogat("import", inputs.as_lab_files(data, folder / "files"), "--out", folder / "imported"),
        "export": lambda: egogat("export", *work, "--out", folder / "export"),
        "report": lambda: egogat("report", *work, "--out", folder / "report.html"),
        "discover": lambda: egogat("discover", *work, "--out", folder / "classes"),
    }
    results = {}
    for command in STAGES + tuple(other for other in OTHERS if other not in skip):
        results[command] = commands[command]()
        print_row(name, command, results[command])
    if "review" not in skip:
        print_row(name, "review", time_review(data, folder / "work"))
    return results


def count_frames(folder: Path, *splits: str) -> int:
    entries = read_json(folder / "work/catalogue.json")["entries"]
    return sum(entry["pose"]["frames"] for entry in entries if entry["video"]["split"] in splits)


def against_baseline(root: Path, results: dict[str, dict[str, Measurement]]) -> None:
    """Predicting is the baseline's last step, and ours follows at once, since a shared machine's speed drifts."""
    inputs.repeated(SHARED / "rats", root / "unseen", 10, all_as_test=True)
    whole_runs = {}
    for name, (options, precision) in reversed(MODELS.items()):
        places = "--data", SHARED / "rats", "--work", root / name, "--out", root / "x.csv"
        whole_runs[name] = egogat("run", *places, f"--set=precision={precision}", *options)
    baseline = measure(SHARED.parent / "plain_baseline.py", SHARED / "rats", root / "baseline.csv")
    features_s, _, prediction_s = map(float, re.findall(r": ([\d.]+) s", baseline.output))
    train, test = count_frames(root / "rats", "train"), count_frames(root / "rats", "test")

    def print_rates(job: str, ours: float, theirs: float) -> None:
        print_row(job, f"{ours:,.0f} frames/s", f"{theirs:,.0f} frames/s", f"{ours / theirs:.1f} times")

    for name, (options, precision) in MODELS.items():
        took = predict(root / name / "model", root / "unseen", f"--set=precision={precision}")
        print_rates(f"05_predict.py --model, {name} ({took})", 10 * (train + test) / took.seconds, test / prediction_s)
        if not options:
            whole = whole_runs[name]
            print_row(f"whole run, {name}", whole, baseline, f"{baseline.seconds / whole.seconds:.1f} times")
    preparing_s = sum(results["rats-x10"][stage].seconds for stage in STAGES[:2])
    print_rates("stages 1 and 2", 10 * train / preparing_s, train / features_s)
    recording = next((SHARED / "rats/test_tracking").rglob("*.parquet"))
    calls = measure("-Wignore", "-c", API, root / "default/model", recording)
    print_row("Python API, one rat video", calls.output.strip())


def predict(model: Path, data: Path, *options: str) -> Measurement:
    return measure("05_predict.py", "--model", model, "--data", data, "--out", data / "submission.csv", *options)


def time_one_video(folder: Path) -> None:
    """The one test video of this input, with one worker and with two, in turns. Each time is the median of three."""
    model, data = folder / "work/model", folder / "data"
    whole = [predict(model, data, f"--set=workers={count}").seconds for count in (1, 2) * 3]
    again = measure("-c", AGAIN, "predict", "--model", model, "--data", data, "--out", data / "submission.csv")
    started_up = [float(seconds) for seconds in re.findall(r"took ([\d.]+)", again.output)]
    for job, times in {"whole process": whole, "after start-up": started_up[1:]}.items():
        one, two = median(times[::2]), median(times[1::2])
        print_row(f"one long video, 1 worker and 2, {job}", f"{one:.1f} s", f"{two:.1f} s", f"{one / two:.2f} times")


def time_same_videos(folder: Path) -> None:
    """Stage 5 and `export`, when each has to predict every video of this input."""
    model, data = folder / "work/model", folder / "unseen"
    inputs.repeated(folder / "data", data, 1, all_as_test=True)
    stage, export = predict(model, data), egogat("export", "--model", model, "--data", data, "--out", data / "export")
    print_row("all short videos, stage 5 and export", stage, export, f"{export.seconds / stage.seconds:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="*", choices=INPUTS, default=INPUTS)
    parser.add_argument("--skip", nargs="*", choices=(*OTHERS, "review", "baseline"), default=[])
    parser.add_argument("--set", nargs="*", default=[SHORT_TRAINING], metavar="KEY=VALUE", help="for the five stages")
    args = parser.parse_args()
    names = [name for name in args.inputs if "rats" not in name or SHARED.is_dir()]
    with tempfile.TemporaryDirectory() as temporary:
        root, settings = Path(temporary), [f"--set={setting}" for setting in args.set]
        warm = ["--data", root / "warm", "--work", root / "warmed", "--out", root / "warm.csv", "--set=max_steps=1"]
        egogat("simulate", "--out", root / "warm", "--videos", 3, "--seconds", 20)
        print_row("first run, compiling if it must", "run", egogat("run", *warm))
        print_row("none", "--help", f"{egogat('--help').seconds:.2f} s")
        results = {name: time_commands(name, root / name, args.skip, settings) for name in names}
        if "5-hours" in results:
            time_one_video(root / "5-hours")
        if "2000-short" in results:
            time_same_videos(root / "2000-short")
        if {"rats", "rats-x10"} <= results.keys() and "baseline" not in args.skip:
            against_baseline(root, results)


if __name__ == "__main__":
    main()
