"""The value of gamma="scale"."""

import numpy as np
import scipy.sparse as sp

from .._utils.types import Data, Floats


def scale_gamma(kind: object, X: Data, weight: Floats) -> float:
    """Return 1 / (n_features * size of a cell), each row counting as often as its weight says.

    The size is in the unit of the kernel's distance, so that the unit of X does not matter. It is the cells'
    standard deviation for "laplacian", their mean for "chi2", and otherwise their variance.
    """
    n_features = X.shape[1]
    if sp.issparse(X) and X.nnz * 2 > X.shape[0] * n_features:
        X = X.toarray()
    with np.errstate(over="ignore", invalid="ignore"):
        if not weight.all():
            X, weight = X[weight > 0], weight[weight > 0]
        share = weight / (weight.sum() * n_features)
        mean, square = _moments(X, share)
        centred_mean = mean
        if mean * mean > 0.99 * square:  # The difference would cancel.
            X = X.toarray() if sp.issparse(X) else X
            centred_mean, square = _moments(np.subtract(X, X[0, 0], dtype=float), share)
        variance = square - centred_mean * centred_mean
    if not variance < np.inf:
        raise ValueError("The variance of X overflows float64. Scale X.")
    size = mean if kind == "chi2" else max(variance, 0) ** 0.5 if kind == "laplacian" else variance
    return 1 / (n_features * size) if size > np.finfo(float).tiny else 1.0


def _moments(X: Data, share: Floats) -> tuple[float, float]:
    if sp.issparse(X):
        weighted = share.repeat(np.diff(X.indptr)) * X.data
        return float(weighted.sum()), float((weighted * X.data).sum())
    return float((share * np.einsum("ij->i", X, dtype=float)).sum()), float(
        (share * np.einsum("ij,ij->i", X, X, dtype=float)).sum()
    )
