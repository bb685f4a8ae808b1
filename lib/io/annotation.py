"""From a video's annotation file to its bouts, with remarks on what is set aside."""

from dataclasses import replace
from pathlib import Path

from ..data.catalogue import Bout, Entry, clip_bouts
from ..data.video import Video
from .dataset import annotation_path
from .tracking import read_annotation

OVERRUN_SHARE, OVERRUN_S = 0.05, 2.0  # labels that end later than this after the tracking are on another clock

Remark = tuple[str, str]  # its kind, and the detail for this video


def label_path(root: Path, video: Video) -> Path | None:
    """Where the video's labels belong; None for one that gives no supervision."""
    return annotation_path(root, video) if video.split == "train" and video.whitelist else None


def with_labels(entry: Entry, path: Path | None) -> tuple[Entry, list[Remark]]:
    """The entry with the bouts in `path`, if there is one and they can be used; and all remarks on the video."""
    remarks = row_remarks(entry)
    if path is None:
        return entry, remarks
    written = [Bout(*row) for row in read_annotation(path).to_numpy(object).tolist()]
    bouts = [bout for bout in written if bout.stop > bout.start]
    if len(bouts) < len(written):
        remarks.append(("has bouts with stop <= start, which are dropped", f"{len(written) - len(bouts)} bouts"))
    last, frames = max((bout.stop for bout in bouts), default=0), entry.pose.frames
    if last - frames > max(OVERRUN_SHARE * frames, OVERRUN_S * entry.video.fps):
        detail = f"labels to frame {last}, tracking to {frames}"
        return entry, [*remarks, ("has labels on another clock, so it gives no labels", detail)]
    labelled = replace(entry, bouts=clip_bouts(bouts, entry.scored_spans()))
    if outside := len(labelled.bouts or []) - len(labelled.scored_bouts()):
        remarks.append(("has bouts outside its whitelist, which are not learnt from", f"{outside} bouts"))
    return labelled if labelled.scored_actions() else entry, remarks


def row_remarks(entry: Entry) -> list[Remark]:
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
