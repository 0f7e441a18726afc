"""The linear algebra of an interior-point step.

Let A have one indicator column for each group, and b the groups' multipliers. Given theta >= 0, a step solves

    (K + diag(1 / theta)) d_beta + A d_b = right,    A' d_beta = totals - A' beta.

The variables of one row of the kernel are eliminated together, so the matrices have one row for each.
"""

from libc.stdint cimport uint8_t

from ..kernels.kernel cimport Kernel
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
    cdef Triangle matrix
    cdef const double* theta
    cdef double* by_row
    cdef Py_ssize_t n_unknowns  # The system keeps some unknowns of its own, which end in b.
    cdef double* unknowns
    cdef double* d_unknowns
    cdef double* imbalance  # This says how far the last beta was from the linear constraints.

    cdef void attach(self, Worker* worker, Selection x, Py_ssize_t n_unknowns, char** memory) noexcept nogil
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


cdef class KernelSystem(NewtonSystem):
    """Factorises K + diag(1 / theta) itself. K is not stored, because it costs far less than its factor."""

    cdef Kernel kernel
    cdef index* moving_rows
    cdef double* row_theta
    cdef double* row_values
    cdef double* per_multiplier[2]

    cdef void set_up(self, Worker* worker, Selection x, char* memory) noexcept nogil
    cdef void solve_unconstrained(self, const double* right, double* out) noexcept nogil


cdef class LowRankSystem(NewtonSystem):
    """For K = Z Z', eliminates beta, which leaves a system in w = Z' beta and b (Fine and Scheinberg 2001)."""

    cdef RowMatrix z
    cdef double* extra_columns[2]

    cdef void set_up(self, Worker* worker, Selection x, RowMatrix z, char* memory) noexcept nogil
    cdef int times(self, const double* unknowns, double* out) except -1 nogil
    cdef int transposed_times(self, const double* values, const double* factors, double* out) except -1 nogil


# These are the bytes that `set_up` needs.
cdef double kernel_system_bytes(Py_ssize_t count, Py_ssize_t n_rows) noexcept nogil
cdef double low_rank_system_bytes(Py_ssize_t n_rows, Py_ssize_t rank) noexcept nogil
