"""Where an RBF kernel reaches only a small part of the space, spare the values that cannot matter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from .._core.kernels.formula_kernel import FormulaKernel
from .._core.kernels.kernel import Kernel
from .._core.kernels.truncated_kernel import MOST_FEATURES, TruncatedKernel, reach
from .._utils.types import Floats
from .spec import KernelSpec
from .training import Kernels

LEAST_ROWS = 6000  # A smaller problem has too few cells.
CELL_POINTS = 256  # A cell has at most so many points, unless they are equal.
SAMPLE_ROWS = 48
MOST_SHARE = 0.5  # Sorting the columns and testing the rows pays if it spares this share of the values.


def truncated(kernels: Kernels, spec: KernelSpec, problem_rows: int) -> Kernels:
    """Return the kernels, truncated if that pays."""
    if spec.kind != "rbf" or problem_rows < LEAST_ROWS:
        return kernels
    assert isinstance(kernels.exact, FormulaKernel)
    rows, shortest = kernels.exact.rows, reach(kernels.float32 or kernels.exact)
    if rows.features is not None or rows.n_features > MOST_FEATURES:
        return kernels
    table, row = rows.values.reshape(-1, rows.n_features), rows.start // rows.n_features
    factor = np.sqrt(np.float64(spec.gamma))
    sample = factor * table[row[:: len(row) // SAMPLE_ROWS]].astype(float)
    if np.mean(_distances(sample, sample, sample) < shortest) > MOST_SHARE / 2:  # Boxes are nearer than points.
        return kernels

    points = factor * table[row].astype(float, copy=False)
    tree = cKDTree(points, CELL_POINTS, compact_nodes=False)
    starts = np.fromiter(_leaf_starts(tree.tree), np.intp)
    cell = np.empty(len(points), np.int32)
    cell[tree.indices] = np.arange(len(starts)).repeat(np.diff(starts, append=len(points)))
    low, high = (extreme.reduceat(points[tree.indices], starts) for extreme in (np.minimum, np.maximum))
    distances = _distances(sample, low, high)

    def wrapped(kernel: Kernel) -> Kernel:
        return TruncatedKernel(kernel, points, cell, low, high, float(np.mean(distances < reach(kernel))))

    if np.mean(distances < shortest) > MOST_SHARE:
        return kernels
    return kernels._replace(exact=wrapped(kernels.exact), float32=kernels.float32 and wrapped(kernels.float32))


def _distances(points: Floats, low: Floats, high: Floats) -> Floats:
    """Return the squared distance from each point to each box."""
    with np.errstate(over="ignore"):
        return np.array([((point.clip(low, high) - point) ** 2).sum(axis=1) for point in points])


def _leaf_starts(root: Any) -> Iterator[int]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.lesser is None:
            yield node.start_idx
        else:
            pending += node.greater, node.lesser
