"""A second-order jump toward the optimum, for problems on which SMO crawls.

Those are the ill-conditioned ones, so their kernel has a low numerical rank: K = Z @ Z.T with few
columns in Z. An interior-point method then needs a few dozen small Cholesky factorisations,
however the data are scaled (Fine and Scheinberg 2001). For the linear kernel Z is the data.
"""

import numpy as np

from ._core.kernel import Kernel
from ._core.sources import LinearKernel
from ._core.team import Team
from ._interior import interior_point
from ._kernels import diagonal
from ._problems import Problems
from ._storage import dense_rows
from ._threads import serial_blas
from ._types import Floats, Integers

import os
# Costs are in the core's unit, rough nanoseconds on one core.
STEPS = 25  # of a typical interior-point run
LEAST_PATIENCE = 3e6  # what those steps cost in Python alone
PATIENCE_IN_MATRICES = 4  # SMO may first spend the price of this many whole kernel matrices
LEAST_MEMORY = 32e6  # bytes; a factor may have this much, however small the cache
PIVOT_TOL = 8 * np.finfo(float).eps


def cost(size: float | Integers, rank: float) -> float | Floats:
    return LEAST_PATIENCE + STEPS * (size * (0.015 * rank**2 + 2 * rank + 80) + 0.01 * rank**3)


def first_patience(kernel: Kernel, problems: Problems) -> Floats:
    """The work that SMO may do on each problem before the first jump."""
    size = problems.offsets[1:] - problems.offsets[:-1]
    patience = 3 * LEAST_PATIENCE + size * (2e3 + size * (PATIENCE_IN_MATRICES * max(kernel.cost, 0.25)))
    if isinstance(kernel, LinearKernel):
        return np.minimum(patience, float(os.environ.get("T_PAT", 0.5)) * cost(size, kernel.rows.n_features))
    return patience


def jump(
    kernel: Kernel,
    problem: Problems,
    beta: Floats,
    gradient: Floats,
    multiplier: Floats,
    budget: float,
    memory: float,
    team: Team,
) -> bool:
    """Solve for as many variables as the budget allows, holding the rest. Say whether `beta` improved."""
    excess = gradient - multiplier[problem.group]
    urgency = np.maximum(np.where(beta < problem.high, excess, -np.inf), np.where(beta > problem.low, -excess, -np.inf))
    urgency[(problem.low < beta) & (beta < problem.high)] = np.inf
    by_urgency, size = np.argsort(-urgency, kind="stable"), len(beta)
    with serial_blas():
        while True:
            chosen = np.sort(by_urgency[:size])
            rows, place = np.unique(problem.row[chosen], return_inverse=True)
            Z = _factor(kernel, rows, 2 * budget, max(memory, LEAST_MEMORY), team)
            if Z is not None:
                break
            size //= 2
            if size < max(2, np.count_nonzero(urgency == np.inf) // 2):
                return False

        held = beta.copy()
        held[chosen] = 0
        used = held.nonzero()[0]
        target = problem.target[chosen] - kernel.times(team, problem.row[used], held[used], problem.row[chosen])
        group = problem.group[chosen]
        totals = problem.totals[0] - np.bincount(problem.group, held, problem.totals.shape[1])
        proposal = interior_point(Z, place, target, problem.low[chosen], problem.high[chosen], group, totals)

    def objective(values: Floats) -> float:
        pull = kernel.times(team, problem.row[chosen], values, problem.row[chosen])
        return float((values * (pull / 2 - target + multiplier[group])).sum())

    if os.environ.get("T_TRACE"): print("jump", Z.shape, objective(proposal), objective(beta[chosen]), flush=True)
    improved = objective(proposal) < objective(beta[chosen])
    if improved:
        beta[chosen] = proposal
    return improved


def _factor(kernel: Kernel, rows: Integers, budget: float, memory: float, team: Team) -> Floats | None:
    """Z with Z @ Z.T = K[rows][:, rows] to rounding, or None if it would be too wide to afford."""
    ranks = np.arange(1, min(len(rows), memory / (8 * len(rows)) / 2) + 1)
    if isinstance(kernel, LinearKernel) and (width := kernel.rows.n_features) <= len(rows):
        memory += 2 * kernel.rows.values.nbytes
        if cost(len(rows), width) <= 2 * budget and 8 * width * (len(rows) + 3 * width) <= memory:
            return dense_rows(kernel.rows, rows)
    return _pivoted_cholesky(kernel, rows, np.count_nonzero(cost(len(rows), ranks) <= budget), team)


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
