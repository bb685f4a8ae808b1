"""Figures that compare groups: a bar for the mean, its standard error, and a dot for each recording."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..results.series import LABELS
from .data_figures import Colours
from .figures import INK, MUTED, label, panels


def _bar(axes: Axes, x: float, values: pd.Series, colour: str, width: float, hollow: np.ndarray | bool) -> None:
    """`hollow` marks the values that the model gave."""
    if values.empty:
        axes.text(x, 0.02, "NA", color=MUTED, ha="center", transform=axes.get_xaxis_transform())
        return
    axes.bar(x, values.mean(), width, color=colour, alpha=0.12 if np.all(hollow) else 0.3)
    if len(values) > 1:
        axes.vlines(x, values.mean() - values.sem(), values.mean() + values.sem(), INK, linewidth=1.2, zorder=3)
    spread = x + np.random.default_rng(0).uniform(-width / 3, width / 3, len(values))
    faces = np.where(np.broadcast_to(hollow, len(values)), "white", colour).tolist()
    axes.scatter(
        spread, values, 13, faces, edgecolors=colour, linewidths=0.8, clip_on=False, rasterized=len(values) > 100
    )


def _name_groups(axes: Axes, groups: Colours) -> None:
    is_crowded = sum(map(len, groups)) > 22
    axes.set_xticks(
        range(len(groups)), map(label, groups), rotation=40 * is_crowded, ha="right" if is_crowded else "center"
    )
    axes.set_xlim(-0.6, len(groups) - 0.4)
    axes.set_ylim(bottom=0)


def scored_and_predicted(times: pd.DataFrame, actions: list[str], groups: Colours) -> Figure:
    """`times` has labelled_s and predicted_s for each recording and action, with its group."""
    figure, grid = panels(actions)
    for axes, action in zip(grid, actions):
        for x, (group, colour) in enumerate(groups.items()):
            own = times[(times["action"] == action) & (times["group"] == group)]
            _bar(axes, x - 0.19, own["labelled_s"], colour, 0.34, hollow=False)
            _bar(axes, x + 0.19, own["predicted_s"], colour, 0.34, hollow=True)
        _name_groups(axes, groups)
    grid[0].set_ylabel("time (s)")
    return figure


def time_by_group(subjects: dict[tuple[str, str], pd.DataFrame], groups: Colours) -> Figure:
    """For each behaviour and animal, its known rows of the summary table."""
    figure, grid = panels([""] * len(subjects))
    for axes, (names, rows) in zip(grid, subjects.items()):
        for x, (group, colour) in enumerate(groups.items()):
            own = rows[rows["group"] == group]
            _bar(axes, x, own["percent_time"], colour, 0.6, hollow=(own["source"] != LABELS).to_numpy())
        axes.set_title("\n".join(map(label, names)))
        _name_groups(axes, groups)
    grid[0].set_ylabel("% of time")
    return figure
