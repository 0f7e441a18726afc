"""What the parameters of a linear estimator say about training, and the problems that they pose on some data."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._training.dataset import Dataset
from .._training.weights import Weights
from .._utils.types import Floats, Integers

DEFAULT_MAX_ITER = 1000


@dataclass
class PathStep:
    """These are the parameters along which a search follows a path."""

    C: float
    epsilon: float = 0.0


@dataclass(slots=True)
class LinearSettings:
    formulation: PathStep
    is_squared: bool
    is_l1: bool
    constant: float  # The intercept is the weight of a feature with this value. It is zero if there is none.
    tol: float
    max_iter: int
    n_jobs: int | None
    time_limit: float | None = None
    class_weight: Any = None
    is_crammer_singer: bool = False

    depends_on_rows = False

    @property
    def may_share_work(self) -> bool:
        return self.max_iter >= DEFAULT_MAX_ITER and self.time_limit is None and not self.is_crammer_singer


class Problems(NamedTuple):
    """One regression, or some classes against the rest, on the rows that have weight. src/linear/loss.pxd has more."""

    target: Floats
    cost: Floats
    is_regression: bool
    epsilon: float
    functions: Integers  # Each problem gives this row of the coefficients.
    positive_classes: Integers
    positive_factors: Floats


def count_functions(data: Dataset) -> int:
    return data.n_classes if data.n_classes > 2 else 1


def pose(data: Dataset, step: PathStep, weights: Weights, rows: Integers | slice) -> Problems:
    """As in scikit-learn, with more than two classes a class's weight counts only in its own problem."""
    cost, classes, factors = weights.loss, np.zeros(1, np.intp), np.ones(1)
    if weights.of_class is not None:
        weighted = np.bincount(data.label, weights.loss, data.n_classes).nonzero()[0]
        classes = weighted if data.n_classes > 2 else weighted[1:]
        factors = np.ones(len(classes))
        if len(weighted) > 2:
            cost, factors = weights.sample, weights.of_class[classes]
    target = data.label[rows].astype(float) if data.target is None else np.ascontiguousarray(data.target[rows])
    functions = classes if data.n_classes > 2 else np.zeros(1, np.intp)
    return Problems(target, step.C * cost[rows], data.classes is None, step.epsilon, functions, classes, factors)
