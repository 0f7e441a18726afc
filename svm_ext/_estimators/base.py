"""What all estimators share: the course of `fit`, and the checks of its data."""

import sys
import warnings
from collections.abc import Callable, Generator
from itertools import takewhile
from traceback import walk_stack
from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from .._training.dataset import Dataset
from .._training.train import Fit
from .._utils.arrays import count_rows
from .._utils.types import Data, Floats
from .validation import check_labels, check_target, check_weights


class BaseSVM(BaseEstimator):
    """The search calls `_settings`, `_dataset`, `_train` and `_set_model` itself, to make many fits at once."""

    tol: float
    verbose: bool | int
    max_iter: int
    n_jobs: int | None
    warm_start: bool
    time_limit: float | None

    fit_status_: int
    n_features_in_: int

    _train: Callable[..., Generator[Fit]]

    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training data. With ``kernel="precomputed"``, their kernel matrix. With a callable
            kernel, any sequence of samples that it accepts.
        y : array-like of shape (n_samples,)
            The labels or targets.
        sample_weight : array-like of shape (n_samples,), default=None
            Weight k counts a row k times, and weight 0 leaves it out.

        Returns
        -------
        self
        """
        before = self.__dict__.copy()
        try:
            settings = self._settings()
            self._fit(self._dataset(X, y, sample_weight), settings)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _settings(self) -> Any:
        """Check the parameters, and return what they say about training."""
        raise NotImplementedError

    def _dataset(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Dataset:
        """Check the training data, and note the number and the names of their features."""
        X = self._check_training_features(X)
        return self._check_target(X, y, check_weights(sample_weight, count_rows(X)))

    def _check_training_features(self, X: Data) -> Data:
        raise NotImplementedError

    def _check_target(self, X: Data, y: ArrayLike | None, sample_weight: Floats) -> Dataset:
        if isinstance(self, ClassifierMixin):
            classes, label = check_labels(y, len(sample_weight))
            return Dataset(X, sample_weight, label, classes)
        return Dataset.with_target(X, sample_weight, check_target(y, len(sample_weight)))

    def _fit(self, data: Dataset, settings: Any) -> None:
        raise NotImplementedError

    def _set_model(self, model: Any, warning: str | None = None) -> None:
        """This is the one place where fitted attributes are written."""
        self.__dict__.update(self._attributes_of(model, is_solved=warning is None))
        if warning:
            warnings.warn(warning, ConvergenceWarning, stacklevel=callers_level())

    def _attributes_of(self, model: Any, is_solved: bool) -> dict[str, Any]:
        raise NotImplementedError

    def _store_parameters(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's `locals()`, unchecked, as scikit-learn requires."""
        for name, value in arguments.items():
            if name != "self":
                super().__setattr__(name, value)


def callers_level() -> int:
    """Return the `stacklevel` of the nearest frame outside this package."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
    return 1 + len(list(takewhile(lambda name: name.startswith("svm_ext."), modules)))
