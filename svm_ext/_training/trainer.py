"""Solve related problems on one kernel: every class pair, under several weightings, along a path.

A fold is a weighting with zeros. So an ordinary fit, Platt's folds and a grid search all come here.
They share the kernel and its cache, and each may start from a solution that is already known.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from .._core.kernels.cached_kernel import CachedKernel
from .._core.runtime.progress import Progress
from .._core.runtime.thread_pool import ThreadPool
from .._core.solver.batch import TINY_PROBLEM_SIZE, solve
from .._core.training.coefficient_table import CoefficientTable
from .._kernels.training import Kernels
from .._utils.arrays import BATCH_CELLS
from .._utils.pairs import count_functions, other_classes, pair_number
from .._utils.types import Floats, Integers
from .batches import Batch, batches, class_sizes
from .convergence import Shortfall
from .formulations import Formulation
from .merging import Merged

# The solvers' matrices may have so many bytes beyond what is left of cache_size.
SPARE_BYTES = 70e6
# The arrays of the problems and of the solvers take so many of them for each variable, but leave a third.
VARIABLE_BYTES = 200


class SolverOptions(NamedTuple):
    tol: float
    max_updates: int
    shrinking: bool
    memory: float  # So many bytes of cache_size are not used by a cache.
    needs_proof: bool = True  # src/solver/decomposition.pxd explains these three.
    keeps_values: bool = False
    expects_dense_solution: bool = False


@dataclass(slots=True)
class Solution:
    """Decision functions over a kernel's rows, each positive for the first class of its pair."""

    support: Integers  # These rows are grouped by class.
    coefficients: Floats  # There is a row for each support vector.
    intercept: Floats
    gap: Floats = field(default_factory=lambda: np.empty(0))
    updates: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    shortfall: Shortfall | None = None

    def look_up(self, rows: Integers, columns: Integers, n_rows: int) -> Floats:
        """Return these coefficients, which are zero for a row that is no support vector."""
        if len(self.support) == 0:
            return np.zeros(len(rows))
        place = np.full(n_rows, -1)
        place[self.support] = np.arange(len(self.support))
        place = place.take(rows)
        return self.coefficients[place, columns] * (place >= 0)


@dataclass(slots=True)
class Trainer:
    """Labels, targets, weights and solutions here are by row of the kernel."""

    kernels: Kernels
    label: Integers  # It ascends if there are more than two classes.
    n_classes: int
    target: Floats | None
    options: SolverOptions
    progress: Progress
    first_copy: Integers | None = None  # Unless this is None, equal rows are merged.
    solve_problems: Callable[..., np.ndarray] = field(default_factory=lambda: solve)  # A cluster has its own.

    def solutions_at_once(self) -> int:
        """Return how many solutions `solve` can be asked for without taking much memory."""
        return 1 + BATCH_CELLS // (len(self.label) * max(self.n_classes, 8) + 3 * count_functions(self.n_classes))

    def solve(
        self, path: Sequence[Formulation], weights: Floats, pool: ThreadPool, starts: Sequence[Solution] = ()
    ) -> list[list[Solution]]:
        """Return, for each formulation of the path, a solution for each row of `weights`.

        The first formulation begins at the `starts`, if there are any, and each other where the last ended.
        """
        sizes = class_sizes(self.label, self.n_classes, weights)
        collectors = [[_Collector(len(self.label), own) for own in sizes] for _ in path]
        for batch in batches(self.label, self.target, weights, sizes, len(path)):
            self._solve_batch(batch, path, starts, collectors, pool)
        by_class = self.label.argsort(kind="stable")
        return [[collector.finish(by_class) for collector in of_step] for of_step in collectors]

    def _solve_batch(
        self,
        batch: Batch,
        path: Sequence[Formulation],
        starts: Sequence[Solution],
        collectors: list[list[_Collector]],
        pool: ThreadPool,
    ) -> None:
        samples, kernel, tol = batch.samples, self.kernels.exact, self.options.tol
        if isinstance(kernel, CachedKernel) and len(samples.row) <= TINY_PROBLEM_SIZE * len(samples):
            kernel.preload(pool, np.unique(samples.row))  # Tiny problems need all their values.
        magnitude = np.asarray(kernel.magnitude)
        problems = [formulation.problems(samples, tol, magnitude) for formulation in path]
        for of_step in problems:
            of_step.replace_infinite_bounds(tol, magnitude)

        beta = np.zeros((len(path), len(problems[0].row)))
        slices = list(batch.by_weighting())
        for weighting, _, own in slices if starts else ():
            start = starts[weighting].look_up(samples.row[own], batch.column[own], len(self.label))
            beta[0].reshape(len(samples.row), -1)[own] = start[:, None]  # The solver clips each to its own box.

        memory = max(SPARE_BYTES + self.options.memory - VARIABLE_BYTES * beta.shape[1], SPARE_BYTES / 3)
        merged = None if self.first_copy is None else Merged(problems, beta, self.first_copy)
        posed = (merged.path, merged.beta) if merged else (problems, beta)
        outcomes = self.solve_problems(self.kernels, *posed, self.options, memory, self.progress, pool)
        if merged:
            merged.share_out(beta)
        for step, formulation in enumerate(path):
            coefficient, intercept = formulation.functions(samples, problems[step], beta[step], outcomes[step])
            for weighting, own_problems, own in slices:
                collector = collectors[step][weighting]
                collector.table.put(samples.row[own], batch.column[own], coefficient[own])
                collector.put(batch.function[own_problems], intercept[own_problems], outcomes[step, own_problems])


class _Collector:
    """Gathers one solution, batch by batch."""

    def __init__(self, n_rows: int, sizes: Integers) -> None:
        n_classes, n_functions = len(sizes), count_functions(len(sizes))
        self.table = CoefficientTable(n_rows, max(1, n_classes - 1))
        self.intercept, self.gap = np.zeros(n_functions), np.zeros(n_functions)
        self.updates = np.zeros(n_functions, np.int64)
        self.shortfall: Shortfall | None = None
        for own in (sizes == 0).nonzero()[0]:  # A class without weight loses to all that have some.
            others = other_classes(own, n_classes)
            self.intercept[pair_number(own, others, n_classes)] = np.sign(own - others) * (sizes[others] > 0)

    def put(self, functions: Integers, intercept: Floats, outcomes: np.ndarray) -> None:
        self.intercept[functions] = intercept
        self.gap[functions] = outcomes["gap"]
        self.updates[functions] = outcomes["updates"]
        if outcomes["status"].any():
            self.shortfall = Shortfall.of(outcomes, self.shortfall)

    def finish(self, order: Integers) -> Solution:
        support, coefficients = self.table.finish(order)
        return Solution(support, coefficients, self.intercept, self.gap, self.updates, self.shortfall)
