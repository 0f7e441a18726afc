"""The weights of the features, for the linear kernel."""

import numpy as np
import scipy.sparse as sp

from .._core.prediction.pairs import sum_by_function
from .._kernels.origin import far_origin, moved, sample_of
from .._utils.arrays import canonical
from .._utils.pairs import count_functions, pair_number
from .._utils.types import Data, Floats, Integers


def centred_vectors(coefficients: Floats, sizes: Integers, vectors: Data) -> Data:
    """Return vectors that give the same weights, without the cancellation that an offset would cause.

    An offset can be removed if each function's coefficients sum to zero, as they do except for one class.
    """
    origin = far_origin(sample_of(vectors, np.arange(vectors.shape[0])))
    if origin is None:
        return vectors
    sums = sum_by_function(coefficients, sizes, np.ones(len(coefficients)))
    largest = max(coefficients.max(), -coefficients.min())
    rounding = 64 * np.finfo(float).eps * len(coefficients) * largest
    return moved(vectors, origin) if max(sums.max(), -sums.min()) <= rounding else vectors


def primal_weights(coefficients: Floats, sizes: Integers, vectors: Data) -> Data:
    """Return each function's w, as sparse as the vectors."""
    n_classes = len(sizes)
    if n_classes <= 2 and not sp.issparse(vectors):
        return np.einsum("vf,vd->fd", coefficients, vectors)
    vector, column = coefficients.nonzero()
    own = np.arange(n_classes).repeat(sizes)[vector]
    function = pair_number(own, column + (column >= own), n_classes)
    shape = count_functions(n_classes), vectors.shape[0]
    mixture = sp.csr_array((coefficients[vector, column], (function, vector)), shape=shape)
    if not sp.issparse(vectors):
        return mixture @ vectors
    used, place = np.unique(vectors.indices, return_inverse=True)  # A product's workspace grows with its width.
    weights = canonical(mixture @ sp.csr_array((vectors.data, place, vectors.indptr), shape=(shape[1], len(used))))
    return sp.csr_array((weights.data, used[weights.indices], weights.indptr), shape=(shape[0], vectors.shape[1]))


def count_weights(coefficients: Floats, sizes: Integers, vectors: Data) -> int:
    """Return a bound on the number of values that `primal_weights` would store."""
    cells = count_functions(len(sizes)) * vectors.shape[1]
    if not sp.issparse(vectors):
        return cells
    return min(cells, int((np.count_nonzero(coefficients, axis=1) * np.diff(vectors.indptr)).sum()))
