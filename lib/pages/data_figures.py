"""Figures of the labelled data. `colours` lists the behaviours to draw, in order, with the colour of each."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ..data.recording import NODES
from ..results.survey import MAP_REACH, NOTHING, Strip, Survey, quantiles
from .clips import SKELETON
from .figures import BLUE, INK, MUTED, ORANGE, even_columns, label, name_axes, new_figure, panels, plain_log_ticks

Colours = dict[str, str]
ROW_IN = 0.24
BOX = (0.05, 0.25, 0.5, 0.75, 0.95)
OUTLINE = np.array([[0, 0.5], [0.13, 0.1], [0.13, -0.25], [0, -0.5], [-0.13, -0.25], [-0.13, 0.1]])  # in body lengths


def action_label(action: str) -> str:
    return "(none)" if action == NOTHING else label(action)


def _two_panels(colours: Colours) -> tuple[Figure, Axes, Axes]:
    """Side by side, with a row for each behaviour."""
    figure = new_figure(0.8 + ROW_IN * len(colours))
    left, right = figure.subplots(1, 2, sharey=True)
    left.set_yticks(range(len(colours)), [action_label(action) for action in colours])
    left.set_ylim(len(colours) - 0.4, -0.6)
    for axes in (left, right):
        axes.grid(axis="x")
        axes.tick_params(axis="y", length=0)
    return figure, left, right


def _boxes(axes: Axes, histograms: dict[str, np.ndarray], colours: Colours, title: str) -> None:
    for row, (action, colour) in enumerate(colours.items()):
        if np.sum(histograms.get(action, 0)):
            low, first, median, third, high = quantiles(histograms[action], BOX)
            axes.plot([low, high], [row, row], color=colour, linewidth=1)
            axes.plot([first, third], [row, row], color=colour, linewidth=8, solid_capstyle="butt")
            axes.plot(median, row, "o", markerfacecolor="white", markeredgecolor=INK, markersize=4.5)
    axes.set_xlabel(title)


def amounts(survey: Survey, colours: Colours) -> Figure:
    """Frames and bout durations of each behaviour."""
    figure, left, right = _two_panels(colours)
    frames = [int(survey.totals["frames"][action]) for action in colours]
    bars = left.barh(range(len(colours)), frames, 0.66, color=list(colours.values()), log=True)
    left.bar_label(bars, [f"{survey.totals['bouts'][action]:,} bouts" for action in colours], padding=4, color=MUTED)
    left.set(xlabel="labelled frames", xlim=(10 ** np.floor(np.log10(min(frames) / 2)), max(frames) * 6))
    _boxes(right, survey.totals["duration_s"], colours, "bout duration (s)")
    right.set_xscale("log")
    low, high = right.get_xlim()
    right.set_xlim(min(low, 0.9), max(high, 11))
    for axes in (left, right):
        plain_log_ticks(axes.xaxis)
    return figure


def movement(survey: Survey, colours: Colours) -> Figure:
    """Distance and speed during each behaviour."""
    colours = colours | ({NOTHING: MUTED} if NOTHING in survey.totals["speed_cm_s"] else {})
    figure, left, right = _two_panels(colours)
    _boxes(left, survey.totals["distance_cm"], colours, "distance between the animals (cm)")
    _boxes(right, survey.totals["speed_cm_s"], colours, "speed of the acting animal (cm/s)")
    for axes in (left, right):
        axes.set_xlim(left=0)
    return figure


def positions(survey: Survey, colours: Colours) -> Figure | None:
    """Where the target is, as the agent sees it."""
    maps, colours = survey.totals["position"], colours | {NOTHING: MUTED}
    actions = [action for action in colours if np.sum(maps.get(action, 0))]
    if not actions:
        return None
    figure, grid = panels([action_label(action) for action in actions], even_columns(len(actions)), height_in=2.0)
    for axes, action in zip(grid, actions):
        shades = LinearSegmentedColormap.from_list("", ["#f8f9fb", colours[action], INK])
        extent = (-MAP_REACH, MAP_REACH, -MAP_REACH, MAP_REACH)
        axes.imshow(maps[action], shades, PowerNorm(0.7, vmin=0), origin="lower", extent=extent, interpolation="none")
        axes.fill(*OUTLINE.T, facecolor="none", edgecolor=INK, linewidth=0.8)
        axes.set(xticks=[-2, 0, 2], yticks=[-2, 0, 2])
    name_axes(figure, "left to right (body lengths)", "back to front")
    return figure


def missing_points(missing: np.ndarray, derived: np.ndarray) -> Figure:
    """Both are [recordings, nodes]."""
    nodes = np.flatnonzero(np.isfinite(missing).any(axis=0))
    figure = new_figure(2.5)
    axes = figure.add_subplot(ylabel="points missing")
    shares = missing[:, nodes]
    axes.bar(range(len(nodes)), np.nanmean(shares, axis=0), 0.62, color=BLUE, alpha=0.25)
    x = np.arange(len(nodes)) + np.random.default_rng(0).uniform(-0.22, 0.22, (len(shares), 1))
    axes.plot(x.ravel(), shares.ravel(), ".", color=BLUE, markersize=3.5, rasterized=shares.size > 1000)
    axes.set_xticks(range(len(nodes)), [NODES[node] + " *" * bool(derived[:, node].any()) for node in nodes])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="y")
    return figure


def draw_skeleton(axes: Axes, nodes: np.ndarray, colour: str) -> None:
    """One animal, [nodes, 2], as the player draws it."""

    def known(chain: list[str]) -> np.ndarray:
        points = nodes[[NODES.index(node) for node in chain]]
        return points[np.isfinite(points[:, 0])].T

    for part, opacity in ((SKELETON["trunk"], 0.25), (SKELETON["head"], 0.55)):
        if known(part).size:
            axes.fill(*known(part), color=colour, alpha=opacity, linewidth=0)
    axes.plot(*known(SKELETON["spine"]), color=colour, linewidth=1.2)
    axes.plot(*nodes.T, "o", color=colour, markersize=2)


def skeleton_strip(strip: Strip, fps: float) -> Figure:
    """All panels share one scale, and each is centred on its animals."""
    titles = [f"{(frame - strip.frames[0]) / fps:.2f} s" for frame in strip.frames]
    figure, grid = panels(titles, columns=len(titles), height_in=1.25)
    width_cm = max(square_view(pose, 1)[1] for pose in strip.pose)
    for axes, pose in zip(grid, strip.pose):
        for nodes, colour in zip(pose, (ORANGE, BLUE)):
            draw_skeleton(axes, nodes, colour)
        (x, y), _ = square_view(pose, width_cm)
        axes.set(xlim=(x, x + width_cm), ylim=(y + width_cm, y), aspect=1, xticks=[], yticks=[], facecolor="#f8f9fb")
        axes.spines[:].set_visible(False)
    grid[0].set_xlabel(f"{width_cm:.0f} cm wide", color=MUTED)
    return figure


def square_view(pose: np.ndarray, min_width_cm: float) -> tuple[np.ndarray, float]:
    """The corner [2] and width of a square around all known points of `pose` [..., 2], with some room to spare."""
    known = pose[np.isfinite(pose).all(axis=-1)]
    low, high = (known.min(axis=0), known.max(axis=0)) if len(known) else np.zeros((2, 2))
    width = max(1.1 * float((high - low).max()), min_width_cm)
    return (low + high - width) / 2, width
