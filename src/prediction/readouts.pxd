"""What becomes of decision values. A readout takes them while they are still in the processor's cache."""

from ..runtime.thread_pool cimport Worker


cdef class Readout:
    cdef readonly Py_ssize_t n_queries, n_functions
    cdef readonly object result
    cdef double cost  # This is for one query, beyond touching each value.
    cdef double scratch_bytes  # A worker needs so many.

    # values[function * stride + c] belongs to query first + c.
    cdef int read(
        self, Worker* worker, const double* values, Py_ssize_t stride, Py_ssize_t first, Py_ssize_t count
    ) except -1 nogil
