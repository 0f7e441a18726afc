"""diagnose, which checks a fitted model against its optimisation problem."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from .._estimators.linear import BaseLinearSVM
from .._estimators.pipelines import final_svm, transformed, without_search
from .._utils.types import Data
from .advice import advise
from .kernel import diagnose_kernel
from .linear import diagnose_linear
from .report import Diagnosis


def diagnose(model: Any, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Diagnosis:
    """Report a fitted model's objectives, KKT gap and margin, each training row's slack and place, and advice.

    Parameters
    ----------
    model : fitted estimator of svm_ext, a Pipeline that ends in one, or a fitted search over either
    X, y, sample_weight
        What the model was fitted on. `OneClassSVM` needs no y. `LinearSVC` and `LinearSVR` are judged
        by their present parameters, which takes about as long as a fit.

    Returns
    -------
    Diagnosis
        It prints as a table, followed by its advice.

    Examples
    --------
    >>> from svm_ext import SVC
    >>> X, y = [[-2], [1], [5], [7]], [0, 0, 1, 1]
    >>> diagnose(SVC(kernel="linear", C=float("inf")).fit(X, y), X, y)
    classes  primal   dual  KKT gap  margin width  outside  on  bound
      0 / 1   0.125  0.125        0             4        2   2      0
    """
    model = without_search(model)
    svm = final_svm(model)
    check_is_fitted(svm)
    X = transformed(model, X)
    if isinstance(svm, BaseLinearSVM):
        found, data = diagnose_linear(svm, X, y, sample_weight)
    else:
        found, data = diagnose_kernel(svm, X, y, sample_weight)
    return replace(found, advice=advise(svm, X, data, found))
