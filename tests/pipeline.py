"""What the tests of whole commands share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd

from lib.cli import main

CHECKOUT = Path(__file__).parents[1]
TINY = [
    "--set=width=32",
    "--set=blocks=2",
    "--set=graph_width=8",
    "--set=window=32",
    "--set=batch=16",
    "--set=workers=1",
    "--set=folds=1",
    "--set=trees=false",
    "--set=rate=7.5",
]


def steps(count):
    return [f"--set=min_steps={count}", f"--set=max_steps={count}"]


def egogat(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def refused(capsys, *arguments):
    """The error that a command ends with: what is wrong, and on a line of its own what to do."""
    capsys.readouterr()
    assert main([str(argument) for argument in arguments]) == 1
    message = capsys.readouterr().err.partition("error: ")[2]
    assert len(message.strip().splitlines()) == 2
    return message


def start(*arguments, env=(), **options):
    command = [sys.executable, *map(str, arguments)]
    options = {"cwd": CHECKOUT, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
    return subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"} | dict(env), **options)


def finish(process, code=0):
    output = process.communicate(timeout=300)[0]
    assert process.returncode == code, output
    return output


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def newest(work, pattern):
    return json.loads(max(work.glob(pattern), key=lambda path: path.stat().st_mtime_ns).read_bytes())


def edit_table(path, change):
    table = pd.read_csv(path)
    change(table)
    table.to_csv(path, index=False)


def keep_rows(path, rows):
    pd.read_csv(path)[rows].to_csv(path, index=False)


def edit_parquet(path, change):
    change(pd.read_parquet(path)).to_parquet(path)
