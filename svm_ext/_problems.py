"""The one form of problem that the solver knows, and the data from which it is posed.

Both classes hold a batch, flat: item p is the slice `offsets[p]:offsets[p + 1]` of each array.
"""

from dataclasses import dataclass

import numpy as np

from ._types import Floats, Integers


@dataclass(slots=True)
class Samples:
    """The rows of some binary problems. `y` is the target, or +1 and -1 for two classes."""

    offsets: Integers
    row: Integers  # of the kernel, ascending within a problem
    y: Floats
    weight: Floats  # positive

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1])

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Give each row its problem's value."""
        return values.repeat(self.offsets[1:] - self.offsets[:-1], axis=0)


@dataclass(slots=True)
class Problems:
    """Minimise ``beta @ K @ beta / 2 - target @ beta`` for ``low <= beta <= high``.

    Variable v stands on `row[v]` of the kernel, and the variables of each `group` (0, or 0 and 1)
    sum to its total. A problem is solved when no pair in a group violates the KKT conditions by
    more than `tol`. If `least_margin` is positive, `tol` shrinks with the margin between the two
    groups, as far as that.
    """

    offsets: Integers
    row: Integers
    target: Floats
    low: Floats
    high: Floats
    group: Integers
    totals: Floats  # problems x groups
    tol: Floats
    least_margin: Floats
    hard_margin: bool = False  # the bounds stand for infinite ones

    def variables(self, p: int) -> slice:
        return slice(self.offsets[p], self.offsets[p + 1])

    def only(self, p: int) -> "Problems":
        own, one = self.variables(p), slice(p, p + 1)
        by_variable = self.row[own], self.target[own], self.low[own], self.high[own], self.group[own]
        offsets = self.offsets[p : p + 2] - self.offsets[p]
        by_problem = self.totals[one], self.tol[one], self.least_margin[one]
        return Problems(offsets, *by_variable, *by_problem, self.hard_margin)
