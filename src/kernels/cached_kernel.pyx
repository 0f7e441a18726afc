"""A kernel behind a row cache. Each request takes the cheaper route, and both give the same bits."""

from libc.string cimport memset

from ..runtime.buffer cimport ceil_div, reserve, round_up
from ..runtime.costs cimport cache_write_cost, callable_value_cost, gather_cost, memory_cost
from ..runtime.thread_pool cimport TILE_SUMS, ThreadPool, Worker, check_interrupt, parallel_for
from ..simd.loops cimport PADDING, ROWS_AT_ONCE, Panel, index
from .kernel cimport ROWS_IN_A_RUN, Kernel, KernelWrapper, Request, add_rows, checked_indices, clear_padding
from .row_cache cimport RowCache

import numpy as np


cdef enum:
    MOST_STRIPS = 96  # Each strip has a table with an entry for every row, so there must not be too many.


def pays_to_cache(Kernel kernel, double uses):
    """Return whether reading a value beats computing it, if each is used about so often."""
    cdef double size = kernel.loops.itemsize
    return (uses - 1) * kernel.value_cost >= cache_write_cost(size) + uses * memory_cost(size)


def with_cache(Kernel source, double budget):
    """Return the kernel with a cache of up to `budget` bytes, or as it is if so few would not hold a tile."""
    widest = round_up(ceil_div(source.n_columns, MOST_STRIPS), source.tile_columns)
    # Equal strips waste no memory on a last one that is mostly empty.
    width = round_up(ceil_div(source.n_columns, ceil_div(source.n_columns, widest)), source.loops.panel_width)
    cache = RowCache(source.n_rows, round_up(width, PADDING), source.loops.itemsize, budget)
    return CachedKernel(source, cache) if cache.capacity >= min(<Py_ssize_t>ROWS_AT_ONCE, source.n_rows) else source


cdef class CachedKernel(KernelWrapper):
    cdef readonly RowCache cache
    cdef const index[::1] every_column

    def __init__(self, Kernel source, RowCache cache):
        super().__init__(source)
        self.cache = cache
        self.every_column = np.arange(source.n_columns, dtype=np.int32)

    def preload(self, ThreadPool pool, rows):
        """Fill the cache with K[rows][:, rows], in tiles that are larger than its users would ask for."""
        cdef const index[::1] view = checked_indices(rows, self.n_rows, ascending=True)
        cdef Request request = Request(<void*>self, &view[0], NULL, len(view), &view[0], len(view), NULL, 0, 0, False)
        if len(view) <= self.cache.capacity:
            cost = self.apply_cost(len(view), self.cache.strip_width)
            with nogil:
                parallel_for(&pool.caller, read_strips, &request, self.cache.n_strips, cost)

    cdef int serve(self, Worker* worker, Request request) except -1 nogil:
        cdef double cost = cost_through_cache(self, &request)
        # A value that costs as much as a call is never computed twice if all of them fit.
        cdef bint keeps_all = self.cache.capacity == self.n_rows and self.value_cost >= callable_value_cost()
        if keeps_all or cost < self.apply_cost(request.n_rows, request.n_columns) / (1 + request.upper):
            return parallel_for(worker, read_strips, &request, self.cache.n_strips, cost / self.cache.n_strips)
        return Kernel.serve(self, worker, request)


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
    """Estimate the cost from a look at one strip, without its lock."""
    cdef Py_ssize_t width = kernel.cache.strip_width, span = 0, misses = 0, k = 0
    cdef Py_ssize_t strip = request.columns[request.n_columns // 2] // width
    while k < request.n_columns:
        span += width
        k = first_at_least(request, (request.columns[k] // width + 1) * width)
    for k in range(request.n_rows):
        misses += not kernel.cache.holds(strip, request.rows[k])
    cdef double reading = gather_cost(request.n_columns)
    if request.coefficients:
        reading = memory_cost(kernel.loops.itemsize * span)
    # With room for an eighth of the rows, the cache holds a typical set of support vectors. A new row is
    # then likely to be used again, so only half of its cost falls on this request.
    cdef double share = 0.5 if 8 * kernel.cache.capacity > kernel.n_rows else 1
    return share * kernel.value_cost * misses * span + reading * request.n_rows


cdef int read_strips(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    cdef const Request* request = <Request*>context
    cdef Py_ssize_t strip
    for strip in range(first, stop):
        read_strip(<CachedKernel>request.kernel, worker, request, strip)
    return 0


cdef int read_strip(CachedKernel kernel, Worker* worker, const Request* request, Py_ssize_t strip) except -1 nogil:
    cdef Py_ssize_t origin = strip * kernel.cache.strip_width
    cdef Py_ssize_t width = min(kernel.cache.strip_width, kernel.n_columns - origin)
    cdef Py_ssize_t first = first_at_least(request, origin), stop = first_at_least(request, origin + width)
    if first == stop:
        return 0
    cdef size_t size = kernel.cache.strip_width * sizeof(double)
    cdef double* sums = <double*>memset(reserve(&worker.scratch[<int>TILE_SUMS], size), 0, size)
    cdef void* rows[ROWS_IN_A_RUN]
    cdef Py_ssize_t top = 0, height, c, run = min(<Py_ssize_t>ROWS_IN_A_RUN, kernel.cache.capacity)
    if run > ROWS_AT_ONCE:  # The rows must be summed in the same groups as without a cache.
        run -= run % ROWS_AT_ONCE
    while top < request.n_rows:
        height = min(run, request.n_rows - top)
        kernel.cache.lock(strip)
        try:
            fetch(kernel, worker, strip, width, request.rows + top, height, rows)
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
    CachedKernel kernel, Worker* worker, Py_ssize_t strip, Py_ssize_t width, const index* rows, Py_ssize_t count,
    void** found,
) except -1 nogil:
    """Point `found` at the rows' values in this strip, computing those that are absent."""
    cdef const index* columns = &kernel.every_column[strip * kernel.cache.strip_width]
    cdef index missing[ROWS_IN_A_RUN]
    cdef void* out[ROWS_IN_A_RUN]
    cdef Py_ssize_t r, left = 0, n_missing = 0
    cdef Panel panel
    for r in range(count):  # All rows are looked up first, so that no claim evicts one of them.
        found[r] = kernel.cache.find(strip, rows[r])
    try:
        for r in range(count):
            if found[r] == NULL:
                found[r] = kernel.cache.find(strip, rows[r])  # A row may be listed twice.
            if found[r] == NULL:
                found[r] = out[n_missing] = kernel.cache.claim(strip, rows[r])
                missing[n_missing] = rows[r]
                n_missing += 1
        while n_missing and left < width:
            kernel.source.open(worker, columns + left, min(kernel.tile_columns, width - left), &panel)
            kernel.source.fill(missing, n_missing, &panel, out)
            kernel.source.close(&panel)
            left += kernel.tile_columns
            for r in range(n_missing):
                out[r] = <char*>out[r] + kernel.tile_columns * kernel.loops.itemsize
            check_interrupt(worker)
    finally:
        for r in range(n_missing if left < width else 0):  # After an error, no row may stay half filled.
            kernel.cache.discard(strip, missing[r])
    return 0
