"""l1_min_c."""

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._utils.arrays import dense, sound_csr
from .._utils.types import Data
from .parameters import LINEAR_RULES, check_parameters, one_of
from .validation import check_labels

SLOPE_AT_ZERO = {"squared_hinge": 2.0, "log": 0.5}


def l1_min_c(
    X: Data, y: ArrayLike, *, loss: str = "squared_hinge", fit_intercept: bool = True, intercept_scaling: float = 1.0
) -> float:
    """The C up to which a classifier with the L1 penalty has only zero weights. A search for C can start there.

    Parameters
    ----------
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        The labels. All rows and classes count equally.
    loss : {"squared_hinge", "log"}, default="squared_hinge"
        "log" is for scikit-learn's `LogisticRegression`.
    fit_intercept : bool, default=True
    intercept_scaling : float, default=1.0
        These two are as in `LinearSVC`.

    Returns
    -------
    float

    Examples
    --------
    >>> l1_min_c([[-1], [1]], [0, 1])
    0.25
    """
    parameters = {"loss": loss, "fit_intercept": fit_intercept, "intercept_scaling": intercept_scaling}
    check_parameters("l1_min_c", parameters, LINEAR_RULES | {"loss": one_of(*SLOPE_AT_ZERO)})
    X = check_array(sound_csr(X) if sp.issparse(X) and X.ndim == 2 else X, accept_sparse="csr")
    _, label = check_labels(y, X.shape[0])
    members = sp.csr_array((np.ones(len(label)), (label, np.arange(len(label)))))
    sums = np.column_stack([dense(members @ X), fit_intercept * intercept_scaling * members.sum(axis=1)])
    # w = 0 is optimal while no entry of the loss's gradient exceeds 1. A class's rows count +1, and the rest -1.
    steepest = SLOPE_AT_ZERO[loss] * abs(2 * sums - sums.sum(axis=0)).max()
    if steepest == 0:
        raise ValueError("The weights are zero for every C, because each feature sums to the same in every class.")
    return float(1 / steepest)
