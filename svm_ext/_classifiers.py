"""SVC and NuSVC."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from ._arrays import dense
from ._base import BaseSVM
from ._calibration import N_FOLDS, calibrate
from ._dataset import Dataset
from ._docstrings import public
from ._formulations import CClassification, NuClassification
from ._pairs import public_sign
from ._predictor import Predictor
from ._training import Model, Trainer
from ._types import Data, Floats
from ._validation import check_labels
from ._weights import check_nu, class_weights


class BaseSVC(ClassifierMixin, BaseSVM):
    probability: bool
    class_weight: dict | str | None
    decision_function_shape: str
    break_ties: bool
    random_state: int | np.random.RandomState | None

    def _dataset(self, X: Data, y: ArrayLike | None, sample_weight: Floats) -> Dataset:
        classes, label = check_labels(y, len(sample_weight))
        return Dataset(X, sample_weight, label, classes)

    def _class_weights(self, data: Dataset, sample_weight: Floats) -> Floats:
        assert data.classes is not None
        return class_weights(self.class_weight, data.classes, data.label, sample_weight)

    def _weigh(self, data: Dataset, sample_weight: Floats) -> Floats:
        return sample_weight * self._class_weights(data, sample_weight)[data.label]

    def _has_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != "deprecated"

    def _count_weightings(self) -> int:
        return 1 + N_FOLDS * self._has_probabilities()

    def _publish(self, model: Model, trainer: Trainer, sample_weight: Floats) -> None:
        super()._publish(model, trainer, sample_weight)
        assert trainer.data.classes is not None
        self.classes_, self.class_weight_ = trainer.data.classes, self._class_weights(trainer.data, sample_weight)
        self.probA_, self.probB_ = np.empty(0), np.empty(0)
        if self._has_probabilities():
            random, sample_weight = check_random_state(self.random_state or 0), sample_weight[trainer.rows]
            weight = sample_weight * self.class_weight_[trainer.label]
            self.probA_, self.probB_ = calibrate(
                trainer, self._formulation(), self._controls(), weight, sample_weight, model, random
            ).T.copy()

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
        self._check_fitted()
        if len(self.classes_) == 2:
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
        self._check_fitted()
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties needs decision_function_shape='ovr'.")
        return self.classes_.take(self._evaluate(X, Predictor.winners, self.break_ties))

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
        self._check_fitted()
        if len(self.probA_) == 0:
            raise NotFittedError("This model was fitted with probability=False. Fit it again.")
        slope = dense(self.probA_) * public_sign(len(self.classes_))
        return self._evaluate(X, Predictor.probabilities, slope, dense(self.probB_))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


@public
class SVC(BaseSVC):
    """C-support vector classification: the widest margin, at the price C for each unit of hinge loss.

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
    ) -> None:
        self._keep(locals())

    def _formulation(self) -> CClassification:
        return CClassification(float(self.C))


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
    ) -> None:
        self._keep(locals())

    def _formulation(self) -> NuClassification:
        return NuClassification(float(self.nu))

    def _check_feasible(self, data: Dataset, weight: Floats) -> None:
        assert data.classes is not None
        check_nu(self.nu, data.classes, data.label, weight)
