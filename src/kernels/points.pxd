"""Points in one precision, dense or sparse, as the vector loops read them.

Dense points may be `widened`: they stay in the user's float32 or bytes, and become float64 a few at a time.
Dense points on a grid may be stored in int16, with its `spacing`. Each pair then counts as one float32 feature.
"""

from libc.stdint cimport int64_t, uint8_t

from ..runtime.buffer cimport Buffer
from ..runtime.thread_pool cimport Worker
from ..simd.formulas cimport Formula, Term
from ..simd.loops cimport Loops, Panel, Rows, index


ctypedef fused stored:
    uint8_t
    float
    double


cdef class Points:
    cdef Rows rows
    cdef const Loops* loops
    cdef Py_ssize_t itemsize  # This is that of the stored values.
    cdef Py_ssize_t panel_width
    cdef int64_t[::1] middle
    cdef readonly Py_ssize_t count, n_features, n_common
    cdef readonly double mean_length  # A point has so many stored values on average.
    cdef readonly double mean_rare  # So many of those belong to rare sparse features.
    cdef readonly object values, features, start, stop
    cdef readonly object norms  # This is None until `measure` has been called.

    # Pack up to `panel_width` points into the worker's scratch memory. `loops.unpack` must follow.
    cdef int pack(self, Worker* worker, Term term, const index* members, Py_ssize_t count, Panel* panel) except -1 nogil

    # This is `loops.evaluate`, with these points as the rows.
    cdef int evaluate(
        self, const Formula* formula, const index* rows, Py_ssize_t count, const Panel* panel, void** out
    ) except -1 nogil

    # Return a float64 copy of some points in this buffer, and make `members` their numbers in it.
    cdef const Rows* widen(self, Buffer* buffer, const index** members, Py_ssize_t count) except NULL nogil
