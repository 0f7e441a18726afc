"""A fitted estimator's decision functions, prepared once and then evaluated in float64."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import scipy.sparse as sp

from ._arrays import canonical, count_rows, dense, take
from ._core.expansion import Expansion, Readout
from ._core.kernel import Kernel
from ._core.probability import Probabilities
from ._core.readouts import Scores, Values
from ._core.sources import FunctionKernel, MatrixKernel
from ._core.team import Team
from ._kernels import KernelSpec, call
from ._pairs import class_pairs, functions_of
from ._primal import primal_weights
from ._shortcut import SHORTCUT_KINDS, Shortcut
from ._storage import Layout
from ._types import Data, Floats, Integers

BATCH_CELLS = 2**22  # of converted queries and their results, held at once
LEAST_BATCH = 256
SHORTCUT_SIZE = 400  # rows, and support vectors, from which float32 repays its preparation
FITTED_ARRAYS = ("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_")
STAMPED_VALUES = 64  # of each: enough to notice arithmetic in place, and too few to slow a single row

# Outside the estimators, so that predicting changes none of their state.
_prepared: WeakKeyDictionary[Any, tuple[list, list, "Predictor"]] = WeakKeyDictionary()


def predictor_of(estimator: Any, team: Team) -> "Predictor":
    """The estimator's predictor. It is made anew if a fitted array has been replaced, or changed throughout."""
    arrays = [getattr(estimator, name) for name in FITTED_ARRAYS]
    stamp, known = list(map(_stamp, arrays)), _prepared.get(estimator)
    if known is None or known[0] != stamp:
        # The arrays are kept alive, so that no other takes their ids.
        known = _prepared[estimator] = stamp, arrays, Predictor(estimator, team)
    return known[-1]


def _stamp(array: Any) -> tuple:
    values = array if type(array) is np.ndarray else np.asarray(array.data if sp.issparse(array) else array)
    return id(array), values.shape, values.flat[:: 1 + values.size // STAMPED_VALUES].tobytes()


def _checked_vectors(estimator: Any, spec: KernelSpec, n_classes: int) -> Any:
    """What stands for the support vectors under this kernel, once the fitted arrays are seen to fit together."""
    count, sizes = len(estimator.support_), np.asarray(estimator.n_support_)
    if callable(spec.kind):
        vectors = estimator._support_samples
    elif spec.kind == "precomputed":
        vectors = np.array(estimator.support_, np.int64)
        if ((vectors < 0) | (vectors >= estimator.n_features_in_)).any():
            raise ValueError("support_ points outside the training set: the model has been altered.")
    else:
        vectors = estimator.support_vectors_
        vectors = canonical(vectors).astype(np.float64) if sp.issparse(vectors) else dense(vectors)
    if (
        np.shape(estimator.dual_coef_) != (max(1, n_classes - 1), count)
        or np.shape(estimator.intercept_) != (len(class_pairs(n_classes)),)
        or not count_rows(vectors) == sizes.sum() == count
        or sizes.shape != (n_classes,)
        or (spec.has_points and vectors.shape[1:] != (estimator.n_features_in_,))
    ):
        raise ValueError(f"The fitted arrays of this {type(estimator).__name__} do not fit together.")
    return vectors


class Predictor:
    def __init__(self, estimator: Any, team: Team) -> None:
        self.spec = spec = KernelSpec(*estimator._kernel)
        n_classes = len(getattr(estimator, "classes_", [None]))
        vectors = _checked_vectors(estimator, spec, n_classes)
        self.coefficients, self.sizes = dense(estimator.dual_coef_), np.array(estimator.n_support_)
        self.n_functions, intercept = len(class_pairs(n_classes)), dense(estimator.intercept_)
        self.shortcut: Shortcut | None = None

        rows = np.arange(count_rows(vectors), dtype=np.int32)
        movable = spec.is_radial and len(rows) > 0
        self.layout = Layout.choose(vectors, rows, movable=movable, recentre=movable) if spec.has_points else Layout()
        if spec.kind == "linear" and self.n_functions <= len(rows):  # then each function's w is its one vector
            self.layout.sparse &= sp.issparse(vectors)
            if self.layout.sparse:  # queries are likely to be as sparse as these, and w is not
                self.layout.settle(vectors.indices, *vectors.shape)
            vectors = primal_weights(self.coefficients, self.sizes, vectors, estimator._balanced)
            rows, ones = rows[: self.n_functions], np.ones(self.n_functions, int)
            self.expansion = Expansion(rows, np.ones((1, len(rows))), ones, rows[:, None].copy(), intercept)
        else:
            self.expansion = Expansion(rows, self.coefficients, self.sizes, functions_of(n_classes), intercept)
        if spec.has_points:
            self.points = self.layout.points(vectors, rows, team)
            self.points.measure(team)
        else:
            self.vectors = vectors

    def values(self, X: Data, team: Team, functions: Integers | slice = slice(None)) -> Floats:
        """A column for each of these functions."""
        width = self.n_functions
        return self._in_batches(X, width, lambda X: self._read(X, Values(count_rows(X), width), team)[:, functions])

    def scores(self, X: Data, team: Team) -> Floats:
        k = len(self.sizes)
        return self._in_batches(X, k, lambda X: self._read(X, Scores(count_rows(X), k, confidence=True), team))

    def probabilities(self, X: Data, team: Team, slope: Floats, offset: Floats) -> Floats:
        present = (self.sizes > 0) | (not self.sizes.any())  # a class with weight has support vectors
        return self._in_batches(
            X, len(present), lambda X: self._read(X, Probabilities(count_rows(X), slope, offset, present), team)
        )

    def winners(self, X: Data, team: Team, break_ties: bool) -> Integers:
        """The number of each row's class."""
        k = len(self.sizes)

        def exactly(X: Data) -> Integers:
            if k == 2:
                return (self._read(X, Values(count_rows(X), 1), team)[:, 0] >= 0).astype(np.intp)
            return self._read(X, Scores(count_rows(X), k, break_ties), team).argmax(axis=1)

        def quickly(X: Data) -> Integers:
            found = shortcut.winners(self.expansion, self.layout.points(X, np.arange(X.shape[0]), team), team)
            unsure, found = (found < 0).nonzero()[0], 1 - found if k == 2 else found
            found[unsure] = exactly(X[unsure])
            return found

        if self.spec.kind in SHORTCUT_KINDS and min(X.shape[0], self.points.count) >= SHORTCUT_SIZE:
            if self.shortcut is None:
                self.shortcut = Shortcut(self.spec, self.layout, self.points, self.coefficients, self.sizes, team)
            if (shortcut := self.shortcut).useful:
                return self._in_batches(X, k, quickly)
        return self._in_batches(X, k, exactly)

    def _in_batches(self, X: Data, width: int, compute: Callable[[Data], np.ndarray]) -> np.ndarray:
        """Bound the memory of converted rows, and of `width` results for each."""
        if self.spec.has_points:
            width += self.layout.added_cells(X)
        n_rows, height = count_rows(X), max(LEAST_BATCH, BATCH_CELLS // width)
        if n_rows <= height:
            return compute(X)
        for top in range(0, n_rows, height):
            result = compute(take(X, slice(top, top + height)))
            if top == 0:
                out = np.empty((n_rows, *result.shape[1:]), result.dtype)
            out[top : top + height] = result
        return out

    def _read(self, X: Data, readout: Readout, team: Team) -> np.ndarray:
        rows = np.arange(readout.n_queries, dtype=np.int32)
        return (
            self.expansion.evaluate(self._kernel(X, rows, team), rows, readout, team) if len(rows) else readout.result
        )

    def _kernel(self, X: Data, rows: Integers, team: Team) -> Kernel:
        if callable(function := self.spec.kind):
            return FunctionKernel(
                lambda vectors, queries: (
                    call(function, take(X, queries), take(self.vectors, vectors), len(queries), len(vectors)).T
                ),
                self.expansion.n_vectors,
                len(rows),
            )
        if self.spec.kind == "precomputed":
            return MatrixKernel(X.reshape(-1), self.vectors, rows.astype(np.int64) * X.shape[1])
        return self.spec.between(self.points, self.layout.points(X, rows, team))
