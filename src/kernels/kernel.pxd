"""The one interface to kernel values.

A source of values implements `open`, `fill` and `close`, which give one tile. On those, this class
builds `submatrix` and `apply`, which share their tiles among the threads.
"""

from ..linalg.products cimport RowMatrix
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport ROWS_AT_ONCE, Loops, Panel, index


cdef enum:
    ROWS_IN_A_RUN = 40 * ROWS_AT_ONCE  # So many rows are done between two looks for Ctrl-C, or under one lock.


cdef struct Request:  # This is a call of `submatrix`, or of `apply` if it has coefficients.
    void* kernel
    const index* rows
    const double* coefficients
    Py_ssize_t n_rows
    const index* columns
    Py_ssize_t n_columns
    void* out
    Py_ssize_t stride, tile_width
    bint upper  # Only the upper triangle is needed.


cdef class Kernel:
    cdef const Loops* loops
    cdef Py_ssize_t tile_rows, tile_columns
    cdef bint is_symmetric  # It is so to rounding, and one triangle can stand for the other.
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly double value_cost
    # A kernel for training has these. K[i, j] is typically off by epsilon * magnitude[i] * magnitude[j] or less.
    cdef readonly const double[::1] magnitude

    cdef int open(self, Worker* worker, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil
    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil
    cdef void close(self, Panel* panel) noexcept nogil

    # Set out[r * stride + c] = K[rows[r], columns[c]]. Here and in `apply`, neither list may be empty and
    # the columns must not descend. If one list is given as both, only half of the values are computed.
    cdef int submatrix(
        self, Worker* worker, const index* rows, Py_ssize_t n_rows, const index* columns, Py_ssize_t n_columns,
        void* out, Py_ssize_t stride
    ) except -1 nogil

    # Set sums[c] to the sum of coefficients[r] * K[rows[r], columns[c]].
    cdef int apply(
        self, Worker* worker, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil
    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil
    cdef int serve(self, Worker* worker, Request request) except -1 nogil

    # Return Z with Z Z' = K[rows, rows] if the kernel is linear. Otherwise its `points` are NULL.
    cdef RowMatrix features(self, const index* rows, Py_ssize_t count) noexcept nogil


cdef class KernelWrapper(Kernel):
    """It has the values of its source, and may `serve` some requests from memory."""

    cdef Kernel source


# Return `count` pointers to the rows of a tile in the worker's scratch memory.
cdef void** scratch_tile(Worker* worker, Kernel kernel, Py_ssize_t count, Py_ssize_t width) except NULL nogil

# Serve the columns left:left + width of a request.
cdef int compute_tile(
    Kernel kernel, Worker* worker, const Request* request, Py_ssize_t left, Py_ssize_t width
) except -1 nogil

# Add coefficients @ rows to the sums, in an order that is the same wherever the rows come from.
cdef void add_rows(
    const Loops* loops, void** rows, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
) noexcept nogil

# Zero what lies between the last value of a row and the end of its last vector.
cdef void clear_padding(Kernel kernel, void* row, Py_ssize_t count) noexcept nogil

# Return `indices` as an array, after checking that they lie in range(size).
cdef checked_indices(indices, Py_ssize_t size, bint ascending)
