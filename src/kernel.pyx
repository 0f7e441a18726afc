from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset

from .buffer cimport pieces, reserve, round_up
from .points cimport TILE_POINTERS, TILE_SUMS, TILE_VALUES
from .simd cimport ROWS_AT_ONCE
from .team cimport Team, parallel, poll

import numpy as np


cdef enum:
    PACKING_ROWS = 12  # opening a tile costs about as much as filling this many rows
    MOST_STRIPS = 96  # each has a table entry for every row
    CACHE_BATCH = 40 * ROWS_AT_ONCE  # rows fetched under one lock

cdef double READ_COST = 0.08  # per byte of a cached row
cdef double WRITE_COST = 0.3  # the first write to a page is dear
cdef double MIRROR_COST = 0.6  # per value copied across the diagonal of a block
cdef double GATHER_COST = 1  # per value picked out of a cached row


cdef struct Request:  # a call of `block`, or of `apply` if it has coefficients
    void* kernel
    const index* rows
    const double* coefficients
    Py_ssize_t n_rows
    const index* columns
    Py_ssize_t n_columns
    void* out
    Py_ssize_t stride, tile_width
    bint upper  # only the upper triangle is needed


cdef class Kernel:
    def keep_rows(self, double budget, double uses):
        """Cache rows in up to `budget` bytes, if that pays when each is used about so often."""
        if (uses - 1) * self.cost < (WRITE_COST + uses * READ_COST) * self.loops.itemsize:
            return
        width = round_up(1 + self.n_columns // MOST_STRIPS, self.tile_columns)
        cache = RowCache(self.n_rows, min(width, round_up(self.n_columns, PADDING)), self.loops.itemsize, budget)
        if cache.capacity >= min(<Py_ssize_t>ROWS_AT_ONCE, self.n_rows):
            self.cache, self.every_column = cache, np.arange(self.n_columns, dtype=np.int32)

    def preload(self, Team team, rows):
        """Fill the cache with K[rows][:, rows], in tiles that are larger than its users would ask for."""
        cdef const index[::1] view = checked(rows, self.n_rows, ascending=True)
        cdef Request request = Request(<void*>self, &view[0], NULL, len(view), &view[0], len(view), NULL, 0, 0, False)
        if self.cache is not None and len(view) <= self.cache.capacity:
            cost = self.apply_cost(len(view), self.cache.strip_width)
            with nogil:
                parallel(&team.leader, read_strips, &request, self.cache.n_strips, cost)

    def values(self, Team team, rows, columns):
        """The matrix K[rows][:, columns]."""
        cdef const index[::1] row_view = checked(np.array(rows), self.n_rows, ascending=False)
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
        serve(self, me, request)
        if symmetric:
            parallel(me, mirror_bands, &request, pieces(n_rows, PADDING), PADDING * n_rows * MIRROR_COST / 2)
        return 0

    cdef int apply(
        self, Member* me, const index* rows, const double* coefficients, Py_ssize_t n_rows,
        const index* columns, Py_ssize_t n_columns, double* sums
    ) except -1 nogil:
        memset(sums, 0, round_up(n_columns, PADDING) * sizeof(double))
        return serve(self, me, Request(<void*>self, rows, coefficients, n_rows, columns, n_columns, sums, 0, 0, False))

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


cdef void add_rows(
    const Loops* loops, void** rows, const double* coefficients, Py_ssize_t count, Py_ssize_t width, double* sums
) noexcept nogil:
    cdef Py_ssize_t piece, top
    for piece in range(pieces(count, ROWS_AT_ONCE)):
        top = piece * ROWS_AT_ONCE
        loops.accumulate(rows + top, NULL, coefficients + top, min(<Py_ssize_t>ROWS_AT_ONCE, count - top), width, sums)


cdef int serve(Kernel kernel, Member* me, Request request) except -1 nogil:
    if request.n_rows == 0 or request.n_columns == 0:
        return 0
    cdef double direct = kernel.cost * (request.n_rows + PACKING_ROWS) * request.n_columns, cached
    if request.upper:
        direct /= 2
    if kernel.cache is not None:
        cached = cost_through_cache(kernel, &request)
        if cached < direct:
            return parallel(me, read_strips, &request, kernel.cache.n_strips, cached / kernel.cache.n_strips)
    request.tile_width = tile_width(kernel, request.n_columns, (<Team>me.team).size)
    cdef Py_ssize_t tiles = pieces(request.n_columns, request.tile_width)
    return parallel(me, compute_tiles, &request, tiles, direct / tiles)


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
        if top % CACHE_BATCH == 0:
            poll(me)
    kernel.close(&panel)
    return 0


cdef Py_ssize_t first_at_least(const Request* request, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t low = 0, high = request.n_columns, middle
    while low < high:
        middle = (low + high) // 2
        if request.columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low


cdef double cost_through_cache(Kernel kernel, const Request* request) noexcept nogil:
    """An estimate, from an unlocked look at one strip. Either route gives the same bits."""
    cdef Py_ssize_t width = kernel.cache.strip_width, span = 0, misses = 0, k = 0
    cdef Py_ssize_t strip = request.columns[request.n_columns // 2] // width
    while k < request.n_columns:
        span += width
        k = first_at_least(request, (request.columns[k] // width + 1) * width)
    for k in range(request.n_rows):
        misses += not kernel.cache.holds(strip, request.rows[k])
    cdef double reading = READ_COST * kernel.loops.itemsize * span
    if not request.coefficients:
        reading = GATHER_COST * request.n_columns
    # A row that is likely to stay will be used again, so only half of its cost falls on this call.
    cdef double share = 0.5 if 8 * kernel.cache.capacity > kernel.n_rows else 1
    return share * kernel.cost * misses * span + reading * request.n_rows


cdef int read_strips(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    cdef Py_ssize_t strip
    for strip in range(first, stop):
        read_strip(<Kernel>request.kernel, me, request, strip)
    return 0


cdef int read_strip(Kernel kernel, Member* me, const Request* request, Py_ssize_t strip) except -1 nogil:
    cdef Py_ssize_t origin = strip * kernel.cache.strip_width
    cdef Py_ssize_t width = min(kernel.cache.strip_width, kernel.n_columns - origin)
    cdef Py_ssize_t first = first_at_least(request, origin), stop = first_at_least(request, origin + width)
    if first == stop:
        return 0
    cdef double* sums = <double*>reserve(&me.scratch[<int>TILE_SUMS], kernel.cache.strip_width * sizeof(double))
    cdef void* rows[CACHE_BATCH]
    cdef Py_ssize_t top = 0, height, c, batch = min(<Py_ssize_t>CACHE_BATCH, kernel.cache.capacity)
    if batch > ROWS_AT_ONCE:
        batch -= batch % ROWS_AT_ONCE
    memset(sums, 0, kernel.cache.strip_width * sizeof(double))
    while top < request.n_rows:
        height = min(batch, request.n_rows - top)
        kernel.cache.lock(strip)
        try:
            fetch(kernel, me, strip, width, request.rows + top, height, rows)
            if request.coefficients:
                add_rows(kernel.loops, rows, request.coefficients + top, height, width, sums)
            elif request.out and kernel.loops.itemsize == sizeof(uint32_t):
                gather(request, <uint32_t**>rows, top, height, origin, first, stop)
            elif request.out:
                gather(request, <uint64_t**>rows, top, height, origin, first, stop)
        finally:
            kernel.cache.unlock(strip)
        top += height
    if request.coefficients:
        for c in range(first, stop):
            (<double*>request.out)[c] = sums[request.columns[c] - origin]
    return 0


cdef int fetch(
    Kernel kernel, Member* me, Py_ssize_t strip, Py_ssize_t width, const index* rows, Py_ssize_t count, void** found
) except -1 nogil:
    """Point `found` at the rows' values in this strip, computing those that are absent."""
    cdef const index* columns = &kernel.every_column[strip * kernel.cache.strip_width]
    cdef index missing[CACHE_BATCH]
    cdef void* out[CACHE_BATCH]
    cdef Py_ssize_t r, left = 0, n_missing = 0
    cdef Panel panel
    for r in range(count):  # first, so that no claim evicts a row of this batch
        found[r] = kernel.cache.find(strip, rows[r])
    for r in range(count):
        if found[r] == NULL:
            found[r] = kernel.cache.find(strip, rows[r])  # a row may be listed twice
        if found[r] == NULL:
            found[r] = kernel.cache.claim(strip, rows[r])
            missing[n_missing], out[n_missing] = rows[r], found[r]
            n_missing += 1
    while n_missing and left < width:
        kernel.open(me, columns + left, min(kernel.tile_columns, width - left), &panel)
        kernel.fill(missing, n_missing, &panel, out)
        kernel.close(&panel)
        left += kernel.tile_columns
        for r in range(n_missing):
            out[r] = <char*>out[r] + kernel.tile_columns * kernel.loops.itemsize
        poll(me)
    return 0


ctypedef fused word:
    uint32_t
    uint64_t


cdef void gather(
    const Request* request, word** rows, Py_ssize_t top, Py_ssize_t height,
    Py_ssize_t origin, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t r, c
    cdef word* out
    for r in range(height):
        out = <word*>request.out + (top + r) * request.stride
        for c in range(first, stop):
            out[c] = rows[r][request.columns[c] - origin]
        if stop == request.n_columns:
            for c in range(stop, round_up(stop, PADDING)):
                out[c] = 0


cdef int mirror_bands(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    for band in range(first, stop):
        if (<Kernel>request.kernel).loops.itemsize == sizeof(uint32_t):
            mirror(<uint32_t*>request.out, request.stride, band * PADDING, request.n_rows)
        else:
            mirror(<uint64_t*>request.out, request.stride, band * PADDING, request.n_rows)
    return 0


cdef void mirror(word* matrix, Py_ssize_t stride, Py_ssize_t top, Py_ssize_t size) noexcept nogil:
    """Fill a band of rows below the diagonal from the columns above it."""
    cdef Py_ssize_t r, c, bottom = min(top + PADDING, size)
    for c in range(bottom):
        for r in range(max(top, c + 1), bottom):
            matrix[r * stride + c] = matrix[c * stride + r]
