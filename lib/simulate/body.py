"""Simulated mice: how they move round an arena, and where that puts their body parts.

Places and directions are complex numbers, in cm from the arena's middle.
"""

from collections.abc import Sequence

import numpy as np

from ..pose.kernels import kernel
from ..pose.plane import length
from .repertoire import ARRIVE, AWAY, LAP, MOTION_TABLE

POSTURE = np.dtype(
    [("centre", np.complex64), ("heading", np.complex64), ("stretch", "f4"), ("bend", "f4"), ("head_rad", "f4")]
)
_MOUSE = np.dtype(
    [(name, np.complex128) for name in ("centre", "heading", "velocity", "waypoint", "jerk")]
    + [(name, np.float64) for name in ("stretch", "bend", "spin", "phase", "pace", "side", "patience_s", "left_s")]
)
WALL_MARGIN_CM = 4.5
BODY_WIDTH_CM = 3.0
TRUNK_CM = (-2.2, 0.0, 2.2)  # a body is three discs along the heading
PERSONAL_SPACE_CM = 10.0
YIELD_CM_S = 40.0
HOLD_S = 0.15  # time constants: of closing a gap, of changing velocity, and of changing posture
INERTIA_S = 0.08
POSTURE_S = 0.12
RHYTHM_HZ = 3.5

NECK_CM = 2.0
TAIL_BASE_CM = -3.8

_MIDLINE_CM = {
    "nose": 4.2,
    "head": 3.1,
    "neck": NECK_CM,
    "spine_1": 1.0,
    "body_center": 0.0,
    "spine_2": -1.8,
    "tail_base": TAIL_BASE_CM,
    "tail_middle_1": -6.0,
    "tail_midpoint": -7.2,
    "tail_middle_2": -8.4,
    "tail_tip": -10.6,
}
_PAIRED_CM = {
    "ear_": (2.6, 0.9),
    "forepaw_": (1.5, 1.0),
    "lateral_": (0.0, 1.4),
    "hip_": (-2.2, 1.3),
    "hindpaw_": (-2.5, 1.5),
    "headpiece_bottomback": (2.5, 0.5),
    "headpiece_bottomfront": (3.3, 0.5),
    "headpiece_topback": (2.3, 0.6),
    "headpiece_topfront": (3.1, 0.6),
}
# Ahead of the centre and to its right, in cm. An image's y points down, so a mouse that faces +x has +y on its right.
PARTS_CM = {part: (ahead, 0.0) for part, ahead in _MIDLINE_CM.items()} | {
    stem + side: (ahead, sign * aside)
    for stem, (ahead, aside) in _PAIRED_CM.items()
    for side, sign in (("left", -1), ("right", 1))
}


def move(
    motion: np.ndarray, partner: np.ndarray, fps: float, arena_cm: tuple[float, float], rng: np.random.Generator
) -> np.ndarray:
    """POSTURE records [frames, mice] of mice that move as `motion` and `partner` [frames, mice] say."""
    reach = complex(*(max(side / 2 - WALL_MARGIN_CM, side / 4) for side in arena_cm))
    mice = np.zeros(motion.shape[1], _MOUSE)
    ring = np.exp(2j * np.pi * (rng.random() + np.arange(len(mice)) / len(mice)))
    mice["centre"] = 0.7 * (ring.real * reach.real + 1j * ring.imag * reach.imag)
    mice["heading"], mice["stretch"] = 1j * ring, 1
    return _act_out(mice, motion, partner, MOTION_TABLE, 1 / fps, reach, int(rng.integers(2**31)))


@kernel
def _act_out(
    mice: np.ndarray, motion: np.ndarray, partner: np.ndarray, table: np.ndarray, dt: float, reach: complex, seed: int
) -> np.ndarray:
    np.random.seed(seed)  # numba keeps one generator a thread
    postures = np.empty(motion.shape, POSTURE)
    for frame in range(len(motion)):
        for index in range(len(mice)):
            mouse, other, style = mice[index], mice[partner[frame, index]], table[motion[frame, index]]
            if mouse.left_s < dt / 2:
                _begin(mouse, other, _frames_of_motion(motion, partner, frame, index) * dt)
            if style.steer >= ARRIVE and partner[frame, index] != index:
                facing, velocity = _seek(mouse, other, style, dt)
            else:
                facing = _unit(_course(mouse, other, style, reach, dt) + _avoidance(mice, index))
                velocity = mouse.heading * style.speed_cm_s * mouse.pace
            _advance(mouse, style, facing, velocity, dt)
        for index in range(len(mice)):
            mouse, style = mice[index], table[motion[frame, index]]
            for second in range(index):
                on_top = style.overlaps and partner[frame, index] == second
                below = table[motion[frame, second]].overlaps and partner[frame, second] == index
                if not (on_top or below):
                    _push_apart(mouse, mice[second], dt)
        for index in range(len(mice)):
            mice[index].centre = _inside(mice[index].centre, reach)
            _record(mice[index], table[motion[frame, index]], postures[frame, index])
    return postures


@kernel
def _frames_of_motion(motion: np.ndarray, partner: np.ndarray, start: int, index: int) -> int:
    stop = start
    while stop < len(motion):
        if motion[stop, index] != motion[start, index] or partner[stop, index] != partner[start, index]:
            break
        stop += 1
    return stop - start


@kernel
def _begin(mouse: np.record, other: np.record, length_s: float) -> None:
    mouse.left_s = length_s
    mouse.patience_s = 0.0
    mouse.pace = 0.8 + 0.4 * np.random.random()
    # Laps go the way that leads off from the partner.
    mouse.side = 1.0 if (other.centre.conjugate() * mouse.centre).imag >= 0 else -1.0


@kernel
def _seek(mouse: np.record, other: np.record, style: np.record, dt: float) -> tuple[complex, complex]:
    """The direction to face and the velocity that bring `mouse` to its place beside `other`."""
    spot = other.centre + style.aim_cm * other.heading
    facing = _unit(_unit(spot - mouse.centre) + style.align * other.heading)
    time_s = max(mouse.left_s if style.steer == ARRIVE else 0.0, HOLD_S, 1.5 * dt)
    keep_up = (other.velocity * facing.conjugate()).real * facing
    velocity = (spot - style.standoff_cm * facing - mouse.centre) * (1 / time_s) + keep_up
    return facing, velocity * min(1.0, style.speed_cm_s / (length(velocity) + 1e-9))


@kernel
def _course(mouse: np.record, other: np.record, style: np.record, reach: complex, dt: float) -> complex:
    """The direction in which a mouse that seeks nobody wants to go."""
    if style.steer == LAP:
        bearing = _unit(complex(mouse.centre.real / reach.real, mouse.centre.imag / reach.imag))
        mouse.waypoint = _scale(0.9 * bearing * complex(0.6, 0.8 * mouse.side), reach)
    elif style.steer == AWAY:
        if mouse.patience_s == 0:
            mouse.waypoint = _scale(-complex(np.sign(other.centre.real), np.sign(other.centre.imag)), reach)
            mouse.patience_s = mouse.left_s
    else:
        mouse.patience_s -= dt
        if mouse.patience_s <= 0 or length(mouse.waypoint - mouse.centre) < 2:
            mouse.waypoint = _scale(complex(2 * np.random.random() - 1, 2 * np.random.random() - 1), reach)
            mouse.patience_s = 1 + 2 * np.random.random()
            mouse.pace = max(0.0, 2 * np.random.random() - 0.3)
    return _unit(mouse.waypoint - mouse.centre)


@kernel
def _avoidance(mice: np.ndarray, index: int) -> complex:
    away = 0j
    for other in range(len(mice)):
        offset = mice[index].centre - mice[other].centre
        away += 2 * _unit(offset) * max(0.0, 1 - length(offset) / PERSONAL_SPACE_CM)
    return away


@kernel
def _advance(mouse: np.record, style: np.record, facing: complex, velocity: complex, dt: float) -> None:
    """One step towards the wanted direction, velocity and posture."""
    quick, slow = dt / (dt + INERTIA_S), dt / (dt + POSTURE_S)
    mouse.jerk *= 1 - quick
    if style.shake > 0:
        mouse.jerk += style.shake * np.sqrt(2 * quick) * complex(np.random.randn(), np.random.randn())
    error = facing * mouse.heading.conjugate()
    top_spin = 0.15 * style.speed_cm_s * mouse.pace + 0.2 * length(mouse.velocity)
    spin = np.arctan2(error.imag, error.real) / max(0.2, 2 * dt)
    mouse.spin += quick * (min(max(spin, -top_spin), top_spin) + 7 * mouse.jerk.real - mouse.spin)
    mouse.heading = _unit(mouse.heading * complex(1.0, mouse.spin * dt))
    mouse.velocity += quick * (velocity + 16 * mouse.jerk - mouse.velocity)
    mouse.centre += mouse.velocity * dt
    turning = min(max(mouse.spin / (length(mouse.velocity) + 12), -0.2), 0.2)
    mouse.bend += slow * (turning + style.curl * mouse.side - mouse.bend)
    mouse.stretch += slow * (style.stretch - mouse.stretch)
    mouse.phase += 2 * np.pi * RHYTHM_HZ * dt * (0.5 + np.random.random())
    mouse.left_s -= dt


@kernel
def _push_apart(first: np.record, second: np.record, dt: float) -> None:
    between = first.centre - second.centre
    if length(between) > BODY_WIDTH_CM + 2 * TRUNK_CM[-1]:
        return
    gap = BODY_WIDTH_CM
    for along_first in TRUNK_CM:
        for along_second in TRUNK_CM:
            gap = min(gap, length(between + along_first * first.heading - along_second * second.heading))
    push = _unit(between) * min((BODY_WIDTH_CM - gap) / 2, YIELD_CM_S * dt / 2)
    first.centre += push
    second.centre -= push


@kernel
def _record(mouse: np.record, style: np.record, posture: np.record) -> None:
    swing = np.sin(mouse.phase)
    posture.centre = mouse.centre + style.thrust_cm * swing * mouse.heading
    posture.heading, posture.stretch, posture.bend = mouse.heading, mouse.stretch, mouse.bend
    posture.head_rad = style.nod_rad * swing


@kernel
def _unit(vector: complex) -> complex:
    return vector * (1 / (length(vector) + 1e-9))


@kernel
def _scale(place: complex, reach: complex) -> complex:
    return complex(place.real * reach.real, place.imag * reach.imag)


@kernel
def _inside(place: complex, reach: complex) -> complex:
    return complex(min(max(place.real, -reach.real), reach.real), min(max(place.imag, -reach.imag), reach.imag))


def render(postures: np.ndarray, parts: Sequence[str], sizes: np.ndarray, arena_cm: tuple[float, float]) -> np.ndarray:
    """float32 [frames, mice, parts, 2], in cm from the arena's middle, for mice `sizes` times the usual size."""
    xy = np.empty((*postures.shape, len(parts), 2), np.float32)
    _place(postures, np.array([PARTS_CM[part] for part in parts]), sizes, arena_cm[0] / 2, arena_cm[1] / 2, xy)
    return xy


@kernel
def _place(
    postures: np.ndarray, parts_cm: np.ndarray, sizes: np.ndarray, wall_x: float, wall_y: float, xy: np.ndarray
) -> None:
    for frame in range(xy.shape[0]):
        for mouse in range(xy.shape[1]):
            posture = postures[frame, mouse]
            for part in range(xy.shape[2]):
                ahead, aside = parts_cm[part, 0], parts_cm[part, 1]
                trunk, tail = max(ahead, TAIL_BASE_CM) * posture.stretch, min(ahead - TAIL_BASE_CM, 0.0)
                # The spine is a parabola, and the tail leaves it along the tangent.
                tangent = complex(1.0, posture.bend * trunk)
                tangent *= 1 / np.sqrt(1 + tangent.imag**2)
                nod = posture.head_rad * max(ahead - NECK_CM, 0.0)
                local = complex(trunk, posture.bend * trunk**2 / 2) + tangent * complex(tail, aside + nod)
                point = posture.centre + posture.heading * local * sizes[mouse]
                xy[frame, mouse, part, 0] = min(max(point.real, -wall_x), wall_x)
                xy[frame, mouse, part, 1] = min(max(point.imag, -wall_y), wall_y)
