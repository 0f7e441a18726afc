"""The weights of the features, for the linear kernel."""

import numpy as np
import scipy.sparse as sp

from ._arrays import canonical
from ._pairs import class_pairs, functions_of
from ._storage import far_origin, moved, sample_of
from ._types import Data, Floats, Integers


def primal_weights(coefficients: Floats, sizes: Integers, vectors: Data, balanced: bool) -> Data:
    """Each function's w under the linear kernel, as sparse as the support vectors."""
    if balanced:  # the coefficients sum to zero, so an offset would only add rounding
        vectors = moved(vectors, far_origin(sample_of(vectors, np.arange(vectors.shape[0]))))
    if len(sizes) <= 2 and not sp.issparse(vectors):
        return np.einsum("fv,vd->fd", coefficients, vectors)
    row, vector = coefficients.nonzero()
    function = functions_of(len(sizes))[np.arange(len(sizes)).repeat(sizes)[vector], row]
    shape = len(class_pairs(len(sizes))), vectors.shape[0]
    mixture = sp.csr_array((coefficients[row, vector], (function, vector)), shape=shape)
    if not sp.issparse(vectors):
        return mixture @ vectors
    used, column = np.unique(vectors.indices, return_inverse=True)  # a product's workspace grows with its width
    weights = canonical(mixture @ sp.csr_array((vectors.data, column, vectors.indptr), shape=(shape[1], len(used))))
    return sp.csr_array((weights.data, used[weights.indices], weights.indptr), shape=(shape[0], vectors.shape[1]))
