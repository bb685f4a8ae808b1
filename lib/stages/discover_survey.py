"""`discover`: label every recording with a fitted model, and gather what the summary and the atlas show."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..catalogue import Catalogue, Entry
from ..console import say
from ..discovery import portraits
from ..discovery.census import Census, mirrored, take_census
from ..discovery.encounters import encounters
from ..discovery.fitting import fit_embedding
from ..discovery.measures import label_agreement, measure
from ..discovery.model import APART, UNKNOWN, Discovery
from ..discovery.sample import pooled
from ..discovery.scored import ScoredActions
from ..io.discovery_labels import PairLabels, writing_labels
from ..io.discovery_model import SavedDiscovery
from ..io.tables import write_table
from ..parallel import parallel_map
from ..report.clips import pack_clip
from ..workdir import WorkDir
from .discover_fit import Windows
from .preprocess import open_recording

USAGE = "usage.csv"
CLIP_MARGIN_S = 0.6


@dataclass(frozen=True)
class Survey:
    everywhere: Census
    left_out: Census | None
    action_names: list[str]
    usage: pd.DataFrame  # a row for each animal of each pair, a column of percentages for each class


def survey(work: WorkDir, out: Path, catalogue: Catalogue, saved: SavedDiscovery) -> Survey:
    """Write the frame labels, a recording at a time, and the table of usage."""
    scored, fitted = ScoredActions(catalogue), set(saved.tracks)
    results = parallel_map(partial(_label_video, work, saved.model, scored), catalogue.entries, work.settings, "labels")
    totals: dict[str, Census] = {}
    rows = []
    with writing_labels(out) as append:
        for entry, (pairs, census) in zip(catalogue.entries, results):
            for part in ["everywhere"] + ["left_out"] * (entry.pose.track not in fitted):
                totals[part] = totals[part] + census if part in totals else census
            for labels in pairs:
                append(labels)
                rows.append(_usage_row(entry, labels, len(saved.model.mirror)))
    usage = pd.DataFrame(rows)
    write_table(usage.round(3), out / USAGE)
    return Survey(totals["everywhere"], totals.get("left_out"), scored.names, usage)


def _label_video(
    work: WorkDir, model: Discovery, scored: ScoredActions, entry: Entry
) -> tuple[list[PairLabels], Census]:
    pairs, censuses, window = [], [], entry.window()
    for encounter in encounters(open_recording(work, entry), window, model.recipe):
        cluster, confidence = map(encounter.at_video_rate, model.label(encounter))
        agree = mirrored(cluster, model.mirror)
        for view, pair in enumerate((encounter.pair, encounter.pair[::-1])):
            pairs.append(PairLabels(entry.video.id, pair, window[0], cluster[view], confidence[view], agree))
        close, actions = encounter.at_video_rate(encounter.close), scored.by_frame(entry, encounter.pair)
        shape = len(model.mirror), len(scored.names)
        censuses.append(take_census(cluster, close, actions[:, slice(*window)], entry.video.fps, shape))
    return pairs, sum(censuses[1:], censuses[0])


def _usage_row(entry: Entry, labels: PairLabels, classes: int) -> dict[str, Any]:
    frames = np.bincount(labels.cluster[labels.cluster != UNKNOWN], minlength=classes + 1)
    percent = 100 * frames / frames.sum() if frames.any() else np.full(classes + 1, np.nan)
    return {
        "video_id": entry.video.id,
        **{column: entry.video.columns.get(column, "") for column in ("name", "group")},
        "agent_id": labels.pair[0],
        "target_id": labels.pair[1],
        "known_s": frames.sum() / entry.video.fps,
        "apart": percent[APART],
        **{f"class_{number}": percent[number] for number in range(1, classes + 1)},
    }


def summarise(saved: SavedDiscovery, windows: Windows, found: Survey) -> dict[str, Any]:
    model, watched, census = saved.model, windows.watched, found.everywhere
    frames = dict(zip(("all", "unknown", "close", "with_class"), (census.frames // 2).tolist()))
    measured = found.left_out if windows.left_out and found.left_out else census
    return {
        "classes": len(model.mirror),
        "measured_on": windows.measured_on,
        **measure(model.probabilities(watched.clips).argmax(axis=2), model.mirror, watched.actions),
        "by_frame": label_agreement(measured.actions),
        "coverage": frames["with_class"] / max(frames["close"], 1),
        "frames": frames,
        "windows": windows.counts,
        "recipe": asdict(model.recipe),
        "fitting": saved.fitting,
        "mirror": (model.mirror + 1).tolist(),
        "empty_classes": (np.flatnonzero(census.bouts == 0) + 1).tolist(),
        "seconds": census.seconds.round(3).tolist(),
        "bouts": census.bouts.tolist(),
        "transitions": census.transitions.tolist(),
        "partners": census.partners.tolist(),
        "actions": {
            name: column.tolist() for name, column in zip(found.action_names, census.actions.T) if column.any()
        },
        "groups": _group_usage(found.usage),
    }


def _group_usage(usage: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Each group's mean percentage of time in each class, and its standard error over recordings."""
    known = usage[(usage["group"] != "") & (usage["known_s"] > 0)]
    recordings = known.filter(like="class_").groupby([known["group"], known["video_id"]]).mean()
    return {
        str(group): {"recordings": len(rows), "mean": rows.mean().tolist(), "sem": rows.sem().fillna(0).tolist()}
        for group, rows in recordings.groupby(level="group")
    }


def portray(work: WorkDir, catalogue: Catalogue, model: Discovery, windows: Windows) -> dict[str, Any]:
    """Each class's feature profile and typical clips, and the map."""
    sample = pooled(filter(None, (windows.fitted, windows.left_out)), model.recipe.max_windows)
    assert sample
    points, labels = fit_embedding(model, sample.clips)(sample.clips), model.probabilities(sample.clips).argmax(axis=2)
    entries, examples = {entry.video.id: entry for entry in catalogue.entries}, defaultdict(list)
    for label in range(len(model.mirror)):
        for view, window in portraits.typical_clips(sample, points, labels == label):
            entry, animals = entries[sample.video[window]], np.roll(sample.pair[window], view).tolist()
            start, stop = sample.frames[window].tolist()
            clip = pack_clip(open_recording(work, entry), animals, start, stop, CLIP_MARGIN_S)
            examples[label].append({"clip": clip, "recording": entry.video.columns.get("name", str(entry.video.id))})
    say("laying out the map (UMAP)")
    shown = slice(portraits.MAP_WINDOWS)
    return {
        "profiles": portraits.feature_profiles(sample, labels, len(model.mirror)).round(2).tolist(),
        "examples": [examples[label] for label in range(len(model.mirror))],
        "map": portraits.umap_layout(np.concatenate(points[:, shown])).astype(float).round(3).tolist(),
        "map_classes": (labels[:, shown].ravel() + 1).tolist(),
    }
