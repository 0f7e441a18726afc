"""Explain a fit that could not show its optimum."""

from typing import NamedTuple

import numpy as np

from .._core.solver.stopping import Status


class Shortfall(NamedTuple):
    """How many problems are not solved, and the worst of them."""

    n_unsolved: int
    status: int
    gap: float
    tol: float

    @classmethod
    def of(cls, outcomes: np.ndarray, earlier: Shortfall | None) -> Shortfall:
        """Add the solver's outcomes to those of earlier batches."""
        unsolved = outcomes[outcomes["status"] != Status.SOLVED]
        found = [cls(0, *values) for values in unsolved[["status", "gap", "tol"]].tolist()] + [earlier] * bool(earlier)
        worst = max(filter(None, found), key=lambda one: (one.status == Status.NO_MARGIN, one.gap / one.tol))
        return worst._replace(n_unsolved=len(unsolved) + (earlier.n_unsolved if earlier else 0))

    def explain(self, n_problems: int, nu: float | None, max_iter: int, time_limit: float | None) -> str:
        scope = f" in {self.n_unsolved} of {n_problems} class pairs" if n_problems > 1 else ""
        if self.status == Status.NO_MARGIN:
            return (
                f"The margin vanishes at nu={nu}{scope}: with this kernel the classes overlap by more than "
                "nu allows, so the predictions mean little. Raise nu, or use a more flexible kernel."
            )
        cause = {
            Status.MAX_ITER: f"It stopped at max_iter={max_iter}. Raise that, or scale the features.",
            Status.TIME_LIMIT: out_of_time(time_limit),
            Status.ROUNDING: "Rounding in float64 could hide a violation of it. "
            "Scale the features, lower C, or raise tol.",
            Status.STALLED: "It stopped making progress, as happens when the kernel matrix is very ill-conditioned. "
            "Scale the features, or lower C.",
        }[Status(self.status)]
        found = f"the KKT gap is {self.gap:.3g}, for a tolerance of {self.tol:.3g}"
        return f"The solver could not show optimality{scope}: {found}. {cause}"


def out_of_time(time_limit: float | None) -> str:
    return f"It stopped at time_limit={time_limit}. With warm_start=True, the next fit goes on from here."
