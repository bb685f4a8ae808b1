"""The five stages as users run them: results, reruns and errors."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
from pipeline import (
    CHECKOUT,
    TINY,
    edit_parquet,
    edit_table,
    egogat,
    finish,
    keep_rows,
    newest,
    refused,
    snapshot,
    start,
    steps,
)

from lib.io.submission import read_submission, require_exclusive
from lib.io.tensors import read_tensors

QUICK = [*TINY, *steps(8)]


def test_learns_the_simulated_actions_far_above_chance(trained):
    scores = pd.read_csv(next(trained.glob("work/runs/*/scores.csv")))
    assert set(scores.action) == {"approach", "attack", "chase", "mount", "rear", "sniff"}
    assert scores.groupby("action").f1.mean().min() > 0.5  # no action fills a fifth of the time


def test_the_submission_is_valid_and_in_each_videos_own_frames(trained):
    assert (
        (trained / "sub.csv")
        .read_text()
        .startswith("row_id,video_id,agent_id,target_id,action,start_frame,stop_frame\n0,")
    )
    bouts, videos = read_submission(trained / "sub.csv"), pd.read_csv(trained / "data/test.csv", index_col="video_id")
    require_exclusive(bouts, trained / "sub.csv")
    assert videos.frames_per_second.nunique() > 1 and set(bouts.video_id) == set(videos.index)
    for video, own in bouts.groupby("video_id"):
        frames = videos.frames_per_second[video] * videos.video_duration_sec[video]
        assert 0.8 * frames < own.stop_frame.max() <= frames
        assert set(own.agent_id + "," + own.target_id + "," + own.action) <= set(
            json.loads(videos.behaviors_labeled[video])
        )


def test_the_model_folder_alone_gives_the_same_submission(trained, tmp_path):
    shutil.copytree(trained / "work/model", tmp_path / "copy")
    egogat("predict", "--model", tmp_path / "copy", "--data", trained / "data", "--out", tmp_path / "sub.csv")
    assert (tmp_path / "sub.csv").read_bytes() == (trained / "sub.csv").read_bytes()


def test_the_same_seed_gives_the_same_submission(small):
    for work, seed in (("a", 1), ("b", 1), ("c", 2)):
        egogat("run", "--work", work, "--out", f"{work}.csv", "--seed", seed, *TINY, *steps(40))
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes() != Path("c.csv").read_bytes()
    assert newest(Path("a"), "runs/*/run.json")["held_out"] == newest(Path("c"), "runs/*/run.json")["held_out"]


def test_a_rerun_redoes_what_changed_and_nothing_else(small):
    def rewritten(*options):
        before = snapshot(Path("work"))
        egogat("run", *options)
        changed = [path for path, time in snapshot(Path("work")).items() if before.get(path) != time]
        return pd.Series([path.parts[1] for path in changed if len(path.parts) > 2], dtype=str).value_counts()

    first = rewritten(*QUICK)
    assert rewritten().empty
    assert set(rewritten("--set=merge_gap_s=1").index) == {"runs", "model", "probabilities"}
    assert set(rewritten("--seed=3").index) == {"trained", "runs", "model", "probabilities"}
    assert set(rewritten("--set=rate=10").index) == {"features", "trained", "runs", "model", "probabilities"}
    assert rewritten("--set=workers=2", "--set=micro_batch=128").empty
    curve = newest(Path("work"), "trained/*/training.json")["members"][0]["curve"]  # has the seconds that it took
    assert set(rewritten("--set=mirror_views=true", "--set=prediction_window=64").index) >= {"trained", "runs"}
    assert newest(Path("work"), "trained/*/training.json")["members"][0]["curve"] == curve

    tracking, labels, test = (
        min(Path("data").glob(f"{kind}/*/*")) for kind in ("train_tracking", "train_annotation", "test_tracking")
    )
    edit_parquet(labels, lambda bouts: bouts[1:])
    after = rewritten()
    assert "pose" not in after and after["features"] == 4 and "model" in after
    assert first["features"] == 6 * (4 + 2)  # a video has targets for each pair, and features at two frame rates
    edit_parquet(tracking, lambda points: points.assign(x=points.x + 1))
    after = rewritten()
    assert after["pose"] == 3 and after["features"] == first["features"] / 6
    submission = Path("submission.csv").stat().st_mtime_ns
    edit_parquet(test, lambda points: points[points.video_frame < 300])
    assert (
        set(rewritten().index) == {"pose", "probabilities"} and Path("submission.csv").stat().st_mtime_ns > submission
    )
    assert len(list(Path("work/pose").glob("*/*.json"))) == 7


def test_the_scripts_rerun_alone_without_torch_or_numba(small):
    egogat("run", *QUICK)
    for script in sorted(CHECKOUT.glob("0*.py")):
        output = finish(start("-X", "importtime", script, cwd=small))
        assert " torch\n" not in output and " numba\n" not in output


def test_a_stage_out_of_order_names_the_script_to_run(small, capsys):
    assert "lib preprocess" in refused(capsys, "train") and not Path("work").exists()
    egogat("preprocess", *QUICK)
    for command, script in (
        ("train", "lib features"),
        ("features", None),
        ("tune", "lib train"),
        ("train", None),
        ("predict", "lib tune"),
    ):
        if script:
            assert script in refused(capsys, command)
        else:
            egogat(command)
    keep_rows("data/train.csv", slice(1, None))
    assert "lib preprocess" in refused(capsys, "tune")


def rename_part(old, new):
    for path in Path("data").glob("*_tracking/*/*"):
        edit_parquet(path, lambda points: points.assign(bodypart=points.bodypart.astype(str).replace(old, new)))


FAULTS = {
    "train.csv: no such file": lambda: Path("data/train.csv").unlink(),
    "frames_per_second": lambda: edit_table(Path("data/train.csv"), lambda table: table.pop("frames_per_second")),
    "no column x": lambda: [edit_parquet(p, lambda t: t.drop(columns="x")) for p in Path("data").glob("train_tr*/*/*")],
    "listed twice": lambda: edit_table(Path("data/train.csv"), lambda table: table.update({"video_id": [7, 7]})),
    "unknown key": lambda: Path("data/dataset.toml").write_text("undirectd = []"),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_bad_input_names_file_and_cause_and_touches_nothing(small, capsys, cause):
    egogat("run", *QUICK)
    before = snapshot(Path("work"))
    FAULTS[cause]()
    message = refused(capsys, "run")
    assert cause in message and str(small / "data") in message
    assert snapshot(Path("work")).items() >= before.items()


def test_a_declared_part_name_is_used_and_travels_with_the_model(small):
    egogat("run", *QUICK, "--out", "before.csv")
    rename_part("tail_base", "blob")
    Path("data/dataset.toml").write_text('[body_parts]\ntail_base = "blob"')
    egogat("run")
    Path("data/dataset.toml").unlink()
    egogat("predict", "--model", "work/model", "--out", "after.csv")
    assert Path("before.csv").read_bytes() == Path("after.csv").read_bytes()


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--set=widht=3", "width"),
        ("--set=width=x", "whole number"),
        ("--set=rate=nan", "number"),
        ("--config=no.toml", "no.toml"),
    ],
)
def test_a_bad_setting_is_refused_and_not_remembered(small, capsys, option, cause):
    assert cause in refused(capsys, "preprocess", option)
    egogat("preprocess")
    refused(capsys, "preprocess", "--data", "nowhere")
    egogat("features")


def test_the_paper_preset_takes_training_steps(small):
    egogat("run", "--preset", "paper", "--set=batch=2", "--set=micro_batch=1", "--set=max_steps=2", "--set=window=16")
    record = newest(Path("work"), "trained/*/training.json")
    assert [point["step"] for point in record["members"][0]["curve"]] == [1, 2]
    assert (record["settings"]["width"], record["settings"]["blocks"], record["settings"]["graph_layers"]) == (
        512,
        8,
        3,
    )


def test_minutes_set_the_length(small):
    egogat("run", *QUICK, "--minutes", 0.02)
    assert newest(Path("work"), "trained/*/training.json")["members"][0]["curve"][-1]["seconds"] >= 1.2


def test_one_labelled_video_trains_without_a_score(small):
    keep_rows("data/train.csv", slice(1))
    egogat("run", *QUICK)
    assert newest(Path("work"), "runs/*/run.json")["score"] is None and len(read_submission(Path("submission.csv")))


def test_test_videos_never_influence_the_model(small):
    egogat("run", *QUICK, "--work", "a")
    edit_parquet(min(Path("data").glob("test_tracking/*/*")), lambda points: points.assign(x=points.x * 1.5))
    egogat("run", *QUICK, "--work", "b")
    models = [json.loads(Path(work, "model/model.json").read_bytes()) for work in "ab"]
    assert models[0] == models[1]
    weights = [read_tensors(Path(work, "model/member_0.safetensors"))[0] for work in "ab"]
    assert weights[0] and all(torch.equal(weights[0][name], weights[1][name]) for name in weights[0])
