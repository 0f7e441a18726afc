"""Solve for the variables of a working set, holding the others, on their own kernel matrix."""

from libc.stdint cimport int64_t

from ..runtime.buffer cimport Buffer
from .variables cimport Subset, Variables
from .working_matrix cimport WorkingMatrix


cdef class Subproblem:
    cdef WorkingMatrix matrix
    cdef Buffer arrays

    # Change the betas of the variables that the matrix was loaded for, but not the residuals.
    # Return the number of pair updates.
    cdef int64_t solve(
        self, Variables* x, Subset chosen, const double* multipliers, double relaxation, double goal, int64_t limit
    ) except -1 nogil
