"""One recording's bouts along a time axis: labels above, predictions below."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from ..data.spans import as_mask, runs, total
from ..results.findings import animal_names
from ..results.series import Series
from .data_figures import Colours
from .digest import Showing
from .figures import FAINT, INK, MUTED, PAGE_WIDTH_IN, label

MAX_ROWS = 16
MAX_VECTOR_BOUTS = 1000
ROW_IN, AXIS_IN, LETTER_IN = 0.3, 0.5, 0.066


def ethogram(showing: Showing, colours: Colours) -> Figure:
    """Of more than `MAX_ROWS` behaviours and animals, those with the most time."""
    video, lanes = showing.video, [series for series in (showing.labels, showing.predictions) if series]
    time: dict[tuple[str, tuple[int, ...]], int] = {}
    for one in showing.labels + showing.predictions:
        time[one.action, one.actors] = time.get((one.action, one.actors), 0) + total(one.bouts)
    rows = sorted(sorted(time, key=lambda row: -time[row])[:MAX_ROWS])
    has_one_actor = len({actors for _, actors in rows}) == 1
    names = [label(action if has_one_actor else f"{action}, {animal_names(video, actors)}") for action, actors in rows]

    # Placed by hand: a layout engine would take most of the time, and there are many of these.
    height_in, left = ROW_IN * len(rows) + AXIS_IN, (0.3 + LETTER_IN * max(map(len, names))) / PAGE_WIDTH_IN
    figure = Figure(figsize=(PAGE_WIDTH_IN, height_in))
    axes = figure.add_axes((left, AXIS_IN / height_in, 0.985 - left, 1 - AXIS_IN / height_in))
    is_dense = sum(len(one.bouts) for lane in lanes for one in lane) > MAX_VECTOR_BOUTS
    axes.set_rasterization_zorder(1.5 if is_dense else None)
    for number, lane in enumerate(lanes):
        for one in lane:
            if (one.action, one.actors) in rows:
                top = rows.index((one.action, one.actors)) - 0.4 + 0.42 * number
                colour = INK if lane is showing.labels else colours.get(one.action, MUTED)
                _draw_lane(axes, showing, one, (top, top + (0.38 if len(lanes) > 1 else 0.8)), colour)
    axes.set(xlim=np.divide(showing.window, video.fps), ylim=(len(rows) - 0.5, -0.5), xlabel="time (s)")
    axes.set_yticks(range(len(rows)), names)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    return figure


def _draw_lane(axes: Axes, showing: Showing, series: Series, band: tuple[float, float], colour: str) -> None:
    def draw(spans: np.ndarray, **style: object) -> None:
        if len(spans):
            x = spans[:, [0, 1, 1, 0]] / showing.video.fps
            corners = np.stack([x, np.broadcast_to(np.repeat(band, 2), x.shape)], axis=-1)
            patch = PathPatch(Path.make_compound_path_from_polys(corners), snap=False)
            axes.add_artist(patch).update(style)

    draw(series.covered, color="#f3f4f6", linewidth=0)
    draw(runs(~as_mask(series.covered, showing.window[1])), fill=False, hatch="////", edgecolor=FAINT, linewidth=0)
    draw(series.bouts, color=colour, linewidth=0.3)  # the edge keeps a bout of one frame visible
