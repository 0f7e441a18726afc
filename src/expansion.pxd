"""Evaluate many decision functions that share their support vectors."""

from libc.stdint cimport int64_t

from .simd cimport index


cdef class Readout:
    """Turns decision values into what the caller wants, while they are still in cache."""

    # values[function * stride + c] belongs to the caller's query first + c. They may be overwritten.
    cdef int read(self, double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count) except -1 nogil
    cdef readonly Py_ssize_t n_queries, n_functions
    cdef readonly object result
    cdef double cost  # for one query, beyond touching each value


cdef class Expansion:
    cdef readonly Py_ssize_t n_vectors, n_functions
    # The nonzero coefficients lie in runs: one function's, among one chunk of support vectors.
    cdef int64_t[::1] first_run, first_term
    cdef index[::1] function, place
    cdef double[::1] coefficient
    cdef const index[::1] vectors
    cdef const double[::1] intercept


cdef inline Py_ssize_t pair_number(Py_ssize_t i, Py_ssize_t j, Py_ssize_t n_classes) noexcept nogil:
    """The function of classes i < j."""
    return i * (2 * n_classes - i - 3) // 2 + j - 1
