"""What their problems say about the weights of LinearSVC and LinearSVR.

These models keep no dual coefficients, so a fresh solution supplies them. Any coefficients give a lower
bound on the objective. It is evaluated here, so a fault of the solver could only loosen it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._estimators.linear import BaseLinearSVM
from .._linear.problems import LinearSettings, Problems, pose
from .._linear.train import train
from .._training.dataset import Dataset
from .._training.weights import weigh
from .._utils.arrays import dense
from .._utils.types import Data, Floats
from .report import PLACES, Diagnosis

TOL = 1e-8  # The fresh solution is this accurate, so that it tells the rows on the margin from the others.


def diagnose_linear(
    svm: BaseLinearSVM, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None
) -> tuple[Diagnosis, Dataset]:
    values, twin = svm._values(X), clone(svm)  # A twin checks the data as `fit` did, and leaves the estimator alone.
    settings, data = twin._settings(), twin._dataset(X, y, sample_weight)
    if settings.is_crammer_singer:
        raise ValueError("diagnose does not know the problem of multi_class='crammer_singer'.")
    if not np.array_equal(np.asarray(data.classes), np.asarray(getattr(svm, "classes_", None))):
        raise ValueError("X and y must be the data on which the model was fitted.")
    weights = weigh(data, settings.class_weight, None)
    rows = weights.loss.nonzero()[0]
    problems = pose(data, settings.formulation, weights, rows)
    coef = np.atleast_2d(dense(svm.coef_))
    intercept = np.full(len(coef), svm.intercept_, float)
    (fresh,) = train(data, replace(settings, tol=TOL, max_iter=10_000), start=(coef, intercept), with_beta=True)
    values, found = values.reshape(len(values), -1), []
    for k, function in enumerate(problems.functions):
        beta = np.zeros(len(values))
        beta[rows] = fresh.model.beta[k]
        w = np.append(coef[function], intercept[function] / (settings.constant or np.inf))
        pull = np.append(beta @ data.X, settings.constant * beta.sum())
        found.append(_measure(settings, problems, k, w, pull, beta[rows], values[rows, function]) | {"rows": rows})
    pairs = None
    if data.classes is not None:
        names = data.classes[problems.positive_classes].tolist()
        pairs = [(name, "rest") for name in names] if data.n_classes > 2 else [tuple(data.classes.tolist())]
    return Diagnosis._of(found, pairs, None, problems.epsilon if problems.is_regression else None), data


def _measure(
    settings: LinearSettings, problems: Problems, k: int, w: Floats, pull: Floats, beta: Floats, value: Floats
) -> dict[str, Any]:
    """`pull` is X' beta. A row's `miss` is negative if it has some distance to spare."""
    y, cost = problems.target, problems.cost
    if problems.is_regression:
        miss = abs(y - value) - problems.epsilon
    else:
        y = np.where(y == problems.positive_classes[k], 1.0, -1.0)
        miss, cost = 1 - y * value, cost * np.where(y > 0, problems.positive_factors[k], 1)
    slack, size = np.maximum(miss, 0), abs(beta)
    if settings.is_squared:
        place, violation = 3 * (size > 0), abs(slack - size / (2 * cost))
    else:
        place = (size > 0) * (1 + (size >= cost))
        violation = np.choose(place, [miss, abs(miss), -miss])
    if settings.is_l1:
        beta, penalty, dual_penalty = beta / max(1, abs(pull).max()), float(abs(w).sum()), 0.0
    else:
        penalty, dual_penalty = float(w @ w) / 2, float(pull @ pull) / 2
    dual_loss = beta @ y - problems.epsilon * abs(beta).sum() - settings.is_squared * (beta**2 / (4 * cost)).sum()
    length = np.linalg.norm(w[:-1])
    return {
        "primal_objective": penalty + cost @ slack ** (1 + settings.is_squared),
        "dual_objective": dual_loss - dual_penalty,
        "kkt_gap": max(0.0, violation.max()),
        "margin_width": 2 / length if length else np.inf,
        "slack": slack,
        "place": PLACES[place],
        "margin_error_share": cost @ (place >= 2) / cost.sum(),
        "support_share": cost @ (place > 0) / cost.sum(),
    }
