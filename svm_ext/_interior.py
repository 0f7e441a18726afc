"""Mehrotra's (1992) predictor-corrector method for the solver's problem.

With a multiplier b for each group, and multipliers for the two bounds, the optimum is

    K @ beta + b - target = lower - upper,    lower * (beta - low) = 0,    upper * (high - beta) = 0.

The method follows the path on which both products equal mu, as mu falls.
"""

from typing import NamedTuple

import numpy as np

from ._newton import System
from ._types import Floats

MOST_STEPS = 120
TO_BOUNDARY = 0.995  # the share of the way to a bound that a step may go
GAP_TOL = 1e-14  # the duality gap at which to stop, relative to the size of the objective's terms
NEAR_BOUND = 0.01  # of the box; no variable is moved further than this onto a bound
REFINEMENTS = 3
SIGNS = np.array([[1.0], [-1.0]])  # of the change in the distance to each bound


class _Point(NamedTuple):
    """An iterate, or a step between two. Row 0 of `room` and `price` is for the lower bounds."""

    u: Floats  # the system's own unknowns
    room: Floats  # the distances to the bounds
    price: Floats  # their multipliers

    def after(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(mine + length * change for mine, change in zip(self, step, strict=True)))

    def reach(self, step: "_Point") -> float:
        """The length at which this step meets a boundary."""
        return 1 / max(np.finfo(float).tiny, -(step.room / self.room).min(), -(step.price / self.price).min())

    def gap(self) -> float:
        return float(np.vdot(self.room, self.price))


def _step(system: System, point: _Point, excess: Floats, imbalance: Floats) -> _Point:
    """Predict with a Newton step to mu = 0; then aim as high as that fell short, less its second-order error."""
    ratio = point.price / point.room
    solve = system.factor(1 / (ratio[0] + ratio[1]))

    def newton(products: Floats | float) -> _Point:
        pull = products / point.room
        d_u, d_beta = solve(excess + pull[0] - pull[1], imbalance)
        d_room = SIGNS * d_beta
        return _Point(d_u, d_room, pull - point.price - ratio * d_room)

    guess, gap = newton(0.0), point.gap()
    centring = (point.after(guess, min(1.0, point.reach(guess))).gap() / gap) ** 3
    return newton(centring * gap / point.room.size - guess.room * guess.price)


def interior_point(system: System, target: Floats, low: Floats, high: Floats, faint: float) -> tuple[Floats, Floats]:
    """The optimal beta: with the variables that seem to belong at a bound exactly there, and as it was found.

    Multipliers below `faint` count as zero.
    """
    u, width = np.zeros(system.n_extra + len(system.totals)), high - low
    point = _Point(u, np.array([width, width]) / 2, np.full((2, len(width)), abs(target).mean() or 1.0))
    at_bound = np.zeros(point.room.shape, bool)

    for _ in range(MOST_STEPS):
        u, room, price = point
        inside = np.where(room[0] < room[1], low + room[0], high - room[1])
        values, b = system.values(inside, u), u[system.n_extra :]
        size = abs(inside) @ abs(target) + abs(inside @ (values - b @ system.indicators)) + abs(b @ system.totals)
        if not point.gap() > GAP_TOL * size + GAP_TOL**0.5 * faint * abs(inside).sum():
            break
        step = _step(system, point, target - values, system.imbalance(inside, u))
        if not np.isfinite(step.room.sum() + step.price.sum()):
            break
        # Tapia's indicator: of a distance and its multiplier, the one that falls faster ends at zero.
        at_bound = step.room / room < step.price / price
        point = point.after(step, min(1.0, TO_BOUNDARY * point.reach(step)))

    at_bound &= (room < NEAR_BOUND * width) & (price > faint)
    beta = np.where(at_bound[0], low, np.where(at_bound[1], high, inside))
    if not at_bound.any(axis=0).all():  # the free variables make up for what that did to the values and the totals
        solve = system.factor(np.where(at_bound.any(axis=0), 0, 1 / (price / room).sum(axis=0)))
        for _ in range(REFINEMENTS):
            _, change = solve(values - system.values(beta, u), system.imbalance(beta, u))
            beta = np.clip(beta + np.nan_to_num(change), low, high)
    return beta, inside
