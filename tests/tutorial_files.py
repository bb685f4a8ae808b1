"""Follow docs/tutorial.md, with its own tables and commands, on simulated DeepLabCut and BORIS files."""

import io
import os
import re
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from lib.simulate.video import Scene, simulate_video

ROOT = Path(__file__).parents[1]
FPS, FRAMES = 30, 1800
PARTS = {"nose": "snout", "ear_left": "L_ear", "ear_right": "R_ear", "tail_base": "tailbase"}
ANIMALS = ("resident", "intruder")
# Names as people make them up: they must come out as text, in pages, figures and spreadsheets.
ODD_NAME, ODD_GROUP = '=<img src=x onerror="boom()">/Käfig', "$ko$ </script>対照"
# Beside the tutorial's rows: one scored for sniffing only, and one whose intruder is hardly ever tracked.
EXTRA_ROWS = [
    {"pose": "pose/cage11.csv", "labels": "boris.csv", "behaviours": "sniff", "group": "control"},
    {"pose": "pose/cage12.csv", "name": ODD_NAME, "group": ODD_GROUP},
]
TINY = ["min_steps=60", "epochs=1", "width=32", "blocks=2", "window=32", "backend=processes"]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8"), re.S)


def commands(block):
    return [shlex.split(line)[1:] for line in blocks("sh")[block].splitlines()]


@cache
def simulated(number):
    """Points [frames, animals, parts, 2], and bouts as (subject, behaviour, start, stop)."""
    actions = ("sniff", "chase", "attack", "rear")
    xy, bouts = simulate_video(Scene(tuple(PARTS)), FRAMES, np.random.default_rng(number), actions)
    return xy, [
        ("", "fight", start, stop) if action == "attack" else (ANIMALS[agent], action, start, stop)
        for agent, _, action, start, stop in bouts
        if action in actions
    ]


def write_pose(folder, number):
    xy = simulated(number)[0]
    likelihood = np.full((*xy.shape[:3], 1), 0.9)
    if number == 12:
        likelihood[np.arange(FRAMES) % 300 >= 30, 1] = 0.01
    levels = {
        "scorer": ["DLC"],
        "individuals": ANIMALS,
        "bodyparts": PARTS.values(),
        "coords": ["x", "y", "likelihood"],
    }
    columns = pd.MultiIndex.from_product([list(level) for level in levels.values()], names=list(levels))
    points = np.concatenate([xy, likelihood], axis=-1).reshape(FRAMES, -1).round(2)
    pd.DataFrame(points, columns=columns).to_csv(folder / "pose" / f"cage{number}.csv")


def write_boris(folder, numbers):
    rows = [
        [f"day {number}", f"player #1:D:/videos/cage{number}.mp4", FPS, who, what, "STATE", start / FPS, stop / FPS]
        for number in numbers
        for who, what, start, stop in simulated(number)[1]
    ]
    columns = ["Observation id", "Source", "FPS (frame/s)", "Subject", "Behavior", "Behavior type"]
    table = pd.DataFrame(rows, columns=[*columns, "Start (s)", "Stop (s)"])
    table.to_csv(folder / "boris.csv", index=False, float_format="%.3f")


def write_lab_files(folder):
    (folder / "pose").mkdir(parents=True)
    for number in range(1, 13):
        write_pose(folder, number)
    write_boris(folder, [1, 2, 3, 4, 5, 6, 11])
    table = pd.read_csv(io.StringIO(blocks("csv")[1]), dtype=str)
    extra = pd.DataFrame(EXTRA_ROWS).assign(fps="30", px_per_cm="12", mouse1_track="resident")
    pd.concat([table, extra]).to_csv(folder / "recordings.csv", index=False, encoding="utf-8-sig")
    (folder / "new.csv").write_text(blocks("csv")[2], encoding="utf-8")
    (folder / "dataset.toml").write_text(blocks("toml")[0], encoding="utf-8")


def followed_tutorial(temporary):
    """The folder after the four commands, with a tiny network. They share a new process, and its spawned workers."""
    folder = temporary / "Mäuse и 鼠"
    write_lab_files(folder)
    lines = [command + [f"--set={setting}" for setting in TINY if command[0] == "run"] for command in commands(1)]
    script = f"from lib.cli import main; raise SystemExit(any(main(line) for line in {lines!r}))"
    environment = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "2"}
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return folder
