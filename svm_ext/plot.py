"""Pictures of margins, tubes and searches. They need matplotlib, which the extra ``plot`` installs."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from ._diagnose import diagnose
from ._pipelines import final_svm
from ._storage import dense
from ._types import Data, Floats

try:
    import matplotlib.pyplot as plt
    from matplotlib.axes import Axes
except ImportError as error:
    raise ImportError("svm_ext.plot needs matplotlib: pip install matplotlib") from error

__all__ = ["margin", "search", "tube"]

GRID_POINTS = 300  # along each axis
PADDING = 0.08  # of the data's range, on each side
MOST_LEGEND_ENTRIES = 10
MOST_LABELLED_CELLS = 150


def margin(model: Any, X: Data, y: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's or a one-class model's regions in two features, and ring its support vectors.

    With two classes the boundary is solid and the margins are dashed.

    Parameters
    ----------
    model : fitted SVC, NuSVC or OneClassSVM, or a Pipeline that ends in one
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
    points, support = _points(model, X, 2)
    across, up = np.meshgrid(*map(_span, points.T))
    grid, ax = _like(X, np.column_stack([across.ravel(), up.ravel()])), ax or plt.gca()
    classes = model.classes_ if is_classifier(svm) else np.array([-1, 1])
    names = classes if is_classifier(svm) else ["outlier", "inlier"]
    colours = (
        plt.get_cmap("tab10")(range(10))
        if len(classes) <= 10
        else plt.get_cmap("turbo")(np.linspace(0, 1, len(classes)))
    )

    if len(classes) == 2:
        values = model.decision_function(grid).reshape(across.shape)
        reach = 1 + abs(values).max()
        ax.contourf(across, up, values, [-reach, 0, reach], colors=colours[:2], alpha=0.12)
        levels, styles = ([-1, 0, 1], ["--", "-", "--"]) if is_classifier(svm) else ([0], ["-"])
        ax.contour(across, up, values, levels, colors="black", linestyles=styles, linewidths=1)
    else:
        winners = classes.searchsorted(model.predict(grid)).reshape(across.shape)
        for k in np.unique(winners):
            ax.contourf(across, up, 1.0 * (winners == k), [0.5, 1.5], colors=[colours[k]], alpha=0.15)

    labels = np.ravel(y) if y is not None and is_classifier(svm) else model.predict(X)
    if len(labels) != len(points) or not np.isin(labels, classes).all():
        raise ValueError("y must have one of the model's classes for each row of X.")
    dots = [ax.scatter(*points[labels == label].T, color=colours[k], s=16) for k, label in enumerate(classes)]
    rings = _ring(ax, *points[support].T)
    if len(classes) <= MOST_LEGEND_ENTRIES:
        ax.legend([*dots, rings], [*map(_literal, names), "support vector"], fontsize="small")
    if hasattr(X, "columns"):
        ax.set(xlabel=_literal(X.columns[0]), ylabel=_literal(X.columns[1]))
    return ax


def tube(model: Any, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a regression on one feature with its epsilon-tube, and ring its support vectors.

    Parameters
    ----------
    model : fitted SVR or NuSVR, or a Pipeline that ends in one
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
        raise TypeError("tube() is for SVR and NuSVR. Draw a classifier with margin().")
    points, support = _points(model, X, 1)
    epsilon, x, target = diagnose(model, X, y, sample_weight).epsilon, points[:, 0], np.ravel(y)
    across, ax = _span(x), ax or plt.gca()
    curve = model.predict(_like(X, across[:, None]))
    ax.fill_between(across, curve - epsilon, curve + epsilon, alpha=0.2, label=f"tube, epsilon = {epsilon:.3g}")
    ax.plot(across, curve, color="black", linewidth=1, label="prediction")
    ax.scatter(x, target, s=16)
    _ring(ax, x[support], target[support])
    ax.legend(fontsize="small")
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

    def ticks(name: str | None) -> list[str]:
        values = (candidate.get(name, "-") for candidate in table["params"])
        return [f"{value:.4g}" if isinstance(value, float) else _literal(value) for value in values]

    spare = sorted((name for name in names if name not in (x, y)), key=lambda name: -len(set(ticks(name))))
    x, y = (name or (spare.pop(0) if spare else None) for name in (x, y))
    columns, rows = (list(dict.fromkeys(ticks(name))) for name in (x, y))
    scores = np.full((len(rows), len(columns)), np.nan)
    np.fmax.at(
        scores, (list(map(rows.index, ticks(y))), list(map(columns.index, ticks(x)))), table[f"mean_test_{metric}"]
    )

    ax = ax or plt.gca()
    image = ax.imshow(scores, origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label=_literal(f"mean test {metric}"))
    ax.set_xticks(range(len(columns)), columns)
    ax.set_yticks(range(len(rows)), rows if y else [""])
    ax.set(xlabel=x, ylabel=y)
    for row, column in np.argwhere(np.isfinite(scores)) if scores.size <= MOST_LABELLED_CELLS else ():
        colour = "black" if image.norm(scores[row, column]) > 0.5 else "white"
        ax.text(column, row, f"{scores[row, column]:.3f}", ha="center", va="center", color=colour, fontsize="small")
    row, column = np.unravel_index(np.nanargmax(scores), scores.shape)
    ax.add_patch(
        plt.Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, edgecolor="red", linewidth=2, clip_on=False)
    )
    return ax


def _points(model: Any, X: Data, n_features: int) -> tuple[Floats, np.ndarray]:
    """X as an array, and which of its rows are support vectors."""
    svm = final_svm(model)
    svm._check_fitted()
    if svm.kernel == "precomputed":
        raise ValueError("A precomputed kernel cannot be evaluated between the training points, so it cannot be drawn.")
    if np.shape(X) != (svm.shape_fit_[0], n_features):
        raise ValueError(f"X must be the training data, of shape {svm.shape_fit_[0], n_features}, got {np.shape(X)}.")
    return dense(X), svm.support_


def _span(values: Floats) -> Floats:
    padding = PADDING * (np.ptp(values) or 1)
    return np.linspace(values.min() - padding, values.max() + padding, GRID_POINTS)


def _like(X: Data, values: Floats) -> Data:
    """New rows in a table like X, if it is one."""
    return type(X)(dict(zip(X.columns, values.T, strict=True))) if hasattr(X, "columns") else values


def _ring(ax: Axes, x: Floats, y: Floats) -> Any:
    return ax.scatter(x, y, s=70, facecolors="none", edgecolors="black", linewidths=0.7, label="support vector")


def _literal(text: object) -> str:
    """Keep matplotlib from reading a user's dollar signs as mathematics."""
    return str(text).replace("$", r"\$")
