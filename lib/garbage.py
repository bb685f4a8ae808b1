"""Garbage collection in the processes that are ours: commands and their workers, but not a program that imports us."""

import atexit
import gc


def collect_garbage_seldom() -> None:
    """Searching torch's many objects for garbage would cost each process a second, while importing and on leaving."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
