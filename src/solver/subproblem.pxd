"""Solve for the variables of a working set, holding the others, on their own kernel matrix."""

from libc.stdint cimport int64_t

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer
from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport Loops, Matrix, index
from .variables cimport Extremes, Subset, Variables


cdef class Subproblem:
    cdef MemoryBudget budget
    cdef Buffer matrix_memory, rows, arrays
    cdef Matrix matrix
    cdef Py_ssize_t size
    cdef const Loops* loops  # These are for the matrix's precision.
    cdef double* before  # These are the working set's betas as they were before `solve`.

    # Return the most variables that a working set may have.
    cdef double largest_size(self, Kernel kernel) noexcept nogil

    # Get the matrix of these variables, unless the last working set had the same one. Return the cost.
    cdef double load(self, Worker* worker, Kernel kernel, const Variables* x, Subset chosen) except -1 nogil
    cdef int load_distinct(self, Worker* worker, Kernel kernel, index* rows) except -1 nogil
    cdef void release_matrix(self) noexcept nogil

    # Change their betas, but not the residuals. Return the number of pair updates.
    cdef int64_t solve(
        self, Variables* x, Subset chosen, const Extremes* extremes, double relaxation, double goal, int64_t limit
    ) except -1 nogil
