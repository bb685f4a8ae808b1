"""Typed settings and the presets. docs/settings.md says what each one does."""

import difflib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

from .errors import InputError

VERSION = "0.4.1"
LOCAL_BACKENDS = ("auto", "threads", "processes")


def _number(stage: str, default: float, low: float, high: float = math.inf) -> Any:
    return field(default=default, metadata={"stage": stage, "range": (low, high)})


def _automatic(stage: str, low: float, high: float, unset: float | None = None) -> Any:
    """A number that is chosen from the data while it is `unset`, which users write as `auto`."""
    return field(default=unset, metadata={"stage": stage, "range": (low, high), "automatic": float})


def _choice(stage: str, *choices: str) -> Any:
    return field(default=choices[0], metadata={"stage": stage, "choices": choices})


def _free(stage: str, default: Any) -> Any:
    return field(default=default, metadata={"stage": stage})


@dataclass(frozen=True)
class Settings:
    """The defaults are the `fast` preset. Each setting names the stage whose results depend on it."""

    max_speed_cm_s: float = _number("pose", 250.0, 1)
    max_gap_s: float = _number("pose", 0.33, 0, 10)
    mend_identities: bool = _free("pose", True)

    rate: float = _automatic("features", 1, 120, unset=0.0)
    view: str = _choice("features", "egocentric", "arena")
    sightings: str = _choice("features", "auto", "true", "false")
    mirror: str = _choice("features", "auto", "true", "false")
    inputs: str = _choice("features", "all", "paper", "coordinates")

    spatial: str = _choice("network", "gat", "mlp", "stgcn", "stgcn_free")
    temporal: str = _choice("network", "squeezeformer", "multiscale_cnn", "wavenet")
    fusion: str = _choice("network", "film", "concatenation", "gated", "attention", "none")
    graph_width: int = _number("network", 16, 1)
    graph_layers: int = _number("network", 1, 1)
    width: int = _number("network", 64, 1)
    blocks: int = _number("network", 3, 1)
    heads: int = _number("network", 2, 1)
    expansion: int = _number("network", 2, 1)
    kernel: int = _number("network", 3, 1)
    context: int = _number("network", 32, 4)
    dropout: float = _number("network", 0.0, 0, 0.9)
    window: int = _number("network", 64, 8, 4096)

    seed: int = _number("training", 0, 0, 2**31)
    folds: int = _number("training", 4, 1, 100)
    repeats: int = _number("training", 1, 1, 100)
    students: int = _number("training", 1, 0, 100)
    labelled_videos: int = _number("training", 0, 0)
    init: str = _free("training", "")
    epochs: float = _automatic("training", 0.001, math.inf, unset=0.0)
    length_factor: float = _number("training", 1.0, 0.001)
    min_steps: int = _number("training", 300, 1)
    max_steps: int = _number("training", 10_000, 1)
    minutes: float = _number("training", 0.0, 0)
    patience: int = _number("training", 0, 0)
    batch: int = _number("training", 32, 1)
    micro_batch: int = _number("training", 256, 1)
    learning_rate: float = _number("training", 3e-3, 0)
    weight_decay: float = _number("training", 0.05, 0)
    averaging: float = _number("training", 0.2, 0, 1)
    loss: str = _choice("training", "focal", "bce", "cross_entropy", "ohem")
    focal_gamma: float = _number("training", 2.0, 0, 10)
    positive_weight: float = _number("training", 2.0, 0.01)
    action_boost: float = _number("training", 5.0, 1)
    lab_balance: float = _number("training", 0.5, 0, 1)
    scale_jitter: float = _number("training", 0.15, 0, 1)
    point_dropout: float = _number("training", 0.1, 0, 0.9)
    input_dropout: float = _number("training", 0.0, 0, 0.9)
    id_dropout: float = _number("training", 0.5, 0.01, 1)
    partner_dropout: float = _number("training", 0.5, 0, 1)
    slow_camera_share: float = _number("training", 0.25, 0, 0.9)
    trees: bool = _free("training", True)
    pretrain_epochs: float = _number("training", 0.0, 0)
    mirror_views: bool = _free("training", False)
    prediction_window: int = _number("training", 0, 0, 4096)
    precision: str = _choice("training", "auto", "float32")

    smoothing: str = _choice("decoding", "gaussian", "median", "ema", "none")
    smooth_s: float | None = _automatic("decoding", 0, 10)
    tie_break: str = _choice("decoding", "learnt_first", "z_score", "argmax", "priority", "none")
    merge_gap_s: float | None = _automatic("decoding", 0, 60)
    min_bout_s: float | None = _automatic("decoding", 0, 60)
    match_labels: bool = _free("decoding", True)
    min_lab_bouts: int = _number("decoding", 10, 1)
    by_lab: tuple[tuple[str, str, Any], ...] = _free("decoding", ())  # lab, setting and value, from LAB.setting=value

    device: str = _choice("machine", "auto", "cpu", "cuda")
    compile: bool = _free("machine", False)
    workers: int = _number("machine", 0, 0, 1024)
    backend: str = _free("machine", "auto")

    def of(self, *stages: str) -> dict[str, Any]:
        """The settings that belong to these stages."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.metadata["stage"] in stages}

    def for_lab(self, lab: str) -> "Settings":
        own = {key: value for name, key, value in self.by_lab if name == lab}
        return replace(self, **own) if own else self


PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "best": {
        "blocks": 4,
        "dropout": 0.2,
        "input_dropout": 0.2,
        "weight_decay": 0.2,
        "length_factor": 2.0,
        "max_steps": 3000,
        "folds": 6,
        "repeats": 2,
        "students": 4,
        "prediction_window": 128,
    },
    "competition": {
        "rate": 15.0,
        "graph_width": 64,
        "graph_layers": 2,
        "width": 256,
        "blocks": 4,
        "heads": 8,
        "kernel": 15,
        "context": 256,
        "dropout": 0.1,
        "window": 256,
        "folds": 5,
        "students": 0,
        "epochs": 40.0,
        "max_steps": 40_000,
        "batch": 128,
        "learning_rate": 1e-3,
        "mirror_views": True,
        "compile": True,
    },
    "paper": {
        "rate": 30.0,
        "inputs": "paper",
        "folds": 1,
        "partner_dropout": 0.0,
        "trees": False,
        "slow_camera_share": 0.0,
        "graph_width": 128,
        "graph_layers": 3,
        "width": 512,
        "blocks": 8,
        "heads": 16,
        "expansion": 4,
        "kernel": 15,
        "context": 1024,
        "window": 128,
        "dropout": 0.1,
        "epochs": 200.0,
        "min_steps": 1,
        "max_steps": 10**9,
        "patience": 20,
        "batch": 2048,
        "micro_batch": 512,
        "learning_rate": 1e-3,
        "weight_decay": 1e-4,
        "averaging": 0.0,
        "positive_weight": 12.0,
        "smoothing": "median",
        "smooth_s": 5 / 30,
        "tie_break": "z_score",
        "merge_gap_s": 1 / 3,
        "min_bout_s": 0.0,
        "match_labels": False,
        "compile": True,
    },
}


def make_settings(preset: str = "fast", changes: Mapping[str, Any] | None = None) -> Settings:
    """A preset with changes, which may be typed values or the text of `--set`."""
    if preset not in PRESETS:
        raise InputError("--preset", f"there is no preset {preset!r}", f"Use one of: {', '.join(PRESETS)}.")
    values = PRESETS[preset] | _with_labs_apart({key: checked(key, value) for key, value in (changes or {}).items()})
    settings = Settings(**values)
    if settings.width % settings.heads or settings.kernel % 2 == 0:
        found = f"width = {settings.width}, heads = {settings.heads} and kernel = {settings.kernel} do not fit"
        raise InputError("settings", found, "Make width a multiple of heads, and kernel odd.")
    if settings.backend not in LOCAL_BACKENDS and "://" not in settings.backend:
        remedy = "Use auto, threads, processes, or a dask scheduler's address (tcp://host:8786)."
        raise InputError("setting backend", f"cannot be {settings.backend!r}", remedy)
    return settings


def _with_labs_apart(changes: dict[str, Any]) -> dict[str, Any]:
    """Move the settings that are named LAB.setting into `by_lab`."""
    general, by_lab = {}, {(lab, key): value for lab, key, value in changes.get("by_lab", ())}
    for key, value in changes.items():
        lab, _, name = key.rpartition(".")
        if lab:
            by_lab[lab, name] = value
        else:
            general[key] = value
    return general | {"by_lab": tuple((*key, by_lab[key]) for key in sorted(by_lab))}


def _checked_for_lab(lab: str, key: str, value: Any) -> Any:
    if key not in (allowed := [name for name in Settings().of("decoding") if name != "by_lab"]):
        raise InputError(f"setting {lab}.{key}", "cannot be set for one lab", f"Use one of: {', '.join(allowed)}.")
    return checked(key, value)


def checked(key: str, value: Any, among: Any = Settings) -> Any:
    """One setting's value, in its type and within its limits."""
    known = {f.name: f for f in fields(among) if f.metadata}
    if "by_lab" in known:
        if key == "by_lab" and isinstance(value, list | tuple):  # as it is stored
            return tuple((lab, name, _checked_for_lab(lab, name, own)) for lab, name, own in value)
        if "." in key:
            lab, _, name = key.rpartition(".")
            return _checked_for_lab(lab, name, value)
        del known["by_lab"]
    if key not in known:
        close = difflib.get_close_matches(key, known, n=1)
        remedy = f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}."
        raise InputError(f"setting {key}", "there is no such setting", remedy)
    automatic = known[key].metadata.get("automatic")
    if automatic and (value == known[key].default or str(value).lower() == "auto"):
        return known[key].default
    kind: Any = automatic or known[key].type
    choices, limits = known[key].metadata.get("choices"), known[key].metadata.get("range")
    try:
        text = str(value).lower() if choices or kind is bool else str(value)
        typed: Any = {"true": True, "false": False}[text] if kind is bool else kind(text)
        if (not choices or typed in choices) and (not limits or limits[0] <= typed <= min(limits[1], 1e18)):
            return typed
    except (ValueError, KeyError):
        pass
    expected = f"one of: {', '.join(choices)}" if choices else "true or false"
    if limits:
        expected = f"a {'whole ' * (kind is int)}number from {limits[0]}" + f" to {limits[1]}" * (limits[1] < math.inf)
    raise InputError(f"setting {key}", f"cannot be {value!r}", f"Give {expected}{', or auto' * bool(automatic)}.")
