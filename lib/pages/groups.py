"""The report's measures by group: for each behaviour, its means, figures and tests, from the tables of `export`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from ..data.video import Video
from ..results.rules import PREFIX
from ..results.series import MODEL, NO_SOURCE, RULE, recording_name
from ..results.tables import Options, group_columns
from .figures import INK, MAX_VECTOR_DOTS, MUTED, PALETTE, Colours, embed_panel, label, panel

MAX_DRAWN = 16  # behaviours with figures, and as many rules
MAX_TESTS = 40  # listed for one behaviour
MAX_POINTS = 120  # of a time course
EVERYONE = "all"
MEASURE_NAMES = {
    "percent_time": "% of time",
    "bouts_per_min": "bouts a minute",
    "latency_s": "latency (s)",
    "distance_cm": "distance (cm)",
    "speed_cm_s": "speed (cm/s)",
    "preference_index": "preference index",
}
RULE_MEANINGS = {  # by the start of a rule's name
    "moving": "its centre moves",
    "immobile": "it stays still",
    "close": "the two are close together",
    "nose_to_nose": "their noses are close",
    "nose_to_rear": "its nose is at the other's rear",
    "following": "it moves after the other",
    "near_": "it is near the landmark and faces it",
    "in_": "it is inside the zone",
}
SUBJECT = ["lab_id", "behaviour", "animal"]


@dataclass(frozen=True)
class Groups:
    columns: list[str]  # that make the groups
    of_video: list[str]  # each video's group
    colours: Colours  # of the largest groups, which are the ones shown
    not_shown: list[str]
    ungrouped: list[str]  # the recordings that lack a value in a column which others have

    @staticmethod
    def of(videos: Sequence[Video], options: Options) -> "Groups":
        cells = group_columns(videos, options)
        has_value = cells != ""
        columns = [column for column in cells if has_value[column].any()]
        names = _group_names(cells, columns)
        shown = sorted(name for name, _ in Counter(names).most_common(len(PALETTE)))
        if columns and (blank := ", ".join(f"no {column}" for column in columns)) in shown:
            colours = dict(zip([name for name in shown if name != blank], PALETTE)) | {blank: MUTED}
        else:
            colours = dict(zip(shown, PALETTE))
        ungrouped = [recording_name(video) for video, has in zip(videos, has_value[columns].all(axis=1)) if not has]
        return Groups(columns, names, colours, sorted(set(names) - set(shown)), ungrouped)


def _group_names(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """Such as "control, male" or "control, no sex"."""
    rows = table[columns].to_numpy().tolist()
    return [", ".join(cell or f"no {column}" for cell, column in zip(row, columns)) or EVERYONE for row in rows]


def measures_by_group(tables: dict[str, pd.DataFrame], groups: Groups) -> list[dict[str, Any]]:
    """What the page says of each behaviour of each animal or pair. The rules come last."""
    parts = {}
    for name in ("groups", "animals", "group_bins", "survival"):
        table = tables[name].assign(shown_as=_group_names(tables[name], groups.columns))
        in_order = pd.concat(table[table["shown_as"] == group] for group in groups.colours)
        parts[name] = dict(list(in_order.groupby(SUBJECT)))
    subject = [column for column in SUBJECT if column in tables["comparisons"]]
    tests = dict(list(tables["comparisons"].groupby(subject)))
    notes = tables["summary"].groupby(SUBJECT[:2])["note"].unique()
    names = dict(zip(tables["recordings"]["video_id"].astype(str), tables["recordings"]["recording"]))

    measures: list[dict[str, Any]] = []
    for key, means in parts["groups"].items():
        animals, source = parts["animals"][key], means["source"].iloc[0]
        is_preference = means["preference_index_mean"].notna().any()
        main = "preference_index" if is_preference else "percent_time"
        own_tests = tests.get(key[-len(subject) :], tables["comparisons"][:0])
        is_rule = source == RULE or key[1].startswith(PREFIX)
        measures.append(
            dict(zip(SUBJECT, key))
            | {
                "source": source,
                "is_rule": is_rule,
                "meaning": next((text for name, text in RULE_MEANINGS.items() if key[1].startswith(PREFIX + name)), ""),
                "main": main,
                "rank": (not is_preference, -np.nan_to_num(animals["total_s"].sum())),
                "means": means[["shown_as", "animals", f"{main}_mean", f"{main}_sem"]].to_numpy().tolist(),
                "notes": sorted(filter(None, notes.get(key[:2], []))) if source in (MODEL, NO_SOURCE) else [],
                "lacking": [_unit_name(unit, names) for unit in animals.loc[animals["missing"] > 0, "unit"]],
                "tests": own_tests.loc[own_tests["p"].rank(method="first", na_option="bottom") <= MAX_TESTS],
                "test_count": len(own_tests),
                "smallest_p": own_tests["p_adjusted"].min(),
                "panels": {},
            }
        )
    for is_rule in (False, True):
        known = [one for one in measures if one["is_rule"] == is_rule and one["source"] != NO_SOURCE]
        for one in sorted(known, key=lambda one: one["rank"])[:MAX_DRAWN]:
            key = tuple(one[column] for column in SUBJECT)
            if key in parts["survival"]:
                one["panels"] = _panels(one, {name: part[key] for name, part in parts.items()}, groups.colours)
    return sorted(measures, key=lambda one: one["is_rule"])


def _unit_name(unit: str, recordings: dict[str, str]) -> str:
    """An animal without an id goes by its video's id and its number; readers know the recording's name."""
    video, separator, _ = unit.partition(" mouse")
    return recordings.get(video, unit) if separator else unit


def _panels(measure: dict[str, Any], tables: dict[str, pd.DataFrame], colours: Colours) -> dict[str, str]:
    heading = [measure["behaviour"], f"{measure['animal']} ({measure['source']})"]
    animals, main = tables["animals"], measure["main"]
    panels = {MEASURE_NAMES[main]: _dots(heading, animals, main, colours)}
    if tables["group_bins"]["bin"].max() > 1:
        panels["time course"] = _time_course(heading, tables["group_bins"], main, colours)
    if animals["distance_cm"].notna().any():
        panels["distance"] = _dots(heading, animals, "distance_cm", colours)
    elif main == "percent_time":
        panels["latency"] = _survival(heading, tables["survival"], colours)
    return panels


def _dots(heading: list[str], animals: pd.DataFrame, measure: str, colours: Colours) -> str:
    """A row for each group: a bar for the mean, its standard error, and a dot for each animal."""
    groups = {str(group): own.dropna() for group, own in animals.groupby("shown_as", sort=False)[measure]}
    names = [f"{label(group, 18)}\n(n = {len(values)})" for group, values in groups.items()]
    lines = max(name.count("\n") for name in names) + 1
    axes = panel(max(0.17 * lines * len(names), 1.5), xlabel=MEASURE_NAMES[measure])
    for row, (group, values) in enumerate(groups.items()):
        if values.empty:
            axes.text(0.02, row, "NA", color=MUTED, va="center", transform=axes.get_yaxis_transform())
            continue
        axes.barh(row, values.mean(), 0.6, color=colours[group], alpha=0.3)
        axes.plot(values.mean() + values.sem() * np.array([-1, 1]), [row, row], color=INK, linewidth=1.4, zorder=3)
        spread = row + np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        is_dense = len(animals) > MAX_VECTOR_DOTS
        axes.plot(values, spread, "o", color=colours[group], markersize=3, clip_on=False, rasterized=is_dense)
    axes.set_yticks(range(len(names)), names)
    axes.set(ylim=(len(names) - 0.4, -0.6), xlim=(-1, 1) if measure == "preference_index" else (0, None))
    axes.locator_params("x", nbins=4)
    return embed_panel(axes, heading)


def _time_course(heading: list[str], bins: pd.DataFrame, measure: str, colours: Colours) -> str:
    """Of too many bins, neighbours are averaged, and then have no standard error."""
    axes = panel(xlabel="start of the bin (minutes)", ylabel=MEASURE_NAMES[measure])
    pooled = math.ceil(bins["bin"].max() / MAX_POINTS)
    key = {}
    for group, own in bins.groupby("shown_as", sort=False):
        points = own.groupby((own["bin"] - 1) // pooled)
        minutes, mean = points["bin_start_s"].min() / 60, points[f"{measure}_mean"].mean()
        if mean.isna().all():
            continue
        if pooled == 1:
            error = points[f"{measure}_sem"].first()
            axes.fill_between(minutes, mean - error, mean + error, color=colours[str(group)], alpha=0.2, linewidth=0)
        counts = own["animals"][own["animals"] > 0]
        sizes = " to ".join(map(str, sorted({counts.min(), counts.max()})))
        style = ".-" if len(mean) <= 30 else "-"
        key[f"{group} (n = {sizes})"] = axes.plot(minutes, mean, style, color=colours[str(group)], linewidth=1.2)[0]
    axes.set(ylim=(-1.05, 1.05) if measure == "preference_index" else (0, None))
    axes.locator_params(nbins=4)
    return embed_panel(axes, heading, key)


def _survival(heading: list[str], steps: pd.DataFrame, colours: Colours) -> str:
    """Kaplan-Meier curves. A tick is an animal whose recording ended before any bout."""
    axes = panel(xlabel="latency (s)", ylabel="without a bout", ylim=(0, 1.03), yticks=[0, 0.5, 1])
    key = {}
    for group, own in steps.groupby("shown_as", sort=False):
        time, share, at_risk = (own[name].to_numpy() for name in ("time_s", "share_without_bout", "at_risk"))
        colour = colours[str(group)]
        (line,) = axes.step(np.append(0, time), np.append(1, share), where="post", color=colour, linewidth=1.2)
        is_censored = -np.diff(at_risk, append=0) > own["first_bouts"].to_numpy()
        axes.plot(time[is_censored], share[is_censored], "|", color=colour, clip_on=False)
        key[f"{group} (n = {at_risk[0]})"] = line
    axes.set_xlim(0, max(axes.get_xlim()[1], 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", nbins=4)
    return embed_panel(axes, heading, key)
