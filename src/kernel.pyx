from libc.string cimport memset

from .buffer cimport pieces, reserve, round_up
from .simd cimport PADDING
from .team cimport TILE_POINTERS, TILE_VALUES, Team, parallel, poll

import numpy as np


cdef enum:
    PACKING_ROWS = 12  # opening a tile costs about as much as filling this many rows
    MIRROR_BAND = 2 * PADDING  # rows; each reads whole cache lines of the columns above it

cdef double MIRROR_COST = 0.15  # per value copied across the diagonal of a block


cdef class Kernel:
    def values(self, Team team, rows, columns):
        """The matrix K[rows][:, columns]."""
        rows = np.array(rows)  # a copy, so that it is not taken for symmetric
        cdef const index[::1] row_view = checked(rows, self.n_rows, ascending=False)
        cdef const index[::1] column_view = checked(columns, self.n_columns, ascending=True)
        cdef Py_ssize_t stride = round_up(len(columns), PADDING)
        out = np.empty((len(rows), stride), f"f{self.loops.itemsize}")
        cdef unsigned char[::1] out_bytes = out.reshape(-1).view(np.uint8)
        if out.size:
            with nogil:
                self.block(
                    &team.leader, &row_view[0], len(row_view), &column_view[0], len(column_view), &out_bytes[0], stride
                )
        return out[:, :len(columns)]

    def times(self, Team team, rows, const double[::1] coefficients, columns):
        """The vector coefficients @ K[rows][:, columns]."""
        cdef const index[::1] row_view = checked(rows, self.n_rows, ascending=False)
        cdef const index[::1] column_view = checked(columns, self.n_columns, ascending=True)
        if len(coefficients) != len(row_view):
            raise ValueError("There must be one coefficient for each row.")
        out = np.zeros(round_up(len(columns), PADDING))
        cdef double[::1] sums = out
        if len(rows) and len(columns):
            with nogil:
                self.apply(
                    &team.leader, &row_view[0], &coefficients[0], len(row_view),
                    &column_view[0], len(column_view), &sums[0],
                )
        return out[:len(columns)]

    cdef int open(self, Member* me, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        panel.members, panel.count = columns, count
        return 0

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        raise NotImplementedError

    cdef void close(self, Panel* panel) noexcept nogil:
        pass

    cdef int block(
        self, Member* me, const index* rows, Py_ssize_t n_rows, const index* columns, Py_ssize_t n_columns,
        void* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef bint symmetric = rows == columns and n_rows == n_columns and self.cost > MIRROR_COST
        cdef Request request = Request(<void*>self, rows, NULL, n_rows, columns, n_columns, out, stride, 0, symmetric)
        self.serve(me, request)
        if symmetric:
            parallel(me, mirror_bands, &request, pieces(n_rows, MIRROR_BAND), MIRROR_BAND * n_rows * MIRROR_COST / 2)
        return 0

    cdef int apply(
        self, Member* me, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil:
        memset(sums, 0, round_up(n_columns, PADDING) * sizeof(double))
        return self.serve(me, Request(<void*>self, rows, coefficients, n_rows, columns, n_columns, sums, 0, 0, False))

    cdef int serve(self, Member* me, Request request) except -1 nogil:
        request.tile_width = tile_width(self, request.n_columns, (<Team>me.team).size)
        cdef Py_ssize_t tiles = pieces(request.n_columns, request.tile_width)
        cdef double cost = self.apply_cost(request.n_rows, request.n_columns) / (1 + request.upper)
        return parallel(me, compute_tiles, &request, tiles, cost / tiles)

    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        return self.cost * (n_rows + PACKING_ROWS) * n_columns


cdef checked(indices, Py_ssize_t size, bint ascending):
    cdef const index[::1] view = np.ascontiguousarray(indices, np.int32)
    cdef index least = 0
    for k in range(len(view)):
        if not least <= view[k] < size:
            raise ValueError("An index is out of order, or outside the kernel matrix.")
        least = view[k] * ascending
    return view


cdef void** scratch_tile(Member* me, Kernel kernel, Py_ssize_t count, Py_ssize_t width) except NULL nogil:
    cdef size_t row_size = round_up(width, PADDING) * kernel.loops.itemsize
    cdef char* values = <char*>reserve(&me.scratch[<int>TILE_VALUES], count * row_size)
    cdef void** rows = <void**>reserve(&me.scratch[<int>TILE_POINTERS], count * sizeof(void*))
    cdef Py_ssize_t r
    for r in range(count):
        rows[r] = values + r * row_size
    return rows


cdef void clear_padding(Kernel kernel, void* row, Py_ssize_t count) noexcept nogil:
    memset(<char*>row + count * kernel.loops.itemsize, 0, (round_up(count, PADDING) - count) * kernel.loops.itemsize)


cdef void add_rows(
    const Loops* loops, void** rows, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t piece, top
    for piece in range(pieces(count, ROWS_AT_ONCE)):
        top = piece * ROWS_AT_ONCE
        loops.accumulate(rows + top, NULL, coefficients + top, min(<Py_ssize_t>ROWS_AT_ONCE, count - top), width, sums)


cdef Py_ssize_t tile_width(Kernel kernel, Py_ssize_t n_columns, Py_ssize_t members) noexcept nogil:
    """Narrow wide tiles, by whole panels, until the members have equal shares."""
    cdef Py_ssize_t tiles = round_up(pieces(n_columns, kernel.tile_columns), members)
    return min(kernel.tile_columns, round_up(pieces(n_columns, tiles), kernel.loops.panel_width))


cdef int compute_tiles(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    cdef Py_ssize_t tile, left, width = request.tile_width
    for tile in range(first, stop):
        left = (pieces(request.n_columns, width) - 1 - tile) * width  # of a triangle, the tallest first
        compute_tile(<Kernel>request.kernel, me, request, left, min(width, request.n_columns - left))
    return 0


cdef int compute_tile(
    Kernel kernel, Member* me, const Request* request, Py_ssize_t left, Py_ssize_t width
) except -1 nogil:
    cdef void** out = scratch_tile(me, kernel, min(kernel.tile_rows, request.n_rows), width)
    cdef Py_ssize_t top = 0, height, r, bottom = left + width if request.upper else request.n_rows
    cdef Panel panel
    kernel.open(me, request.columns + left, width, &panel)
    while top < bottom:
        height = min(kernel.tile_rows, bottom - top)
        if not request.coefficients:
            for r in range(height):
                out[r] = <char*>request.out + ((top + r) * request.stride + left) * kernel.loops.itemsize
        kernel.fill(request.rows + top, height, &panel, out)
        if request.coefficients:
            add_rows(kernel.loops, out, request.coefficients + top, height, width, <double*>request.out + left)
        top += height
        if top % ROWS_IN_A_RUN < height:
            poll(me)
    kernel.close(&panel)
    return 0


cdef int mirror_bands(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    for band in range(first, stop):
        (<Kernel>request.kernel).loops.mirror(
            request.out, request.stride, band * MIRROR_BAND, min((band + 1) * MIRROR_BAND, request.n_rows)
        )
    return 0
