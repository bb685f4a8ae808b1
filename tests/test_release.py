"""The product as others meet it: installed, on Kaggle, from Python, and with a model saved by an earlier release."""

import json
import os
import shutil
import site
import subprocess
import sys
import venv

import pytest
from pipeline import CHECKOUT, TINY, finish, snapshot, start, steps

from lib.config import Settings
from lib.io.submission import read_submission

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


def test_the_manual_lists_every_setting():
    manual = (CHECKOUT / "docs/settings.md").read_text(encoding="utf-8")
    assert [name for name in vars(Settings()) if f"`{name}`" not in manual] == []


@pytest.mark.skipif(sys.platform != "linux", reason="its DataLoader forks")
def test_the_gpu_benchmark_runs_on_a_cpu():
    output = finish(start("-m", "benchmarks.gpu", "--device", "cpu", "--small"))
    assert "mean difference" in output and output.count("tokens/s") == 2
