"""Points in one precision, dense or sparse, as the vector loops read them."""

from .simd cimport Loops, Panel, Rows, index
from .team cimport Member


cdef enum:  # who uses which of a member's scratch buffers
    PANEL_VALUES, PANEL_LINES, TILE_VALUES, TILE_SUMS, TILE_POINTERS, WEIGHT_VECTOR


cdef class Points:
    cdef Rows rows
    cdef const Loops* loops
    cdef readonly Py_ssize_t count, n_features
    cdef readonly double longest_norm  # once measured
    cdef readonly double mean_length  # stored values per point
    cdef Py_ssize_t longest, panel_width
    cdef readonly object values, features, start, stop, norms

    # Pack up to `panel_width` points into the member's scratch. Pair it with `loops.unpack`.
    cdef int pack(self, Member* me, const index* members, Py_ssize_t count, Panel* panel) except -1 nogil
