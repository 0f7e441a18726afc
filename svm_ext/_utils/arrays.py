"""Small operations on arrays, and on whatever else users give as data."""

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from .types import Data, Integers

BATCH_CELLS = 2**22  # Work on large arrays is cut into batches, whose temporary arrays have about so many cells.


def count_rows(X: Data) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def ranges(start: Integers, length: Integers) -> Integers:
    """Return the concatenation of range(start[i], start[i] + length[i])."""
    ends = length.cumsum()
    return np.arange(ends[-1]) + (start + length - ends).repeat(length)


def take(X: Data, rows: Integers | slice) -> Data:
    """Return rows of whatever the user gave, in the same kind of container."""
    if isinstance(X, list | tuple) and not isinstance(rows, slice):
        return [X[row] for row in rows]
    if type(X) is np.ndarray and not isinstance(rows, slice):
        return X.take(rows, axis=0)
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def take_widened(X: Data, rows: Integers) -> Data:
    """Return rows of checked data in float64, without a whole copy of them in their own type."""
    if X.dtype == np.float64:
        return take(X, rows)
    out, height = np.empty((len(rows), X.shape[1])), 1 + BATCH_CELLS // 64 // X.shape[1]
    for top in range(0, len(rows), height):
        out[top : top + height] = X.take(rows[top : top + height], axis=0)
    return out


def dense(array: Data, dtype: type = np.float64) -> np.ndarray:
    """Return the array as the core can read it: C-ordered, and aligned, which one inside a mapped file need not be."""
    array = np.ascontiguousarray(array.toarray() if sp.issparse(array) else array, dtype)
    return array if array.flags.aligned else array.copy()


def sound_csr(X: Data) -> Data:
    """Return a CSR matrix whose indices are in range. X's arrays are shared or left alone."""
    X = type(X)(X)  # A shallow copy has no cached claims about its indices.
    if hasattr(X, "check_format"):
        X.check_format(full_check=True)  # SciPy's own loops trust the indices.
    return sp.csr_array(X)


def canonical(X: Data) -> Data:
    """Return a sound CSR matrix with sorted indices and no duplicates."""
    X = sound_csr(X)
    if not X.has_canonical_format:
        X = X.astype(np.float64, copy=True)
        X.sum_duplicates()
    return X


def as_sparse(array: Data) -> Data:
    """Return CSR, of the kind that scikit-learn is configured to return."""
    kind = sp.csr_array if get_config().get("sparse_interface") == "sparray" else sp.csr_matrix
    if sp.issparse(array):
        return kind(array)
    # SciPy's own conversion goes through coordinates, which take three times the memory of the result.
    is_stored = array != 0
    columns = np.broadcast_to(np.arange(array.shape[1], dtype=np.int32), array.shape)
    bounds = np.concatenate([[0], is_stored.sum(axis=1).cumsum()])
    bounds = bounds.astype(np.int32 if bounds[-1] < 2**31 else np.int64)
    return kind((array[is_stored], columns[is_stored], bounds), shape=array.shape)


def make_read_only(*values: Data) -> None:
    """Protect arrays and CSR matrices from edits in place. Anything else is left alone."""
    for value in values:
        if isinstance(value, np.ndarray):
            value.setflags(write=False)
        elif value is not None and sp.issparse(value) and value.format == "csr":
            make_read_only(value.data, value.indices, value.indptr)
