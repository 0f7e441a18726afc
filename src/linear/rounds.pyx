"""Solve linear problems on one design matrix. They advance in rounds, and share each round's pass over the data."""

from libc.math cimport INFINITY
from libc.string cimport memset

from ..runtime.costs cimport row_product_cost
from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.progress cimport Progress
from ..runtime.thread_pool cimport ThreadPool, Worker, parallel_for
from ..simd.loops cimport Functions
from .design cimport Design, DesignMatrix, evaluate
from .linear_solver cimport LinearSolver
from .loss cimport Loss, class_loss, regression_loss
from .programme cimport Coordinate

import numpy as np


cdef enum:
    MOST_AT_ONCE = 64  # More problems than this gain nothing from sharing a pass.


def solve(
    DesignMatrix design, const double[::1] norms, problems, double[:, :] weights, bint is_warm,
    double[:, ::1] beta, settings, double memory, Progress progress, ThreadPool pool,
):
    """Move each row of the weights to its problem's optimum. Return the relative duality gaps and the step counts.

    If `beta` is not None, it receives each problem's best dual coefficients.
    The solvers' arrays take about `memory` bytes, and so do their factors, and their copies of columns.
    """
    cdef const double[::1] target = problems.target, cost = problems.cost
    cdef Loss loss = regression_loss(&target[0], &cost[0], settings.is_squared, problems.epsilon)
    cdef Py_ssize_t k, n_problems = weights.shape[0], step = weights.strides[1] // sizeof(double)
    cdef double each = design.x.count * (4 * sizeof(double) + sizeof(Coordinate)) + 6 * design.x.width * sizeof(double)
    cdef Py_ssize_t n_solvers = min(n_problems, <Py_ssize_t>MOST_AT_ONCE, max(1, <Py_ssize_t>(memory / each)))
    copies, factors = MemoryBudget(memory, 1), MemoryBudget(memory, 1)
    cdef list idle = [LinearSolver(design, norms, settings, copies, factors) for _ in range(n_solvers)]
    cdef dict running = {}
    cdef LinearSolver solver
    gaps, n_steps = np.empty(n_problems), np.empty(n_problems, np.intp)
    cdef Py_ssize_t n_begun = 0
    while running or n_begun < n_problems:
        while idle and n_begun < n_problems:
            solver = running[n_begun] = idle.pop()
            if not problems.is_regression:
                positive, factor = problems.positive_classes[n_begun], problems.positive_factors[n_begun]
                loss = class_loss(loss.target, loss.cost, loss.is_squared, positive, factor)
            solver.begin(loss, &weights[n_begun, 0], step, NULL if beta is None else &beta[n_begun, 0], not is_warm)
            n_begun += 1
        run_round(&design.x, list(running.values()), pool)
        for k, solver in list(running.items()):
            progress.gap = share_of(solver.estimate, solver.least_primal)
            progress.n_updates += 1
            if solver.is_finished:
                gaps[k], n_steps[k] = share_of(solver.gap, solver.least_primal), solver.n_steps
                idle.append(running.pop(k))
                progress.n_solved += 1
    return gaps, n_steps


cdef double share_of(double gap, double objective) noexcept:
    return gap / objective if 0 < objective < INFINITY else objective


cdef int run_round(const Design* x, list running, ThreadPool pool) except -1:
    cdef void* solvers[MOST_AT_ONCE]
    cdef const double* weights[MOST_AT_ONCE]
    cdef double* out[MOST_AT_ONCE]
    cdef double intercepts[MOST_AT_ONCE]
    cdef Py_ssize_t k, n_moved = 0, count = len(running)
    cdef LinearSolver solver
    for k, solver in enumerate(running):
        solvers[k] = <void*>solver
        if solver.is_at_zero:
            memset(solver.p.new_values, 0, x.count * sizeof(double))
            continue
        weights[n_moved] = solver.p.w
        intercepts[n_moved] = x.constant * solver.p.w[x.width - 1]
        out[n_moved] = solver.p.new_values
        n_moved += 1
    with nogil:
        if n_moved:
            evaluate(&pool.caller, x, Functions(n_moved, &weights[0], &intercepts[0], &out[0], 1, 1, NULL, 0))
        parallel_for(&pool.caller, advance, solvers, count, 4 * x.count * row_product_cost(x.mean_length))
    return 0


cdef int advance(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    for k in range(first, stop):
        (<LinearSolver>(<void**>context)[k]).advance(worker)
    return 0
