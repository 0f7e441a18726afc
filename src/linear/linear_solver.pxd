"""Carry one problem through its rounds: certify the weights, choose a method, and take its next step.

The L1 penalty has one method. With the L2 penalty, Newton's method is used from the start where a step
costs only a few epochs of coordinate descent. Otherwise the descent goes first, and hands over once it has
cost as much as Newton's method would.
"""

from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from .duality_gap cimport Certificate
from .loss cimport Loss
from .problem cimport Problem


cdef class LinearSolver:
    cdef Problem p
    cdef MemoryBudget copies, factors
    cdef object arrays  # These own the problem's memory.
    cdef double tol
    cdef Py_ssize_t max_iter
    cdef bint is_l1

    cdef bint needs_beta  # The descent has yet to derive its start from earlier weights.
    cdef bint is_at_zero  # The weights have not moved from zero.
    cdef bint has_stepped  # A Newton step awaits its line search.
    cdef double cost  # This is the work so far, other than the programme's.
    cdef double zero_objective  # This is the objective at w = 0.
    cdef double least_primal, largest_dual, least_estimate
    cdef double* best_w
    cdef double* result
    cdef Py_ssize_t result_step
    cdef double* best_beta
    cdef int n_idle  # So many rounds in a row have made no progress.

    cdef bint is_finished
    cdef Py_ssize_t n_steps
    cdef double gap  # This is proven.
    cdef double estimate  # This is the same, or the rows' part where the rest has not been computed.

    # Take up a problem whose weights start, and end, in result[j * step].
    # Unless it is NULL, `best_beta` receives the dual solution.
    cdef void begin(
        self, Loss loss, double* result, Py_ssize_t step, double* best_beta, bint is_at_zero
    ) noexcept nogil

    # The caller has set `p.new_values` to X w. Either finish, or move w.
    cdef int advance(self, Worker* worker) except -1 nogil

    cdef double descent_budget(self) noexcept nogil
    cdef double newton_cost(self, double n_rows) noexcept nogil
    cdef double goal(self, const Certificate* certificate) noexcept nogil
    cdef void record(self, const Certificate* certificate, double gain) noexcept nogil
    cdef int step(self, const Certificate* certificate, double goal) except -1 nogil
