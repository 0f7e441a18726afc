"""Solve for the undecided variables by the interior-point method, holding the others.

SMO is slow on an ill-conditioned kernel, and the interior-point method is not. It takes as many
variables as its cost and its memory allow. It works on a factor Z Z' = K if that has few columns,
as the linear kernel's data have, and otherwise on K itself.
"""

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer
from ..runtime.memory_budget cimport MemoryBudget
from ..simd.loops cimport Rows
from .decomposition cimport Decomposition
from .interior_point cimport InteriorPoint
from .newton_system cimport KernelSystem, LowRankSystem, NewtonSystem, Selection
from .variables cimport Extremes, Subset


cdef class SecondOrderStep:
    cdef Decomposition descent
    cdef Kernel kernel
    cdef Py_ssize_t n_features  # This is zero unless the kernel is linear.
    cdef bint was_rejected  # The last step was affordable, but would have raised the objective.
    cdef MemoryBudget budget
    cdef Buffer memory
    cdef KernelSystem kernel_system
    cdef LowRankSystem low_rank_system

    cdef Extremes extremes
    cdef Subset chosen
    cdef Py_ssize_t n_rows  # The chosen variables stand on so many rows.
    cdef Selection selection
    cdef InteriorPoint point
    cdef Rows factor

    # Return the cost of a first step with the linear kernel.
    cdef double linear_cost(self) noexcept nogil

    # Take a step that costs up to `allowed`. Return whether beta has changed, which makes the residuals stale.
    cdef bint take(self, const Extremes* extremes, double allowed, bint is_first) except -1 nogil

    cdef bint solve_most_urgent(self, const double* urgency, Py_ssize_t count, double allowed) except -1 nogil
    cdef bint restart_from_sample(self, Py_ssize_t count) except -1 nogil
    cdef Py_ssize_t sample_size(self) noexcept nogil
    cdef void choose(self, const double* urgency, Py_ssize_t count) noexcept nogil

    # These costs are infinite if the memory does not suffice.
    cdef double kernel_cost(self, Py_ssize_t count, Py_ssize_t n_rows) noexcept nogil
    cdef double low_rank_cost(self, Py_ssize_t count, Py_ssize_t n_rows, Py_ssize_t rank, bint is_known) noexcept nogil

    cdef char* allocate(self, double extra_bytes) except NULL nogil
    cdef int set_up_linear(self) except -1 nogil
    cdef bint set_up_low_rank(self, double allowed) except -1 nogil
    cdef int run(self, NewtonSystem system) except -1 nogil
    cdef bint improve(self, NewtonSystem system) except -1 nogil
    cdef int move_to(self, const double* beta) except -1 nogil
