"""Files of probabilities, blends with them, and the files that stage 5 may replace."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline import egogat, newest, refused

from lib.errors import InputError
from lib.evaluate.metric import f1_interval, interval, overall, resampled_f1
from lib.io.probabilities import COLUMNS, probability_writer, read_probabilities

ROWS = [((1, 1), "rear"), ((1, 2), "sniff")]


@pytest.fixture
def project(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(trained, tmp_path / "copy"))
    return next(Path("work/probabilities").iterdir())


def test_probabilities_come_back_as_written_and_as_others_write_them(tmp_path):
    values, path = np.random.default_rng(0).random((2, 50), np.float32), tmp_path / "p.parquet"
    with probability_writer(path) as write:
        write(7, ROWS, values)
        write(8, ROWS, 1 - values)
    np.testing.assert_allclose(read_probabilities([path], 7, ROWS, 50), values, atol=6e-5)
    theirs = pd.read_parquet(path).query("video_frame >= 10").sample(frac=1, random_state=0)
    theirs.astype({"action": "category", "probability": float, "agent_id": float, "video_frame": "int16"}).to_parquet(
        path
    )
    found = read_probabilities([path], 7, [*ROWS, ((2, 1), "sniff")], 40)
    np.testing.assert_allclose(found[:2, 10:], values[:, 10:40], atol=6e-5)
    assert np.isnan(found[:, :10]).all() and np.isnan(found[2]).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"probability": 3.2}, "3.2"), ({"agent_id": "mouse1"}, "mouse1"), ({"action": None}, "action")],
)
def test_a_file_of_something_else_is_refused(tmp_path, change, cause):
    row = dict(zip(COLUMNS, [7, 1, 2, "sniff", 0, 0.5])) | change
    pd.DataFrame([row]).dropna(axis=1).to_parquet(tmp_path / "p.parquet")
    with pytest.raises(InputError, match=cause):
        read_probabilities([tmp_path / "p.parquet"], 7, ROWS, 5)


def test_the_written_probabilities_alone_give_the_runs_score_and_submission(project):
    own = newest(Path("work"), "runs/*/run.json")
    held_out = pd.read_parquet(project / "held_out.parquet")
    assert list(held_out) == COLUMNS
    assert set(held_out.video_id) == set(pd.read_csv(project / "folds.csv").video_id) == set(own["held_out"])
    egogat("blend", project, "--out", "again.csv")
    assert newest(Path("work"), "runs/*/run.json")["score"] == pytest.approx(own["score"], abs=0.003)
    first, again = (pd.read_csv(name).eval("stop_frame - start_frame").sum() for name in ("sub.csv", "again.csv"))
    assert again == pytest.approx(first, rel=0.01)


@pytest.mark.parametrize("name", ["held_out.parquet", "folds.csv", "test.parquet"])
def test_probabilities_that_were_cut_short_are_written_again(project, name):
    whole = (project / name).read_bytes()
    (project / name).write_bytes(whole[: len(whole) // 2])
    egogat("run", "--out", "sub.csv")
    assert (project / name).read_bytes() == whole


def test_a_blend_takes_another_models_files_through_to_a_submission(project, capsys):
    (run,) = Path("work").glob("runs/*/run.json")
    for name in ("held_out", "test"):
        table = pd.read_parquet(project / f"{name}.parquet").query("action == 'sniff'")
        table.assign(probability=1 - table.probability).to_parquet(f"their_{name}.parquet")
    egogat(
        "blend", run.parent.name, *["their_held_out.parquet", "their_test.parquet"] * 9, "--out", "b.csv", "--name", "b"
    )
    scores = [pd.read_csv(path.parent / "scores.csv").groupby("action").f1.mean() for path in (run, _other_run(run))]
    assert scores[1]["sniff"] < scores[0]["sniff"] / 2 and scores[1]["rear"] == scores[0]["rear"]
    before, after = (pd.read_csv(name, index_col="row_id").set_index("action") for name in ("sub.csv", "b.csv"))
    assert after.loc[["rear"]].equals(before.loc[["rear"]]) and not after.equals(before)
    egogat("compare", run.parent.name, "b")
    assert "only test videos" in refused(capsys, "blend", run.parent.name, "their_test.parquet", "--out", "c.csv")
    assert "lost.parquet" in refused(capsys, "blend", run.parent.name, "lost.parquet", "--out", "c.csv")


def _other_run(run):
    return next(path for path in Path("work").glob("runs/*/run.json") if path != run)


def test_a_submission_replaces_only_a_submission_as_we_wrote_it(project, capsys):
    Path("labels.csv").write_text(Path("sub.csv").read_text().replace("sniff", "attack"))
    for mine in [Path("labels.csv"), Path("data/test.csv"), next(Path("data").rglob("*.parquet"))]:
        before = mine.read_bytes()
        for command in (["predict"], ["predict", "--model", "work/model"], ["run", "--seed", 1]):
            assert "is not a submission" in refused(capsys, *command, "--out", mine)
        assert mine.read_bytes() == before and len(list(Path("work/trained").iterdir())) == 1
    egogat("predict", "--model", "work/model", "--out", "sub.csv")
    Path("sub.csv").write_text(Path("sub.csv").read_text().replace("sniff", "mount"))
    assert "is not a submission" in refused(capsys, "predict", "--out", "sub.csv")


def test_an_action_that_a_draw_lacks_is_left_out_of_both_runs():
    common = pd.DataFrame({"video_id": range(6), "lab": "A", "action": "a", "tp": 50, "fp": 50, "fn": 50})
    rare = pd.DataFrame({"video_id": [0], "lab": "A", "action": "b", "tp": 0, "fp": 0, "fn": 20})
    runs = [pd.concat([common, rare]), pd.concat([common, rare, rare.assign(video_id=1, fp=1, fn=0)])]
    first, second = overall(*resampled_f1(runs, dict.fromkeys(range(6), "A")))
    assert interval(second - first) == (0, 0, 0) and interval(first) == (0.25, 0.25, 0.5)
    assert f1_interval(common) == (0.5, 0.5) and np.isnan(f1_interval(common[:2])).all()
