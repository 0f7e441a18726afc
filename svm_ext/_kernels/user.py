"""The user's own kernels, a matrix or a function, and the checks that they are kernels at all.

A decision value is the sum of beta[j] * K[i, j] along row i. The core sums along columns, so it gets
the transpose wherever that differs.
"""

from collections.abc import Callable

import numpy as np

from .._core.kernels.kernel import Kernel
from .._core.kernels.matrix_kernel import FunctionKernel, MatrixKernel, asymmetry
from .._core.runtime.thread_pool import ThreadPool
from .._utils.arrays import count_rows, dense, take
from .._utils.types import Data, Floats, Integers

ONE_CALL = 2**21  # Up to so many values, a function gives them all sooner than it gives some in many calls.
SAMPLE_BLOCK = 24  # Beyond that, its diagonal is read from blocks of this size, and it is checked on one.
# Values that should be equal may differ by this share of the largest, as they do after some arithmetic in float32.
ROUNDING = 1e-4


def matrix_kernel(K: Floats, rows: Integers, pool: ThreadPool, name: str = "precomputed kernel") -> Kernel:
    is_symmetric = _check_symmetry(K, name, pool)
    offsets = rows.astype(np.int64)
    values = (K if is_symmetric else dense(K.T)).reshape(-1)
    return MatrixKernel(values, offsets * len(K), offsets, np.sqrt(abs(K[rows, rows])), is_symmetric)


def callable_kernel(function: Callable, X: Data, rows: Integers, pool: ThreadPool) -> Kernel:
    def block(a: Integers, b: Integers) -> Floats:
        return call(function, take(X, rows[a]), take(X, rows[b]))

    size = len(rows)
    everything = np.arange(size)
    sample = everything[:: -(-size // SAMPLE_BLOCK)]
    if size**2 <= ONE_CALL:
        K = block(everything, everything)
        _check_batches(function, X, rows[sample], K[np.ix_(sample, sample)])
        return matrix_kernel(K, everything, pool, "kernel function")

    K = block(sample, sample)
    _check_batches(function, X, rows[sample], K)
    is_symmetric, diagonal = _check_symmetry(K, "kernel function", pool), np.empty(size)
    for top in range(0, size, SAMPLE_BLOCK):
        part = everything[top : top + SAMPLE_BLOCK]
        K = block(part, part)
        is_symmetric &= _check_symmetry(K, "kernel function", pool)
        diagonal[part] = K.diagonal()
    return FunctionKernel(lambda a, b: block(b, a).T, size, size, np.sqrt(abs(diagonal)), is_symmetric)


def call(function: Callable, A: Data, B: Data) -> Floats:
    """Ask the user's kernel for a block, and check its answer."""
    values, shape = dense(function(A, B)), (count_rows(A), count_rows(B))
    if values.shape != shape:
        raise ValueError(
            f"For {shape[0]} and {shape[1]} samples the kernel must return shape {shape}, got {values.shape}."
        )
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return values


def _check_symmetry(K: Floats, name: str, pool: ThreadPool) -> bool:
    """Raise unless K is finite and nearly symmetric. Return whether it is so to the rounding of float64."""
    share = asymmetry(K, pool)
    if not np.isfinite(share):
        raise ValueError(f"The {name} contains NaN or infinity.")
    if share > ROUNDING:
        raise ValueError(
            f"The {name} is not symmetric: K[i, j] and K[j, i] differ by up to {share:.2g} of the largest value. "
            "An SVM needs a symmetric kernel. If the difference is noise, use (K + K.T) / 2."
        )
    return bool(share <= 64 * np.finfo(float).eps)


def _check_batches(function: Callable, X: Data, rows: Integers, K: Floats) -> None:
    """Raise unless small batches of these rows give the values K, with and without equal samples among them."""
    places = np.arange(len(rows))
    for a, b in (places[::4], places[1::2]), (places[1::3], places[1::3]):
        if len(a) and len(b):
            with np.errstate(all="ignore"):
                values = dense(function(take(X, rows[a]), take(X, rows[b])))
            expected = K[np.ix_(a, b)]
            if values.shape != expected.shape or not abs(values - expected).max() <= ROUNDING * abs(K).max():
                raise ValueError(
                    "The kernel function gives two samples another value in another batch. It is asked for many "
                    "blocks, so it must not derive anything, such as a bandwidth, from A or B as a whole. Compute "
                    "that from the training data beforehand, or use kernel='precomputed'."
                )
