from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .buffer cimport Buffer, first_of, pieces, reserve, round_up
from .simd cimport PADDING, Postings, loops_for
from .team cimport PANEL_POSTINGS, PANEL_VALUES, Team, parallel

import numpy as np


cdef enum:
    WIDEST_PANEL = 2048  # points; with more, a row of results falls out of the first-level cache
    LARGEST_LINES = 1 << 20  # bytes of a widened panel's lines, which should stay in the second


cdef class Points:
    """Point i is `values[start[i]:stop[i]]`. If sparse, its `features` there ascend, the common ones being first."""

    def __init__(self, values, features, start, stop, Py_ssize_t n_features, Py_ssize_t n_common=0):
        cdef const unsigned char[::1] value_bytes = values.view(np.uint8)
        cdef const int64_t[::1] starts = start, stops = stop
        cdef const index[::1] feature_view
        cdef Py_ssize_t i, stored = 0, rare = 0, size = len(values)
        cdef int64_t k
        self.values, self.features, self.start, self.stop = values, features, start, stop
        self.loops = loops_for(values.itemsize)
        self.count, self.n_features, self.n_common = len(start), n_features, n_common
        self.rows = Rows(
            first_of(value_bytes), NULL, first_of(starts), NULL, first_of(stops), NULL, n_features, n_common
        )
        for i in range(self.count):
            if not 0 <= starts[i] <= stops[i] <= size:
                raise ValueError("A row lies outside the array of values.")
            stored += stops[i] - starts[i]
        if features is not None:
            feature_view, self.middle = features, np.empty(self.count, np.int64)
            self.rows.features, self.rows.middle = first_of(feature_view), first_of(self.middle)
            for i in range(self.count):
                k = stops[i]
                while k > starts[i] and feature_view[k - 1] >= n_common:
                    k -= 1
                self.middle[i] = k
                rare += stops[i] - k
        self.mean_length, self.mean_rare = stored / max(1.0, self.count), rare / max(1.0, self.count)
        # Every row starts a list for each of its rare features, so lists need a wider panel to pay.
        self.panel_width = self.loops.panel_width
        widest = min(WIDEST_PANEL, LARGEST_LINES // (1 + n_common * values.itemsize)) if self.mean_rare > 1 else 0
        while 2 * self.panel_width <= widest:
            self.panel_width *= 2

    cdef int pack(self, Member* me, const index* members, Py_ssize_t count, Panel* panel) except -1 nogil:
        cdef size_t lines = 1 + self.n_features, listed = 0, table_size = self.n_features * sizeof(Postings)
        cdef Buffer* table = &me.scratch[<int>PANEL_POSTINGS]
        if self.rows.features:
            lines = 1 + self.n_common
            for c in range(count):
                listed += self.rows.stop[members[c]] - self.rows.middle[members[c]]
            if table.size < table_size:
                memset(reserve(table, table_size), 0, table_size)
        cdef size_t itemsize = self.loops.itemsize, size = lines * round_up(count, self.loops.lanes) * itemsize
        cdef char* memory = <char*>reserve(&me.scratch[<int>PANEL_VALUES], size + listed * (itemsize + sizeof(index)))
        cdef index* listed_members = <index*>(memory + size + listed * itemsize)
        panel[0] = Panel(&self.rows, members, count, memory, <Postings*>table.data, listed_members, memory + size)
        self.loops.pack(panel)
        return 0

    def measure(self, Team team):
        """Compute the squared norms. Points need them to serve as a kernel's rows."""
        norms = np.empty(self.count, self.values.dtype)
        cdef const unsigned char[::1] norm_bytes = norms.view(np.uint8)
        cdef Measuring job = Measuring(<void*>self, <char*>first_of(norm_bytes))
        cdef double cost = copy_cost(PADDING * self.mean_length)
        with nogil:
            parallel(&team.leader, measure_points, &job, pieces(self.count, PADDING), cost)
        self.norms, self.rows.norms, self.longest_norm = norms, job.norms, sqrt(norms.max(initial=0))


cdef struct Measuring:
    void* points
    char* norms


cdef int measure_points(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Measuring* job = <Measuring*>context
    cdef const Loops* loops = (<Points>job.points).loops
    cdef index members[PADDING]
    cdef Panel panel
    cdef Py_ssize_t piece, i, count
    for piece in range(first, stop):
        count = min(<Py_ssize_t>PADDING, (<Points>job.points).count - piece * PADDING)
        for i in range(count):
            members[i] = piece * PADDING + i
        (<Points>job.points).pack(me, members, count, &panel)
        memcpy(job.norms + piece * PADDING * loops.itemsize, panel.values, count * loops.itemsize)
        loops.unpack(&panel)
    return 0
