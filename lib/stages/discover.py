"""`discover`: find classes of social behaviour without labels, label every frame, and draw their atlas."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch

from ..console import say, warn
from ..data.catalogue import Catalogue, Entry
from ..discovery import export as discover_export
from ..discovery import labels_file as discovery_labels
from ..discovery import model_file as discovery_model
from ..discovery import names_file as discovery_names
from ..discovery.labelling import USAGE, summarise, survey
from ..discovery.model_file import SavedDiscovery, read_discovery, write_discovery
from ..discovery.names_file import is_edited, read_names, write_blank_names
from ..discovery.recipe import Recipe, make_recipe
from ..discovery.study import Windows, fit_on, fitting_tracks, sample_windows
from ..errors import InputError
from ..io.files import atomic, read_json, write_json
from ..pages.atlas import portray, write_atlas
from ..work.folder import WorkDir
from ..work.keys import code_digest, digest, file_state
from ..work.poses import current_catalogue, read_videos

SUMMARY, ATLAS, PORTRAITS = "summary.json", "atlas.html", "atlas.json"
RESULTS = (discovery_labels.FILE_NAME, USAGE, SUMMARY, ATLAS, PORTRAITS, discover_export.BOUTS)
CODE = ("discovery/*.py", "pose/motion.py", "stages/discover_fit.py", "stages/discover_survey.py")


def run(
    work: WorkDir, out: Path, recipe_name: str | None, changes: dict[str, Any], source: Path | None, export: Path | None
) -> None:
    """`source` is an earlier output, whose classes are to be used; `export` is a data set to write."""
    recipe = make_recipe(recipe_name or "context", changes)
    if source and (recipe_name or changes):
        raise InputError("--model", "fixes the recipe and its settings", "Leave out --recipe, --seed and --set.")
    if export:
        discover_export.require_empty(export)
    earlier = _earlier_model(out)
    saved = _model_to_keep(out, earlier, source, recipe if recipe_name or changes else None)
    if export and not (saved and any(_has_names(folder, saved) for folder in (out, source or out))):
        remedy = f"Run discover without --export, look at {ATLAS}, and write some names there."
        raise InputError((source or out) / discovery_names.FILE_NAME, "names no class", remedy)

    current_catalogue(work)
    catalogue = _with_pairs(work)
    recordings = digest([(entry.key, entry.video, entry.bouts) for entry in catalogue.entries], catalogue.declarations)
    key = digest(recordings, asdict(recipe), code_digest(*CODE))
    saved = saved or (earlier if earlier and earlier.key == key else None)
    with _one_thread():
        windows = None
        if not saved:
            windows = sample_windows(work, catalogue, fitting_tracks(catalogue.entries), recipe)
            saved = fit_on(windows, catalogue, key, work.data)
        _install(out, saved, earlier, source)
        _warn_of_skeletons(saved, catalogue.entries)
        _describe(work, out, catalogue, saved, windows, recordings)

    summary, names = read_json(out / SUMMARY), read_names(out, len(saved.model.mirror))
    write_atlas(out / ATLAS, summary, read_json(out / PORTRAITS), names)
    _announce(summary, out)
    discover_export.write_bouts(out, catalogue, names)
    if export:
        discover_export.write_data_set(export, work.data, out, catalogue, names)


def _earlier_model(out: Path) -> SavedDiscovery | None:
    if (out / discovery_model.FILE_NAME).exists():
        return read_discovery(out)
    if out.is_file():
        raise InputError(out, "is a file", "Give --out a folder.")
    for name in (*RESULTS, discovery_names.FILE_NAME):
        if (out / name).exists():
            raise InputError(out / name, "is there already, without a discovery model", "Give --out a new folder.")
    return None


def _model_to_keep(
    out: Path, earlier: SavedDiscovery | None, source: Path | None, asked_for: Recipe | None
) -> SavedDiscovery | None:
    """The model to use in place of fitting one. Names mean nothing without their classes, so they pin the model."""
    given = read_discovery(source) if source else None
    if not (earlier and is_edited(out, earlier.model.mirror)):
        return given
    if (given and given.model.identity != earlier.model.identity) or asked_for not in (None, earlier.model.recipe):
        cause = "was edited, and its numbers belong to the classes that are there now"
        raise InputError(out / discovery_names.FILE_NAME, cause, "Give --out a new folder for the new classes.")
    say(f"{discovery_names.FILE_NAME} was edited, so the classes stay as they are")
    return earlier


def _has_names(folder: Path, saved: SavedDiscovery) -> bool:
    return (folder / discovery_names.FILE_NAME).exists() and bool(read_names(folder, len(saved.model.mirror)))


def _with_pairs(work: WorkDir) -> Catalogue:
    """Every video with at least two animals, labelled or not, once."""
    catalogue, _ = read_videos(work, unlabelled=True)
    for kind, video, detail in catalogue.notes:
        if kind.startswith("broken"):
            warn(f"{video} is left out: {detail}")
    by_id: dict[int, Entry] = {}
    for entry in catalogue.entries:
        if by_id.setdefault(entry.video.id, entry).pose.fingerprint != entry.pose.fingerprint:
            cause = f"video {entry.video.id} is also in train.csv, with other tracking"
            raise InputError(work.data / "test.csv", cause, "Give each recording its own video_id.")
    entries = [entry for entry in by_id.values() if len(entry.pose.animals) > 1]
    if not entries:
        raise InputError(work.data, "has no video with two animals", "Discovery is of social behaviour: add some.")
    if alone := len(by_id) - len(entries):
        say(f"{alone} videos of a single animal are left out")
    return replace(catalogue, entries=entries)


@contextmanager
def _one_thread() -> Iterator[None]:
    """A GRU of this size only loses by more threads. Recordings are still labelled in parallel."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def _install(out: Path, saved: SavedDiscovery, earlier: SavedDiscovery | None, source: Path | None) -> None:
    """Put the model and its names in `out`, in an order that never leaves one model beside another's results."""
    names = out / discovery_names.FILE_NAME
    is_new = not earlier or earlier.model.identity != saved.model.identity
    if earlier and is_edited(out, earlier.model.mirror):
        if is_new:
            raise InputError(names, "was edited while new classes were being fitted", "Give --out a new folder.")
        return
    if is_new:
        for name in (names.name, *RESULTS):
            (out / name).unlink(missing_ok=True)
    if saved is not earlier:
        write_discovery(out, saved)
    if source and is_edited(source, saved.model.mirror):
        with atomic(names) as temporary:
            shutil.copyfile(source / names.name, temporary)
    elif not names.exists():
        write_blank_names(out, saved.model.mirror)


def _warn_of_skeletons(saved: SavedDiscovery, entries: list[Entry]) -> None:
    if others := [entry.video.id for entry in entries if entry.pose.virtual not in saved.skeletons]:
        warn(f"{len(others)} videos (such as {others[0]}) track other body parts than any that the classes came from")


def _describe(
    work: WorkDir, out: Path, catalogue: Catalogue, saved: SavedDiscovery, windows: Windows | None, recordings: str
) -> None:
    """Write the labels, the summary and what the atlas shows, unless they are up to date."""
    key = digest(saved.key, saved.model.identity, recordings, code_digest(*CODE))

    def state() -> list[Any]:
        return [key, *(file_state(out / name) for name in (discovery_labels.FILE_NAME, USAGE, SUMMARY))]

    if (out / PORTRAITS).exists() and read_json(out / PORTRAITS).get("made_from") == state():
        return
    windows = windows or sample_windows(work, catalogue, set(saved.tracks), saved.model.recipe)
    found = survey(work, out, catalogue, saved)
    write_json(out / SUMMARY, summarise(saved, windows, found))
    write_json(out / PORTRAITS, portray(work, catalogue, saved.model, windows) | {"made_from": state()})


def _announce(summary: dict[str, Any], out: Path) -> None:
    frames = summary["frames"]
    say(f"{summary['classes']} classes, {summary['effective_classes']:.1f} effective")
    say(f"consistency on {summary['measured_on']}: {summary['consistency']:.1%}")
    if summary["nmi"] is not None:
        say(f"NMI with the human labels there: {summary['nmi']:.3f}")
    if summary["empty_classes"]:
        say(f"classes that no frame has: {', '.join(map(str, summary['empty_classes']))}")
    say(f"{summary['coverage']:.1%} of the {frames['close']:,} close frames have a class; the rest are badly tracked")
    say(f"Look at {out / ATLAS}, and name classes in {out / discovery_names.FILE_NAME}.")
