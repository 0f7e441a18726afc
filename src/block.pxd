"""Solve for a few variables, holding the others, on their own kernel matrix."""

from libc.stdint cimport int64_t

from .buffer cimport Buffer
from .kernel cimport Kernel
from .simd cimport Loops, index
from .team cimport Member
from .variables cimport Subset, Survey, Variables


cdef class Allowance:
    """The bytes that the matrices of all concurrent solvers may have between them."""

    cdef Py_ssize_t left  # atomic
    cdef Py_ssize_t whole, largest  # all of them, and the most for one matrix
    cdef Py_ssize_t spare  # up to this a matrix may reserve room to grow, since fresh pages are dear


cdef class BlockSolver:
    cdef Allowance allowance
    cdef Buffer matrix, rows, arrays
    cdef Py_ssize_t size, stride  # of `matrix`
    cdef const Loops* loops  # of its precision
    cdef double* before  # the block's betas, as they were

    cdef int make_room(self, Member* me, Py_ssize_t size) except -1 nogil
    cdef void give_back(self) noexcept nogil

    cdef double room(self, Kernel kernel) noexcept nogil  # the most variables that a block may have

    # Get the matrix of these variables, unless the last block had the same one. Return the cost.
    cdef double load(self, Member* me, Kernel kernel, const Variables* x, Subset chosen) except -1 nogil
    cdef int load_distinct(self, Member* me, Kernel kernel, index* rows) except -1 nogil
    cdef void forget(self) noexcept nogil

    # Change their betas, but not the gradient. Return the number of pair updates.
    cdef int64_t solve(
        self, Variables* x, Subset chosen, const Survey* found, double relaxation, double goal, int64_t limit
    ) except -1 nogil
