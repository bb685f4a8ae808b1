"""From a digest of the recordings to the values that `templates/report.html` shows."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..evaluate.metric import score_table
from ..evaluate.trust import MIN_BOUTS, MIN_RECORDINGS, Evidence
from ..results.agreement import MIN_OVERLAP, Agreement, f1_interval
from ..results.findings import recording_name, who
from ..results.series import NO_SOURCE
from ..results.tables import comparable_animals, with_recordings
from . import data_figures, group_figures, model_figures
from .clips import Clips
from .data_figures import Colours
from .digest import Digest, Playable, Showing
from .ethogram import MAX_ROWS, ethogram
from .figures import PALETTE, colour, embed, figure_style
from .page import write_page

MAX_ACTIONS = 40  # in figures; the table of scores has them all
MAX_GROUP_PANELS = 12
MAX_DOUBTFUL, MAX_DOUBTFUL_AN_ACTION = 60, 20
MAX_RECORDING_ROWS = 1000


@dataclass(frozen=True)
class Experiment:
    """What the report says of the run itself."""

    title: str
    run: str
    score: float | None
    counts: pd.DataFrame  # held-out tp, fp and fn frames by video, lab and action
    curves: list[list[dict]]
    evidence: dict[str, dict[str, Evidence]]
    left_out: int  # recordings without labels that were not analysed


def write_report(path: Path, experiment: Experiment, digest: Digest) -> None:
    frames = digest.survey.totals["frames"]
    commonest = sorted(frames, key=lambda action: (-frames[action], action))[:MAX_ACTIONS]
    colours = {action: colour(index) for index, action in enumerate(commonest)}
    summary, clips = with_recordings(digest.summaries, digest.videos), Clips()
    groups = _group_colours(digest)
    with figure_style():
        drawn = _data_figures(digest, colours) | _model_figures(experiment, digest.agreement, colours, groups)
        drawn["groups"] = _group_figure(summary, groups)
        figures = {name: embed(figure) for name, figure in drawn.items() if figure}
        showings = [_showing(showing, colours, clips) for showing in digest.showings]
    write_page(
        path,
        "report.html",
        clips,
        experiment=experiment,
        figures=figures,
        totals=_totals(digest),
        scores=_scores(experiment, digest.agreement),
        strip=digest.strip and _strip_caption(digest),
        doubtful=[(clips.add(row.clip), row) for row in _most_doubtful(digest.doubtful)],
        showings=showings,
        recordings=_recordings(digest),
        limits={
            **{"overlap": MIN_OVERLAP, "bouts": MIN_BOUTS, "recordings": MIN_RECORDINGS},
            **{"actions": MAX_ACTIONS, "rows": MAX_ROWS, "panels": MAX_GROUP_PANELS, "groups": len(PALETTE)},
        },
    )


def _group_colours(digest: Digest) -> Colours:
    """The largest groups, by name."""
    sizes = Counter(video.columns["group"] for video in digest.videos if "group" in video.columns)
    return dict(zip(sorted(group for group, _ in sizes.most_common(len(PALETTE))), PALETTE))


def _data_figures(digest: Digest, colours: Colours) -> dict[str, Any]:
    return {
        "amounts": data_figures.amounts(digest.survey, colours),
        "movement": data_figures.movement(digest.survey, colours),
        "positions": data_figures.positions(digest.survey, colours),
        "missing": data_figures.missing_points(np.array(digest.missing), np.array(digest.derived)),
        "strip": digest.strip and data_figures.skeleton_strip(digest.strip[1], digest.strip[0].fps),
    }


def _model_figures(experiment: Experiment, agreement: Agreement, colours: Colours, groups: Colours) -> dict[str, Any]:
    figures = {"curves": model_figures.training_curves(experiment.curves)}
    predicted = [action for action in colours if action in agreement.histograms]
    if seen := {action: colours[action] for action in predicted if agreement.labelled[action]}:
        rows = pd.DataFrame(agreement.rows)
        times = rows.groupby(["recording", "group", "action"])[["labelled_s", "predicted_s"]].sum().reset_index()
        figures["precision_recall"] = model_figures.precision_recall_curves(agreement, experiment.counts, seen)
        figures["confusion"] = model_figures.confusion(agreement, predicted)
        held_out = {group: groups[group] for group in groups if group in set(times["group"])}
        figures["times"] = model_figures.time_by_recording(times, list(seen), held_out)
        if held_out:
            figures["group_times"] = group_figures.scored_and_predicted(times, list(seen)[:MAX_GROUP_PANELS], held_out)
    return figures


def _group_figure(summary: pd.DataFrame, groups: Colours) -> Figure | None:
    known = summary.assign(animal=comparable_animals(summary))[summary["total_s"].notna()]
    subjects = known[known["group"].isin(groups)].groupby(["behaviour", "animal"])
    largest = sorted(subjects["total_s"].sum().nlargest(MAX_GROUP_PANELS).index)
    return group_figures.time_by_group({key: subjects.get_group(key) for key in largest}, groups) if largest else None


def _totals(digest: Digest) -> dict[str, Any]:
    return {
        "recordings": len(digest.rows),
        "scored": sum(row["scored_s"] > 0 for row in digest.rows),
        "scored_s": sum(row["scored_s"] for row in digest.rows),
        "held_out": sum(row["is_held_out"] for row in digest.rows),
        "unusable": sum(row["source"] == NO_SOURCE for row in digest.rows),
        "warned": sum(bool(row["warnings"]) for row in digest.rows),
        "bouts": int(sum(digest.survey.totals["bouts"].values())),
        "actions": len(digest.survey.totals["bouts"]),
    }


def _scores(experiment: Experiment, agreement: Agreement) -> list[dict[str, Any]]:
    """A row for each lab and behaviour. One without a held-out bout has no score, rather than a score of 0."""
    frames = score_table(experiment.counts).set_index(["lab", "action"]).to_dict("index")
    by_recording = experiment.counts.groupby(["lab", "action"])
    bouts: Counter[tuple[str, str, str]] = Counter()
    for row in agreement.rows:
        bouts.update({(row["lab"], row["action"], kind): row[kind] for kind in ("labelled", "predicted", "matched")})
    rows = []
    for lab, actions in sorted(experiment.evidence.items()):
        for action, evidence in sorted(actions.items(), key=lambda item: (-item[1].bouts, item[0])):
            row = dict.fromkeys(("f1", "precision", "recall", "low", "high", "bout_f1"), np.nan)
            if evidence.held_out_bouts:
                row |= frames[lab, action]
                row["low"], row["high"] = f1_interval(by_recording.get_group((lab, action)))
            if bouts[lab, action, "labelled"]:
                either = bouts[lab, action, "labelled"] + bouts[lab, action, "predicted"]
                row["bout_f1"] = 2 * bouts[lab, action, "matched"] / either
            rows.append({"lab": lab, "action": action, "evidence": evidence, **row})
    return rows


def _strip_caption(digest: Digest) -> dict[str, Any]:
    assert digest.strip
    video, strip = digest.strip
    return {
        "action": strip.series.action,
        "who": who(video, strip.series),
        "recording": recording_name(video),
        "start_s": strip.frames[0] / video.fps,
    }


def _most_doubtful(candidates: list[Playable]) -> list[Playable]:
    """Scored stretches only if there are no others; and not all of one behaviour."""
    listed: Counter[str] = Counter()
    chosen = []
    for row in sorted([row for row in candidates if not row.is_scored] or candidates, key=lambda row: -row.doubt):
        listed[row.action] += 1
        if listed[row.action] <= MAX_DOUBTFUL_AN_ACTION:
            chosen.append(row)
    return chosen[:MAX_DOUBTFUL]


def _showing(showing: Showing, colours: Colours, clips: Clips) -> dict[str, Any]:
    sources = dict.fromkeys(series.source for series in showing.labels + showing.predictions)
    return {
        "name": recording_name(showing.video),
        "sources": " and ".join(sources),
        "ethogram": embed(ethogram(showing, colours)),
        "bouts": [(clips.add(row.clip), row) for row in showing.bouts],
    }


def _recordings(digest: Digest) -> list[dict[str, Any]]:
    """Those without results or with warnings first."""
    rows = [
        row | {"name": recording_name(video), "lab": video.lab, "group": video.columns.get("group", "")}
        for video, row in zip(digest.videos, digest.rows)
    ]
    return sorted(rows, key=lambda row: (row["source"] != NO_SOURCE, not row["warnings"]))[:MAX_RECORDING_ROWS]
