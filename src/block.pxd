"""Solve for a few variables, holding the others, on their own kernel matrix."""

from libc.stdint cimport int64_t

from .buffer cimport Buffer
from .kernel cimport Kernel
from .team cimport Member
from .variables cimport Subset, Survey, Variables


cdef enum:
    LARGEST_MATRIX = 17 << 20  # bytes; a much larger one falls out of the last-level cache


cdef class BlockSolver:
    cdef Buffer matrix, arrays
    cdef Py_ssize_t stride  # of `matrix`
    cdef double* before  # the block's betas, as they were

    # Change these betas, but not the gradient. Return the number of pair updates.
    cdef int64_t solve(
        self, Member* me, Kernel kernel, Variables* x, Subset chosen, const Survey* found, double goal, int64_t limit
    ) except -1 nogil
