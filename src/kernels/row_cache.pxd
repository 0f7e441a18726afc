"""A least-recently-used cache of the rows of a square matrix, within a budget of bytes.

The columns are cut into strips, and each strip keeps its own rows under its own lock. So threads can
share the cache, and work on some of the columns fills only their strips. Memory is allocated slab by
slab as rows arrive, so the budget is a ceiling and not a request.
"""

from cpython.pythread cimport PyThread_type_lock

from ..runtime.buffer cimport Buffer
from ..simd.loops cimport index


cdef struct Slot:
    index row, older, newer


cdef struct Strip:
    PyThread_type_lock lock
    index* slot_of  # This has each row's slot, or 0 if the row is absent.
    Slot* slots  # They form a ring in order of use. Slot 0 closes it, and holds no row.
    index used


cdef class RowCache:
    cdef readonly Py_ssize_t n_rows, strip_width, n_strips
    cdef readonly Py_ssize_t capacity  # Each strip can hold so many rows.
    cdef readonly size_t nbytes  # The cache has this size when it is full.
    cdef size_t itemsize
    cdef Strip* strips
    cdef Buffer* slabs  # A slab has the values of `slab_slots` slots, for all strips.
    cdef index slab_slots
    cdef PyThread_type_lock slab_lock

    cdef void lock(self, Py_ssize_t strip) noexcept nogil
    cdef void unlock(self, Py_ssize_t strip) noexcept nogil
    cdef bint holds(self, Py_ssize_t strip, index row) noexcept nogil

    # The next three need the strip's lock. `find` returns the row's values or NULL, and counts as a use.
    # `claim` makes room for an absent row, which the caller must fill, or else discard, before it unlocks.
    cdef void* find(self, Py_ssize_t strip, index row) noexcept nogil
    cdef void* claim(self, Py_ssize_t strip, index row) except NULL nogil
    cdef void discard(self, Py_ssize_t strip, index row) noexcept nogil
