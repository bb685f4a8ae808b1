"""Time a command as a whole process, with the peak memory of it and its children."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

SHARED = Path(os.environ.get("EGOGAT_SHARED", Path(__file__).parents[2] / "shared" / "data"))
SAMPLE_EVERY_S = 0.05


class Measurement(NamedTuple):
    seconds: float
    gib: float  # resident, less mapped files
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gib:.2f} GiB"


def measure(*arguments: object) -> Measurement:
    """Run this Python with these arguments."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as log:
        started, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, *map(str, arguments)], stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                memories = [member.memory_info() for member in (process, *process.children(recursive=True))]
                peak = max(peak, sum(memory.rss - getattr(memory, "shared", 0) for memory in memories))
            time.sleep(SAMPLE_EVERY_S)
        seconds = time.perf_counter() - started
        log.seek(0)
        output = log.read()
    if process.returncode:
        raise SystemExit(f"{arguments} failed:\n{output}")
    return Measurement(seconds, peak / 2**30, output)


def egogat(*arguments: object) -> Measurement:
    return measure("-m", "lib", *arguments)


def gigabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def print_row(*cells: object) -> None:
    """A row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
