"""Which class of `sklearn.svm` each of ours stands for, and the patch that puts ours in their place."""

from abc import ABCMeta
from typing import Any

import sklearn.svm

from .._estimators.classifiers import SVC, NuSVC
from .._estimators.l1_min_c import l1_min_c
from .._estimators.linear import LinearSVC, LinearSVR
from .._estimators.one_class import OneClassSVM
from .._estimators.regressors import SVR, NuSVR

THEIRS: dict[type, type] = {
    ours: getattr(sklearn.svm, ours.__name__) for ours in (SVC, NuSVC, SVR, NuSVR, OneClassSVM, LinearSVC, LinearSVR)
}
OURS = {theirs: ours for ours, theirs in THEIRS.items()}

# This makes `isinstance` true. Their LinearSVC is no abstract base class, so ours inherits from it.
for theirs, ours in OURS.items():
    if isinstance(theirs, ABCMeta):
        theirs.register(ours)

_replaced: dict[str, Any] = {}


def patch_sklearn() -> None:
    """Put svm_ext's estimators and `l1_min_c` under their names in `sklearn.svm`, for code that you cannot edit.

    Call it before that code imports them: a name that was imported earlier stays scikit-learn's. It holds for this
    process only, but an estimator that is sent to another stays ours.

    Examples
    --------
    >>> patch_sklearn()
    >>> from sklearn.svm import SVC
    >>> SVC
    <class 'svm_ext.SVC'>
    >>> unpatch_sklearn()
    """
    everything: list[Any] = [*THEIRS, l1_min_c]
    for ours in everything:
        _replaced.setdefault(ours.__name__, getattr(sklearn.svm, ours.__name__))
        setattr(sklearn.svm, ours.__name__, ours)


def unpatch_sklearn() -> None:
    """Give `sklearn.svm` back what `patch_sklearn` replaced. Estimators that exist already stay as they are."""
    vars(sklearn.svm).update(_replaced)
    _replaced.clear()
