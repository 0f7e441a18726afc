"""Spend `cache_size`: on a cache of kernel rows, or on large blocks.

A row costs n values, and only support vectors need theirs. A block of all variables is symmetric,
so it costs n / 2 for each. It is the better buy if most rows will be support vectors.
"""

import numpy as np

from ._core.cached import CachedKernel, pays_to_cache, with_cache
from ._core.kernel import Kernel
from ._core.solver import TINY_PROBLEM
from ._core.sources import LinearKernel, MatrixKernel
from ._formulations import Formulation
from ._optimize import Controls
from ._training import Trainer
from ._types import Floats

COARSE_SHARE = 0.75  # of the budget; float64 rows are read only to finish
USES_PER_FIT = 3  # of a typical support vector's row
DEAR = 0.6  # the cost of a value from which computing a whole block takes longer than solving it
MOSTLY = 0.75  # of a pilot's coefficients; then about half of the whole fit's are nonzero too
PILOT_SPACINGS = (40, 8)  # more rows only lower the share, so the small pilot often spares the larger
LEAST_PILOT = 48  # rows; a problem too small for that has a kernel matrix that costs less than asking
PILOT_TOL = 0.1


def spend(
    budget: float, trainer: Trainer, formulation: Formulation, controls: Controls, weight: Floats, n_fits: int
) -> None:
    """Equip the trainer's kernel for `n_fits` fits like this one."""
    exact, coarse = trainer.kernel, trainer.kernel.coarse
    if isinstance(exact, LinearKernel | MatrixKernel):  # the one goes through w, and the other is in memory
        exact.unused_memory = budget
        return
    few_zeros = trainer.problem_rows > TINY_PROBLEM and (coarse or exact).cost > DEAR
    for spacing in PILOT_SPACINGS:
        if few_zeros and trainer.problem_rows > LEAST_PILOT * spacing:
            few_zeros = _pilot(trainer, formulation, controls, weight, spacing) > MOSTLY

    def equipped(kernel: Kernel, share: float) -> Kernel:
        if (n_fits > 1 or not few_zeros) and pays_to_cache(kernel, USES_PER_FIT * n_fits):
            kernel = with_cache(kernel, share * budget)
        kernel.few_zeros = few_zeros
        return kernel

    kernel = trainer.kernel = equipped(exact, 1 - COARSE_SHARE if coarse else 1)
    kernel.coarse = coarse and equipped(coarse, COARSE_SHARE)
    kernel.unused_memory = budget - sum(k.cache.nbytes for k in (kernel, kernel.coarse) if isinstance(k, CachedKernel))


def _pilot(trainer: Trainer, formulation: Formulation, controls: Controls, weight: Floats, spacing: int) -> float:
    """The share of nonzero coefficients in a rough fit to one in `spacing` of each class's rows."""
    part, weights = trainer.label.argsort(kind="stable")[::spacing], np.zeros((1, len(weight)))
    weights[0, part] = weight[part]
    if np.count_nonzero(trainer.class_sizes(weights)) < min(2, trainer.n_classes):  # a class too rare to be in it
        return 0
    ((model,),) = trainer.train([formulation], controls._replace(tol=max(controls.tol, PILOT_TOL)), weights)
    trainer.team.done, trainer.team.gap = 0, np.nan  # no progress has been made
    return int(np.count_nonzero(model.coefficients)) / (len(model.coefficients) * len(part))
