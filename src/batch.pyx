"""Solve many problems on one kernel, across the team."""

from libc.stdint cimport int64_t, uint8_t

from .block cimport Allowance
from .kernel cimport Kernel
from .platform cimport atomic_add
from .simd cimport index
from .solver cimport Limits, Outcome, Solver
from .team cimport Member, Team, parallel
from .variables cimport Variables

import numpy as np

OUTCOME = np.dtype(
    [("top", float, 2), ("bottom", float, 2), ("multiplier", float, 2)]
    + [("gap", float), ("tol", float), ("rounding", float), ("floor", float), ("updates", np.int64)]
)

cdef double BLOCK_MEMORY = 70e6  # bytes for the block matrices, besides what the kernel's cache leaves unused
cdef double PROBLEM_COST = 2e4, VARIABLE_COST = 100  # at the least; they decide whether threads start


cdef class Batch:
    cdef Kernel kernel
    cdef Allowance allowance
    cdef const int64_t[::1] offsets
    cdef const index[::1] row
    cdef const uint8_t[::1] group
    cdef const double[::1] target, low, high, tol, least_margin, patience
    cdef const double[:, ::1] totals
    cdef double[::1] beta, gradient
    cdef Outcome* outcomes
    cdef Limits limits  # what all problems share; `least_updates` is per variable
    cdef Py_ssize_t claimed  # atomic

    cdef int solve_remaining(self, Member* me, Solver solver) except -1 nogil:
        cdef Py_ssize_t p, at
        cdef Limits limits = self.limits
        cdef Variables x
        while (p := atomic_add(&self.claimed, 1)) < self.totals.shape[0]:
            at = self.offsets[p]
            x = Variables(
                self.offsets[p + 1] - at, self.totals.shape[1], &self.row[at], &self.target[at], &self.low[at],
                &self.high[at], &self.group[at], &self.beta[at], &self.gradient[at], NULL,
            )
            limits.tol, limits.least_margin, limits.work = self.tol[p], self.least_margin[p], self.patience[p]
            limits.least_updates = self.limits.least_updates * x.count
            solver.solve(me, x, &self.totals[p, 0], limits, &self.outcomes[p])
            atomic_add(&(<Team>me.team).done, 1)
        solver.blocks.give_back()
        return 0


cdef int run_solver(void* batch, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    with gil:
        solver = Solver((<Batch>batch).kernel, (<Batch>batch).allowance)
        with nogil:
            (<Batch>batch).solve_remaining(me, solver)
    return 0


def solve(Kernel kernel, problems, beta, Team team, max_updates, patience, least_updates, shrinking, precise):
    """Improve `beta` in place, and return its gradient and an OUTCOME for each problem.

    A problem ends early after `max_updates` pair updates, or once its work reaches its `patience`
    and it has had `least_updates` for each variable.
    """
    cdef Batch batch = Batch()
    cdef Py_ssize_t p, size, solvers, count = len(problems.totals)
    gradient, outcomes = np.empty(len(beta)), np.empty(count, OUTCOME)
    cdef unsigned char[::1] outcome_bytes = outcomes.view(np.uint8)
    batch.kernel, batch.allowance = kernel, Allowance(BLOCK_MEMORY + kernel.unused_memory)
    batch.beta, batch.gradient, batch.outcomes = beta, gradient, <Outcome*>&outcome_bytes[0]
    batch.offsets, batch.row, batch.group = problems.offsets, problems.row, problems.group
    batch.target, batch.low, batch.high, batch.totals = problems.target, problems.low, problems.high, problems.totals
    batch.tol, batch.least_margin, batch.patience = problems.tol, problems.least_margin, patience
    batch.limits.updates, batch.limits.least_updates = max_updates, least_updates
    batch.limits.shrinking, batch.limits.precise = shrinking, precise

    cdef double cost = 0
    for p in range(count):
        size = batch.offsets[p + 1] - batch.offsets[p]
        cost += PROBLEM_COST + VARIABLE_COST * size + kernel.apply_cost(size // 8, size)
    with nogil:
        solvers = min(count, team.size_for(cost)) if count > 1 else 1
        parallel(&team.leader, run_solver, <void*>batch, solvers, cost / solvers)
    return gradient, outcomes
