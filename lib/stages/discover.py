"""`discover`: find classes of social behaviour without labels, label every frame, and draw their atlas."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..data.catalogue import Catalogue
from ..discovery import naming
from ..discovery.labelling import LABELS, SUMMARY, USAGE, label_recordings, say_summary
from ..discovery.measures import fit_and_measure
from ..discovery.model import MODEL_FILE, SavedDiscovery, one_thread, read_discovery, write_discovery
from ..discovery.naming import BOUTS, NAMES_FILE, is_edited, names_checksum, read_names
from ..discovery.recipes import make_recipe
from ..discovery.windows import SampleSplit, fingerprints_to_fit, sample_windows, videos_with_pairs
from ..errors import InputError
from ..io.files import checksum, read_cached, read_json, write_json
from ..io.output_folder import adopt, output_folder
from ..pages.atlas import atlas_contents, write_atlas
from ..work.folder import WorkDir
from ..work.keys import code_digest, digest

ATLAS, ATLAS_CONTENTS = "atlas.html", "atlas.json"
RESULTS = (LABELS, USAGE, SUMMARY)
FIT_CODE = ("discovery.recipes", "discovery.windows.sample_windows", "discovery.measures.fit_and_measure")
RESULTS_CODE = (*FIT_CODE, "discovery.labelling.label_recordings", "pages.atlas.atlas_contents")


def run(
    work: WorkDir, out: Path, recipe_name: str | None, changes: dict[str, Any], source: Path | None, export: Path | None
) -> None:
    """`source` is an earlier output, whose classes are to be used; `export` is a data set to write."""
    recipe = make_recipe(recipe_name or "context", changes)
    if source and (recipe_name or changes):
        raise InputError("--model", "fixes the recipe and its settings", "Leave out --recipe, --seed and --set.")
    earlier = read_discovery(out) if (out / MODEL_FILE).exists() else None
    given = read_discovery(source) if source else None
    asked_for = {key: getattr(recipe, key) for key in changes} | ({"name": recipe_name} if recipe_name else {})
    saved = naming.model_to_keep(out, earlier, given, asked_for)
    names_before = names_checksum(out)
    last_copied = read_cached(out / ATLAS_CONTENTS).get("copied_names")  # from a --model, whose names may have changed
    named_in = out if is_edited(out, earlier) else None
    has_own_names = named_in and names_before != last_copied
    if source and is_edited(source, given) and not has_own_names:
        named_in = source
        last_copied = names_checksum(source)
    has_names = bool(saved and named_in and read_names(named_in, saved.model.classes))
    if export:
        naming.require_exportable(export, source or out, has_names)
    own_files = [MODEL_FILE, NAMES_FILE, ATLAS, ATLAS_CONTENTS, *RESULTS, *[BOUTS] * has_names]
    if earlier:
        adopt(out, "discover", own_files)

    catalogue = videos_with_pairs(work)
    recordings = digest([(entry.key, entry.video, entry.bouts) for entry in catalogue.entries], catalogue.declarations)
    key = digest(recordings, recipe.name, asdict(recipe), code_digest(*FIT_CODE))
    saved = saved or (earlier if earlier and earlier.key == key else None)
    with output_folder(out, "discover", own_files) as new, one_thread():
        samples = None
        if not saved:
            samples = sample_windows(work, catalogue, fingerprints_to_fit(catalogue.entries), recipe)
            saved = fit_and_measure(samples, catalogue, recipe, key, work.data)
        write_discovery(new, saved)
        contents = _write_results(work, out, new, catalogue, saved, samples, recordings)
        write_json(new / ATLAS_CONTENTS, contents | {"copied_names": last_copied})
        if named_in != out and names_checksum(out) != names_before:
            raise InputError(out / NAMES_FILE, "was edited while discover was running", "Run discover again.")
        naming.carry_names(named_in, new, saved.model.mirror)
        names = read_names(new, saved.model.classes)
        summary = read_json(new / SUMMARY)
        write_atlas(new / ATLAS, summary, contents, names)
        say_summary(summary)
        if names:
            naming.write_bouts(new, catalogue, names)
    if others := [entry.video.id for entry in catalogue.entries if entry.pose.virtual not in saved.skeletons]:
        warn(f"{len(others)} videos (such as {others[0]}) track other body parts than any that the classes came from")
    say(f"Look at {out / ATLAS}, and name classes in {out / NAMES_FILE}.")
    if export:
        naming.write_data_set(export, work.data, out, catalogue, names)


def _write_results(
    work: WorkDir,
    out: Path,
    new: Path,
    catalogue: Catalogue,
    saved: SavedDiscovery,
    samples: SampleSplit | None,
    recordings: str,
) -> dict[str, Any]:
    """Write the labels and the summary, and return what the atlas shows. `out` may have them already."""
    key = digest(saved.key, saved.model.identity, recordings, code_digest(*RESULTS_CODE))

    def made_from(folder: Path) -> list[str]:
        return [key, *(checksum(folder / name) for name in RESULTS if (folder / name).is_file())]

    stored = read_cached(out / ATLAS_CONTENTS)
    if stored.get("made_from") == made_from(out):
        for name in RESULTS:
            shutil.copyfile(out / name, new / name)
        return stored
    samples = samples or sample_windows(work, catalogue, set(saved.fingerprints), saved.model.recipe)
    label_recordings(work, new, catalogue, saved, samples)
    return atlas_contents(work, catalogue, saved.model, samples) | {"made_from": made_from(new)}
