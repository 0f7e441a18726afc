"""Products with a matrix Z whose rows are dense or sparse points. The threads change no bit of them."""

from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport Loops, Rows, index
from .cholesky cimport Triangle


cdef struct RowMatrix:  # Row r of Z is points[rows[r]].
    const Loops* loops
    const Rows* points
    const index* rows
    Py_ssize_t count
    double mean_length


# Set out = Z w.
cdef int multiply(Worker* worker, RowMatrix z, const double* w, double* out) except -1 nogil

# Return Z' coefficients. It lies in the worker's scratch memory until the next such call, with one spare entry.
cdef double* multiply_transposed(Worker* worker, RowMatrix z, const double* coefficients) except NULL nogil

# Set out = M' M, where row r of M is scale[r] * Z[r], followed by the entries extra[k][r] that `out` has room for.
# The memory of `out` must have gram_bytes(out.size) bytes.
cdef int gram(Worker* worker, RowMatrix z, const double* scale, double** extra, Triangle out) except -1 nogil
cdef Py_ssize_t gram_bytes(Py_ssize_t size) noexcept nogil
cdef double gram_row_cost(RowMatrix z, Py_ssize_t size) noexcept nogil
