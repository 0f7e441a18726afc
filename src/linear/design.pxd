"""The design matrix X: the user's rows where they lie, and one more column whose constant gives the intercept.

A vector of weights has `width` entries, of which the last belongs to that column. Without an intercept
the constant is zero.
"""

from libc.stdint cimport int64_t

from ..linalg.products cimport RowMatrix
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport Functions, Loops, Rows, feature_of, index, value_of


cdef struct Design:
    const Loops* loops
    Rows points
    Py_ssize_t count, width
    double constant
    double mean_length  # A row has so many stored values on average.


cdef class DesignMatrix:
    cdef Design x
    cdef object arrays  # These own the memory.


cdef inline double stored_value(const Design* x, int64_t entry) noexcept nogil:
    return value_of(&x.points, x.loops.itemsize, entry)


cdef inline int64_t stored_feature(const Design* x, index row, int64_t entry) noexcept nogil:
    return feature_of(&x.points, entry) if x.points.features else entry - x.points.start[row]


cdef inline double row_times(const Design* x, index row, const double* w) noexcept nogil:
    cdef double product
    x.loops.project(&x.points, &row, w, 1, &product)
    return product + x.constant * w[x.width - 1]


cdef inline void add_row(const Design* x, index row, double factor, double* w) noexcept nogil:
    x.loops.combine(&x.points, &row, &factor, 1, w)
    w[x.width - 1] += factor * x.constant


cdef inline RowMatrix rows_of(const Design* x, const index* rows, Py_ssize_t count) noexcept nogil:
    return RowMatrix(x.loops, &x.points, rows, count, x.mean_length)


# Undo `add_row` on a vector that was zero.
cdef void clear_row(const Design* x, index row, double* w) noexcept nogil

# Set each row's squared norm. A feature may be stored more than once in a row, and then counts as the sum.
cdef int measure_rows(Worker* worker, const Design* x, double* norms) except -1 nogil

# Set out = X[rows] w.
cdef int times(
    Worker* worker, const Design* x, const index* rows, Py_ssize_t count, const double* w, double* out
) except -1 nogil

# Return X[rows]' coefficients. It lies in the worker's scratch memory until the next such call.
cdef double* transposed_times(
    Worker* worker, const Design* x, const index* rows, Py_ssize_t count, const double* coefficients
) except NULL nogil

# Evaluate functions whose weights leave out the last column.
cdef int evaluate(Worker* worker, const Design* x, Functions functions) except -1 nogil
