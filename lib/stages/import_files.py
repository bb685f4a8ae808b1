"""`import`: a lab's own pose and label files, listed in a table, into the competition's layout."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from ..console import print_table, say
from ..data.declarations import Declarations
from ..data.tracks import DEFAULT_MIN_LIKELIHOOD
from ..errors import InputError
from ..importing.annotation import declared_kinds, on_top_of, with_kinds
from ..importing.recording import Imported, import_recordings
from ..importing.table import Row, read_import_table
from ..importing.video_table import all_kinds, scored_table, video_tables
from ..io.dataset import VIDEO_TABLES
from ..io.declarations import FILE_NAME, read_declarations, write_declarations
from ..io.landmarks import LANDMARKS_FILE, write_landmarks
from ..io.output_folder import output_folder
from ..io.tables import write_table


def run(table: Path, out: Path, model: Path | None = None) -> None:
    import_rows(read_import_table(table), read_declarations(table.parent), out, model)


def import_rows(rows: list[Row], declarations: Declarations, out: Path, model: Path | None = None) -> None:
    """`declarations` are the user's own, which `model` completes."""
    if out.resolve() == rows[0].table.parent.resolve():
        raise InputError(out, f"holds the table, and your own {FILE_NAME} belongs there", "Give --out a new folder.")
    declarations = _completed(declarations, model)
    with output_folder(out, "import", VIDEO_TABLES) as folder:
        recordings = import_recordings(rows, declarations, folder)
        kinds = all_kinds(recordings, declared_kinds(declarations))
        for split, videos in video_tables(recordings, kinds, out).items():
            write_table(videos, folder / f"{split}.csv")
        write_table(scored_table(recordings), folder / "scored.csv")
        if landmarks := {r.identity.id: r.landmarks for r in recordings if r.landmarks}:
            write_landmarks(folder / LANDMARKS_FILE, landmarks)
        write_declarations(folder, with_kinds(declarations, kinds))
    _summarise(recordings, declarations, out)


def _completed(declarations: Declarations, model: Path | None) -> Declarations:
    if model:
        if not (model / FILE_NAME).is_file():
            raise InputError(model, f"holds no {FILE_NAME}", "Give --model a model folder, such as work/model.")
        declarations = on_top_of(read_declarations(model), declarations)
    if declarations.min_likelihood is None:
        return replace(declarations, min_likelihood=DEFAULT_MIN_LIKELIHOOD)
    return declarations


def _summarise(recordings: list[Imported], declarations: Declarations, out: Path) -> None:
    columns = ["recording", "video_id", "frames", "animals", "missing", "after cutoff", "bouts"]
    rows = [
        (
            recording.identity.name,
            recording.identity.id,
            recording.frames,
            ", ".join(animal.name for animal in recording.animals),
            f"{recording.missing_share:.1%}",
            f"{recording.missing_after_cutoff:.1%}",
            len(recording.annotation.bouts) if recording.annotation else "no labels",
        )
        for recording in recordings
    ]
    print_table(columns, rows)
    say(f"The likelihood cutoff (min_likelihood) is {declarations.min_likelihood:g}.")
    bouts = Counter(name for r in recordings if r.annotation for name in r.annotation.bouts["action"])
    if bouts:
        say(f"Bouts: {', '.join(f'{name} {count}' for name, count in bouts.most_common())}.")
    if landmarks := Counter(landmark.name for recording in recordings for landmark in recording.landmarks):
        say(f"Landmarks: {', '.join(f'{name} in {count} recording(s)' for name, count in landmarks.items())}.")
    if predicted := sum(r.annotation.made_by_model for r in recordings if r.annotation):
        say(f"A model wrote the labels of {predicted} recording(s): they can train, but never count in a score.")
    splits = Counter(recording.split for recording in recordings)
    say(f"Wrote {splits['train']} training and {splits['test']} test recording(s) to {out}.")
