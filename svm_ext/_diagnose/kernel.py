"""Recompute, from a kernel model's public attributes, what its optimisation problem says about it.

The conditions are stated here a second time on purpose: a check that shared the solver's would share its faults.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import isfinite
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._estimators.kernel_base import BaseKernelSVM
from .._estimators.one_class import flagged_share
from .._estimators.validation import check_features
from .._model.model import Model
from .._model.predictor import predictor_of
from .._training.dataset import Dataset
from .._training.formulations import (
    CClassification,
    EpsilonRegression,
    NuClassification,
    NuRegression,
    OneClass,
    QuantileRegression,
)
from .._utils.arrays import dense, take
from .._utils.pairs import class_pairs, column_for, other_classes, pair_number, public_sign
from .._utils.threads import thread_pool
from .._utils.types import Data, Floats, Integers
from .report import PLACES, Diagnosis

AT_BOUND = 1e-9  # This share of a bound covers the rounding in NuSVC's rescaled coefficients.


class _Entry(NamedTuple):
    """One problem, signed so that positive values and `y` = +1 go together."""

    rows: Integers
    y: Floats
    weight: Floats
    beta: Floats
    value: Floats  # This is the decision function.
    intercept: float


def diagnose_kernel(
    svm: BaseKernelSVM, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Diagnosis, Dataset]:
    fitted = svm._fitted_model()
    if svm._formulation not in TERMS:
        raise TypeError(f"diagnose does not know the problem that {type(svm).__name__} solves.")
    if not fitted.was_trained_here:
        raise ValueError("A model from a LIBSVM file or from scikit-learn cannot be diagnosed. Fit it again here.")
    X = check_features(svm, X, fitted.kernel.kind, reset=False)
    # A twin checks the data as `fit` did, and leaves the estimator alone.
    data = clone(svm).set_params(kernel=fitted.kernel.kind)._dataset(X, y, sample_weight)
    _check_same_data(fitted, data)
    problem = svm._formulation(**fitted.hyperparameters)
    found = []
    for entry in _entries(fitted, data, svm.n_jobs):
        found.append(_measure(problem, entry))
    pairs = None if data.classes is None else list(map(tuple, data.classes[class_pairs(data.n_classes)].tolist()))
    report = Diagnosis._of(found, pairs, fitted.hyperparameters.get("nu"), found[0]["epsilon"])
    if isinstance(problem, OneClass) and not _has_lowered_offset(entry, found[0]["kkt_gap"]):
        report = replace(report, flagged_share=flagged_share(fitted, data.sample_weight, report.slack[0] > 0))
    return report, data


def _has_lowered_offset(entry: _Entry, gap: float) -> bool:
    """Its support vectors then lie inside a one-class region, and no longer tell where new rows will fall."""
    return bool(entry.value[entry.beta != 0].max(initial=-np.inf) > 2 * gap + 1e-6 * abs(entry.intercept))


def _check_same_data(model: Model, data: Dataset) -> None:
    same = len(data.label) == model.shape_fit[0] and np.array_equal(np.asarray(data.classes), model.classes)
    same = same and np.array_equal(data.label[model.support], np.arange(data.n_classes).repeat(model.n_support))
    if same and model.support_vectors.size:  # A Pipeline's transform may round otherwise than its fit_transform.
        given, kept = data.X[model.support], model.support_vectors
        given, kept = (given, kept) if sp.issparse(given) and sp.issparse(kept) else (dense(given), dense(kept))
        same = abs(given - kept).max() <= 1e-4 * abs(kept).max()
    if not same:
        raise ValueError("X and y must be the data on which the model was fitted, in the same order.")


def _entries(model: Model, data: Dataset, n_jobs: int | None) -> Iterator[_Entry]:
    n_classes = data.n_classes
    weight = data.sample_weight * (1 if data.classes is None else model.class_weight[data.label])
    members = [(data.label == c).nonzero()[0] for c in range(n_classes)]
    coefficients, values = np.zeros((2, len(weight), max(1, n_classes - 1)))
    coefficients[model.support] = model.coefficients()
    with thread_pool(1 if callable(model.kernel.kind) else n_jobs) as pool:
        for own, rows in enumerate(members):
            functions = pair_number(own, other_classes(own, n_classes), n_classes)
            X = take(data.X, rows) if n_classes > 1 else data.X
            values[rows] = predictor_of(model, pool).values(X, pool, functions)
    for (first, second), intercept in zip(class_pairs(n_classes), model.intercept, strict=True):
        rows = np.union1d(members[first], members[second])
        label = data.label[rows]
        column = column_for(label, first + second - label)
        y = public_sign(n_classes) * np.where(label == first, 1.0, -1.0) if data.target is None else data.target[rows]
        yield _Entry(rows, y, weight[rows], coefficients[rows, column], values[rows, column], intercept)


class _Terms(NamedTuple):
    """What differs between the formulations."""

    C: float  # This is the factor on the slack.
    miss: Floats  # Each row misses its target by so much, which is negative if it has some to spare.
    gap: float
    linear_dual: float  # These are the objectives' terms besides ||w||^2 / 2 and the slack.
    linear_primal: float = 0.0
    epsilon: float | None = None
    tilt: tuple[float, float] = 1, 1  # C has these factors on rows above the function, and on rows below it.


def _classification(problem: Any, entry: _Entry) -> _Terms:
    _, y, weight, beta, value, _ = entry
    if hasattr(problem, "C") or not beta.any():
        C = getattr(problem, "C", 1.0)
        top, bottom = _extremes(y - value, beta, y * _bounds(C, weight))
        return _Terms(C, 1 - y * value, top - bottom, float(beta @ y))
    C = abs(beta).sum() / (problem.nu * weight.sum())
    ends = [_extremes(-value[own], beta[own], (y * C * weight)[own]) for own in (y > 0, y < 0)]
    return _Terms(C, 1 - y * value, max(top - bottom for top, bottom in ends) / C, float(beta @ y))


def _one_class(problem: Any, entry: _Entry) -> _Terms:
    top, bottom = _extremes(-entry.value, entry.beta, entry.weight)
    return _Terms(1.0, -entry.value, top - bottom, 0.0, entry.intercept * entry.beta.sum())


def _regression(problem: Any, entry: _Entry) -> _Terms:
    _, y, weight, beta, value, _ = entry
    bounds, total, error = _bounds(problem.C, weight), abs(beta).sum(), y - value
    tilt = (problem.quantile, 1 - problem.quantile) if hasattr(problem, "quantile") else (1, 1)
    up = _extremes(error, np.maximum(beta, 0), tilt[0] * bounds)
    down = _extremes(error, np.minimum(beta, 0), -tilt[1] * bounds)
    if hasattr(problem, "nu") and total >= problem.nu * bounds.sum() * (1 - AT_BOUND):
        epsilon = max(0.0, fmean(filter(isfinite, up)))
        gap = max(up[0] - up[1], down[0] - down[1])
        return _Terms(problem.C, abs(error) - epsilon, gap, float(beta @ y), epsilon * total, epsilon)
    # NuSVR comes here with coefficients to spare. Its tube then has no width, and its two groups, which
    # overlap, may each have half of this gap.
    epsilon, groups = getattr(problem, "epsilon", 0.0), 1 + hasattr(problem, "nu")
    gap = max(up[0] - epsilon, down[0] + epsilon) - min(up[1] - epsilon, down[1] + epsilon)
    return _Terms(problem.C, abs(error) - epsilon, gap / groups, float(beta @ y) - epsilon * total, 0.0, epsilon, tilt)


TERMS: dict[type, Callable[[Any, _Entry], _Terms]] = {
    CClassification: _classification,
    NuClassification: _classification,
    OneClass: _one_class,
    EpsilonRegression: _regression,
    NuRegression: _regression,
    QuantileRegression: _regression,
}


def _measure(problem: Any, entry: _Entry) -> dict[str, Any]:
    terms = TERMS[type(problem)](problem, entry)
    rows, y, weight, beta, value, intercept = entry
    squared_norm, slack = max(0.0, float(beta @ (value - intercept))), np.maximum(terms.miss, 0)
    # A hard margin's slack is within tol.
    loss = terms.C * (weight @ (slack * np.where(y > value, *terms.tilt))) if np.inf > terms.C else 0
    place = (beta != 0) * (
        1 + (abs(beta) >= _bounds(terms.C, weight * np.where(beta > 0, *terms.tilt)) * (1 - AT_BOUND))
    )
    return {
        "primal_objective": squared_norm / 2 + loss + terms.linear_primal,
        "dual_objective": terms.linear_dual - squared_norm / 2,
        "kkt_gap": max(0.0, terms.gap),
        "margin_width": 2 / squared_norm**0.5 if squared_norm else np.inf,
        "rows": rows,
        "slack": slack,
        "place": PLACES[place],
        "margin_error_share": weight @ (place == 2) / (weight.sum() or 1),
        "support_share": weight @ (place > 0) / (weight.sum() or 1),
        "epsilon": terms.epsilon,
    }


def _bounds(C: float, weight: Floats) -> Floats:
    return np.multiply(C, weight, out=np.zeros(len(weight)), where=weight > 0)


def _extremes(residual: Floats, beta: Floats, bound: Floats) -> tuple[float, float]:
    """Return the largest residual in I_up and the least in I_low, for variables between zero and a signed bound."""
    can_grow, can_shrink = abs(beta) < abs(bound) * (1 - AT_BOUND), beta != 0
    in_up, in_low = np.where(bound > 0, can_grow, can_shrink), np.where(bound > 0, can_shrink, can_grow)
    return float(residual[in_up].max(initial=-np.inf)), float(residual[in_low].min(initial=np.inf))
