"""Solve for the undecided variables of a linear problem by the interior-point method, holding the others.

With few features the kernel has a low rank, and SMO is slow on it. The interior-point method is not, and its
cost grows only linearly with the rows. It takes as many variables as its cost and its memory allow.
"""

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer
from ..runtime.memory_budget cimport MemoryBudget
from .decomposition cimport Decomposition
from .interior_point cimport InteriorPoint
from .newton_system cimport NewtonSystem, Selection
from .variables cimport Extremes, Subset


cdef class SecondOrderStep:
    cdef Decomposition descent
    cdef Kernel kernel
    cdef Py_ssize_t n_features  # This is zero unless the kernel is linear.
    cdef bint was_rejected  # The last step was affordable, but would have raised the objective.
    cdef MemoryBudget budget
    cdef Buffer memory
    cdef NewtonSystem system

    cdef Extremes extremes
    cdef Subset chosen
    cdef Py_ssize_t n_rows  # The chosen variables stand on so many rows.
    cdef Selection selection
    cdef InteriorPoint point

    # Return the cost of a first step.
    cdef double first_cost(self) noexcept nogil

    # Take a step that costs up to `allowed`. Return whether beta has changed, which makes the residuals stale.
    cdef bint take(self, const Extremes* extremes, double allowed, bint is_first) except -1 nogil

    cdef bint solve_most_urgent(self, const double* urgency, Py_ssize_t count, double allowed) except -1 nogil
    cdef bint restart_from_sample(self, Py_ssize_t count) except -1 nogil
    cdef Py_ssize_t sample_size(self) noexcept nogil
    cdef void choose(self, const double* urgency, Py_ssize_t count) noexcept nogil

    cdef double cost(self, Py_ssize_t count, Py_ssize_t n_rows) noexcept nogil  # It is infinite without the memory.
    cdef int set_up(self) except -1 nogil
    cdef int run(self) except -1 nogil
    cdef bint improve(self) except -1 nogil
    cdef int move_to(self, const double* beta) except -1 nogil
