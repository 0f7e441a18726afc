"""The one form of problem that the solver knows, and the samples from which it is built.

Both classes hold a batch in flat arrays: item p is the slice `offsets[p]:offsets[p + 1]` of each.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from .._utils.types import Floats, Integers

HARD_MARGIN_TOL = 1e-3  # Data count as separable if float64 can place the margin this well.


@dataclass(slots=True)
class Samples:
    """The rows of some binary problems. `y` is the target, or +1 and -1 for two classes."""

    offsets: Integers
    row: Integers  # These are rows of the kernel, and ascend within a problem.
    y: Floats
    weight: Floats  # All weights are positive.

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def sum(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.offsets[:-1])

    def mean(self, values: Floats) -> Floats:
        return self.sum(self.weight * values) / self.sum(self.weight)

    def broadcast(self, values: np.ndarray) -> np.ndarray:
        """Give each row its problem's value."""
        return values.repeat(self.offsets[1:] - self.offsets[:-1], axis=0)


@dataclass(slots=True)
class Problems:
    """Minimise ``beta @ K @ beta / 2 - target @ beta``, where each beta lies between zero and its `bound`.

    Variable v stands on `row[v]` of the kernel, and a row has one or two adjacent variables. Those of each
    `group`, which is 0 or 1, sum to its total. A problem is solved when no pair within a group violates
    the KKT conditions by more than `tol`. That shrinks with the problem's `unit`, and a margin
    counts as none below `least_margin`.
    """

    offsets: Integers
    row: Integers
    target: Floats
    bound: Floats
    group: Integers
    totals: Floats  # There is a row for each problem, and a column for each group.
    tol: Floats
    least_margin: Floats
    unit: Literal["fixed", "spread", "margin"] = "fixed"
    max_rounding: float = np.inf  # With rounding beyond this many times `tol`, a hard margin is impossible.

    @classmethod
    def of(cls, samples: Samples, target: Floats, bound: Floats, tol: float | Floats) -> Problems:
        """Return problems whose variables are all in one group, and sum to zero."""
        zeros, per_row = np.zeros(len(samples)), len(bound) // len(samples.row)
        row = samples.row.repeat(per_row) if per_row > 1 else samples.row
        group = np.zeros(len(bound), np.uint8)
        return cls(per_row * samples.offsets, row, target, bound, group, zeros[:, None], zeros + tol, zeros)

    def part(self, first: int, stop: int) -> Problems:
        offsets = self.offsets[first : stop + 1]
        own = slice(offsets[0], offsets[-1])
        return replace(
            self,
            offsets=offsets - offsets[0],
            **{name: getattr(self, name)[own] for name in ("row", "target", "bound", "group")},
            **{name: getattr(self, name)[first:stop] for name in ("totals", "tol", "least_margin")},
        )

    def replace_infinite_bounds(self, tol: float, magnitude: Floats) -> None:
        """Use bounds so large that a variable which comes near them shows the data to be inseparable."""
        if abs(self.bound[0]) < np.inf:
            return
        typical = np.median(magnitude[magnitude > 0]) if magnitude.any() else 1.0
        inseparable_from = HARD_MARGIN_TOL * max(1.0, abs(self.target).max()) / (np.finfo(float).eps * typical**2)
        self.bound = np.copysign(100 * inseparable_from, self.bound)
        self.max_rounding = HARD_MARGIN_TOL / tol
