"""Which behaviours have too few labelled bouts for their predictions and scores to be trusted."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from ..data.catalogue import Entry

MIN_BOUTS = 20  # held out, where F1 is measured
MIN_RECORDINGS = 2


@dataclass
class Evidence:
    """The labels of one behaviour in one lab."""

    bouts: int = 0
    held_out_bouts: int = 0
    held_out_recordings: set[int] = field(default_factory=set)

    @property
    def caution(self) -> str:
        recordings = len(self.held_out_recordings)
        if self.held_out_bouts >= MIN_BOUTS and recordings >= MIN_RECORDINGS:
            return ""
        where = f", in {recordings} recording{'s' * (recordings > 1)}" if recordings else ""
        return f"too few bouts to trust: {self.held_out_bouts} held out{where}"


def gather_evidence(labelled: Iterable[Entry], held_out: Container[int]) -> dict[str, dict[str, Evidence]]:
    """By lab and behaviour, for all that were looked for."""
    labs: dict[str, dict[str, Evidence]] = defaultdict(dict)
    for entry in labelled:
        own = labs[entry.video.lab]
        for actions in entry.scored_actions().values():
            own |= {action: Evidence() for action in actions if action not in own}
        for bout in entry.scored_bouts():
            own[bout.action].bouts += 1
            if entry.video.id in held_out:
                own[bout.action].held_out_bouts += 1
                own[bout.action].held_out_recordings.add(entry.video.id)
    return dict(labs)
