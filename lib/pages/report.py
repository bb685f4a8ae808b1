"""The report: what is kept of each recording, and from that the values that `templates/report.html` shows."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..config import VERSION, Settings
from ..data.labels import MODEL_LABELLED, NO_SOURCE, file_name
from ..evaluate.metric import f1_interval, score_table
from ..io.files import read_json
from ..predict.model_folder import STORED_STAGES, Model
from ..results.rules import define_rule, describe_rules
from ..results.sources import RecordingJob, Sources
from ..results.statistics import describe_tests
from ..results.tables import Options, RecordingRows, join_tables, recording_rows
from . import report_figures as draw
from .ethograms import Allowance, Ethogram, ethogram
from .figures import Colours, colour, figure_style
from .groups import MAX_DRAWN, MEASURE_NAMES, Groups, measures_by_group
from .page import Clip, Clips, write_page
from .review_queue import most_instructive, predictions_of
from .survey import MIN_OVERLAP, Survey, survey_recording

MAX_ACTIONS = 40  # in figures; the table of scores has them all
MAX_RECORDING_ROWS = 1000
UNCERTAIN_A_RECORDING = 5
KINDS = {  # of bouts, by which the list is filtered
    "behaviours": "labelled and predicted bouts",
    "false": "false bouts",
    "missed": "missed bouts",
    "partly": "partly matched bouts",
    "uncertain": "stretches worth reviewing",
    "rules": "bouts by rule",
}


@dataclass(frozen=True)
class Extract:
    """What the report keeps of one recording: little enough that hundreds fit in one page."""

    rows: RecordingRows
    survey: Survey = field(default_factory=Survey)
    ethogram: Ethogram | None = None
    clips: list[Clip] = field(default_factory=list)


def extract(
    sources: Sources, options: Options, model: Model | None, task: tuple[RecordingJob, Allowance | None]
) -> Extract:
    """A recording with an allowance gets an ethogram and clips."""
    job, allowance = task
    findings, recording = sources.examine(job)
    rows = recording_rows(findings, options)
    if recording is None or findings.entry is None:
        return Extract(rows)
    survey = survey_recording(findings, recording)
    if allowance is None:
        return Extract(rows, survey)
    predictions = {job.video.id: predictions_of(findings, model) if model else []}
    uncertain = most_instructive([findings.entry], predictions, UNCERTAIN_A_RECORDING)
    return Extract(rows, survey, *ethogram(findings, recording, uncertain, allowance))


def write_report(
    path: Path, sources: Sources, options: Options, model: Model | None, extracts: Iterable[Extract]
) -> None:
    survey, clips = Survey(), Clips()
    rows, ethograms = [], {}
    for position, one in enumerate(extracts):
        rows.append(one.rows)
        survey.include(one.survey)
        if one.ethogram:
            ethograms[position] = one.ethogram
            for place, clip in zip(one.ethogram["clips"], one.clips):
                place["number"] = clips.add(clip)
    tables = join_tables(rows, options)
    groups = Groups.of([one.video for one in rows], options)
    recordings = tables["recordings"].assign(group=groups.of_video)
    recordings["has_ethogram"] = recordings.index.isin(ethograms)
    agreement = _held_out_agreement(sources, recordings)
    frames = survey.totals["frames"]
    commonest = sorted(frames, key=lambda action: (-frames[action], action))
    colours = {action: colour(index) for index, action in enumerate(commonest[:MAX_ACTIONS])}
    with figure_style():
        figures = _data_figures(survey, colours) | _model_figures(sources, survey, agreement, colours, groups)
        measures = measures_by_group(tables, groups)
    scores = _scores(model, survey, agreement, set(recordings["lab_id"])) if model else []
    shown = sorted(ethograms.values(), key=_count_sources, reverse=True)
    write_page(
        path,
        "report.html",
        clips,
        study=sources.dataset.root.name,
        version=VERSION,
        totals=_totals(recordings, survey),
        model=model and _describe_model(model, sources, scores),
        scores=scores,
        groups=groups,
        measures=measures,
        measure_names=MEASURE_NAMES,
        define_rule=partial(define_rule, sources.declarations()),
        recording_names=dict(zip(recordings["video_id"].astype(str), recordings["recording"])),
        test_count=int(tables["comparisons"]["p"].count()),
        ethograms=shown,
        choices=_choices(shown),
        figures=figures,
        strip=survey.strip,
        not_drawn=commonest[MAX_ACTIONS:],
        recordings=_problems_first(recordings)[:MAX_RECORDING_ROWS].to_dict("records"),
        methods={
            "rules": describe_rules(sources.declarations(), tables["summary"]["behaviour"].unique()),
            "statistics": describe_tests(tables["comparisons"]),
        },
        settings=model.settings if model else sources.machine,
        limits={"overlap": MIN_OVERLAP, "drawn": MAX_DRAWN, "bin_s": options.bin_s},
    )


def _held_out_agreement(sources: Sources, recordings: pd.DataFrame) -> pd.DataFrame | None:
    """Stage 4's comparison of the reported bouts with the labels: a row for each video and action, with its group."""
    if sources.run is None:
        return None
    agreement = pd.read_parquet(sources.run.folder / "agreement.parquet")
    scored = recordings[recordings["scored_s"] > 0]
    return agreement.assign(group=agreement["video_id"].map(dict(zip(scored["video_id"], scored["group"]))))


def _data_figures(survey: Survey, colours: Colours) -> dict[str, draw.Panels]:
    figures = {"missing": draw.missing_points(survey)}
    if colours:
        figures["amounts"] = draw.amounts(survey, colours)
        figures["movement"] = draw.movement(survey, colours)
        figures["positions"] = draw.positions(survey, colours)
    if survey.strip:
        figures["strip"] = draw.skeleton_strip(survey.strip)
    return {name: panels for name, panels in figures.items() if panels}


def _model_figures(
    sources: Sources, survey: Survey, agreement: pd.DataFrame | None, colours: Colours, groups: Groups
) -> dict[str, draw.Panels]:
    figures = {}
    if curves := [curve for training in sources.trainings for curve in read_json(training.record)["curves"]]:
        figures["curves"] = draw.training_curves(curves)
    if agreement is None:
        return figures
    compared, judged = survey.totals["compared"], set(agreement["action"])
    predicted = [action for action in colours if action in compared and action in judged]
    if tested := {action: colours[action] for action in predicted if compared[action]}:
        figures["precision_recall"] = draw.precision_recall_curves(survey, agreement, tested)
        figures["confusion"] = draw.confusion(survey, predicted)
        figures["times"] = draw.time_by_recording(agreement, list(tested), groups.colours)
    return figures


def _totals(recordings: pd.DataFrame, survey: Survey) -> dict[str, Any]:
    return {
        "recordings": len(recordings),
        "labs": recordings["lab_id"].nunique(),
        "analysed_s": (recordings["window_stop_s"] - recordings["window_start_s"]).sum(),
        "fps": sorted({recordings["fps"].min(), recordings["fps"].max()}),
        "tracked_share": recordings["tracked_share"].mean(),
        "scored": int((recordings["scored_s"] > 0).sum()),
        "scored_s": recordings["scored_s"].sum(),
        "model_labelled": int(recordings["source"].str.contains(MODEL_LABELLED).sum()),
        "unusable": int((recordings["source"] == NO_SOURCE).sum()),
        "warned": int((recordings["warnings"] != "").sum()),
        "bouts": int(sum(survey.totals["bouts"].values())),
        "actions": len(survey.totals["bouts"]),
    }


def _scores(model: Model, survey: Survey, agreement: pd.DataFrame | None, labs: set[str]) -> list[dict[str, Any]]:
    """A row for each behaviour of each lab, the commonest first. Without a held-out bout its scores are unknown."""
    rows = []
    for lab in sorted(labs):
        verdicts = {action: model.verdict(lab, action) for action in model.thresholds.of(lab)}
        for action in sorted(verdicts, key=lambda action: (-(verdicts[action].bouts or 0), action)):
            row = {"lab": lab, "action": action, **vars(verdicts[action])}
            row |= dict.fromkeys(("precision", "recall", "low", "high", "bout_f1"), np.nan)
            matched, bouts = survey.totals["matches"].get((lab, action), (0, 0))
            if agreement is not None and verdicts[action].bouts and bouts:
                own = agreement[(agreement["lab"] == lab) & (agreement["action"] == action)]
                if len(own):
                    row |= score_table(own).iloc[0][["precision", "recall"]].to_dict()
                    row["low"], row["high"] = f1_interval(own)
                    row["bout_f1"] = matched / bouts
            rows.append(row)
    return rows


def _describe_model(model: Model, sources: Sources, scores: list[dict[str, Any]]) -> dict[str, Any]:
    """For the methods. Of a model that comes without its work folder, less is known."""
    defaults = Settings().of(*STORED_STAGES)
    changed = {name: value for name, value in model.settings.of(*STORED_STAGES).items() if value != defaults[name]}
    for lab, name, value in changed.pop("by_lab", ()):
        changed[f"{lab}.{name}"] = value
    if "init" in changed:
        changed["init"] = file_name(changed["init"].rstrip("/\\"))
    record = read_json(sources.run.record) if sources.run else {}
    blocks = read_json(sources.trainings[0].record)["folds"] if sources.trainings else []
    folds = {(video, fold) for video, _, _, fold in blocks}
    known = [row["f1"] for row in scores if row["f1"] is not None]
    trainings = Counter(member.settings for member in model.members)
    distilled = [own for own, kept in trainings.items() if kept == own.students < own.folds * own.repeats]
    return {
        "run": sources.run.folder.name if sources.run else "",
        "members": len(model.members),
        "students": sum(own.students for own in distilled),
        "teachers": sum(own.folds * own.repeats for own in distilled),
        "rates": sorted({member.settings.rate for member in model.members}),
        "with_trees": sorted({action for member in model.members for action in member.tree_shares}),
        "folds": len({fold for _, fold in folds}),
        "has_blocks": len(folds) > len({video for video, _ in folds}),
        "learnt_from": len(model.data.tracks),
        "changed": changed,
        "held_out": len(record.get("held_out", ())),
        "mean_f1": np.mean(known) if known else None,
        "outside": len(record.get("outside", ())),
    }


def _count_sources(one: Ethogram) -> int:
    """Recordings in which labels and predictions can be compared come first."""
    return len({source for row in one["rows"] for source in row["lanes"]})


def _choices(ethograms: Sequence[Ethogram]) -> dict[str, Any]:
    """What the filters offer: the behaviours, and the kinds of bouts with the number of each."""
    counts: Counter[str] = Counter()
    actions = set()
    for row in (row for one in ethograms for row in one["rows"]):
        for source, lane in row["lanes"].items():
            actions.add((source == "rule", row["action"]))
            counts["rules" if source == "rule" else "behaviours"] += len(lane["bouts"])
            counts.update(bout[2] for bout in lane["bouts"] + lane["uncertain"] if len(bout) > 2)
    kinds = {kind: f"{name} ({counts[kind]:,})" for kind, name in KINDS.items() if counts[kind]}
    return {"actions": [action for _, action in sorted(actions)], "kinds": kinds}


def _problems_first(recordings: pd.DataFrame) -> pd.DataFrame:
    rank = np.select([recordings["source"] == NO_SOURCE, recordings["warnings"] != ""], [0, 1], 2)
    return recordings.iloc[np.argsort(rank, kind="stable")]
