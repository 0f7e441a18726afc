"""Where the automatic search starts: the natural unit of each parameter on these data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.metrics.pairwise import additive_chi2_kernel, euclidean_distances, manhattan_distances

from .._estimators.classifiers import max_feasible_nu
from .._kernels.spec import STATIONARY, WITH_GAMMA, KernelSpec
from .._kernels.training import training_kernels
from .._training.dataset import Dataset
from .._utils.arrays import dense
from .._utils.threads import thread_pool
from .._utils.types import Data, Floats, Integers

SAMPLE_ROWS = 200


class Axis(NamedTuple):
    """A parameter's values are unit * factor ** position, for positions from `first` to `last`."""

    name: str
    unit: float
    factor: float = 4.0
    first: float = -8
    last: float = 8
    reach: int = 0  # The search must look at least so far, however the score goes before that.

    def value(self, position: float) -> float:
        return float(f"{self.unit * self.factor**position:.3g}")


class Axes(NamedTuple):
    flexibility: Axis  # This is C or nu. Later positions regularise less.
    gamma: Axis | None
    tube: Axis | None  # This is a regression's epsilon or nu.


def axes_for(svm: Any, X: Data, y: Any, sample_weight: Any) -> Axes:
    """X and y are as the SVM gets them."""
    twin = clone(svm)
    twin._settings()
    data: Dataset = twin._dataset(X, y, sample_weight)
    weighted = data.sample_weight.nonzero()[0]
    rows = np.sort(np.random.default_rng(0).choice(weighted, min(SAMPLE_ROWS, len(weighted)), replace=False))
    kind = getattr(svm, "kernel", "linear")
    KernelSpec(kind).check_domain(data.X)
    gamma = Axis("gamma", _gamma_unit(kind, data.X[rows])) if kind in WITH_GAMMA else None
    if is_classifier(svm) and hasattr(svm, "nu"):
        largest = max_feasible_nu(y, sample_weight, svm.class_weight)
        return Axes(Axis("nu", 0.4 * largest, 0.5, first=-1), gamma, None)

    spec = KernelSpec(kind, gamma.unit, float(svm.coef0), int(svm.degree)) if gamma else KernelSpec(kind)
    size = _spread(data.target, data.sample_weight) if data.target is not None else 1.0
    # A coefficient of this size moves the function by about the target's size. A squared loss has that unit itself.
    unit = 1.0 if getattr(svm, "loss", "").startswith("squared") else size
    C = Axis("C", unit / (_mean_distance(spec, data.X, rows) * data.sample_weight[weighted].mean()))
    if spec.is_built_in:  # A feature that is k times narrower than the widest counts only once C is k^2 times larger.
        C = C._replace(reach=int(np.log(_unevenness(data.X[rows]) ** 2) / np.log(C.factor)))
    if data.target is None or hasattr(svm, "quantile"):  # A tube would move the quantile.
        return Axes(C, gamma, None)
    tube = Axis("nu", 0.5, 0.5, first=-1, last=3) if hasattr(svm, "nu") else Axis("epsilon", size / 10, 3, -4, 2)
    return Axes(C, gamma, tube)


def _unevenness(X: Data) -> float:
    """Return how many times the widest feature is wider than a typical one, both in deviation and in range."""
    if sp.issparse(X):  # Sparse features are counts of one kind.
        return 1.0
    X = X.astype(float)
    return max(1.0, min(sizes.max() / _typical(sizes) for sizes in (X.std(axis=0), np.ptp(X, axis=0))))


def _gamma_unit(kind: str, X: Data) -> float:
    """Return the gamma at which a typical pair of rows has an argument of 1."""
    X = X.astype(float)
    if kind in STATIONARY and not sp.issparse(X):
        X = X - X[0]
    if kind == "rbf":
        sizes = euclidean_distances(X, squared=True)
    elif kind == "laplacian":
        sizes = manhattan_distances(_used_columns(X))
    elif kind == "chi2":
        sizes = -additive_chi2_kernel(_used_columns(X))
    else:
        sizes = (X * X).sum(axis=1)
    return 1 / _typical(sizes)


def _used_columns(X: Data) -> Floats:
    if not sp.issparse(X):
        return X
    used, indices = np.unique(X.indices, return_inverse=True)
    return dense(sp.csr_array((X.data, indices, X.indptr), (X.shape[0], max(1, len(used)))))


def _mean_distance(spec: KernelSpec, X: Data, rows: Integers) -> float:
    """Return half of a typical squared distance between two rows in the kernel's feature space."""
    if spec.is_built_in:
        X, rows = X[rows].astype(float), np.arange(len(rows))
    with thread_pool(1) as pool:
        kernel = training_kernels(spec, X, rows, sums_to_zero=True, with_float32=False, pool=pool).exact
        K = kernel.values(pool, np.arange(len(rows)), np.arange(len(rows)))
    return _typical((K.diagonal() + K.diagonal()[:, None]) / 2 - K)


def _spread(target: Floats, weight: Floats) -> float:
    centred = target - np.average(target, weights=weight)
    return _typical([np.sqrt(np.average(centred**2, weights=weight))])


def _typical(sizes: Floats | Sequence[float]) -> float:
    positive = np.extract(np.greater(sizes, 0), sizes)
    return float(np.quantile(positive, 0.5, method="lower")) if len(positive) else 1.0
