"""The look of our figures, and their way into a page: as SVG, so that they can be saved and edited for a paper."""

import base64
import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import Collection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

COLUMN_IN, PAGE_WIDTH_IN = 3.35, 7.0  # one column of a journal and two: a figure is drawn at the size of its use
INK, MUTED, FAINT = "#1c2430", "#667085", "#e4e7ec"
ORANGE, BLUE = "#d55e00", "#0072b2"
PALETTE = (BLUE, ORANGE, "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6f4c9b", "#8c6d31", "#44aa99", "#882255")
LABEL_WIDTH, TITLE_WIDTH, MAX_LABEL = 24, 38, 90  # characters in a line, and in all
MAX_VECTOR_DOTS = 300  # in a panel; more are drawn as a picture
POINTS_AN_INCH, PAD_POINTS = 72, 4.0
MEASURER = RendererAgg(1, 1, POINTS_AN_INCH)  # of text; one for all panels, since it remembers sizes
STYLE: Any = {
    "text.parse_math": False,  # names come from users' files, and may hold dollar signs
    "svg.fonttype": "none",  # text stays text, and the browser finds a font for any script
    "svg.hashsalt": "egogat",  # the same figure gives the same bytes
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "legend.frameon": False,
    "grid.color": FAINT,
    "savefig.dpi": 150,  # of the parts that are rasterized
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
}

Colours = dict[str, str]  # by name


@contextmanager
def figure_style() -> Iterator[None]:
    """Draw and embed figures inside this block, which also serves as a decorator."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def new_figure(height_in: float, width_in: float = PAGE_WIDTH_IN) -> Figure:
    return Figure(figsize=(width_in, height_in), layout="constrained")


def panel(height_in: float = 1.5, **labels: Any) -> Axes:
    """Axes of this height, for `embed_panel`."""
    return Figure(figsize=(COLUMN_IN, height_in), dpi=POINTS_AN_INCH).add_axes((0, 0, 1, 1), **labels)


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def label(name: str, width: int = LABEL_WIDTH) -> str:
    """A name in short lines, without the characters that XML forbids. A very long one loses its middle, not its end."""
    name = re.sub("[\x00-\x1f\ufffe\uffff]", " ", name)
    if len(name) > MAX_LABEL:
        name = f"{name[: MAX_LABEL // 2]}…{name[-MAX_LABEL // 2 + 1 :]}"
    return textwrap.fill(name, width)


def cells(axes: Axes, values: np.ndarray, first: int = 0, **style: Any) -> QuadMesh:
    """[rows, columns] as vector squares, the first row on top. Rows and columns count from `first`."""
    rows, columns = values.shape
    axes.set_ylim(first + rows - 0.5, first - 0.5)
    return axes.pcolormesh(np.arange(columns + 1) + first - 0.5, np.arange(rows + 1) + first - 0.5, values, **style)


def colour_key(mesh: Collection, meaning: str, **style: Any) -> None:
    """A vector colour bar beside `cells` or filled contours."""
    bar = mesh.figure.colorbar(mesh, label=meaning, fraction=0.05, **style)
    assert bar.solids
    bar.solids.set(rasterized=False, edgecolor="face")


def plain_log_ticks(axis: Axis) -> None:
    """0.1, 1, 10 on a logarithmic axis, whose usual powers of ten are formulas."""
    axis.set_major_locator(LogLocator(numticks=4))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def embed(figure: Figure) -> str:
    """The figure as a data URL, for the macro `figure` of `parts.html`. Rasterize artists with thousands of points."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode("ascii")


def embed_panel(axes: Axes, titles: Sequence[str] = (), key: dict[str, Any] | None = None) -> str:
    """A `panel` as a figure one column wide, with lines of titles above it and the names of its marks below.

    It is laid out by measuring once. A layout engine takes twice as long, and a report has a hundred panels.
    """
    figure: Any = axes.figure
    width, height = figure.bbox.size
    above = below = PAD_POINTS
    if titles:
        heading = figure.suptitle("\n".join(label(name, TITLE_WIDTH) for name in titles), y=0.99, fontsize="medium")
        above += heading.get_window_extent(MEASURER).height + PAD_POINTS
    if key:
        names = [label(name, TITLE_WIDTH) for name in key]
        legend = figure.legend(key.values(), names, loc="lower left", handlelength=1.2, labelspacing=0.2, borderpad=0)
        below += legend.get_window_extent(MEASURER).height + PAD_POINTS
    with_labels = axes.get_tightbbox(MEASURER, bbox_extra_artists=axes.child_axes, for_layout_only=True)
    assert with_labels
    left = PAD_POINTS - min(with_labels.x0, 0)
    right = PAD_POINTS + max(with_labels.x1 - width, 2 * PAD_POINTS)
    below -= with_labels.y0
    whole_height = below + with_labels.y1 + above
    figure.set_figheight(whole_height / POINTS_AN_INCH)
    axes.set_position((left / width, below / whole_height, 1 - (left + right) / width, height / whole_height))
    return embed(figure)
