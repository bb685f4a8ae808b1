"""Label every frame with a fitted model, and write the labels, each class's usage and the summary."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..console import say
from ..data.catalogue import Catalogue, Entry
from ..data.video import Pair
from ..io.files import write_json
from ..io.tables import write_table
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from .clustering import cross_table
from .measures import label_agreement, measure
from .model import APART, UNKNOWN, Discovery, SavedDiscovery, stored_settings
from .windows import NOT_SCORED, SampleSplit, ScoredActions, open_encounters

LABELS, USAGE, SUMMARY = "labels.parquet", "usage.csv", "summary.json"
SCHEMA = pa.schema(
    {
        "video_id": pa.int64(),
        "agent_id": pa.int8(),
        "target_id": pa.int8(),
        "video_frame": pa.int32(),
        "cluster": pa.int16(),
        "confidence": pa.float32(),
        "mirrored": pa.bool_(),
    }
)
ENCODING = {"column_encoding": {"video_frame": "DELTA_BINARY_PACKED"}, "use_dictionary": SCHEMA.names[:3]}


class PairLabels(NamedTuple):
    video: int
    pair: Pair
    first_frame: int
    cluster: np.ndarray  # [frames], like the next two
    confidence: np.ndarray
    mirrored: np.ndarray


@dataclass(frozen=True)
class ClassCounts:
    """Counts that add up from pair to pair. Classes count from 0 here, and each animal of a pair counts on its own."""

    seconds: np.ndarray  # [classes]
    lost_seconds: np.ndarray  # [classes]: each frame counts by the share of the pair's points that were not seen
    bouts: np.ndarray  # [classes]
    transitions: np.ndarray  # [classes, classes]: a bout of the row's class directly followed by one of the column's
    partners: np.ndarray  # [classes, classes]: frames, by the animal's class and its partner's
    actions: np.ndarray  # [classes, human labels]: frames

    def __add__(self, other: "ClassCounts") -> "ClassCounts":
        return ClassCounts(*map(np.add, vars(self).values(), vars(other).values()))


def count_classes(
    cluster: np.ndarray, seen: np.ndarray, actions: np.ndarray, fps: float, shape: tuple[int, int]
) -> ClassCounts:
    """Of one pair. `cluster` and `actions` are [2, frames], and `shape` counts the classes and the human labels."""
    classes = shape[0]
    has_class = cluster > APART
    scored = has_class & (actions != NOT_SCORED)
    in_turn = np.concatenate([[APART], cluster[0], [APART], cluster[1]])
    bouts = in_turn[1:][np.diff(in_turn) != 0] - 1  # negative for the stretches without a class
    adjacent = (bouts[:-1] >= 0) & (bouts[1:] >= 0)
    lost = np.broadcast_to(1 - seen, cluster.shape)[has_class]
    return ClassCounts(
        seconds=np.bincount(cluster[has_class] - 1, minlength=classes) / fps,
        lost_seconds=np.bincount(cluster[has_class] - 1, lost, minlength=classes) / fps,
        bouts=np.bincount(bouts[bouts >= 0], minlength=classes),
        transitions=cross_table(bouts[:-1][adjacent], bouts[1:][adjacent], (classes, classes)),
        partners=cross_table(cluster[has_class] - 1, cluster[::-1][has_class] - 1, (classes, classes)),
        actions=cross_table(cluster[scored] - 1, actions[scored], shape),
    )


def label_recordings(
    work: WorkDir, out: Path, catalogue: Catalogue, saved: SavedDiscovery, samples: SampleSplit
) -> None:
    """A recording at a time, so that memory does not grow with the study."""
    model = saved.model
    scored = ScoredActions(catalogue)
    results = parallel_map(partial(_label_video, work, model, scored), catalogue.entries, work.settings, "labels")
    totals: dict[str, ClassCounts] = {}
    frames: Counter[str] = Counter()
    rows = []
    with pq.ParquetWriter(out / LABELS, SCHEMA, **ENCODING) as writer:
        for entry, (pairs, counts, its_frames) in zip(catalogue.entries, results):
            frames.update(its_frames)
            for part in ["all"] if entry.pose.is_among(saved.fingerprints) else ["all", "left_out"]:
                totals[part] = totals[part] + counts if part in totals else counts
            for labels in pairs:
                _append_labels(writer, labels)
                rows.append(_usage_row(entry, labels, model.classes))
    usage = pd.DataFrame(rows)
    write_table(usage.round(3), out / USAGE)
    summary = {
        "classes": model.classes,
        "measured_on": samples.measured_on,
        **measure(model.probabilities(samples.measured.clips).argmax(axis=2), model.mirror, samples.measured.actions),
        "by_frame": label_agreement(totals["left_out" if samples.left_out else "all"].actions),
        "coverage": frames["with_class"] / max(frames["close"], 1),
        "frames": frames,
        "windows": samples.counts,
        "recipe": stored_settings(model.recipe),
        "fitting": saved.fitting,
        "mirror": (model.mirror + 1).tolist(),
        **_class_tables(totals["all"], scored.names),
        **_group_usage(usage),
    }
    write_json(out / SUMMARY, summary)


def _label_video(
    work: WorkDir, model: Discovery, scored: ScoredActions, entry: Entry
) -> tuple[list[PairLabels], ClassCounts, Counter[str]]:
    pairs, counts = [], []
    frames: Counter[str] = Counter()
    start, stop = entry.window()
    for encounter in open_encounters(work, entry, model.recipe):
        cluster, confidence = map(encounter.at_video_rate, model.label(encounter))
        has_class = cluster[0] > APART
        mirrored = has_class & (model.mirror[(cluster[0] - 1).clip(0)] + 1 == cluster[1])
        for view, pair in enumerate((encounter.pair, encounter.pair[::-1])):
            pairs.append(PairLabels(entry.video.id, pair, start, cluster[view], confidence[view], mirrored))
        actions = scored.by_frame(entry, encounter.pair)[:, start:stop]
        seen = encounter.at_video_rate(encounter.seen)
        counts.append(count_classes(cluster, seen, actions, entry.video.fps, (model.classes, len(scored.names))))
        frames.update(
            all=stop - start,
            unknown=int((cluster[0] == UNKNOWN).sum()),
            close=int(encounter.at_video_rate(encounter.close).sum()),
            with_class=int(has_class.sum()),
        )
    return pairs, sum(counts[1:], counts[0]), frames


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


def _class_tables(counts: ClassCounts, action_names: list[str]) -> dict[str, Any]:
    return {
        "empty_classes": (np.flatnonzero(counts.bouts == 0) + 1).tolist(),
        "seconds": counts.seconds.round(3).tolist(),
        "lost_share": (counts.lost_seconds / counts.seconds.clip(1e-9)).round(4).tolist(),
        "bouts": counts.bouts.tolist(),
        "transitions": counts.transitions.tolist(),
        "partners": counts.partners.tolist(),
        "actions": {name: frames.tolist() for name, frames in zip(action_names, counts.actions.T) if frames.any()},
    }


def _group_usage(usage: pd.DataFrame) -> dict[str, Any]:
    """Each group's mean percentage of time in each class, and its standard error over recordings."""
    known = usage[(usage["group"] != "") & (usage["known_s"] > 0)]
    recordings = known.filter(like="class_").groupby([known["group"], known["video_id"]]).mean()
    others = usage[~usage["video_id"].isin(known["video_id"])].drop_duplicates("video_id")
    groups = {
        str(group): {"recordings": len(rows), "mean": rows.mean().tolist(), "sem": rows.sem().fillna(0).tolist()}
        for group, rows in recordings.groupby(level="group")
    }
    return {"groups": groups, "ungrouped": [name or str(id_) for name, id_ in zip(others["name"], others["video_id"])]}


def say_summary(summary: dict[str, Any]) -> None:
    frames = summary["frames"]
    say(f"{summary['classes']} classes, {summary['effective_classes']:.1f} effective")
    say(f"consistency on {summary['measured_on']}: {summary['consistency']:.1%}")
    if summary["nmi"] is not None:
        say(f"NMI with the human labels there: {summary['nmi']:.3f}")
    if summary["empty_classes"]:
        say(f"classes that no frame has: {', '.join(map(str, summary['empty_classes']))}")
    say(f"{summary['coverage']:.1%} of the {frames['close']:,} close frames have a class; the rest are badly tracked")


def _append_labels(writer: pq.ParquetWriter, labels: PairLabels) -> None:
    """As a row group of their own, which `read_labels` gives back."""
    count = len(labels.cluster)
    constant = [np.full(count, value) for value in (labels.video, *labels.pair)]
    columns = [*constant, labels.first_frame + np.arange(count), labels.cluster, labels.confidence, labels.mirrored]
    writer.write_table(pa.table(columns, schema=SCHEMA), row_group_size=count)


def read_labels(folder: Path) -> Iterator[PairLabels]:
    with pq.ParquetFile(folder / LABELS) as file:
        for group in range(file.num_row_groups):
            video, agent, target, frame, *values = (column.to_numpy() for column in file.read_row_group(group).columns)
            yield PairLabels(int(video[0]), (int(agent[0]), int(target[0])), int(frame[0]), *values)
