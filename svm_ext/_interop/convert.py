"""to_sklearn and from_sklearn: copy a model, with a checked twin in place of each SVM inside it."""

import pickle
from copy import copy
from io import BytesIO
from types import FunctionType, GeneratorType
from typing import Any

import numpy as np
import sklearn
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from .._estimators.base import BaseSVM
from .._estimators.parameters import InvalidParameterError
from .._search.grid_search import SVMGridSearchCV
from .._utils.arrays import BATCH_CELLS
from .counterparts import OURS
from .twins import is_fitted, our_twin, their_twin, typical_rows

CHECKED_ROWS = 12
VALUE_TOL = 1e-5  # This share of the largest value leaves room for sums that cancel.
PROBABILITY_TOL = 0.02  # LIBSVM couples the pairs by an iteration that stops early, and we solve for them.


def to_sklearn(model: Any) -> Any:
    """Return a fitted model as scikit-learn's own, without a refit. It opens where svm_ext is not installed.

    Parameters
    ----------
    model : fitted estimator of svm_ext, or anything that holds some
        A Pipeline, a search or a wrapper is copied, with a twin for each SVM. `SVMGridSearchCV` becomes
        `GridSearchCV`, and `QuantileSVR` an `SVR` with the same function.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If an SVM has no twin, as with a kernel that scikit-learn lacks, or if its twin predicts otherwise.

    Examples
    --------
    >>> from svm_ext import SVC
    >>> twin = to_sklearn(SVC().fit([[0], [1]], ["no", "yes"]))
    >>> type(twin).__module__.partition(".")[0], twin.predict([[0.9]]).tolist()
    ('sklearn', ['yes'])
    """
    return _ToSklearn().convert(model)


def from_sklearn(model: Any) -> Any:
    """Return a fitted model of `sklearn.svm` as ours, without a refit, so that it predicts faster.

    It has no certificate: `kkt_gap_` or `duality_gap_` is NaN.

    Parameters
    ----------
    model : fitted estimator of sklearn.svm, or anything that holds some
        A Pipeline, a search or a wrapper is copied, with a twin for each SVM.

    Returns
    -------
    estimator

    Raises
    ------
    ValueError
        If an SVM is of a subclass, or if its twin predicts otherwise.

    Examples
    --------
    >>> import sklearn.svm
    >>> type(from_sklearn(sklearn.svm.SVR().fit([[0], [1]], [0, 1])))
    <class 'svm_ext.SVR'>
    """
    return _FromSklearn().convert(model)


class _Conversion:
    """A subclass says which parts of a model it replaces, and by what."""

    library: str

    def __init__(self) -> None:
        self.twins: dict[int, tuple[Any, Any]] = {}  # By its id, this has each part that was replaced, and its twin.

    def is_replaced(self, part: Any) -> bool:
        raise NotImplementedError

    def twin_of(self, part: Any) -> Any:
        raise NotImplementedError

    def convert(self, model: Any) -> Any:
        converted = self.copy(model)
        if not self.twins:
            raise InvalidParameterError(f"Expected a model that holds an SVM of {self.library}, got {model!r}.")
        if not any(is_fitted(part) for part, _ in self.twins.values()):
            raise NotFittedError(f"{model!r} holds no fitted SVM. Call 'fit' first, in a search with refit=True.")
        return converted

    def copy(self, model: Any) -> Any:
        """Pickling reaches every part, whatever holds it. Code is not copied, so a lambda is no obstacle."""
        aside: list[Any] = []
        is_replaced, replacement = self.is_replaced, self.replacement

        class Writer(pickle.Pickler):
            def persistent_id(self, part: Any) -> int | None:
                if not (isinstance(part, type | FunctionType | GeneratorType) or is_replaced(part)):
                    return None
                aside.append(part)
                return len(aside) - 1

        class Reader(pickle.Unpickler):
            def persistent_load(self, place: int) -> Any:
                return replacement(aside[place]) if is_replaced(aside[place]) else aside[place]

        stream = BytesIO()
        Writer(stream, pickle.HIGHEST_PROTOCOL).dump(model)
        stream.seek(0)
        return Reader(stream).load()

    def replacement(self, part: Any) -> Any:
        if id(part) not in self.twins:
            self.twins[id(part)] = part, self.twin_of(part)
        return self.twins[id(part)][1]


class _FromSklearn(_Conversion):
    library = "sklearn.svm"

    def is_replaced(self, part: Any) -> bool:
        return not OURS.keys().isdisjoint(type(part).__mro__) and not isinstance(part, BaseSVM)

    def twin_of(self, part: Any) -> Any:
        twin = our_twin(part)
        _check(twin, part)
        return twin


class _ToSklearn(_Conversion):
    library = "svm_ext"

    def is_replaced(self, part: Any) -> bool:
        return isinstance(part, BaseSVM | SVMGridSearchCV)

    def twin_of(self, part: Any) -> Any:
        if type(part) is SVMGridSearchCV:
            twin = GridSearchCV(None, None)
            vars(twin).update(self.copy(vars(part)))
        else:
            twin = their_twin(part)
            _check(part, twin)
        return twin

    def convert(self, model: Any) -> Any:
        """An automatic search gets its candidates as a grid. A wrapper's unfitted one gets those of a fitted copy."""
        converted = super().convert(model)
        automatic = [twin for _, twin in self.twins.values() if isinstance(getattr(twin, "param_grid", None), str)]
        tables = [search.cv_results_ for search in automatic if hasattr(search, "cv_results_")]
        for search in automatic:
            candidates = getattr(search, "cv_results_", tables[0] if tables else {"params": [{}]})["params"]
            search.param_grid = [{name: [value] for name, value in one.items()} for one in candidates]
        return converted


def _check(ours: Any, theirs: Any) -> None:
    """Raise unless the two give the same values on a few rows. Labels follow from those, except at a tie."""
    if not is_fitted(ours):
        return
    ours, theirs = copy(ours), copy(theirs)
    for svm in ours, theirs:
        vars(svm).pop("feature_names_in_", None)
        if hasattr(svm, "decision_function_shape"):
            svm.decision_function_shape = "ovo"
    X = typical_rows(ours, min(CHECKED_ROWS, 1 + BATCH_CELLS // np.size(ours.intercept_)))
    methods = ["predict" if is_regressor(ours) else "decision_function"]
    if hasattr(ours, "predict_proba") and len(ours.probA_):
        methods.append("predict_proba")
    for method in methods:
        first, second = getattr(ours, method)(X), getattr(theirs, method)(X)
        size = max(abs(first).max(), np.abs(ours.intercept_).max())
        difference = abs(first - second).max()
        if not difference <= (PROBABILITY_TOL if method == "predict_proba" else VALUE_TOL * size):
            raise ValueError(
                f"{type(ours).__name__} has no true twin: in scikit-learn {sklearn.__version__}, {method} differs from "
                f"ours by {difference:.3g}. If the features are far from zero, scikit-learn loses digits: centre them."
            )
