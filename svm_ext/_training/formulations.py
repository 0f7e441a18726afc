"""The support vector machines, each as a case of the solver's one problem.

The coefficients beta are signed, so labels and weights appear only in the bounds. The solver returns
each group's Lagrange multiplier, which is the common value of ``target - K @ beta`` on its free variables.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .._utils.types import Floats
from .dataset import Dataset
from .problems import Problems, Samples
from .weights import check_nu

# Beside the size of its terms, a smaller margin cannot be resolved to any useful tol in float64.
VANISHING_MARGIN = 1e-11


class Functions(NamedTuple):
    coefficient: Floats  # There is one for each sample.
    intercept: Floats  # There is one for each problem.


@dataclass
class Formulation:
    """A subclass's fields are its hyperparameters, and have the names of the estimator's parameters."""

    sums_to_zero: ClassVar[bool] = True

    def check(self, data: Dataset, weight: Floats) -> None:
        """Raise if there is no solution under these weights."""

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        """State the problems. K[i, j] is of the size of `magnitude[i] * magnitude[j]`."""
        raise NotImplementedError

    def functions(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Functions:
        """Read the decision functions from the solutions."""
        return Functions(beta, outcomes["multiplier"][:, 0])


@dataclass
class CClassification(Formulation):
    """Cortes and Vapnik (1995): C times the hinge loss."""

    C: float

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        problems = Problems.of(samples, samples.y, self.C * samples.weight * samples.y, tol)
        if np.inf > self.C:
            problems.unit = "spread"
        return problems


@dataclass
class NuClassification(Formulation):
    """Schölkopf, Smola, Williamson and Bartlett (2000): each class carries nu / 2 of all weight."""

    nu: float

    def check(self, data: Dataset, weight: Floats) -> None:
        check_nu(self.nu, data, weight)

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        problems = Problems.of(samples, 0 * samples.y, samples.weight * samples.y, tol)
        weight, imbalance = samples.sum(samples.weight), abs(samples.sum(problems.bound))
        # One of Platt's folds can lack the weight that the whole has. It then uses the largest nu that it can.
        half = np.minimum(self.nu * weight, weight - imbalance) / 2
        problems.group = (samples.y < 0).view(np.uint8)
        problems.totals = np.outer(half, [1, -1])
        least_margin = VANISHING_MARGIN * half * samples.mean(magnitude[samples.row]) ** 2
        problems.unit, problems.least_margin = "margin", np.maximum(least_margin, np.finfo(float).tiny)
        return problems

    def functions(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Functions:
        """Scale the function so that it is +1 and -1 on the margin, if there is one."""
        margin = np.where(outcomes["margin"] > problems.least_margin, outcomes["margin"], 1)
        return Functions(beta / samples.broadcast(margin), outcomes["multiplier"].sum(axis=1) / 2 / margin)


@dataclass
class OneClass(Formulation):
    """Schölkopf, Platt, Shawe-Taylor, Smola and Williamson (2001): separate the data from the origin."""

    nu: float
    sums_to_zero: ClassVar[bool] = False

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        total = self.nu * samples.sum(samples.weight)
        problems = Problems.of(samples, 0 * samples.y, samples.weight, tol * np.minimum(1, total))
        problems.totals = total[:, None]
        return problems

    def functions(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Functions:
        """Put the boundary at the outer end of its interval, so that the rows on it are inliers."""
        outermost = np.where(np.isfinite(outcomes["min_low"]), outcomes["min_low"], 0)
        outermost = np.maximum(outcomes["max_up"], outermost)[:, 0]
        # Prediction sums a row's terms in another order than the solver, and so rounds differently.
        rounding = outcomes["rounding"] + np.finfo(float).eps * np.sqrt(np.diff(samples.offsets)) * abs(outermost)
        return Functions(beta, outermost + 16 * rounding)


@dataclass
class EpsilonRegression(Formulation):
    """Vapnik (1995): C times the errors beyond epsilon."""

    C: float
    epsilon: float

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        return regression_problems(samples, self.C, self.epsilon, tol)

    def functions(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Functions:
        return regression_functions(samples, problems, beta, outcomes)


@dataclass
class QuantileRegression(EpsilonRegression):
    """Takeuchi, Le, Sears and Smola (2006): C times the pinball loss, whose two slopes become the two bounds."""

    quantile: float

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        problems = super().problems(samples, tol, magnitude)
        problems.bound *= np.where(problems.bound > 0, self.quantile, 1 - self.quantile)
        return problems


@dataclass
class NuRegression(Formulation):
    """Schölkopf, Smola, Williamson and Bartlett (2000): fix the sum in each direction, and epsilon follows."""

    C: float
    nu: float

    def problems(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        problems = regression_problems(samples, self.C, 0.0, tol)
        if np.inf > self.C:  # Otherwise any tube costs too much, which leaves interpolation.
            problems.group[1::2] = 1
            problems.totals = np.outer(self.C * self.nu * samples.sum(samples.weight) / 2, [1, -1])
        return problems

    def functions(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Functions:
        return regression_functions(samples, problems, beta, outcomes)


def regression_problems(samples: Samples, C: float, epsilon: float, tol: float) -> Problems:
    """A row has two variables. The first pulls the function up, and the second pulls it down."""
    centred = samples.y - samples.broadcast(samples.mean(samples.y))
    deviation = np.sqrt(samples.mean(centred**2))
    is_constant = deviation <= 8 * np.finfo(float).eps * np.abs(samples.y).max()
    up_and_down = np.array([1.0, -1.0])
    return Problems.of(
        samples,
        (centred[:, None] - epsilon * up_and_down).ravel(),
        (samples.weight[:, None] * (C * up_and_down)).ravel(),
        tol * np.where(is_constant, 1, np.minimum(deviation, 1)),
    )


def regression_functions(samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Functions:
    middle = outcomes["multiplier"].sum(axis=1) / problems.totals.shape[1]
    return Functions(beta[::2] + beta[1::2], middle + samples.mean(samples.y))
