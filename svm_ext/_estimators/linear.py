"""LinearSVC and LinearSVR."""

from contextlib import nullcontext
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.svm import LinearSVC as SklearnLinearSVC
from sklearn.utils import assert_all_finite

from .._core.runtime.progress import Progress
from .._linear.design import decision_values
from .._linear.problems import DEFAULT_MAX_ITER, LinearSettings, PathStep, count_functions
from .._linear.train import LinearModel, train
from .._training.dataset import Dataset
from .._training.weights import weigh
from .._utils.arrays import as_sparse, canonical, dense
from .._utils.progress import solver_bar
from .._utils.threads import thread_pool
from .._utils.types import Data, Floats
from . import pickling
from .base import BaseSVM
from .docstrings import public
from .parameters import LINEAR_RULES, check_parameters, one_of
from .validation import check_linear_features, is_finite


class BaseLinearSVM(BaseSVM):
    """The model is `coef_` and `intercept_` themselves, so users may assign or edit them."""

    C: float
    loss: str
    dual: bool | str
    fit_intercept: bool
    intercept_scaling: float
    random_state: int | np.random.RandomState | None

    coef_: Data
    intercept_: Any
    duality_gap_: Floats
    n_iter_: int

    _losses: tuple[str, str]  # The second is the square of the first.
    _train = staticmethod(train)

    def _settings(self) -> LinearSettings:
        check_parameters(type(self).__name__, self.__dict__, LINEAR_RULES | {"loss": one_of(*self._losses)})
        is_squared, penalty = self.loss == self._losses[1], getattr(self, "penalty", "l2")
        is_crammer_singer = getattr(self, "multi_class", None) == "crammer_singer"
        # The choice of method is ours. But what scikit-learn refuses is refused, so that a program runs on both.
        refused = None
        if penalty == "l1" and not is_squared:
            refused = "The L1 penalty needs loss='squared_hinge'."
        elif self.dual != "auto" and (penalty == "l1" if self.dual else not is_squared):
            refused = "Use dual='auto'."
        if refused and not is_crammer_singer:
            raise ValueError(
                f"Unsupported set of arguments: penalty={penalty!r}, loss={self.loss!r}, dual={self.dual!r}. {refused}"
            )
        if is_crammer_singer and self.time_limit is not None:
            raise ValueError("multi_class='crammer_singer' is solved by scikit-learn, which has no time_limit.")
        return LinearSettings(
            formulation=PathStep(float(self.C), float(getattr(self, "epsilon", 0))),
            is_squared=is_squared,
            is_l1=penalty == "l1",
            constant=float(self.intercept_scaling) if self.fit_intercept else 0.0,
            tol=float(self.tol),
            max_iter=min(self.max_iter, 2**62),
            n_jobs=self.n_jobs,
            time_limit=self.time_limit,
            class_weight=getattr(self, "class_weight", None),
            is_crammer_singer=is_crammer_singer,
        )

    def _check_training_features(self, X: Data) -> Data:
        return check_linear_features(self, X, reset=True)

    def _fit(self, data: Dataset, settings: LinearSettings) -> None:
        progress, name = Progress(), type(self).__name__
        with solver_bar(name, progress, count_functions(data), self.tol, "steps") if self.verbose else nullcontext():
            (fit,) = train(data, settings, start=self._start(data), progress=progress)
        self._set_model(fit.model, fit.warning)

    def _start(self, data: Dataset) -> tuple[Floats, Floats] | None:
        """Return the weights for a warm start, if there are any that fit these data."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef, count = np.atleast_2d(dense(self.coef_)), count_functions(data)
        if coef.shape != (count, data.X.shape[1]) or np.size(self.intercept_) not in (1, count):
            return None
        intercept = np.full(count, self.intercept_, float)
        return (coef, intercept) if is_finite(coef) and is_finite(intercept) else None

    def _attributes_of(self, model: LinearModel, is_solved: bool) -> dict[str, Any]:
        return {
            "coef_": model.coef if model.classes is not None else model.coef[0],
            "intercept_": model.intercept if self.fit_intercept or model.intercept.any() else 0.0,
            "duality_gap_": model.duality_gap,
            "n_iter_": int(model.n_iter.max()),
            "fit_status_": int(not is_solved),
        } | ({} if model.classes is None else {"classes_": model.classes})

    def _fitted_coef(self) -> Data:
        if not hasattr(self, "coef_"):
            raise NotFittedError(f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first.")
        return self.coef_

    def _values(self, X: Data) -> Floats:
        """NaN or infinity in X shows in the values, unless sparse weights skip it. That spares a pass over X."""
        coef = self._fitted_coef()
        X = check_linear_features(self, X, reset=False)
        with thread_pool(self.n_jobs) as pool:
            values = decision_values(X, coef, self.intercept_, pool)
        if sp.issparse(coef) or not is_finite(values):
            assert_all_finite(X, input_name="X")
        return values[:, 0] if values.shape[1] == 1 else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return pickling.store(dict(vars(self)), None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(pickling.restore(state)[0])


@public
class LinearSVC(BaseLinearSVM, SklearnLinearSVC):
    """Linear support vector classification: each class against the rest, with a model of weights only.

    It minimises the penalty of the weights and the intercept, plus C times the loss.

    Parameters
    ----------
    penalty : {{"l2", "l1"}}, default="l2"
        "l2" is |w|^2 / 2. "l1" is the sum of |w|, which sets many weights to zero, and needs the squared hinge.
    loss : {{"squared_hinge", "hinge"}}, default="squared_hinge"
        The hinge is max(0, 1 - y f(x)).
    multi_class : {{"ovr", "crammer_singer"}}, default="ovr"
        "crammer_singer" is fitted by scikit-learn, at its speed and without a duality gap.
    class_weight : dict or "balanced", default=None
        A factor on the weight of each class's rows. With more than two classes it counts only in the
        class's own problem, as in scikit-learn. A factor of 0 leaves the class out of all.
    {linear_parameters}

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_problems, n_features)
        The weights. Two classes make one problem, and more make one each.
    {linear_attributes}

    Examples
    --------
    >>> LinearSVC().fit([[-2], [-1], [1], [3]], ["a", "a", "b", "b"]).predict([[-4], [2]]).tolist()
    ['a', 'b']
    """

    penalty: str
    multi_class: str
    class_weight: dict | str | None

    classes_: np.ndarray

    _losses = "hinge", "squared_hinge"

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict | str | None = None,
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = DEFAULT_MAX_ITER,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _fit(self, data: Dataset, settings: LinearSettings) -> None:
        if not settings.is_crammer_singer:
            return super()._fit(data, settings)
        assert data.classes is not None
        weigh(data, self.class_weight, None)  # This refuses what the other methods refuse.
        parameters = {name: getattr(self, name) for name in SklearnLinearSVC().get_params()}
        X = data.X
        if sp.issparse(X):  # This constructor narrows the indices, which scikit-learn needs.
            X = canonical(X)
            X = sp.csr_matrix((X.data, X.indices, X.indptr), X.shape)
        twin = SklearnLinearSVC(**parameters).fit(X, data.classes[data.label], data.sample_weight)
        count = len(twin.coef_)
        model = LinearModel(
            dense(twin.coef_),
            np.full(count, twin.intercept_),
            np.full(count, np.nan),
            np.array([twin.n_iter_]),
            data.classes,
        )
        self.__dict__.update(self._attributes_of(model, is_solved=twin.n_iter_ < self.max_iter))

    def decision_function(self, X: Data) -> Floats:
        """Evaluate X @ coef_.T + intercept_.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            With two classes, positive values mean ``classes_[1]``.
        """
        return self._values(X)

    def predict(self, X: Data) -> np.ndarray:
        """Predict the class with the largest decision value.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        values = self.decision_function(X)
        return np.take(self.classes_, values > 0 if values.ndim == 1 else values.argmax(axis=1))

    def sparsify(self) -> Self:
        """Store `coef_` as a CSR matrix, which is smaller if most weights are zero, as with the L1 penalty.

        Returns
        -------
        self
        """
        self.coef_ = as_sparse(self._fitted_coef())
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again.

        Returns
        -------
        self
        """
        self.coef_ = dense(self._fitted_coef())
        return self


@public
class LinearSVR(RegressorMixin, BaseLinearSVM):
    """Linear support vector regression, with a model of weights only.

    It minimises half the squared norm of the weights and the intercept, plus C times the loss.

    Parameters
    ----------
    epsilon : float, default=0.0
        The half-width of the tube within which errors are free.
    loss : {{"epsilon_insensitive", "squared_epsilon_insensitive"}}, default="epsilon_insensitive"
        The error beyond epsilon, or its square.
    {linear_parameters}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The weights.
    {linear_attributes}

    Examples
    --------
    >>> LinearSVR(C=10).fit([[0], [1], [2], [3]], [1, 3, 5, 70]).predict([[4]]).round(3).tolist()
    [9.0]
    """

    epsilon: float

    _losses = "epsilon_insensitive", "squared_epsilon_insensitive"

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: int | np.random.RandomState | None = None,
        max_iter: int = DEFAULT_MAX_ITER,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())

    def predict(self, X: Data) -> Floats:
        """Evaluate X @ coef_ + intercept_.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._values(X)
