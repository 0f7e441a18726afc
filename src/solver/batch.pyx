"""Solve many problems on one kernel, on all threads. This is the solver's one entry from Python."""

from libc.stdint cimport int64_t, uint8_t

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer, release, reserve
from ..runtime.costs cimport TASK_COST, scan_cost
from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.platform cimport atomic_add
from ..runtime.progress cimport Progress
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.loops cimport index
from .decomposition cimport TINY_PROBLEM, Options
from .solver cimport Outcome, Solver
from .stopping cimport Tolerance, Unit
from .variables cimport Variables

import numpy as np

from .stopping import UNITS

TINY_PROBLEM_SIZE = TINY_PROBLEM
OUTCOME = np.dtype(
    [("max_up", float, 2), ("min_low", float, 2), ("multiplier", float, 2)]
    + [("margin", float), ("gap", float), ("tol", float), ("rounding", float)]
    + [("updates", np.int64), ("status", np.int64)]
)
assert OUTCOME.itemsize == sizeof(Outcome)


cdef struct Step:  # These are the parts of `Problems` that differ along a path.
    const double* target
    const double* bound
    const uint8_t* group
    const double* totals
    int n_groups
    const double* tol
    const double* least_margin
    Unit unit
    double max_rounding


cdef class Batch:
    cdef tuple solver_arguments
    cdef Progress progress
    cdef const int64_t[::1] offsets
    cdef const index[::1] row
    cdef Buffer steps
    cdef double[:, ::1] beta
    cdef Outcome* outcomes
    cdef Py_ssize_t n_problems
    cdef Py_ssize_t claimed  # This is atomic.

    def __dealloc__(self):
        release(&self.steps)

    cdef int solve_remaining(self, Worker* worker, Solver solver) except -1 nogil:
        cdef Py_ssize_t p, s, at
        cdef Step* step
        cdef Variables x
        cdef Tolerance tolerance
        while (p := atomic_add(&self.claimed, 1)) < self.n_problems:
            at = self.offsets[p]
            for s in range(self.beta.shape[0]):
                step = <Step*>self.steps.data + s
                x = Variables(
                    self.offsets[p + 1] - at, step.n_groups, step.totals + p * step.n_groups, &self.row[at],
                    step.target + at, step.bound + at, step.group + at, &self.beta[s, at], NULL, NULL,
                )
                tolerance = Tolerance(step.tol[p], step.unit, step.least_margin[p], step.max_rounding * step.tol[p])
                solver.solve(worker, x, tolerance, s > 0, &self.outcomes[s * self.n_problems + p])
                atomic_add(&self.progress.n_solved, 1)
        solver.descent.subproblem.matrix.give_back()
        return 0


cdef Step step_of(problems) except *:
    cdef const uint8_t[::1] group = problems.group
    cdef const double[:, ::1] totals = problems.totals
    return Step(
        first_of(problems.target), first_of(problems.bound), &group[0], &totals[0, 0], totals.shape[1],
        first_of(problems.tol), first_of(problems.least_margin), UNITS[problems.unit], problems.max_rounding,
    )


cdef const double* first_of(const double[::1] array) noexcept:
    return &array[0]


cdef int run_solver(void* batch, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    with gil:
        solver = Solver(*(<Batch>batch).solver_arguments)
        with nogil:
            (<Batch>batch).solve_remaining(worker, solver)
    return 0


def solve(kernels, path, beta, options, double memory, Progress progress, ThreadPool pool):
    """Solve a path, which is a list of `Problems` on the same rows. Return an OUTCOME for each step and problem.

    The first step starts from `beta[0]`, and each other from the one before. Step s ends in `beta[s]`.
    The solvers' matrices have `memory` bytes between them.
    """
    cdef Batch batch = Batch()
    cdef Py_ssize_t p, size, n_solvers, n_problems = len(path[0].tol)
    outcomes = np.empty((len(path), n_problems), OUTCOME)
    cdef unsigned char[:, ::1] outcome_bytes = outcomes.view(np.uint8)
    cdef Step* steps = <Step*>reserve(&batch.steps, len(path) * sizeof(Step))
    for p in range(len(path)):
        steps[p] = step_of(path[p])
    cdef Options flags = Options(
        options.max_updates, options.shrinking, options.needs_proof, options.keeps_values,
        options.expects_dense_solution,
    )
    budget = MemoryBudget(memory, n_problems)
    batch.solver_arguments = kernels.exact, kernels.float32, kernels.errors, flags, budget, progress
    batch.progress = progress
    batch.offsets = path[0].offsets
    batch.row = path[0].row
    batch.beta = beta
    batch.outcomes = <Outcome*>&outcome_bytes[0, 0]
    batch.n_problems = n_problems

    # Even an easy problem takes a dozen rounds, and moves an eighth of its variables.
    cdef Kernel kernel = kernels.exact
    cdef double cost = 0
    for p in range(n_problems):
        size = batch.offsets[p + 1] - batch.offsets[p]
        cost += len(path) * (2 * TASK_COST + 16 * scan_cost(size) + kernel.apply_cost(size // 8, size))
    with nogil:
        n_solvers = min(n_problems, pool.size_for(cost)) if n_problems > 1 else 1
        parallel_for(&pool.caller, run_solver, <void*>batch, n_solvers, cost / n_solvers)
    return outcomes
