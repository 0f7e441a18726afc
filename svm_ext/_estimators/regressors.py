"""SVR, NuSVR and QuantileSVR."""

from collections.abc import Callable

from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score

from .._training.formulations import EpsilonRegression, NuRegression, QuantileRegression
from .._utils.types import Data, Floats
from .docstrings import public
from .kernel_base import BaseKernelSVM


class BaseSVR(RegressorMixin, BaseKernelSVM):
    C: float

    def predict(self, X: Data) -> Floats:
        """Evaluate the fitted function.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
            With a precomputed kernel, of shape (n_samples, n_training_samples).

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        return self._evaluate(X)[:, 0]


@public
class SVR(BaseSVR):
    """Epsilon-support vector regression: minimise |w|^2 / 2 plus C times the errors beyond epsilon.

    Parameters
    ----------
    {C}
    epsilon : float, default=0.1
        The half-width of the tube within which errors are free.
    {kernel_parameters}
    {solver_parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> SVR(kernel="linear", epsilon=0.5).fit([[0], [2]], [0, 3]).predict([[1]]).tolist()
    [1.5]
    """

    epsilon: float

    _formulation = EpsilonRegression

    def __init__(
        self,
        *,
        kernel: str | Callable = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())


@public
class NuSVR(BaseSVR):
    """Nu-support vector regression: SVR that finds its own epsilon.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of the weight lies outside the tube, and at least this share are
        support vectors.
    {C}
    {kernel_parameters}
    {solver_parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> NuSVR(kernel="linear", C=10).fit([[0], [2]], [0, 4]).predict([[1]]).tolist()
    [2.0]
    """

    nu: float

    _formulation = NuRegression

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: str | Callable = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())


@public
class QuantileSVR(BaseSVR):
    """Quantile regression: minimise |w|^2 / 2 plus C times the pinball loss. Two of them give a prediction interval.

    A row above the function costs `quantile` times its error, and a row below it 1 - `quantile` times.

    Parameters
    ----------
    quantile : float, default=0.5
        About this share of the targets lie below the function.
    {C}
    epsilon : float, default=0.0
        The half-width of a tube within which errors are free. It spares support vectors, but draws
        the function towards the median.
    {kernel_parameters}
    {solver_parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> QuantileSVR(quantile=0.7).fit([[0]] * 5, [1, 2, 3, 4, 5]).predict([[0]]).tolist()
    [4.0]
    """

    quantile: float
    epsilon: float

    _formulation = QuantileRegression

    def __init__(
        self,
        quantile: float = 0.5,
        *,
        kernel: str | Callable = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.0,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self._store_parameters(locals())

    def score(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of a constant's pinball loss that the model avoids. R^2 would favour the mean.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_samples, n_features)
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        float
            At most 1, and 0 for the best constant.
        """
        quantile = self._fitted_model().hyperparameters["quantile"]
        return float(d2_pinball_score(y, self.predict(X), sample_weight=sample_weight, alpha=quantile))
