"""Check and convert input.

scikit-learn's validation takes longer than a small fit. So arrays that are plainly valid bypass it.
Everything else goes through it, and gets its conversions and its errors.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from .._utils.arrays import canonical, dense, sound_csr
from .._utils.types import Data, Floats, Integers

MOST_ROWS = 2**30 - 1  # The core numbers a regression's two variables for each row in 32 bits.
MOST_CLASSES = 10_000  # These make 50 million pairs, and a model of gigabytes.


def check_features(estimator: Any, X: Data, kernel: object, *, reset: bool) -> Data:
    """Return X as a C-ordered array or a canonical float64 CSR matrix. A callable kernel gets what the user gave."""
    _check_size(X, reset)
    if callable(kernel):
        if not hasattr(X, "__len__"):
            raise TypeError(f"X must be a sequence of samples, got {type(X).__name__}.")
        for name in ("n_features_in_", "feature_names_in_") if reset else ():
            estimator.__dict__.pop(name, None)
        return X.tocsr() if sp.issparse(X) else X
    if not sp.issparse(X) and (values := _plain_table(estimator, X, reset)) is not None:
        values = dense(values) if kernel == "precomputed" else _narrow(values)
        # Training reads a precomputed matrix once, to see that it is both finite and symmetric.
        if (reset and kernel == "precomputed") or is_finite(values):
            return values
    if sp.issparse(X) and kernel == "precomputed":
        raise TypeError("A precomputed kernel must be a dense array.")
    if sp.issparse(X) and X.ndim == 2:
        X = canonical(X)
    kept = [np.float64] if sp.issparse(X) or kernel == "precomputed" else [np.float64, np.float32, np.uint8]
    X = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=kept, order="C")
    return X if sp.issparse(X) else dense(X, X.dtype)


def check_linear_features(estimator: Any, X: Data, *, reset: bool) -> Data:
    """Return X as a C-ordered array or a sound CSR matrix, in float32 if that holds it exactly and else in float64.

    The caller must see to it that the values are finite.
    """
    _check_size(X, reset)
    if sp.issparse(X) and X.ndim == 2:
        X = sound_csr(X)
    values: Any = _plain_table(estimator, X, reset)
    if values is None:
        wanted = "numeric" if sp.issparse(X) else [np.float64, np.float32]
        values = validate_data(estimator, X, reset=reset, accept_sparse="csr", dtype=wanted, ensure_all_finite=False)
    dtype = _least_float(values)
    if not sp.issparse(values):
        return dense(values, dtype)
    values.data = dense(values.data, dtype)  # This is our own shallow copy.
    return values


def _least_float(values: Data) -> type:
    return np.float32 if np.can_cast(values.dtype, np.float32) else np.float64


def _narrow(values: np.ndarray) -> np.ndarray:
    """Return the values in the smallest type that holds them and that the kernels read: uint8, float32 or float64."""
    if values.dtype == bool:
        values = values.view(np.uint8)
    return dense(values, np.uint8 if values.dtype == np.uint8 else _least_float(values))


def _check_size(X: Data, reset: bool) -> None:
    if reset and hasattr(X, "shape") and X.shape and X.shape[0] > MOST_ROWS:
        raise ValueError(f"X has {X.shape[0]} rows; at most {MOST_ROWS} are supported.")


def _plain_table(estimator: Any, X: Data, reset: bool) -> np.ndarray | None:
    """Return the values of a table that plainly has a valid shape and type, and note its columns."""
    values, names = _unwrapped(X), None
    if values is not X and values.ndim == 2:
        names = list(X.columns)
    is_plain = _is_plain(values, 2) or (type(X) is sp.csr_array and X.ndim == 2 and _is_plain(X.data, 1))
    if not (is_plain and _has_usual_columns(estimator, values.shape[1], names, reset)):
        return None
    if reset:
        estimator.n_features_in_ = values.shape[1]
    if reset and names:
        estimator.feature_names_in_ = np.array(names, object)
    return values


def check_target(y: ArrayLike | None, n_rows: int) -> Floats:
    values = _unwrapped(y)
    if not (_is_plain(values, 1) and is_finite(values)):
        values = check_array(_column(y), ensure_2d=False, dtype=np.float64, input_name="y")
    return _with_length(np.asarray(values, np.float64), "y", n_rows)


def check_labels(y: Any, n_rows: int | None) -> tuple[np.ndarray, Integers]:
    """Return the sorted classes, and each row's place among them."""
    given, y = y, _unwrapped(y)
    is_plain = _is_plain(y, 1) and (y.dtype.kind != "f" or (is_finite(y) and (y == y.round()).all()))
    if not is_plain:
        y = check_array(_column(given), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
    ordered = np.sort(y if n_rows is None else _with_length(y, "y", n_rows))
    is_new = np.ones(len(y), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    classes = ordered[is_new]
    if len(classes) > MOST_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and at most {MOST_CLASSES} are supported, because each pair of classes "
            "is a problem of its own. If y is a quantity, use a regression."
        )
    if is_plain and 2 * len(classes) > len(y):  # scikit-learn warns that such labels may be quantities.
        check_classification_targets(y)
    return classes, classes.searchsorted(y)


def check_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    if not (_is_plain(sample_weight, 1) and is_finite(sample_weight)):
        sample_weight = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    weight = dense(sample_weight)
    if (_with_length(weight, "sample_weight", n_rows) < 0).any():
        raise ValueError("sample_weight must not be negative: a weight counts repetitions of its row.")
    if not weight.any():
        raise ValueError("Every sample weight is zero: at least one must be a non-zero number.")
    return weight


def _unwrapped(table: Any) -> Any:
    """Return the values of a pandas object, and anything else as it is."""
    return table.to_numpy() if hasattr(table, "iloc") else table


def _has_usual_columns(estimator: Any, width: int, names: list | None, reset: bool) -> bool:
    """Whether scikit-learn would have nothing to say about them."""
    known = estimator.__dict__.get("feature_names_in_")
    if not reset:
        return width == getattr(estimator, "n_features_in_", width) and names == (
            None if known is None else known.tolist()
        )
    return known is None if names is None else len({name for name in names if type(name) is str}) == width


def _is_plain(array: Any, ndim: int) -> bool:
    return type(array) is np.ndarray and array.ndim == ndim and array.size > 0 and array.dtype.kind in "fiub"


def is_finite(array: Any) -> bool:
    """Whether one sum shows it, which needs no memory. Huge values are left to a closer look."""
    return array.dtype.kind != "f" or abs(np.einsum("i->", array.reshape(-1))) < np.inf


def _column(y: ArrayLike | None) -> np.ndarray:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return column_or_1d(y, warn=True)


def _with_length(array: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    if array.shape != (n_rows,):
        raise ValueError(f"X and {name} have inconsistent numbers of samples: {n_rows} rows, and shape {array.shape}.")
    return array
