"""Labels and legends."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes

ROOM = 1.3  # A legend gets so many times its height, because a layout may still make the axes smaller.
MOST_HEIGHT = 0.6  # It gets at most this share of the axes.


def literal(text: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def add_legend(ax: Axes, entries: dict[Any, Any], marker_scale: float = 1) -> None:
    """Give the legend a band of its own at the top of the axes, in as few lines as fit."""
    if not entries:
        return
    handles: list[Artist] = list(entries)
    names = [literal(name) for name in entries.values()]
    style: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 0.9, "handletextpad": 0.4}
    for n_columns in range(len(entries), 0, -1):
        legend = ax.legend(handles, names, loc="upper center", ncols=n_columns, markerscale=marker_scale, **style)
        box = legend.get_window_extent()
        if box.width < 0.95 * ax.bbox.width:
            break
    share = min(ROOM * (ax.bbox.y1 - box.y0) / ax.bbox.height, MOST_HEIGHT)
    bottom, top = ax.dataLim.intervaly  # The limits themselves may be shared with axes that have their band already.
    bottom = min(bottom, ax.get_ylim()[0])
    ax.set_ylim(bottom, max(ax.get_ylim()[1], bottom + (top - bottom) / (1 - share)))
