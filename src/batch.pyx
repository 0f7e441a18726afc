"""Solve many problems on one kernel, across the team."""

from libc.stdint cimport int64_t, uint8_t

from .block cimport Allowance
from .buffer cimport Buffer, release, reserve
from .kernel cimport Kernel
from .platform cimport atomic_add
from .simd cimport index
from .solver cimport Limits, Outcome, Solver
from .team cimport Member, Team, parallel
from .variables cimport Variables

import numpy as np

OUTCOME = np.dtype(
    [("top", float, 2), ("bottom", float, 2), ("multiplier", float, 2)]
    + [("margin", float), ("gap", float), ("tol", float), ("rounding", float), ("floor", float)]
    + [("updates", np.int64)]
)
assert OUTCOME.itemsize == sizeof(Outcome)

cdef double BLOCK_MEMORY = 70e6  # bytes for the block matrices, besides what the kernel's cache leaves unused
cdef double VARIABLE_BYTES = 200  # of which the arrays of the problems and of the solver take this for each variable
cdef double LEAST_BLOCK_MEMORY = 20e6
cdef double PROBLEM_COST = 2e4, VARIABLE_COST = 100  # at the least; they decide whether threads start
cdef Py_ssize_t MOVING = 8  # and at least one variable in so many is expected to move


cdef struct Step:  # what differs along a path; the arrays are those of Problems
    const double* target
    const double* low
    const double* high
    const uint8_t* group
    const double* totals
    const double* tol
    const double* least_margin
    int n_groups


cdef class Batch:
    cdef Kernel kernel
    cdef Allowance allowance
    cdef const int64_t[::1] offsets
    cdef const index[::1] row
    cdef const double[::1] patience
    cdef Buffer steps
    cdef double[:, ::1] beta, gradient
    cdef Outcome* outcomes
    cdef Limits limits  # what all problems share
    cdef int64_t updates_per_variable
    cdef Py_ssize_t claimed  # atomic

    def __dealloc__(self):
        release(&self.steps)

    cdef int solve_remaining(self, Member* me, Solver solver) except -1 nogil:
        cdef Py_ssize_t p, s, at, count = self.patience.shape[0]
        cdef Limits limits = self.limits
        cdef Step* step
        cdef Variables x
        while (p := atomic_add(&self.claimed, 1)) < count:
            for s in range(self.beta.shape[0]):
                at, step = self.offsets[p], <Step*>self.steps.data + s
                x = Variables(
                    self.offsets[p + 1] - at, step.n_groups, &self.row[at], step.target + at, step.low + at,
                    step.high + at, step.group + at, &self.beta[s, at], &self.gradient[s, at], NULL,
                )
                limits.tol, limits.least_margin, limits.work = step.tol[p], step.least_margin[p], self.patience[p]
                limits.least_updates = self.updates_per_variable * x.count
                solver.solve(me, x, step.totals + p * step.n_groups, limits, s > 0, &self.outcomes[s * count + p])
                atomic_add(&(<Team>me.team).done, 1)
        solver.blocks.give_back()
        return 0


cdef Step step_of(problems) except *:
    cdef const uint8_t[::1] group = problems.group
    cdef const double[:, ::1] totals = problems.totals
    return Step(
        start_of(problems.target), start_of(problems.low), start_of(problems.high), &group[0],
        &totals[0, 0], start_of(problems.tol), start_of(problems.least_margin), totals.shape[1],
    )


cdef const double* start_of(const double[::1] array) noexcept:
    return &array[0]


cdef int run_solver(void* batch, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    with gil:
        solver = Solver((<Batch>batch).kernel, (<Batch>batch).allowance)
        with nogil:
            (<Batch>batch).solve_remaining(me, solver)
    return 0


def solve(Kernel kernel, path, beta, Team team, max_updates, patience, least_updates, shrinking, precise):
    """Solve a path: a list of Problems on the same rows. Return the gradients and the OUTCOMEs, by step.

    The first step starts from `beta[0]` and each other from the one before; step s ends in `beta[s]`.
    A problem ends early after `max_updates` pair updates, or once its work reaches its `patience`
    and it has had `least_updates` for each variable.
    """
    cdef Batch batch = Batch()
    cdef Py_ssize_t p, size, solvers, count = len(patience)
    gradient, outcomes = np.empty(beta.shape), np.empty((len(path), count), OUTCOME)
    cdef unsigned char[:, ::1] outcome_bytes = outcomes.view(np.uint8)
    cdef Step* steps = <Step*>reserve(&batch.steps, len(path) * sizeof(Step))
    for p in range(len(path)):
        steps[p] = step_of(path[p])
    memory = max(BLOCK_MEMORY + kernel.unused_memory - VARIABLE_BYTES * beta.shape[1], LEAST_BLOCK_MEMORY)
    batch.kernel, batch.allowance = kernel, Allowance(memory, count)
    batch.beta, batch.gradient, batch.outcomes = beta, gradient, <Outcome*>&outcome_bytes[0, 0]
    batch.offsets, batch.row, batch.patience = path[0].offsets, path[0].row, patience
    batch.limits.updates, batch.updates_per_variable = max_updates, least_updates
    batch.limits.shrinking, batch.limits.precise = shrinking, precise

    cdef double cost = 0
    for p in range(count):
        size = batch.offsets[p + 1] - batch.offsets[p]
        cost += batch.beta.shape[0] * (PROBLEM_COST + VARIABLE_COST * size + kernel.apply_cost(size // MOVING, size))
    with nogil:
        solvers = min(count, team.size_for(cost)) if count > 1 else 1
        parallel(&team.leader, run_solver, <void*>batch, solvers, cost / solvers)
    return gradient, outcomes
