"""The product as others meet it: installed, on Kaggle, from Python, and with a model saved by an earlier release."""

import json
import os
import runpy
import shutil
import site
import subprocess
import sys
import venv

import pytest
from pipeline import CHECKOUT, TINY, egogat, finish, snapshot, start, steps

from lib.config import Settings
from lib.io.submission import read_submission
from lib.stages import kaggle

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
sys.modules.update(dict.fromkeys(["h5py", "sleap_io", "dask"]))
"""


def run_notebook(name, inputs, working, **choices):
    """With a checkout attached, and `choices` set after the first cell."""
    checkout = inputs / "datasets/someone/egogat/egogat-main"
    shutil.copytree(CHECKOUT / "lib", checkout / "lib", dirs_exist_ok=True)
    shutil.copytree(CHECKOUT / "tests/model_format_2", checkout / "tests/model_format_2", dirs_exist_ok=True)
    shutil.copy(CHECKOUT / "05_predict.py", checkout)
    working.mkdir()
    (working / "sitecustomize.py").write_text(OFFLINE_AND_READ_ONLY)
    cells = json.loads((CHECKOUT / "kaggle" / name).read_bytes())["cells"]
    code = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    code[1:1] = [f"{variable} = {value!r}" for variable, value in choices.items()]
    before, env = snapshot(inputs), {"PYTHONPATH": str(working), "INPUTS": str(inputs), "HOME": str(inputs)}
    output = finish(start("-c", "\n".join(code).replace("/kaggle/input", inputs.as_posix()), cwd=working, env=env))
    assert snapshot(inputs) == before
    return output


def test_the_kaggle_notebook_finds_its_read_only_inputs_and_runs_offline(trained, tmp_path):
    inputs = tmp_path / "input"
    shutil.copytree(trained / "work", inputs / "notebooks/someone/train/work")
    shutil.copytree(trained / "data", inputs / "competitions/MABe-mouse-behavior-detection")
    run_notebook("submit.ipynb", inputs, tmp_path / "working")
    assert (tmp_path / "working/submission.csv").read_bytes() == (trained / "sub.csv").read_bytes()


def test_the_training_notebook_stops_in_time_and_goes_on_from_its_own_output(trained, tmp_path, monkeypatch):
    inputs = tmp_path / "input"
    shutil.copytree(trained / "work", inputs / "notebooks/someone/train/work")
    shutil.copytree(trained / "data", inputs / "competitions/mabe")
    assert "Time is up" in run_notebook("train.ipynb", inputs, tmp_path / "first", HOURS=1e-6, OPTIONS=[])
    assert not (tmp_path / "first/work/features").exists()
    shutil.rmtree(inputs / "notebooks/someone/train")
    (tmp_path / "first").rename(inputs / "notebooks/someone/train")
    monkeypatch.setattr(kaggle, "_run", lambda *arguments, seconds: egogat(*arguments))
    weights = {path.name: path.read_bytes() for path in trained.glob("work/trained/*/member_*")}
    monkeypatch.setattr("lib.training.loop._Trainer", None)  # whatever is trained already must not be trained again
    kaggle.train(inputs, tmp_path / "second/work", 1.0, [])
    assert weights == {path.name: path.read_bytes() for path in tmp_path.glob("second/work/trained/*/member_*")}
    assert (tmp_path / "second/submission.csv").read_bytes() == (trained / "sub.csv").read_bytes()


@pytest.mark.parametrize(
    ("version", "system", "machine", "macos", "cause"),
    [
        ("3.9.6", "Linux", "x86_64", "", "needs 3.11"),
        ("3.12.1", "Darwin", "x86_64", "15.0", "Intel"),
        ("3.12.1", "Darwin", "arm64", "13.6", "macOS 14"),
    ],
)
def test_a_machine_that_cannot_install_is_told_why_first(monkeypatch, version, system, machine, macos, cause):
    runpy.run_path(CHECKOUT / ".ci/check_python.py")
    monkeypatch.setattr("platform.python_version_tuple", lambda: version.split("."))
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("platform.mac_ver", lambda: (macos,))
    with pytest.raises(SystemExit, match=cause):
        runpy.run_path(CHECKOUT / ".ci/check_python.py")


def test_the_manual_lists_every_setting():
    manual = (CHECKOUT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in vars(Settings()) if f"`{name}`" not in manual] == []


@pytest.mark.skipif(sys.platform != "linux", reason="its DataLoader forks")
def test_the_gpu_benchmark_runs_on_a_cpu():
    output = finish(start("-m", "benchmarks.gpu", "--device", "cpu", "--small"))
    assert "mean difference" in output and output.count("tokens/s") == 2
