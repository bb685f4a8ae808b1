"""What a lab declares about its behaviours and body parts, in `dataset.toml`."""

from dataclasses import dataclass, field

KINDS = ("self", "directed", "undirected", "background")


@dataclass(frozen=True)
class Declarations:
    self: list[str] = field(default_factory=list)  # behaviours of one animal
    directed: list[str] = field(default_factory=list)
    undirected: list[str] = field(default_factory=list)  # the labels do not say which of the two acts
    background: list[str] = field(default_factory=list)  # names that mean "nothing"
    ignored_body_parts: list[str] = field(default_factory=list)
    min_likelihood: float | None = None
    body_parts: dict[str, str] = field(default_factory=dict)  # ours -> the lab's


def with_model(own: Declarations, model: Declarations) -> Declarations:
    """A lab's declarations, completed by a model's. The model's likelihood cutoff wins: it learnt from such points."""
    declared = {name for kind in KINDS for name in getattr(own, kind)}
    kinds = {kind: getattr(own, kind) + [n for n in getattr(model, kind) if n not in declared] for kind in KINDS}
    claimed = {name.casefold() for name in own.body_parts.values()}
    inherited = {ours: name for ours, name in model.body_parts.items() if name.casefold() not in claimed}
    return Declarations(
        **kinds,
        ignored_body_parts=list(dict.fromkeys(model.ignored_body_parts + own.ignored_body_parts)),
        min_likelihood=own.min_likelihood if model.min_likelihood is None else model.min_likelihood,
        body_parts=inherited | own.body_parts,
    )
