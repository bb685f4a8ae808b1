"""The Python interface."""

import re
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lab_samples import dlc_frame, walk
from pipeline import CHECKOUT, TINY, egogat, steps

import lib
from lib.data.declarations import Declarations
from lib.importing.in_memory import open_pose
from lib.io.dataset import read_dataset
from lib.io.submission import write_submission
from lib.io.tracking import read_tracking
from lib.predict.model_folder import Verdict
from lib.simulate.video import Scene, simulate_video

PARTS = ("nose", "ear_left", "ear_right", "neck", "tail_base")
ANIMALS = ["resident", "intruder"]
ACTIONS = ("approach", "attack", "rear", "sniff")


def write_cage(number):
    """A DeepLabCut file and a table of its bouts, in the current folder."""
    xy, bouts = simulate_video(Scene(PARTS), 1200, np.random.default_rng(number), ACTIONS)
    levels = {"scorer": ["DLC"], "individuals": ANIMALS, "bodyparts": PARTS, "coords": ["x", "y", "likelihood"]}
    values = np.concatenate([xy, np.ones_like(xy[..., :1])], axis=3).reshape(len(xy), -1)
    pd.DataFrame(values, columns=pd.MultiIndex.from_product(levels.values(), names=levels)).to_csv(f"cage{number}.csv")
    rows = [(b.action, ANIMALS[b.agent], b.start / 30, b.stop / 30) for b in bouts]
    labels = pd.DataFrame(rows, columns=["behaviour", "subject", "start_s", "stop_s"])
    labels.to_csv(f"cage{number}_labels.csv", index=False)
    return labels


def assert_as_exported(table, path):
    exported = pd.read_csv(path)
    assert len(exported) and list(table) == list(exported)
    numbers = table.select_dtypes(float).columns
    np.testing.assert_allclose(table[numbers], exported[numbers].astype(float), atol=1e-4, rtol=1e-3)


def test_the_manuals_examples_run_and_agree_with_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "egogat", lib)
    quick = dict(option.split("=")[1:] for option in [*TINY, *steps(150)])
    monkeypatch.setattr(lib, "train", partial(lib.train, **quick), raising=False)
    for number in range(1, 6):
        write_cage(number)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/python.md").read_text("utf-8"), re.DOTALL):
        exec(example, names)

    assert len(names["moving"]) == 10 and (names["moving"].distance_cm > 50).all()
    egogat("export", "--out", "tables", "--bin-seconds", 30)
    for name in ("summary", "bins", "bouts", "comparisons"):
        assert_as_exported(names["results"][name], f"tables/{name}.csv")
    predicted = pd.read_csv("tables/bouts.csv").query("source == 'model'")
    assert len(predicted) and sorted(predicted.start_frame) == names["bouts"].start_frame.tolist()
    pd.testing.assert_frame_equal(names["bouts"], names["same_bouts"])
    relabelled = [{"pose": "cage5.csv", "fps": 30, "labels": names["bouts"]}]
    assert read_dataset(lib.import_recordings(relabelled, "again", model=names["model"])).videos[0].is_model_labelled
    stored = pd.read_parquet(next(Path("tables/probabilities").glob("cage5*"))).drop(columns=["frame", "source"])
    pd.testing.assert_frame_equal(names["probabilities"].reset_index(drop=True), stored)
    exported = pd.read_csv("tables/summary.csv").query("recording == 'cage5'")
    np.testing.assert_allclose(names["summary"].total_s, exported.total_s, atol=1e-4)


def test_tables_in_memory_import_as_their_files_do(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels, declarations = write_cage(1), {"self": ["rear"], "directed": ["approach", "attack", "sniff"]}
    Path("places.csv").write_text("name,x,y,radius\ncup,120,80,25\nnest,0,0,\nnest,90,0,\nnest,0,90,\n")
    files = {"pose": Path("cage1.csv"), "labels": "cage1_labels.csv", "landmarks": "places.csv"}
    places = {"cup": (120, 80, 25), "nest": [(0, 0), (90, 0), (0, 90)]}
    held = {"pose": lib.read_pose("cage1.csv"), "labels": labels, "landmarks": places, "name": "cage1"}
    first = lib.import_recordings(pd.DataFrame([files | {"fps": 30}]), "first", declarations)
    second = lib.import_recordings([held | {"fps": 30}], "second", declarations)
    assert read_dataset(first).videos == read_dataset(second).videos and read_dataset(first).videos[0].landmarks
    for path in first.rglob("*.parquet"):
        pd.testing.assert_frame_equal(pd.read_parquet(path), pd.read_parquet(second / path.relative_to(first)))
    with pytest.raises(lib.InputError, match=r"^recordings: line 2: fps is empty"):
        lib.import_recordings([files | {"fps": None}], "third")
    with pytest.raises(lib.InputError, match=r"^declarations: self cannot be"):
        lib.import_recordings([files | {"fps": 30}], "third", {"self": "rear"})


def test_empty_cells_of_a_dataframe_change_no_other(tmp_path):
    poses = [dlc_frame(walk(seed=seed)).droplevel("scorer", axis=1) for seed in (1, 2)]
    poses[1].attrs["landmarks"] = {"dish": [5, 6]}
    first = {"pose": poses[0], "name": "a", "fps": 30, "mouse1_id": 41, "landmarks": {"cup": (1, 2)}}
    data = lib.import_recordings(pd.DataFrame([first, {"pose": poses[1], "name": "b", "fps": 30}]), tmp_path / "data")
    videos = read_dataset(data, ("test",)).videos
    assert videos[0].columns["mouse1_id"] == "41"
    assert [[landmark.name for landmark in video.landmarks] for video in videos] == [["cup"], ["dish"]]


def test_mouse_1_is_the_same_track_as_in_import(tmp_path):
    dlc_frame(walk(), animals=("mouse2", "mouse1")).to_csv(tmp_path / "cage.csv")
    data = lib.import_recordings([{"pose": tmp_path / "cage.csv", "fps": 30}], tmp_path / "data")
    tracks = open_pose(tmp_path / "cage.csv", None, None, None, Declarations())[0]
    assert tracks.animals[0] == read_dataset(data, ("test",)).videos[0].columns["mouse1_name"] == "mouse1"
    pose = lib.read_pose(tmp_path / "cage.csv")
    assert open_pose(pose, None, pose.columns.unique("animal"), None, Declarations())[0].animals == ["mouse2", "mouse1"]
    with pytest.raises(lib.InputError, match="each animal once"):
        open_pose(pose, None, ["mouse1", "mouse1"], None, Declarations())


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nothing_is_reported_without_an_animal_or_for_a_behaviour_at_chance(trained):
    model = lib.load_model(trained / "work/model")
    pose = lib.read_pose(min(trained.glob("data/test_tracking/SimAlder/*")))
    ask = {"fps": 30, "px_per_cm": 18, "lab": "SimAlder"}
    whole = model.predict(pose, **ask)
    assert whole.start_frame.between(600, 1200).any()
    with_gap = pose.drop(index=range(600, 1200))
    assert not model.predict(with_gap, **ask).start_frame.between(600, 1199).any()
    unknown = model.probabilities(with_gap, **ask).drop(columns="time_s").isna()
    assert unknown[600:1200].all(axis=None) and not unknown[1300:].any(axis=None)
    summary = model.tables(pose, landmarks={"cup": (400, 350, 60)}, **ask)["summary"]
    assert "rule_near_cup" in set(summary.behaviour)

    action = whole.action[0]
    model._detector.model.verdicts["SimAlder"][action] = Verdict("at chance", at_chance=True)
    with pytest.warns(UserWarning, match=f"no better than chance.*{action}"):
        assert set(model.predict(pose, **ask).action) == set(whole.action) - {action}
    assert model.verdicts.query("lab == 'SimAlder' and action == @action").at_chance.all()


def test_training_and_scoring_give_the_commands_figures(trained, tmp_path):
    shutil.copytree(trained / "work", tmp_path / "work")
    model = lib.train(trained / "data", tmp_path / "work")
    (run,) = (tmp_path / "work/runs").glob("*/")
    np.testing.assert_allclose(model.scores.f1, pd.read_csv(run / "scores.csv").f1)
    write_submission(tmp_path / "held_out.csv", pd.read_parquet(run / "bouts.parquet").drop_duplicates("video_id"))
    assert 0 < lib.score(tmp_path / "held_out.csv", trained / "data").attrs["score"] < model.score


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_tracking_file_and_its_array_give_the_same_bouts(trained):
    video = pd.read_csv(trained / "data/test.csv").iloc[0]
    path = trained / f"data/test_tracking/{video.lab_id}/{video.video_id}.parquet"
    model, tracks = lib.load_model(trained / "work/model"), read_tracking(path)
    scale = video.frames_per_second, video.pix_per_cm_approx
    from_file = model.predict(path, *scale, lab=video.lab_id)
    from_array = model.predict(tracks.xy, *scale, body_parts=tracks.parts, animals=["1", "2"], lab=video.lab_id)
    pd.testing.assert_frame_equal(from_file, from_array)
    np.testing.assert_array_equal(tracks.xy, read_tracking(path).xy)
    assert len(from_file) and from_file.confidence.between(0, 1).all()
    with pytest.warns(UserWarning, match="cm long"):
        model.predict(path, scale[0], scale[1] / 2)
    pd.testing.assert_frame_equal(model.predict(path, scale[0], np.nan), model.predict(path, scale[0]))
    with pytest.raises(lib.InputError, match="body_parts"):
        model.predict(tracks.xy, 30)


def test_an_argument_of_the_wrong_type_is_named(trained, tmp_path):
    model = lib.load_model(trained / "work/model")
    recording = {"pose": np.ones((9, 2, len(PARTS), 2)), "fps": 30, "body_parts": PARTS}
    rows = [{"pose": min(trained.glob("data/test_tracking/*/*")), "fps": 30}]
    calls = [
        (partial(model.tables, **recording), "fps px_per_cm bin_seconds pose body_parts animals landmarks lab"),
        (partial(lib.tables, data=trained / "data"), "data model by bin_seconds scored"),
        (partial(lib.import_recordings, recordings=rows, out=tmp_path), "recordings out declarations model"),
        (partial(lib.train, data=tmp_path, work=tmp_path / "work"), "data work preset name"),
        (partial(lib.score, submission=tmp_path, data=tmp_path), "submission data"),
        (partial(lib.load_model, folder=model.folder), "folder device"),
        (lib.tables, "work"),
        (lib.read_pose, "path"),
    ]
    for call, names in calls:
        for name in names.split():
            with pytest.raises(lib.InputError, match=rf"^(setting )?{name}: "):
                call(**{name: object()})
    for name, value in {"fps": None, "animals": "ab", "landmarks": {"cup": "here"}, "pose": [[1], [2, 3]]}.items():
        with pytest.raises(lib.InputError, match=rf"^(setting )?{name}: "):
            model.predict(**recording | {name: value})
    with pytest.raises(lib.InputError, match=r"^recordings: "):
        lib.import_recordings(["cage.csv"], tmp_path)
