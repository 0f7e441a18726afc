"""The five support vector machines, each as a case of the solver's one problem.

The coefficients beta are signed, so labels appear only in the bounds; so do weights. The solver
returns each group's multiplier: the common value of ``target - K @ beta`` on its free variables.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._problems import Problems, Samples
from ._types import Floats

# Beside the size of its terms, a smaller margin cannot be resolved to any useful tol in float64.
VANISHING_MARGIN = 1e-11

# Prediction sums a row's terms in another order than the solver; this covers the difference.
BOUNDARY_ROUNDINGS = 16


class Answer(NamedTuple):
    coefficient: Floats  # by sample
    intercept: Floats  # by problem


class Formulation:
    def pose(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        """State the problems. `magnitude[i] * magnitude[j]` is the size of K[i, j]."""
        raise NotImplementedError

    def read(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Answer:
        return Answer(beta, outcomes["multiplier"][:, 0])

    def start(self, samples: Samples, problems: Problems, coefficient: Floats) -> Floats:
        """A first beta from the coefficients of a related model. The solver makes it feasible."""
        return coefficient.repeat(len(problems.row) // len(samples.row))


@dataclass
class CClassification(Formulation):
    """Cortes and Vapnik (1995): the hinge loss, at the price C."""

    C: float

    def pose(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        return _one_group(samples, samples.y, self.C * samples.weight * samples.y, np.zeros((len(samples), 1)), tol)


@dataclass
class NuClassification(Formulation):
    """Schölkopf, Smola, Williamson and Bartlett (2000): each class carries nu / 2 of all weight."""

    nu: float

    def pose(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        weight, balance = samples.sum(samples.weight), samples.sum(samples.weight * samples.y)
        # A fold can lack the weight that the whole has. It then uses the largest nu that it can.
        half = np.minimum(self.nu * weight, weight - abs(balance)) / 2
        problems = _one_group(samples, 0 * samples.y, samples.weight * samples.y, np.outer(half, [1, -1]), tol)
        problems.group = (samples.y < 0).view(np.uint8)
        mean_magnitude = samples.sum(samples.weight * magnitude[samples.row]) / weight
        problems.least_margin = np.maximum(VANISHING_MARGIN * half * mean_magnitude**2, np.finfo(float).tiny)
        return problems

    def read(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Answer:
        """Scale the function so that it is +1 and -1 on the margin, if there is one."""
        margin = np.where(outcomes["margin"] > problems.least_margin, outcomes["margin"], 1)
        return Answer(beta / samples.spread(margin), outcomes["multiplier"].sum(axis=1) / 2 / margin)

    def start(self, samples: Samples, problems: Problems, coefficient: Floats) -> Floats:
        return _scaled_to(samples, coefficient, 2 * problems.totals[:, 0])


@dataclass
class OneClass(Formulation):
    """Schölkopf, Platt, Shawe-Taylor, Smola and Williamson (2001): part the data from the origin."""

    nu: float

    def pose(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        total = self.nu * samples.sum(samples.weight)
        return _one_group(samples, 0 * samples.y, samples.weight, total[:, None], tol * np.minimum(1, total))

    def read(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Answer:
        """Put the boundary at the outer end of its interval, so that the rows on it are inliers."""
        outermost = np.where(np.isfinite(outcomes["bottom"]), outcomes["bottom"], 0)
        outermost = np.maximum(outcomes["top"], outermost)[:, 0]
        rounding = outcomes["rounding"] + np.finfo(float).eps * np.sqrt(np.diff(samples.offsets)) * abs(outermost)
        return Answer(beta, outermost + BOUNDARY_ROUNDINGS * rounding)

    def start(self, samples: Samples, problems: Problems, coefficient: Floats) -> Floats:
        return _scaled_to(samples, coefficient, problems.totals[:, 0])


@dataclass
class EpsilonRegression(Formulation):
    """Vapnik (1995). A row has two variables: one pulls the function up, one down."""

    C: float
    epsilon: float

    def pose(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        residual = samples.y - samples.spread(_mean(samples, samples.y))
        deviation = np.sqrt(_mean(samples, residual**2))
        rounding = np.finfo(float).eps * np.abs(samples.y).max()
        up_and_down = np.array([1.0, -1.0])
        return _one_group(
            samples,
            (residual[:, None] - self.epsilon * up_and_down).ravel(),
            (self.C * samples.weight[:, None] * up_and_down).ravel(),
            np.zeros((len(samples), 1)),
            tol * np.where((deviation > 8 * rounding) & (deviation < 1), deviation, 1),
        )

    def read(self, samples: Samples, problems: Problems, beta: Floats, outcomes: np.ndarray) -> Answer:
        groups = problems.totals.shape[1]
        middle = outcomes["multiplier"].sum(axis=1) / groups
        return Answer(beta[::2] + beta[1::2], middle + _mean(samples, samples.y))


@dataclass
class NuRegression(EpsilonRegression):
    """Schölkopf, Smola, Williamson and Bartlett (2000): fix each direction's pull, and the tube follows."""

    nu: float

    def pose(self, samples: Samples, tol: float, magnitude: Floats) -> Problems:
        problems = super().pose(samples, tol, magnitude)
        if np.isinf(self.C):  # any tube costs too much, which leaves interpolation
            return problems
        problems.group[1::2] = 1
        problems.totals = np.outer(self.C * self.nu * samples.sum(samples.weight) / 2, [1, -1])
        return problems


def _one_group(samples: Samples, target: Floats, bound: Floats, totals: Floats, tol: float | Floats) -> Problems:
    """Each variable lies between zero and its `bound`, and all are in one group. A row's variables are adjacent."""
    zeros, per_row = np.zeros(len(totals)), len(bound) // len(samples.row)
    offsets, row = per_row * samples.offsets, samples.row.repeat(per_row) if per_row > 1 else samples.row
    low, high, group = np.minimum(bound, 0), np.maximum(bound, 0), np.zeros(len(bound), np.uint8)
    return Problems(offsets, row, target, low, high, group, totals, zeros + tol, zeros)


def _mean(samples: Samples, values: Floats) -> Floats:
    return samples.sum(samples.weight * values) / samples.sum(samples.weight)


def _scaled_to(samples: Samples, coefficient: Floats, mass: Floats) -> Floats:
    present = samples.sum(abs(coefficient))
    return coefficient * samples.spread(mass / np.where(present > 0, present, 1))
