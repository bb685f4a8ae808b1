"""What stage 1 knows about each usable video, apart from the pose itself."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from .declarations import Declarations
from .recording import NODES
from .spans import as_mask, merged, no_spans, outside, runs, within
from .video import Pair, Video

TRACK = ["video_id", "agent_id", "target_id", "action"]
BOUT_COLUMNS = [*TRACK, "start_frame", "stop_frame"]


class Bout(NamedTuple):
    agent: int
    target: int
    action: str
    start: int
    stop: int  # exclusive


@dataclass(frozen=True)
class PoseFacts:
    fingerprint: str  # a digest of the raw points, which copies of a track share
    frames: int
    animals: list[int]  # mouse numbers
    first_frames: list[int]  # in which each animal first appears
    tracked: list[list[list[int]]]  # for each animal, the spans in which it is there: see pose/cleaning.py
    virtual: list[str]  # the nodes that are derived, not tracked
    px_per_cm: float
    body_length_cm: float
    missing_share: float  # of the body's nodes, in the analysis window
    nodes: list[str] = field(default_factory=lambda: list(NODES))
    parts: list[str] = field(default_factory=list)  # the nodes that each carry a tracked point
    swapped_share: float = 0.0  # of the frames, in which identities were mended
    checksum: str = ""  # of the raw points; model format 2 and discovery format 1 may name their recordings by it

    def is_among(self, fingerprints: Container[str]) -> bool:
        """Whether a saved model that lists these recordings was made from this one."""
        return self.fingerprint in fingerprints or self.checksum in fingerprints


@dataclass(frozen=True)
class Entry:
    video: Video
    pose: PoseFacts
    file: str = ""  # the cached pose's name, less its ending
    key: str = ""  # changes when the cached pose does
    bouts: list[Bout] | None = None  # None: the video gives no supervision

    def scored_actions(self, among: Container[str] | None = None) -> dict[Pair, list[str]]:
        """The whitelist, less the pairs with an animal that is never tracked; optionally only some of its actions."""
        kept = {
            pair: [action for action in actions if among is None or action in among]
            for pair, actions in self.video.scored_actions().items()
        }
        return {pair: actions for pair, actions in kept.items() if actions and set(pair) <= set(self.pose.animals)}

    def positions(self, pair: Pair) -> Pair:
        """From mouse numbers to positions in the pose array."""
        return self.pose.animals.index(pair[0]), self.pose.animals.index(pair[1])

    def window(self) -> tuple[int, int]:
        """The frames to analyse."""
        start, stop = self.video.window
        return max(start or 0, 0), self.pose.frames if stop is None else min(stop, self.pose.frames)

    def span(self, pair: Pair) -> tuple[int, int]:
        """The frames of the analysis window from the first point of both animals: what a network is given."""
        return max(self.pose.first_frames[i] for i in self.positions(pair)), self.window()[1]

    def scored_spans(self) -> list[tuple[int, int]]:
        """The stretches of the analysis window that were scored."""
        first, last = self.window()
        spans = [(max(start, first), min(stop, last)) for start, stop in self.video.scored or [[first, last]]]
        return [(start, stop) for start, stop in spans if start < stop]

    def model_labelled_spans(self, pair: Pair, action: str) -> np.ndarray:
        """The time in which this behaviour's labels are a model's, and nobody has reviewed them."""
        if not self.video.is_model_labelled:
            return no_spans()
        others = self.video.unwatched_spans(pair, action) + self.video.reviewed_spans(pair, action)
        return outside(merged(self.scored_spans(), min_gap=1), others)

    def fair_spans(self) -> np.ndarray:
        """The scored time that may choose thresholds and give a score: people labelled it, and no model chose it."""
        unfair = list(self.video.training_only)
        for pair, actions in self.scored_actions().items():
            for action in actions:
                unfair += self.model_labelled_spans(pair, action).tolist()
        return runs(as_mask(self.scored_spans(), self.pose.frames) & ~as_mask(unfair, self.pose.frames))

    def tracked_spans(self, pair: Pair) -> np.ndarray:
        """The stretches of the analysis window in which both animals are there."""
        agent, target = (merged(self.pose.tracked[i]) for i in self.positions(pair))
        return within(within(agent, target), np.array([self.window()]))

    def frame_labels(self, pair: Pair, actions: list[str]) -> np.ndarray:
        """int8 [actions, frames]: 1 during the action, 0 outside it, -1 where the pair was not scored or not there."""
        labels = np.zeros((len(actions), self.pose.frames), np.int8)
        for bout in self.bouts or []:
            if bout[:2] == pair and bout.action in actions:
                labels[actions.index(bout.action), bout.start : bout.stop] = 1
        unscored = np.ones(self.pose.frames, bool)
        for start, stop in self.scored_spans():
            unscored[max(start, self.span(pair)[0]) : stop] = False
        labels[:, unscored] = -1
        for row, action in zip(labels, actions):
            for start, stop in self.video.unwatched_spans(pair, action):
                row[start:stop] = -1
        return labels

    def scored_bouts(self) -> list[Bout]:
        """The bouts that can be learnt from: those in the whitelist."""
        scored = self.scored_actions()
        return [bout for bout in self.bouts or [] if bout.action in scored.get(bout[:2], ())]

    @staticmethod
    def from_json(values: dict[str, Any]) -> "Entry":
        bouts = None if values["bouts"] is None else [Bout(*bout) for bout in values["bouts"]]
        return Entry(
            Video.from_json(values["video"]), PoseFacts(**values["pose"]), values["file"], values["key"], bouts
        )


@dataclass(frozen=True)
class Catalogue:
    entries: list[Entry]
    declarations: Declarations
    notes: list[list[str]]  # what was set aside: [kind, file, detail]

    @property
    def labelled(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.bouts is not None]

    def bout_counts(self) -> dict[str, Counter[str]]:
        """For each lab, the number of bouts of each action that it shows."""
        counts: dict[str, Counter[str]] = {}
        for entry in self.labelled:
            counts.setdefault(entry.video.lab, Counter()).update(bout.action for bout in entry.scored_bouts())
        return counts

    def actions(self) -> list[str]:
        return sorted(set().union(*self.bout_counts().values()))


def clip_bouts(bouts: list[Bout], spans: list[tuple[int, int]]) -> list[Bout]:
    """The parts of these bouts that lie inside the spans."""
    return [
        bout._replace(start=max(bout.start, start), stop=min(bout.stop, stop))
        for bout in bouts
        for start, stop in spans
        if max(bout.start, start) < min(bout.stop, stop)
    ]


@dataclass(frozen=True)
class Vocabulary:
    actions: list[str]
    undirected: list[str]
    labs: list[str]
    subjects: list[str]  # "lab/id"

    @staticmethod
    def of(catalogue: Catalogue) -> "Vocabulary":
        videos, actions = [entry.video for entry in catalogue.labelled], catalogue.actions()
        return Vocabulary(
            actions=actions,
            undirected=[action for action in actions if action in catalogue.declarations.undirected],
            labs=sorted({video.lab for video in videos}),
            subjects=sorted({f"{video.lab}/{animal}" for video in videos for animal in video.subjects.values()}),
        )

    def ids(self, video: Video, pair: Pair) -> list[int]:
        """Lab, agent and target, counted from 1; 0 is unknown."""
        agent, target = (f"{video.lab}/{video.subjects.get(str(number), '')}" for number in pair)
        named = [(self.labs, video.lab), (self.subjects, agent), (self.subjects, target)]
        return [names.index(name) + 1 if name in names else 0 for names, name in named]
