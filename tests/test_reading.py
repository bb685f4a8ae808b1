"""A data set's tables, its tracking and a submission, as other programs save them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from pipeline import edit_parquet, egogat

from lib.api import BehaviourModel
from lib.config import Settings
from lib.data.declarations import Declarations
from lib.data.recording import TAIL_TIP
from lib.data.tracks import Tracks
from lib.data.video import Video
from lib.errors import InputError
from lib.io.dataset import read_dataset
from lib.io.submission import read_submission
from lib.pose.loading import clean_tracks

VIDEOS = "lab_id,video_id,frames_per_second,pix_per_cm_approx,mouse1_id,mouse2_id,behaviors_labeled\n"
BOUTS = "video_id,agent_id,target_id,action,start_frame,stop_frame\n7,'mouse1','self','rear',0,5\n"


def videos(rows, folder):
    (folder / "train.csv").write_text(VIDEOS + rows, encoding="utf-8")
    return read_dataset(folder).videos


def test_na_is_an_empty_cell_and_no_animal(tmp_path):
    assert videos("NA,7,30,NA,M1,NA,NA\n", tmp_path) == videos("NA,7,30,,M1,,\n", tmp_path)
    assert [(video.lab, video.subjects) for video in read_dataset(tmp_path).videos] == [("NA", {"1": "m1"})]


def test_an_id_that_a_spreadsheet_rounded_is_refused(tmp_path):
    assert [v.id for v in videos("A,1.243316739E+09,30,9,,,\nA,1e+05,30,9,,,\n", tmp_path)] == [1243316739, 100000]
    with pytest.raises(InputError, match=r"line 2: video_id .* lost digits"):
        videos("A,1.24E+09,30,9,,,\n", tmp_path)


@pytest.mark.parametrize(
    ("cells", "column"),
    [
        ("1,2,sniff", "agent_id"),
        ("mouse1,Self,rear", "target_id"),
        ("mouse1,mouse2.,sniff", "target_id"),
        ("mouse1,mouse2,", "action"),
    ],
)
def test_a_misspelt_row_of_a_submission_is_not_dropped_silently(tmp_path, cells, column):
    (tmp_path / "sub.csv").write_text(f"{BOUTS}7,{cells},0,5\n", encoding="utf-8")
    with pytest.raises(InputError, match=f"line 3: {column}"):
        read_submission(tmp_path / "sub.csv")


def test_a_part_that_is_never_seen_is_derived_whether_it_has_rows_or_not(tmp_path):
    xy = np.tile(np.float32([[90, 10], [10, 10], [np.nan, np.nan]]), (20, 1, 1, 1))
    with_rows = Tracks(xy, ["1"], ["nose", "tail_base", "neck"])
    without = replace(with_rows, xy=xy[:, :, :2].copy(), parts=["nose", "tail_base"])
    first, second = (
        clean_tracks(tracks, Video(7, "A", "train", 30, 10), Declarations(), Settings(), tmp_path, tmp_path)[0]
        for tracks in (with_rows, without)
    )
    np.testing.assert_array_equal(first.pose, second.pose)
    assert np.isfinite(first.pose[:, :, :TAIL_TIP]).all() and (first.virtual == second.virtual).all()


def test_an_animal_with_rows_but_no_points_is_reported_in_training_and_prediction(trained, tmp_path, capsys):
    data = shutil.copytree(trained / "data", tmp_path / "data")
    for split in ("train", "test"):
        edit_parquet(min(data.glob(f"{split}_tracking/*/*")), lambda t: t.assign(x=t.x.where(t.mouse_id != 2)))
    egogat("preprocess", "--data", data, "--work", tmp_path / "work", "--set=workers=1")
    assert "2 x whitelists an animal that is never tracked" in capsys.readouterr().out
    egogat("predict", "--model", trained / "work/model", "--data", data, "--out", tmp_path / "sub.csv")
    assert "never tracked (mouse 2)" in capsys.readouterr().err


def test_more_animals_than_the_model_knows_are_not_passed_over_silently(trained):
    model = BehaviourModel(trained / "work/model")
    xy = np.tile(np.float32([[90, 10], [10, 10]]), (20, 3, 1, 1))
    with pytest.warns(UserWarning) as warnings:
        model.predict(xy, 30, 10, body_parts=["nose", "tail_base"], lab="SimAlder")
    assert any("no behaviour for mouse 3" in str(warning.message) for warning in warnings)
