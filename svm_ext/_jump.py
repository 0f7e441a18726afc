"""A second-order jump toward the optimum, for problems on which SMO crawls.

Those are the ill-conditioned ones. An interior-point method needs a few dozen Cholesky
factorisations, however the data are scaled. They are small if the kernel has a low numerical rank:
K = Z @ Z.T with few columns in Z (Fine and Scheinberg 2001). For the linear kernel Z is the data.
"""

from typing import Any

import numpy as np

from ._core.kernel import Kernel
from ._core.sources import LinearKernel
from ._core.team import Team
from ._interior import interior_point
from ._kernels import diagonal
from ._newton import LowRank, System, Whole
from ._problems import Problems
from ._storage import dense_rows
from ._threads import serial_blas
from ._types import Floats, Integers

# Costs are in the core's unit, rough nanoseconds on one core.
STEPS = 25  # of a typical interior-point run
LEAST_PATIENCE = 3e6  # what those steps cost in Python alone
PATIENCE_IN_MATRICES = 4  # SMO may first spend the price of this many whole kernel matrices
LEAST_UPDATES = 8  # per variable; with fewer a problem is large, but not ill-conditioned
LINEAR_PATIENCE = 0.7  # or, if the rank is known to be low, this share of the jump's own price
SPARE_MEMORY = 48e6  # bytes for a factor, besides what the kernel's cache leaves unused
LARGEST_WHOLE = 4000  # variables; one factorisation must not hold up Ctrl-C
LOW_RANK_SHARE = 0.3  # of the whole matrix's cost; a wider factor takes too long to find
LEAST_VARIABLES = 1000  # fewer would save nothing
PIVOT_TOL = 8 * np.finfo(float).eps


def cost(size: Any, rank: Any) -> Any:
    return LEAST_PATIENCE + STEPS * (size * (0.015 * rank**2 + 2 * rank + 80) + 0.01 * rank**3)


def whole_cost(size: Any) -> Any:
    return LEAST_PATIENCE + STEPS * size**2 * (0.004 * size + 6)


def first_patience(kernel: Kernel, problems: Problems) -> tuple[Floats, int]:
    """The work that SMO may do on each problem before the first jump, and the updates per variable."""
    size = problems.offsets[1:] - problems.offsets[:-1]
    patience = 3 * LEAST_PATIENCE + size * (2e3 + size * (PATIENCE_IN_MATRICES * max(kernel.cost, 0.25)))
    if isinstance(kernel, LinearKernel):
        return np.minimum(patience, LINEAR_PATIENCE * cost(size, kernel.rows.n_features)), 0
    return patience, LEAST_UPDATES


def jump(
    kernel: Kernel, problem: Problems, beta: Floats, gradient: Floats, outcome: np.void, budget: float, team: Team
) -> bool:
    """Solve for as many variables as the budget allows, holding the rest. Say whether `beta` improved."""
    multiplier = outcome["multiplier"][problem.group]
    excess, rises, falls = gradient - multiplier, beta < problem.high, beta > problem.low
    urgency = np.where(rises & falls, np.inf, np.where(rises, excess, -excess))
    with serial_blas(), np.errstate(all="ignore"):  # a breakdown shows as a proposal that is no improvement
        if (found := _choose(kernel, problem.row, urgency, outcome["gap"], budget, team)) is None:
            return False
        chosen, form, matrix, place = found
        rows, group, held = problem.row[chosen], problem.group[chosen], beta.copy()
        held[chosen] = 0
        target = problem.target[chosen] - kernel.times(team, problem.row[held != 0], held[held != 0], rows)
        totals = problem.totals[0] - np.bincount(problem.group, held, problem.totals.shape[1])
        low, high = problem.low[chosen], problem.high[chosen]
        system = form(matrix, place, group, totals)
        for proposal in interior_point(system, target, low, high, problem.least_margin[0]):
            change = proposal - beta[chosen]
            slope = target - multiplier[chosen] - kernel.times(team, rows, beta[chosen] + change / 2, rows)
            if change @ slope > -outcome["rounding"] * abs(change).sum():
                beta[chosen] = proposal
                return True
    return False


def _choose(
    kernel: Kernel, row: Integers, urgency: Floats, gap: float, budget: float, team: Team
) -> tuple[Integers, type[System], Floats, Integers] | None:
    """The most urgent variables that are affordable, their kernel in some form, and each one's row in that."""
    by_urgency, memory = np.argsort(-urgency, kind="stable"), SPARE_MEMORY + kernel.unused_memory
    size = min(len(row), LEAST_VARIABLES + 2 * int(np.count_nonzero(urgency > -gap)))
    least = min(size, 2 + 1.2 * int(np.count_nonzero(urgency == np.inf)))  # without all free ones it gains little
    sizes = np.arange(1, min(size, LARGEST_WHOLE) + 1.0)
    whole = int(np.count_nonzero((whole_cost(sizes) <= budget) & (3 * 8 * sizes**2 <= memory)))  # K and two copies
    while size >= least:
        chosen = np.sort(by_urgency[:size])
        rows, place = np.unique(row[chosen], return_inverse=True)
        allowed = budget if size > whole else LEAST_PATIENCE + LOW_RANK_SHARE * whole_cost(size)
        if (Z := _factor(kernel, rows, allowed, memory, team)) is not None:
            return chosen, LowRank, Z, place
        if size <= whole:
            return chosen, Whole, kernel.values(team, rows, rows), place
        size = max(size // 3, whole)
    return None


def _factor(kernel: Kernel, rows: Integers, budget: float, memory: float, team: Team) -> Floats | None:
    """Z with Z @ Z.T = K[rows][:, rows] to rounding, or None if it would be too wide to afford."""
    size = len(rows)
    if isinstance(kernel, LinearKernel):
        width, room = kernel.rows.n_features, memory + 2 * kernel.rows.values.nbytes
        if width <= size and _affordable(size, width, budget, room):
            return dense_rows(kernel.rows, rows)
    most = np.count_nonzero(_affordable(size, np.arange(1, size + 1.0), budget, memory))
    return _pivoted_cholesky(kernel, rows, int(most), team)


def _affordable(size: Any, rank: Any, budget: float, memory: float) -> Any:
    """The memory holds Z, the method's vectors, and the normal matrix with its temporaries."""
    return (cost(size, rank) <= budget) & (8 * (size * (rank + 32) + 3 * rank**2) <= memory)


def _pivoted_cholesky(kernel: Kernel, rows: Integers, most: int, team: Team) -> Floats | None:
    residual = diagonal(kernel, rows, team)
    negligible, columns = PIVOT_TOL * abs(residual), np.empty((most, len(rows)))
    for rank in range(most + 1):
        residual[residual <= negligible * np.sqrt(1 + rank)] = 0
        pivot = residual.argmax()
        if residual[pivot] == 0:
            return columns[:rank].T
        if rank == most:
            break
        column = kernel.values(team, rows[pivot : pivot + 1], rows)[0] - columns[:rank, pivot] @ columns[:rank]
        # Cauchy-Schwarz bounds each entry. Only rounding, or an indefinite kernel, can exceed that.
        reach = np.sqrt(residual + negligible * np.sqrt(1 + rank))
        columns[rank] = np.clip(column / np.sqrt(residual[pivot]), -reach, reach)
        residual -= columns[rank] ** 2
        residual[pivot] = 0
    return None
