"""Scripts: which mouse does what to whom and when, and the cue that this gives each mouse on each frame."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .repertoire import MOTION_CODE, MOTIONS, Steer, act_of, is_self_action

PAUSE_S = (0.8, 3.0)
APPROACH_S = (0.9, 1.6)
BOUT_S = (1.0, 3.0)
LEAD_IN_S = 1.5
SOLO_SHARE = 0.35


class ScriptedBout(NamedTuple):
    """Mice count from 0, agent == target for an action on oneself, and `stop` is exclusive."""

    agent: int
    target: int
    action: str
    start: int
    stop: int


def improvise(
    actions: Sequence[str], mice: int, frames: int, fps: float, rng: np.random.Generator
) -> list[ScriptedBout]:
    """Random bouts of `actions`. An encounter is an approach and one or two more actions; no mouse is in two bouts."""
    solo = [action for action in actions if is_self_action(action)]
    social = [action for action in actions if mice > 1 and action not in (*solo, "approach")]
    next_solo, next_social = _deal(solo, rng), _deal(social, rng)

    def length(range_s: tuple[float, float]) -> int:
        return max(1, round(rng.uniform(*range_s) * fps))

    bouts = []
    free_at = [length(PAUSE_S) for _ in range(mice)]
    while (solo or social) and min(free_at) < frames:
        agent = target = free_at.index(min(free_at))
        if not social or (solo and rng.random() < SOLO_SHARE):
            episode = [next(next_solo)]
        else:
            target = (agent + int(rng.integers(1, mice))) % mice
            episode = ["approach", *(next(next_social) for _ in range(rng.integers(1, 3)))]
        start = free_at[target]
        for action in episode:
            stop = start + length(APPROACH_S if action == "approach" else BOUT_S)
            bouts.append(ScriptedBout(agent, target, action, start, min(stop, frames)))
            start = stop
        free_at[agent], free_at[target] = start + length(PAUSE_S), start + length(PAUSE_S)
    return [bout for bout in bouts if bout.start < frames]


def _deal(actions: list[str], rng: np.random.Generator) -> Iterator[str]:
    """Shuffled rounds of `actions`, so that even a short video shows them all."""
    while True:
        yield from (actions[index] for index in rng.permutation(len(actions)))


def cue(bouts: Sequence[ScriptedBout], mice: int, frames: int, fps: float) -> tuple[np.ndarray, np.ndarray]:
    """Each mouse's motion code and partner (itself when it has none), both int8 [frames, mice].

    Where bouts compete for a mouse, its own action beats its reaction to another, and both beat getting into place.
    """
    motion = np.full((frames, mice), MOTION_CODE["wander"], np.int8)
    partner = np.tile(np.arange(mice, dtype=np.int8), (frames, 1))

    def assign(mouse: int, other: int, name: str, start: int, stop: int) -> None:
        span = slice(max(start, 0), max(stop, 0))
        motion[span, mouse], partner[span, mouse] = MOTION_CODE[name], other

    acts = [(bout, act_of(bout.action, bout.agent == bout.target)) for bout in bouts if bout.stop > bout.start]
    for bout, act in acts:
        if bout.agent != bout.target:
            lead_in = "withdraw" if MOTIONS[act.agent].steer == Steer.ARRIVE else "approach"
            assign(bout.agent, bout.target, lead_in, bout.start - round(LEAD_IN_S * fps), bout.start)
    for bout, act in acts:
        assign(bout.target, bout.agent, act.target or "linger", bout.start, bout.stop)
    for bout, act in acts:
        assign(bout.agent, bout.target, act.agent, bout.start, bout.stop)
    return motion, partner
