"""The one interface to kernel values.

A source of values implements `open`, `fill` and `close`, which give a tile. On those this class
builds `block` and `apply`, across the team.
"""

from .simd cimport ROWS_AT_ONCE, Loops, Panel, index
from .team cimport Member


cdef enum:
    ROWS_IN_A_RUN = 40 * ROWS_AT_ONCE  # between two looks for Ctrl-C, or under one lock


cdef struct Request:  # a call of `block`, or of `apply` if it has coefficients
    void* kernel
    const index* rows
    const double* coefficients
    Py_ssize_t n_rows
    const index* columns
    Py_ssize_t n_columns
    void* out
    Py_ssize_t stride, tile_width
    bint upper  # only the upper triangle is needed


cdef class Kernel:
    cdef const Loops* loops
    cdef Py_ssize_t tile_rows, tile_columns
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly double cost  # of one value
    cdef public bint few_zeros  # most coefficients are expected to be nonzero, so most values to be needed
    cdef public double unused_memory  # bytes of the user's cache budget that others may have
    # K[i, j] is computed to within about epsilon * magnitude[i] * magnitude[j].
    cdef public const double[::1] magnitude
    # The same kernel in float32, or None. It may ignore an offset that the problem ignores.
    cdef public Kernel coarse

    cdef int open(self, Member* me, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil
    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil
    cdef void close(self, Panel* panel) noexcept nogil

    # out[r * stride + c] = K[rows[r], columns[c]]. Here and in `apply` the columns must not descend.
    # Neither list may be empty. One list given as both asks for a symmetric matrix.
    cdef int block(
        self, Member* me, const index* rows, Py_ssize_t n_rows, const index* columns, Py_ssize_t n_columns,
        void* out, Py_ssize_t stride
    ) except -1 nogil

    # sums[c] = sum of coefficients[r] * K[rows[r], columns[c]]
    cdef int apply(
        self, Member* me, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil
    cdef int serve(self, Member* me, Request request) except -1 nogil
    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil


# Point `count` pointers at the rows of a tile in the member's scratch.
cdef void** scratch_tile(Member* me, Kernel kernel, Py_ssize_t count, Py_ssize_t width) except NULL nogil

# sums += coefficients @ rows, in an order that is the same for every route.
cdef void add_rows(
    const Loops* loops, void** rows, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
) noexcept nogil

# Zero what lies between the last value of a row and the end of its last vector.
cdef void clear_padding(Kernel kernel, void* row, Py_ssize_t count) noexcept nogil

# `indices` as an array, after checking that they lie in range(size).
cdef checked(indices, Py_ssize_t size, bint ascending)
