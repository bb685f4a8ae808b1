"""The product as others meet it: installed, on Kaggle, from Python, and with a model saved by an earlier release."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pipeline import CHECKOUT, TINY, finish, snapshot, start, steps

import lib
from lib.config import Settings
from lib.io.submission import read_submission
from lib.io.tracking import read_tracking
from lib.predict.model_folder import FORMAT

SAVED = Path(__file__).parent / "model_format_1"
SOURCE = shutil.ignore_patterns("__pycache__")


def test_the_wheel_works_outside_the_checkout(tmp_path):
    shutil.copytree(CHECKOUT / "lib", tmp_path / "source/lib", ignore=SOURCE)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(CHECKOUT / name, tmp_path / "source")
    finish(start("-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, tmp_path / "source"))
    shutil.rmtree(tmp_path / "source")
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    python = shutil.which("python", path=scripts)
    finish(start("-m", "pip", "--python", python, "install", "--no-deps", next(tmp_path.glob("*.whl"))))
    env = os.environ | {"PYTHONPATH": os.pathsep.join(site.getsitepackages())}  # lends the dependencies
    for command in (
        ["simulate", "--out", "data", "--videos", "2", "--seconds", "20"],
        ["run", *TINY, *steps(5)],
        ["report", "--out", "report.html"],
    ):
        subprocess.run([scripts / "egogat", *command], cwd=tmp_path, env=env, check=True)
    assert len(read_submission(tmp_path / "submission.csv")) and (tmp_path / "report.html").exists()


# Any use of a socket, and any write among the inputs, stops the process: root would ignore file permissions.
OFFLINE_AND_READ_ONLY = """
import os, sys
def guard(event, arguments):
    writes = event == "os.mkdir" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
    if writes and str(arguments[0]).startswith(os.environ["INPUTS"]):
        raise PermissionError(13, "Read-only file system")
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(9)
sys.addaudithook(guard)
sys.modules.update(dict.fromkeys(["h5py", "sleap_io", "umap", "dask"]))
"""


def test_the_kaggle_notebook_runs_offline_on_read_only_inputs(trained, tmp_path):
    inputs = tmp_path / "input"
    shutil.copytree(CHECKOUT / "lib", inputs / "egogat/lib", ignore=SOURCE)
    shutil.copy(CHECKOUT / "05_predict.py", inputs / "egogat")
    shutil.copytree(trained / "work/model", inputs / "egogat-model")
    shutil.copytree(trained / "data", inputs / "MABe-mouse-behavior-detection")
    (tmp_path / "sitecustomize.py").write_text(OFFLINE_AND_READ_ONLY)
    cells = json.loads((CHECKOUT / "kaggle/submit.ipynb").read_bytes())["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    before, env = snapshot(inputs), {"PYTHONPATH": str(tmp_path), "INPUTS": str(inputs), "HOME": str(inputs)}
    finish(start("-c", code.replace("/kaggle/input", inputs.as_posix()), cwd=tmp_path, env=env))
    assert (tmp_path / "submission.csv").read_bytes() == (trained / "sub.csv").read_bytes()
    assert snapshot(inputs) == before


def test_the_api_gives_the_submissions_bouts_from_a_file_or_an_array(trained):
    video = pd.read_csv(trained / "data/test.csv").iloc[0]
    path = trained / f"data/test_tracking/{video.lab_id}/{video.video_id}.parquet"
    model, tracks = lib.load_model(trained / "work/model"), read_tracking(path)
    scale = video.frames_per_second, video.pix_per_cm_approx
    from_file = model.predict(path, *scale, lab=video.lab_id)
    from_array = model.predict(tracks.xy, *scale, body_parts=tracks.parts, animals=["1", "2"], lab=video.lab_id)
    pd.testing.assert_frame_equal(from_file, from_array)
    np.testing.assert_array_equal(tracks.xy, read_tracking(path).xy)
    expected = read_submission(trained / "sub.csv").query("video_id == @video.video_id")
    frames = [(t.stop_frame - t.start_frame).groupby(t.action).sum() for t in (from_file, expected)]
    pd.testing.assert_series_equal(*frames, rtol=0.1)  # the API knows no animal ids
    assert from_file.confidence.between(0, 1).all()
    with pytest.warns(UserWarning, match="cm long"):
        model.predict(path, scale[0], scale[1] / 2)
    with pytest.raises(lib.InputError, match="body_parts"):
        model.predict(tracks.xy, 30)


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_model_of_each_format_finds_what_it_found_when_it_was_saved(number):
    saved = SAVED.with_name(f"model_format_{number}")
    found = lib.load_model(saved / "model").predict(saved / "pose.parquet", 30, 18)
    expected = pd.read_csv(saved / "bouts.csv", dtype={"agent": str, "target": str})
    pd.testing.assert_frame_equal(found[["agent", "target", "action"]], expected[["agent", "target", "action"]])
    np.testing.assert_allclose(found[["start_frame", "stop_frame"]], expected[["start_frame", "stop_frame"]], atol=2)
    np.testing.assert_allclose(found.confidence, expected.confidence, atol=0.03)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("model.json", b'"format": 1', b'"format": 3', "format 3"),
        ("model.json", b"agent.nose.speed", b"agent.nose.haste", "other features"),
        ("model.json", b'"thresholds"', b'"limits"', "damaged"),
        ("model.json", b'"blocks": 2', b'"blocks": 3', "do not fit"),
        ("member_0.safetensors", b"dtype", b"", "cannot be read"),
    ],
)
def test_another_format_or_a_damaged_model_is_refused(tmp_path, file, old, new, cause):
    shutil.copytree(SAVED / "model", tmp_path / "model")
    (tmp_path / "model" / file).write_bytes((SAVED / "model" / file).read_bytes().replace(old, new))
    with pytest.raises(lib.InputError, match=cause):
        lib.load_model(tmp_path / "model")


def test_the_manual_lists_every_setting():
    manual = (CHECKOUT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in vars(Settings()) if f"`{name}`" not in manual] == []


@pytest.mark.skipif(sys.platform != "linux", reason="its DataLoader forks")
def test_the_gpu_benchmark_runs_on_a_cpu():
    output = finish(start("-m", "benchmarks.gpu", "--device", "cpu", "--small"))
    assert "mean difference" in output and output.count("tokens/s") == 2
