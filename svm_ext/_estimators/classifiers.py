"""SVC and NuSVC."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from .._model.predictor import Predictor
from .._training.formulations import CClassification, NuClassification
from .._training.settings import Settings
from .._training.weights import class_weights, nu_limit
from .._utils.types import Data, Floats
from .docstrings import public
from .kernel_base import BaseKernelSVM
from .parameters import check_parameters
from .validation import check_labels, check_weights


class BaseSVC(ClassifierMixin, BaseKernelSVM):
    probability: bool
    class_weight: dict | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: int | np.random.RandomState | None

    classes_: np.ndarray
    class_weight_: Floats
    probA_: Floats
    probB_: Floats

    def _has_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def _settings(self) -> Settings:
        settings = super()._settings()
        settings.class_weight = self.class_weight
        settings.probability = self._has_probabilities()
        settings.random_state = self.random_state
        return settings

    def decision_function(self, X: Data) -> Floats:
        """Evaluate the decision functions.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            With two classes, positive values mean ``classes_[1]``. With more, "ovo" gives each
            pair's value, positive for its first class, and "ovr" gives each class's votes plus a
            confidence that is too small to outweigh one.
        """
        if self._fitted_model().n_classes <= 2:
            return self._evaluate(X)[:, 0]
        return self._evaluate(X, Predictor.values if self.decision_function_shape == "ovo" else Predictor.scores)

    def predict(self, X: Data) -> np.ndarray:
        """Predict the class that wins most of its pairs.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        classes = self._fitted_model().classes
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties needs decision_function_shape='ovr'.")
        return classes.take(self._evaluate(X, Predictor.winners, self.break_ties))

    @available_if(_has_probabilities)
    def predict_proba(self, X: Data) -> Floats:
        """Estimate each class's probability. It needs ``probability=True``.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns follow `classes_`. Near a boundary the largest can differ from `predict`.
        """
        return self._probabilities(X, logarithms=False)

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`. It stays finite where a probability would round to zero.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return self._probabilities(X, logarithms=True)

    def _probabilities(self, X: Data, *, logarithms: bool) -> Floats:
        if len(self._fitted_model().prob_a) == 0:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        return self._evaluate(X, Predictor.probabilities, logarithms)


@public
class SVC(BaseSVC):
    """C-support vector classification: minimise |w|^2 / 2 plus C times the hinge loss.

    Parameters
    ----------
    {C}
    {kernel_parameters}
    {classifier_parameters}
    {solver_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> SVC(kernel="linear").fit([[-2], [1], [5], [7]], ["a", "a", "b", "b"]).predict([[2], [4]]).tolist()
    ['a', 'b']
    """

    C: float

    _formulation = CClassification

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())


@public
class NuSVC(BaseSVC):
    """Nu-support vector classification: SVC with a share of margin errors in place of C.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies inside the margin or beyond it, and at least this
        share are support vectors. It cannot exceed `max_feasible_nu`.
    {kernel_parameters}
    {classifier_parameters}
    {solver_parameters}

    Attributes
    ----------
    {classifier_attributes}
    {attributes}

    Examples
    --------
    >>> NuSVC(nu=0.25).fit([[-2], [1], [5], [7]], [0, 0, 1, 1]).predict([[0], [6]]).tolist()
    [0, 1]
    """

    nu: float

    _formulation = NuClassification

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: str | Callable = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())


def max_feasible_nu(y: ArrayLike, sample_weight: ArrayLike | None = None, class_weight: Any = None) -> float:
    """The largest `nu` with which `NuSVC` can be fitted to these labels.

    Each class of a pair must carry nu / 2 of the pair's weight, so the lightest and the heaviest
    class set the limit.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The labels.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `NuSVC.fit`.
    class_weight : dict or "balanced", default=None
        As in `NuSVC`.

    Returns
    -------
    float
        A number in (0, 1].

    Examples
    --------
    >>> max_feasible_nu([0] * 5 + [1] * 35)
    0.25
    """
    check_parameters("max_feasible_nu", {"class_weight": class_weight})
    classes, label = check_labels(y, None)
    weight = check_weights(sample_weight, len(label))
    return nu_limit(label, weight * class_weights(class_weight, classes, label, weight)[label])[0]
