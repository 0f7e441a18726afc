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
VARIABLE_COST = 80  # of a step's vector operations, for each variable
ENTRY_COST = 2  # of a pass over a matrix, for each entry
PRODUCT_COST = 0.015  # per term of Z.T @ Z
CHOLESKY_COST = 0.004  # times the cube of the size

PATIENCE_PER_VARIABLE = 2e3  # SMO may first spend this,
PATIENCE_IN_MATRICES = 4  # and the price of this many whole kernel matrices,
LEAST_VALUE_COST = 0.25  # whose values it also has to read
LEAST_UPDATES = 8  # per variable; with fewer a problem is large, but not ill-conditioned
LINEAR_PATIENCE = 0.7  # or, if the rank is known to be low, this share of the jump's own price

SPARE_MEMORY = 48e6  # bytes for a factor, besides what the kernel's cache leaves unused
VECTORS = 32  # that the method holds
COPIES = 3  # of the matrix that it factorises
LARGEST_MATRIX = 4000  # rows; one factorisation must not hold up Ctrl-C
LOW_RANK_SHARE = 0.3  # of the whole matrix's cost; a wider factor takes too long to find
LEAST_VARIABLES = 1000  # fewer would save nothing
BEYOND_FREE = 1.2  # a jump gains little unless it has all the free variables, and some others
RETREAT = 3  # the factor by which a selection that is too dear shrinks
PIVOT_TOL = 8 * np.finfo(float).eps


def cost(size: Any, rank: Any) -> Any:
    step = size * (PRODUCT_COST * rank**2 + ENTRY_COST * rank + VARIABLE_COST) + _factorising(rank)
    return LEAST_PATIENCE + STEPS * step


def whole_cost(size: Any) -> Any:
    return LEAST_PATIENCE + STEPS * (size * VARIABLE_COST + _factorising(size))


def _factorising(size: Any) -> Any:
    return size**2 * (CHOLESKY_COST * size + COPIES * ENTRY_COST)


def first_patience(kernel: Kernel, problems: Problems) -> tuple[Floats, int]:
    """The work that SMO may do on each problem before the first jump, and the updates per variable."""
    size = problems.offsets[1:] - problems.offsets[:-1]
    per_value = PATIENCE_IN_MATRICES * max(kernel.cost, LEAST_VALUE_COST)
    patience = 3 * LEAST_PATIENCE + size * (PATIENCE_PER_VARIABLE + size * per_value)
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
    least = min(size, 2 + BEYOND_FREE * int(np.count_nonzero(urgency == np.inf)))
    sizes = np.arange(1, min(size, LARGEST_MATRIX) + 1.0)
    whole = int(np.count_nonzero((whole_cost(sizes) <= budget) & (8 * COPIES * sizes**2 <= memory)))
    while size >= least:
        chosen = np.sort(by_urgency[:size])
        rows, place = np.unique(row[chosen], return_inverse=True)
        allowed = budget if size > whole else LEAST_PATIENCE + LOW_RANK_SHARE * whole_cost(size)
        if (Z := _factor(kernel, rows, allowed, memory, team)) is not None:
            return chosen, LowRank, Z, place
        if size <= whole:
            return chosen, Whole, kernel.values(team, rows, rows), place
        size = max(size // RETREAT, whole)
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
    fits = 8 * (size * (rank + VECTORS) + COPIES * rank**2) <= memory
    return fits & (cost(size, rank) <= budget) & (rank <= LARGEST_MATRIX)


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
