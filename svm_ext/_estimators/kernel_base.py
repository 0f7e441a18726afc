"""What the kernel estimators share: they ask for a model, and show its fields."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import fields
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils.validation import check_is_fitted

from .._core.runtime.progress import Progress
from .._kernels.spec import FOR_HISTOGRAMS, WITH_GAMMA
from .._model.model import Model
from .._model.predictor import Predictor, checked_vectors, predictor_of
from .._model.primal import centred_vectors, primal_weights
from .._training.dataset import Dataset
from .._training.formulations import Formulation
from .._training.settings import Settings
from .._training.train import count_problems, train
from .._utils.arrays import as_sparse, count_rows, make_read_only
from .._utils.progress import solver_bar
from .._utils.threads import thread_pool
from .._utils.types import Data, Floats, Integers
from . import pickling
from .attributes import FIELDS, attributes_of, with_attribute
from .base import BaseSVM
from .parameters import check_parameters
from .validation import check_features


class BaseKernelSVM(BaseSVM):
    """A subclass names its `_formulation`."""

    kernel: str | Callable
    degree: int
    gamma: str | float
    coef0: float
    shrinking: bool
    cache_size: float

    support_: Integers
    support_vectors_: Data
    n_support_: Integers
    dual_coef_: Data
    intercept_: Floats
    shape_fit_: tuple[int, ...]
    kkt_gap_: Floats
    n_iter_: Any

    _formulation: type[Formulation]
    _model: Model | None = None
    _train = staticmethod(train)

    def _fit(self, data: Dataset, settings: Settings) -> None:
        progress, name = Progress(), type(self).__name__
        with solver_bar(name, progress, count_problems(data, settings), self.tol) if self.verbose else nullcontext():
            (fit,) = self._train(data, settings, start=self._model if self.warm_start else None, progress=progress)
        self._set_model(fit.model, fit.warning)

    def _settings(self) -> Settings:
        check_parameters(type(self).__name__, self.__dict__)
        hyperparameters = (float(getattr(self, field.name)) for field in fields(self._formulation))
        return Settings(
            formulation=self._formulation(*hyperparameters),
            kernel=self.kernel,
            degree=self.degree,
            gamma=self.gamma,
            coef0=self.coef0,
            tol=self.tol,
            max_iter=self.max_iter,
            shrinking=self.shrinking,
            cache_size=self.cache_size,
            n_jobs=self.n_jobs,
            time_limit=self.time_limit,
        )

    def _check_training_features(self, X: Data) -> Data:
        X = check_features(self, X, self.kernel, reset=True)
        if count_rows(X) == 0:
            raise ValueError("X has no samples.")
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, got shape {X.shape}.")
        return X

    def _attributes_of(self, model: Model, is_solved: bool) -> dict[str, Any]:
        return attributes_of(model) | {"_model": model}

    def _fitted_model(self) -> Model:
        if self._model is None:
            check_is_fitted(self)
        assert self._model is not None
        return self._model

    def _evaluate(self, X: Data, method: Callable[..., np.ndarray] = Predictor.values, *arguments: Any) -> np.ndarray:
        """Check X, and hand it to a method of the model's predictor."""
        model = self._fitted_model()
        X = check_features(self, X, model.kernel.kind, reset=False)
        with thread_pool(1 if callable(model.kernel.kind) else self.n_jobs) as pool:
            return method(predictor_of(model, pool), X, pool, *arguments)

    @property
    def gamma_(self) -> float | None:
        """The gamma that the fit used, or None if its kernel has none."""
        kernel = self._fitted_model().kernel
        return float(kernel.gamma) if kernel.kind in WITH_GAMMA else None

    @property
    def coef_(self) -> Data:
        """The weights of the features in each decision function. Only with the linear kernel; read-only."""
        if (self.kernel if self._model is None else self._model.kernel.kind) != "linear":
            raise AttributeError("coef_ exists only with the linear kernel.")
        model = self._fitted_model()
        coefficients = model.coefficients()
        vectors = centred_vectors(coefficients, model.n_support, checked_vectors(model))
        weights = primal_weights(coefficients, model.n_support, vectors)
        weights = as_sparse(weights) if sp.issparse(weights) else weights
        make_read_only(weights)
        return weights

    def __setattr__(self, name: str, value: Any) -> None:
        """Assigning a fitted attribute gives the estimator a model that has it."""
        if name in FIELDS and self._model is not None:
            self._set_model(with_attribute(self._model, name, value))
        else:
            super().__setattr__(name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        tags.input_tags.positive_only = self.kernel in FOR_HISTOGRAMS
        return tags

    def __getstate__(self) -> dict[str, Any]:
        derived = () if self._model is None else {"_model", *FIELDS}
        return pickling.store({name: value for name, value in vars(self).items() if name not in derived}, self._model)

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes, model = pickling.restore(state)
        self.__dict__.update(attributes)
        if model is not None:
            self._set_model(model)
