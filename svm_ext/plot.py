"""Pictures of margins, tubes and searches. They need matplotlib, which the extra ``plot`` installs."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from ._diagnose import diagnose
from ._estimators.linear import BaseLinearSVM
from ._estimators.pipelines import final_svm
from ._utils.arrays import dense
from ._utils.types import Data, Floats, Integers

try:
    import matplotlib.pyplot as plt
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.patches import Rectangle
except ImportError as error:
    raise ImportError("svm_ext.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["margin", "search", "tube"]

GRID_POINTS = 300  # The decision function is evaluated at so many points along each axis.
PADDING = 0.08  # This share of the data's range is added on each side.
MOST_NAMED_CLASSES = 10  # No more colours than this are easily told apart, or named in a legend.
ON_MARGIN = 1e-3  # A linear model has no list of support vectors. Rows this near its margin count as on it.
MOST_TICKS = 12
DOT_AREA = 22  # This is in square points.
UNCROWDED_ROWS = 250  # More rows than this share the ink of so many.
CHARACTERS_PER_INCH = 13  # This holds at the small font size.


def margin(model: Any, X: Data, y: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's or a one-class model's regions in two features, and ring its support vectors.

    With two classes the boundary is solid and the margins are dashed.

    Parameters
    ----------
    model : fitted classifier or OneClassSVM, or a Pipeline that ends in one
    X : array-like of shape (n_samples, 2)
        The training data.
    y : array-like of shape (n_samples,), default=None
        Their labels. Without them the points have the colour of their prediction.
    ax : matplotlib Axes, default=None
        Where to draw. By default the current axes.

    Returns
    -------
    matplotlib Axes
    """
    svm = final_svm(model)
    if is_regressor(svm):
        raise TypeError("margin() is for classifiers and OneClassSVM. Draw a regression with tube().")
    points = _points(model, X, 2)
    classes = model.classes_ if is_classifier(svm) else np.array([-1, 1])
    names = classes if is_classifier(svm) else ["outlier", "inlier"]
    labels = np.ravel(y) if y is not None and is_classifier(svm) else model.predict(X)
    if len(labels) != len(points) or not np.isin(labels, classes).all():
        raise ValueError("y must have one of the model's classes for each row of X.")
    named = len(classes) <= MOST_NAMED_CLASSES
    colours = plt.get_cmap("tab10" if named else "turbo")(np.linspace(0, 1, max(len(classes), MOST_NAMED_CLASSES)))

    across, up = np.meshgrid(*map(_span, points.T))
    grid, ax = _like(X, np.column_stack([across.ravel(), up.ravel()])), ax or plt.gca()
    if len(classes) == 2:
        values = model.decision_function(grid).reshape(across.shape)
        reach = 1 + abs(values).max()
        ax.contourf(across, up, values, [-reach, 0, reach], colors=colours[:2], alpha=0.12, zorder=0)
        levels, styles = ([-1, 0, 1], ["--", "-", "--"]) if is_classifier(svm) else ([0], ["-"])
        ax.contour(across, up, values, levels, colors="black", linestyles=styles, linewidths=1)
    else:
        winners = classes.searchsorted(model.predict(grid)).reshape(across.shape)
        for k in np.unique(winners):
            region = 1.0 * (winners == k)
            ax.contourf(across, up, region, [0.5, 1.5], colors=[colours[k]], alpha=0.15, zorder=0)
            ax.contour(across, up, region, [0.5], colors="grey", linewidths=0.5)

    area = _dot_area(len(points))
    members = (points[labels == label] for label in classes)
    dots = [ax.scatter(own[:, 0], own[:, 1], area, color=colours[k], lw=0) for k, own in enumerate(members)]
    if isinstance(svm, BaseLinearSVM):
        signs = np.where(labels[:, None] == (classes if len(classes) > 2 else classes[1]), 1, -1)
        support = (signs * model.decision_function(X).reshape(signs.shape) < 1 + ON_MARGIN).any(axis=1)
    else:
        support = svm.support_
    rings = _ring(ax, points[support], area)
    if named:
        _legend(ax, [*dots, rings], [*names, "support vector"], area)
    if hasattr(X, "columns"):
        ax.set(xlabel=_literal(X.columns[0]), ylabel=_literal(X.columns[1]))
    return ax


def tube(model: Any, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a regression on one feature with its epsilon-tube, and ring its support vectors.

    Parameters
    ----------
    model : fitted regressor, or a Pipeline that ends in one
    X : array-like of shape (n_samples, 1)
    y : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), default=None
        What the model was fitted on. NuSVR's epsilon is recomputed from them.
    ax : matplotlib Axes, default=None
        Where to draw. By default the current axes.

    Returns
    -------
    matplotlib Axes
    """
    if not is_regressor(final_svm(model)):
        raise TypeError("tube() is for regressors. Draw a classifier with margin().")
    x, target = _points(model, X, 1)[:, 0], np.ravel(y)
    found = diagnose(model, X, y, sample_weight)
    epsilon, support = found.epsilon, found.rows[0][found.place[0] != "outside"]
    across, area, ax = _span(x), _dot_area(len(x)), ax or plt.gca()
    curve = model.predict(_like(X, across[:, None]))
    band = ax.fill_between(across, curve - epsilon, curve + epsilon, color="tab:blue", alpha=0.18, lw=0)
    (line,) = ax.plot(across, curve, color="black", linewidth=1)
    ax.scatter(x, target, area, color="tab:blue", lw=0)
    rings = _ring(ax, np.column_stack([x, target])[support], area)
    _legend(ax, [line, band, rings], ["prediction", f"tube, epsilon = {epsilon:.4g}", "support vector"], area)
    ax.set_xlim(across[0], across[-1])
    if name := getattr(y, "name", None):
        ax.set_ylabel(_literal(name))
    if hasattr(X, "columns"):
        ax.set_xlabel(_literal(X.columns[0]))
    return ax


def search(
    result: Any, x: str | None = None, y: str | None = None, *, metric: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a search's mean test scores as a heat map, and frame the best.

    Parameters
    ----------
    result : fitted SVMGridSearchCV or GridSearchCV
    x, y : str, default=None
        The parameters along the axes. By default the two with the most values. A cell shows the
        best score over any others.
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
    spare = sorted((name for name in names if name not in (x, y)), key=lambda name: -len(scales[name][0]))
    x, y = (name or (spare.pop(0) if spare else "") for name in (x, y))
    (columns, column_of), (rows, row_of) = (scales[name] if name else _scale([""] * len(means)) for name in (x, y))
    scores = np.full((len(rows), len(columns)), np.nan)
    np.fmax.at(scores, (row_of, column_of), means)

    ax = ax or plt.gca()
    image = ax.imshow(scores, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=_literal(f"mean test {metric}"))
    ax.set(xlabel=_literal(x), ylabel=_literal(y))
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
    return ax


def _scale(values: list[Any]) -> tuple[list[str], Integers]:
    """A tick for each distinct value, with the numbers last and ascending, and each value's place among them."""
    keys: list[Any] = [v if isinstance(v, Real) and not isinstance(v, bool) else _literal(v) for v in values]
    distinct = sorted(dict.fromkeys(keys), key=lambda key: -np.inf if isinstance(key, str) else key)
    for digits in range(4, 18):  # Use as few digits as tell the numbers apart.
        ticks = [key if isinstance(key, str) else f"{key:.{digits}g}" for key in distinct]
        if len(set(ticks)) == len(ticks):
            break
    return ticks, np.array([distinct.index(key) for key in keys])


def _points(model: Any, X: Data, n_features: int) -> Floats:
    svm = final_svm(model)
    check_is_fitted(svm)
    if np.shape(X)[1:] != (n_features,) and getattr(svm, "kernel", None) != "precomputed":
        raise ValueError(f"This picture needs X of shape (n_samples, {n_features}), got {np.shape(X)}.")
    if isinstance(svm, BaseLinearSVM):
        return dense(X)
    fitted = svm._fitted_model()
    if fitted.kernel.kind == "precomputed":
        raise ValueError("A precomputed kernel cannot be evaluated between the training points, so it cannot be drawn.")
    if not fitted.was_trained_here:
        raise ValueError("A model from a LIBSVM file cannot be drawn: the file does not say which rows support it.")
    if np.shape(X)[0] != fitted.shape_fit[0]:
        raise ValueError(f"X must be the training data, which had {fitted.shape_fit[0]} rows, got {np.shape(X)[0]}.")
    return dense(X)


def _span(values: Floats) -> Floats:
    padding = PADDING * (np.ptp(values) or 1)
    return np.linspace(values.min() - padding, values.max() + padding, GRID_POINTS)


def _like(X: Data, values: Floats) -> Data:
    """New rows in a table like X, if it is one."""
    return type(X)(dict(zip(X.columns, values.T, strict=True))) if hasattr(X, "columns") else values


def _dot_area(n_rows: int) -> float:
    return max(1.0, DOT_AREA * min(1, UNCROWDED_ROWS / n_rows))


def _ring(ax: Axes, points: Floats, area: float) -> Artist:
    style: dict[str, Any] = {"facecolors": "none", "edgecolors": "black", "lw": 0.7 * np.sqrt(area / DOT_AREA)}
    return ax.scatter(points[:, 0], points[:, 1], 3.2 * area, label="support vector", **style)


def _legend(ax: Axes, handles: list[Artist], names: list[Any], area: float) -> None:
    legend = ax.legend(handles, ["name"] * len(names), fontsize="small", markerscale=np.sqrt(DOT_AREA / area))
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(_literal(name))  # Before 3.10, `legend` itself would drop a name like "_other".


def _literal(text: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
