"""Divide `cache_size` between caches of kernel rows and the solvers' own matrices.

A row costs n values, and only support vectors need theirs. The matrix of all variables is symmetric,
so it costs n / 2 for each. That is cheaper if most rows will be support vectors, which a rough
solution for a small sample of the rows foretells.
"""

from dataclasses import replace

import numpy as np

from .._core.kernels.cached_kernel import CachedKernel, pays_to_cache, with_cache
from .._core.kernels.formula_kernel import LinearKernel
from .._core.kernels.kernel import Kernel
from .._core.kernels.matrix_kernel import MatrixKernel
from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._core.solver.batch import TINY_PROBLEM_SIZE
from .._kernels.spec import KernelSpec
from .._utils.types import Data, Floats
from .formulations import Formulation
from .trainer import VARIABLE_BYTES, Trainer

FLOAT32_SHARE = 0.75  # The float32 cache gets this share, because float64 rows are read only to finish.
USES_PER_FIT = 3  # A fit uses a typical support vector's row so many times.
DENSE_SHARE = 0.75  # If this share of a sample's coefficients are nonzero, so are about half of the whole fit's.
SAMPLE_SPACING = 8  # The sample has one row in so many, and a first sample a fifth of those.
LEAST_SAMPLE = 48  # For a problem too small to give so many rows, the whole matrix costs less than asking.


def wants_float32(spec: KernelSpec, X: Data, problem_rows: int, cache_bytes: float) -> bool:
    """A float32 copy takes five numbers for each row besides its values, which many narrow rows cannot spare.

    With the linear kernel, it would also gain them little.
    """
    if spec.kind == "linear" and VARIABLE_BYTES * X.shape[0] > cache_bytes / 2 + 8 * X.size:
        return False
    return problem_rows > TINY_PROBLEM_SIZE


def expects_dense_solution(
    trainer: Trainer, formulation: Formulation, weight: Floats, problem_rows: int, pool: ThreadPool
) -> bool:
    """Return whether the whole matrix is worth computing: its values are costly, and most will be needed."""
    kernel = trainer.kernels.float32
    # The whole matrix takes longer to compute than to solve from about the cost at which a cache pays.
    if kernel is None or isinstance(kernel, LinearKernel) or not pays_to_cache(kernel, 2 * USES_PER_FIT):
        return False
    rough = replace(trainer, options=trainer.options._replace(tol=max(trainer.options.tol, 0.1)), progress=Progress())
    # More rows only lower the share, so the small sample often spares the larger one.
    spacings = (spacing for spacing in (5 * SAMPLE_SPACING, SAMPLE_SPACING) if problem_rows > LEAST_SAMPLE * spacing)
    return all(_nonzero_share(rough, formulation, weight, spacing, pool) > DENSE_SHARE for spacing in spacings)


def _nonzero_share(trainer: Trainer, formulation: Formulation, weight: Floats, spacing: int, pool: ThreadPool) -> float:
    sample, weights = trainer.label.argsort(kind="stable")[::spacing], np.zeros((1, len(weight)))
    weights[0, sample] = weight[sample]
    ((solution,),) = trainer.solve([formulation], weights, pool)
    return int(np.count_nonzero(solution.coefficients)) / (solution.coefficients.shape[1] * len(sample))


def with_memory_plan(trainer: Trainer, n_fits: int, is_dense: bool) -> Trainer:
    """Return a trainer like this one, with the caches that pay for `n_fits` fits. The solvers get the rest."""
    kernels, budget = trainer.kernels, trainer.options.memory
    # The linear kernel goes through w, and a matrix is in memory already.
    if isinstance(kernels.exact, (LinearKernel, MatrixKernel)):
        return trainer

    def cached(kernel: Kernel, share: float) -> Kernel:
        is_reused = n_fits > 1 or not is_dense
        return (
            with_cache(kernel, share * budget) if is_reused and pays_to_cache(kernel, USES_PER_FIT * n_fits) else kernel
        )

    if kernels.float32 is None:
        kernels = kernels._replace(exact=cached(kernels.exact, 1))
    else:
        exact, float32 = cached(kernels.exact, 1 - FLOAT32_SHARE), cached(kernels.float32, FLOAT32_SHARE)
        kernels = kernels._replace(exact=exact, float32=float32)
    left = budget - sum(kernel.cache.nbytes for kernel in kernels if isinstance(kernel, CachedKernel))
    options = trainer.options._replace(memory=left, expects_dense_solution=is_dense)
    return Trainer(kernels, trainer.label, trainer.n_classes, trainer.target, options, trainer.progress)
