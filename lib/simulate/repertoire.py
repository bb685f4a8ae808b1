"""What simulated mice do: their ways of moving, those that act out each action, and random bouts of the actions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

PAUSE_S = (0.8, 3.0)
APPROACH_S = (0.9, 1.6)
BOUT_S = (1.0, 3.0)
LEAD_IN_S = 1.5
SOLO_SHARE = 0.35

# The ways of steering. Those from ARRIVE on seek the partner.
ROAM = 0  # between random places, with pauses
LAP = 1  # round the arena, ahead of the partner
AWAY = 2  # to the corner farthest from the partner
ARRIVE = 3  # at the partner, just as the motion ends
HOLD = 4  # a place beside the partner, wherever that goes


class Movement(NamedTuple):
    steer: int
    speed_cm_s: float  # the top speed, for ARRIVE and HOLD
    aim_cm: float = 0.0  # the spot that it faces, ahead of the partner's centre
    standoff_cm: float = 0.0  # from that spot to its own centre
    align: float = 0.0  # positive: from behind the partner; negative: head on
    stretch: float = 1.0  # of the body, seen from above
    curl: float = 0.0  # of the spine, in radians a centimetre
    nod_rad: float = 0.15  # swing of the head
    thrust_cm: float = 0.0  # swing along the body
    shake: float = 0.0  # 1 for the jerks of a fight
    overlaps: bool = False  # may lie on top of the partner
    lost_share: float = 0.02  # of the points that a tracker misses


MOTIONS = {
    "wander": Movement(ROAM, 8),
    "linger": Movement(ROAM, 2),
    "still": Movement(ROAM, 0, stretch=0.88, nod_rad=0),
    "rear": Movement(ROAM, 0, stretch=0.55, nod_rad=0.3),
    "groom": Movement(ROAM, 0, stretch=0.75, curl=0.3, nod_rad=0.5),
    "dig": Movement(ROAM, 1, stretch=0.85, thrust_cm=0.4),
    "inspect": Movement(ROAM, 1, stretch=1.12, nod_rad=0.4),
    "lead": Movement(LAP, 12),
    "flee": Movement(LAP, 32, stretch=1.1, nod_rad=0),
    "withdraw": Movement(AWAY, 15),
    "escape": Movement(AWAY, 30, stretch=1.1),
    "struggle": Movement(ROAM, 7, stretch=0.8, curl=0.2, shake=1, lost_share=0.12),
    "approach": Movement(ARRIVE, 40, standoff_cm=7, stretch=1.05, nod_rad=0),
    "sniff": Movement(HOLD, 20, standoff_cm=5.8, stretch=1.1, nod_rad=0.35),
    "sniff_face": Movement(HOLD, 20, aim_cm=4, standoff_cm=5, align=-0.6, stretch=1.1, nod_rad=0.35),
    "sniff_rear": Movement(HOLD, 20, aim_cm=-3.8, standoff_cm=5, align=0.6, stretch=1.1, nod_rad=0.35),
    "groom_other": Movement(HOLD, 20, aim_cm=2, standoff_cm=3.5, nod_rad=0.5, overlaps=True),
    "chase": Movement(HOLD, 50, aim_cm=-2, standoff_cm=5, stretch=1.05, nod_rad=0, overlaps=True),
    "attack": Movement(HOLD, 45, standoff_cm=3, stretch=0.85, curl=0.15, shake=1, overlaps=True, lost_share=0.12),
    "mount": Movement(HOLD, 30, standoff_cm=2.8, align=2, stretch=0.8, thrust_cm=0.35, overlaps=True, lost_share=0.05),
}
MOTION_CODE = {name: code for code, name in enumerate(MOTIONS)}
# The same table as a record array, which compiled code can index by motion code.
MOTION_TABLE = np.array(list(MOTIONS.values()), dtype=[(field, np.float64) for field in Movement._fields])


class Act(NamedTuple):
    """The motions of the agent and of its target, which is None for an action on oneself."""

    agent: str
    target: str | None = None


_ACTIONS_BY_ACT = {
    Act("approach", "linger"): "approach",
    Act("sniff", "linger"): "sniff sniffbody",
    Act("sniff_face", "linger"): "sniffface",
    Act("sniff_face", "sniff_face"): "reciprocalsniff",
    Act("sniff_rear", "linger"): "sniffgenital",
    Act("groom_other", "still"): "allogroom dominancegroom dominance",
    Act("chase", "flee"): "chase chaseattack",
    Act("chase", "lead"): "follow shepherd",
    Act("attack", "struggle"): "attack tussle",
    Act("mount", "linger"): "mount attemptmount dominancemount",
    Act("mount", "still"): "intromit ejaculate",
    Act("withdraw", "linger"): "avoid disengage",
    Act("escape", "linger"): "escape flinch",
    Act("rear", "sniff"): "defend",
    Act("still", "sniff"): "submit",
    Act("rear"): "rear climb",
    Act("groom"): "selfgroom genitalgroom",
    Act("dig"): "dig",
    Act("inspect"): "exploreobject biteobject",
    Act("still"): "rest freeze huddle",
    Act("flee"): "run",
}
ACTS = {action: act for act, actions in _ACTIONS_BY_ACT.items() for action in actions.split()}
CORE_ACTIONS = ("approach", "sniff", "chase", "attack", "mount", "rear")


def act_of(action: str, on_self: bool = False) -> Act:
    """How to act out `action`. An unknown one looks like sniffing or, on oneself, like grooming."""
    return ACTS.get(action, ACTS["selfgroom" if on_self else "sniff"])


def is_self_action(action: str) -> bool:
    return act_of(action).target is None


class ScriptedBout(NamedTuple):
    """Mice count from 0, agent == target for an action on oneself, and `stop` is exclusive."""

    agent: int
    target: int
    action: str
    start: int
    stop: int


def random_bouts(
    actions: Sequence[str], mice: int, frames: int, fps: float, rng: np.random.Generator
) -> list[ScriptedBout]:
    """Random bouts of `actions`. An encounter is an approach and one or two more actions; no mouse is in two bouts."""
    solo = [action for action in actions if is_self_action(action)]
    social = [action for action in actions if mice > 1 and action not in (*solo, "approach")]
    next_solo, next_social = _shuffled_rounds(solo, rng), _shuffled_rounds(social, rng)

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


def _shuffled_rounds(actions: list[str], rng: np.random.Generator) -> Iterator[str]:
    """Shuffled rounds of `actions`, so that even a short video shows them all."""
    while True:
        yield from (actions[index] for index in rng.permutation(len(actions)))


def assign_motions(bouts: Sequence[ScriptedBout], mice: int, frames: int, fps: float) -> tuple[np.ndarray, np.ndarray]:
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
            lead_in = "withdraw" if MOTIONS[act.agent].steer == ARRIVE else "approach"
            assign(bout.agent, bout.target, lead_in, bout.start - round(LEAD_IN_S * fps), bout.start)
    for bout, act in acts:
        assign(bout.target, bout.agent, act.target or "linger", bout.start, bout.stop)
    for bout, act in acts:
        assign(bout.agent, bout.target, act.agent, bout.start, bout.stop)
    return motion, partner
