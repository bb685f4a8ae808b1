"""The names that a network's outputs and embeddings stand for."""

from dataclasses import dataclass

from .catalogue import Catalogue
from .video import Pair, Video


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
