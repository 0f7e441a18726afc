"""Put the user's kernel and data behind the core's one kernel interface."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ._arrays import dense, take
from ._core.kernel import Kernel
from ._core.points import Points
from ._core.solver import TINY_PROBLEM
from ._core.sources import RADIAL, FormulaKernel, FunctionKernel, LinearKernel, MatrixKernel
from ._core.team import Team
from ._storage import Layout
from ._types import Data, Floats, Integers

FLOAT32_RANGE = 1e6  # magnitudes within this factor of 1 leave room for the solver's squares
ONE_CALL = 2**21  # up to so many values, a user's function gives them all sooner than some in many calls
DIAGONAL_BLOCK = 192  # a diagonal is read from blocks of this size


class KernelSpec(NamedTuple):
    kind: str | Callable
    gamma: float
    coef0: float
    degree: int

    @property
    def has_points(self) -> bool:
        return not callable(self.kind) and self.kind != "precomputed"

    @property
    def is_radial(self) -> bool:
        return not callable(self.kind) and self.kind in RADIAL

    def between(self, rows: Points, columns: Points) -> FormulaKernel:
        assert isinstance(self.kind, str)
        return FormulaKernel(self.kind, self.gamma, self.coef0, self.degree, rows, columns)


def training_kernel(
    spec: KernelSpec, X: Data, rows: Integers, *, problem_rows: int, balanced: bool, team: Team
) -> tuple[Kernel, Floats | None]:
    """The kernel among these rows of X, and the point to which their origin was moved, if it was.

    Its largest problem will have `problem_rows`. `balanced` says that the coefficients sum to
    zero, so that a linear model ignores offsets.
    """
    kernel: Kernel
    function, size = spec.kind, len(rows)
    if callable(function) and size**2 > ONE_CALL:
        kernel = FunctionKernel(
            lambda a, b: call(function, take(X, rows[a]), take(X, rows[b]), len(a), len(b)), size, size
        )
        kernel.magnitude = np.sqrt(abs(diagonal(kernel, np.arange(size), team)))
        return kernel, None
    if callable(function):
        X, rows = call(function, take(X, rows), take(X, rows), size, size), np.arange(size)
    if not spec.has_points:
        kernel = MatrixKernel(X.reshape(-1), rows.astype(np.int64) * len(X), rows.astype(np.int64))
        kernel.magnitude = np.sqrt(abs(X[rows, rows]))
        return kernel, None

    wants_float32 = problem_rows > TINY_PROBLEM
    movable = spec.is_radial or (spec.kind == "linear" and balanced)
    layout = Layout.choose(X, rows, movable=movable, recentre=spec.is_radial and wants_float32)
    points = layout.points(X, rows, team)
    kernel = _among(spec, points, team)
    largest = np.asarray(kernel.magnitude).max()
    if not (largest < np.sqrt(np.finfo(float).max) / 4 and points.longest_norm < np.inf):
        raise ValueError(f"The {spec.kind} kernel overflows float64 on X. Scale X, or lower gamma or degree.")
    if wants_float32 and all(1 / FLOAT32_RANGE < size < FLOAT32_RANGE for size in (largest, points.longest_norm)):
        kernel.coarse = _among(spec, layout.narrow(points, team), team)
    return kernel, layout.origin


def _among(spec: KernelSpec, points: Points, team: Team) -> FormulaKernel:
    points.measure(team)
    return LinearKernel(points) if spec.kind == "linear" else spec.between(points, points)


def diagonal(kernel: Kernel, rows: Integers, team: Team) -> Floats:
    blocks = (rows[at : at + DIAGONAL_BLOCK] for at in range(0, len(rows), DIAGONAL_BLOCK))
    return np.concatenate([kernel.values(team, block, block).diagonal() for block in blocks])


def call(function: Callable, A: Data, B: Data, n_a: int, n_b: int) -> Floats:
    """Ask the user's kernel for a block, and check its answer."""
    values = dense(function(A, B))
    if values.shape != (n_a, n_b):
        raise ValueError(f"For {n_a} and {n_b} samples the kernel must return shape {n_a, n_b}, got {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError("The kernel returned NaN or infinity.")
    return values
