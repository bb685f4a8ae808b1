"""`review`: watch recordings with their labels and predictions, correct them, and train again, in the browser."""

import sys
from pathlib import Path

from .. import console
from ..errors import InputError
from ..pages.review_study import Study
from ..work.folder import open_work, read_work
from . import features, preprocess, train, tune


def run(work: Path, data: Path | None, port: int) -> None:
    """The work folder is locked only while the study is opened or trained."""
    from ..pages.review import Review, serve

    if data and (work / "model").exists() and (own := read_work(work).data) != data.resolve():
        remedy = "Give --work a new folder. To correct this model on new recordings, import them with the old ones."
        raise InputError(work, f"holds the model of {own}, which training here would replace", remedy)

    def open_study() -> Study:
        with open_work(work, data, create=data is not None) as folder:
            return Study(folder)

    serve(Review(open_study, [sys.executable, "-u", "-X", "utf8", "-m", __name__, str(work)]), port)


def retrain(work: Path) -> Study:
    """Stages 1 to 4, and the new model's predictions."""
    with open_work(work) as folder:
        for stage in (preprocess, features, train):
            stage.run(folder)
        tune.run(folder, quiet=True)
        return Study(folder)


if __name__ == "__main__":  # the page's button runs this, and shows the lines that it prints
    console.LOG_EVERY_S = 1
    try:
        retrain(Path(sys.argv[1]))
    except InputError as error:
        sys.exit(f"error: {error}")
