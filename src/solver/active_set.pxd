"""Solve for a working set by a primal active-set method, whose speed does not depend on the kernel's conditioning.

A step factorises the matrix of the free variables and of some violators, and walks towards their Newton point.
A variable that reaches a bound stays there, and the walk goes on towards the Newton point of the others.
"""

from libc.stdint cimport int64_t

from ..kernels.kernel cimport Kernel
from ..linalg.cholesky cimport Triangle
from ..simd.loops cimport index
from .residuals cimport Residuals
from .variables cimport Extremes, Subset, Variables
from .working_matrix cimport WorkingMatrix


cdef class ActiveSetMethod:
    cdef WorkingMatrix matrix
    cdef Residuals residuals
    cdef Variables* x
    cdef double work  # This is the cost of the last `solve`.

    cdef Subset moving
    cdef index* places  # These are their rows of the working set's matrix, or -1 once they are held at a bound.
    cdef double multipliers[2]
    cdef double diagonal, ridge  # Their matrix has this mean on its diagonal, to which the ridge is added.
    cdef Triangle factor
    cdef double* direction
    cdef double* before
    # Under the constraints so far, the inverse of the matrix is that of the factor, less the outer products of these.
    cdef double* corrections
    cdef Py_ssize_t n_constraints, stride

    # Change the betas and the residuals of the variables that the matrix was loaded for, with `active_set_bytes`
    # to spare. A step moves up to `most` of them.
    # Return the number of pair updates for which that counts, which is at most `limit`.
    cdef int64_t solve(self, Kernel kernel, Subset chosen, Py_ssize_t most, double goal, int64_t limit) except -1 nogil

    cdef void choose_moving(
        self, Subset chosen, const Extremes* extremes, Py_ssize_t most, double goal, bint only_worst
    ) noexcept nogil
    cdef int walk(self) except -1 nogil
    cdef double* next_normal(self) noexcept nogil
    cdef void constrain(self, double* normal, Py_ssize_t variable) noexcept nogil
    cdef void restore_sums(self, Subset chosen) noexcept nogil


cdef double active_set_bytes(Py_ssize_t most, Py_ssize_t n_chosen) noexcept nogil
