"""Recompute, from a model's public attributes, what its optimisation problem says about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import clone, is_classifier, is_regressor

from ._base import BaseSVM
from ._dataset import Dataset
from ._pairs import class_pairs, coefficient_row, functions_of
from ._pipelines import final_svm, transformed
from ._predictor import predictor_of
from ._storage import dense, take
from ._types import Data, Floats, Integers
from ._validation import check_features

AT_BOUND = 1e-9  # relative; covers the rounding in NuSVC's rescaled coefficients
PLACES = np.array(["outside", "on", "bound"])


@dataclass(frozen=True, repr=False)
class Diagnosis:
    """What `diagnose` found. Each field has an entry for every class pair, or a single entry.

    Attributes
    ----------
    pairs : list of tuples, or None
        The two classes of each entry.
    primal_objective, dual_objective : ndarray
        The optimum lies between them. For NuSVC, those of the SVC with the same solution.
    kkt_gap : ndarray
        The largest violation of the optimality conditions.
    margin_width : ndarray
        2 / ||w||, in the kernel's feature space.
    rows : list of ndarrays
        The rows of X in each problem. `slack` and `place` follow them.
    slack : list of ndarrays
        Each row's loss: the hinge, or its distance outside the tube or the region.
    place : list of ndarrays of str
        "outside" the margin (no support vector), "on" it, or with its coefficient at its "bound".
    nu : float or None
        The model's nu, if it has one. It lies between the next two.
    margin_error_share, support_share : ndarray
        The share of the weight that lies at its bound, and that is in support vectors.
    epsilon : float or None
        The half-width of a regression's tube, which NuSVR has fitted.
    """

    pairs: list[tuple] | None
    primal_objective: Floats
    dual_objective: Floats
    kkt_gap: Floats
    margin_width: Floats
    rows: list[Integers]
    slack: list[Floats]
    place: list[np.ndarray]
    nu: float | None
    margin_error_share: Floats
    support_share: Floats
    epsilon: float | None

    def __repr__(self) -> str:
        columns: dict[str, Any] = {"classes": [f"{a} / {b}" for a, b in self.pairs]} if self.pairs else {}
        columns |= {"primal": self.primal_objective, "dual": self.dual_objective, "KKT gap": self.kkt_gap}
        columns |= {"margin width": self.margin_width}
        columns |= {name: [np.count_nonzero(place == name) for place in self.place] for name in PLACES}
        if self.nu is not None:
            columns |= {"margin errors": self.margin_error_share, "nu": [self.nu] * len(self.rows)}
            columns |= {"support vectors": self.support_share}
        if self.epsilon is not None:
            columns |= {"epsilon": [self.epsilon]}
        cells = [
            [name, *(f"{v:.6g}" if isinstance(v, float) else str(v) for v in values)]
            for name, values in columns.items()
        ]
        padded = [[cell.rjust(max(map(len, column))) for cell in column] for column in cells]
        return "\n".join("  ".join(line) for line in zip(*padded, strict=True))


class _Entry(NamedTuple):
    """One problem, signed so that positive values and `y` = +1 go together."""

    rows: Integers
    y: Floats
    weight: Floats
    beta: Floats
    value: Floats  # of the decision function
    intercept: float


def diagnose(model: Any, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Diagnosis:
    """Report a fitted model's objectives, KKT gap and margin, and each training row's slack and place.

    Parameters
    ----------
    model : fitted estimator of svm_ext, or a Pipeline that ends in one
    X, y, sample_weight
        What the model was fitted on. `OneClassSVM` needs no y.

    Returns
    -------
    Diagnosis
        It prints as a table.

    Examples
    --------
    >>> from svm_ext import SVC
    >>> X, y = [[-2], [1], [5], [7]], [0, 0, 1, 1]
    >>> diagnose(SVC(kernel="linear", C=np.inf).fit(X, y), X, y)
    classes  primal   dual  KKT gap  margin width  outside  on  bound
      0 / 1   0.125  0.125        0             4        2   2      0
    """
    svm = final_svm(model)
    svm._check_fitted()
    twin = clone(svm)  # checks the data as `fit` does, and leaves the model alone
    data = twin._check(check_features(svm, transformed(model, X), svm.kernel, reset=False), y, sample_weight)
    _check_same_data(svm, data)
    found = [_measure(svm, entry) for entry in _entries(svm, data, twin._weigh(data, data.sample_weight))]
    by_name = {name: [entry[name] for entry in found] for name in found[0]}
    fields: dict[str, Any] = {k: v if k in ("rows", "slack", "place") else np.array(v) for k, v in by_name.items()}
    fields["epsilon"] = by_name["epsilon"][0]
    pairs = None if data.classes is None else list(map(tuple, data.classes[class_pairs(data.n_classes)].tolist()))
    return Diagnosis(pairs=pairs, nu=getattr(svm, "nu", None), **fields)


def _check_same_data(svm: BaseSVM, data: Dataset) -> None:
    if np.isnan(svm.kkt_gap_).any():
        raise ValueError("A model from a LIBSVM file cannot be diagnosed: the file holds neither C nor the rows.")
    same = len(data.label) == svm.shape_fit_[0] and np.array_equal(data.classes, getattr(svm, "classes_", None))  # type: ignore[arg-type]
    same = same and np.array_equal(data.label[svm.support_], np.arange(data.n_classes).repeat(svm.n_support_))
    if same and svm.support_vectors_.size:  # a Pipeline's transform may round otherwise than its fit_transform
        given, kept = data.X[svm.support_], svm.support_vectors_
        given, kept = (given, kept) if sp.issparse(given) and sp.issparse(kept) else (dense(given), dense(kept))
        same = abs(given - kept).max() <= 1e-4 * abs(kept).max()
    if not same:
        raise ValueError("X and y must be the data on which the model was fitted, in the same order.")


def _entries(svm: BaseSVM, data: Dataset, weight: Floats) -> Iterator[_Entry]:
    functions, flip = functions_of(data.n_classes), -1 if data.n_classes == 2 else 1
    members = [(data.label == c).nonzero()[0] for c in range(data.n_classes)]
    coefficients, values = np.zeros((2, functions.shape[1], len(weight)))
    coefficients[:, svm.support_] = dense(svm.dual_coef_)
    with svm._team() as team:
        predictor = predictor_of(svm, team)
        for own, rows in zip(functions, members, strict=True):
            X = take(data.X, rows) if data.n_classes > 1 else data.X
            values[:, rows] = predictor.evaluate(X, team, reduce=partial(np.take, indices=own, axis=1)).T
    for function, pair in enumerate(class_pairs(data.n_classes)):
        rows = np.sort(np.concatenate([members[c] for c in pair]))
        is_first = data.label[rows] == pair[0]
        line = coefficient_row(data.n_classes, function, data.label[rows])
        y = flip * np.where(is_first, 1.0, -1.0) if data.target is None else data.target[rows]
        yield _Entry(rows, y, weight[rows], coefficients[line, rows], values[line, rows], svm.intercept_[function])


def _measure(svm: Any, entry: _Entry) -> dict[str, Any]:
    """Each formulation is an SVC in disguise: rows pay `price` for each unit by which they miss a target."""
    rows, y, weight, beta, value, intercept = entry
    nu, price, epsilon = getattr(svm, "nu", None), getattr(svm, "C", 1.0), None
    norm = max(0.0, beta @ (value - intercept))  # ||w||^2
    extra_primal, gap_unit, dual = 0.0, 1.0, beta @ y - norm / 2
    if is_classifier(svm):
        if nu is not None and beta.any():
            price = abs(beta).sum() / (nu * weight.sum())
            gap_unit = 1 / price  # the solver's scale, on which coefficients are at most their weights
        slack, sides = 1 - y * value, [(y - value, beta, y)]
    elif is_regressor(svm):
        sides = [(y - value, np.maximum(beta, 0), np.ones(len(y))), (y - value, np.minimum(beta, 0), -np.ones(len(y)))]
    else:
        slack, sides, extra_primal = -value, [(-value, beta, np.ones(len(y)))], intercept * beta.sum()

    bound = np.multiply(price, weight, out=np.zeros(len(weight)), where=weight > 0)
    if is_classifier(svm) and nu is not None:
        sides = [(y - value, beta * (y == sign), y * (y == sign)) for sign in (1, -1)]
    ends = np.array([_extremes(gradient, part, sign, bound) for gradient, part, sign in sides])
    gap = (ends[:, 0] - ends[:, 1]).max()
    if is_regressor(svm):
        epsilon = getattr(svm, "epsilon", 0.0)
        if nu is not None and abs(beta).sum() >= nu * bound.sum() * (1 - AT_BOUND):
            epsilon = max(0.0, float(np.mean(ends[0][np.isfinite(ends[0])])))
            extra_primal = nu * bound.sum() * epsilon
        else:  # one group. If NuSVR's tube has no width, its two groups overlap, and each may have half the gap.
            ends -= [[epsilon], [-epsilon]]
            gap, dual = (
                (ends[:, 0].max() - ends[:, 1].min()) / (1 if nu is None else 2),
                dual - epsilon * abs(beta).sum(),
            )
        slack = abs(y - value) - epsilon

    slack, place = np.maximum(slack, 0), (beta != 0) * (1 + (abs(beta) >= bound * (1 - AT_BOUND)))
    return {
        "primal_objective": norm / 2 + (bound @ slack if price < np.inf else 0) + extra_primal,
        "dual_objective": dual,
        "kkt_gap": max(0.0, gap) * gap_unit,
        "margin_width": 2 / np.sqrt(norm) if norm else np.inf,
        "rows": rows,
        "slack": slack,
        "place": PLACES[place],
        "margin_error_share": weight @ (place == 2) / (weight.sum() or 1),
        "support_share": weight @ (place > 0) / (weight.sum() or 1),
        "epsilon": epsilon,
    }


def _extremes(gradient: Floats, beta: Floats, sign: Floats, bound: Floats) -> tuple[float, float]:
    """The largest gradient that can rise and the least that can fall, between 0 and sign * bound."""
    can_grow, can_shrink = (sign != 0) & (abs(beta) < bound * (1 - AT_BOUND)), beta != 0
    rises, falls = np.where(sign > 0, can_grow, can_shrink), np.where(sign > 0, can_shrink, can_grow)
    return gradient[rises].max(initial=-np.inf), gradient[falls].min(initial=np.inf)
