"""The body of stage 4. A score always comes from a decoder that other videos, or other blocks of time, chose."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import fields
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..console import print_table
from ..data.catalogue import BOUT_COLUMNS, Bout, Catalogue, Entry, Vocabulary, clip_bouts
from ..data.spans import as_mask
from ..data.video import PairAction, whitelist_entry
from ..errors import InputError
from ..io.files import atomic, read_json, write_json
from ..io.tables import write_table
from ..predict.decode import ALL_LABS, Decoder, Detection, as_bouts, as_detections, rows_of, tracked_frames
from ..predict.model_folder import Member, Model, TrainingData, Verdict, roles_of, write_model
from ..training.splits import Block
from ..work.folder import WorkDir
from ..work.parallel import on_this_machine, parallel_map
from ..work.runs import Run, Training, data_key
from . import trust
from .blending import Blend
from .cross_fitting import deal_parts, fit_decoders, row_labels
from .metric import frame_counts, overall_score, print_scores, score_table


class Decoded(NamedTuple):
    """One held-out video."""

    reported: list[Bout]
    submitted: list[Bout]  # in fair time
    true: list[Bout]  # in fair time
    agreement: list[tuple]  # rows of `trust.COLUMNS`


def tune_and_score(work: WorkDir, catalogue: Catalogue, blend: Blend, run: Run, quiet: bool) -> Model:
    """Fill the run's folder. It gets no model if the blend has outside members, which no model folder could run."""
    _require_known_labs(work, catalogue)
    settings, vocabulary = on_this_machine(work.settings), Vocabulary.of(catalogue)
    held_out, blocks = blend.held_out_videos(), deal_parts(catalogue.labelled)
    entries = [entry for entry in catalogue.labelled if entry.video.id in held_out]

    def probabilities(entry: Entry) -> np.ndarray | None:
        return blend.held_out(entry, vocabulary) if entry.video.id in held_out else None

    decoder, without = fit_decoders(catalogue.labelled, blocks, probabilities, vocabulary, settings)

    def decode(entry: Entry) -> Decoded:
        return decode_held_out(entry, blend.held_out(entry, vocabulary), blocks[entry.video.id], without, vocabulary)

    decoded = list(parallel_map(decode, entries, settings, "held-out bouts"))
    counts = frame_counts(*(_table(entries, decoded, kind) for kind in ("true", "submitted")))
    counts["lab"] = counts.video_id.map({entry.video.id: entry.video.lab for entry in entries})
    scores = score_table(counts)
    agreement = pd.DataFrame([row for one in decoded for row in one.agreement], columns=trust.COLUMNS)

    records = [read_json(training.record) for training in blend.trainings]
    members = [
        Member.from_json(member, training.folder)
        for training, record in zip(blend.trainings, records)
        for member in record["members"]
    ]
    verdicts = _verdicts(agreement, catalogue)
    model = Model(settings, members, vocabulary, decoder, catalogue.declarations, _training_data(catalogue), verdicts)
    if not blend.outside:
        write_model(run.model, model)
    for name, frame in {
        "counts": counts,
        "bouts": _table(entries, decoded, "reported"),
        "agreement": agreement,
    }.items():
        with atomic(run.folder / f"{name}.parquet") as temporary:
            frame.to_parquet(temporary)
    write_table(scores, run.folder / "scores.csv")
    write_table(_verdict_table(model), run.folder / "agreement.csv")
    record = {
        "trainings": [training.folder.name for training in blend.trainings],
        "outside": [member.name for member in blend.outside],
        "settings": (records[0]["settings"] if records else {}) | settings.of("decoding"),
        "data": data_key(catalogue),
        "held_out": sorted(entry.video.id for entry in entries),
        "score": overall_score(scores) if len(scores) else None,
    }
    write_json(run.record, record)
    run.seal()
    if len(scores) and not quiet:
        print_scores(scores)
        _print_cautions(model)
    return model


def _require_known_labs(work: WorkDir, catalogue: Catalogue) -> None:
    labs = sorted(catalogue.bout_counts())
    for lab, key, _ in work.settings.by_lab:
        if lab not in labs:
            raise InputError(f"setting {lab}.{key}", f"no lab {lab} has labels", f"Use one of: {', '.join(labs)}.")


def decode_held_out(
    entry: Entry, probabilities: np.ndarray, blocks: list[Block], without: dict[int, Decoder], vocabulary: Vocabulary
) -> Decoded:
    """Each block of a video is decoded by the decoder that never saw its part."""
    rows, labels = row_labels(entry, vocabulary.actions)
    fair = [(start, stop) for start, stop in entry.fair_spans().tolist()]
    true = clip_bouts(entry.bouts or [], fair)
    if not rows:
        return Decoded([], [], true, [])
    reported, submitted = np.zeros((2, *labels.shape), bool)
    for part in {block.fold for block in blocks}:
        is_own = as_mask([(block.start, block.stop) for block in blocks if block.fold == part], entry.pose.frames)
        decoder = without[part]
        smoothed = decoder.smoothed(entry, rows, probabilities)
        exclusive = decoder.settings.for_lab(entry.video.lab).tie_break != "none"
        reported |= decoder.for_reports(entry, rows, smoothed) & is_own
        submitted |= decoder.for_submission(entry, rows, smoothed, exclusive) & is_own
    is_counted = as_mask(fair, entry.pose.frames) & (labels >= 0)
    labels[~(is_counted & tracked_frames(entry, rows))] = -1
    agreement = trust.agreement_rows(entry, rows, labels, reported)
    return Decoded(as_bouts(rows, reported), as_bouts(rows, submitted & is_counted), true, agreement)


def held_out_detections(
    trainings: list[Training], entry: Entry, model: Model, bouts: list[Bout]
) -> Iterator[Detection]:
    """As `Detector.detect`, from networks that did not learn from the video. `bouts` are its rows of bouts.parquet."""
    rows = rows_of(entry.scored_actions(model.vocabulary.actions))
    is_learnt = [action in model.thresholds.of(entry.video.lab) for _, action in rows]
    learnt: list[PairAction] = list(compress(rows, is_learnt))
    probabilities = compress(Blend(trainings).held_out(entry, model.vocabulary), is_learnt)
    return as_detections(entry, learnt, model.decoder.smoothed(entry, learnt, probabilities), bouts)


def _table(entries: list[Entry], decoded: list[Decoded], kind: str) -> pd.DataFrame:
    rows = [(entry.video.id, *bout) for entry, one in zip(entries, decoded) for bout in getattr(one, kind)]
    return pd.DataFrame(rows, columns=BOUT_COLUMNS)


def _verdicts(agreement: pd.DataFrame, catalogue: Catalogue) -> dict[str, dict[str, Verdict]]:
    by_lab, verdicts = catalogue.bout_counts(), {}
    for lab, bouts in (by_lab | {ALL_LABS: sum(by_lab.values(), Counter[str]())}).items():
        own = agreement if lab == ALL_LABS else agreement[agreement.lab == lab]
        verdicts[lab] = {action: trust.judge(own[own.action == action], bouts[action]) for action in sorted(bouts)}
    return verdicts


def _verdict_table(model: Model) -> pd.DataFrame:
    names = [field.name for field in fields(Verdict)]
    rows = [
        {"lab": lab, "action": action, **vars(verdict)}
        for lab in model.vocabulary.labs
        for action, verdict in model.verdicts[lab].items()
    ]
    return pd.DataFrame(rows, columns=["lab", "action", *names[2:], "at_chance", "caution"])


def _print_cautions(model: Model) -> None:
    table = _verdict_table(model)
    if len(doubtful := table[table.caution != ""]):
        print_table(["lab", "action", "caution"], doubtful[["lab", "action", "caution"]].to_numpy().tolist())


def _training_data(catalogue: Catalogue) -> TrainingData:
    entries, whitelists = catalogue.labelled, defaultdict[str, set[str]](set)
    for entry in entries:
        whitelists[entry.video.lab].update(whitelist_entry(*row) for row in rows_of(entry.scored_actions()))
    lengths, missing = zip(*((entry.pose.body_length_cm, entry.pose.missing_share) for entry in entries))
    undirected = catalogue.declarations.undirected
    roles = {lab: learnt_roles([e for e in entries if e.video.lab == lab], undirected) for lab in whitelists}
    return TrainingData(
        whitelists={lab: sorted(whitelist) for lab, whitelist in whitelists.items()},
        skeletons=[list(skeleton) for skeleton in sorted({tuple(entry.pose.virtual) for entry in entries})],
        body_length_cm=[min(lengths), max(lengths)],
        missing_share=[min(missing), max(missing)],
        tracks=sorted({entry.pose.fingerprint for entry in entries}),
        parts=[list(parts) for parts in sorted({tuple(sorted(entry.pose.parts)) for entry in entries})],
        roles=roles | {ALL_LABS: learnt_roles(entries, undirected)},
        landmarks=_landmarks_by_action(entries),
    )


def _landmarks_by_action(entries: list[Entry]) -> dict[str, list[str]]:
    """Those that every video had in which the action was scored."""
    always: dict[str, set[str]] = {}
    for entry in entries:
        names = {landmark.name for landmark in entry.video.landmarks}
        for _, action in rows_of(entry.scored_actions()):
            always[action] = always.get(action, names) & names
    return {action: sorted(names) for action, names in always.items() if names}


def learnt_roles(entries: list[Entry], undirected: list[str]) -> dict[str, dict[str, bool]]:
    """For each action that some role was never scored as the agent of: whether each role was."""
    roles = defaultdict[str, dict[str, bool]](dict)
    for entry in entries:
        agents = {(pair[0], action) for pair, action in rows_of(entry.scored_actions())}
        for action in sorted({action for _, action in agents} - set(undirected)):
            for animal in entry.pose.animals:
                for role in roles_of(entry.video, animal):
                    roles[action][role] = roles[action].get(role, False) or (animal, action) in agents
    return {action: own for action, own in roles.items() if not all(own.values())}
