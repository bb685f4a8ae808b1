"""What the notebooks in kaggle/ do: find their inputs, then submit, or train for as long as a session may last."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..console import say
from ..errors import InputError
from ..work.folder import MARKER

CHECKOUT = Path(__file__).parents[2]
NOT_SEARCHED = {"train_tracking", "test_tracking", "train_annotation", "runs", "start", "tests", ".venv"}


def submit(inputs: Path, out: Path, model: str | None = None, data: str | None = None) -> None:
    model = model or _require(inputs, "model.json", "MODEL")
    data = data or _require(inputs, "test.csv", "DATA")
    _run("predict", "--model", model, "--data", data, "--out", str(out.absolute()))


def train(inputs: Path, work: Path, hours: float, options: Sequence[str], data: str | None = None) -> None:
    """Go on from the work folder of an earlier session, if one is attached. Training can be killed at any moment."""
    data = data or _require(inputs, "train.csv", "DATA")
    if not work.exists() and (earlier := _find(inputs, MARKER)):
        if len(earlier) > 1:
            raise InputError(inputs, f"has several work folders ({', '.join(earlier)})", "Attach only the latest.")
        say(f"going on from {earlier[0]}")
        for path in filter(Path.is_file, Path(earlier[0]).rglob("*")):  # copytree would keep them read-only
            copy = work / path.relative_to(earlier[0])
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    paths = ["--data", data, "--work", str(work.absolute()), "--out", str(work.absolute().with_name("submission.csv"))]
    try:
        _run("run", *paths, *options, seconds=hours * 3600)
        say("Training is finished. Attach this notebook's output to submit.ipynb.")
    except subprocess.TimeoutExpired:
        say("Time is up. Attach this notebook's output to it as an input, and run it again.")
    finally:
        if (work / MARKER).exists():
            shutil.rmtree(work / "features", ignore_errors=True)  # most of the folder, and quickly made again


def _run(*arguments: str, seconds: float | None = None) -> None:
    """In a process of its own, which gives back the GPU's memory when it ends."""
    subprocess.run([sys.executable, "-m", "lib", *arguments], cwd=CHECKOUT, timeout=seconds, check=True)


def _find(inputs: Path, name: str) -> list[str]:
    """The folders that hold a file of this name, at any depth. Those inside the checkout are a last resort."""
    found = []
    for folder, subfolders, files in os.walk(inputs.absolute(), followlinks=True):
        subfolders[:] = sorted(set(subfolders) - NOT_SEARCHED)
        if name in files:
            found.append(folder)
    return [folder for folder in found if not Path(folder).is_relative_to(CHECKOUT)] or found


def _require(inputs: Path, name: str, variable: str) -> str:
    if not (found := _find(inputs, name)):
        raise InputError(inputs, f"has no folder with {name}", "Attach it to the notebook with Add Input.")
    if len(found) > 1:
        cause = f"has several folders with {name} ({', '.join(found)})"
        raise InputError(inputs, cause, f"Set {variable} to one of them in the first cell.")
    return found[0]
