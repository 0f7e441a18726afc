"""Take problems to their optimum: by SMO, and where that crawls, by second-order jumps between its runs."""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from ._core.batch import solve
from ._core.kernel import Kernel
from ._core.team import Team
from ._jump import first_patience, jump
from ._problems import Problems
from ._types import Floats

EPSILON = np.finfo(float).eps
FLOAT32_UNITS = 1e15  # gradients within this factor of 1 leave room in float32 for the kernel's own scale
STALLED_AFTER = 8  # times the work that had been done when there last was progress
LEAST_PROGRESS = 1e-4  # of the objective, unless the gap halves
JUMP_BUDGET = 3  # times the last run's; the runs before it have together cost about twice that one
GROWTH_AFTER_JUMP = 1.3  # budgets otherwise double; but a jump that could be afforded will be again
SHARE_AFTER_JUMP = 0.5  # SMO has then only to finish, or to find out who was missing from the jump
HARD_MARGIN_TOL = 1e-3  # data count as separable if float64 can place the margin this well
BEYOND_DOUBT = 100  # times the coefficients at which it no longer can


class Status(IntEnum):
    SOLVED = 0
    MAX_ITER = 1
    ROUNDING = 2
    STALLED = 3
    NO_MARGIN = 4


REPORT = np.dtype([("status", np.int8), ("gap", float), ("tol", float), ("updates", np.int64)])


class Controls(NamedTuple):
    tol: float
    max_updates: int
    shrinking: bool


def optimize(
    kernel: Kernel, path: list[Problems], beta: Floats, controls: Controls, team: Team
) -> tuple[np.ndarray, np.ndarray]:
    """Solve each step of a path into its row of `beta`, of which the first holds the start.

    Return the solver's outcome and a REPORT, by step and problem.
    """
    path = [_capped(kernel, problems) for problems in path]
    precise = kernel.coarse is not None and not all(map(_fits_float32, path))
    patience, least_updates = first_patience(kernel, path[0])
    gradient, outcomes = solve(
        kernel, path, beta, team, controls.max_updates, patience, least_updates, controls.shrinking, precise
    )
    report = np.zeros(outcomes.shape, REPORT)
    unsolved = ~(outcomes["gap"] + outcomes["rounding"] <= outcomes["tol"])
    if path[0].least_margin[0]:
        unsolved |= outcomes["margin"] <= [problems.least_margin for problems in path]
    for step, p in zip(*unsolved.nonzero(), strict=True):
        problem, own = path[step].only(p), (step, path[step].variables(p))
        outcome = _persist(kernel, problem, beta[own], gradient[own], outcomes[step, p], patience[p], controls, team)
        outcomes[step, p], report["status"][step, p] = outcome, _status(problem, outcome, controls)
    for field in ("gap", "tol", "updates"):
        report[field] = outcomes[field]
    return outcomes, report


def _fits_float32(problems: Problems) -> bool:
    largest = max(abs(problems.target).max(), abs(problems.totals).max())
    return bool(problems.tol.min() > 1 / FLOAT32_UNITS and largest < FLOAT32_UNITS)


def _persist(
    kernel: Kernel,
    problem: Problems,
    beta: Floats,
    gradient: Floats,
    outcome: np.void,
    patience: float,
    controls: Controls,
    team: Team,
) -> np.void:
    """Alternate jumps and SMO on growing budgets, so that the one that does not help wastes only a share."""
    best_gap = best_objective = np.inf
    last_gap = 0.0  # before the last run, if that was SMO alone
    spent = spent_at_progress = patience
    while _status(problem, outcome, controls) == Status.STALLED:
        objective = -(beta * (problem.target + gradient)).sum() / 2
        if outcome["gap"] < best_gap / 2 or objective < best_objective - LEAST_PROGRESS * abs(objective):
            best_gap, best_objective = min(best_gap, outcome["gap"]), min(best_objective, objective)
            spent_at_progress = spent
        elif spent > STALLED_AFTER * spent_at_progress:
            break
        gap = outcome["gap"]
        nearly_there = gap < last_gap and gap * (gap / last_gap) ** 2 < outcome["tol"]  # after a run twice as long
        jumped = not nearly_there and jump(kernel, problem, beta, gradient, outcome, JUMP_BUDGET * patience, team)
        last_gap = 0.0 if jumped else gap
        patience *= GROWTH_AFTER_JUMP if jumped else 2
        allowed, updates = np.array([patience * (SHARE_AFTER_JUMP if jumped else 1)]), outcome["updates"]
        (gradient,), ((outcome,),) = solve(
            kernel, [problem], beta[None], team, controls.max_updates - updates, allowed, 0, controls.shrinking, jumped
        )
        outcome["updates"] += updates
        spent += patience
    return outcome


def _status(problem: Problems, outcome: np.void, controls: Controls) -> Status:
    gap, tol, rounding = outcome["gap"], outcome["tol"], outcome["rounding"]
    if not np.isfinite(gap + rounding):
        raise ValueError("The solution overflows float64. Scale the data, or lower C.")
    if problem.hard_margin and rounding > HARD_MARGIN_TOL * tol / controls.tol:
        raise ValueError(
            "C=inf asks for a hard margin, but as far as float64 can tell the data are not separable with this "
            "kernel (in regression: no function stays inside the tube). Use a finite C."
        )
    settled = gap <= max(tol - rounding, outcome["floor"])
    if not settled:
        return Status.MAX_ITER if outcome["updates"] >= controls.max_updates else Status.STALLED
    if problem.least_margin[0] and outcome["margin"] <= problem.least_margin[0]:
        return Status.NO_MARGIN
    return Status.SOLVED if gap + rounding <= tol else Status.ROUNDING


def _capped(kernel: Kernel, problems: Problems) -> Problems:
    """Replace infinite bounds by ones so large that a variable which reaches them shows inseparability."""
    if problems.high[0] - problems.low[0] < np.inf:
        return problems
    magnitude = np.asarray(kernel.magnitude)
    typical = np.median(magnitude[magnitude > 0]) if magnitude.any() else 1.0
    cap = BEYOND_DOUBT * HARD_MARGIN_TOL * max(1.0, abs(problems.target).max()) / (EPSILON * typical**2)
    return replace(problems, low=np.maximum(problems.low, -cap), high=np.minimum(problems.high, cap), hard_margin=True)
