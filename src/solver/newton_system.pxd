"""The linear algebra of an interior-point step.

Let A have one indicator column for each group, and b the groups' multipliers. Given theta >= 0, a step solves

    (K + diag(1 / theta)) d_beta + A d_b = right,    A' d_beta = totals - A' beta.

With K = Z Z', eliminating beta leaves a system in w = Z' beta and b (Fine and Scheinberg 2001). For M = [Z, A]
and u = (w, b), the values are M u, and the constraints are M' beta = (w, totals). Twins share their row of Z.
"""

from libc.stdint cimport uint8_t

from ..linalg.cholesky cimport Triangle
from ..linalg.products cimport RowMatrix
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport index


cdef struct Selection:  # These are the variables that are solved for.
    Py_ssize_t count, n_rows
    int n_groups
    double totals[2]
    uint8_t* group
    index* place  # Variable v stands on rows[place[v]] of the kernel.
    index* rows


cdef class NewtonSystem:
    cdef Worker* worker
    cdef Selection x
    cdef RowMatrix z
    cdef double* extra_columns[2]
    cdef Triangle matrix
    cdef const double* theta
    cdef double* by_row
    cdef Py_ssize_t n_unknowns  # These are u.
    cdef double* unknowns
    cdef double* d_unknowns
    cdef double* imbalance  # This says how far the last beta was from the linear constraints.

    cdef void set_up(self, Worker* worker, Selection x, RowMatrix z, char* memory) noexcept nogil
    cdef double* multipliers(self) noexcept nogil
    cdef void sum_by_row(self, const double* values, const double* factors, double* by_group) noexcept nogil

    # Set out = K beta + A b, and note the imbalance.
    cdef int evaluate(self, const double* beta, double* out) except -1 nogil

    # Prepare to solve with this theta. A variable whose theta is zero does not move.
    cdef int factorize(self, const double* theta) except -1 nogil
    cdef int fill_matrix(self) except -1 nogil
    cdef int solve(self, const double* right, double* d_beta) except -1 nogil

    # Move the system's own unknowns along the last solution.
    cdef void advance(self, double length) noexcept nogil
    cdef int times(self, const double* unknowns, double* out) except -1 nogil
    cdef int transposed_times(self, const double* values, const double* factors, double* out) except -1 nogil


# Return the bytes that `set_up` needs.
cdef double newton_system_bytes(Py_ssize_t n_rows, Py_ssize_t rank) noexcept nogil
