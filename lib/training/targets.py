"""Labels at the model's rate."""

import numpy as np

from ..data.catalogue import Entry
from ..data.video import Pair

FULL = 100  # a target is the percentage of a step's frames that the action fills
UNSCORED = -1


def step_targets(entry: Entry, pair: Pair, actions: list[str], steps: int, rate: float) -> np.ndarray:
    """int8 [steps, actions]. An action outside the whitelist, and a step with any unscored frame, are `UNSCORED`."""
    scored = [action for action in entry.scored_actions()[pair] if action in actions]
    frames = entry.pose.frames
    edges = np.minimum(np.arange(steps + 1) * (entry.video.fps / rate), frames)

    def shares(flags: np.ndarray) -> np.ndarray:
        before = np.interp(edges, np.arange(frames + 1), np.concatenate([[0], np.cumsum(flags)]))
        return np.diff(before) / np.diff(edges)

    targets = np.full((steps, len(actions)), UNSCORED, np.int8)
    labels = entry.frame_labels(pair, scored)
    for action, row in zip(scored, labels):
        is_scored = shares(row < 0) <= 1e-6
        targets[is_scored, actions.index(action)] = np.rint(shares(row > 0) * FULL)[is_scored]
    return targets
