"""Mehrotra's (1992) predictor-corrector method for the solver's problem, when K = Z @ Z.T.

With w = Z.T @ beta, a multiplier b for each group, and multipliers for the two bounds, the optimum is

    Z @ w + b - target = lower - upper,    lower * (beta - low) = 0,    upper * (high - beta) = 0.

The method follows the path on which both products equal mu, as mu falls. Eliminating all else from
a Newton step leaves one positive definite system in (w, b).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpotrf

from ._types import Floats, Integers

MOST_STEPS = 120
TO_BOUNDARY = 0.995  # the share of the way to a bound that a step may go
GAP_TOL = 1e-14  # the duality gap at which to stop, relative to the size of the objective's terms
REFINEMENTS = 3
CHUNK_CELLS = 2**17  # of Z, scaled at a time: they stay in cache
SIGNS = np.array([[1.0], [-1.0]])  # of the change in the distance to each bound


class _Design:
    """The matrix M = [Z[place], one indicator column for each group], without forming it."""

    def __init__(self, Z: Floats, place: Integers, group: Integers) -> None:
        self.Z, self.place, self.rank = Z, place, Z.shape[1]
        self.indicators = (group == np.unique(group)[:, None]).astype(float)
        self.penalised = np.r_[np.ones(self.rank), np.zeros(len(self.indicators))]

    def times(self, u: Floats) -> Floats:
        return (self.Z @ u[: self.rank])[self.place] + u[self.rank :] @ self.indicators

    def transposed_times(self, values: Floats) -> Floats:
        return np.r_[np.bincount(self.place, values) @ self.Z, self.indicators @ values]

    def normal_solver(self, theta: Floats) -> Callable[[Floats], Floats]:
        """Factor diag(penalised) + M.T @ diag(theta) @ M."""
        rank, root = self.rank, np.sqrt(np.bincount(self.place, theta))
        normal, height = np.diag(self.penalised), max(rank, CHUNK_CELLS // (rank + 1))
        for top in range(0, len(root), height):
            scaled = self.Z[top : top + height] * root[top : top + height, None]
            normal[:rank, :rank] += scaled.T @ scaled
        for k, indicator in enumerate(self.indicators):
            normal[rank + k] = normal[:, rank + k] = self.transposed_times(theta * indicator)
        scale, ridge = 1 / np.sqrt(np.where(normal.diagonal() > 0, normal.diagonal(), 1)), np.finfo(float).eps
        normal *= np.outer(scale, scale)
        while True:  # near the end, rounding can hide the identity matrix in the sum
            factor, failed = dpotrf(normal + ridge * np.eye(len(normal)), lower=True)
            if not failed or ridge > 1:
                return lambda right: scale * cho_solve((factor, True), scale * right, check_finite=False)
            ridge *= 30


def interior_point(
    Z: Floats,
    place: Integers,
    target: Floats,
    low: Floats,
    high: Floats,
    group: Integers,
    totals: Floats,
    negligible: float,
) -> Floats:
    """The optimal beta, with the variables that belong at a bound exactly there. Variable v has row place[v] of Z."""
    M = _Design(Z, place, group)
    wanted = np.r_[np.zeros(M.rank), totals[np.unique(group)]]
    width = high - low
    room = np.array([width, width]) / 2  # to the lower and the upper bound
    price = np.full_like(room, abs(target).mean() or 1.0)  # their multipliers
    u = np.zeros(len(wanted))  # (w, b)
    at_bound = np.zeros(room.shape, bool)

    with np.errstate(all="ignore"):
        for step in range(MOST_STEPS):
            beta = np.where(room[0] < room[1], low + room[0], high - room[1])
            excess = target - M.times(u)
            imbalance = M.transposed_times(beta) - M.penalised * u - wanted
            gap = np.vdot(room, price)
            size = abs(beta) @ abs(target) + u[: M.rank] @ u[: M.rank] + abs(u * wanted).sum()
            if not gap > GAP_TOL * size + GAP_TOL**0.5 * negligible * abs(beta).sum():
                break
            ratio = price / room
            theta = 1 / (ratio[0] + ratio[1])
            solve = M.normal_solver(theta)

            def newton(aim: Floats | float) -> tuple[Floats, Floats, Floats, float]:
                pull = aim / room
                right = excess + pull[0] - pull[1]
                du = solve(M.transposed_times(theta * right) + imbalance)
                d_room = SIGNS * (theta * (right - M.times(du)))
                d_price = pull - price - ratio * d_room
                return du, d_room, d_price, 1 / max(1e-9, -(d_room / room).min(), -(d_price / price).min())

            du, d_room, d_price, length = newton(0.0)
            length = min(1.0, length)
            centring = (np.vdot(room + length * d_room, price + length * d_price) / gap) ** 3
            du, d_room, d_price, length = newton(centring * gap / room.size - d_room * d_price)
            length = min(1.0, TO_BOUNDARY * length)
            if not (length > 0 and np.isfinite(du).all()):
                break
            # Tapia's indicator: of a distance and its multiplier, the one that falls faster ends at zero.
            at_bound = d_room / room < d_price / price
            u, room, price = u + length * du, room + length * d_room, price + length * d_price

        at_bound &= (room < width / 100) & (price > negligible)
        snapped = np.where(at_bound[0], low, np.where(at_bound[1], high, beta))
        # The free variables make up for what that did to w and to the totals.
        theta = np.where(at_bound.any(axis=0), 0, theta)
        solve, aim = M.normal_solver(theta), M.penalised * u + wanted
        for _ in range(REFINEMENTS):
            change = theta * M.times(solve(aim - M.transposed_times(snapped)))
            snapped = np.clip(snapped + np.nan_to_num(change), low, high)
        return snapped
