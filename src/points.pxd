"""Points in one precision, dense or sparse, as the vector loops read them."""

from libc.stdint cimport int64_t

from .simd cimport Loops, Panel, Rows, index
from .team cimport Member


cdef class Points:
    cdef Rows rows
    cdef const Loops* loops
    cdef readonly Py_ssize_t count, n_features, n_common
    cdef readonly double longest_norm  # once measured
    cdef readonly double mean_length  # stored values per point
    cdef readonly double mean_rare  # of which so many are of rare sparse features
    cdef Py_ssize_t panel_width
    cdef int64_t[::1] middle
    cdef readonly object values, features, start, stop, norms

    # Pack up to `panel_width` points into the member's scratch. Pair it with `loops.unpack`.
    cdef int pack(self, Member* me, const index* members, Py_ssize_t count, Panel* panel) except -1 nogil


cdef inline double copy_cost(double n_values) noexcept nogil:
    return 0.5 * n_values
