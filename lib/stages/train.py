"""Stage 3: train the networks, and store their probabilities for the videos that each held out."""

from ..console import say
from ..work.folder import WorkDir
from ..work.poses import current_catalogue
from ..work.runs import locate_training
from ..work.streams import current_streams


def run(work: WorkDir) -> None:
    catalogue = current_catalogue(work)
    streams = current_streams(work, catalogue)
    training = locate_training(work, catalogue, streams)
    if training.is_finished():
        say("3. training: up to date")
        return
    from ..evaluate.cross_validation import fit_members

    training.adopt_members()
    fit_members(work, catalogue, streams, training)
    training.seal()
