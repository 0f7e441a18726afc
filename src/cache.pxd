"""A least-recently-used cache of the rows of a square matrix, within a byte budget.

The columns are cut into strips, and each strip keeps its own rows under its own lock. Threads
can so share the cache, and work on some of the columns fills only their strips.
"""

from cpython.pythread cimport PyThread_type_lock

from .buffer cimport Buffer
from .simd cimport index


cdef struct Slot:
    index row, older, newer


cdef struct Strip:
    PyThread_type_lock lock
    index* slot_of  # by row; 0 where absent
    Slot* slots  # a ring in order of use. Slot 0 closes it, and holds no row.
    index used


cdef class RowCache:
    cdef readonly Py_ssize_t n_rows, strip_width, n_strips
    cdef readonly Py_ssize_t capacity  # rows in each strip
    cdef readonly size_t nbytes
    cdef size_t itemsize
    cdef Strip* strips
    cdef Buffer values

    cdef void lock(self, Py_ssize_t strip) noexcept nogil
    cdef void unlock(self, Py_ssize_t strip) noexcept nogil

    # Under the strip's lock. `find` gives the row's values or NULL, and counts as a use.
    # `claim` makes room for an absent row, which the caller fills, or else disowns, before it unlocks.
    cdef void* find(self, Py_ssize_t strip, index row) noexcept nogil
    cdef void* claim(self, Py_ssize_t strip, index row) noexcept nogil
    cdef void disown(self, Py_ssize_t strip, index row) noexcept nogil
    cdef bint holds(self, Py_ssize_t strip, index row) noexcept nogil
