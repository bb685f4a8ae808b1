"""Run a function over videos: on threads (the kernels release the GIL), on processes, or on a dask cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from ..config import Settings
from ..console import progress
from ..errors import InputError

T = TypeVar("T")
MAX_DEFAULT_WORKERS = 8  # each holds a whole video, so a large machine would otherwise need memory to match


def worker_count(settings: Settings) -> int:
    import joblib

    return settings.workers or min(joblib.cpu_count(), MAX_DEFAULT_WORKERS)


def parallel_map(
    function: Callable[[Any], T], items: Sequence[Any], settings: Settings, description: str
) -> Iterator[T]:
    """Results in the order of `items`, under a progress bar."""
    if not items:
        return
    import joblib

    with ExitStack() as stack:
        options: dict[str, Any] = {"backend": "threading", "n_jobs": min(worker_count(settings), len(items))}
        if settings.backend == "processes":
            options |= {"backend": "loky", "initializer": _end_with_parent}
        elif settings.backend != "threads":
            stack.enter_context(_dask_client(settings.backend))
            stack.enter_context(joblib.parallel_config("dask"))
            options = {"n_jobs": -1}
        results = joblib.Parallel(return_as="generator", **options)(joblib.delayed(function)(item) for item in items)
        yield from progress(results, description, len(items))


def _dask_client(address: str) -> Any:
    from dask.distributed import Client

    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise InputError(address, "no dask scheduler answers", "Start one, or use --set backend=threads.") from error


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
