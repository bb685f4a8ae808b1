"""Figures of training, and of held-out predictions against the labels."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ..results.agreement import Agreement, precision_recall
from ..results.survey import NOTHING
from .data_figures import Colours, action_label
from .figures import BLUE, INK, MUTED, ORANGE, even_columns, label, name_axes, new_figure, panels

MAX_NUMBERED = 16  # behaviours, past which the confusion matrix has no room for numbers


def training_curves(curves: list[list[dict]]) -> Figure:
    """A curve a network, each a list of records with step, train and held_out."""
    figure = new_figure(2.8, 6.5)
    axes = figure.add_subplot(xlabel="training step", ylabel="loss")
    lines = {}
    for curve in map(pd.DataFrame, curves):
        for column, name, colour in (("train", "training", BLUE), ("held_out", "held out", ORANGE)):
            if column in curve and curve[column].notna().any():
                lines[name] = axes.plot(curve["step"], curve[column], ".-", color=colour, linewidth=1.2)[0]
    axes.legend(lines.values(), lines.keys())
    axes.set_xlim(left=0)
    axes.grid(axis="y")
    return figure


def precision_recall_curves(agreement: Agreement, counts: pd.DataFrame, colours: Colours) -> Figure:
    """`counts` has the decoded bouts' tp, fp and fn frames, with their action."""
    figure, grid = panels(list(colours), even_columns(len(colours)), height_in=2.1)
    decoded = counts.groupby("action")[["tp", "fp", "fn"]].sum()
    for axes, (action, colour) in zip(grid, colours.items()):
        histogram = agreement.histograms[action]
        precision, recall, average = precision_recall(histogram)
        axes.step(np.append(0, recall), np.append(precision[0], precision), color=colour)
        axes.axhline(histogram[1].sum() / histogram.sum(), color=MUTED, linestyle=":", linewidth=0.8)
        tp, fp, fn = decoded.loc[action].to_numpy()
        axes.plot(tp / (tp + fn), tp / max(tp + fp, 1), "o", color=INK, markersize=4, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, 1.02), aspect=1, xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        axes.set_title(f"{label(action)}\nAP {average:.2f}")
    name_axes(figure, "recall", "precision")
    return figure


def confusion(agreement: Agreement, actions: list[str]) -> Figure:
    columns = [*actions, NOTHING]
    rows = [action for action in columns if agreement.labelled[action]]
    shares = np.array([[agreement.confusion[row, name] / agreement.labelled[row] for name in columns] for row in rows])
    side_in = min(1.8 + 0.42 * len(columns), 9.5)
    figure = new_figure(side_in, side_in + 0.5)
    axes = figure.add_subplot(xlabel="predicted", ylabel="labelled")
    image = axes.imshow(100 * shares, "Blues", vmin=0, vmax=100, interpolation="none")
    axes.set_xticks(range(len(columns)), map(action_label, columns), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), map(action_label, rows))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    if len(actions) > MAX_NUMBERED:
        figure.colorbar(image, shrink=0.4, label="% of labelled frames")
        return figure
    for row, column in np.argwhere(shares >= 0.005):
        share = shares[row, column]
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", color="white" if share > 0.55 else INK)
    return figure


def time_by_recording(times: pd.DataFrame, actions: list[str], groups: Colours) -> Figure:
    """`times` has labelled_s and predicted_s for each recording and action, with its group."""
    figure, grid = panels(actions, even_columns(len(actions)), height_in=2.1)
    for axes, action in zip(grid, actions):
        own = times[times["action"] == action]
        x, y = own["labelled_s"].to_numpy(), own["predicted_s"].to_numpy()
        top = 1.06 * max(x.max(), y.max(), 1)
        axes.plot([0, top], [0, top], color=MUTED, linewidth=0.8, linestyle=":")
        shades = [groups.get(group, MUTED if groups else BLUE) for group in own["group"]]
        axes.scatter(x, y, 18, shades, alpha=0.8, linewidths=0, clip_on=False, rasterized=len(own) > 100)
        axes.set(xlim=(0, top), ylim=(0, top), aspect=1)
        axes.locator_params(nbins=4)
        if len(own) > 2 and x.std() and y.std():
            axes.set_title(f"{label(action)}\nr = {np.corrcoef(x, y)[0, 1]:.2f}, n = {len(own)}")
    name_axes(figure, "scored time (s)", "predicted time (s)")
    if groups:
        dots = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in groups.values()]
        figure.legend(dots, map(label, groups), loc="outside upper center", ncols=5)
    return figure
