"""Small operations on arrays, and on whatever else users give as data."""

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from ._types import Data, Integers


def count_rows(X: Data) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def ranges(start: Integers, length: Integers) -> Integers:
    """The concatenation of range(start[i], start[i] + length[i])."""
    ends = length.cumsum()
    return np.arange(ends[-1]) + (start + length - ends).repeat(length)


def take(X: Data, rows: Integers | slice) -> Data:
    """Rows of whatever the user gave, in the same kind of container."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    if type(X) is np.ndarray and not isinstance(rows, slice):
        return X.take(rows, axis=0)
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def dense(array: Data, dtype: type = np.float64) -> np.ndarray:
    """The array as the core can read it: C-ordered, and aligned, which one inside a mapped file need not be."""
    array = np.ascontiguousarray(array.toarray() if sp.issparse(array) else array, dtype)
    return array if array.flags.aligned else array.copy()


def canonical(X: Data) -> Data:
    """A sound CSR matrix with sorted indices and no duplicates. It shares X's arrays, or leaves them alone."""
    X = type(X)(X)  # a shallow copy, without cached claims about its indices
    if hasattr(X, "check_format"):
        X.check_format(full_check=True)  # before SciPy's own loops trust them
    X = sp.csr_array(X)
    if not X.has_canonical_format:
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
    return X


def as_sparse(array: Data) -> Data:
    """CSR, of the kind that scikit-learn is configured to return."""
    return sp.csr_array(array) if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix(array)
