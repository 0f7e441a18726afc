from libc.string cimport memcpy, memset

from ..runtime.buffer cimport carve, ceil_div, data_of, reserve, round_up
from ..runtime.costs cimport row_product_cost
from ..runtime.thread_pool cimport PANEL_POSTINGS, PANEL_VALUES, WIDENED_COLUMNS, WIDENED_ROWS, ThreadPool, parallel_for
from ..simd.formulas cimport INT16_PRODUCT, kinds_by_name, term_of
from ..simd.loops cimport PADDING, ROWS_AT_ONCE, Postings, loops_for

import numpy as np


cdef enum:
    WIDEST_PANEL = 2048  # With more points, a row of results falls out of the first-level cache.
    LARGEST_LINES = 1 << 20  # The lines of a widened panel stay within so many bytes, and in the second-level cache.


cdef class Points:
    """Point i is `values[start[i]:stop[i]]`. If it is sparse, its `features` there must ascend."""

    def __init__(
        self, values, features, start, stop, Py_ssize_t n_features, Py_ssize_t n_common=0, widened=False, spacing=0
    ):
        cdef const unsigned char[::1] value_bytes = values.view(np.uint8)
        cdef const int64_t[::1] starts = start, stops = stop
        self.values, self.features, self.start, self.stop = values, features, start, stop
        self.count, self.n_features, self.n_common = len(start), n_features, n_common
        self.loops = loops_for(sizeof(double) if widened else values.itemsize)
        self.itemsize = values.itemsize
        self.rows = Rows(
            data_of(value_bytes), NULL, data_of(starts), NULL, data_of(stops), NULL,
            n_features, n_common, False, spacing,
        )
        self.mean_length = count_values(self, len(values)) / max(1.0, self.count)
        if features is not None:
            self.mean_rare = find_rare_features(self) / max(1.0, self.count)

        # Every row starts a list for each of its rare features, so lists need a wider panel to pay.
        self.panel_width = self.loops.panel_width
        widest = min(WIDEST_PANEL, LARGEST_LINES // (1 + n_common * values.itemsize)) if self.mean_rare > 1 else 0
        while 2 * self.panel_width <= widest:
            self.panel_width *= 2

    cdef int pack(
        self, Worker* worker, Term term, const index* members, Py_ssize_t count, Panel* panel
    ) except -1 nogil:
        cdef size_t n_lines = 1 + self.n_features, n_listed = 0, table_size = self.n_features * sizeof(Postings)
        cdef Buffer* table = &worker.scratch[<int>PANEL_POSTINGS]
        if self.rows.features:
            n_lines = 1 + self.n_common
            for c in range(count):
                n_listed += self.rows.stop[members[c]] - self.rows.middle[members[c]]
            if table.size < table_size:
                memset(reserve(table, table_size), 0, table_size)
        cdef size_t line_bytes = n_lines * round_up(count, self.loops.lanes) * self.loops.itemsize
        cdef size_t size = line_bytes + round_up(n_listed, PADDING) * (self.loops.itemsize + sizeof(index)) + 64
        cdef char* memory = <char*>reserve(&worker.scratch[<int>PANEL_VALUES], size)
        cdef const Rows* points = &self.rows
        if self.itemsize < self.loops.itemsize:
            points = self.widen(&worker.scratch[<int>WIDENED_COLUMNS], &members, count)
        term = INT16_PRODUCT if self.rows.spacing else term
        panel[0] = Panel(points, members, count, term, NULL, <Postings*>table.data, NULL, NULL, worker)
        panel.values = carve(&memory, line_bytes)
        panel.listed_values = carve(&memory, n_listed * self.loops.itemsize)
        panel.listed_members = <index*>memory
        self.loops.pack(panel)
        return 0

    cdef int evaluate(
        self, const Formula* formula, const index* rows, Py_ssize_t count, const Panel* panel, void** out
    ) except -1 nogil:
        cdef Py_ssize_t height, top = 0
        cdef const index* members
        cdef const Rows* points
        if self.itemsize == self.loops.itemsize:
            self.loops.evaluate(formula, &self.rows, rows, count, panel, out)
            return 0
        while top < count:
            members, height = rows + top, min(<Py_ssize_t>ROWS_AT_ONCE, count - top)
            points = self.widen(&(<Worker*>panel.worker).scratch[<int>WIDENED_ROWS], &members, height)
            self.loops.evaluate(formula, points, members, height, panel, out + top)
            top += height
        return 0

    cdef const Rows* widen(self, Buffer* buffer, const index** members, Py_ssize_t count) except NULL nogil:
        cdef Py_ssize_t r, row, width = self.n_features
        cdef size_t vector = round_up(count + 1, 8) * sizeof(double)
        cdef size_t size = 3 * vector + round_up(sizeof(Rows), 64) + count * width * sizeof(double)
        cdef char* memory = <char*>reserve(buffer, size)
        cdef int64_t* bounds = <int64_t*>carve(&memory, vector)
        cdef double* norms = <double*>carve(&memory, vector)
        cdef index* numbers = <index*>carve(&memory, vector)
        cdef Rows* copy = <Rows*>carve(&memory, sizeof(Rows))
        cdef double* values = <double*>memory
        copy[0] = Rows(values, NULL, bounds, NULL, bounds + 1, norms, width, 0, False, 0)
        if not self.rows.norms:
            copy.norms = NULL
        bounds[0] = 0
        for r in range(count):
            row = members[0][r]
            numbers[r], bounds[r + 1] = r, (r + 1) * width
            norms[r] = (<const double*>self.rows.norms)[row] if self.rows.norms else 0
            if self.itemsize == sizeof(float):
                copy_row(<const float*>self.rows.values + self.rows.start[row], width, values + r * width)
            else:
                copy_row(<const uint8_t*>self.rows.values + self.rows.start[row], width, values + r * width)
        members[0] = numbers
        return copy

    def measure(self, str kind, ThreadPool pool):
        """Compute the norms for this kind of kernel. Points need them to serve as a kernel's rows."""
        norms = np.empty(self.count, f"f{self.loops.itemsize}")
        cdef const unsigned char[::1] norm_bytes = norms.view(np.uint8)
        cdef Measuring job = Measuring(<void*>self, term_of(kinds_by_name()[kind]), <char*>data_of(norm_bytes))
        cdef double cost = PADDING * row_product_cost(self.mean_length)
        self.rows.norms = NULL
        with nogil:
            parallel_for(&pool.caller, measure_points, &job, ceil_div(self.count, PADDING), cost)
        self.norms = norms
        self.rows.norms = job.norms


cdef inline void copy_row(const stored* row, Py_ssize_t width, double* out) noexcept nogil:
    for f in range(width):
        out[f] = row[f]


cdef Py_ssize_t count_values(Points points, Py_ssize_t size) except -1:
    cdef Py_ssize_t i, total = 0
    for i in range(points.count):
        if not 0 <= points.rows.start[i] <= points.rows.stop[i] <= size:
            raise ValueError("A row lies outside the array of values.")
        total += points.rows.stop[i] - points.rows.start[i]
    return total


cdef Py_ssize_t find_rare_features(Points points) except -1:
    """Note where each row's rare features begin, and return the number of their values."""
    cdef const index[::1] features = points.features
    cdef Py_ssize_t i, total = 0
    cdef int64_t k
    points.middle = np.empty(points.count, np.int64)
    points.rows.features = data_of(features)
    points.rows.middle = data_of(points.middle)
    for i in range(points.count):
        k = points.rows.stop[i]
        while k > points.rows.start[i] and features[k - 1] >= points.n_common:
            k -= 1
        points.middle[i] = k
        total += points.rows.stop[i] - k
    return total


cdef struct Measuring:
    void* points
    Term term
    char* norms


cdef int measure_points(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef Measuring* job = <Measuring*>context
    cdef const Loops* loops = (<Points>job.points).loops
    cdef index members[PADDING]
    cdef Panel panel
    cdef Py_ssize_t piece, i, count
    for piece in range(first, stop):
        count = min(<Py_ssize_t>PADDING, (<Points>job.points).count - piece * PADDING)
        for i in range(count):
            members[i] = piece * PADDING + i
        (<Points>job.points).pack(worker, job.term, members, count, &panel)
        memcpy(job.norms + piece * PADDING * loops.itemsize, panel.values, count * loops.itemsize)
        loops.unpack(&panel)
    return 0
