"""Lay data out for the core: dense or sparse by what they hold, and around a good origin."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from .._core.kernels.conversions import renumber, to_float32, to_int16, to_sparse
from .._core.kernels.points import Points
from .._core.runtime.thread_pool import ThreadPool
from .._utils.arrays import dense
from .._utils.types import Data, Floats, Integers
from .origin import Origin, as_vector, far_origin, moved, sample_of

SMALL = 2**15  # Data with up to so many cells are stored dense, and are moved only if they must be.
SPARSE_BELOW = 0.3  # At this share of nonzeros, sparse and dense tiles take equally long.
COMMON = 0.04  # A feature that is in this share of the rows is faster as a dense line than as a list.
FEW_FEATURES = 128  # The lines of so many features fit the first-level cache, so all of them count as common.
INT16_PAYS_FROM = 48  # With fewer features, the products are too small a part of a kernel value.


@dataclass(slots=True)
class Layout:
    """How some data are stored. Whatever meets them in a kernel must be stored in the same way."""

    sparse: bool = False
    origin: Origin | None = None
    float32_origin: Floats | None = None  # Dense points are moved on by this much when they are rounded.
    spacing: float = 0  # Unless this is zero, they then seem to be its multiples, as pixels and counts are.
    numbering: Numbering | None = None  # The first sparse points that are stored decide it.

    @classmethod
    def choose(cls, X: Data, rows: Integers, *, movable: bool, centre: bool) -> Layout:
        """Return the layout that suits these rows of X.

        If the data are `movable`, features far from zero are brought back to it. With `centre` all are
        moved to their medians. That keeps float32 accurate, and it makes one-hot or count features
        sparse again after they have been standardised.
        """
        cells = X.shape[0] * X.shape[1]
        sample = sample_of(X, rows)
        if sp.issparse(X):
            if cells > SMALL and X.nnz < SPARSE_BELOW * cells:
                return cls(True, far_origin(sample) if movable else None)
            sample = sample.toarray()
        # Sums of bytes are exact in float64, wherever they lie.
        sample = sample.astype(float, copy=False)
        origin = far_origin(sample) if movable and X.dtype != np.uint8 else None
        if cells <= SMALL and not centre:
            return cls(False, origin)
        far_point = as_vector(origin, X.shape[1])
        middle = np.sort(sample, axis=0)[len(sample) // 2] if centre else far_point
        if cells > SMALL and np.count_nonzero(sample != middle) < SPARSE_BELOW * sample.size:
            return cls(True, Origin.at(middle))
        spacing = _spacing_of(sample - middle) if cells > SMALL and X.shape[1] >= INT16_PAYS_FROM else 0
        return cls(False, origin, middle - far_point, spacing)

    def points(self, X: Data, rows: Integers, pool: ThreadPool) -> Points:
        """Return these rows of X as float64 points. Where possible they are X's own memory."""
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
        points = Points(X.reshape(-1), None, start, start + n_features, n_features, widened=True)
        if not self.sparse:
            return points
        values, features, bounds = to_sparse(points, as_vector(self.origin, n_features), pool)
        return self._sparse_points(values, features, bounds[:-1], bounds[1:], n_features)

    def added_cells(self, X: Data) -> int:
        """Return how many values `points` may store for a row of X, beyond those that a sparse row already has."""
        if self.sparse and sp.issparse(X):
            return 0 if self.origin is None else len(self.origin.features)
        return X.shape[1]

    def in_float32(self, points: Points, pool: ThreadPool) -> Points:
        if self.sparse:
            with np.errstate(over="ignore"):  # An overflow shows later, as an infinite norm.
                values = points.values.astype(np.float32)
            return Points(values, points.features, points.start, points.stop, points.n_features, points.n_common)
        origin = np.zeros(points.n_features) if self.float32_origin is None else self.float32_origin
        if points.values.dtype == np.float32 and not origin.any():
            return Points(points.values, None, points.start, points.stop, points.n_features)
        return to_float32(points, origin, pool)

    def in_int16(self, points: Points, pool: ThreadPool) -> Points | None:
        """Return the points for faster dot products than in float32, if they all lie on the grid."""
        if not self.spacing or self.float32_origin is None:
            return None
        return to_int16(points, self.float32_origin, self.spacing, pool)

    def _sparse_points(self, values: Floats, features: Integers, start: Integers, stop: Integers, width: int) -> Points:
        self.numbering = self.numbering or Numbering(features, len(start), width)
        return self.numbering.points(dense(values), features, start, stop)


def _spacing_of(sample: Floats) -> float:
    """Return the least size among the values if the others are about its multiples, and otherwise zero."""
    sample = sample[:, :: 1 + sample.size // SMALL]
    sizes = abs(sample[sample != 0])
    if len(sizes) == 0 or not sizes.max() / 2**15 < sizes.min():
        return 0
    spacing = sizes.max() / round(sizes.max() / sizes.min())  # The largest value has the most digits of it.
    return spacing if abs(sizes / spacing - (sizes / spacing).round()).max() < 0.01 else 0


class Numbering:
    """Sparse features as the core wants them: the common ones first, and not too many that are unused."""

    def __init__(self, features: Integers, n_rows: int, n_features: int) -> None:
        # No table may have an entry for each feature if there are far more of those than values.
        self.used = np.unique(features) if n_features > max(len(features), 2 * SMALL) else None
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
            values, features, bounds = renumber(values, features, start, stop, self.number, self.n_common)
            start, stop = bounds[:-1], bounds[1:]
        return Points(values, features, start, stop, self.n_features, self.n_common)

    def _compact(self, features: Integers) -> Integers:
        """Used features get the odd numbers. Any others, which count only in norms, get the even ones between."""
        if self.used is not None:
            features = self.used.searchsorted(features) + self.used.searchsorted(features, "right")
        return dense(features, np.int32)
