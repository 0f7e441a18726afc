"""Pictures of searches."""

from numbers import Real
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from sklearn.utils.validation import check_is_fitted

from .._utils.types import Floats, Integers
from ._text import literal

MOST_TICKS = 12
CHARACTERS_PER_INCH = 13  # This holds at the small font size.
SQUARE_AREA = 200  # This is in square points.


def search(
    result: Any, x: str | None = None, y: str | None = None, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a search's mean test scores, and frame the best.

    A grid is a heat map. An automatic search has a square for each candidate, on logarithmic axes.

    Parameters
    ----------
    result : fitted SVMGridSearchCV or GridSearchCV
    x, y : str, default=None
        The parameters along the axes. By default the two with the most values, or C and gamma. A cell
        shows the best score over any others.
    metric : str, default=None
        Which of several metrics. By default the one that `refit` names, or else the first.
    ax : matplotlib Axes, default=None
        Where to draw. By default the current axes.

    Returns
    -------
    matplotlib Axes
    """
    check_is_fitted(result, "cv_results_")
    table = result.cv_results_
    metrics = [name.removeprefix("mean_test_") for name in table if name.startswith("mean_test_")]
    metric = metric or (result.refit if result.refit in metrics else metrics[0])
    names = dict.fromkeys(name for candidate in table["params"] for name in candidate)
    for given, known in ((metric, metrics), (x, list(names)), (y, list(names))):
        if given is not None and given not in known:
            raise ValueError(f"The search has no {given!r}. It has {known}.")
    means = table[f"mean_test_{metric}"]
    if np.isnan(means).all():
        raise ValueError(f"There is nothing to draw: every mean test {metric} is NaN.")

    scales = {name: _scale([candidate.get(name, "-") for candidate in table["params"]]) for name in names}
    spare = [name for name in names if name not in (x, y)]
    if not isinstance(getattr(result, "param_grid", None), str):  # An automatic search has its main parameters first.
        spare.sort(key=lambda name: -len(scales[name][0]))
    x, y = (name or (spare.pop(0) if spare else "") for name in (x, y))
    ax, label = ax or plt.gca(), literal(f"mean test {metric}")
    if isinstance(getattr(result, "param_grid", None), str):
        _scatter(ax, table["params"], x, y, means, label)
    else:
        _heat_map(ax, scales, x, y, means, label)
    return ax


def _scatter(ax: Axes, candidates: list[dict], x: str, y: str, means: Floats, label: str) -> None:
    """With one parameter, the score itself is the other axis."""
    across = np.array([candidate[x] for candidate in candidates])
    up = np.array([candidate[y] for candidate in candidates]) if y else means
    if y:
        order = np.nan_to_num(means, nan=-np.inf).argsort(kind="stable")  # The better squares are drawn on top.
        # The colours go to the better candidates, which a few poor ones would otherwise make look alike.
        least, most = np.quantile(means[np.isfinite(means)], [0.2, 1])
        squares = ax.scatter(across[order], up[order], SQUARE_AREA, means[order], marker="s", vmin=least, vmax=most)
        ax.figure.colorbar(squares, ax=ax, label=label, extend="min")
    else:
        ax.plot(np.sort(across), up[across.argsort()], marker="o")
    best = np.nanargmax(means)
    ax.scatter(across[best], up[best], 1.8 * SQUARE_AREA, marker="s", facecolors="none", edgecolors="red", lw=2)
    ax.set(xscale="log", yscale="log" if y else "linear", xlabel=literal(x), ylabel=literal(y) or label)
    ax.margins(0.1)


def _heat_map(
    ax: Axes, scales: dict[str, tuple[list[str], Integers]], x: str, y: str, means: Floats, label: str
) -> None:
    (columns, column_of), (rows, row_of) = (scales[name] if name else _scale([""] * len(means)) for name in (x, y))
    scores = np.full((len(rows), len(columns)), np.nan)
    np.fmax.at(scores, (row_of, column_of), means)

    image = ax.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set(xlabel=literal(x), ylabel=literal(y))
    for axis, ticks in ((ax.xaxis, columns), (ax.yaxis, rows if y else [])):
        step = 1 + len(ticks) // (MOST_TICKS + 1)
        axis.set_ticks(range(0, len(ticks), step), ticks[::step])
    cell_inches = np.asarray(ax.bbox.size) / ax.figure.dpi / [len(columns), len(rows)]
    width, height = cell_inches * CHARACTERS_PER_INCH
    if max(map(len, columns)) + 1 > width:
        plt.setp(ax.get_xticklabels(), rotation=45, ha="right", rotation_mode="anchor")
    style = ".3f" if 0.1 <= np.nanmax(abs(scores)) <= 1 else ".4g"
    texts = {cell: format(score, style) for cell, score in np.ndenumerate(scores) if np.isfinite(score)}
    if height >= 2 and all(len(text) <= width for text in texts.values()):
        for (row, column), text in texts.items():
            colour = "black" if scores[row, column] > np.mean(image.get_clim()) else "white"
            ax.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")
    best = np.nanargmax(means)  # Of equal scores the first wins, as in best_params_.
    corner = column_of[best] - 0.5, row_of[best] - 0.5
    ax.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="red", linewidth=2, clip_on=False, zorder=3))


def _scale(values: list[Any]) -> tuple[list[str], Integers]:
    """A tick for each distinct value, with the numbers last and ascending, and each value's place among them."""
    keys: list[Any] = [v if isinstance(v, Real) and not isinstance(v, bool) else literal(v) for v in values]
    distinct = sorted(dict.fromkeys(keys), key=lambda key: -np.inf if isinstance(key, str) else key)
    for digits in range(4, 18):  # Use as few digits as tell the numbers apart.
        ticks = [key if isinstance(key, str) else f"{key:.{digits}g}" for key in distinct]
        if len(set(ticks)) == len(ticks):
            break
    return ticks, np.array([distinct.index(key) for key in keys])
