"""Class labels from float32 kernel values, for those rows on which rounding cannot have changed them.

With u the unit roundoff and m terms, a float32 dot product is off by at most g |x| |z|, where g is
about (m + a few) u. So a squared distance is off by at most 2 g (|x|^2 + |z|^2), and gamma x.z + coef0
by g r(x) r(z), with r(x)^2 = gamma |x|^2 + |coef0|. Neither tanh nor exp, on negative arguments,
has a slope above 1. A power multiplies the relative error by its degree.
"""

import numpy as np

from ._core.expansion import LONGEST_SUM, Expansion
from ._core.points import Points
from ._core.readouts import SureWinners
from ._core.team import Team
from ._kernels import FLOAT32_RANGE, KernelSpec
from ._pairs import class_pairs, functions_of
from ._storage import Layout
from ._types import Floats, Integers

SHORTCUT_KINDS = ("rbf", "poly", "sigmoid")  # those that the bounds above cover
UNIT_ROUNDOFF = 2.0**-24
EXTRA_TERMS = 8  # roundings of the points, of their norms' sum, of gamma and coef0, and of a power's products
VALUE_ROUNDINGS = 16 + LONGEST_SUM  # of exp or tanh and a coefficient, and of their sum
UNDERFLOW = 2.0**-100  # counting each coefficient as this much larger covers the loss of tiny ones
USEFUL_ERROR = 0.5  # on a margin of 1; with more, too many rows would have to be done again


class Shortcut:
    def __init__(
        self, spec: KernelSpec, layout: Layout, points: Points, coefficients: Floats, sizes: Integers, team: Team
    ) -> None:
        self.spec, self.layout, self.n_classes = spec, layout, len(sizes)
        self.points = layout.narrow(points, team)
        self.points.measure(team)
        size = self._sizes(self.points)
        self.useful = 1 / FLOAT32_RANGE**2 < spec.gamma < FLOAT32_RANGE**2 and self._in_range(self.points, size)
        if self.useful:
            magnitudes = abs(coefficients) + UNDERFLOW
            self.mass, self.sized_mass = _by_function(magnitudes, sizes), _by_function(magnitudes * size, sizes)
            error, per_size = self._errors(self.points)
            self.useful = (error + per_size * size.mean()).mean() < USEFUL_ERROR

    def winners(self, expansion: Expansion, queries: Points, team: Team) -> Integers:
        """Each query's class, or -1. With two classes, 0 is the one for which the function is positive."""
        queries = self.layout.narrow(queries, team)
        queries.measure(team)
        size = self._sizes(queries)
        if not self._in_range(queries, size):
            return np.full(queries.count, -1)
        readout = SureWinners(self.n_classes, *self._errors(queries), size)
        return expansion.evaluate(self.spec.between(self.points, queries), np.arange(queries.count), readout, team)

    def _sizes(self, points: Points) -> Floats:
        """What each point contributes to the error of its values."""
        reach = self.spec.gamma * points.norms.astype(float)
        if self.spec.kind == "rbf":
            return reach
        with np.errstate(over="ignore"):
            return (reach + abs(self.spec.coef0)) ** (self.spec.degree / 2 if self.spec.kind == "poly" else 0.5)

    @staticmethod
    def _in_range(points: Points, size: Floats) -> bool:
        return bool(points.longest_norm < FLOAT32_RANGE and size.max() < FLOAT32_RANGE)

    def _errors(self, queries: Points) -> tuple[Floats, Floats]:
        """Each function's error, and what it gains for each unit of a query's size."""
        terms = max((points.stop - points.start).max() for points in (self.points, queries)) + EXTRA_TERMS
        least = VALUE_ROUNDINGS * UNIT_ROUNDOFF * self.mass

        def growth(factor: float) -> float:
            """(1 + u)^(factor * terms) - 1, and more since the sizes come from rounded norms."""
            exponent = factor * terms * UNIT_ROUNDOFF
            return float(np.expm1(exponent) * np.exp(2 * exponent)) if exponent < 1 else FLOAT32_RANGE**3

        if self.spec.kind == "rbf":
            return least + growth(2) * self.sized_mass, growth(2) * self.mass
        degree = self.spec.degree if self.spec.kind == "poly" else 1
        return least, (growth(degree) + VALUE_ROUNDINGS * UNIT_ROUNDOFF) * self.sized_mass


def _by_function(terms: Floats, sizes: Integers) -> Floats:
    """Sum an array that is laid out like the coefficients."""
    by_class = np.add.reduceat(terms, (sizes.cumsum() - sizes)[sizes > 0], axis=1)
    functions = functions_of(len(sizes))[sizes > 0].T
    return np.bincount(functions.ravel(), by_class.ravel(), len(class_pairs(len(sizes)))).astype(float)
