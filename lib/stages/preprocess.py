"""Stage 1: unify and clean each video's pose, and read its labels."""

from collections import defaultdict
from pathlib import Path

from ..console import say
from ..data.catalogue import Catalogue, Entry
from ..io.files import write_json
from ..work.folder import CATALOGUE, WorkDir
from ..work.poses import catalogue_key, read_videos, stored_catalogue

EXAMPLES = 5


def run(work: WorkDir) -> Catalogue:
    if catalogue := stored_catalogue(work):
        say(f"1. pose: {len(catalogue.entries)} videos, up to date")
        return catalogue
    catalogue, inputs = read_videos(work, unlabelled=work.settings.pretrain_epochs > 0)
    write_json(work.root / CATALOGUE, {"key": catalogue_key(work), "inputs": inputs, **vars(catalogue)})
    hours = sum(entry.pose.frames / entry.video.fps for entry in catalogue.entries) / 3600
    say(f"1. pose: {len(catalogue.entries)} videos ({len(catalogue.labelled)} labelled), {hours:.1f} h")
    _describe_mending(catalogue.entries)
    _summarise(catalogue.notes, work.root / CATALOGUE)
    return catalogue


def _describe_mending(entries: list[Entry]) -> None:
    if swapped := [entry.pose.swapped_share for entry in entries if entry.pose.swapped_share]:
        say(f"Mended swapped identities in {len(swapped)} video(s), in up to {max(swapped):.1%} of the frames.")
    if without_tail := sum("tail_base" not in entry.pose.parts for entry in entries):
        remedy = "If a part is the tail base, name it under [body_parts] in dataset.toml."
        say(f"{without_tail} video(s) have no tail base, so it is derived from the other parts. {remedy}")


def _summarise(notes: list[list[str]], whole_list: Path) -> None:
    kinds = defaultdict(list)
    for kind, video, detail in notes:
        kinds[kind].append(f"{video} ({detail})" if detail else video)
    say(f"Set aside (the whole list is under notes in {whole_list}):" if notes else "Nothing was set aside.")
    for kind, videos in kinds.items():
        more = f", and {len(videos) - EXAMPLES} more" if len(videos) > EXAMPLES else ""
        say(f"  {len(videos)} x {kind}: {', '.join(videos[:EXAMPLES])}{more}")
