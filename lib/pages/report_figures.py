"""The report's figures of the data, of training, and of held-out predictions against the labels.

A figure is a dict of panels by name. `colours` lists the behaviours to draw, in order, with the colour of each.
"""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from .figures import (
    BLUE,
    COLUMN_IN,
    INK,
    MAX_VECTOR_DOTS,
    MUTED,
    ORANGE,
    PAGE_WIDTH_IN,
    Colours,
    cells,
    colour_key,
    embed,
    embed_panel,
    label,
    new_figure,
    panel,
    plain_log_ticks,
)
from .page import SKELETON
from .survey import MAP_CELLS, MAP_REACH, NOTHING, Strip, Survey, precision_recall, quantiles

Panels = dict[str, str]
LINE_IN = 0.2
BOX = (0.05, 0.25, 0.5, 0.75, 0.95)
OUTLINE = np.array([[0, 0.5], [0.13, 0.1], [0.13, -0.25], [0, -0.5], [-0.13, -0.25], [-0.13, 0.1]])  # in body lengths
MAP_LEVELS = (0.05, 0.2, 0.4, 0.7, 1.0)  # shares of the commonest position's time
MAX_NUMBERED = 16  # behaviours, past which the confusion matrix has no room for numbers


def _action_label(action: str) -> str:
    return "(none)" if action == NOTHING else label(action, 18)


def _rows(names: list[str], quantity: str) -> Axes:
    """A panel with a row for each name."""
    labels = list(map(_action_label, names))
    lines = max(text.count("\n") for text in labels) + 1
    axes = panel(0.1 + LINE_IN * lines * len(names), xlabel=quantity, ylim=(len(names) - 0.4, -0.6))
    axes.set_yticks(range(len(names)), labels)
    axes.grid(axis="x")
    axes.tick_params(axis="y", length=0)
    return axes


def _boxes(histograms: dict[str, np.ndarray], colours: Colours, quantity: str) -> Axes:
    axes = _rows(list(colours), quantity)
    for row, (action, colour) in enumerate(colours.items()):
        if np.sum(histograms.get(action, 0)):
            low, first, median, third, high = quantiles(histograms[action], BOX)
            axes.plot([low, high], [row, row], color=colour, linewidth=1)
            axes.plot([first, third], [row, row], color=colour, linewidth=8, solid_capstyle="butt")
            axes.plot(median, row, "o", markerfacecolor="white", markeredgecolor=INK, markersize=4.5)
    return axes


def amounts(survey: Survey, colours: Colours) -> Panels:
    """Frames and bout durations of each behaviour."""
    frames = [int(survey.totals["frames"][action]) for action in colours]
    counts = _rows(list(colours), "labelled frames (bouts)")
    bars = counts.barh(range(len(colours)), frames, 0.66, color=list(colours.values()), log=True)
    counts.bar_label(bars, [f"({survey.totals['bouts'][action]:,})" for action in colours], padding=3, color=MUTED)
    counts.set_xlim(10 ** np.floor(np.log10(min(frames) / 2)), max(frames) * 9)
    durations = _boxes(survey.totals["duration_s"], colours, "bout duration (s)")
    durations.set_xscale("log")
    low, high = durations.get_xlim()
    durations.set_xlim(min(low, 0.9), max(high, 11))
    for axes in (counts, durations):
        plain_log_ticks(axes.xaxis)
    return {"frames": embed_panel(counts), "durations": embed_panel(durations)}


def movement(survey: Survey, colours: Colours) -> Panels:
    """Distance and speed during each behaviour."""
    colours = colours | ({NOTHING: MUTED} if NOTHING in survey.totals["speed_cm_s"] else {})
    panels = {}
    for quantity, name in (("distance_cm", "distance apart (cm)"), ("speed_cm_s", "actor's speed (cm/s)")):
        if survey.totals[quantity]:
            axes = _boxes(survey.totals[quantity], colours, name)
            axes.set_xlim(left=0)
            panels[name.partition(" (")[0]] = embed_panel(axes)
    return panels


def positions(survey: Survey, colours: Colours) -> Panels:
    """Where the target is, as the agent sees it."""
    centres = (np.arange(MAP_CELLS) + 0.5) * 2 * MAP_REACH / MAP_CELLS - MAP_REACH
    panels = {}
    for action, colour in (colours | {NOTHING: MUTED}).items():
        if np.sum(counts := survey.totals["position"].get(action, np.zeros(1))):
            axes = panel(1.8, xlabel="left to right (body lengths)", ylabel="back to front")
            shades = LinearSegmentedColormap.from_list("", ["white", colour, INK])(np.linspace(0.15, 0.8, 4))
            bands = axes.contourf(centres, centres, counts / counts.max(), MAP_LEVELS, colors=shades)
            colour_key(
                bands, "time, against the peak", cax=axes.inset_axes((1.04, 0, 0.05, 1)), format=PercentFormatter(1)
            )
            axes.fill(*OUTLINE.T, facecolor="none", edgecolor=INK, linewidth=0.8)
            axes.set(xticks=[-2, 0, 2], yticks=[-2, 0, 2], aspect=1, anchor="W")
            panels[action or "none"] = embed_panel(axes, [action or "(none)"])
    return panels


def missing_points(survey: Survey) -> Panels:
    shares = pd.DataFrame(survey.missing)
    axes = _rows([node + " *" * (node in survey.derived) for node in shares], "points missing")
    rows = np.arange(shares.shape[1])
    axes.barh(rows, shares.mean(), 0.62, color=BLUE, alpha=0.25)
    spread = rows + np.random.default_rng(0).uniform(-0.22, 0.22, (len(shares), 1))
    is_dense = shares.size > MAX_VECTOR_DOTS * 10
    axes.plot(shares.to_numpy().ravel(), spread.ravel(), ".", color=BLUE, markersize=3.5, rasterized=is_dense)
    axes.set_xlim(0, max(axes.get_xlim()[1], 0.05))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.locator_params("x", nbins=4)
    return {"": embed_panel(axes)}


def skeleton_strip(strip: Strip) -> Panels:
    """All poses share one scale, and each is centred on its animals."""
    known = [pose[np.isfinite(pose).all(axis=-1)] for pose in strip.pose]
    width_cm = 1.1 * max((np.ptp(points, axis=0).max() for points in known if len(points)), default=1) or 1
    figure = new_figure(2.2, COLUMN_IN)
    figure.supxlabel(f"each {width_cm:.0f} cm wide", fontsize="medium", color=MUTED)
    for axes, pose, points, seconds in zip(figure.subplots(2, len(known) // 2).flat, strip.pose, known, strip.seconds):
        for animal, colour in zip(pose, (ORANGE, BLUE)):
            _draw_skeleton(axes, dict(zip(strip.nodes, animal)), colour)
        x, y = (points.min(axis=0) + points.max(axis=0) - width_cm) / 2 if len(points) else (0, 0)
        axes.set(xlim=(x, x + width_cm), ylim=(y + width_cm, y), aspect=1, title=f"+{seconds - strip.seconds[0]:.2f} s")
        axes.set_axis_off()
    return {"": embed(figure)}


def _draw_skeleton(axes: Axes, points: dict[str, np.ndarray], colour: str) -> None:
    """One animal, as the player draws it."""

    def known(part: str) -> np.ndarray:
        return np.reshape([points[node] for node in SKELETON[part] if np.isfinite(points[node][0])], (-1, 2)).T

    for part, opacity in (("trunk", 0.25), ("head", 0.55)):
        if known(part).size:
            axes.fill(*known(part), color=colour, alpha=opacity, linewidth=0)
    axes.plot(*known("spine"), color=colour, linewidth=1.2)
    axes.plot(*np.transpose(list(points.values())), "o", color=colour, markersize=2)


def training_curves(curves: list[list[dict]]) -> Panels:
    """A curve a network, each a list of records with step, train and held_out."""
    axes = panel(xlabel="training update", ylabel="loss")
    lines = {}
    for curve in map(pd.DataFrame, curves):
        for column, name, colour in (("train", "training", BLUE), ("held_out", "held out", ORANGE)):
            if column in curve and curve[column].notna().any():
                lines[name] = axes.plot(curve["step"], curve[column], ".-", color=colour, linewidth=1.2)[0]
    axes.set_xlim(left=0)
    axes.grid(axis="y")
    return {"": embed_panel(axes, key=lines)}


def precision_recall_curves(survey: Survey, agreement: pd.DataFrame, colours: Colours) -> Panels:
    """`agreement` has the reported bouts' tp, fp and fn frames, with their action."""
    decoded = agreement.groupby("action")[["tp", "fp", "fn"]].sum()
    panels = {}
    for action, colour in colours.items():
        counts = survey.totals["probability"][action]
        precision, recall, average = precision_recall(counts)
        axes = panel(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
        (curve,) = axes.step(np.append(0, recall), np.append(precision[0], precision), color=colour)
        chance = axes.axhline(counts[1].sum() / counts.sum(), color=MUTED, linestyle=":", linewidth=0.8)
        tp, fp, fn = decoded.loc[action].to_numpy()
        (dot,) = axes.plot(tp / max(tp + fn, 1), tp / max(tp + fp, 1), "o", color=INK, ms=4, clip_on=False)
        axes.set(xticks=[0, 0.5, 1], yticks=[0, 0.5, 1])
        key = {f"all thresholds (AP {average:.2f})": curve, "reported bouts": dot, "chance": chance}
        panels[action] = embed_panel(axes, [action], key)
    return panels


def confusion(survey: Survey, actions: list[str]) -> Panels:
    frames, both = survey.totals["compared"], survey.totals["confusion"]
    columns = [*actions, NOTHING]
    rows = [action for action in columns if frames[action]]
    percent = np.array([[100 * both.get((row, name), 0) / frames[row] for name in columns] for row in rows])
    height_in = max(1.6 + 0.3 * len(columns), 2.6) if len(columns) <= MAX_NUMBERED else 1.6 + 0.15 * len(columns)
    figure = new_figure(height_in, min(height_in + 0.75, PAGE_WIDTH_IN))
    axes = figure.add_subplot(xlabel="predicted", ylabel="labelled")
    colour_key(cells(axes, percent, cmap="Blues", vmin=0, vmax=100), "% of labelled frames")
    axes.set_xticks(range(len(columns)), map(_action_label, columns), rotation=90)
    axes.set_yticks(range(len(rows)), map(_action_label, rows))
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    for row, column in np.argwhere(percent >= 0.5) if len(columns) <= MAX_NUMBERED else ():
        shade = "white" if percent[row, column] > 55 else INK
        axes.text(column, row, f"{percent[row, column]:.0f}", ha="center", va="center", color=shade)
    return {"": embed(figure)}


def time_by_recording(agreement: pd.DataFrame, actions: list[str], groups: Colours) -> Panels:
    """`agreement` has labelled_s and predicted_s for each recording and action, with its group."""
    panels = {}
    for action in actions:
        own = agreement[agreement["action"] == action]
        top = 1.06 * max(own["labelled_s"].max(), own["predicted_s"].max(), 1)
        axes = panel(xlabel="labelled time (s)", ylabel="predicted time (s)")
        axes.set(xlim=(0, top), ylim=(0, top))
        axes.axline((0, 0), slope=1, color=MUTED, linewidth=0.8, linestyle=":")
        key = {}
        for group, rows in own.groupby(own["group"].where(own["group"].isin(groups), "other groups")):
            x, y = rows["labelled_s"], rows["predicted_s"]
            style: dict = {"color": groups.get(str(group), MUTED), "ms": 4, "alpha": 0.8, "markeredgewidth": 0}
            (dots,) = axes.plot(x, y, "o", clip_on=False, rasterized=len(own) > MAX_VECTOR_DOTS, **style)
            ratio = f", {y.sum() / x.sum():.2f} times" if x.sum() else ""
            key[f"{group} (n = {len(rows)}{ratio})"] = dots
        axes.locator_params(nbins=4)
        panels[action] = embed_panel(axes, [action], key)
    return panels
