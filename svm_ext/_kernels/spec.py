"""Which kernel a model has, and what is known of each built-in one. src/simd/formulas.pxd has their formulas."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._core.kernels.points import Points
from .._core.runtime.thread_pool import ThreadPool
from .._utils.types import Data

FLOAT32_RANGE = 1e6  # Magnitudes within this factor of 1 leave room in float32 for the solver's squares.

KINDS = "linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "tanimoto", "intersection"
WITH_GAMMA = "poly", "rbf", "sigmoid", "laplacian", "chi2"
STATIONARY = "rbf", "laplacian"  # These depend only on x - z, so the origin may be moved.
RADIAL = "rbf", "laplacian", "chi2"  # These are exp(-gamma * distance).
OF_PRODUCTS = "poly", "rbf", "sigmoid", "tanimoto"  # These are nonlinear functions of dot products.
FOR_HISTOGRAMS = "chi2", "intersection"  # These take no negative values.


class KernelSpec(NamedTuple):
    kind: str | Callable
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0

    @property
    def is_built_in(self) -> bool:
        return not callable(self.kind) and self.kind != "precomputed"

    @property
    def is_stationary(self) -> bool:
        return self.kind in STATIONARY

    @property
    def is_positive_semidefinite(self) -> bool:
        """Whether the kernel is known to be so on all data, which makes every problem convex."""
        return self.is_built_in and self.kind != "sigmoid" and (self.kind != "poly" or self.coef0 >= 0)

    @property
    def formula(self) -> KernelSpec:
        """The kernel that the core evaluates on `mapped` rows. The cosine is the linear kernel on unit rows."""
        return KernelSpec("linear") if self.kind == "cosine" else self

    def mapped(self, X: Data) -> Data:
        return _unit_rows(X) if self.kind == "cosine" else X

    def check_domain(self, X: Data) -> None:
        if self.kind in FOR_HISTOGRAMS and (least := (X.data if sp.issparse(X) else X).min(initial=0)) < 0:
            raise ValueError(f"Negative values in data: the {self.kind} kernel takes none, but X has {least:.6g}.")

    def loses_short_rows(self, exact: Points, pool: ThreadPool) -> bool:
        """Whether float32 could take one of these float64 points for zero, where that would change its values."""
        if self.kind != "tanimoto":
            return False
        if exact.norms is None:
            exact.measure(self.kind, pool)
        return bool(((exact.norms > 0) & (exact.norms < FLOAT32_RANGE**-4)).any())


def _unit_rows(X: Data) -> Data:
    """Rows of zeros stay so. Dividing by the largest entry first keeps the squares within float64's range."""
    if not sp.issparse(X):
        X = X / np.maximum(abs(X).max(axis=1, keepdims=True), np.finfo(float).smallest_subnormal, dtype=float)
        X /= np.sqrt(np.einsum("ij,ij->i", X, X)).clip(min=1)[:, None]
        return X
    row, largest = np.arange(X.shape[0]).repeat(np.diff(X.indptr)), np.zeros(X.shape[0])
    np.maximum.at(largest, row, abs(X.data))
    values = X.data / np.maximum(largest, np.finfo(float).smallest_subnormal)[row]
    values /= np.sqrt(np.bincount(row, values * values, X.shape[0])).clip(min=1)[row]
    return sp.csr_array((values, X.indices, X.indptr), X.shape)
