"""Move the origin of data, where the problem allows it, so that sums over the features do not cancel."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._utils.types import Data, Floats, Integers

SAMPLE_ROWS = 31  # So many rows are enough to judge a median and a density.
FAR = 4  # A feature is far from the origin if its value exceeds its range this many times.


class Origin(NamedTuple):
    """A point, by its nonzero features. Sparse data can have far too many features to list them all."""

    features: Integers
    values: Floats

    @classmethod
    def at(cls, point: Floats) -> Origin | None:
        features = point.nonzero()[0]
        return cls(features, point[features]) if len(features) else None

    def dot(self, X: Data) -> Floats:
        """Return X @ origin."""
        if not sp.issparse(X):
            return np.einsum("ij,j->i", X[:, self.features], self.values)
        place = self.features.searchsorted(X.indices).clip(max=len(self.features) - 1)
        products = X.data * self.values[place] * (self.features[place] == X.indices)
        return np.bincount(np.arange(X.shape[0]).repeat(np.diff(X.indptr)), products, X.shape[0]).astype(float)


def as_vector(origin: Origin | None, n_features: int) -> Floats:
    vector = np.zeros(n_features)
    if origin is not None:
        vector[origin.features] = origin.values
    return vector


def moved(X: Data, origin: Origin | None) -> Data:
    """Return X - origin."""
    if origin is None:
        return X
    if not sp.issparse(X):
        return X - as_vector(origin, X.shape[1])
    n_rows = X.shape[0]
    bounds = np.arange(n_rows + 1) * len(origin.features)
    return X - sp.csr_array((np.tile(origin.values, n_rows), np.tile(origin.features, n_rows), bounds), X.shape)


def sample_of(X: Data, rows: Integers) -> Data:
    return X[rows[:: len(rows) // SAMPLE_ROWS + 1]]


def far_origin(sample: Data) -> Origin | None:
    """Return a point that has a value of each feature which lies far from zero, if any does."""
    if sample.shape[0] == 0:
        return None
    if sp.issparse(sample):
        features, counts = np.unique(sample.indices, return_counts=True)
        full = features[counts == sample.shape[0]]
        origin = far_origin(sample.data[np.isin(sample.indices, full)].reshape(sample.shape[0], len(full)))
        return origin and Origin(full[origin.features], origin.values)
    far = (abs(sample[0]) / FAR > sample.max(axis=0) - sample.min(axis=0)).nonzero()[0]
    return Origin(far, sample[0, far]) if len(far) else None
