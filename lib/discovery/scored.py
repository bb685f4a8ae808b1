"""Human labels from each animal's view, to measure the classes against. Fitting never uses them."""

import numpy as np

from ..data.catalogue import Catalogue, Entry
from ..data.video import Pair

NOT_SCORED, NO_ACTION = -1, 0


class ScoredActions:
    """Numbers for "no action", for each action, and for being the target of each directed one."""

    def __init__(self, catalogue: Catalogue) -> None:
        self.undirected = catalogue.declarations.undirected
        bouts = {(b.action, b.agent == b.target) for entry in catalogue.labelled for b in entry.scored_bouts()}
        received = {self._as_target(action) for action, alone in bouts if not alone}
        self.names = ["no action", *sorted({action for action, _ in bouts} | received)]

    def _as_target(self, action: str) -> str:
        return action if action in self.undirected else f"{action} (target)"

    def by_frame(self, entry: Entry, pair: Pair) -> np.ndarray:
        """int16 [2, the video's frames]. What an animal does to its partner counts before what it undergoes, and that
        before what it does alone."""
        labels = np.full((2, entry.pose.frames), NOT_SCORED, np.int16)
        if entry.bouts is None or not {pair, pair[::-1]} & entry.scored_actions().keys():
            return labels
        for start, stop in entry.scored_spans():
            labels[:, start:stop] = NO_ACTION
        bouts = entry.scored_bouts()
        for view, (own, other) in zip(labels, (pair, pair[::-1])):
            for who, name in (((own, own), str), ((other, own), self._as_target), ((own, other), str)):
                for bout in bouts:
                    if bout[:2] == who:
                        view[bout.start : bout.stop] = self.names.index(name(bout.action))
        return labels
