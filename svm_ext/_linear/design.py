"""Hand checked data to the core where they lie."""

import numpy as np
import scipy.sparse as sp

from .._core.kernels.conversions import to_sparse
from .._core.kernels.points import Points
from .._core.linear.design import DesignMatrix
from .._core.runtime.thread_pool import ThreadPool
from .._kernels.layout import SMALL
from .._kernels.origin import sample_of
from .._utils.arrays import dense
from .._utils.types import Data, Floats, Integers

SPARSE_BELOW = 0.2  # At this share of nonzeros, a sparse row is multiplied as fast as a dense one.


def design_matrix(X: Data, constant: float = 0.0, rows: Integers | slice = slice(None)) -> DesignMatrix:
    """Return these rows of X, with a last column that holds the constant."""
    if sp.issparse(X):
        values, features = X.data, dense(X.indices, X.indices.dtype)
        bounds = dense(X.indptr, np.int64)
    else:
        values, features, bounds = X.reshape(-1), None, np.arange(0, X.size + 1, X.shape[1], dtype=np.int64)
    return DesignMatrix(values, features, bounds[:-1][rows], bounds[1:][rows], X.shape[1], constant)


def in_best_storage(X: Data, pool: ThreadPool) -> Data:
    """Return an array that is nearly all zeros as a CSR matrix, and other data as they are."""
    if sp.issparse(X) or X.size <= SMALL:
        return X
    sample = sample_of(X, np.arange(len(X)))
    if np.count_nonzero(sample) >= SPARSE_BELOW * sample.size:
        return X
    start = np.arange(0, X.size, X.shape[1], dtype=np.int64)
    points = Points(X.reshape(-1), None, start, start + X.shape[1], X.shape[1])
    values, features, bounds = to_sparse(points, np.zeros(X.shape[1]), pool)
    bounds = bounds.astype(np.int32) if len(values) < 2**31 else bounds  # SciPy would widen the features to match.
    return sp.csr_array((values.astype(X.dtype, copy=False), features, bounds), X.shape)


def decision_values(X: Data, coef: Data, intercept: Floats | float, pool: ThreadPool) -> Floats:
    """Return X @ coef.T + intercept in float64, with a column for each function. Users may have assigned both."""
    coef = coef if sp.issparse(coef) else np.atleast_2d(np.asarray(coef, np.float64))
    if coef.ndim != 2 or coef.shape[1] != X.shape[1] or np.size(intercept) not in (1, coef.shape[0]) or 0 in coef.shape:
        raise ValueError(
            f"coef_ of shape {coef.shape} and intercept_ of shape {np.shape(intercept)} do not fit "
            f"each other and the {X.shape[1]} features of X."
        )
    if sp.issparse(coef):
        return dense(X @ coef.T.astype(np.float64, copy=False)) + intercept
    return design_matrix(X).evaluate(
        coef if coef.flags.aligned else coef.copy(), np.full(len(coef), intercept, np.float64), pool
    )
