"""`compare` and `blend`, on the finished runs of one work folder."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..config import Settings
from ..console import print_table, say
from ..data.catalogue import Bout, Catalogue, Entry
from ..errors import InputError, command_line
from ..evaluate.blending import Blend
from ..evaluate.metric import can_resample, interval, overall, resampled_f1
from ..io.files import read_json
from ..predict.decode import rows_of
from ..work.folder import WorkDir
from ..work.keys import digest
from ..work.parallel import parallel_map
from ..work.poses import current_catalogue, open_recording
from ..work.runs import Run, data_key, locate_run, run_names
from . import predict, tune


def find_run(root: Path, name: str) -> Run:
    """By its name, its key, or the start of its key."""
    key = run_names(root).get(name, Path(name).name)
    found = [run for run in _runs(root) if run.folder.name.startswith(key)]
    if len(found) != 1:
        remedy = f"List them: {command_line('compare', '--work', root)}"
        raise InputError(root / "runs", f"has no single run {name!r}", remedy)
    found[0].require_whole()
    return found[0]


def _runs(root: Path) -> list[Run]:
    return [Run(record.parent) for record in sorted(root.glob("runs/*/run.json"), key=lambda p: p.stat().st_mtime)]


def compare(root: Path, names: list[str]) -> None:
    if len(names) not in (0, 2):
        raise InputError("compare", f"was given {len(names)} run(s)", "Give two, or none to list them.")
    if not names:
        return _list_runs(root)
    runs = [find_run(root, name) for name in names]
    first, second = (read_json(run.record) for run in runs)
    if first["data"] != second["data"]:
        raise InputError(root, f"{names[0]} and {names[1]} ran on different videos or labels", "Run the older again.")
    counts = [pd.read_parquet(run.folder / "counts.parquet") for run in runs]
    both = set(first["held_out"]) & set(second["held_out"])
    videos = {video: lab for table in counts for video, lab in zip(table.video_id, table.lab) if video in both}
    if not videos:
        raise InputError(root, "the two runs hold out no video in common", "Run both with the same --folds.")
    keys, f1 = resampled_f1(counts, videos)
    columns = [*np.moveaxis(f1, -1, 0), overall(keys, f1)]
    rows, too_few = [], not can_resample(videos)
    for key, (a, b) in zip([*keys, ("all", "(score)")], columns):
        change, low, high = interval(b - a)
        if not np.isnan(change):  # an action that these videos never show has no F1
            rows.append([*key, a[0], b[0], f"{change:+.3f}", "NA" if too_few else f"{low:+.3f} to {high:+.3f}"])
    print_table(["lab", "action", *names, "difference", "95% interval"], rows)
    say(f"{len(videos)} held-out videos. The interval covers the choice of videos, not of training seeds.")


def _list_runs(root: Path) -> None:
    if not (runs := [run for run in _runs(root) if not run.damaged_files()]):
        raise InputError(root, "has no finished run", f"First run: {command_line('tune', '--work', root)}")
    default = Settings().of("pose", "features", "network", "training", "decoding")
    rows = []
    for run in runs:
        record, key = read_json(run.record), run.folder.name
        own = record["settings"]
        changes = [f"{k}={own[k]}" for k, value in default.items() if k != "by_lab" and own.get(k, value) != value]
        changes += [f"{lab}.{k}={value}" for lab, k, value in own.get("by_lab", [])]
        about = "a blend" if len(record["trainings"]) > 1 or record.get("outside") else " ".join(changes)
        rows.append([key, " ".join(name for name, k in run_names(root).items() if k == key), record["score"], about])
    print_table(["key", "name", "held-out score", "settings other than fast's"], rows)


def blend(work: WorkDir, names: list[str], out: Path, name: str | None) -> None:
    """Runs alone make a model folder. With files of probabilities among the members, the result is a submission."""
    catalogue = current_catalogue(work)
    outside = [Path(n) for n in names if n not in run_names(work.root) and _is_probabilities(Path(n))]
    runs = [find_run(work.root, n) for n in names if Path(n) not in outside]
    if mixed := [run for run in runs if read_json(run.record).get("outside")]:
        raise InputError(mixed[0].folder, "is a blend with files of probabilities", "Name its members instead.")
    trainings = list(dict.fromkeys(training for run in runs for training in run.trainings()))
    members, pose = Blend(trainings, outside, len(runs)), work.settings.of("pose")
    records = [read_json(training.record) for training in trainings]
    if any(r["data"] != data_key(catalogue) or not pose.items() <= r["settings"].items() for r in records):
        raise InputError(work.root, "a run was trained on other data, or pose cleaned otherwise", "Run it again.")
    if trainings and not members.held_out_videos():
        raise InputError(work.root, "the runs hold out no video in common", "Run them with the same --folds.")
    if outside:
        result, place = _blend_into_submission(work, catalogue, members, out)
    else:
        result, place = tune.finish(work, catalogue, trainings, None), f"model in {out}"
        result.publish(out)
    tune.name_run(work, result, name)
    say(f"blend: {tune.score_text(result)}; run {name or result.folder.name}, {place}")


def _is_probabilities(path: Path) -> bool:
    return path.suffix == ".parquet" or (
        path.is_dir() and any(path.glob("*.parquet")) and not Run(path).record.exists()
    )


def _blend_into_submission(work: WorkDir, catalogue: Catalogue, members: Blend, out: Path) -> tuple[Run, str]:
    from ..evaluate.held_out import tune_and_score
    from ..predict.inference import Predictor

    out = out if out.suffix == ".csv" else out / "submission.csv"
    predict.require_own_submission(out)
    tests = [entry for entry in catalogue.entries if entry.video.split == "test"]
    has_tests = members.check_outside({"train": catalogue.labelled, "test": tests})
    key = digest(locate_run(work, catalogue, members.trainings).folder.name, members.weight, members.checksums())
    result = Run(work.root / "runs" / key)
    model = tune_and_score(work, catalogue, members, result, quiet=False)
    if not has_tests:
        return result, "no submission, since no file has a test video"
    predictor = Predictor(model.members, model.vocabulary, work.settings)

    def bouts_of(entry: Entry) -> list[Bout]:
        listed = model.listed(entry)
        rows = rows_of(listed)
        own = np.array(list(predictor.probabilities(entry, open_recording(work, entry), listed)), np.float32)
        blended = members.with_outside(own.reshape(len(rows), entry.pose.frames), entry, rows, "test")
        return model.decoder.submitted_bouts(entry, rows, blended)

    videos = [entry.video for entry in tests]
    found = parallel_map(bouts_of, tests, replace(work.settings, backend="threads"), "predicting")
    predict.submit(out, {video.id: bouts for video, bouts in zip(videos, found)}, videos, model.thresholds.of)
    return result, f"submission in {out}"
