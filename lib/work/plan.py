"""From a data set's facts to the settings and the inputs that suit it. A setting that the user gives is kept."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from ..config import Settings
from ..data.catalogue import Catalogue, Entry
from ..data.recording import GRAPH
from ..data.skeleton import mirrored_part
from ..data.video import Pair
from ..pose.columns import Column, Inputs, column_groups

RATES = (7.5, 10.0, 15.0)
STEPS_A_SHORT_BOUT = 3.3
POOR_TRACKING = 0.1  # of the points missing
CACHE_BYTES = 14.5e9  # of stages 1 and 2 together
ALWAYS = ("nose", "body_center", "tail_base")  # in the graph even where they are derived
FLAT_CHANNELS = ("from_", "velocity_", "speed")
MAX_DISTANCES = 300
SIDED = re.compile(r"(?<![a-z])((left|right)(wards?)?|l|r|c?cw|ipsi|contra)(?![a-z])|clockwise|(ipsi|contra)(lat|vers)")


def fit_to_data(settings: Settings, catalogue: Catalogue) -> tuple[Settings, Inputs]:
    """The rate that suits the bouts, and every tracked point and landmark in as many forms as the cache has room for.

    A window is a number of steps, so its time follows the bouts too.
    """
    settings = replace(settings, rate=settings.rate or _rate(catalogue.labelled))
    mirror = settings.mirror == "true" or (settings.mirror == "auto" and not _has_sided_action(catalogue))
    return settings, replace(_fitting_inputs(settings, catalogue.labelled), mirror=mirror)


def _rate(entries: list[Entry]) -> float:
    """A few steps in a short bout, which is one at the lower quartile of its lab."""
    seconds: dict[str, list[float]] = defaultdict(list)
    for entry in entries:
        edges = {edge for span in entry.scored_spans() for edge in span}  # a bout that reaches one may go on
        whole = [bout for bout in entry.scored_bouts() if not edges & {bout.start, bout.stop}]
        seconds[entry.video.lab] += [(bout.stop - bout.start) / entry.video.fps for bout in whole]
    short = [math.log(np.percentile(lengths, 25)) for lengths in seconds.values() if lengths]
    wanted = STEPS_A_SHORT_BOUT / math.exp(np.mean(short)) if short else RATES[0]
    affordable = [rate for rate in RATES if _room(entries, rate) >= len(_papers_inputs().stored)] or [RATES[0]]
    return min(affordable, key=lambda rate: abs(math.log(rate / wanted)))


def cached_pair(entry: Entry, pair: Pair) -> Pair:
    """The pair whose features serve this one: as they are, or with the roles swapped if the agents differ."""
    animals = entry.pose.animals if len(entry.pose.animals) == 2 else pair  # of two, the nearest is always the other
    return min(animals), max(animals)


def _room(entries: list[Entry], rate: float) -> float:
    """How many columns the cache can hold."""
    pose_bytes = sum(9 * e.pose.frames * len(e.pose.animals) * len(e.pose.nodes) for e in entries)
    seconds = sum(e.pose.frames / e.video.fps * len({cached_pair(e, p) for p in e.scored_actions()}) for e in entries)
    return (CACHE_BYTES - pose_bytes) / max(2 * seconds * rate, 1)


def has_room_twice(catalogue: Catalogue, settings: Settings, inputs: Inputs) -> bool:
    """Whether the cache can easily hold a second copy of the features."""
    return _room(catalogue.labelled, settings.rate) > 4 * len(inputs.stored)


def _has_sided_action(catalogue: Catalogue) -> bool:
    """A mirror turns `turn_left` into another action, but leaves `explore_left` alone if `left` is a landmark."""
    landmarks = tuple({f"_{landmark.name}" for entry in catalogue.labelled for landmark in entry.video.landmarks})
    names = (re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name) for name in catalogue.actions() if not name.endswith(landmarks))
    return any(SIDED.search(name.lower()) for name in names)


def _fitting_inputs(settings: Settings, entries: list[Entry]) -> Inputs:
    if settings.inputs == "paper":
        return _papers_inputs(settings.sightings == "true")
    room = _room(entries, settings.rate)
    uses = Counter(part for entry in entries for part in _with_mirror(entry.pose.parts))
    further = sorted(set(uses) - set(GRAPH), key=lambda part: (-uses[part], part))
    inputs = _inputs(settings, entries, further, is_rich=True)
    for count in range(len(further), -1, -1):  # the parts that fewest videos track go first
        if len(inputs.stored) <= room:
            break
        inputs = _inputs(settings, entries, further[:count], is_rich=False)
    return inputs


def _with_mirror(parts: list[str]) -> set[str]:
    return {*parts, *map(mirrored_part, parts)}


def _inputs(settings: Settings, entries: list[Entry], further: list[str], is_rich: bool) -> Inputs:
    nodes = (*GRAPH, *sorted(_with_mirror(further)))
    landmarks = tuple(sorted({landmark.name for entry in entries for landmark in entry.video.landmarks}))
    skeletons = {frozenset(_with_mirror([*ALWAYS, *entry.pose.parts])) for entry in entries}
    has_pairs = any(len(entry.pose.animals) > 1 for entry in entries)

    def can_be_had(column: Column) -> bool:
        needed = {node for _, node in column.points}
        return (has_pairs or not column.social) and any(needed <= skeleton for skeleton in skeletons)

    groups = {name: list(filter(can_be_had, group)) for name, group in column_groups(nodes, landmarks).items()}
    flat = groups["animals"] + groups["landmarks"]
    flat += [column for column in groups["nodes"] if column.name.split(".")[-1].startswith(FLAT_CHANNELS)]
    if is_rich:
        flat += _few_enough(groups["distances"])
    is_poor = any(entry.pose.missing_share > POOR_TRACKING for entry in entries)
    if settings.sightings == "true" or (settings.sightings == "auto" and is_rich and is_poor):
        flat += groups["sightings"]
    return Inputs(_names(groups["nodes"]), _names(flat), nodes, landmarks)


def _few_enough(distances: list[Column]) -> list[Column]:
    """Contacts only between the animals; and of a large skeleton, only what reaches the nose, center or tail base."""
    distances = [c for c in distances if c.name.startswith("distance") or c.points[0][0] != c.points[1][0]]
    if len(distances) <= MAX_DISTANCES:
        return distances
    return [column for column in distances if any(node in ALWAYS for _, node in column.points)]


def _papers_inputs(sightings: bool = False) -> Inputs:
    groups = column_groups(GRAPH, ())
    return Inputs(_names(groups["nodes"]), _names(groups["animals"] + groups["sightings"] * sightings))


def _names(columns: list[Column]) -> tuple[str, ...]:
    return tuple(column.name for column in columns)


def describe(settings: Settings, catalogue: Catalogue, inputs: Inputs) -> str:
    used = list(dict.fromkeys(node for _, node in inputs.points))
    left_out = sorted({part for entry in catalogue.labelled for part in entry.pose.parts} - set(used))
    facts = [
        f"{settings.rate:g} steps a second, in windows of {settings.window / settings.rate:.1f} s",
        f"{len(inputs.stored)} features of {', '.join([*used, *inputs.landmarks])}",
        *["features of the seen points alone"] * ("sightings" in inputs.picks),
        *["no mirroring"] * (not inputs.mirror),
        *[f"no features of {', '.join(left_out)}"] * bool(left_out),
    ]
    return "; ".join(facts)
