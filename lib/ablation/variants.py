"""The paper's ablation table, as changes of settings. The first variant of each part is the paper's choice."""

from typing import Any


def _each(setting: str, *values: str) -> dict[str, dict[str, Any]]:
    return {value: {setting: value} for value in values}


VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "loss": _each("loss", "focal", "bce", "cross_entropy", "ohem"),
    "fusion": _each("fusion", "film", "concatenation", "gated", "attention"),
    "temporal": _each("temporal", "squeezeformer", "multiscale_cnn", "wavenet"),
    "spatial": _each("spatial", "gat", "mlp", "stgcn", "stgcn_free"),
    "features": _each("inputs", "all", "coordinates"),
    "view": _each("view", "egocentric", "arena"),
    "sampling": {"action_rich": {"action_boost": 5.0}, "uniform": {"action_boost": 1.0}},
    "tie_break": _each("tie_break", "z_score", "none", "argmax", "priority"),
    "smoothing": _each("smoothing", "median", "ema"),
}
