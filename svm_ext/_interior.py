"""Mehrotra's (1992) predictor-corrector method for the solver's problem, when K = Z @ Z.T.

With w = Z.T @ beta, a multiplier b for each group, and multipliers for the two bounds, the optimum is

    Z @ w + b - target = lower - upper,    lower * (beta - low) = 0,    upper * (high - beta) = 0.

The method follows the path on which both products equal mu, as mu falls. Eliminating all else from
a Newton step leaves one positive definite system in (w, b).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpotrf

from ._types import Floats, Integers

MOST_STEPS = 120
TO_BOUNDARY = 0.995  # the share of the way to a bound that a step may go
GAP_TOL = 1e-14  # the duality gap at which to stop, relative to the size of the objective's terms
NEAR_BOUND = 0.01  # of the box; no variable is moved further than this onto a bound
REFINEMENTS = 3
CHUNK_CELLS = 2**17  # of Z, scaled at a time: they stay in cache
LEAST_CHUNK_ROWS = 1024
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
        normal, height = np.diag(self.penalised), max(LEAST_CHUNK_ROWS, CHUNK_CELLS // (rank + 1))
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


class _Point(NamedTuple):
    """An iterate, or a step between two. Row 0 of `room` and `price` is for the lower bounds."""

    u: Floats  # (w, b)
    room: Floats  # the distances to the bounds
    price: Floats  # their multipliers

    def after(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(mine + length * change for mine, change in zip(self, step, strict=True)))

    def reach(self, step: "_Point") -> float:
        """The length at which this step meets a boundary."""
        return 1 / max(np.finfo(float).tiny, -(step.room / self.room).min(), -(step.price / self.price).min())

    def gap(self) -> float:
        return float(np.vdot(self.room, self.price))


def _step(M: _Design, point: _Point, excess: Floats, imbalance: Floats) -> _Point:
    """Predict with a Newton step to mu = 0; then aim as high as that fell short, less its second-order error."""
    ratio = point.price / point.room
    theta = 1 / (ratio[0] + ratio[1])
    solve = M.normal_solver(theta)

    def newton(products: Floats | float) -> _Point:
        pull = products / point.room
        right = excess + pull[0] - pull[1]
        du = solve(M.transposed_times(theta * right) + imbalance)
        d_room = SIGNS * (theta * (right - M.times(du)))
        return _Point(du, d_room, pull - point.price - ratio * d_room)

    guess, gap = newton(0.0), point.gap()
    centring = (point.after(guess, min(1.0, point.reach(guess))).gap() / gap) ** 3
    return newton(centring * gap / point.room.size - guess.room * guess.price)


def interior_point(
    Z: Floats, place: Integers, target: Floats, low: Floats, high: Floats, group: Integers, totals: Floats, faint: float
) -> tuple[Floats, Floats]:
    """The optimal beta: with the variables that seem to belong at a bound exactly there, and as it was found.

    Variable v has row `place[v]` of Z. Multipliers below `faint` count as zero.
    """
    M = _Design(Z, place, group)
    wanted, width = np.r_[np.zeros(M.rank), totals[np.unique(group)]], high - low
    point = _Point(0 * wanted, np.array([width, width]) / 2, np.full((2, len(width)), abs(target).mean() or 1.0))
    at_bound = np.zeros(point.room.shape, bool)

    for _ in range(MOST_STEPS):
        u, room, price = point
        beta, w = np.where(room[0] < room[1], low + room[0], high - room[1]), M.penalised * u
        size = abs(beta) @ abs(target) + w @ w + abs(u @ wanted)
        if not point.gap() > GAP_TOL * size + GAP_TOL**0.5 * faint * abs(beta).sum():
            break
        step = _step(M, point, target - M.times(u), M.transposed_times(beta) - w - wanted)
        if not np.isfinite(step.room.sum() + step.price.sum()):
            break
        # Tapia's indicator: of a distance and its multiplier, the one that falls faster ends at zero.
        at_bound = step.room / room < step.price / price
        point = point.after(step, min(1.0, TO_BOUNDARY * point.reach(step)))

    at_bound &= (room < NEAR_BOUND * width) & (price > faint)
    inside, beta = beta, np.where(at_bound[0], low, np.where(at_bound[1], high, beta))
    # The free variables make up for what that did to w and to the totals.
    theta = np.where(at_bound.any(axis=0), 0, 1 / (price / room).sum(axis=0))
    solve = M.normal_solver(theta)
    for _ in range(REFINEMENTS):
        change = theta * M.times(solve(w + wanted - M.transposed_times(beta)))
        beta = np.clip(beta + np.nan_to_num(change), low, high)
    return beta, inside
