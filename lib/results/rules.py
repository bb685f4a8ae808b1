"""The measures that need no labels: movement, nearness of two animals, and visits to landmarks and zones.

Each rule gives a margin for every frame: 0 or more where it holds, negative where it does not, and NaN where an
animal is not there. docs/results.md defines them.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations, product

import numpy as np

from ..data.catalogue import Entry
from ..data.declarations import RULE_LIMITS, Declarations, in_cm
from ..data.labels import RULE
from ..data.recording import CENTER, NECK, NOSE, TAIL_BASE, Recording, as_complex
from ..data.spans import merged, runs, within
from ..data.video import Landmark, Video
from ..pose.kernels import kernel
from ..pose.plane import UNKNOWN, distance_to, known, length, middle_of
from .series import Series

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
    "immobile": "An animal was immobile while its centre and nose were slower than {immobile_cm_s} for at least "
    "{min_immobile_s}.",
    "close": "Two animals were close while their centres were within {close_cm}.",
    "nose_to_nose": "Nose to nose meant two noses within {nose_to_nose_cm}.",
    "nose_to_rear": "Nose to rear meant a nose within {nose_to_rear_cm} of the other's tail base.",
    "following": "An animal was following while it moved towards the other and the other moved away, both to within "
    "{facing_degrees}, with its nose within {following_cm} of the other's tail base.",
    "near_": "An animal was near an object while its nose was within {near_cm} and its head pointed at the object "
    "to within {facing_degrees}.",
    "in_": "An animal was in a zone while its centre was inside it.",
}
UNDIRECTED = [f"{PREFIX}close", f"{PREFIX}nose_to_nose"]
DIRECTED = [f"{PREFIX}nose_to_rear", f"{PREFIX}following"]

Limits = dict[str, float]  # `RULE_LIMITS` for one recording, in cm and under the names that they then have


def _limits_in_force(declarations: Declarations) -> dict[str, float]:
    """Each under the name of the unit in which it was given."""
    declared = declarations.rules
    names = {(in_cm(name) if in_cm(name) in declared else name): default for name, default in RULE_LIMITS.items()}
    return {name: declared.get(name, default) for name, default in names.items()}


def define_rule(declarations: Declarations, behaviour: str) -> str:
    """A rule in words, with its limits. Any other behaviour has none."""
    texts = [text for rule, text in DEFINITIONS.items() if behaviour.startswith(PREFIX + rule)]
    return _with_limits("".join(texts), declarations)


def describe_rules(declarations: Declarations, behaviours: Iterable[str]) -> str:
    """For a methods paragraph: the rules among these behaviours."""
    definitions = dict.fromkeys(define_rule(declarations, behaviour) for behaviour in behaviours)
    return " ".join([_with_limits(GENERAL_DEFINITION, declarations), *filter(None, definitions)])


def _with_limits(text: str, declarations: Declarations) -> str:
    limits = {}
    for name, value in _limits_in_force(declarations).items():
        unit = next(words for ending, words in UNITS.items() if name.endswith(ending))
        limits[in_cm(name)] = f"{value:g} {unit.replace('lengths', 'length') if value == 1 else unit}"
    return text.format(smooth_s=SMOOTH_S, **limits)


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


def _margin(rule: str, agent: Body, target: Body, landmarks: Sequence[Landmark], limits: Limits) -> np.ndarray:
    def near(limit: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return limits[limit] - np.abs(first - second)

    def facing(direction: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return limits["facing_degrees"] - np.abs(np.angle(offset * direction.conj(), deg=True))

    def moving(body: Body) -> np.ndarray:
        return np.abs(body.velocity) - limits["moving_cm_s"]

    match rule:
        case "moving":
            return moving(agent)
        case "immobile":
            return limits["immobile_cm_s"] - np.maximum(np.abs(agent.velocity), agent.nose_speed)
        case "close":
            return near("close_cm", agent.center, target.center)
        case "nose_to_nose":
            return near("nose_to_nose_cm", agent.nose, target.nose)
        case "nose_to_rear":
            return near("nose_to_rear_cm", agent.nose, target.tail_base)
        case "following":
            offset = target.center - agent.center
            in_line = facing(agent.velocity, offset), facing(target.velocity, offset)
            behind = near("following_cm", agent.nose, target.tail_base)
            return np.min([moving(agent), moving(target), *in_line, behind], axis=0)
    place, _, name = rule.partition("_")
    landmark = next(one for one in landmarks if one.name == name)
    if place == "in":
        return -distance_to(landmark, agent.center)
    # Facing is judged from the neck, since the nose may be over the landmark or past it.
    towards = facing(agent.nose - agent.neck, middle_of(landmark) - agent.neck)
    return np.minimum(limits["near_cm"] - distance_to(landmark, agent.nose), towards)


def blank_rules(video: Video, animals: Sequence[int], note: str) -> list[Series]:
    """A series of which nothing is known, for each rule that applies to these animals.

    One is near a point and in a zone, and a circle may be either an object or a zone.
    """
    own = [f"{PREFIX}moving", f"{PREFIX}immobile"]
    own += [f"{PREFIX}near_{one.name}" for one in video.landmarks if len(one.points) == 1]
    own += [f"{PREFIX}in_{one.name}" for one in video.landmarks if len(one.points) > 1 or one.radius]
    rules = [((animal, animal), action) for animal in animals for action in own]
    rules += product(combinations(animals, 2), UNDIRECTED)
    rules += product(permutations(animals, 2), DIRECTED)
    return [Series.blank(pair, action, UNDIRECTED, note) for pair, action in rules]


def rule_series(entry: Entry, recording: Recording, declarations: Declarations) -> list[Series]:
    limits = {
        in_cm(name): float(value if name == in_cm(name) else value * recording.body_length_cm)
        for name, value in _limits_in_force(declarations).items()
    }
    bodies = {animal: Body.of(entry, recording, animal) for animal in recording.animals}

    def applied(blank: Series) -> Series:
        rule = blank.action.removeprefix(PREFIX)
        agent, target = (bodies[animal] for animal in blank.pair)
        margin = _margin(rule, agent, target, recording.landmarks, limits)
        if not len(covered := runs(~np.isnan(margin))):
            return blank
        bouts = within(merged(runs(margin >= 0), round(limits["min_bout_s"] * recording.fps)), covered)
        shortest = round(limits["min_immobile_s" if rule == "immobile" else "min_bout_s"] * recording.fps)
        bouts = bouts[bouts[:, 1] - bouts[:, 0] >= shortest]
        found = replace(blank, source=RULE, covered=covered, bouts=bouts, note="")
        if rule != "moving":
            return found
        note = NO_SCALE if entry.video.px_per_cm is None else ""
        return replace(found, path_cm=_path(agent.center, limits["step_cm"]), note=note)

    blanks = blank_rules(entry.video, recording.animals, "the points that it needs are never tracked together")
    return [applied(blank) for blank in blanks]
