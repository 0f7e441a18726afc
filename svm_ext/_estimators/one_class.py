"""OneClassSVM."""

import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin

from .._kernels.spec import RADIAL
from .._model.model import Model
from .._training.dataset import Dataset
from .._training.formulations import OneClass
from .._training.settings import Settings
from .._utils.arrays import make_read_only
from .._utils.types import Data, Flags, Floats, Integers
from .base import callers_level
from .docstrings import public
from .kernel_base import BaseKernelSVM

FEW_ROWS = 30  # On fewer rows, any region is mostly support vectors.
# These kernels enclose no region around the data, and the share of support vectors says little about new rows.
WITHOUT_REGION = "linear", "poly", "sigmoid", "cosine", "intersection"


@public
class OneClassSVM(OutlierMixin, BaseKernelSVM):
    """Outlier detection: a small region that holds all but a share nu of the data.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the region, and at least this share are
        support vectors.
    {kernel_parameters}
    {solver_parameters}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        The score on the boundary: ``decision_function = score_samples - offset_``. Assign it to
        move the boundary.
    {attributes}

    Examples
    --------
    >>> OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2]]).predict([[1], [9]]).tolist()
    [1, -1]
    """

    nu: float

    _formulation = OneClass

    def __init__(
        self,
        *,
        kernel: str | Callable = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())

    def _check_target(self, X: Data, y: ArrayLike | None, sample_weight: Floats) -> Dataset:
        return Dataset.with_target(X, sample_weight, np.zeros(len(sample_weight)))

    def fit(self, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the region. If that fails or is interrupted, the estimator stays as it was.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            The training data, or their kernel matrix if that is precomputed.
        y : ignored
        sample_weight : array-like of shape (n_samples,), default=None
            Weight k counts a row k times, and weight 0 leaves it out.

        Returns
        -------
        self
        """
        return super().fit(X, (), sample_weight)

    def _fit(self, data: Dataset, settings: Settings) -> None:
        super()._fit(data, settings)
        if warning := too_many_flagged(self._fitted_model(), data.sample_weight):
            warnings.warn(warning, stacklevel=callers_level())

    @property
    def offset_(self) -> Floats:
        offset = -self.intercept_
        make_read_only(offset)
        return offset

    @offset_.setter
    def offset_(self, value: ArrayLike) -> None:
        offset = np.ravel(value).astype(float)
        if offset.shape != (1,) or not np.isfinite(offset[0]):
            raise ValueError(f"offset_ must be one finite number, got {value!r}.")
        self._fitted_model()
        self.intercept_ = -offset

    def decision_function(self, X: Data) -> Floats:
        """Evaluate the decision function, which is negative outside the region.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._evaluate(X)[:, 0]

    def score_samples(self, X: Data) -> Floats:
        """The decision function without its offset. Lower scores are more unusual.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Data) -> Integers:
        """Predict 1 inside the region or on its boundary, and -1 outside.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return np.where(self.decision_function(X) >= 0, 1, -1)


def flagged_share(model: Model, weight: Floats, is_outside: Flags | None = None) -> float | None:
    """Return the leave-one-out estimate of the share of new normal rows that lie outside the region.

    Without a support vector the region would shrink away from it, and without any other row it would stay the
    same. Of a row that stands for several copies, only so many count as its coefficient needs.
    """
    if model.kernel.kind in WITHOUT_REGION:
        return None
    flagged = np.zeros(len(weight)) if is_outside is None else weight * is_outside
    needed = np.minimum(np.ceil(model.coefficients()[:, 0]), weight[model.support])
    flagged[model.support] = np.maximum(flagged[model.support], needed)
    return float(flagged.sum() / weight.sum())


def too_many_flagged(model: Model, weight: Floats) -> str | None:
    """Say so if the share is surely over twice nu and a tenth more, or half of the way from nu to all."""
    if (share := flagged_share(model, weight)) is None:
        return None
    nu, n_rows = model.hyperparameters["nu"], np.count_nonzero(weight)
    at_least = share - 2 * np.sqrt(max(share * (1 - share), 0) / n_rows)
    if n_rows < FEW_ROWS or at_least <= nu + min(max(nu, 0.1), (1 - nu) / 2) + 1 / n_rows:
        return None
    remedy = "Lower gamma" if model.kernel.kind in RADIAL else "Use a wider kernel"
    return (
        f"By a leave-one-out estimate the model will flag about {share:.0%} of new normal rows, although nu={nu:.3g}. "
        f"Its boundary runs through too many of the training rows. {remedy}, or train on more rows."
    )
