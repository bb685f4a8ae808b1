"""From labels that name an actor, or nobody, to bouts with an agent and a target. Each behaviour's kind decides."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..console import warn
from ..data.declarations import KINDS, Declarations, with_model
from ..data.labels import MADE_BY, MODEL, Event, Labels
from ..data.spans import merged
from ..data.video import Pair
from ..errors import InputError
from ..io.tables import plain
from ..io.tracking import BOUT_COLUMNS
from .animals import Animal, find_animal
from .table import Row

Kinds = dict[str, str]  # behaviour -> "self", "directed", "undirected" or "background"
Aims = dict[str, tuple[str, str]]  # such as explore_novel -> its behaviour and the thing that it is aimed at
NO_TARGET = ("", "none", "na", "n/a")
EITHER = " + "  # between the two animals of an undirected bout, in the files that `export` writes


@dataclass(frozen=True)
class Annotation:
    bouts: pd.DataFrame  # `BOUT_COLUMNS`
    kinds: Kinds  # of every behaviour that the labels use
    aims: Aims
    behaviours: list[str]  # those that were scored; empty if neither the table nor the file says
    agents: list[int]  # the animals that the table lists as scored, or else those that the labels name
    subjects: list[str]  # the labels' names for those
    made_by_model: bool
    scored: tuple[int, int]  # the frames that were scored
    origin: tuple[Path, str, str] | None  # the file, observation and video that the bouts come from


def declared_kinds(declarations: Declarations) -> Kinds:
    """Names take the form of accent that tables are read with, or whitelist and annotation would differ."""
    return {unicodedata.normalize("NFC", name): kind for kind in KINDS for name in getattr(declarations, kind)}


def with_kinds(declarations: Declarations, kinds: Kinds) -> Declarations:
    lists: dict[str, Any] = {kind: [name for name in kinds if kinds[name] == kind] for kind in KINDS}
    return replace(declarations, **lists)


def on_top_of(model: Declarations, own: Declarations) -> Declarations:
    """`with_model`, and with each behaviour in the model's spelling."""
    kinds = declared_kinds(model)
    kinds |= {spelt(name, kinds): kind for name, kind in declared_kinds(own).items()}
    return with_kinds(with_model(own, model), kinds)


def spelt(name: str, known: Collection[str]) -> str:
    """The known spelling of a name that differs from it only in case or spacing; else the name itself."""
    return name if name in known else next((other for other in known if plain(other) == plain(name)), name)


def used_labels(
    row: Row, labels: Labels, animals: list[Animal], landmarks: Collection[str], declared: Kinds
) -> tuple[Labels, Aims]:
    """The labels in the declared spelling, without background and without what the table does not list as scored."""
    if points := sorted({event.behaviour for event in labels.points}):
        warn(f"{row.labels}: point events have no duration, and are left out: {', '.join(points)}")
    bouts = [replace(bout, behaviour=spelt(bout.behaviour, declared)) for bout in labels.bouts]
    bouts = [bout for bout in bouts if declared.get(bout.behaviour) != "background"]
    bouts, aims = _aimed_at_things(row, bouts, animals, landmarks, declared)
    asked = scored_behaviours(row, declared, aims)

    def is_used(name: str) -> bool:
        return not asked or name in asked or (name in aims and aims[name][0] in asked)

    def matters(name: str) -> bool:
        is_listed = is_used(name) or any(other.startswith(f"{name}_") for other in asked)
        return not name or (is_listed and declared.get(name) != "background")

    if unlisted := sorted({bout.behaviour for bout in bouts if not is_used(bout.behaviour)}):
        warn(f"{row.labels}: left out, since `behaviours` does not list them: {', '.join(unlisted)}")
    faults = [fault for fault in labels.faults if matters(spelt(fault.behaviour, declared))]
    if not (labels.bouts or faults or asked or labels.behaviours):
        only = f", only {len(labels.points)} point events" if labels.points else ""
        remedy = "If it was scored and nothing happened, list what was looked for in `behaviours`."
        raise row.error(f"{row.labels or 'the recording'} holds no bouts{only}", remedy)
    return replace(labels, bouts=[bout for bout in bouts if is_used(bout.behaviour)], faults=faults), aims


def _aimed_at_things(
    row: Row, bouts: list[Event], animals: list[Animal], landmarks: Collection[str], declared: Kinds
) -> tuple[list[Event], Aims]:
    """`explore` with the target or modifier `novel` becomes `explore_novel`, a behaviour of the animal alone."""
    aims: Aims = {}
    renamed = []
    other_modifiers: dict[str, set[str]] = defaultdict(set)
    for bout in bouts:
        if plain(bout.target) in NO_TARGET:
            bout = replace(bout, target="")
        things = _things(bout, animals, landmarks, declared)
        for thing in things:
            name = spelt(f"{bout.behaviour}_{thing}", [*declared, *aims])
            aims[name] = bout.behaviour, thing
            renamed.append(replace(bout, behaviour=name, target="", modifiers=()))
        if not things:
            renamed.append(bout)
            other_modifiers[bout.behaviour].update(name for name in bout.modifiers if not find_animal(name, animals))
    for name, (_, thing) in aims.items():
        if thing not in landmarks and name not in declared:
            warn(f"{row.labels}: {thing!r} is no animal and no landmark. {name} needs its place: see `landmarks`.")
    for behaviour, modifiers in other_modifiers.items():
        if modifiers:
            listed = ", ".join(sorted(modifiers))
            example = json.dumps(f"{behaviour}_{min(modifiers)}", ensure_ascii=False)
            remedy = f"To keep one apart, make it a landmark, or declare {example} under self in dataset.toml."
            warn(f"{row.labels}: {behaviour} is one behaviour, whatever its modifier ({listed}). {remedy}")
    return renamed, aims


def _things(bout: Event, animals: list[Animal], landmarks: Collection[str], declared: Kinds) -> list[str]:
    """What the bout is aimed at that is no animal. A target may be a slip for an animal, if the behaviour takes two."""
    is_alone = declared.get(bout.behaviour, "self" if len(animals) == 1 else "") == "self"
    things = []
    for name in filter(None, (bout.target, *bout.modifiers)):
        if name in ("self", bout.subject) or find_animal(name, animals):
            continue
        thing = spelt(name, landmarks)
        is_declared = declared.get(spelt(f"{bout.behaviour}_{thing}", declared)) == "self"
        if thing in landmarks or is_declared or (name == bout.target and is_alone):
            things.append(thing)
    return things


def annotate(row: Row, labels: Labels, aims: Aims, animals: list[Animal], declared: Kinds) -> Annotation:
    """From labels that have been through `used_labels` and `on_frames`."""
    assert labels.span
    bouts = [_with_one_subject(bout, animals) for bout in labels.bouts]
    numbers = _subject_numbers(row, labels, bouts, animals)
    kinds = _kinds(row, bouts, declared | dict.fromkeys(aims, "self"), len(animals))
    pairs = [_pair(row, bout, kinds[bout.behaviour], numbers[bout.subject], animals) for bout in bouts]
    actors = {pair[0] for pair, bout in zip(pairs, bouts) if kinds[bout.behaviour] != "undirected"}
    ethogram = [name for name in (spelt(name, declared) for name in labels.behaviours) if name in declared]
    return Annotation(
        bouts=_bout_table(pairs, bouts),
        kinds=kinds,
        aims=aims,
        behaviours=scored_behaviours(row, declared, aims) or ([*ethogram, *kinds] if labels.behaviours else []),
        agents=_scored_animals(row, animals, actors, numbers),
        subjects=[subject for subject, animal in numbers.items() if animal and subject],
        made_by_model=labels.made_by_model or plain(row.text(MADE_BY)) == MODEL,
        scored=(int(labels.span[0]), int(labels.span[1])),
        origin=(row.labels.resolve(), labels.name, labels.videos[0].name) if row.labels and bouts else None,
    )


def _with_one_subject(bout: Event, animals: list[Animal]) -> Event:
    subject, _, partner = bout.subject.partition(EITHER)
    if not partner or bout.target or find_animal(bout.subject, animals):
        return bout
    return replace(bout, subject="") if len(animals) == 2 else replace(bout, subject=subject, target=partner)


def scored_behaviours(row: Row, declared: Kinds, aims: Aims) -> list[str]:
    """The behaviours in the row's cell. Commas separate too, unless they are part of a declared name."""
    known = [*declared, *aims, *(behaviour for behaviour, _ in aims.values())]
    names = [spelt(name, known) for name in row.names("behaviours")]
    names = [spelt(part.strip(), known) for n in names for part in ([n] if n in known else n.split(","))]
    if unknown := [name for name in names if name not in known]:
        raise row.error(f"dataset.toml does not declare the behaviours {', '.join(unknown)}", _declare(unknown))
    return names


def _declare(names: list[str]) -> str:
    return (
        "In dataset.toml, beside the table, list each under self (one animal alone), directed (the subject acts on "
        "the other animal), undirected (the labels do not say who acts) or background (not a behaviour), for example: "
        f"directed = {json.dumps(names, ensure_ascii=False)}"
    )


def _subject_numbers(row: Row, labels: Labels, bouts: list[Event], animals: list[Animal]) -> dict[str, int | None]:
    """The animal that each subject stands for, or None for nobody. A channel need not be an animal's."""
    own_channels = [channel for channel in labels.channels if find_animal(channel, animals)]
    subjects = dict.fromkeys([*(bout.subject for bout in bouts), *own_channels])
    actor = _animal(row, row.text("actor"), animals) if row.text("actor") else None
    if len(animals) == 1 and not own_channels:  # beside the animal's own channel, another may be an untracked one's
        actor = 1
    if labels.channels or (len(animals) == len(subjects) == 1 and animals[0].is_anonymous):
        return {subject: find_animal(subject, animals) or actor for subject in subjects}
    return {subject: _animal(row, subject, animals) if subject else actor for subject in subjects}


def _animal(row: Row, name: str, animals: list[Animal]) -> int:
    if number := find_animal(name, animals):
        return number
    known = ", ".join(animal.name for animal in animals)
    cause = f"{name!r} matches no animal, or more than one, of {row.pose.name} ({known})"
    remedy = f"Say which it is, with columns such as mouse1_track and mouse1_subject = {name}"
    raise row.error(cause, f"{remedy}; or, if it is an object, give its place in `landmarks`.")


def _kinds(row: Row, bouts: list[Event], declared: Kinds, animals: int) -> Kinds:
    """Declared kinds, and those that are beyond doubt: there is one animal, or every bout names its target."""
    seen: dict[str, set[str]] = {}
    for bout in bouts:
        on_self = animals == 1 or (bout.target and bout.target in ("self", bout.subject))
        seen.setdefault(bout.behaviour, set()).add("self" if on_self else "directed" if bout.target else "unknown")
    certain = {name: next(iter(kinds)) for name, kinds in seen.items() if kinds in ({"self"}, {"directed"})} | declared
    if unknown := sorted(set(seen) - set(certain)):
        raise row.label_error(f"does not say who does what to whom in: {', '.join(unknown)}", _declare(unknown))
    return {name: certain[name] for name in seen}


def _pair(row: Row, bout: Event, kind: str, agent: int | None, animals: list[Animal]) -> Pair:
    def ambiguous(cause: str, remedy: str) -> InputError:
        return row.label_error(f"line {bout.line}: {bout.behaviour} is declared {kind}, but {cause}", remedy)

    if kind != "self" and len(animals) == 1:
        raise ambiguous(f"{row.pose.name} has one animal", "Declare it self or background, or track both animals.")
    if kind == "undirected" and len(animals) == 2:
        return 1, 2
    if agent is None:
        channel = f", or say whose {bout.subject} is, as in mouse1_subject = {bout.subject}" if bout.subject else ""
        remedy = f"If it takes two and either may act, declare it undirected. Else name who acts in `actor`{channel}."
        raise ambiguous("names no animal", remedy)
    if kind == "self":
        return agent, agent
    targets = _targets(row, bout, agent, animals)
    if len(targets) != 1:
        remedy = "Name one other animal in a BORIS modifier or a `target` column, or declare the behaviour otherwise."
        raise ambiguous("it is not clear which other animal it is aimed at", remedy)
    target = targets.pop()
    return (agent, target) if kind == "directed" else (min(agent, target), max(agent, target))


def _targets(row: Row, bout: Event, agent: int, animals: list[Animal]) -> set[int]:
    """The animals that the bout may be aimed at."""
    others = {animal.number for animal in animals} - {agent}
    if bout.target:
        return set() if bout.target == "self" else others & {_animal(row, bout.target, animals)}
    # A modifier such as 2 may be an intensity, so only names count.
    return others & {find_animal(name, animals) for name in bout.modifiers if not name.isdigit()} or others


def _scored_animals(row: Row, animals: list[Animal], actors: set[int], numbers: dict[str, int | None]) -> list[int]:
    """Those that the table lists, or else those that the labels name."""
    listed = {_animal(row, name, animals) for name in row.names("scored_animals") or row.names("actor")}
    if row.text("scored_animals"):
        if unlisted := sorted(actors - listed):
            cause = f"{animals[unlisted[0] - 1].name} has bouts, but is not in scored_animals"
            raise row.error(cause, "Add it there, or correct which subject is which animal.")
        return sorted(listed)
    return sorted(listed | {animal for animal in numbers.values() if animal})


def _bout_table(pairs: list[Pair], bouts: list[Event]) -> pd.DataFrame:
    """Bouts of one behaviour and pair that overlap become one, as when both animals are given an undirected one."""
    spans = defaultdict(list)
    for pair, bout in zip(pairs, bouts):
        spans[*pair, bout.behaviour].append((bout.start, bout.stop))
    rows = [(*key, *span) for key in sorted(spans) for span in merged(spans[key]).tolist()]
    return pd.DataFrame(rows, columns=list(BOUT_COLUMNS)).sort_values("start_frame", kind="stable")
