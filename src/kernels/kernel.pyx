from libc.string cimport memset

from ..runtime.buffer cimport ceil_div, reserve, round_up
from ..runtime.costs cimport memory_cost
from ..runtime.thread_pool cimport TILE_POINTERS, TILE_VALUES, ThreadPool, check_interrupt, parallel_for
from ..simd.loops cimport PADDING, Matrix

import numpy as np


cdef enum:
    MIRROR_BAND = 2 * PADDING  # A band of so many rows reads whole cache lines of the columns above it.


cdef class Kernel:
    def values(self, ThreadPool pool, rows, columns):
        """Return the matrix K[rows][:, columns]."""
        rows = np.array(rows)  # A copy is not taken for the same list as the columns.
        cdef const index[::1] row_view = checked_indices(rows, self.n_rows, ascending=False)
        cdef const index[::1] column_view = checked_indices(columns, self.n_columns, ascending=True)
        cdef Py_ssize_t stride = round_up(len(columns), PADDING)
        out = np.empty((len(rows), stride), f"f{self.loops.itemsize}")
        cdef unsigned char[::1] out_bytes = out.reshape(-1).view(np.uint8)
        if out.size:
            with nogil:
                self.submatrix(
                    &pool.caller, &row_view[0], len(row_view), &column_view[0], len(column_view), &out_bytes[0], stride
                )
        return out[:, :len(columns)]

    def times(self, ThreadPool pool, rows, const double[::1] coefficients, columns):
        """Return the vector coefficients @ K[rows][:, columns]."""
        cdef const index[::1] row_view = checked_indices(rows, self.n_rows, ascending=False)
        cdef const index[::1] column_view = checked_indices(columns, self.n_columns, ascending=True)
        if len(coefficients) != len(row_view):
            raise ValueError("There must be one coefficient for each row.")
        out = np.zeros(round_up(len(columns), PADDING))
        cdef double[::1] sums = out
        if len(rows) and len(columns):
            with nogil:
                self.apply(
                    &pool.caller, &row_view[0], &coefficients[0], len(row_view),
                    &column_view[0], len(column_view), &sums[0],
                )
        return out[:len(columns)]

    cdef int open(self, Worker* worker, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        panel.members = columns
        panel.count = count
        return 0

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        raise NotImplementedError

    cdef void close(self, Panel* panel) noexcept nogil:
        pass

    cdef int submatrix(
        self, Worker* worker, const index* rows, Py_ssize_t n_rows, const index* columns, Py_ssize_t n_columns,
        void* out, Py_ssize_t stride
    ) except -1 nogil:
        cdef double copy_cost = memory_cost(self.loops.itemsize) / 2  # The other triangle is still in the cache.
        cdef bint upper = self.is_symmetric and rows == columns and n_rows == n_columns and self.value_cost > copy_cost
        cdef Request request = Request(<void*>self, rows, NULL, n_rows, columns, n_columns, out, stride, 0, upper)
        self.serve(worker, request)
        if upper:
            n_bands = ceil_div(n_rows, MIRROR_BAND)
            parallel_for(worker, mirror_bands, &request, n_bands, MIRROR_BAND * n_rows * copy_cost)
        return 0

    cdef int apply(
        self, Worker* worker, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil:
        memset(sums, 0, round_up(n_columns, PADDING) * sizeof(double))
        cdef Request request = Request(<void*>self, rows, coefficients, n_rows, columns, n_columns, sums, 0, 0, False)
        return self.serve(worker, request)

    cdef double apply_cost(self, Py_ssize_t n_rows, Py_ssize_t n_columns) noexcept nogil:
        """Opening a tile costs about as much as filling half of it."""
        return self.value_cost * (n_rows + ROWS_AT_ONCE // 2) * n_columns

    cdef int serve(self, Worker* worker, Request request) except -1 nogil:
        request.tile_width = tile_width(self, request.n_columns, (<ThreadPool>worker.pool).size)
        cdef Py_ssize_t n_tiles = ceil_div(request.n_columns, request.tile_width)
        cdef double cost = self.apply_cost(request.n_rows, request.n_columns) / (1 + request.upper)
        return parallel_for(worker, compute_tiles, &request, n_tiles, cost / n_tiles)

    cdef RowMatrix features(self, const index* rows, Py_ssize_t count) noexcept nogil:
        return RowMatrix(self.loops, NULL, rows, count, 0)


cdef class KernelWrapper(Kernel):
    def __init__(self, Kernel source):
        self.source = source
        self.n_rows, self.n_columns = source.n_rows, source.n_columns
        self.tile_rows, self.tile_columns = source.tile_rows, source.tile_columns
        self.loops = source.loops
        self.value_cost = source.value_cost
        self.magnitude = source.magnitude
        self.is_symmetric = source.is_symmetric

    cdef int open(self, Worker* worker, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        return self.source.open(worker, columns, count, panel)

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        return self.source.fill(rows, count, panel, out)

    cdef void close(self, Panel* panel) noexcept nogil:
        self.source.close(panel)


cdef checked_indices(indices, Py_ssize_t size, bint ascending):
    cdef const index[::1] view = np.ascontiguousarray(indices, np.int32)
    cdef index least = 0
    for k in range(len(view)):
        if not least <= view[k] < size:
            raise ValueError("An index is out of order, or outside the kernel matrix.")
        least = view[k] * ascending
    return view


cdef void** scratch_tile(Worker* worker, Kernel kernel, Py_ssize_t count, Py_ssize_t width) except NULL nogil:
    cdef size_t row_size = round_up(width, PADDING) * kernel.loops.itemsize
    cdef char* values = <char*>reserve(&worker.scratch[<int>TILE_VALUES], count * row_size)
    cdef void** rows = <void**>reserve(&worker.scratch[<int>TILE_POINTERS], count * sizeof(void*))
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
    for piece in range(ceil_div(count, ROWS_AT_ONCE)):
        top = piece * ROWS_AT_ONCE
        loops.accumulate(rows + top, NULL, coefficients + top, min(<Py_ssize_t>ROWS_AT_ONCE, count - top), width, sums)


cdef Py_ssize_t tile_width(Kernel kernel, Py_ssize_t n_columns, Py_ssize_t n_workers) noexcept nogil:
    """Make wide tiles narrower, by whole panels, until the workers have equal shares."""
    cdef Py_ssize_t n_tiles = round_up(ceil_div(n_columns, kernel.tile_columns), n_workers)
    return min(kernel.tile_columns, round_up(ceil_div(n_columns, n_tiles), kernel.loops.panel_width))


cdef int compute_tiles(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    cdef Py_ssize_t tile, left, width = request.tile_width
    for tile in range(first, stop):
        left = (ceil_div(request.n_columns, width) - 1 - tile) * width  # The tallest tiles of a triangle come first.
        compute_tile(<Kernel>request.kernel, worker, request, left, min(width, request.n_columns - left))
    return 0


cdef int compute_tile(
    Kernel kernel, Worker* worker, const Request* request, Py_ssize_t left, Py_ssize_t width
) except -1 nogil:
    cdef void** out = scratch_tile(worker, kernel, min(kernel.tile_rows, request.n_rows), width)
    cdef Py_ssize_t bottom = left + width if request.upper else request.n_rows
    cdef Py_ssize_t top = 0, height, r
    cdef Panel panel
    kernel.open(worker, request.columns + left, width, &panel)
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
            check_interrupt(worker)
    kernel.close(&panel)
    return 0


cdef int mirror_bands(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    for band in range(first, stop):
        (<Kernel>request.kernel).loops.mirror(
            Matrix(request.out, request.stride), band * MIRROR_BAND, min((band + 1) * MIRROR_BAND, request.n_rows)
        )
    return 0
