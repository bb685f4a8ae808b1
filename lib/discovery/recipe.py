"""Discovery's settings. docs/discovery.md says what each one does."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..config import checked
from ..errors import InputError

FPS = 30
WINDOW = 24  # frames: 0.8 s


def _number(default: float, low: float, high: float) -> Any:
    return field(default=default, metadata={"range": (low, high)})


@dataclass(frozen=True)
class Recipe:
    """The defaults are the `context` recipe."""

    published: bool = False  # the published inputs, loss, embedding and K-means, in place of ours
    seed: int = _number(0, 0, 2**31)
    clusters: int = _number(30, 2, 500)
    max_lost_s: float = _number(4.0, 0, 600)
    max_windows: int = _number(20_000, 50, 10**6)
    stride: int = _number(6, 1, WINDOW)
    step_frames: int = _number(6, 1, WINDOW)
    seen_steps: int = _number(12, 2, 200)
    decoded_steps: int = _number(24, 2, 200)
    units: int = _number(30, 1, 1024)
    batch: int = _number(48, 1, 4096)
    learning_rate: float = _number(6e-3, 1e-6, 0.1)
    epochs: int = _number(30, 1, 10_000)
    epoch_steps: int = _number(25, 0, 10**6)
    rounds: int = _number(4, 1, 100)
    round_epochs: int = _number(5, 1, 1000)
    round_learning_rate: float = _number(1e-3, 1e-6, 0.1)
    symmetry: float = _number(3.0, 0, 1000)
    agreement: float = _number(25.0, 0, 1000)
    seeds: int = _number(2, 1, 2)

    @property
    def span(self) -> int:
        """The steps around a window's centre that fitting needs."""
        return max(self.seen_steps, self.decoded_steps)


RECIPES: dict[str, dict[str, Any]] = {
    "context": {},
    "published": {
        "published": True,
        "clusters": 42,
        "max_lost_s": 0.5,
        "stride": 3,
        "step_frames": 1,
        "seen_steps": WINDOW,
        "decoded_steps": WINDOW,
        "batch": 32,
        "learning_rate": 1e-3,
        "epochs": 100,
        "epoch_steps": 0,
        "symmetry": 0.0,
        "agreement": 0.0,
    },
}


def make_recipe(name: str = "context", changes: Mapping[str, Any] | None = None) -> Recipe:
    """A named recipe with changes, which may be numbers or the text of `--set`."""
    if name not in RECIPES:
        raise InputError("--recipe", f"there is no recipe {name!r}", f"Use one of: {', '.join(RECIPES)}.")
    return Recipe(**RECIPES[name] | {key: checked(key, value, Recipe) for key, value in (changes or {}).items()})
