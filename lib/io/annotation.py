"""From a video's annotation file and its reviewed stretches to its bouts, with remarks on what is set aside."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..data.catalogue import Bout, Entry, clip_bouts
from ..data.spans import as_mask, runs
from ..data.video import Correction, Video, whitelist_entry
from .dataset import annotation_path
from .tracking import read_annotation

OVERRUN_SHARE, OVERRUN_S = 0.05, 2.0  # labels that end later than this after the tracking are on another clock

Remark = tuple[str, str]  # its kind, and the detail for this video


def label_path(root: Path, video: Video) -> Path | None:
    """Where the video's labels belong; None for one whose row lists no behaviour."""
    is_listed = set(video.whitelist) - set(video.unwatched)
    return annotation_path(root, video) if video.split == "train" and is_listed else None


def with_labels(entry: Entry, path: Path | None) -> tuple[Entry, list[Remark]]:
    """The entry with the usable bouts in `path`, if there is one, and its corrections; and all remarks on the video."""
    entry, remarks = _with_annotation(entry, path)
    return with_corrections(entry), remarks


def _with_annotation(entry: Entry, path: Path | None) -> tuple[Entry, list[Remark]]:
    remarks = _row_remarks(entry)
    if path is None:
        return entry, remarks
    written = [Bout(*row) for row in read_annotation(path).to_numpy(object).tolist()]
    bouts = [bout for bout in written if bout.stop > bout.start]
    if len(bouts) < len(written):
        remarks.append(("has bouts with stop <= start, which are dropped", f"{len(written) - len(bouts)} bouts"))
    frames = entry.pose.frames
    last = max((bout.stop for bout in bouts), default=0)
    if last - frames > max(OVERRUN_SHARE * frames, OVERRUN_S * entry.video.fps):
        detail = f"labels to frame {last}, tracking to {frames}"
        return entry, [*remarks, ("has labels on another clock, so it gives no labels", detail)]
    labelled = replace(entry, bouts=clip_bouts(bouts, entry.scored_spans()))
    if outside := len(labelled.bouts or []) - len(labelled.scored_bouts()):
        remarks.append(("has bouts outside its whitelist, which are not learnt from", f"{outside} bouts"))
    return labelled if labelled.scored_actions() else entry, remarks


def with_corrections(entry: Entry) -> Entry:
    """Make each reviewed stretch scored time for the behaviours that were watched in it, with the bouts that were seen.

    A model's choice adds no fair time, and a label that was changed at its prompting is fair no longer. Labels that
    were fair and are only confirmed stay so, or looking at the model's errors would take them out of its score.
    """
    video, frames = entry.video, entry.pose.frames
    corrections = defaultdict(list)
    for correction in video.corrections:
        if set(correction.pair) <= set(entry.pose.animals):
            corrections[correction.pair, correction.action].append(correction)
    if not corrections:
        return entry

    imported = as_mask([] if entry.bouts is None else entry.scored_spans(), frames)
    spans = defaultdict(list)
    for bout in entry.bouts or []:
        spans[(bout.agent, bout.target), bout.action].append((bout.start, bout.stop))
    watched = {}
    prompted = np.zeros(frames, bool)
    for pair, actions in entry.scored_actions().items():
        for action in actions:
            key = pair, action
            own = corrections[key]
            before = imported & ~as_mask(video.unwatched_spans(pair, action), frames)
            fair = [correction for correction in own if not correction.is_chosen_by_model]
            fair_labels = as_mask(_corrected(spans[key], fair), frames)
            spans[key] = _corrected(spans[key], own)
            watched[key] = before | _reviewed(own, frames)
            prompted |= fair_labels != as_mask(spans[key], frames)
            unprompted = _reviewed(fair, frames) | (before & (not video.is_model_labelled))
            prompted |= _reviewed(own, frames) & ~unprompted

    scored = np.any(list(watched.values()), axis=0)
    if not scored[slice(*entry.window())].any():
        return entry
    unwatched = {whitelist_entry(*key): runs(scored & ~mask).tolist() for key, mask in watched.items()}
    video = replace(
        video,
        scored=runs(scored).tolist(),
        training_only=runs(prompted | as_mask(video.training_only, frames)).tolist(),
        unwatched={name: gaps for name, gaps in unwatched.items() if gaps},
    )
    entry = replace(entry, video=video)
    bouts = [Bout(*pair, action, *span) for (pair, action), own in spans.items() for span in own]
    return replace(entry, bouts=clip_bouts(bouts, [entry.window()]))


def _reviewed(corrections: list[Correction], frames: int) -> np.ndarray:
    return as_mask([(correction.start, correction.stop) for correction in corrections], frames)


def _corrected(bouts: list[tuple[int, int]], corrections: list[Correction]) -> list[tuple[int, int]]:
    """One behaviour's bouts after its corrections. A corrected bout is one with any bout that it touches."""
    for correction in corrections:
        first, last = correction.start, correction.stop
        if correction.is_bout:
            touching = [(start, stop) for start, stop in bouts if start <= last and first <= stop]
            starts, stops = zip((first, last), *touching)
            bouts = [*(bout for bout in bouts if bout not in touching), (min(starts), max(stops))]
        else:
            before = [(start, min(stop, first)) for start, stop in bouts if start < first]
            bouts = before + [(max(start, last), stop) for start, stop in bouts if stop > last]
    return sorted(bouts)


def _row_remarks(entry: Entry) -> list[Remark]:
    """What the video's row in the table lacks, or lists in vain."""
    remarks = []
    if entry.video.px_per_cm is None:
        remarks.append(("has no scale; its body length stands in", ""))
    listed = {animal for pair in entry.video.scored_actions() for animal in pair}
    seen = {animal for animal, first in zip(entry.pose.animals, entry.pose.first_frames) if first < entry.pose.frames}
    if untracked := sorted(listed - seen):
        remarks.append(("whitelists an animal that is never tracked", f"mouse {untracked[0]}"))
    return remarks


def remark_text(kind: str, detail: str) -> str:
    return f"{kind} ({detail})" if detail else kind
