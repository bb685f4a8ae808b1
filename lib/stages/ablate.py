"""`ablate`: train each variant of the paper's table with several seeds. Finished runs are kept, so it resumes."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..console import print_table, say
from ..data.catalogue import Catalogue
from ..errors import InputError
from ..evaluate.metric import can_resample, interval, overall, resampled_f1
from ..io.files import read_json
from ..io.output_folder import output_folder
from ..io.tables import write_table
from ..work.folder import WorkDir
from ..work.runs import current_training
from . import features, preprocess, train, tune


def _each(setting: str, *values: str) -> dict[str, dict[str, Any]]:
    return {value: {setting: value} for value in values}


# The paper's table, as changes of settings. The first variant of each part is the paper's choice.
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


def run(work: WorkDir, out: Path, seeds: int, parts: list[str] | None) -> None:
    if unknown := set(parts or []) - set(VARIANTS):
        raise InputError("--parts", f"there is no part {unknown.pop()}", f"Use: {', '.join(VARIANTS)}.")
    if seeds < 1:
        raise InputError("--seeds", f"cannot be {seeds}", "Give 1 or more.")
    with output_folder(out, "ablate", ["ablation.csv", "ablation.png"]) as folder:
        catalogue = preprocess.run(work)
        rows = [row for part in parts or VARIANTS for row in _compare_variants(work, catalogue, part, seeds)]
        table = pd.DataFrame(rows, columns=["part", "variant", "score", "seed_sd", "difference", "low", "high"])
        write_table(table.round(4), folder / "ablation.csv")
        _plot(table, folder / "ablation.png")
    print_table(list(table.columns), table.to_numpy().tolist())
    say(f"Differences are from the paper's choice, with 95% intervals over videos and seeds. Written to {out}")


def _compare_variants(work: WorkDir, catalogue: Catalogue, part: str, seeds: int) -> Iterator[list]:
    scores, networks_alone = {}, replace(work.settings, trees=False, students=0)  # trees would hide the differences
    for variant, changes in VARIANTS[part].items():
        say(f"{part}: {variant}")
        scores[variant] = _scores(replace(work, settings=replace(networks_alone, **changes)), catalogue, seeds)
    papers = _over_seeds(next(iter(scores.values())))
    for variant, by_seed in scores.items():
        samples, spread = _over_seeds(by_seed), by_seed[:, 0].std(ddof=1) if seeds > 1 else np.nan
        yield [part, variant, samples[0], spread, *interval(samples - papers)]


def _scores(work: WorkDir, catalogue: Catalogue, seeds: int) -> np.ndarray:
    """The held-out score [seeds, resamples of the videos]."""
    features.run(work)
    counts = []
    for seed in range(work.settings.seed, work.settings.seed + seeds):
        seeded = replace(work, settings=replace(work.settings, seed=seed))
        train.run(seeded)
        finished = tune.finish(seeded, catalogue, [current_training(seeded, catalogue)], name=None, quiet=True)
        counts.append(pd.read_parquet(finished.folder / "counts.parquet"))
    if (record := read_json(finished.record))["score"] is None:
        raise InputError(work.data, "has no labels by people that could be held out", "Label more recordings.")
    videos = {e.video.id: e.video.lab for e in catalogue.labelled if e.video.id in record["held_out"]}
    scores = overall(*resampled_f1(counts, videos))
    if not can_resample(videos):
        scores[:, 1:] = np.nan
    return scores


def _over_seeds(scores: np.ndarray) -> np.ndarray:
    """The mean over seeds, which each resample but the first draws anew."""
    draws = np.random.default_rng(0).integers(len(scores), size=scores.shape)
    draws[:, 0] = np.arange(len(scores))
    return np.take_along_axis(scores, draws, axis=0).mean(axis=0)


def _plot(table: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(6.5, 1 + 0.24 * len(table)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(len(table))
    axes.axvline(0, color="0.7", linewidth=1)
    axes.hlines(rows, table.low, table.high)
    axes.plot(table.difference, rows, "o")
    axes.set_yticks(rows, table.part + ": " + table.variant)
    axes.set(xlabel="held-out score, less that of the paper's choice", ylim=(len(table), -1))
    figure.savefig(path, dpi=110)
