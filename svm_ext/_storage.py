"""Lay data out for the core: dense or sparse by what it holds, and around a good origin."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from ._arrays import dense, ranges
from ._core.copies import compressed, narrowed, renumbered
from ._core.points import Points
from ._core.team import Team
from ._types import Data, Floats, Integers

SAMPLE_ROWS = 31  # enough to judge a median and a density
SMALL = 2**15  # up to this many cells, all data are stored dense, and moved only if they must be
SPARSE_BELOW = 0.3  # the share of nonzeros at which sparse and dense tiles take equally long
FAR = 4  # a feature is far from the origin if its value exceeds its range this many times
MOST_UNUSED_FEATURES = 2**16  # beyond this and the number of values, no table has an entry for each
COMMON = 0.04  # a feature in this share of the rows is faster as a dense line than as a list
FEW_FEATURES = 128  # the lines of so many fit the first-level cache, so all count as common


@dataclass(slots=True)
class Layout:
    """How some data are stored. Whatever meets them in a kernel must be stored in the same way."""

    sparse: bool = False
    origin: Floats | None = None  # of float64 points
    narrow_origin: Floats | None = None  # of their float32 copy, relative to `origin`
    numbering: "Numbering | None" = None  # of sparse features; the first points that are stored settle it

    @classmethod
    def choose(cls, X: Data, rows: Integers, *, movable: bool, recentre: bool) -> "Layout":
        """Suit these rows of X.

        If the data are `movable`, features far from zero are brought back to it. With `recentre`
        all are moved to their medians. That keeps float32 accurate, and it makes one-hot or
        count features sparse again after they have been standardised.
        """
        cells = X.shape[0] * X.shape[1]
        sample = sample_of(X, rows)
        if sp.issparse(X):
            if cells > SMALL and X.nnz < SPARSE_BELOW * cells:
                return cls(True, far_origin(sample) if movable else None)
            sample = sample.toarray()
        origin = far_origin(sample) if movable else None
        if cells <= SMALL and not recentre:
            return cls(False, origin)
        median = np.sort(sample, axis=0)[len(sample) // 2] if recentre else origin
        if cells > SMALL and np.count_nonzero(sample != (0 if median is None else median)) < SPARSE_BELOW * sample.size:
            return cls(True, median)
        return cls(False, origin, median if origin is None or median is None else median - origin)

    def points(self, X: Data, rows: Integers, team: Team) -> Points:
        """These rows of X in float64. Where possible they are X's own memory."""
        n_features = X.shape[1]
        if self.sparse and sp.issparse(X):
            X = moved(X, self.origin)
            bounds = X.indptr.astype(np.int64, copy=False)
            return self._sparse_points(X.data, X.indices, bounds[rows], bounds[1:][rows], n_features)
        if sp.issparse(X):
            X = X.toarray()
        if not self.sparse:
            X = moved(X, self.origin)
        start = np.multiply(rows, n_features, dtype=np.int64)
        points = Points(X.reshape(-1), None, start, start + n_features, n_features)
        if not self.sparse:
            return points
        values, features, bounds = compressed(
            points, np.zeros(n_features) if self.origin is None else self.origin, team
        )
        return self._sparse_points(values, features, bounds[:-1], bounds[1:], n_features)

    def added_cells(self, X: Data) -> int:
        """How many values `points` may store for a row of X, beyond those that a sparse row already has."""
        if self.sparse and sp.issparse(X):
            return 0 if self.origin is None else int(np.count_nonzero(self.origin))
        return X.shape[1]

    def narrow(self, points: Points, team: Team) -> Points:
        """The same points in float32."""
        if self.sparse:
            with np.errstate(over="ignore"):  # shows later, as an infinite norm
                values = points.values.astype(np.float32)
            return Points(values, points.features, points.start, points.stop, points.n_features, points.n_common)
        return narrowed(points, np.zeros(points.n_features) if self.narrow_origin is None else self.narrow_origin, team)

    def settle(self, features: Integers, n_rows: int, n_features: int) -> "Numbering":
        """Number the sparse features to suit rows that use these, unless that has been done."""
        self.numbering = self.numbering or Numbering(features, n_rows, n_features)
        return self.numbering

    def _sparse_points(self, values: Floats, features: Integers, start: Integers, stop: Integers, width: int) -> Points:
        return self.settle(features, len(start), width).points(dense(values), features, start, stop)


class Numbering:
    """Sparse features as the core wants them: the common ones first, and not too many that are unused."""

    def __init__(self, features: Integers, n_rows: int, n_features: int) -> None:
        self.used = np.unique(features) if n_features > max(len(features), MOST_UNUSED_FEATURES) else None
        self.n_common = self.n_features = n_features if self.used is None else 2 * len(self.used) + 1
        self.number = None
        if self.n_features > FEW_FEATURES:
            is_rare = np.bincount(self._compact(features), minlength=self.n_features) <= max(1, COMMON * n_rows)
            self.n_common -= int(np.count_nonzero(is_rare))
            self.number = np.empty(self.n_features, np.int32)
            self.number[is_rare.argsort(kind="stable")] = np.arange(self.n_features)

    def points(self, values: Floats, features: Integers, start: Integers, stop: Integers) -> Points:
        features = self._compact(features)
        if self.number is not None:
            values, features, bounds = renumbered(values, features, start, stop, self.number, self.n_common)
            start, stop = bounds[:-1], bounds[1:]
        return Points(values, features, start, stop, self.n_features, self.n_common)

    def _compact(self, features: Integers) -> Integers:
        """Used features get the odd numbers. Any others, which count only in norms, get the even ones between."""
        if self.used is not None:
            features = self.used.searchsorted(features) + self.used.searchsorted(features, "right")
        return dense(features, np.int32)


def sample_of(X: Data, rows: Integers) -> Data:
    return X[rows[:: len(rows) // SAMPLE_ROWS + 1]]


def far_origin(sample: Data) -> Floats | None:
    """A value of each feature that lies far from zero, and zero for the others. None if none does."""
    if sample.shape[0] == 0:
        return None
    if sp.issparse(sample):
        features, counts = np.unique(sample.indices, return_counts=True)
        full = features[counts == sample.shape[0]]
        found = far_origin(sample.data[np.isin(sample.indices, full)].reshape(sample.shape[0], len(full)))
        return None if found is None else np.bincount(full, found, minlength=sample.shape[1]).astype(float, copy=False)
    far = abs(sample[0]) / FAR > sample.max(axis=0) - sample.min(axis=0)
    return sample[0] * far if far.any() else None


def moved(X: Data, origin: Floats | None) -> Data:
    if origin is None:
        return X
    if sp.issparse(X):
        shift = sp.csr_array(np.ones((X.shape[0], 1))) @ sp.csr_array(origin[None])
        shift.sort_indices()
        return X - shift
    return X - origin


def dense_rows(points: Points, rows: Integers) -> Floats:
    if points.features is None:
        return points.values.reshape(-1, points.n_features)[points.start[rows] // points.n_features]
    start, stop = points.start[rows], points.stop[rows]
    stored, out = ranges(start, stop - start), np.zeros((len(rows), points.n_features))
    out[np.arange(len(rows)).repeat(stop - start), points.features[stored]] = points.values[stored]
    return out
