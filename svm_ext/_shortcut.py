"""Class labels from float32 RBF values, for those rows on which rounding cannot have changed them.

With u the unit roundoff and m terms in a dot product, a float32 squared distance is off by at most
(m + a few) u (|x| + |z|)^2 <= 2 (m + a few) u (|x|^2 + |z|^2). On negative arguments exp has a slope
below 1, so a kernel value is off by at most gamma times that, plus the rounding of exp and the sums.
"""

import numpy as np

from ._core.expansion import Expansion
from ._core.points import Points
from ._core.readouts import SureWinners
from ._core.team import Team
from ._kernels import FLOAT32_RANGE, KernelSpec
from ._pairs import class_pairs, functions_of
from ._storage import Layout
from ._types import Floats, Integers

UNIT_ROUNDOFF = 2.0**-24
EXTRA_TERMS = 8  # roundings of the points, of their norms' sum, and of gamma
VALUE_ROUNDINGS = 64  # of exp and a coefficient, and of the 48 terms at most that are summed in float32
USEFUL_ERROR = 0.5  # on a margin of 1; with more, too many rows would have to be done again


class Shortcut:
    def __init__(
        self, spec: KernelSpec, layout: Layout, points: Points, coefficients: Floats, sizes: Integers, team: Team
    ) -> None:
        self.spec, self.layout, self.n_classes = spec, layout, len(sizes)
        self.useful = 1 / FLOAT32_RANGE**2 < spec.gamma < FLOAT32_RANGE**2 and points.longest_norm < FLOAT32_RANGE
        if not self.useful:
            return
        self.points = layout.narrow(points, team)
        self.points.measure(team)
        self.mass = _by_function(abs(coefficients), sizes)
        self.weighted_norms = _by_function(abs(coefficients) * self.points.norms, sizes)
        error, per_norm = self._errors(self.points)
        self.useful = (error + per_norm * self.points.norms.mean()).mean() < USEFUL_ERROR

    def winners(self, expansion: Expansion, queries: Points, team: Team) -> Integers:
        """Each query's class, or -1. With two classes, 0 is the one for which the function is positive."""
        queries = self.layout.narrow(queries, team)
        queries.measure(team)
        readout = SureWinners(self.n_classes, *self._errors(queries), queries.norms)
        return expansion.evaluate(self.spec.between(self.points, queries), np.arange(queries.count), readout, team)

    def _errors(self, queries: Points) -> tuple[Floats, Floats]:
        terms = max((points.stop - points.start).max() for points in (self.points, queries)) + EXTRA_TERMS
        growth = np.expm1(2 * terms * UNIT_ROUNDOFF) * (1 + terms * UNIT_ROUNDOFF)  # the norms are rounded too
        rate = self.spec.gamma * growth
        return VALUE_ROUNDINGS * UNIT_ROUNDOFF * self.mass + rate * self.weighted_norms, rate * self.mass


def _by_function(terms: Floats, sizes: Integers) -> Floats:
    """Sum an array that is laid out like the coefficients."""
    by_class = np.add.reduceat(terms, (sizes.cumsum() - sizes)[sizes > 0], axis=1)
    functions = functions_of(len(sizes))[sizes > 0].T
    return np.bincount(functions.ravel(), by_class.ravel(), len(class_pairs(len(sizes)))).astype(float)
