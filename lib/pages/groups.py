"""The report's measures by group: for each behaviour, its means, figures and tests, from the tables of `export`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from ..data.video import Video
from ..results.rules import PREFIX
from ..results.series import recording_name
from ..results.tables import Options, group_columns
from .figures import INK, MAX_VECTOR_DOTS, MUTED, PALETTE, Colours, embed_panel, label, panel

MAX_DRAWN = 16  # behaviours with figures, and as many rules
MAX_TESTS = 40  # listed for one behaviour
MAX_POINTS = 120  # of a time course
MIN_LAST_BIN = 0.1  # of the fullest bin's time; a few frames at the end of a video would read 0% or 100%
EVERYONE = "all"
MEASURE_NAMES = {
    "percent_time": "% of time",
    "bouts_per_min": "bouts a minute",
    "latency_s": "latency (s)",
    "distance_cm": "distance (cm)",
    "speed_cm_s": "speed (cm/s)",
    "preference_index": "preference index",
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
        columns = [column for column in cells if (cells[column] != "").any()]
        names = _group_names(cells, columns)
        shown = sorted(name for name, _ in Counter(names).most_common(len(PALETTE)))
        blank = ", ".join(f"no {column}" for column in columns)
        colours = dict(zip([name for name in shown if name != blank], PALETTE))
        if blank in shown:
            colours[blank] = MUTED
        is_ungrouped = (cells[columns] == "").any(axis=1)
        ungrouped = list(map(recording_name, compress(videos, is_ungrouped)))
        return Groups(columns, names, colours, sorted(set(names) - set(shown)), ungrouped)


@dataclass
class Measure:
    """One behaviour of one animal or pair, with its rows of the tables. `shown_as` names their groups."""

    lab: str
    behaviour: str
    animal: str
    means: pd.DataFrame
    animals: pd.DataFrame
    bins: pd.DataFrame
    curves: pd.DataFrame
    tests: pd.DataFrame
    panels: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.source, self.note = self.means.iloc[0][["source", "note"]]
        self.is_rule = self.behaviour.startswith(PREFIX)
        self.main = "preference_index" if self.animals["preference_index"].notna().any() else "percent_time"
        self.listed_tests = self.tests[self.tests["p"].rank(method="first", na_option="bottom") <= MAX_TESTS]

    def lacking(self, recordings: dict[str, str]) -> list[str]:
        """Who is without a value. An animal without an id goes by its video's id, and readers know that by name."""
        units = self.animals.loc[self.animals["missing"] > 0, "unit"]
        return [recordings.get(unit.partition(" mouse")[0], unit) if " mouse" in unit else unit for unit in units]


def _group_names(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """Such as "control, male" or "control, no sex"."""
    rows = table[columns].to_numpy().tolist()
    return [", ".join(cell or f"no {column}" for cell, column in zip(row, columns)) or EVERYONE for row in rows]


def measures_by_group(tables: dict[str, pd.DataFrame], groups: Groups) -> list[Measure]:
    """The rules come last. Preferences are the first to get figures, and then the commonest behaviours."""

    def by_subject(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
        table = table.assign(shown_as=_group_names(table, groups.columns))
        in_order = pd.concat(table[table["shown_as"] == group] for group in groups.colours)
        return dict(list(in_order.groupby(SUBJECT)))

    parts = [by_subject(tables[name]) for name in ("groups", "animals", "group_bins", "survival")]
    subject = [column for column in SUBJECT if column in tables["comparisons"]]  # no lab, where labs are the groups
    tests = dict(list(tables["comparisons"].groupby(subject)))
    measures = []
    for key in parts[0]:
        means, animals, bins, curves = (part.get(key, pd.DataFrame()) for part in parts)
        own_tests = tests.get(key[-len(subject) :], tables["comparisons"][:0])
        lab, behaviour, animal = key
        measures.append(Measure(lab, behaviour, animal, means, animals, bins, curves, own_tests))
    ranked = sorted(measures, key=lambda one: (one.main == "percent_time", -one.animals["total_s"].sum()))
    for is_rule in (False, True):
        for one in [one for one in ranked if one.is_rule == is_rule and len(one.curves)][:MAX_DRAWN]:
            one.panels = _panels(one, groups.colours)
    return sorted(measures, key=lambda one: one.is_rule)


def _panels(measure: Measure, colours: Colours) -> dict[str, str]:
    heading = [measure.behaviour, f"{measure.animal} ({measure.source})"]
    panels = {MEASURE_NAMES[measure.main]: _dots(heading, measure.animals, measure.main, colours)}
    covered_s = measure.bins["covered_s_mean"]
    last_bin = measure.bins.loc[covered_s >= MIN_LAST_BIN * covered_s.max(), "bin"].max()
    if last_bin > 1:
        bins = measure.bins[measure.bins["bin"] <= last_bin]
        panels["time course"] = _time_course(heading, bins, measure.main, colours)
    if measure.animals["distance_cm"].notna().any():
        panels["distance"] = _dots(heading, measure.animals, "distance_cm", colours)
    elif measure.main == "percent_time":
        panels["latency"] = _survival(heading, measure.curves, colours)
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
