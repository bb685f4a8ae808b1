"""What real files do wrong, and what training and prediction make of it."""

import json
import shutil
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline import TINY, edit_parquet, edit_table, egogat, steps

import lib
from lib.data.video import parse_whitelist
from lib.io.submission import read_submission
from lib.io.tracking import read_annotation, read_tracking
from lib.stages import preprocess
from lib.work.folder import open_work
from lib.work.poses import open_recording


def test_stray_quotes_are_stripped_for_training():
    entries = ["'mouse1','mouse2','sniff'", "mouse1','mouse2','attack'", "mouse1,mouse2,sniff", "mouse2,self,it's, odd"]
    assert parse_whitelist(entries) == {(1, 2): ["attack", "sniff"], (2, 2): ["it's, odd"]}


def test_stage_1_sets_aside_and_says_why(small, capsys):
    videos = pd.read_csv("data/train.csv").video_id
    tracking, labels = (
        [Path(f"data/train_{kind}/SimAlder/{v}.parquet") for v in videos] for kind in ("tracking", "annotation")
    )
    labels[0].unlink()
    edit_table(
        Path("data/train.csv"), lambda t: t.update({"behaviors_labeled": {1: "[]"}, "video_duration_sec": {4: 3}})
    )
    edit_parquet(tracking[2], lambda points: points[points.video_frame < 600])
    tracking[3].write_bytes(tracking[3].read_bytes()[:999])
    edit_parquet(tracking[4], lambda points: points[points.video_frame >= 100])
    edit_parquet(labels[5], lambda bouts: pd.concat([bouts, bouts[:1].assign(stop_frame=0)]))
    with open_work(Path("work"), create=True) as work:
        labelled = preprocess.run(work).labelled
        assert np.isnan(open_recording(work, labelled[0]).pose[:100]).all()
    assert [e.video.id for e in labelled] == list(videos[4:])
    assert labelled[0].pose.frames == 900 and labelled[0].span((1, 2))[0] >= 100
    assert len(labelled[1].bouts) == len(read_annotation(labels[5])) - 1
    summary = capsys.readouterr().out.splitlines()
    for index, why in {
        0: "no annotation",
        1: "no whitelist",
        2: "another clock",
        3: "broken",
        5: "stop <= start",
    }.items():
        assert any(why in line and str(videos[index]) in line for line in summary)
    assert not list(Path("work/pose").rglob(f"*{videos[1]}*"))  # unlabelled videos cost nothing


def test_rows_may_come_in_any_order_and_number(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    values = rng.uniform(1, 9, (50, 2, 3, 3)).astype(np.float32)
    index = pd.MultiIndex.from_product([range(50), [1, 4], list("abc")], names=["video_frame", "mouse_id", "bodypart"])
    points = pd.DataFrame(values.reshape(-1, 3), index, ["x", "y", "likelihood"]).reset_index()
    points.astype({"mouse_id": "uint64"}).sample(frac=1, random_state=0).to_parquet(tmp_path / "a", row_group_size=70)
    monkeypatch.setattr("lib.io.tracking.BLOCK_ROWS", 64)
    tracks = read_tracking(tmp_path / "a")
    assert (tracks.animals, tracks.parts) == (["1", "4"], ["a", "b", "c"])
    np.testing.assert_array_equal(np.concatenate([tracks.xy, tracks.likelihood[..., None]], axis=-1), values)


def test_int16_frames_do_not_overflow_and_absurd_ones_are_refused(tmp_path):
    points = pd.DataFrame(
        {"video_frame": np.int16([32767]), "mouse_id": np.int8([2]), "bodypart": "nose", "x": 3, "y": 4}
    )
    pd.concat([points, points.assign(bodypart="neck", x=0, y=0)]).to_parquet(tmp_path / "a.parquet")
    np.testing.assert_array_equal(read_tracking(tmp_path / "a.parquet").xy[32767], [[[np.nan, np.nan], [3, 4]]])
    points.assign(video_frame=10**12).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(Exception, match="video_frame runs from"):
        read_tracking(tmp_path / "a.parquet")


@pytest.fixture
def unseen(trained, tmp_path):
    """A copy of the test videos, and a function that predicts them."""
    shutil.copytree(trained / "data/test_tracking", tmp_path / "test_tracking")
    shutil.copy(trained / "data/test.csv", tmp_path)

    def predict():
        egogat("predict", "--model", trained / "work/model", "--data", tmp_path, "--out", tmp_path / "sub.csv")
        return read_submission(tmp_path / "sub.csv")

    return predict


def test_broken_test_videos_are_reported_and_the_rest_written(unseen, tmp_path, capsys):
    broken, empty, sound = sorted(tmp_path.glob("test_tracking/*/*"))
    broken.write_text("not parquet")
    edit_parquet(empty, lambda points: points[:0])
    assert set(unseen().video_id) == {int(sound.stem)}
    warnings = capsys.readouterr().err
    assert broken.name in warnings and empty.name in warnings


def test_an_action_that_a_lab_never_showed_is_predicted_only_for_an_unseen_lab(unseen, tmp_path):
    whitelist = json.dumps(["mouse1,mouse2,approach", "mouse2,mouse1,approach", "mouse1,mouse2,dance"])
    table = pd.read_csv(tmp_path / "test.csv").query("lab_id == 'SimBirch'").assign(behaviors_labeled=whitelist)
    table.to_csv(tmp_path / "test.csv")
    nothing = unseen()
    assert len(nothing) == 1 and (nothing.start_frame == nothing.stop_frame).all()  # the scorer needs a row
    table.assign(lab_id="New", mouse1_id="stranger").to_csv(tmp_path / "test.csv")
    (tmp_path / "test_tracking/SimBirch").rename(tmp_path / "test_tracking/New")
    found = unseen()
    assert set(found.action) == {"approach"} and (found.stop_frame - found.start_frame).sum() > 10


def test_without_a_whitelist_the_models_applies_and_only_in_the_window(unseen, tmp_path):
    before = unseen()
    table = pd.read_csv(tmp_path / "test.csv")
    table.assign(behaviors_labeled="", window_start_frame=200, window_stop_frame=550).to_csv(tmp_path / "test.csv")
    found = unseen()
    assert found.start_frame.min() >= 200 and found.stop_frame.max() <= 550
    assert set(found.video_id) == set(before.video_id) and set(found.action) <= set(before.action)


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_result(unseen, tmp_path):
    before = unseen()
    text = pd.read_csv(tmp_path / "test.csv").rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
    (tmp_path / "test.csv").write_text(f"Test videos;;\n;;\n{text};;\n", encoding="utf-8-sig", newline="\r\n")
    pd.testing.assert_frame_equal(unseen(), before)


def test_overlapping_labels_are_both_learnt_but_the_submission_is_exclusive(small):
    for path in Path("data").glob("train_annotation/*/*"):
        edit_parquet(path, lambda b: pd.concat([b, b[b.action == "chase"].assign(action="run")]))
    for name in ("train", "test"):
        table = pd.read_csv(f"data/{name}.csv")
        table.assign(behaviors_labeled=table.behaviors_labeled.str.replace("mount", "run")).to_csv(f"data/{name}.csv")
    egogat("run", *TINY, *steps(150))
    f1 = pd.read_csv(next(Path("work").glob("runs/*/agreement.csv")), index_col="action").f1
    assert min(f1["chase"], f1["run"]) > 0.7
    bouts = read_submission(Path("submission.csv")).sort_values("start_frame").groupby(["agent_id", "target_id"])
    assert not (bouts.start_frame.shift(-1) < bouts.stop_frame.shift(0)).any()


def test_a_part_that_training_never_saw_changes_no_prediction(small):
    egogat("run", *TINY, *steps(60), "--set=sightings=true")

    def add_midpoint(rows):
        tail = rows[rows.bodypart == "tail_base"]
        return pd.concat([rows, tail.assign(bodypart="tail_midpoint", x=tail.x + 40)])

    for path in Path("data/test_tracking").rglob("*.parquet"):
        edit_parquet(path, add_midpoint)
    egogat("predict", "--model", "work/model", "--data", "data", "--out", "after.csv")
    assert (
        len(read_submission(Path("after.csv"))) and Path("after.csv").read_text() == Path("submission.csv").read_text()
    )


def test_a_pair_whose_only_action_never_occurs_does_no_harm(small):
    def add_digging(table):
        table["behaviors_labeled"] = [
            json.dumps([*(e for e in json.loads(own) if not e.startswith("mouse2,self")), "mouse2,self,dig"])
            for own in table.behaviors_labeled
        ]

    edit_table(Path("data/train.csv"), add_digging)
    egogat("run", *TINY, *steps(2))
    assert "dig" not in Path("submission.csv").read_text()


def seconds_found(trained, change, fps=30):
    """Of each action by mouse 1, in SimAlder's videos after `change`."""
    model, found = lib.load_model(trained / "work/model"), []
    for path in sorted(trained.glob("data/*_tracking/SimAlder/*")):
        tracks = read_tracking(path)
        with warnings.catch_warnings(action="ignore"):
            found.append(model.predict(change(tracks.xy), fps, 18, body_parts=tracks.parts, lab="SimAlder"))
    bouts = pd.concat(found).query("agent == 'mouse1'")
    return (bouts.stop_s - bouts.start_s).groupby(bouts.action.to_numpy()).sum()


def test_a_slower_camera_gives_the_same_times(trained):
    full, half = seconds_found(trained, lambda xy: xy), seconds_found(trained, lambda xy: xy[::2], fps=15)
    assert full["attack"] > 5 and half.to_dict() == pytest.approx(full.to_dict(), rel=0.15, abs=1)


@pytest.mark.parametrize("entry_frame", [900, 10**6], ids=["late", "never"])
def test_rearing_is_found_without_the_partner(trained, entry_frame):
    def without_partner(xy):
        xy[:entry_frame, 1] = np.nan
        return xy if entry_frame < len(xy) else xy[:, :1]

    together = seconds_found(trained, lambda xy: xy)["rear"]
    assert together > 3 and seconds_found(trained, without_partner)["rear"] == pytest.approx(together, rel=0.3)
