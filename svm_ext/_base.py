"""What the five estimators share: the course of a fit, and the fitted attributes."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _state
from ._arrays import as_sparse, count_rows, dense, take
from ._convergence import warn_unsolved
from ._core.team import Team
from ._dataset import Dataset
from ._formulations import Formulation
from ._gamma import scale_gamma
from ._kernels import KernelSpec
from ._memory import spend
from ._optimize import Controls
from ._pairs import class_pairs, public_sign
from ._parameters import check_parameters
from ._predictor import Predictor, predictor_of
from ._primal import primal_weights
from ._progress import watching
from ._threads import make_team
from ._training import Model, Trainer
from ._types import Data, Floats, Integers
from ._validation import check_features, check_weights

if TYPE_CHECKING:
    from typing_extensions import Self

UNLIMITED = 2**62


class BaseSVM(BaseEstimator):
    kernel: str | Callable
    degree: int
    gamma: str | float
    coef0: float
    tol: float
    shrinking: bool
    cache_size: float
    verbose: bool | int
    max_iter: int
    n_jobs: int | None
    warm_start: bool

    _kernel: tuple  # a KernelSpec's values, as they were at the fit
    _balanced = True  # the dual coefficients sum to zero

    def _keep(self, parameters: dict[str, Any]) -> None:
        """Store a constructor's `locals()`, unchecked, as scikit-learn requires."""
        for name, value in parameters.items():
            if name != "self":
                setattr(self, name, value)

    def _formulation(self) -> Formulation:
        raise NotImplementedError

    def _dataset(self, X: Data, y: ArrayLike | None, sample_weight: Floats) -> Dataset:
        raise NotImplementedError

    def _weigh(self, data: Dataset, sample_weight: Floats) -> Floats:
        """Each row's weight in the loss."""
        return sample_weight

    def _check_feasible(self, data: Dataset, weight: Floats) -> None:
        """Raise if the parameters allow no solution under these weights."""

    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Self":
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
            check_parameters(type(self).__name__, self.__dict__)
            data = self._check(X, y, sample_weight)
            weight = self._weigh(data, data.sample_weight)
            self._check_feasible(data, weight)
            spec, rows = self._kernel_spec(data, data.sample_weight * (weight > 0)), data.rows_by_class(weight)
            with self._team() as team, self._watch(team, data):
                trainer = self._trainer(spec, data, rows, weight, team)
                starts = _last_model(before, data, rows, self._price()) if self.warm_start else ()
                ((model,),) = trainer.train([self._formulation()], self._controls(), weight[None, rows], starts)
                self._publish(model, trainer, data.sample_weight)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def _check(self, X: Data, y: ArrayLike | None, sample_weight: ArrayLike | None) -> Dataset:
        if callable(self.kernel):
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        X = check_features(self, X, self.kernel, reset=True)
        if count_rows(X) == 0:
            raise ValueError("X has no samples.")
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, got shape {X.shape}.")
        return self._dataset(X, y, check_weights(sample_weight, count_rows(X)))

    def _kernel_spec(self, data: Dataset, weight: Floats) -> KernelSpec:
        if callable(self.kernel) or self.kernel in ("linear", "precomputed"):
            return KernelSpec(self.kernel, 0.0, 0.0, 0)
        if self.gamma == "scale":
            gamma = scale_gamma(data.X, weight)
        else:
            gamma = 1 / data.X.shape[1] if self.gamma == "auto" else float(self.gamma)
        return KernelSpec(self.kernel, gamma, float(self.coef0), int(self.degree))

    def _team(self) -> Team:
        return make_team(1 if callable(self.kernel) else self.n_jobs)  # a user's function may not be thread-safe

    def _count_weightings(self) -> int:
        """How many times one fit solves each problem."""
        return 1

    def _watch(self, team: Team, data: Dataset) -> Any:
        if not self.verbose:
            return nullcontext()
        return watching(
            team, type(self).__name__, len(class_pairs(data.n_classes)) * self._count_weightings(), self.tol
        )

    def _price(self) -> float:
        return float(getattr(self, "C", 1.0))

    def _controls(self) -> Controls:
        max_updates = UNLIMITED if self.max_iter == -1 else min(int(self.max_iter), UNLIMITED)
        return Controls(float(self.tol), max_updates, bool(self.shrinking))

    def _trainer(
        self, spec: KernelSpec, data: Dataset, rows: Integers, weight: Floats, team: Team, n_fits: int = 1
    ) -> Trainer:
        trainer, n_fits = Trainer(spec, data, rows, self._balanced, team), n_fits * self._count_weightings()
        spend(self.cache_size * 2**20, trainer, self._formulation(), self._controls(), weight[rows], n_fits)
        return trainer

    def _publish(self, model: Model, trainer: Trainer, sample_weight: Floats) -> None:
        """Set the fitted attributes, in scikit-learn's layout."""
        spec, data = trainer.spec, trainer.data
        X, sign = data.X, public_sign(data.n_classes)
        self._kernel, self._fitted_price = tuple(spec), self._price()
        self.support_ = trainer.rows[model.support].astype(np.int32)
        self.n_support_ = np.bincount(trainer.label[model.support], minlength=data.n_classes).astype(np.int32)
        self.support_vectors_ = take(X, self.support_) if spec.has_points else np.empty((0, 0))
        self._support_samples = take(X, self.support_) if callable(spec.kind) else None
        self.dual_coef_, self.intercept_ = sign * model.coefficients, sign * model.intercept + 0.0
        if spec.kind == "linear" and trainer.origin is not None:
            weights = primal_weights(self.dual_coef_, self.n_support_, self.support_vectors_, balanced=True)
            self.intercept_ -= (weights * trainer.origin).sum(axis=1)
        if sp.issparse(self.support_vectors_):
            self.support_vectors_, self.dual_coef_ = as_sparse(self.support_vectors_), as_sparse(self.dual_coef_)
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (len(X),)
        self.kkt_gap_ = model.report["gap"].copy()
        self.n_iter_: Any = (
            model.report["updates"].copy() if data.classes is not None else int(model.report["updates"][0])
        )
        self.fit_status_ = int(model.report["status"].any())
        if self.fit_status_:
            warn_unsolved(model.report, self)

    def _evaluate(self, X: Data, method: Callable[..., np.ndarray] = Predictor.values, *arguments: Any) -> np.ndarray:
        """Check X, and hand it to a method of the model's predictor."""
        self._check_fitted()
        X = check_features(self, X, self._kernel[0], reset=False)
        with self._team() as team:
            return method(predictor_of(self, team), X, team, *arguments)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    @property
    def coef_(self) -> Data:
        """The weights of the features in each decision function. Only with the linear kernel; read-only."""
        if self.kernel != "linear" or (self.__sklearn_is_fitted__() and self._kernel[0] != "linear"):
            raise AttributeError("coef_ exists only with the linear kernel.")
        self._check_fitted()
        weights = primal_weights(dense(self.dual_coef_), self.n_support_, self.support_vectors_, self._balanced)
        weights = as_sparse(weights) if sp.issparse(weights) else weights
        (weights.data if sp.issparse(weights) else weights).flags.writeable = False
        return weights

    def __sklearn_is_fitted__(self) -> bool:
        return "dual_coef_" in self.__dict__

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return _state.store(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_state.restore(state))


def _last_model(fitted: dict[str, Any], data: Dataset, rows: Integers, price: float) -> list[Model]:
    """The previous fit over today's rows, as a start. Rows are matched by position, and must keep their class."""
    if "dual_coef_" not in fitted or len(fitted["n_support_"]) != data.n_classes:
        return []
    support = fitted["support_"]
    place = np.full(max(len(data.label), support.max(initial=0) + 1), -1)
    place[rows] = np.arange(len(rows))
    label = np.arange(data.n_classes).repeat(fitted["n_support_"])
    kept = (place[support] >= 0) & (data.label[rows][place[support]] == label)
    coefficients = dense(fitted["dual_coef_"])[:, kept] * public_sign(data.n_classes)
    last = Model(place[support[kept]], coefficients, fitted["intercept_"], np.empty(0))
    return [last.repriced(fitted["_fitted_price"], price)]
