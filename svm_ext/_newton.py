"""The linear algebra of an interior-point step, for a kernel matrix that is given whole or as Z @ Z.T.

A has one indicator column for each group. Given theta > 0, a step solves

    (K + diag(1 / theta)) @ d_beta + A @ d_b = right,    A.T @ d_beta = totals - A.T @ beta.

Each form keeps its own unknowns `u`, which end in the groups' multipliers b.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpotrf

from ._types import Floats, Integers

CHUNK_CELLS = 2**17  # of Z, scaled at a time: they stay in cache
LEAST_CHUNK_ROWS = 1024

Step = Callable[[Floats, Floats], tuple[Floats, Floats]]  # (right, imbalance) to (d_u, d_beta)


class System:
    """Variable v has row `place[v]` of the matrix."""

    def __init__(self, matrix: Floats, place: Integers, group: Integers, totals: Floats) -> None:
        self.matrix, self.place = matrix, place
        self.indicators, self.totals = (group == np.unique(group)[:, None]).astype(float), totals[np.unique(group)]

    @property
    def n_extra(self) -> int:
        """The number of unknowns before b."""
        return 0

    def values(self, beta: Floats, u: Floats) -> Floats:
        """K @ beta + A @ b."""
        raise NotImplementedError

    def imbalance(self, beta: Floats, u: Floats) -> Floats:
        """What is wrong with the linear constraints."""
        raise NotImplementedError

    def factor(self, theta: Floats) -> Step:
        raise NotImplementedError


class Whole(System):
    """The matrix is K."""

    def values(self, beta: Floats, u: Floats) -> Floats:
        return (self.matrix @ np.bincount(self.place, beta))[self.place] + u @ self.indicators

    def imbalance(self, beta: Floats, u: Floats) -> Floats:
        return self.indicators @ beta - self.totals

    def factor(self, theta: Floats) -> Step:
        moves = theta.nonzero()[0]
        rows, A = self.place[moves], self.indicators[:, moves].T
        matrix = self.matrix.take(rows, axis=0).take(rows, axis=1)
        matrix.flat[:: len(moves) + 1] += 1 / theta[moves]
        solve = _cholesky(matrix)
        per_multiplier = np.column_stack([solve(indicator) for indicator in A.T])
        solve_multipliers = _cholesky(A.T @ per_multiplier)

        def step(right: Floats, imbalance: Floats) -> tuple[Floats, Floats]:
            unconstrained, d_beta = solve(right[moves]), np.zeros(len(theta))
            d_b = solve_multipliers(unconstrained @ A + imbalance)
            d_beta[moves] = unconstrained - per_multiplier @ d_b
            return d_b, d_beta

        return step


class LowRank(System):
    """The matrix is Z, and u = (w, b) with the further constraint w = Z.T @ beta.

    Eliminating beta leaves a system of the size of u. M stands for [Z[place], A].
    """

    @property
    def n_extra(self) -> int:
        return self.matrix.shape[1]

    def values(self, beta: Floats, u: Floats) -> Floats:
        return self._times(u)

    def imbalance(self, beta: Floats, u: Floats) -> Floats:
        return self._transposed_times(beta) - np.r_[u[: self.n_extra], self.totals]

    def factor(self, theta: Floats) -> Step:
        """Form M.T @ diag(theta) @ M, plus the identity for w."""
        rank, root = self.n_extra, np.sqrt(np.bincount(self.place, theta))
        normal = np.diag(np.r_[np.ones(rank), 0 * self.totals])
        height = max(LEAST_CHUNK_ROWS, CHUNK_CELLS // (rank + 1))
        for top in range(0, len(root), height):
            scaled = self.matrix[top : top + height] * root[top : top + height, None]
            normal[:rank, :rank] += scaled.T @ scaled
        for k, indicator in enumerate(self.indicators):
            normal[rank + k] = normal[:, rank + k] = self._transposed_times(theta * indicator)
        solve = _cholesky(normal)

        def step(right: Floats, imbalance: Floats) -> tuple[Floats, Floats]:
            d_u = solve(self._transposed_times(theta * right) + imbalance)
            return d_u, theta * (right - self._times(d_u))

        return step

    def _times(self, u: Floats) -> Floats:
        return (self.matrix @ u[: self.n_extra])[self.place] + u[self.n_extra :] @ self.indicators

    def _transposed_times(self, values: Floats) -> Floats:
        return np.r_[np.bincount(self.place, values) @ self.matrix, self.indicators @ values]


def _cholesky(matrix: Floats) -> Callable[[Floats], Floats]:
    """A solver for a symmetric matrix, which is overwritten. A ridge restores the definiteness that rounding hides."""
    scale, ridge = 1 / np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1)), np.finfo(float).eps
    matrix *= scale
    matrix *= scale[:, None]
    while True:
        matrix.flat[:: len(matrix) + 1] += ridge
        factor, failed = dpotrf(matrix.T, lower=True, clean=False)
        if not failed or ridge > 1:
            return lambda right: scale * cho_solve((factor, True), scale * right, check_finite=False)
        ridge *= 30
