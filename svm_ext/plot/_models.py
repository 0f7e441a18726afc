"""Pictures of fitted models: margins and tubes."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import scipy.sparse as sp
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.base import is_classifier, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .._diagnose import diagnose
from .._estimators.linear import BaseLinearSVM
from .._estimators.pipelines import final_svm, transformed, without_search
from .._kernels.spec import FOR_HISTOGRAMS
from .._utils.arrays import dense, take
from .._utils.pairs import other_classes, pair_number, public_sign
from .._utils.types import Data, Flags, Floats
from ._text import add_legend, literal

GRID_POINTS = 300  # The decision function is evaluated at so many points along each axis.
PADDING = 0.08  # This share of the data's range is added on each side.
MARKERS = "o^sDvP*X<>"  # No more classes than these are easily told apart, or named in a legend.
ON_MARGIN = 2e-3  # Rows this near the margin count as on it, unless tol is larger.
DOT_AREA = 22  # This is in square points.
UNCROWDED_ROWS = 250  # More rows than this share the ink of so many.


def margin(model: Any, X: Data, y: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's or a one-class model's regions in two features, and mark its support vectors.

    With two classes the boundary is solid and the margins are dashed. Support vectors on the
    margin have a black ring, and those at their bound a grey square.

    Parameters
    ----------
    model : fitted classifier or OneClassSVM, a Pipeline that ends in one, or a fitted search
    X : array-like of shape (n_samples, n_features)
        The training data. They must have two features, or a Pipeline must reduce them to two.
    y : array-like of shape (n_samples,), default=None
        Their labels. Without them the points have the colour of their prediction.
    ax : matplotlib Axes, default=None
        Where to draw. By default the current axes.

    Returns
    -------
    matplotlib Axes
    """
    svm = final_svm(model := without_search(model))
    if is_regressor(svm):
        raise TypeError("margin() is for classifiers and OneClassSVM. Draw a regression with tube().")
    model, X, feature_names = _in_view(model, X, 2)
    points = _points(model, X, 2)
    classes = model.classes_ if is_classifier(svm) else np.array([-1, 1])
    names = classes if is_classifier(svm) else ["outlier", "inlier"]
    labels = np.ravel(y) if y is not None and is_classifier(svm) else model.predict(X)
    if len(labels) != len(points) or not np.isin(labels, classes).all():
        raise ValueError("y must have one of the model's classes for each row of X.")
    named = len(classes) <= len(MARKERS)
    colours = plt.get_cmap("tab10" if named else "turbo")(np.linspace(0, 1, max(len(classes), len(MARKERS))))

    across, up = np.meshgrid(*(_span(values, svm) for values in points.T))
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
    entries: dict[Artist, Any] = {}
    for k, own in enumerate(points[labels == label] for label in classes):
        dots = ax.scatter(own[:, 0], own[:, 1], area, color=colours[k], marker=MARKERS[k % len(MARKERS)], lw=0)
        entries |= {dots: names[k]} if named else {}
    entries |= _ring(ax, points, *_support(svm, transformed(model, X), labels), area, svm)
    add_legend(ax, entries, np.sqrt(DOT_AREA / area))
    ax.set(**dict(zip(("xlabel", "ylabel"), feature_names, strict=False)))
    return ax


def tube(model: Any, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a regression on one feature with its epsilon-tube, and mark its support vectors.

    Parameters
    ----------
    model : fitted regressor, a Pipeline that ends in one, or a fitted search
    X : array-like of shape (n_samples, n_features)
        It must have one feature, or a Pipeline must reduce it to one.
    y : array-like of shape (n_samples,)
    sample_weight : array-like of shape (n_samples,), default=None
        What the model was fitted on. NuSVR's epsilon is recomputed from them.
    ax : matplotlib Axes, default=None
        Where to draw. By default the current axes.

    Returns
    -------
    matplotlib Axes
    """
    svm = final_svm(model := without_search(model))
    if not is_regressor(svm):
        raise TypeError("tube() is for regressors. Draw a classifier with margin().")
    model, X, feature_names = _in_view(model, X, 1)
    x, target = _points(model, X, 1)[:, 0], np.ravel(y)
    found = diagnose(model, X, y, sample_weight)
    epsilon, place = found.epsilon, np.full(len(x), "outside")
    place[found.rows[0]] = found.place[0]
    across, area, ax = _span(x, svm), _dot_area(len(x)), ax or plt.gca()
    curve = model.predict(_like(X, across[:, None]))
    band = ax.fill_between(across, curve - epsilon, curve + epsilon, color="tab:blue", alpha=0.18, lw=0)
    (line,) = ax.plot(across, curve, color="black", linewidth=1)
    ax.scatter(x, target, area, color="tab:blue", lw=0)
    entries: dict[Artist, str] = {line: f"quantile {svm.quantile:g}" if hasattr(svm, "quantile") else "prediction"}
    entries |= {band: f"tube, epsilon = {epsilon:.4g}"} if epsilon else {}
    entries |= _ring(ax, np.column_stack([x, target]), place == "on", np.isin(place, ["bound", "inside"]), area, svm)
    add_legend(ax, entries, np.sqrt(DOT_AREA / area))
    ax.set_xlim(across[0], across[-1])
    if name := getattr(y, "name", None):
        ax.set_ylabel(literal(name))
    if feature_names:
        ax.set_xlabel(feature_names[0])
    return ax


def _in_view(model: Any, X: Data, n_features: int) -> tuple[Any, Data, list[str]]:
    """Return a model and its input in the features that are drawn, and their names if they have any."""
    is_drawable = np.shape(X)[1:] == (n_features,) and (sp.issparse(X) or np.asarray(X).dtype.kind in "biuf")
    if is_drawable or not isinstance(model, Pipeline):
        return model, X, [literal(name) for name in getattr(X, "columns", ())]
    check_is_fitted(final_svm(model))
    has_names = len(model) > 1 and all(hasattr(step, "get_feature_names_out") for _, step in model.steps[:-1])
    names = model[:-1].get_feature_names_out() if has_names else ()
    return model[-1], transformed(model, X), [literal(name) for name in names]


def _support(svm: Any, X: Data, labels: np.ndarray) -> tuple[Flags, Flags]:
    """Return which rows are support vectors on the margin, and which lie beyond it in some problem."""
    near = max(ON_MARGIN, 2 * svm.tol)
    if isinstance(svm, BaseLinearSVM):
        classes = svm.classes_
        signs = np.where(labels[:, None] == (classes if len(classes) > 2 else classes[1]), 1, -1)
        miss = 1 - (signs * svm._values(X).reshape(signs.shape)).min(axis=1)
        return abs(miss) <= near, miss > near
    miss, n_classes = np.full(len(labels), np.nan), len(svm.n_support_)
    values = svm._evaluate(take(X, svm.support_)) if len(svm.support_) else np.empty((0, 1))
    if n_classes > 1:
        own = np.arange(n_classes).repeat(svm.n_support_)
        others = other_classes(own, n_classes)
        values = np.take_along_axis(values, pair_number(own[:, None], others, n_classes), axis=1)
        values = public_sign(n_classes) * np.sign(others - own[:, None]) * values - 1
    miss[svm.support_] = -values.min(axis=1)
    return miss <= near, miss > near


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
        raise ValueError("A model from a LIBSVM file or from scikit-learn cannot be drawn. Fit it again here.")
    if np.shape(X)[0] != fitted.shape_fit[0]:
        raise ValueError(f"X must be the training data, which had {fitted.shape_fit[0]} rows, got {np.shape(X)[0]}.")
    return dense(X)


def _span(values: Floats, svm: Any) -> Floats:
    """Below the data, a kernel for histograms could meet negative values."""
    padding = PADDING * (np.ptp(values) or 1)
    return np.linspace(
        values.min() - padding * (getattr(svm, "kernel", "") not in FOR_HISTOGRAMS), values.max() + padding, GRID_POINTS
    )


def _like(X: Data, values: Floats) -> Data:
    """New rows in a table like X, if it is one."""
    return type(X)(dict(zip(X.columns, values.T, strict=True))) if hasattr(X, "columns") else values


def _dot_area(n_rows: int) -> float:
    return max(1.0, DOT_AREA * min(1, UNCROWDED_ROWS / n_rows))


def _ring(ax: Axes, points: Floats, is_on: Flags, is_beyond: Flags, area: float, svm: Any) -> dict[Artist, str]:
    """Mark the support vectors. Return a legend entry for each kind that there is."""
    beyond = "inside the margin" if getattr(svm, "loss", "").startswith("squared") else "at its bound"
    kinds = ("on the margin", is_on, "black", 1.2, "o", 4.5), (beyond, is_beyond, "0.45", 0.6, "s", 3)
    entries: dict[Artist, str] = {}
    for name, chosen, colour, width, marker, size in kinds:
        style: dict[str, Any] = {"facecolors": "none", "edgecolors": colour, "lw": width * np.sqrt(area / DOT_AREA)}
        rings = ax.scatter(points[chosen, 0], points[chosen, 1], size * area, marker=marker, label=name, **style)
        entries |= {rings: name} if chosen.any() else {}
    return entries
