from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .buffer cimport pieces, reserve, round_up
from .simd cimport PANEL_VECTORS, loops_for
from .team cimport Team, parallel

import numpy as np


cdef enum:
    WIDEST_PANEL = 16 * PANEL_VECTORS
    LARGEST_SPARSE_PANEL = 32 << 20  # bytes; with longer rows a panel is one vector wide

cdef double COPY_COST = 0.5  # per value


cdef class Points:
    """Point i is `values[start[i]:stop[i]]`. If sparse, its `features` there are ascending."""

    def __init__(self, values, features, const int64_t[::1] start, const int64_t[::1] stop, Py_ssize_t n_features):
        cdef const index[::1] feature_view = features
        cdef const unsigned char[::1] value_bytes = values.view(np.uint8)
        cdef Py_ssize_t i, stored = 0, size = len(values)
        self.values, self.features, self.start, self.stop = values, features, start.base, stop.base
        self.loops, self.count, self.n_features = loops_for(values.itemsize), len(start), n_features
        for i in range(self.count):
            if not 0 <= start[i] <= stop[i] <= size:
                raise ValueError("A row lies outside the array of values.")
            stored += stop[i] - start[i]
            self.longest = max(self.longest, stop[i] - start[i])
        self.mean_length = stored / max(1.0, self.count)
        self.rows = Rows(&value_bytes[0], NULL, &start[0], &stop[0], NULL, n_features)
        self.panel_width = self.loops.panel_width
        if features is not None:
            self.rows.features = &feature_view[0]
            if min(n_features, self.longest * self.panel_width) * self.panel_width * values.itemsize > LARGEST_SPARSE_PANEL:
                self.panel_width = self.loops.lanes

    cdef int pack(self, Member* me, const index* members, Py_ssize_t count, Panel* panel) except -1 nogil:
        cdef size_t lines = 1 + self.rows.n_features, table_size = self.rows.n_features * sizeof(index)
        panel[0] = Panel(&self.rows, members, count, NULL, NULL)
        if self.rows.features:
            lines = 2 + min(self.rows.n_features, count * self.longest)
            if me.scratch[<int>PANEL_LINES].size < table_size:
                memset(reserve(&me.scratch[<int>PANEL_LINES], table_size), 0, table_size)
            panel.line_of = <index*>me.scratch[<int>PANEL_LINES].data
        panel.values = reserve(
            &me.scratch[<int>PANEL_VALUES], lines * round_up(count, self.loops.lanes) * self.loops.itemsize
        )
        self.loops.pack(panel)
        return 0

    def measure(self, Team team):
        """Compute the squared norms. Points need them to serve as a kernel's rows."""
        self.norms = np.empty(self.count, self.values.dtype)
        cdef unsigned char[::1] norms = self.norms.view(np.uint8)
        self.rows.norms = &norms[0]
        with nogil:
            parallel(&team.leader, measure_vectors, <void*>self, pieces(self.count, self.loops.lanes),
                     self.loops.lanes * self.mean_length * COPY_COST)
        self.longest_norm = sqrt(self.norms.max(initial=0))


cdef int measure_vectors(void* points, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Loops* loops = (<Points>points).loops
    cdef index members[WIDEST_PANEL]
    cdef Panel panel
    cdef Py_ssize_t v, i, count
    for v in range(first, stop):
        count = min(loops.lanes, (<Points>points).count - v * loops.lanes)
        for i in range(count):
            members[i] = v * loops.lanes + i
        (<Points>points).pack(me, members, count, &panel)
        memcpy(<char*>(<Points>points).rows.norms + v * loops.lanes * loops.itemsize, panel.values, count * loops.itemsize)
        loops.unpack(&panel)
    return 0


cdef struct Copy:
    const Rows* source  # dense, float64
    const double* centre
    int64_t* bounds
    index* features
    double* values
    float* narrow_values


def narrowed(Points dense, const double[::1] centre, Team team):
    """`dense - centre` in float32."""
    cdef Py_ssize_t width = dense.rows.n_features
    values, bounds = np.empty(dense.count * width, np.float32), np.arange(dense.count + 1) * width
    cdef float[::1] view = values
    cdef Copy copy = Copy(&dense.rows, &centre[0], NULL, NULL, NULL, &view[0])
    with nogil:
        parallel(&team.leader, narrow_rows, &copy, dense.count, width * COPY_COST)
    return Points(values, None, bounds[:dense.count], bounds[1:], width)


cdef int narrow_rows(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Copy* copy = <Copy*>context
    cdef const double* row
    cdef Py_ssize_t i, f, width = copy.source.n_features
    for i in range(first, stop):
        row = <const double*>copy.source.values + copy.source.start[i]
        for f in range(width):
            copy.narrow_values[i * width + f] = <float>(row[f] - copy.centre[f])
    return 0


def compressed(Points dense, const double[::1] centre, Team team):
    """The values, features and row bounds of `dense - centre` without its zeros."""
    cdef Py_ssize_t i, width = dense.rows.n_features
    cdef int64_t[::1] bounds = np.zeros(dense.count + 1, np.int64)
    cdef Copy copy = Copy(&dense.rows, &centre[0], &bounds[0], NULL, NULL, NULL)
    with nogil:
        parallel(&team.leader, count_rows, &copy, dense.count, width * COPY_COST)
        for i in range(dense.count):
            bounds[i + 1] += bounds[i]
    values, features = np.empty(bounds[dense.count]), np.empty(bounds[dense.count], np.int32)
    cdef double[::1] value_view = values
    cdef index[::1] feature_view = features
    copy.values, copy.features = &value_view[0], &feature_view[0]
    with nogil:
        parallel(&team.leader, compress_rows, &copy, dense.count, width * COPY_COST)
    return values, features, bounds.base


cdef int count_rows(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Copy* copy = <Copy*>context
    cdef const double* row
    cdef Py_ssize_t i, f, count
    for i in range(first, stop):
        row, count = <const double*>copy.source.values + copy.source.start[i], 0
        for f in range(copy.source.n_features):
            count += row[f] - copy.centre[f] != 0
        copy.bounds[i + 1] = count
    return 0


cdef int compress_rows(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Copy* copy = <Copy*>context
    cdef const double* row
    cdef int64_t i, k, end
    cdef index f
    for i in range(first, stop):
        row, k, end = <const double*>copy.source.values + copy.source.start[i], copy.bounds[i], copy.bounds[i + 1]
        for f in range(copy.source.n_features):
            if k == end:
                break
            copy.values[k], copy.features[k] = row[f] - copy.centre[f], f  # a zero is overwritten: no branch
            k += row[f] - copy.centre[f] != 0
    return 0
