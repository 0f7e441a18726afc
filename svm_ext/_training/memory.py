"""Divide `cache_size` between caches of kernel rows and the solvers' own matrices.

A cached row costs n values, and only support vectors need theirs. If the cache is too small for those, it
only thrashes. The memory then goes to one large working set, which keeps its values from round to round.
If most rows will be support vectors, that set takes them all at once, because its matrix is symmetric and
costs n / 2 for each. A rough solution for a small sample of the rows foretells which case holds.

Such pairs of many classes share the block of each class with itself, and so do tiny pairs, which need all
their values. Several fits share the whole triangle.
"""

from dataclasses import replace

import numpy as np

from .._core.kernels.block_kernel import BlockKernel, block_bytes
from .._core.kernels.cached_kernel import CachedKernel, pays_to_cache, with_cache
from .._core.kernels.formula_kernel import FormulaKernel, LinearKernel
from .._core.kernels.kernel import Kernel
from .._core.kernels.matrix_kernel import MatrixKernel
from .._core.kernels.truncated_kernel import TruncatedKernel
from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._core.solver.batch import TINY_PROBLEM_SIZE
from .._kernels.spec import KernelSpec
from .._kernels.training import Kernels
from .._utils.types import Data, Floats
from .formulations import Formulation
from .trainer import VARIABLE_BYTES, Trainer

FLOAT32_SHARE = 0.75  # The float32 cache gets this share, because float64 rows are read only to finish.
USES_PER_FIT = 3  # A fit uses a typical support vector's row so many times.
DENSE_SHARE = 0.75  # If this share of a sample's coefficients are nonzero, so are about half of the whole fit's.
FIRST_ROWS = 200  # A fit also computes about so many rows that it does not keep, which tells in a small one.
CACHED_SHARE = 0.6  # A cache pays while the rows that a sample foretells take at most this share of the memory.
SAMPLE_SPACING = 8  # The sample has one row in so many, and a first sample a fifth of those.
LEAST_SAMPLE = 48  # For a problem too small to give so many rows, the whole matrix costs less than asking.


def wants_float32(spec: KernelSpec, X: Data, problem_rows: int, cache_bytes: float) -> bool:
    """A float32 copy takes five numbers for each row besides its values, which many narrow rows cannot spare.

    With the linear kernel, it would also gain them little.
    """
    if spec.formula.kind == "linear" and VARIABLE_BYTES * X.shape[0] > cache_bytes / 2 + 8 * X.size:
        return False
    return problem_rows > TINY_PROBLEM_SIZE


def with_memory_plan(
    trainer: Trainer, formulation: Formulation, weight: Floats, problem_rows: int, n_fits: int, pool: ThreadPool
) -> Trainer:
    """Return a trainer like this one, with the caches that pay for `n_fits` fits. The solvers get the rest."""
    kernels, budget = trainer.kernels, trainer.options.memory
    # The linear kernel goes through w, a matrix is in memory already, and a truncated kernel skips most of a row.
    if isinstance(kernels.exact, (LinearKernel, MatrixKernel, TruncatedKernel)):
        return trainer
    is_tiny = problem_rows <= TINY_PROBLEM_SIZE and isinstance(kernels.exact, FormulaKernel)
    if is_tiny and _is_costly(kernels.exact) and (blocks := _blocks(kernels.exact, trainer, n_fits, pool)):
        options = trainer.options._replace(memory=budget - blocks.nbytes)
        return replace(trainer, kernels=kernels._replace(exact=blocks), options=options)

    dense_share = max(0, DENSE_SHARE - FIRST_ROWS / problem_rows)
    limit = dense_share  # Beyond this share of support vectors, a cache of rows does not pay in one fit.
    if trainer.n_classes <= 2 and pays_to_cache(kernels.float32 or kernels.exact, USES_PER_FIT):
        limit = min(limit, CACHED_SHARE * budget / (4 * problem_rows**2))
    share = _foretell_share(trainer, formulation, weight, problem_rows, limit, pool)
    is_dense, keeps_values = share > dense_share, share > limit

    if kernels.float32 and is_dense and (blocks := _blocks(kernels.float32, trainer, n_fits, pool)):
        kernels, budget = kernels._replace(float32=blocks), budget - blocks.nbytes
    if not keeps_values:
        kernels = _with_caches(kernels, budget, USES_PER_FIT * n_fits)
        budget -= sum(kernel.cache.nbytes for kernel in kernels if isinstance(kernel, CachedKernel))
    options = trainer.options._replace(memory=budget, keeps_values=keeps_values, expects_dense_solution=is_dense)
    return replace(trainer, kernels=kernels, options=options)


def _is_costly(kernel: Kernel) -> bool:
    """A whole matrix takes longer to compute than to solve from about the cost at which a cache pays."""
    return pays_to_cache(kernel, 2 * USES_PER_FIT)


def _blocks(kernel: Kernel, trainer: Trainer, n_fits: int, pool: ThreadPool) -> BlockKernel | None:
    """Return the kernel with the blocks that class pairs share, if there are several pairs and the blocks fit."""
    if trainer.n_classes > 2:
        sizes = np.bincount(trainer.label)
        for is_whole in (True, False) if n_fits > 1 else (False,):
            if block_bytes(kernel, sizes, is_whole).sum() <= trainer.options.memory * (1 if is_whole else 0.5):
                return BlockKernel(kernel, sizes, is_whole, pool)
    return None


def _with_caches(kernels: Kernels, budget: float, uses: int) -> Kernels:
    def cached(kernel: Kernel, part: float) -> Kernel:
        return with_cache(kernel, part * budget) if pays_to_cache(kernel, uses) else kernel

    if kernels.float32 is None:
        return kernels._replace(exact=cached(kernels.exact, 1))
    exact, float32 = cached(kernels.exact, 1 - FLOAT32_SHARE), cached(kernels.float32, FLOAT32_SHARE)
    return kernels._replace(exact=exact, float32=float32)


def _foretell_share(
    trainer: Trainer, formulation: Formulation, weight: Floats, problem_rows: int, limit: float, pool: ThreadPool
) -> float:
    """Return a sample's share of nonzero coefficients, roughly once it is under the limit. Cheap values give 0."""
    kernel = trainer.kernels.float32
    if kernel is None or not _is_costly(kernel):
        return 0.0
    options = trainer.options._replace(tol=max(trainer.options.tol, 0.1), needs_proof=False)
    rough = replace(trainer, options=options, progress=Progress())
    share = 1.0
    for spacing in 5 * SAMPLE_SPACING, SAMPLE_SPACING:
        # More rows only lower the share, so the small sample often spares the larger one.
        if share > limit and problem_rows > LEAST_SAMPLE * spacing:
            share = _nonzero_share(rough, formulation, weight, spacing, pool)
    return share


def _nonzero_share(trainer: Trainer, formulation: Formulation, weight: Floats, spacing: int, pool: ThreadPool) -> float:
    sample, weights = trainer.label.argsort(kind="stable")[::spacing], np.zeros((1, len(weight)))
    weights[0, sample] = weight[sample]
    ((solution,),) = trainer.solve([formulation], weights, pool)
    return int(np.count_nonzero(solution.coefficients)) / (solution.coefficients.shape[1] * len(sample))
