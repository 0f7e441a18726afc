"""A kernel behind a row cache. Each request takes the cheaper route, and both give the same bits."""

from libc.string cimport memset

from .buffer cimport reserve, round_up
from .cache cimport RowCache
from .kernel cimport ROWS_IN_A_RUN, Kernel, Request, add_rows, checked, clear_padding
from .simd cimport PADDING, ROWS_AT_ONCE, Panel, index
from .team cimport TILE_SUMS, Member, Team, parallel, poll

import numpy as np


cdef enum:
    MOST_STRIPS = 96  # each has a table entry for every row

cdef double READ_COST = 0.08  # per byte of a cached row
cdef double WRITE_COST = 0.3  # the first write to a page is dear
cdef double GATHER_COST = 1  # per value picked out of a cached row
cdef double LASTING_SHARE = 1 / 8.0  # of all rows; a cache with room for these holds a typical set of support vectors


def pays_to_cache(Kernel kernel, double uses):
    """Whether reading a row beats computing it, if each is used about so often."""
    return (uses - 1) * kernel.cost >= (WRITE_COST + uses * READ_COST) * kernel.loops.itemsize


def with_cache(Kernel source, double budget):
    """The kernel with a cache of up to `budget` bytes, or as it is if so few would not hold a tile."""
    width = round_up(1 + source.n_columns // MOST_STRIPS, source.tile_columns)
    cache = RowCache(source.n_rows, min(width, round_up(source.n_columns, PADDING)), source.loops.itemsize, budget)
    return CachedKernel(source, cache) if cache.capacity >= min(<Py_ssize_t>ROWS_AT_ONCE, source.n_rows) else source


cdef class CachedKernel(Kernel):
    cdef Kernel source
    cdef readonly RowCache cache
    cdef const index[::1] every_column

    def __init__(self, Kernel source, RowCache cache):
        self.source, self.cache, self.every_column = source, cache, np.arange(source.n_columns, dtype=np.int32)
        self.loops, self.cost, self.magnitude = source.loops, source.cost, source.magnitude
        self.n_rows, self.n_columns = source.n_rows, source.n_columns
        self.tile_rows, self.tile_columns = source.tile_rows, source.tile_columns

    def preload(self, Team team, rows):
        """Fill the cache with K[rows][:, rows], in tiles that are larger than its users would ask for."""
        cdef const index[::1] view = checked(rows, self.n_rows, ascending=True)
        cdef Request request = Request(<void*>self, &view[0], NULL, len(view), &view[0], len(view), NULL, 0, 0, False)
        if len(view) <= self.cache.capacity:
            cost = self.apply_cost(len(view), self.cache.strip_width)
            with nogil:
                parallel(&team.leader, read_strips, &request, self.cache.n_strips, cost)

    cdef int open(self, Member* me, const index* columns, Py_ssize_t count, Panel* panel) except -1 nogil:
        return self.source.open(me, columns, count, panel)

    cdef int fill(self, const index* rows, Py_ssize_t count, const Panel* panel, void** out) except -1 nogil:
        return self.source.fill(rows, count, panel, out)

    cdef void close(self, Panel* panel) noexcept nogil:
        self.source.close(panel)

    cdef int serve(self, Member* me, Request request) except -1 nogil:
        cdef double cost = cost_through_cache(self, &request)
        if cost < self.apply_cost(request.n_rows, request.n_columns) / (1 + request.upper):
            return parallel(me, read_strips, &request, self.cache.n_strips, cost / self.cache.n_strips)
        return Kernel.serve(self, me, request)


cdef Py_ssize_t first_at_least(const Request* request, Py_ssize_t column) noexcept nogil:
    cdef Py_ssize_t low = 0, high = request.n_columns, middle
    while low < high:
        middle = (low + high) // 2
        if request.columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low


cdef double cost_through_cache(CachedKernel kernel, const Request* request) noexcept nogil:
    """An estimate, from an unlocked look at one strip."""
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
    cdef double share = 0.5 if kernel.cache.capacity > LASTING_SHARE * kernel.n_rows else 1
    return share * kernel.cost * misses * span + reading * request.n_rows


cdef int read_strips(void* context, Member* me, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    cdef Py_ssize_t strip
    for strip in range(first, stop):
        read_strip(<CachedKernel>request.kernel, me, request, strip)
    return 0


cdef int read_strip(CachedKernel kernel, Member* me, const Request* request, Py_ssize_t strip) except -1 nogil:
    cdef Py_ssize_t origin = strip * kernel.cache.strip_width
    cdef Py_ssize_t width = min(kernel.cache.strip_width, kernel.n_columns - origin)
    cdef Py_ssize_t first = first_at_least(request, origin), stop = first_at_least(request, origin + width)
    if first == stop:
        return 0
    cdef double* sums = <double*>reserve(&me.scratch[<int>TILE_SUMS], kernel.cache.strip_width * sizeof(double))
    cdef void* rows[ROWS_IN_A_RUN]
    cdef Py_ssize_t top = 0, height, c, batch = min(<Py_ssize_t>ROWS_IN_A_RUN, kernel.cache.capacity)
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
            elif request.out:
                kernel.loops.gather(
                    rows, height, request.columns + first, origin, stop - first,
                    <char*>request.out + (top * request.stride + first) * kernel.loops.itemsize, request.stride,
                )
        finally:
            kernel.cache.unlock(strip)
        top += height
    if request.coefficients:
        for c in range(first, stop):
            (<double*>request.out)[c] = sums[request.columns[c] - origin]
    elif request.out and stop == request.n_columns:
        for r in range(request.n_rows):
            clear_padding(kernel, <char*>request.out + r * request.stride * kernel.loops.itemsize, stop)
    return 0


cdef int fetch(
    CachedKernel kernel, Member* me, Py_ssize_t strip, Py_ssize_t width, const index* rows, Py_ssize_t count,
    void** found,
) except -1 nogil:
    """Point `found` at the rows' values in this strip, computing those that are absent."""
    cdef const index* columns = &kernel.every_column[strip * kernel.cache.strip_width]
    cdef index missing[ROWS_IN_A_RUN]
    cdef void* out[ROWS_IN_A_RUN]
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
    try:
        while n_missing and left < width:
            kernel.source.open(me, columns + left, min(kernel.tile_columns, width - left), &panel)
            kernel.source.fill(missing, n_missing, &panel, out)
            kernel.source.close(&panel)
            left += kernel.tile_columns
            for r in range(n_missing):
                out[r] = <char*>out[r] + kernel.tile_columns * kernel.loops.itemsize
            poll(me)
    finally:
        for r in range(n_missing if left < width else 0):  # after an error, no row may stay half filled
            kernel.cache.disown(strip, missing[r])
    return 0
