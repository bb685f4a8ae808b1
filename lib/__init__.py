"""Behaviour from the pose tracks of interacting rodents: who does what to whom, and when."""

from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    from .api import BehaviourModel

__all__ = ["InputError", "load_model"]


def load_model(folder: str | Path, device: str = "auto") -> "BehaviourModel":
    """Open a model folder, as stage 4 writes it. torch loads here, not on import."""
    from .api import BehaviourModel

    return BehaviourModel(folder, device)
