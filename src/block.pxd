"""Solve for a few variables, holding the others, on their own kernel matrix."""

from libc.stdint cimport int64_t

from .buffer cimport Buffer
from .kernel cimport Kernel
from .team cimport Member
from .variables cimport Subset, Survey, Variables


cdef class Allowance:
    """The bytes that the matrices of all concurrent solvers may have between them."""

    cdef Py_ssize_t left  # atomic
    cdef Py_ssize_t whole


cdef class BlockSolver:
    cdef Allowance allowance
    cdef Buffer matrix, arrays
    cdef Py_ssize_t stride  # of `matrix`
    cdef double* before  # the block's betas, as they were

    cdef int make_room(self, Member* me, Py_ssize_t size) except -1 nogil
    cdef void give_back(self) noexcept nogil

    # Change these betas, but not the gradient. Return the number of pair updates.
    cdef int64_t solve(
        self, Member* me, Kernel kernel, Variables* x, Subset chosen, const Survey* found, double goal, int64_t limit
    ) except -1 nogil
