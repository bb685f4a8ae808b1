"""Recordings whose bouts are written by hand, for the tests of results."""

from dataclasses import replace

import numpy as np

from lib.data.catalogue import Bout, Entry, PoseFacts
from lib.data.labels import MODEL
from lib.data.spans import as_mask, merged
from lib.data.video import Video
from lib.results.series import Findings, Series, labelled_series
from lib.results.tables import Options, join_tables, recording_rows

FRAMES = 1000


def scored(bouts=(), whitelist=("mouse1,mouse2,sniff",), undirected=(), frames=FRAMES, **video):
    """Findings of three fully tracked mice, by default for 100 s at 10 fps."""
    facts = PoseFacts(
        fingerprint="",
        frames=frames,
        animals=[1, 2, 3],
        first_frames=[0, 0, 0],
        tracked=[[[0, frames]]] * 3,
        virtual=[],
        px_per_cm=10.0,
        body_length_cm=8.0,
        missing_share=0.0,
    )
    video = replace(Video(1, "lab", "train", 10.0, whitelist=list(whitelist)), **video)
    entry = Entry(video, facts, bouts=[Bout(*bout) for bout in bouts])
    seen = {animal: np.ones(frames, np.float32) for animal in facts.animals}
    return Findings(video, [], [], entry, seen, labelled_series(entry, undirected))


def sniffs(*spans):
    return [Bout(1, 2, "sniff", *span) for span in spans]


def predicted(findings, spans, covered=((0, FRAMES),), **changes):
    """The findings, with these bouts of sniffing as their predictions."""
    bouts = merged(spans)
    probability = as_mask(bouts, FRAMES) * np.float32(0.9)
    series = Series((1,), (2,), "sniff", (1, 2), MODEL, merged(covered), bouts, probability)
    return replace(findings, predictions=[replace(series, **changes)])


def tables_of(*recordings, **options):
    options = Options(**options)
    return join_tables([recording_rows(findings, options) for findings in recordings], options)
