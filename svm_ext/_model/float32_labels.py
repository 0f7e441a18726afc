"""Class labels from float32 kernel values, for those rows on which rounding cannot have changed them."""

import numpy as np

from .._core.kernels.formula_kernel import FormulaKernel
from .._core.kernels.points import Points
from .._core.kernels.rounding import float32_bounds
from .._core.prediction.expansion import Expansion
from .._core.prediction.pairs import sum_by_function
from .._core.prediction.readouts import SureWinners
from .._core.runtime.thread_pool import ThreadPool
from .._kernels.layout import Layout
from .._kernels.spec import FLOAT32_RANGE, OF_PRODUCTS, WITH_GAMMA, KernelSpec
from .._utils.types import Floats, Integers

FLOAT32 = np.finfo(np.float32)
USEFUL_ERROR = 0.5  # With a larger error on a margin of 1, too many rows would have to be done again.


class Float32Labels:
    def __init__(
        self, spec: KernelSpec, layout: Layout, points: Points, coefficients: Floats, sizes: Integers, pool: ThreadPool
    ) -> None:
        self.spec, self.layout, self.n_classes = spec, layout, len(sizes)
        self.points = self._measured(layout.in_float32(points, pool), pool)
        on_grid = layout.in_int16(points, pool) if spec.kind in OF_PRODUCTS else None
        self.on_grid = on_grid and self._measured(on_grid, pool)  # The bounds for float32 cover these too.
        magnitude, self.balance = float32_bounds(spec, self.points)
        has_usual_gamma = spec.kind not in WITH_GAMMA or 1 / FLOAT32_RANGE**2 < spec.gamma < FLOAT32_RANGE**2
        self.is_useful = has_usual_gamma and self._is_in_range(points, self.points, magnitude, pool)
        if self.is_useful:
            # Counting each coefficient as a little larger covers the loss of those that underflow.
            sizes_of_terms = abs(coefficients) + float(FLOAT32.tiny) / float(FLOAT32.eps)
            self.error = float(FLOAT32.eps) * sum_by_function(sizes_of_terms, sizes, magnitude)
            self.is_useful = bool(self.error.mean() * magnitude.mean() < USEFUL_ERROR)

    def winners(self, expansion: Expansion, exact: Points, pool: ThreadPool) -> Integers:
        """Return each query's class, or -1. With two classes, 0 is the one for which the function is positive."""
        on_grid = self.on_grid and self.layout.in_int16(exact, pool)
        queries = self._measured(on_grid or self.layout.in_float32(exact, pool), pool)
        magnitude, _ = float32_bounds(self.spec, queries, self.balance)
        if not self._is_in_range(exact, queries, magnitude, pool):
            return np.full(queries.count, -1)
        kernel = FormulaKernel(self.spec, (on_grid and self.on_grid) or self.points, queries)
        readout = SureWinners(self.n_classes, self.error, magnitude)
        return expansion.evaluate(kernel, np.arange(queries.count), readout, pool)

    def _measured(self, points: Points, pool: ThreadPool) -> Points:
        points.measure(self.spec.kind, pool)
        return points

    def _is_in_range(self, exact: Points, rounded: Points, magnitude: Floats, pool: ThreadPool) -> bool:
        is_small = rounded.norms.max() < FLOAT32_RANGE**2 and magnitude.max() < FLOAT32_RANGE
        return bool(is_small) and not self.spec.loses_short_rows(exact, pool)
