"""Equal rows with equal targets are one row with the sum of their weights, so the solver needs only one of them."""

from dataclasses import replace

import numpy as np

from .._core.kernels.formula_kernel import FormulaKernel
from .._core.training.equal_rows import first_copies, merge, share_out
from .._kernels.training import Kernels
from .._utils.types import Floats, Integers
from .problems import Problems

LEAST_SHARE = 0.03  # Fewer copies do not repay the bookkeeping.


def find_copies(kernels: Kernels, y: Floats | Integers) -> Integers | None:
    """Return the first copy of each of the kernel's rows, or None if merging does not pay."""
    if kernels.errors is None or not isinstance(kernels.exact, FormulaKernel):
        return None
    first = first_copies(kernels.exact.rows, kernels.errors.bucket, np.array(y, float))
    return first if np.count_nonzero(first != np.arange(len(first))) > LEAST_SHARE * len(first) else None


class Merged:
    """A path of problems and its betas, with one variable for all copies in each problem."""

    def __init__(self, path: list[Problems], beta: Floats, first_copy: Integers) -> None:
        self.originals = path
        kept, self.place = merge(path[0].offsets, path[0].row, first_copy)
        offsets, row = kept.searchsorted(path[0].offsets), path[0].row[kept]
        self.path = [
            replace(step, offsets=offsets, row=row, target=step.target[kept], group=step.group[kept]) for step in path
        ]
        for step in self.path:
            step.bound = np.bincount(self.place, step.bound).astype(float, copy=False)
        self.beta = np.zeros((len(path), len(kept)))
        self.beta[0] = np.bincount(self.place, beta[0])

    def share_out(self, beta: Floats) -> None:
        """Write the solutions for the original variables."""
        for step, original in enumerate(self.originals):
            share_out(self.beta[step], self.path[step].bound, self.place, original.bound, beta[step])
