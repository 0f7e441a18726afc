"""One exact fit on a Dask cluster."""

from copy import copy
from functools import partial
from importlib import import_module
from typing import Any

from numpy.typing import ArrayLike

from .._estimators.kernel_base import BaseKernelSVM
from .._training.train import train
from .._utils.types import Data


def fit_on_dask[Estimator: BaseKernelSVM](
    client: Any, estimator: Estimator, X: Data, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
) -> Estimator:
    """Fit a kernel estimator as its own `fit` would, with the kernel sums or the class pairs on a Dask cluster.

    Every worker receives the data once. A worker that dies or joins changes only the time. If the fit
    fails or is interrupted, the estimator stays as it was and the workers are freed.

    Parameters
    ----------
    client : dask.distributed.Client
        Its workers and its scheduler must have the same version of svm_ext.
    estimator : SVC, NuSVC, SVR, NuSVR, QuantileSVR or OneClassSVM
        Its `n_jobs` counts the threads of this process. Each worker uses all of its own.
    X : {array-like, sparse matrix} of shape (n_samples, n_features)
        The training data, which must fit in the memory of each machine.
    y : array-like of shape (n_samples,), default=None
        The labels or targets.
    sample_weight : array-like of shape (n_samples,), default=None
        Weight k counts a row k times.

    Returns
    -------
    estimator
        The same object, fitted. It needs no cluster to predict.
    """
    if not isinstance(estimator, BaseKernelSVM):
        raise TypeError(f"fit_on_dask takes a kernel estimator of svm_ext, got {estimator!r}.")
    with import_module("svm_ext._cluster.driver").Driver(client) as driver:
        stand_in = copy(estimator)
        stand_in._train = partial(train, distribute=driver.distribute)
        stand_in.fit(X, y, sample_weight)  # type: ignore[arg-type]
    del stand_in._train
    estimator.__dict__ = stand_in.__dict__
    return estimator
