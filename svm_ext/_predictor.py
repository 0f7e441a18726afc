"""A fitted estimator's decision functions, prepared once and then evaluated in float64."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ._core.expansion import Expansion, Readout
from ._core.kernel import Kernel
from ._core.readouts import Values
from ._core.sources import FunctionKernel, MatrixKernel
from ._core.team import Team
from ._kernels import KernelSpec, call
from ._pairs import class_pairs, functions_of
from ._storage import SAMPLE_ROWS, Layout, dense, far_origin, moved, take
from ._types import Data, Floats, Integers
from ._validation import canonical, count_rows

BATCH_CELLS = 2**22  # of converted queries and their results, held at once
LEAST_BATCH = 256

# Outside the estimators, so that predicting changes none of their state.
_prepared: WeakKeyDictionary[Any, "Predictor"] = WeakKeyDictionary()


def predictor_of(estimator: Any, team: Team) -> "Predictor":
    """The estimator's predictor. It is made anew whenever one of the fitted arrays has been replaced."""
    arrays = (estimator.support_, estimator.support_vectors_, estimator.dual_coef_, estimator.intercept_)
    stamp = (
        [(id(array), getattr(array, "shape", None)) for array in arrays],
        np.asarray(estimator.n_support_).tobytes(),
    )
    known = _prepared.get(estimator)
    if known is None or known.stamp != stamp:
        known = _prepared[estimator] = Predictor(estimator, team)
        known.stamp, known.stamped = stamp, arrays  # kept alive, so that no other array takes their ids
    return known


class Predictor:
    stamp: object
    stamped: object

    def __init__(self, estimator: Any, team: Team) -> None:
        self.spec = spec = KernelSpec(*estimator._kernel)
        coefficients, sizes = dense(estimator.dual_coef_), np.asarray(estimator.n_support_)
        intercept = np.ascontiguousarray(estimator.intercept_, np.float64)
        functions, count = functions_of(len(sizes)), len(estimator.support_)
        self.n_functions = len(class_pairs(len(sizes)))
        if callable(spec.kind):
            vectors = self.samples = estimator._support_samples
        elif spec.kind == "precomputed":
            vectors = self.support = np.array(estimator.support_, np.int64)
            if ((vectors < 0) | (vectors >= estimator.n_features_in_)).any():
                raise ValueError("support_ points outside the training set: the model has been altered.")
        else:
            vectors = estimator.support_vectors_
            vectors = canonical(vectors.tocsr()).astype(np.float64) if sp.issparse(vectors) else dense(vectors)
        if (
            (coefficients.shape, intercept.shape) != ((functions.shape[1], count), (self.n_functions,))
            or not count_rows(vectors) == sizes.sum() == count
            or len(sizes) != len(getattr(estimator, "classes_", [None]))
            or (spec.has_points and vectors.shape[1:] != (estimator.n_features_in_,))
        ):
            raise ValueError(f"The fitted arrays of this {type(estimator).__name__} do not fit together.")

        if spec.kind == "linear" and self.n_functions <= count:  # then w is the shorter way
            vectors, count = primal_weights(coefficients, sizes, vectors, estimator._balanced), self.n_functions
            coefficients, sizes = np.ones((1, count)), np.ones(count, np.intp)
            functions = np.arange(count, dtype=np.int32)[:, None]
        rows = np.arange(count, dtype=np.int32)
        self.expansion = Expansion(rows, coefficients, sizes, functions, intercept)
        if spec.has_points:
            is_rbf = spec.kind == "rbf" and count > 0
            self.layout = Layout.choose(vectors, rows, movable=is_rbf, recentre=is_rbf)
            self.points = self.layout.points(vectors, rows, team)
            self.points.measure(team)

    def evaluate(
        self,
        X: Data,
        team: Team,
        readout: Callable[[int], Readout] | None = None,
        reduce: Callable[[Floats], Any] | None = None,
    ) -> np.ndarray:
        """Give the decision values to `readout(n_rows)`, in batches, and each batch's result to `reduce`."""
        readout = readout or (lambda n_rows: Values(n_rows, self.n_functions))
        n_rows, width = count_rows(X), readout(0).result.shape[1]
        if self.spec.has_points and not (self.layout.sparse and sp.issparse(X)):
            width += X.shape[1]
        height, out = max(LEAST_BATCH, BATCH_CELLS // width), None
        for top in range(0, max(n_rows, 1), height):
            rows = np.arange(min(height, n_rows - top), dtype=np.int32)
            batch = X if n_rows <= height else take(X, slice(top, top + height))
            result = self.expansion.evaluate(self._kernel(batch, rows, team), rows, readout(len(rows)), team)
            result = reduce(result) if reduce else result
            if n_rows <= height:
                return result
            if out is None:
                out = np.empty((n_rows, *result.shape[1:]), result.dtype)
            out[top : top + height] = result
        assert out is not None
        return out

    def _kernel(self, X: Data, rows: Integers, team: Team) -> Kernel:
        if callable(function := self.spec.kind):
            return FunctionKernel(
                lambda vectors, queries: (
                    call(function, take(X, queries), take(self.samples, vectors), len(queries), len(vectors)).T
                ),
                self.expansion.n_vectors,
                len(rows),
            )
        if self.spec.kind == "precomputed":
            return MatrixKernel(X.reshape(-1), self.support, rows.astype(np.int64) * X.shape[1])
        return self.spec.between(self.points, self.layout.points(X, rows, team))


def primal_weights(coefficients: Floats, sizes: Integers, vectors: Data, balanced: bool) -> Data:
    """Each function's w under the linear kernel, as sparse as the support vectors."""
    row, vector = coefficients.nonzero()
    function = functions_of(len(sizes))[np.arange(len(sizes)).repeat(sizes)[vector], row]
    shape = len(class_pairs(len(sizes))), vectors.shape[0]
    if balanced:  # the coefficients sum to zero, so an offset would only add rounding
        vectors = moved(vectors, far_origin(vectors[:: shape[1] // SAMPLE_ROWS + 1]))
    mixture = sp.csr_array((coefficients[row, vector], (function, vector)), shape=shape)
    if not sp.issparse(vectors):
        return mixture @ vectors
    used, column = np.unique(vectors.indices, return_inverse=True)  # a product's workspace grows with its width
    weights = canonical(mixture @ sp.csr_array((vectors.data, column, vectors.indptr), shape=(shape[1], len(used))))
    return sp.csr_array((weights.data, used[weights.indices], weights.indptr), shape=(shape[0], vectors.shape[1]))
