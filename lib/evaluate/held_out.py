"""The body of stage 4. A video's score always comes from thresholds that other videos chose."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..config import make_settings
from ..data.catalogue import BOUT_COLUMNS, Bout, Catalogue, Entry, Vocabulary, clip_bouts
from ..data.video import Pair, pair_names
from ..io.files import atomic, map_array, read_json, write_json
from ..io.tables import write_table
from ..predict.decode import find_bouts, smooth
from ..predict.model_folder import Model, TrainingData, write_model
from ..predict.thresholds import Histogram, histogram, tune
from ..training.splits import related_groups
from ..work.folder import WorkDir
from ..work.parallel import parallel_map
from ..work.runs import Run, Training, data_key
from .metric import frame_counts, overall_score, print_scores, score_table

CROSS_FIT_PARTS = 10


def tune_and_score(work: WorkDir, catalogue: Catalogue, trainings: list[Training], run: Run, quiet: bool) -> None:
    settings, records = replace(work.settings, backend="threads"), [read_json(t.record) for t in trainings]
    held_out = set.intersection(*(set(record["held_out"]) for record in records))
    entries = [entry for entry in catalogue.labelled if entry.video.id in held_out]
    vocabulary, shown, data = Vocabulary.of(catalogue), catalogue.bout_counts(), _training_data(catalogue)

    def smoothed(entry: Entry) -> Iterator[tuple[Pair, list[str], np.ndarray]]:
        for pair, actions, probabilities in held_out_probabilities(trainings, entry, vocabulary):
            yield pair, actions, smooth(probabilities, entry.video.fps, settings)

    def video_histograms(entry: Entry) -> list[Histogram]:
        return [
            histogram(entry.video.id, entry.video.lab, action, row, labels)
            for pair, actions, rows in smoothed(entry)
            for action, row, labels in zip(actions, rows, entry.frame_labels(pair, actions))
            if action in shown[entry.video.lab]
        ]

    histograms = [t for found in parallel_map(video_histograms, entries, settings, "thresholds") for t in found]
    part_of = _cross_fit_parts(entries)
    choose = partial(tune, shown=shown, min_lab_bouts=settings.min_lab_bouts)
    without = {part: choose(t for t in histograms if part_of[t.video] != part) for part in set(part_of.values())}

    def decode_video(entry: Entry) -> list[Bout]:
        cuts = without[part_of[entry.video.id]].of(entry.video.lab)
        exclusive = entry.video.lab not in data.overlapping_labs and settings.tie_break != "none"
        return [
            bout
            for pair, actions, rows in smoothed(entry)
            for bout in find_bouts(pair, actions, rows, cuts, entry.video.fps, settings, exclusive)
        ]

    predicted = list(parallel_map(decode_video, entries, settings, "held-out bouts"))
    scored = [clip_bouts(bouts, entry.scored_spans()) for entry, bouts in zip(entries, predicted)]
    counts = frame_counts(_table(entries, [entry.bouts or [] for entry in entries]), _table(entries, scored))
    counts["lab"] = counts.video_id.map({entry.video.id: entry.video.lab for entry in entries})
    table = score_table(counts)

    members = [
        (make_settings(changes=record["settings"]), training.folder / member["weights"])
        for training, record in zip(trainings, records)
        for member in record["members"]
    ]
    write_model(run.model, Model(settings, members, vocabulary, choose(histograms), catalogue.declarations, data))
    for name, frame in {"counts": counts, "bouts": _table(entries, predicted)}.items():
        with atomic(run.folder / f"{name}.parquet") as temporary:
            frame.to_parquet(temporary)
    write_table(table, run.folder / "scores.csv")
    record = {
        "trainings": [training.folder.name for training in trainings],
        "settings": records[0]["settings"] | settings.of("decoding"),
        "data": data_key(catalogue),
        "held_out": sorted(held_out),
        "score": overall_score(table) if len(table) else None,
    }
    write_json(run.record, record)
    if len(table) and not quiet:
        print_scores(table)


def held_out_probabilities(
    trainings: list[Training], entry: Entry, vocabulary: Vocabulary
) -> Iterator[tuple[Pair, list[str], np.ndarray]]:
    """Each pair of a held-out video, its actions, and their probabilities [actions, frames].

    Trainings weigh by their number of members, as they do in the finished model.
    """
    weights = [len(read_json(training.record)["members"]) if len(trainings) > 1 else 1 for training in trainings]
    for pair, actions in entry.scored_actions(vocabulary.actions).items():
        stored = (map_array(training.held_out(entry, pair)).astype(np.float32) for training in trainings)
        yield pair, actions, np.sum([rows * (weight / sum(weights)) for rows, weight in zip(stored, weights)], axis=0)


def _cross_fit_parts(entries: list[Entry]) -> dict[int, int]:
    """Deal each lab's groups of related videos into parts."""
    dealt: Counter[str] = Counter()
    part_of: dict[int, int] = {}
    for group in related_groups(entries):
        dealt[group[0].video.lab] += 1
        part_of |= {entry.video.id: dealt[group[0].video.lab] % CROSS_FIT_PARTS for entry in group}
    return part_of


def _table(entries: list[Entry], bouts: list[list[Bout]]) -> pd.DataFrame:
    return pd.DataFrame([(entry.video.id, *b) for entry, own in zip(entries, bouts) for b in own], columns=BOUT_COLUMNS)


def _training_data(catalogue: Catalogue) -> TrainingData:
    entries, whitelists = catalogue.labelled, dict[str, set[str]]()
    for entry in entries:
        whitelists.setdefault(entry.video.lab, set()).update(
            ",".join([*pair_names(pair), action])
            for pair, actions in entry.scored_actions().items()
            for action in actions
        )
    lengths, missing = zip(*((entry.pose.body_length_cm, entry.pose.missing_share) for entry in entries))
    return TrainingData(
        whitelists={lab: sorted(whitelist) for lab, whitelist in whitelists.items()},
        overlapping_labs=catalogue.overlapping_labs(),
        skeletons=[list(skeleton) for skeleton in sorted({tuple(entry.pose.virtual) for entry in entries})],
        body_length_cm=[min(lengths), max(lengths)],
        missing_share=[min(missing), max(missing)],
        tracks=sorted({entry.pose.fingerprint for entry in entries}),
    )
