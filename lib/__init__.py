"""Behaviour from the pose tracks of interacting rodents: who does what to whom, and when. See docs/python.md."""

import os
from typing import TYPE_CHECKING

from .errors import InputError

# torch's idle threads spin for milliseconds by default, which makes training 50 times slower on a busy machine.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
# Until a large block has been freed, Linux's allocator gets new pages for each array, which slows prediction.
bytes(30 * 2**20)

__all__ = [
    "BehaviourModel",
    "InputError",
    "TrainedModel",
    "import_recordings",
    "load_model",
    "read_pose",
    "score",
    "tables",
    "train",
]

if TYPE_CHECKING:
    from .api import BehaviourModel, TrainedModel, import_recordings, load_model, read_pose, score, tables, train
else:

    def __getattr__(name: str) -> object:
        """Load the interface on first use, so that the commands do not wait for it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import api

        return getattr(api, name)

    def __dir__() -> list[str]:
        return __all__
