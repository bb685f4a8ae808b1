"""`discover`: label every recording with a fitted model, and gather what the summary and the atlas show."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.catalogue import Catalogue, Entry
from ..io.tables import write_table
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from ..work.poses import open_recording
from .census import ClassCounts, count_classes, mirrored
from .encounters import encounters
from .labels_file import PairLabels, writing_labels
from .measures import label_agreement, measure
from .model import APART, UNKNOWN, Discovery
from .model_file import SavedDiscovery
from .scored import ScoredActions
from .study import Windows

USAGE = "usage.csv"
CLIP_MARGIN_S = 0.6


@dataclass(frozen=True)
class Labelling:
    everywhere: ClassCounts
    left_out: ClassCounts | None
    action_names: list[str]
    usage: pd.DataFrame  # a row for each animal of each pair, a column of percentages for each class


def survey(work: WorkDir, out: Path, catalogue: Catalogue, saved: SavedDiscovery) -> Labelling:
    """Write the frame labels, a recording at a time, and the table of usage."""
    scored, fitted = ScoredActions(catalogue), set(saved.tracks)
    results = parallel_map(partial(_label_video, work, saved.model, scored), catalogue.entries, work.settings, "labels")
    totals: dict[str, ClassCounts] = {}
    rows = []
    with writing_labels(out) as append:
        for entry, (pairs, census) in zip(catalogue.entries, results):
            for part in ["everywhere"] + ["left_out"] * (entry.pose.fingerprint not in fitted):
                totals[part] = totals[part] + census if part in totals else census
            for labels in pairs:
                append(labels)
                rows.append(_usage_row(entry, labels, len(saved.model.mirror)))
    usage = pd.DataFrame(rows)
    write_table(usage.round(3), out / USAGE)
    return Labelling(totals["everywhere"], totals.get("left_out"), scored.names, usage)


def _label_video(
    work: WorkDir, model: Discovery, scored: ScoredActions, entry: Entry
) -> tuple[list[PairLabels], ClassCounts]:
    pairs, censuses, window = [], [], entry.window()
    for encounter in encounters(open_recording(work, entry), window, model.recipe):
        cluster, confidence = map(encounter.at_video_rate, model.label(encounter))
        agree = mirrored(cluster, model.mirror)
        for view, pair in enumerate((encounter.pair, encounter.pair[::-1])):
            pairs.append(PairLabels(entry.video.id, pair, window[0], cluster[view], confidence[view], agree))
        close, actions = encounter.at_video_rate(encounter.close), scored.by_frame(entry, encounter.pair)
        shape = len(model.mirror), len(scored.names)
        censuses.append(count_classes(cluster, close, actions[:, slice(*window)], entry.video.fps, shape))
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


def summarise(saved: SavedDiscovery, windows: Windows, found: Labelling) -> dict[str, Any]:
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
