"""The value of gamma="scale"."""

import numpy as np
import scipy.sparse as sp

from .._utils.types import Data, Floats


def scale_gamma(X: Data, weight: Floats) -> float:
    """Return 1 / (n_features * variance of all cells), each row counting as often as its weight says."""
    n_features = X.shape[1]
    if sp.issparse(X) and X.nnz * 2 > X.shape[0] * n_features:
        X = X.toarray()
    with np.errstate(over="ignore", invalid="ignore"):
        if not weight.all():
            X, weight = X[weight > 0], weight[weight > 0]
        share = weight / (weight.sum() * n_features)
        mean, square = _moments(X, share)
        if mean * mean > 0.99 * square:  # The difference would cancel.
            X = X.toarray() if sp.issparse(X) else X
            mean, square = _moments(X - X[0, 0], share)
        variance = square - mean * mean
    if not variance < np.inf:
        raise ValueError("The variance of X overflows float64. Scale X.")
    return 1 / (n_features * variance) if variance > np.finfo(float).tiny else 1.0


def _moments(X: Data, share: Floats) -> tuple[float, float]:
    if sp.issparse(X):
        weighted = share.repeat(np.diff(X.indptr)) * X.data
        return float(weighted.sum()), float((weighted * X.data).sum())
    return float((share * np.einsum("ij->i", X)).sum()), float((share * np.einsum("ij,ij->i", X, X)).sum())
