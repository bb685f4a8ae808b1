"""`import`: a lab's own pose and label files, listed in a table, into the competition's layout."""

from collections import Counter, defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

from ..console import print_table, progress, say, warn
from ..data.declarations import Declarations
from ..data.video import Video
from ..errors import InputError
from ..importing.behaviours import declared_kinds, on_top_of, with_kinds
from ..importing.identity import identify_recordings
from ..importing.observations import Observations
from ..importing.parts import DEFAULT_MIN_LIKELIHOOD
from ..importing.recording import Imported, import_recording, require_new
from ..importing.table import Row, read_import_table
from ..importing.video_table import all_kinds, scored_table, video_tables
from ..io.dataset import VIDEO_TABLES, annotation_path, tracking_path
from ..io.declarations import FILE_NAME, read_declarations, write_declarations
from ..io.formats import read_labels, read_pose
from ..io.output_folder import output_folder
from ..io.tables import write_table
from ..io.tracking import write_annotation, write_tracking


def run(table: Path, out: Path, model: Path | None = None) -> None:
    rows = read_import_table(table)
    if out.resolve() == table.parent.resolve():
        raise InputError(out, f"holds the table, and your own {FILE_NAME} belongs there", "Give --out a new folder.")
    declarations = _declarations(table.parent, model)
    with output_folder(out, "import", VIDEO_TABLES) as folder:
        recordings = _import_recordings(rows, declarations, folder)
        kinds = all_kinds(recordings, declared_kinds(declarations))
        for split, videos in video_tables(recordings, kinds).items():
            write_table(videos, folder / f"{split}.csv")
        write_table(scored_table(recordings), folder / "scored.csv")
        write_declarations(folder, with_kinds(_ignoring_unknown_parts(declarations, recordings), kinds))
    _summarise(recordings, declarations, out)


def _declarations(folder: Path, model: Path | None) -> Declarations:
    declarations = read_declarations(folder)
    if model:
        if not (model / FILE_NAME).is_file():
            raise InputError(model, f"holds no {FILE_NAME}", "Give --model a model folder, such as work/model.")
        declarations = on_top_of(read_declarations(model), declarations)
    if declarations.min_likelihood is None:
        return replace(declarations, min_likelihood=DEFAULT_MIN_LIKELIHOOD)
    return declarations


def _import_recordings(rows: list[Row], declarations: Declarations, folder: Path) -> list[Imported]:
    """Write the parquet files, with one recording in memory at a time."""
    observations = cache(lambda path: Observations(read_labels(path)))
    for_training = any(row.labels for row in rows)
    recordings, copies = [], defaultdict[str, list[Imported]](list)
    for row, identity in progress(zip(rows, identify_recordings(rows)), "importing", len(rows)):
        labels = observations(row.labels).choose(row) if row.labels else None
        recording, tracks = import_recording(row, identity, read_pose(row.pose), labels, declarations, for_training)
        if recording.fingerprint:
            require_new(recording, copies[recording.fingerprint])
            copies[recording.fingerprint].append(recording)
        video = Video(identity.id, identity.lab, recording.split, row.fps)
        write_tracking(tracking_path(folder, video), tracks)
        if recording.annotation:
            write_annotation(annotation_path(folder, video), recording.annotation.bouts)
        recordings.append(recording)
    return recordings


def _ignoring_unknown_parts(declarations: Declarations, recordings: list[Imported]) -> Declarations:
    unknown = sorted({name for recording in recordings for name in recording.ignored_parts})
    if unknown:
        remedy = f'To use one, name it in {FILE_NAME} under [body_parts], for example: neck = "{unknown[0]}"'
        warn(f"these body parts are not known, and are ignored: {', '.join(unknown)}. {remedy}")
    return replace(declarations, ignored_body_parts=declarations.ignored_body_parts + unknown)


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
    splits = Counter(recording.split for recording in recordings)
    say(f"Wrote {splits['train']} training and {splits['test']} test recording(s) to {out}.")
