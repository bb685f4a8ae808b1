"""What a lab declares about its behaviours, body parts and rules, in `dataset.toml`."""

from dataclasses import dataclass, field
from typing import Any

KINDS = ("self", "directed", "undirected", "background")

# The limits of the rules, with their defaults. Each may also be given in cm: `close_cm`, `moving_cm_s`.
RULE_LIMITS = {
    "step_body_lengths": 0.25,
    "moving_body_lengths_s": 0.5,
    "immobile_body_lengths_s": 0.25,
    "close_body_lengths": 1.0,
    "nose_to_nose_body_lengths": 0.15,
    "nose_to_rear_body_lengths": 0.15,
    "following_body_lengths": 1.5,
    "near_body_lengths": 0.4,
    "facing_degrees": 45.0,
    "min_bout_s": 0.2,
    "min_immobile_s": 1.0,
}
PREFERENCE = "preference"  # the one key of [rules] that is no limit: the two landmarks to compare


def in_cm(limit: str) -> str:
    """The name that a limit has when it is given in cm."""
    return limit.replace("_body_lengths", "_cm")


@dataclass(frozen=True)
class Declarations:
    self: list[str] = field(default_factory=list)  # behaviours of one animal
    directed: list[str] = field(default_factory=list)
    undirected: list[str] = field(default_factory=list)  # the labels do not say which of the two acts
    background: list[str] = field(default_factory=list)  # names that mean "nothing"
    ignored_body_parts: list[str] = field(default_factory=list)
    min_likelihood: float | None = None
    body_parts: dict[str, str] = field(default_factory=dict)  # ours -> the lab's
    rules: dict[str, Any] = field(default_factory=dict)  # the limits that differ from `RULE_LIMITS`, and `PREFERENCE`


def with_model(own: Declarations, model: Declarations) -> Declarations:
    """A lab's declarations, completed by a model's. The model's likelihood cutoff wins: it learnt from such points."""
    declared = {name for kind in KINDS for name in getattr(own, kind)}
    kinds = {kind: getattr(own, kind) + [n for n in getattr(model, kind) if n not in declared] for kind in KINDS}
    claimed = {name.casefold() for name in own.body_parts.values()}
    inherited = {ours: name for ours, name in model.body_parts.items() if name.casefold() not in claimed}
    own_limits = {in_cm(limit) for limit in own.rules}
    return Declarations(
        **kinds,
        ignored_body_parts=list(dict.fromkeys(model.ignored_body_parts + own.ignored_body_parts)),
        min_likelihood=own.min_likelihood if model.min_likelihood is None else model.min_likelihood,
        body_parts=inherited | own.body_parts,
        rules={limit: value for limit, value in model.rules.items() if in_cm(limit) not in own_limits} | own.rules,
    )
