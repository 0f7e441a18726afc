"""Points in one precision, dense or sparse, as the vector loops read them."""

from libc.stdint cimport int64_t

from ..runtime.thread_pool cimport Worker
from ..simd.formulas cimport Term
from ..simd.loops cimport Loops, Panel, Rows, index


cdef class Points:
    cdef Rows rows
    cdef const Loops* loops
    cdef Py_ssize_t panel_width
    cdef int64_t[::1] middle
    cdef readonly Py_ssize_t count, n_features, n_common
    cdef readonly double mean_length  # A point has so many stored values on average.
    cdef readonly double mean_rare  # So many of those belong to rare sparse features.
    cdef readonly object values, features, start, stop
    cdef readonly object norms  # This is None until `measure` has been called.

    # Pack up to `panel_width` points into the worker's scratch memory. `loops.unpack` must follow.
    cdef int pack(self, Worker* worker, Term term, const index* members, Py_ssize_t count, Panel* panel) except -1 nogil
