"""A model's decision functions, prepared once and then evaluated in float64."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from .._core.kernels.formula_kernel import FormulaKernel
from .._core.kernels.kernel import Kernel
from .._core.kernels.matrix_kernel import FunctionKernel, MatrixKernel
from .._core.prediction.coupling import Probabilities
from .._core.prediction.expansion import Expansion, QueryExpansion, TiledExpansion
from .._core.prediction.readouts import Readout, Values, Votes
from .._core.runtime.thread_pool import ThreadPool
from .._kernels.layout import Layout, Numbering
from .._kernels.user import call
from .._utils.arrays import BATCH_CELLS, canonical, count_rows, dense, take
from .._utils.pairs import count_functions, public_sign
from .._utils.types import Data, Floats, Integers
from .float32_labels import Float32Labels
from .model import Model
from .primal import centred_vectors, count_weights, primal_weights

FLOAT32_PAYS_FROM = 400  # From so many queries and support vectors on, float32 repays its preparation.
MOST_TILED_CLASSES = 512  # With more classes, the decision values of one vector of queries take too much memory.


def predictor_of(model: Model, pool: ThreadPool) -> Predictor:
    if "predictor" not in model.prepared:
        model.prepared["predictor"] = Predictor(model, pool)
    return model.prepared["predictor"]


def expansion_of(rows: Integers, coefficients: Floats, sizes: Integers, intercept: Floats) -> Expansion:
    """Return the one-vs-one functions over these rows of a kernel."""
    kind = TiledExpansion if len(sizes) <= MOST_TILED_CLASSES else QueryExpansion
    return kind(rows.astype(np.int32, copy=False), coefficients, sizes, intercept)


def checked_vectors(model: Model) -> Data:
    """Return what stands for the support vectors under this kernel. Raise if assigned arrays do not fit together."""
    count, sizes = len(model.support), np.asarray(model.n_support)
    if callable(model.kernel.kind):
        vectors = model.support_samples
    elif model.kernel.kind == "precomputed":
        vectors = np.array(model.support, np.int64)
        if ((vectors < 0) | (vectors >= model.shape_fit[0])).any():
            raise ValueError("support_ points outside the training set: the model has been altered.")
    elif sp.issparse(model.support_vectors):
        vectors = canonical(model.support_vectors).astype(np.float64, copy=False)
    else:
        vectors = dense(model.support_vectors)
    if (
        np.shape(model.dual_coef) != (max(1, model.n_classes - 1), count)
        or np.shape(model.intercept) != (count_functions(model.n_classes),)
        or not count_rows(vectors) == sizes.sum() == count
        or sizes.shape != (model.n_classes,)
        or (model.kernel.is_built_in and vectors.shape[1:] != model.shape_fit[1:])
    ):
        raise ValueError("The model's fitted arrays do not fit together.")
    return vectors


class Predictor:
    """It holds what it needs of the model but not the model itself, which holds it."""

    def __init__(self, model: Model, pool: ThreadPool) -> None:
        self.public_spec, self.spec, self.n_classes = model.kernel, model.kernel.formula, model.n_classes
        self.vectors = checked_vectors(model)
        self.coefficients, self.sizes = model.coefficients(), np.array(model.n_support)
        self.prob_a, self.prob_b = model.prob_a, model.prob_b
        self.class_order = np.arange(self.n_classes) if model.class_order is None else model.class_order
        self.float32_labels: Float32Labels | None = None
        self.has_points = self.spec.is_built_in and len(model.support) > 0

        rows, intercept = np.arange(len(model.support), dtype=np.int32), dense(model.intercept)
        if not self.has_points:
            self.expansion = expansion_of(rows, self.coefficients, self.sizes, intercept)
            return
        self.spec.check_domain(self.vectors)
        vectors = model.kernel.mapped(self.vectors)
        if self.spec.kind == "linear":
            vectors = centred_vectors(self.coefficients, self.sizes, vectors)
        self.layout = Layout.choose(vectors, rows, movable=self.spec.is_stationary, centre=self.spec.is_stationary)
        if self.spec.kind == "linear" and len(intercept) <= len(rows) and self._has_small_weights(vectors):
            self.layout.sparse &= sp.issparse(vectors)
            if self.layout.sparse:  # The queries are likely to be as sparse as the support vectors, and w is not.
                self.layout.numbering = Numbering(vectors.indices, *vectors.shape)
            vectors, rows = primal_weights(self.coefficients, self.sizes, vectors), rows[: len(intercept)]
            self.expansion = TiledExpansion(rows, np.ones((len(rows), 1)), None, intercept)
        else:
            self.expansion = expansion_of(rows, self.coefficients, self.sizes, intercept)
        self.points = self.layout.points(vectors, rows, pool)
        self.points.measure(self.spec.kind, pool)

    def values(self, X: Data, pool: ThreadPool, functions: Integers | slice = slice(None)) -> Floats:
        """Return a column for each of these functions."""
        width = self.expansion.n_functions
        return self._in_batches(X, width, lambda X: self._read(X, Values(count_rows(X), width), pool)[:, functions])

    def scores(self, X: Data, pool: ThreadPool) -> Floats:
        """Return each class's votes, plus a confidence."""
        return self._in_batches(X, self.n_classes, lambda X: self._votes(X, pool, confidence=True))

    def probabilities(self, X: Data, pool: ThreadPool, logarithms: bool) -> Floats:
        if self.n_classes == 1:
            return np.full((count_rows(X), 1), 0.0 if logarithms else 1.0)
        slope, offset = dense(self.prob_a), dense(self.prob_b)
        slope = slope if public_sign(self.n_classes) > 0 else -slope
        present = (self.sizes > 0) | (not self.sizes.any())  # A class that has weight has support vectors.

        def compute(X: Data) -> Floats:
            return self._read(X, Probabilities(count_rows(X), slope, offset, present, logarithms), pool)

        return self._in_batches(X, self.n_classes, compute)

    def winners(self, X: Data, pool: ThreadPool, break_ties: bool) -> Integers:
        """Return the number of each row's class."""

        def in_float64(X: Data) -> Integers:
            if self.n_classes > 2:
                return self.class_order[self._votes(X, pool, break_ties)[:, self.class_order].argmax(axis=1)]
            values = self._read(X, Values(count_rows(X), 1), pool)[:, 0]
            return (values >= 0 if self.class_order[-1] else values > 0).astype(np.intp)

        def in_float32_first(X: Data) -> Integers:
            found = labels.winners(self.expansion, self.layout.points(X, np.arange(X.shape[0]), pool), pool)
            unsure = (found < 0).nonzero()[0]
            found = 1 - found if self.n_classes == 2 else found
            found[unsure] = in_float64(X[unsure])
            return found

        if self._may_use_float32(count_rows(X)):
            labels = self.float32_labels = self.float32_labels or Float32Labels(
                self.spec, self.layout, self.points, self.coefficients, self.sizes, pool
            )
            if labels.is_useful:
                return self._in_batches(X, self.n_classes, in_float32_first)
        return self._in_batches(X, self.n_classes, in_float64)

    def _has_small_weights(self, vectors: Data) -> bool:
        """Whether the weights take no more memory than the support vectors, or else little."""
        return count_weights(self.coefficients, self.sizes, vectors) <= max(vectors.size, BATCH_CELLS // 2)

    def _may_use_float32(self, n_queries: int) -> bool:
        is_large = self.has_points and min(n_queries, self.points.count) >= FLOAT32_PAYS_FROM
        return is_large and self.spec.kind != "linear" and isinstance(self.expansion, TiledExpansion)

    def _votes(self, X: Data, pool: ThreadPool, confidence: bool) -> Floats:
        return self._read(X, Votes(count_rows(X), self.class_order.argsort(), confidence), pool)

    def _in_batches(self, X: Data, width: int, compute: Callable[[Data], np.ndarray]) -> np.ndarray:
        """Bound the memory of converted rows, and of `width` results for each."""
        if self.has_points:
            width += self.layout.added_cells(X)
        self.spec.check_domain(X)
        n_rows, height = count_rows(X), 1 + BATCH_CELLS // width
        if n_rows <= height:
            return compute(X)
        for top in range(0, n_rows, height):
            result = compute(take(X, slice(top, top + height)))
            if top == 0:
                out = np.empty((n_rows, *result.shape[1:]), result.dtype)
            out[top : top + height] = result
        return out

    def _read(self, X: Data, readout: Readout, pool: ThreadPool) -> np.ndarray:
        rows = np.arange(readout.n_queries, dtype=np.int32)
        if len(rows) == 0:
            return readout.result
        return self.expansion.evaluate(self._kernel(X, rows, pool), rows, readout, pool)

    def _kernel(self, X: Data, rows: Integers, pool: ThreadPool) -> Kernel:
        """Return the kernel whose rows are the support vectors and whose columns are the queries."""
        if self.has_points:
            return FormulaKernel(self.spec, self.points, self.layout.points(self.public_spec.mapped(X), rows, pool))
        if self.spec.kind == "precomputed":
            return MatrixKernel(X.reshape(-1), self.vectors, rows.astype(np.int64) * X.shape[1])

        # Without support vectors, a built-in kernel comes here too, and is never asked for a value.
        def block(vectors: Integers, queries: Integers) -> Floats:
            assert callable(self.spec.kind)
            return call(self.spec.kind, take(X, queries), take(self.vectors, vectors)).T

        return FunctionKernel(block, self.expansion.n_vectors, len(rows))
