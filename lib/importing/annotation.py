"""From labels that name an actor, or nobody, to bouts with an agent and a target."""

import json
from dataclasses import dataclass, replace

import pandas as pd

from ..console import warn
from ..data.labels import Event, Labels
from ..data.video import Pair
from ..errors import InputError
from ..io.tracking import BOUT_COLUMNS
from .animals import Animal, find_animal
from .behaviours import Kinds, spelt
from .table import Row


@dataclass(frozen=True)
class Annotation:
    bouts: pd.DataFrame  # `BOUT_COLUMNS`
    kinds: Kinds  # of every behaviour that the labels use
    behaviours: list[str]  # those that were scored; empty if neither the table nor the file says
    agents: list[int]  # the animals that were scored


def annotate(row: Row, labels: Labels, bouts: list[Event], animals: list[Animal], declared: Kinds) -> Annotation:
    """`bouts` are those of `labels` in frames."""
    asked = scored_behaviours(row, declared)
    bouts = _wanted(row, labels, [replace(b, behaviour=spelt(b.behaviour, declared)) for b in bouts], declared, asked)
    cast = _cast(row, labels, bouts, animals)
    kinds = _kinds(row, bouts, declared, len(animals))
    pairs = [_pair(row, bout, kinds[bout.behaviour], cast, animals) for bout in bouts]
    actors = {pair[0] for pair, bout in zip(pairs, bouts) if kinds[bout.behaviour] != "undirected"}
    ethogram = [name for name in (spelt(name, declared) for name in labels.behaviours) if name in declared]
    behaviours = asked or ([*ethogram, *kinds] if labels.behaviours else [])
    return Annotation(_merged(pairs, bouts), kinds, behaviours, _scored_animals(row, animals, actors, cast))


def scored_behaviours(row: Row, declared: Kinds) -> list[str]:
    """The behaviours in the row's cell. Commas separate too, unless they are part of a declared name."""
    names = [spelt(name, declared) for name in row.names("behaviours")]
    names = [spelt(part.strip(), declared) for n in names for part in ([n] if n in declared else n.split(","))]
    if unknown := [name for name in names if name not in declared]:
        raise row.error(f"dataset.toml does not declare the behaviours {', '.join(unknown)}", _declare(unknown))
    return names


def _declare(names: list[str]) -> str:
    return (
        "In dataset.toml, beside the table, list each under self (one animal alone), directed (the subject acts on "
        "the other animal), undirected (the labels do not say who acts) or background (not a behaviour), for example: "
        f"directed = {json.dumps(names, ensure_ascii=False)}"
    )


def _wanted(row: Row, labels: Labels, bouts: list[Event], declared: Kinds, asked: list[str]) -> list[Event]:
    """The bouts without background and without behaviours that the table does not list as scored."""
    if not labels.bouts and not asked and not labels.behaviours:
        cause = f"{row.labels} holds no bouts" + (f", only {len(labels.points)} point events" if labels.points else "")
        raise row.error(cause, "If it was scored and nothing happened, list what was looked for in `behaviours`.")
    if points := sorted({event.behaviour for event in labels.points}):
        warn(f"{row.labels}: point events have no duration, and are left out: {', '.join(points)}")
    bouts = [bout for bout in bouts if declared.get(bout.behaviour) != "background"]
    if asked and (unlisted := sorted({bout.behaviour for bout in bouts} - set(asked))):
        warn(f"{row.labels}: left out, since `behaviours` does not list them: {', '.join(unlisted)}")
    return [bout for bout in bouts if not asked or bout.behaviour in asked]


def _cast(row: Row, labels: Labels, bouts: list[Event], animals: list[Animal]) -> dict[str, int | None]:
    """The animal that each subject stands for, or None for nobody."""
    subjects = dict.fromkeys(bout.subject for bout in bouts)
    actor = _animal(row, row.text("actor"), animals) if row.text("actor") else None
    if len(animals) == 1 and (labels.has_channels or (len(subjects) == 1 and animals[0].is_anonymous)):
        return dict.fromkeys(subjects, 1)
    if labels.has_channels:
        cast = {subject: find_animal(subject, animals) for subject in subjects}
    else:
        cast = {subject: _animal(row, subject, animals) if subject else None for subject in subjects}
    return {subject: animal or actor or (1 if len(animals) == 1 else None) for subject, animal in cast.items()}


def _animal(row: Row, name: str, animals: list[Animal]) -> int:
    if number := find_animal(name, animals):
        return number
    known = ", ".join(animal.name for animal in animals)
    cause = f"{name!r} matches no animal, or more than one, of {row.pose.name} ({known})"
    raise row.error(cause, f"Say which it is, with columns such as mouse1_track and mouse1_subject = {name}.")


def _kinds(row: Row, bouts: list[Event], declared: Kinds, animals: int) -> Kinds:
    """Declared kinds, and those that are beyond doubt: there is one animal, or every bout names its target."""
    seen: dict[str, set[str]] = {}
    for bout in bouts:
        on_self = animals == 1 or (bout.target and bout.target in ("self", bout.subject))
        seen.setdefault(bout.behaviour, set()).add("self" if on_self else "directed" if bout.target else "unknown")
    certain = {name: next(iter(kinds)) for name, kinds in seen.items() if kinds in ({"self"}, {"directed"})} | declared
    if unknown := sorted(set(seen) - set(certain)):
        assert row.labels
        raise InputError(row.labels, f"does not say who does what to whom in: {', '.join(unknown)}", _declare(unknown))
    return {name: certain[name] for name in seen}


def _pair(row: Row, bout: Event, kind: str, cast: dict[str, int | None], animals: list[Animal]) -> Pair:
    def ambiguous(cause: str, remedy: str) -> InputError:
        assert row.labels
        return InputError(row.labels, f"line {bout.line}: {bout.behaviour} is declared {kind}, but {cause}", remedy)

    agent = cast[bout.subject]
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


def _scored_animals(row: Row, animals: list[Animal], actors: set[int], cast: dict[str, int | None]) -> list[int]:
    """Those that the table lists, or else those that the labels name. Nobody is taken to have watched the rest."""
    listed = {_animal(row, name, animals) for name in row.names("scored_animals") or row.names("actor")}
    if row.text("scored_animals"):
        if unlisted := sorted(actors - listed):
            cause = f"{animals[unlisted[0] - 1].name} has bouts, but is not in scored_animals"
            raise row.error(cause, "Add it there, or correct which subject is which animal.")
        return sorted(listed)
    named = listed | {animal for animal in cast.values() if animal}
    return sorted(named or (animal.number for animal in animals))


def _merged(pairs: list[Pair], bouts: list[Event]) -> pd.DataFrame:
    """Bouts of one behaviour and pair that overlap become one, as when both animals are given an undirected one."""
    rows: list[list] = []
    for *key, start, stop in sorted((*pair, b.behaviour, b.start, b.stop) for pair, b in zip(pairs, bouts)):
        if rows and rows[-1][:3] == key and start < rows[-1][4]:
            rows[-1][4] = max(rows[-1][4], stop)
        else:
            rows.append([*key, start, stop])
    return pd.DataFrame(sorted(rows, key=lambda row: row[3]), columns=list(BOUT_COLUMNS))
