"""The measures that need no labels: movement, nearness of two animals, and visits to landmarks and zones.

Each rule gives a margin for every frame: 0 or more where it holds, negative where it does not, and NaN where an
animal is not there. docs/results.md defines them.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations
from typing import Any

import numpy as np

from ..data.catalogue import Entry
from ..data.declarations import RULE_LIMITS, Declarations, in_cm
from ..data.recording import CENTER, NECK, NOSE, TAIL_BASE, Recording, as_complex
from ..data.spans import merged, runs, within
from ..data.video import Landmark, Video
from ..pose.landmarks import distance_to, middle_of
from ..pose.plane import UNKNOWN, kernel, known, length
from .series import RULE, Series

PREFIX = "rule_"  # so that a rule never shares its name with a behaviour that a lab scores
SMOOTH_S = 0.2  # positions are averaged over this long
SPEED_S = 0.4  # and speed is the way made in this long
NO_SCALE = "the table gives no scale, so cm follow from the body length"

UNITS = {  # by the ending of a limit's name
    "_body_lengths_s": "body lengths a second",
    "_body_lengths": "body lengths",
    "_cm_s": "cm/s",
    "_cm": "cm",
    "_degrees": "degrees",
    "_s": "s",
}
GENERAL_DEFINITION = (
    "Measures by rule used positions averaged over {smooth_s:g} s; breaks and then bouts shorter than {min_bout_s} "
    "were ignored. Distance was the path of the body's centre, in straight steps of at least {step_cm}."
)
DEFINITIONS = {  # by the beginning of a rule's name
    "moving": "An animal was moving while its centre was faster than {moving_cm_s}.",
    "immobile": "It was immobile while centre and nose were slower than {immobile_cm_s} for at least {min_immobile_s}.",
    "close": "Two animals were close while their centres were within {close_cm}.",
    "nose_to_nose": "They were nose to nose within {nose_to_nose_cm}.",
    "nose_to_rear": "Nose to rear meant a nose within {nose_to_rear_cm} of the other's tail base.",
    "following": "An animal was following while it moved towards the other and the other moved away, both to within "
    "{facing_degrees}, with its nose within {following_cm} of the other's tail base.",
    "near_": "An animal was near an object while its nose was within {near_cm} and its head pointed at the object "
    "to within {facing_degrees}.",
    "in_": "An animal was in a zone while its centre was inside it.",
}


@dataclass(frozen=True)
class Limits:
    """`RULE_LIMITS` for one recording, whose body length turns them into cm."""

    step_cm: float
    moving_cm_s: float
    immobile_cm_s: float
    close_cm: float
    nose_to_nose_cm: float
    nose_to_rear_cm: float
    following_cm: float
    near_cm: float
    facing_degrees: float
    min_bout_s: float
    min_immobile_s: float

    @staticmethod
    def of(declared: Mapping[str, Any], body_length_cm: float) -> "Limits":
        return Limits(
            **{
                in_cm(name): float(value if name == in_cm(name) else value * body_length_cm)
                for name, value in _limits_in_force(declared).items()
            }
        )


def _limits_in_force(declared: Mapping[str, Any]) -> dict[str, float]:
    names = {(in_cm(name) if in_cm(name) in declared else name): default for name, default in RULE_LIMITS.items()}
    return {name: declared.get(name, default) for name, default in names.items()}


def describe_rules(declarations: Declarations, behaviours: Iterable[str]) -> str:
    """For a methods paragraph: the rules among these behaviours, with their limits."""
    limits = {in_cm(name): _with_unit(name, value) for name, value in _limits_in_force(declarations.rules).items()}
    used = {name.removeprefix(PREFIX) for name in behaviours if name.startswith(PREFIX)}
    definitions = [text for rule, text in DEFINITIONS.items() if any(name.startswith(rule) for name in used)]
    return " ".join([GENERAL_DEFINITION, *definitions]).format(smooth_s=SMOOTH_S, **limits)


def _with_unit(name: str, value: float) -> str:
    unit = next(words for ending, words in UNITS.items() if name.endswith(ending))
    return f"{value:g} {unit.replace('lengths', 'length') if value == 1 else unit}"


@dataclass(frozen=True)
class Body:
    """One animal's points as complex [frames] in cm, smoothed, and NaN where it is not there."""

    nose: np.ndarray
    neck: np.ndarray
    center: np.ndarray
    tail_base: np.ndarray
    velocity: np.ndarray  # of the centre, in cm/s
    nose_speed: np.ndarray

    @staticmethod
    def of(entry: Entry, recording: Recording, animal: int) -> "Body":
        pose = as_complex(recording.pose)[:, recording.animals.index(animal)]
        points = np.full((4, len(pose)), UNKNOWN)
        velocities = np.full((2, len(pose)), UNKNOWN)
        for start, stop in entry.tracked_spans((animal, animal)).tolist():
            center = _filled(pose[start:stop, CENTER])
            # A lost point keeps its place on the body: left behind in the arena, it would visit things by itself.
            nose, neck, tail_base = (center + _filled(pose[start:stop, n] - center) for n in (NOSE, NECK, TAIL_BASE))
            smoothed = _smoothed(np.array([nose, center, neck, tail_base]), round(SMOOTH_S / 2 * recording.fps))
            points[:, start:stop] = smoothed
            velocities[:, start:stop] = _velocities(smoothed[:2], recording.fps)
        nose, center, neck, tail_base = points
        return Body(nose, neck, center, tail_base, velocities[1], np.abs(velocities[0]))


def _filled(track: np.ndarray) -> np.ndarray:
    """With straight lines across the gaps."""
    frames = np.flatnonzero(~np.isnan(track))
    return np.interp(np.arange(len(track)), frames, track[frames]) if 0 < len(frames) < len(track) else track


def _smoothed(tracks: np.ndarray, half: int) -> np.ndarray:
    """The mean over `half` frames to each side. The window narrows at the ends, so steady motion stays as it is."""
    frames = np.arange(tracks.shape[1])
    reach = np.minimum(np.minimum(frames, frames[::-1]), half)
    sums = np.zeros((len(tracks), len(frames) + 1), np.complex128)
    np.cumsum(tracks, axis=1, dtype=np.complex128, out=sums[:, 1:])
    return (sums.take(frames + reach + 1, axis=1) - sums.take(frames - reach, axis=1)) / (2 * reach + 1)


def _velocities(tracks: np.ndarray, fps: float) -> np.ndarray:
    frames, half = np.arange(tracks.shape[1]), max(round(SPEED_S / 2 * fps), 1)
    before, after = np.maximum(frames - half, 0), np.minimum(frames + half, frames[-1])
    return (tracks.take(after, axis=1) - tracks.take(before, axis=1)) * (fps / np.maximum(after - before, 1))


@kernel
def _path(center: np.ndarray, step_cm: float) -> np.ndarray:
    """float [frames + 1]: the way made before each frame, in straight steps of at least `step_cm`.

    Jitter around one place completes no step, so it does not add up with time or with the frame rate.
    """
    path = np.zeros(len(center) + 1)
    last_stop = UNKNOWN
    before_step = 0.0
    for frame, point in enumerate(center):
        step = length(point - last_stop)
        path[frame + 1] = max(path[frame], before_step + step) if np.isfinite(step) else path[frame]
        if not known(last_stop) or not step < step_cm:
            last_stop = point
            before_step = path[frame + 1]
    return path


def _facing(direction: np.ndarray, offset: np.ndarray, limits: Limits) -> np.ndarray:
    return limits.facing_degrees - np.abs(np.angle(offset * direction.conj(), deg=True))


def _moving(body: Body, limits: Limits) -> np.ndarray:
    return np.abs(body.velocity) - limits.moving_cm_s


def _immobile(body: Body, limits: Limits) -> np.ndarray:
    return limits.immobile_cm_s - np.maximum(np.abs(body.velocity), body.nose_speed)


def _close(agent: Body, target: Body, limits: Limits) -> np.ndarray:
    return limits.close_cm - np.abs(target.center - agent.center)


def _nose_to_nose(agent: Body, target: Body, limits: Limits) -> np.ndarray:
    return limits.nose_to_nose_cm - np.abs(target.nose - agent.nose)


def _nose_to_rear(agent: Body, target: Body, limits: Limits) -> np.ndarray:
    return limits.nose_to_rear_cm - np.abs(target.tail_base - agent.nose)


def _following(agent: Body, target: Body, limits: Limits) -> np.ndarray:
    margins = [
        limits.following_cm - np.abs(target.tail_base - agent.nose),
        _moving(agent, limits),
        _moving(target, limits),
        _facing(agent.velocity, target.center - agent.center, limits),
        _facing(target.velocity, target.center - agent.center, limits),
    ]
    return np.min(margins, axis=0)


def _near(body: Body, landmark: Landmark, limits: Limits) -> np.ndarray:
    """Facing is judged from the neck, since the nose may be over the landmark or past it."""
    facing = _facing(body.nose - body.neck, middle_of(landmark) - body.neck, limits)
    return np.minimum(limits.near_cm - distance_to(landmark, body.nose), facing)


def _inside(body: Body, landmark: Landmark, limits: Limits) -> np.ndarray:
    return -distance_to(landmark, body.center)


OWN_RULES = {"moving": _moving, "immobile": _immobile}
UNDIRECTED_RULES = {"close": _close, "nose_to_nose": _nose_to_nose}
DIRECTED_RULES = {"nose_to_rear": _nose_to_rear, "following": _following}


def _landmark_rules(
    landmarks: Sequence[Landmark],
) -> dict[str, tuple[Callable[[Body, Landmark, Limits], np.ndarray], Landmark]]:
    """By name. One is near a point and in a zone, and a circle may be either an object or a zone."""
    near = {f"near_{one.name}": (_near, one) for one in landmarks if len(one.points) == 1}
    return near | {f"in_{one.name}": (_inside, one) for one in landmarks if len(one.points) > 1 or one.radius}


def blank_rules(video: Video, animals: Sequence[int], note: str) -> list[Series]:
    """A series of which nothing is known, for each rule that applies to these animals."""
    undirected = [PREFIX + name for name in UNDIRECTED_RULES]
    kinds = [
        ([(animal, animal) for animal in animals], [*OWN_RULES, *_landmark_rules(video.landmarks)]),
        (list(combinations(animals, 2)), list(UNDIRECTED_RULES)),
        (list(permutations(animals, 2)), list(DIRECTED_RULES)),
    ]
    return [
        Series.blank(pair, PREFIX + name, undirected, note)
        for pairs, names in kinds
        for pair in pairs
        for name in names
    ]


def rule_series(entry: Entry, recording: Recording, declarations: Declarations) -> list[Series]:
    limits, fps = Limits.of(declarations.rules, recording.body_length_cm), recording.fps
    bodies = {animal: Body.of(entry, recording, animal) for animal in recording.animals}
    landmark_rules = _landmark_rules(recording.landmarks)

    def margin_of(name: str, agent: Body, target: Body) -> np.ndarray:
        if name in OWN_RULES:
            return OWN_RULES[name](agent, limits)
        if name in landmark_rules:
            rule, landmark = landmark_rules[name]
            return rule(agent, landmark, limits)
        return (UNDIRECTED_RULES | DIRECTED_RULES)[name](agent, target, limits)

    def applied(blank: Series) -> Series:
        name, agent = blank.action.removeprefix(PREFIX), bodies[blank.pair[0]]
        margin = margin_of(name, agent, bodies[blank.pair[1]])
        if not len(covered := runs(~np.isnan(margin))):
            return blank
        bouts = within(merged(runs(margin >= 0), round(limits.min_bout_s * fps)), covered)
        shortest = round((limits.min_immobile_s if name == "immobile" else limits.min_bout_s) * fps)
        found = replace(
            blank, source=RULE, covered=covered, bouts=bouts[bouts[:, 1] - bouts[:, 0] >= shortest], note=""
        )
        if name != "moving":
            return found
        note = NO_SCALE if entry.video.px_per_cm is None else ""
        return replace(found, path_cm=_path(agent.center, limits.step_cm), note=note)

    blanks = blank_rules(entry.video, recording.animals, "the points that it needs are never tracked together")
    return [applied(blank) for blank in blanks]
