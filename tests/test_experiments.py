"""Folds, fine-tuning, compare, blend and ablate."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline import TINY, edit_table, egogat, newest, refused, snapshot, steps

from lib.evaluate.metric import interval, overall, resampled_f1
from lib.io.tensors import read_tensors
from lib.predict.model_folder import read_model


def test_folds_hold_out_every_video_once(small):
    egogat("run", *TINY, *steps(8), "--folds", 3, "--set=workers=2", "--set=mirror_views=true", "--set=blocks=4")
    assert len(list(Path("work").glob("trained/*/member_*"))) == 3
    assert [student.settings.blocks for student in read_model(Path("work/model")).members] == [2]
    assert newest(Path("work"), "runs/*/run.json")["held_out"] == sorted(pd.read_csv("data/train.csv").video_id)


def test_a_student_answers_more_like_its_teachers_together_than_one_of_them_does(small):
    def probabilities(*options):
        egogat("run", *TINY, *steps(60), "--folds", 2, *options)
        return pd.read_parquet(max(Path("work").glob("probabilities/*/test.parquet"), key=os.path.getmtime)).probability

    one, together, student = (
        probabilities("--folds", 1),
        probabilities("--set=students=0"),
        probabilities("--set=students=1"),
    )
    assert 0 < (student - together).abs().mean() < (one - together).abs().mean()


def test_fine_tuning_starts_ahead_on_a_new_lab(trained, small):
    egogat("simulate", "--out", "other", "--labs", "SimAlder", "--videos", 4, "--seconds", 40, "--seed", 9)
    pd.read_csv("other/train.csv").assign(lab_id="New").to_csv("other/train.csv")
    for folder in Path("other").glob("train_*/SimAlder"):
        folder.rename(folder.with_name("New"))
    scores = []
    for start in ([], ["--init", trained / "work/model", "--set=width=64"], ["--set=sightings=true"]):
        egogat("run", "--data", "other", *TINY, *steps(5), *start)
        scores.append(newest(Path("work"), "runs/*/run.json")["score"])
    assert min(scores[1:]) > scores[0] + 0.2


def test_runs_do_not_overwrite_each_other_and_can_be_compared_and_blended(small, capsys):
    egogat("run", *TINY, *steps(3), "--folds", 2, "--set=students=0", "--name", "short")
    first = snapshot(next(Path("work").glob("runs/*/model")))
    egogat("run", *steps(60), "--set=rate=10", "--set=sightings=true", "--name", "long")
    assert snapshot(Path("work/runs")).items() >= first.items()
    capsys.readouterr()
    egogat("compare", "short", "long")
    *_, difference, low, _, high = next(
        line for line in capsys.readouterr().out.splitlines() if "(score)" in line
    ).split()
    assert 0 < float(low) <= float(difference) <= float(high)
    egogat("blend", "short", "long", "--out", "both", "--name", "both")
    assert [member.settings.rate for member in read_model(Path("both")).members] == [7.5, 7.5, 10, 10]
    egogat("predict", "--model", "both")
    egogat("compare")
    assert "a blend" in capsys.readouterr().out
    Path("dataset.toml").write_text("# mine")
    assert "dataset.toml" in refused(capsys, "blend", "short", "long", "--out", ".")
    assert Path("dataset.toml").read_text() == "# mine"
    assert "no single run" in refused(capsys, "compare", "short", "typo")


def test_intervals_are_paired():
    tp = np.arange(10, 110, 10)
    first = pd.DataFrame({"video_id": range(10), "lab": "A", "action": "a", "tp": tp, "fp": 100 - tp, "fn": 100 - tp})
    second = first.assign(tp=tp + 1, fp=99 - tp, fn=99 - tp)
    a, b = overall(*resampled_f1([first, second], dict.fromkeys(range(10), "A")))
    assert interval(a) == pytest.approx((0.55, 0.37, 0.73), abs=0.02) and interval(b - a) == pytest.approx([0.01] * 3)


def test_ablate_runs_every_variant_and_resumes(small):
    options = ["ablate", *TINY, *steps(1), "--seeds", 2]
    egogat(*options, "--parts", "view")
    done = snapshot(Path("work/trained"))
    egogat(*options[:-1], 1)
    assert snapshot(Path("work/trained")).items() >= done.items()
    table = pd.read_csv("work/ablation/ablation.csv")
    assert len(table) == 27 and (table.groupby("part").difference.first() == 0).all() and table.difference.any()
    assert len(list(Path("work/trained").iterdir())) == 15 + 2 and Path("work/ablation/ablation.png").exists()


def test_pretraining_uses_unlabelled_videos_and_is_cached(small):
    edit_table(Path("data/train.csv"), lambda table: table.update({"behaviors_labeled": {0: "[]"}}))
    egogat("run", *TINY, *steps(60), "--set=pretrain_epochs=1")
    assert list(Path("work/features").rglob(f"{pd.read_csv('data/train.csv').video_id[0]}_1_2_*"))
    cached = snapshot(Path("work/pretrained"))
    egogat("run", "--seed", 1)
    assert snapshot(Path("work/pretrained")) == cached
    (weights, curve), member = read_tensors(*cached), read_tensors(Path("work/model/member_0.safetensors"))[0]
    assert curve[-1]["train"] < curve[0]["train"]
    assert np.corrcoef(weights["from_pair.weight"].flatten(), member["from_pair.weight"].flatten())[0, 1] > 0.8


def test_fine_tuning_from_the_work_folders_own_model_keeps_the_users_files(small):
    egogat("run", *TINY, *steps(5))
    Path("work/model/notes.txt").write_text("mine")
    egogat("run", "--init", "work/model")
    egogat("run")
    assert len(list(Path("work/trained").iterdir())) == 2 and Path("work/model/notes.txt").read_text() == "mine"
