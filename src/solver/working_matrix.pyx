from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from ..runtime.buffer cimport ceil_div, release, reserve, round_up
from ..runtime.costs cimport gather_cost, memory_cost
from ..runtime.thread_pool cimport TILE_VALUES, parallel_for
from ..simd.loops cimport PADDING
from .variables cimport has_twins


cdef enum:
    LISTS = 5  # A table has the rows, and so many lists of indices: `first`, the members and three for scratch.


cdef class WorkingMatrix:
    def __cinit__(self, MemoryBudget budget, bint keeps_values):
        self.budget, self.keeps_values = budget, keeps_values

    def __dealloc__(self):
        release(&self.values)
        release(&self.tables[0])
        release(&self.tables[1])

    cdef double largest_size(self, Kernel kernel) noexcept nogil:
        return sqrt(self.budget.largest / kernel.loops.itemsize) - 3 * PADDING

    cdef double load(
        self, Worker* worker, Kernel kernel, const Variables* x, Subset chosen, Py_ssize_t spare_bytes=0
    ) except -1 nogil:
        cdef Py_ssize_t k, old = 0, n_kept = 0, size = 0, length = round_up(chosen.count + 1, PADDING)
        cdef Py_ssize_t old_size = self.size if kernel.loops == self.loops and not spare_bytes else 0
        cdef const index* old_members = self.members
        cdef void** old_rows = self.rows
        cdef void** rows = <void**>reserve(&self.tables[1], length * (sizeof(void*) + LISTS * sizeof(index)))
        cdef index* first = <index*>(rows + length)
        cdef index* members = first + length
        cdef index* old_place = members + length
        for k in range(chosen.count):
            members[size], first[size] = x.row[chosen.members[k]], k
            size += k == 0 or members[size] != members[size - 1]
        first[size] = chosen.count
        for k in range(size):
            while old < old_size and old_members[old] < members[k]:
                old += 1
            old_place[k] = old if old < old_size and old_members[old] == members[k] else -1
            old += old_place[k] >= 0
            n_kept += old_place[k] >= 0
        self.tables[0], self.tables[1] = self.tables[1], self.tables[0]
        self.rows, self.first, self.members, self.size, self.loops = rows, first, members, size, kernel.loops
        if n_kept == size == old_size:
            memcpy(rows, old_rows, size * sizeof(void*))
            return 0

        cdef double moving = memory_cost(kernel.loops.itemsize)
        cdef double afresh = (kernel.value_cost + moving) * size * size / 2
        cdef double keeping = (kernel.value_cost * (size - n_kept) + (gather_cost(1) + moving) * n_kept) * size
        if self.keeps_values and kernel.is_symmetric and n_kept and keeping < afresh and size <= self.room:
            self.update(worker, kernel, old_rows, old_place)
            return keeping
        self.compute(worker, kernel, 0 if spare_bytes else x.count >> has_twins(x), spare_bytes)
        return afresh

    cdef int compute(self, Worker* worker, Kernel kernel, Py_ssize_t most_rows, Py_ssize_t spare_bytes) except -1 nogil:
        cdef Py_ssize_t k, size = self.size, itemsize = kernel.loops.itemsize
        self.room = max(size, min(most_rows, <Py_ssize_t>self.largest_size(kernel)) if self.keeps_values else 0)
        # The stride is an odd multiple of a cache line, so that rows share no cache sets.
        self.stride = round_up(self.room, 2 * PADDING) + PADDING
        cdef Py_ssize_t n_bytes = self.room * self.stride * itemsize + spare_bytes
        if n_bytes > <Py_ssize_t>self.values.size:  # Fresh pages are costly, so there is room to grow.
            self.budget.acquire(worker, &self.values, max(n_bytes, min(3 * n_bytes, self.budget.largest)))
        self.spare = <char*>self.values.data + n_bytes - spare_bytes
        for k in range(size):
            self.rows[k] = <char*>self.values.data + k * self.stride * itemsize
        return kernel.submatrix(worker, self.members, size, self.members, size, self.values.data, self.stride)

    cdef int update(self, Worker* worker, Kernel kernel, void** old_rows, const index* old_place) except -1 nogil:
        """Compute the new members' rows. Then rearrange each kept row, and fill its gaps from those."""
        cdef Py_ssize_t k, slot, n_kept = 0, n_new = 0, length = round_up(self.size, PADDING)
        cdef Py_ssize_t row_bytes = self.stride * self.loops.itemsize
        cdef index* source = <index*>old_place
        cdef index* kept = source + length  # The new members' places follow them.
        cdef index* is_taken = <index*>memset(kept + length, 0, length * sizeof(index))
        cdef char* values = <char*>self.values.data
        for k in range(self.size):
            if source[k] >= 0:
                kept[n_kept] = k
                n_kept += 1
                self.rows[k] = old_rows[source[k]]
                slot = (<char*>self.rows[k] - values) // row_bytes
                if slot < length:
                    is_taken[slot] = True
        cdef char* new_rows = values + n_kept * row_bytes
        cdef Py_ssize_t free = 0
        for k in range(n_kept):  # The new rows must be adjacent, so kept ones make way for them.
            if <char*>self.rows[kept[k]] >= new_rows:
                while is_taken[free]:
                    free += 1
                self.rows[kept[k]] = memcpy(values + free * row_bytes, self.rows[kept[k]], row_bytes)
                free += 1
        cdef index* new_members = is_taken
        cdef Rearranging job = Rearranging(self.loops, self.rows, source, 0, length, kept, n_kept, 0)
        for k in range(length):
            if k < self.size and source[k] < 0:
                kept[n_kept + n_new] = k
                new_members[n_new] = self.members[k]
                self.rows[k] = new_rows + n_new * row_bytes
                n_new += 1
            source[k] = max(source[k], 0) if k < self.size else 0
            job.old_size = max(job.old_size, source[k] + 1)
        job.n_new = n_new
        if n_new:
            kernel.submatrix(worker, new_members, n_new, self.members, self.size, new_rows, self.stride)
        return parallel_for(worker, rearrange_rows, &job, ceil_div(n_kept, PADDING), PADDING * gather_cost(length))

    cdef void give_back(self) noexcept nogil:
        self.budget.give_back(&self.values)
        self.size = 0


cdef struct Rearranging:
    const Loops* loops
    void** rows
    const index* source
    Py_ssize_t old_size, length
    const index* places  # The kept members' come first, and then the new ones'.
    Py_ssize_t n_kept, n_new


cdef int rearrange_rows(void* context, Worker* worker, Py_ssize_t first, Py_ssize_t stop) except -1 nogil:
    """A band of kept rows reads whole cache lines of the new ones."""
    cdef const Rearranging* job = <Rearranging*>context
    cdef Py_ssize_t band, k, top, bottom
    cdef size_t n_bytes = job.old_size * job.loops.itemsize
    cdef void* copy = reserve(&worker.scratch[<int>TILE_VALUES], n_bytes)
    for band in range(first, stop):
        top = band * PADDING
        bottom = min(top + PADDING, job.n_kept)
        for k in range(top, bottom):
            memcpy(copy, job.rows[job.places[k]], n_bytes)
            job.loops.gather(&copy, 1, job.source, 0, job.length, job.rows[job.places[k]], 0)
        job.loops.reflect(job.rows, job.places + top, bottom - top, job.places + job.n_kept, job.n_new)
    return 0
