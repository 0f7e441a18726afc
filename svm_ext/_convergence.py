"""Tell the user about a fit that could not show its optimum."""

import sys
import warnings
from itertools import takewhile
from traceback import walk_stack
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ._optimize import Status


def warn_unsolved(report: np.ndarray, estimator: Any) -> None:
    warnings.warn(_explain(report, estimator), ConvergenceWarning, stacklevel=_callers_level())


def _explain(report: np.ndarray, estimator: Any) -> str:
    unsolved = report[report["status"] != Status.SOLVED]
    worst = unsolved[(unsolved["gap"] / unsolved["tol"]).argmax()]
    scope = f" in {len(unsolved)} of {len(report)} class pairs" if len(report) > 1 else ""
    if (unsolved["status"] == Status.NO_MARGIN).any():
        return (
            f"The margin vanishes at nu={estimator.nu}{scope}: with this kernel the classes overlap by more than "
            "nu allows, so the predictions mean little. Raise nu, or use a more flexible kernel."
        )
    cause = {
        Status.MAX_ITER: f"It stopped at max_iter={estimator.max_iter}. Raise that, or scale the features.",
        Status.ROUNDING: "Rounding in float64 could hide a violation of it. Scale the features, lower C, or raise tol.",
        Status.STALLED: "It stopped making progress, as happens when the kernel matrix is very ill-conditioned or "
        "not symmetric. Scale the features, or lower C.",
    }[worst["status"]]
    found = f"the KKT gap is {worst['gap']:.3g}, for a tolerance of {worst['tol']:.3g}"
    return f"The solver could not show optimality{scope}: {found}. {cause}"


def _callers_level() -> int:
    """The `stacklevel` of the nearest frame outside this package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
    return 1 + len(list(takewhile(lambda name: name.startswith("svm_ext."), modules)))
