"""Put the user's kernel and training data behind the core's one kernel interface."""

from typing import NamedTuple

import numpy as np

from .._core.kernels.formula_kernel import FormulaKernel, LinearKernel
from .._core.kernels.kernel import Kernel
from .._core.kernels.points import Points
from .._core.kernels.rounding import Float32Errors, float64_magnitudes
from .._core.runtime.thread_pool import ThreadPool
from .._utils.types import Data, Floats, Integers
from .layout import Layout
from .origin import Origin
from .spec import FLOAT32_RANGE, OF_PRODUCTS, KernelSpec
from .user import callable_kernel, matrix_kernel


class Kernels(NamedTuple):
    """One kernel among the training rows, in float64 and perhaps in float32."""

    exact: Kernel
    float32: Kernel | None = None
    errors: Float32Errors | None = None
    origin: Origin | None = None  # The rows have been moved to this point.


def training_kernels(
    spec: KernelSpec, X: Data, rows: Integers, *, sums_to_zero: bool, with_float32: bool, pool: ThreadPool
) -> Kernels:
    """Return the kernel among these rows of X. A linear model ignores offsets if its coefficients sum to zero."""
    if callable(spec.kind):
        return Kernels(callable_kernel(spec.kind, X, rows, pool))
    if spec.kind == "precomputed":
        return Kernels(matrix_kernel(X, rows, pool))

    X, spec = spec.mapped(X), spec.formula
    movable = spec.is_stationary or (spec.kind == "linear" and sums_to_zero)
    layout = Layout.choose(X, rows, movable=movable, centre=spec.is_stationary and with_float32)
    if spec.kind == "linear" and X.dtype == np.uint8 and not layout.sparse:
        X = X.astype(np.float32)  # This then serves both precisions.
    points = layout.points(X, rows, pool)
    points.measure(spec.kind, pool)
    magnitude = float64_magnitudes(spec, points)
    largest, longest = magnitude.max(), np.sqrt(points.norms.max())
    if not (largest < np.sqrt(np.finfo(float).max) / 4 and longest < np.inf):
        raise ValueError(f"The {spec.kind} kernel overflows float64 on X. Scale X, or lower gamma or degree.")
    exact = _among(spec, points, magnitude)
    is_in_range = all(1 / FLOAT32_RANGE < size < FLOAT32_RANGE for size in (largest, longest))
    if not (with_float32 and is_in_range) or spec.loses_short_rows(points, pool):
        return Kernels(exact, origin=layout.origin)

    points = (spec.kind in OF_PRODUCTS and layout.in_int16(points, pool)) or layout.in_float32(points, pool)
    points.measure(spec.kind, pool)
    errors = Float32Errors(spec, points, pool)
    return Kernels(exact, _among(spec, points, errors.magnitude), errors, layout.origin)


def _among(spec: KernelSpec, points: Points, magnitude: Floats) -> FormulaKernel:
    return LinearKernel(points, magnitude) if spec.kind == "linear" else FormulaKernel(spec, points, points, magnitude)
