"""The ways that a simulated mouse can move, and which of them act out each named action."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Steer(IntEnum):
    ROAM = 0  # between random places, with pauses
    LAP = 1  # round the arena, ahead of the partner
    AWAY = 2  # to the corner farthest from the partner
    ARRIVE = 3  # at the partner, just as the cue ends
    HOLD = 4  # a place beside the partner, wherever that goes


class Movement(NamedTuple):
    steer: Steer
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
    "wander": Movement(Steer.ROAM, 8),
    "linger": Movement(Steer.ROAM, 2),
    "still": Movement(Steer.ROAM, 0, stretch=0.88, nod_rad=0),
    "rear": Movement(Steer.ROAM, 0, stretch=0.55, nod_rad=0.3),
    "groom": Movement(Steer.ROAM, 0, stretch=0.75, curl=0.3, nod_rad=0.5),
    "dig": Movement(Steer.ROAM, 1, stretch=0.85, thrust_cm=0.4),
    "inspect": Movement(Steer.ROAM, 1, stretch=1.12, nod_rad=0.4),
    "lead": Movement(Steer.LAP, 12),
    "flee": Movement(Steer.LAP, 32, stretch=1.1, nod_rad=0),
    "withdraw": Movement(Steer.AWAY, 15),
    "escape": Movement(Steer.AWAY, 30, stretch=1.1),
    "struggle": Movement(Steer.ROAM, 7, stretch=0.8, curl=0.2, shake=1, lost_share=0.12),
    "approach": Movement(Steer.ARRIVE, 40, standoff_cm=7, stretch=1.05, nod_rad=0),
    "sniff": Movement(Steer.HOLD, 20, standoff_cm=5.8, stretch=1.1, nod_rad=0.35),
    "sniff_face": Movement(Steer.HOLD, 20, aim_cm=4, standoff_cm=5, align=-0.6, stretch=1.1, nod_rad=0.35),
    "sniff_rear": Movement(Steer.HOLD, 20, aim_cm=-3.8, standoff_cm=5, align=0.6, stretch=1.1, nod_rad=0.35),
    "groom_other": Movement(Steer.HOLD, 20, aim_cm=2, standoff_cm=3.5, nod_rad=0.5, overlaps=True),
    "chase": Movement(Steer.HOLD, 50, aim_cm=-2, standoff_cm=5, stretch=1.05, nod_rad=0, overlaps=True),
    "attack": Movement(Steer.HOLD, 45, standoff_cm=3, stretch=0.85, curl=0.15, shake=1, overlaps=True, lost_share=0.12),
    "mount": Movement(
        Steer.HOLD, 30, standoff_cm=2.8, align=2, stretch=0.8, thrust_cm=0.35, overlaps=True, lost_share=0.05
    ),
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
