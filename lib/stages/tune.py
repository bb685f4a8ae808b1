"""Stage 4: choose thresholds on held-out time, score them, and finish the model."""

from ..console import say
from ..data.catalogue import Catalogue
from ..io.files import read_json, write_json
from ..work.folder import WorkDir
from ..work.poses import current_catalogue
from ..work.runs import Probabilities, Run, Training, current_training, is_published, locate_run, run_names


def run(work: WorkDir, name: str | None = None, quiet: bool = False) -> Run:
    catalogue = current_catalogue(work)
    training = current_training(work, catalogue)
    finished = finish(work, catalogue, [training], name, quiet)
    if not is_published(work, finished):
        finished.publish(work.root / "model")
    probabilities = Probabilities.of(work, training)
    if not probabilities.is_finished():
        from ..evaluate.blending import write_held_out

        write_held_out(training, catalogue, probabilities)
    places = f"model in {work.root / 'model'}, probabilities in {probabilities.folder}"
    say(f"4. thresholds: {score_text(finished)}; run {name or finished.folder.name}, {places}")
    return finished


def finish(
    work: WorkDir, catalogue: Catalogue, trainings: list[Training], name: str | None, quiet: bool = False
) -> Run:
    """The run that these trainings make together, tuned unless it already is."""
    result = locate_run(work, catalogue, trainings)
    if not result.is_finished():
        from ..evaluate.blending import Blend
        from ..evaluate.held_out import tune_and_score

        tune_and_score(work, catalogue, Blend(trainings), result, quiet)
    name_run(work, result, name)
    return result


def name_run(work: WorkDir, result: Run, name: str | None) -> None:
    if name:
        write_json(work.root / "runs" / "names.json", run_names(work.root) | {name: result.folder.name})


def score_text(result: Run) -> str:
    score = read_json(result.record)["score"]
    return "no labels by people were held out, so no score" if score is None else f"held-out score {score:.3f}"
