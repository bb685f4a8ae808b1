"""The kind of each behaviour, and the whitelist that follows from it."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import combinations

from ..data.declarations import KINDS, Declarations, with_model
from ..data.video import Pair, pair_names
from ..io.tables import plain

Kinds = dict[str, str]  # behaviour -> "self", "directed", "undirected" or "background"


def declared_kinds(declarations: Declarations) -> Kinds:
    """Names take the form of accent that tables are read with, or whitelist and annotation would differ."""
    return {unicodedata.normalize("NFC", name): kind for kind in KINDS for name in getattr(declarations, kind)}


def with_kinds(declarations: Declarations, kinds: Kinds) -> Declarations:
    def named(kind: str) -> list[str]:
        return [name for name in kinds if kinds[name] == kind]

    return replace(declarations, **{kind: named(kind) for kind in KINDS})  # type: ignore[arg-type]


def on_top_of(model: Declarations, own: Declarations) -> Declarations:
    """`with_model`, and with each behaviour in the model's spelling."""
    kinds = declared_kinds(model)
    kinds |= {spelt(name, kinds): kind for name, kind in declared_kinds(own).items()}
    return with_kinds(with_model(own, model), kinds)


def spelt(name: str, known: Collection[str]) -> str:
    """The known spelling of a name that differs from it only in case or spacing; else the name itself."""
    return name if name in known else next((other for other in known if plain(other) == plain(name)), name)


def whitelist(behaviours: Iterable[str], kinds: Kinds, agents: Collection[int], animals: int) -> list[str]:
    """What was looked for: `behaviours` by `agents`, and the undirected ones in every pair."""
    everyone = range(1, animals + 1)
    pairs: dict[str, list[Pair]] = {
        "self": [(agent, agent) for agent in agents],
        "directed": [(agent, target) for agent in agents for target in everyone if target != agent],
        "undirected": list(combinations(everyone, 2)),
        "background": [],
    }
    return sorted({",".join((*pair_names(pair), name)) for name in behaviours for pair in pairs[kinds[name]]})
