"""Stage 4: choose thresholds on the held-out videos, score them, and finish the model."""

from ..console import say
from ..data.catalogue import Catalogue
from ..io.files import read_json, write_json
from ..work.folder import WorkDir
from ..work.poses import current_catalogue
from ..work.runs import Run, Training, current_training, is_published, locate_run, run_names


def run(work: WorkDir, name: str | None = None, quiet: bool = False) -> Run:
    catalogue = current_catalogue(work)
    finished = finish(work, catalogue, [current_training(work, catalogue)], name, quiet)
    if not is_published(work, finished):
        finished.publish(work.root / "model")
    score = read_json(finished.record)["score"]
    result = "no video could be held out, so no score" if score is None else f"held-out score {score:.3f}"
    say(f"4. thresholds: {result}; run {name or finished.folder.name}, model in {work.root / 'model'}")
    return finished


def finish(
    work: WorkDir, catalogue: Catalogue, trainings: list[Training], name: str | None, quiet: bool = False
) -> Run:
    """The run that these trainings make together, tuned unless it already is."""
    result = locate_run(work, catalogue, trainings)
    if not result.is_finished():
        from ..evaluate.held_out import tune_and_score

        tune_and_score(work, catalogue, trainings, result, quiet)
        result.seal()
    if name:
        write_json(work.root / "runs" / "names.json", run_names(work.root) | {name: result.folder.name})
    return result
