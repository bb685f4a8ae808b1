"""The atlas's figures. Classes count from 1."""

import colorsys
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from .figures import colour, label, new_figure

GOLDEN = 0.618034  # steps of this share of the colour wheel keep neighbouring numbers apart
MAX_TICKS = 45


def class_colour(number: int) -> str:
    return to_hex(colorsys.hls_to_rgb(number * GOLDEN % 1, (0.38, 0.5, 0.62)[number % 3], 0.62))


def feature_label(name: str) -> str:
    return " ".join({"a": "A", "b": "B"}.get(word, word) for word in name.split("_"))


def class_map(points: np.ndarray, classes: np.ndarray) -> Figure:
    figure = new_figure(6.2)
    axes = figure.add_subplot(xticks=[], yticks=[], xlabel="UMAP 1", ylabel="UMAP 2")
    axes.scatter(points[:, 0], points[:, 1], 9, list(map(class_colour, classes)), linewidths=0, rasterized=True)
    for number in np.unique(classes):
        own = points[classes == number]
        x, y = own[np.linalg.norm(own[:, None] - own[None, :200], axis=2).sum(axis=1).argmin()]  # a point of its own
        box = {"boxstyle": "round,pad=0.2", "facecolor": "white", "edgecolor": class_colour(number), "alpha": 0.9}
        axes.text(x, y, str(number), ha="center", va="center", weight="bold", bbox=box)
    return figure


def _class_ticks(classes: int) -> np.ndarray:
    return np.arange(1, classes + 1, classes // MAX_TICKS + 1)


def _shares(axes: Axes, counts: np.ndarray, meaning: str) -> None:
    """Each row as shares of its sum, over the classes."""
    rows, classes = counts.shape
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    extent = 0.5, classes + 0.5, rows + 0.5, 0.5
    image = axes.imshow(shares, "Blues", vmin=0, vmax=shares.max() or 1, extent=extent, aspect="auto")
    axes.figure.colorbar(image, label=meaning, format=PercentFormatter(1, 0), fraction=0.04)
    axes.set_xticks(_class_ticks(classes))
    axes.tick_params(labelsize=7.5, length=0)


def class_matrix(counts: np.ndarray, rows: str, columns: str) -> Figure:
    figure = new_figure(5.8, 7.2)
    axes = figure.add_subplot(xlabel=columns, ylabel=rows)
    _shares(axes, counts, "share of the row")
    axes.set_yticks(_class_ticks(len(counts)))
    return figure


def actions_by_class(frames: dict[str, list[int]]) -> Figure:
    figure = new_figure(1.2 + 0.22 * len(frames))
    axes = figure.add_subplot(xlabel="class")
    _shares(axes, np.array(list(frames.values())), "share of the row")
    axes.set_yticks(range(1, len(frames) + 1), map(label, frames))
    return figure


def usage_by_group(groups: dict[str, dict[str, Any]]) -> Figure:
    figure = new_figure(3.4)
    axes = figure.add_subplot(xlabel="class", ylabel="% of time")
    marks: list[Any] = []
    for i, usage in enumerate(groups.values()):
        x = np.arange(len(usage["mean"])) + 1 + 0.6 * ((i + 0.5) / len(groups) - 0.5)
        marks.append(axes.errorbar(x, usage["mean"], usage["sem"], fmt="o", color=colour(i), ms=3.5, linewidth=1))
    axes.set_xticks(_class_ticks(len(x)))
    axes.set_ylim(bottom=0)
    legend = [f"{label(group)} ({usage['recordings']})" for group, usage in groups.items()]
    figure.legend(marks, legend, loc="outside upper center", ncols=min(len(groups), 5))
    return figure
