"""Run a function over videos: on threads, on processes, or on a dask cluster.

Threads start at once, and serve for long videos, since the kernels release the GIL. The work on a short video is
mostly Python, at which two threads are slower than one. So many videos go to processes, which pay for their start.
"""

import os
import pickle
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from ..config import LOCAL_BACKENDS, Settings
from ..console import progress
from ..errors import InputError
from ..garbage import collect_garbage_seldom

T = TypeVar("T")
MAX_DEFAULT_WORKERS = 8  # each holds a whole video, so a large machine would otherwise need memory to match
MANY = 250  # items, from which processes are quicker than threads
IDLE_S = 60  # after which a process ends, and frees its memory

_in_worker = threading.Event()
_threads = cache(ThreadPoolExecutor)
_unpickled = lru_cache(maxsize=1)(pickle.loads)


def worker_count(settings: Settings) -> int:
    import joblib

    return settings.workers or min(joblib.cpu_count(), MAX_DEFAULT_WORKERS)


def on_this_machine(settings: Settings) -> Settings:
    """For work that is too light to send to a cluster."""
    return settings if settings.backend in LOCAL_BACKENDS else replace(settings, backend="auto")


def parallel_map(
    function: Callable[[Any], T], items: Sequence[Any], settings: Settings, description: str
) -> Iterator[T]:
    """Results in the order of `items`, under a progress bar."""
    if not items:
        return
    import cloudpickle
    import joblib

    workers = min(worker_count(settings), len(items))
    wants_processes = settings.backend == "processes" or (settings.backend == "auto" and len(items) >= MANY)
    with ExitStack() as stack:
        options: dict[str, Any] = {"backend": "threading", "n_jobs": workers}
        if wants_processes and workers > 1:
            function = partial(_call_pickled, cloudpickle.dumps(function))
            options |= {"backend": joblib.parallel.LokyBackend(inner_max_num_threads=1), "idle_worker_timeout": IDLE_S}
            options |= {"initializer": _start_worker, "initargs": (Path.cwd(),)}
            # A worker that is idle, or has grown by importing torch, is replaced between two items. Nothing is lost.
            warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        elif settings.backend not in LOCAL_BACKENDS:
            stack.enter_context(_dask_client(settings.backend))
            stack.enter_context(joblib.parallel_config("dask"))
            options = {"n_jobs": -1}
        results = joblib.Parallel(return_as="generator", **options)(joblib.delayed(function)(item) for item in items)
        yield from progress(results, description, len(items))


def side_by_side(function: Callable[[Any], T], items: Sequence[Any], workers: int) -> list[T]:
    """For the parts of one video. All videos share the threads, and worker processes have no core to spare."""
    if min(workers, len(items)) < 2 or _in_worker.is_set():
        return [function(item) for item in items]
    return list(_threads(workers).map(function, items))


def _dask_client(address: str) -> Any:
    from dask.distributed import Client

    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise InputError(address, "no dask scheduler answers", "Start one, or use --set backend=threads.") from error


def _call_pickled(function: bytes, item: Any) -> Any:
    """A function may hold whole networks, so it is pickled once, and not anew for every few items."""
    return _unpickled(function)(item)


def _start_worker(folder: Path) -> None:
    """Workers are kept for the next call, unless that comes from another folder, where paths mean something else."""
    os.chdir(folder)
    _in_worker.set()
    collect_garbage_seldom()
    _end_with_parent()


def _end_with_parent() -> None:
    """End this worker when the command that started it is killed, so that it does not work on without the lock.

    Windows does not tell; there the worker finishes its task, whose writes are atomic like all others.
    """

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    parent = os.getppid()
    threading.Thread(target=watch, daemon=True).start()
