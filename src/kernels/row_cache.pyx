from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.stdlib cimport calloc, free

from ..runtime.buffer cimport ceil_div, release, reserve

cdef size_t SLAB_BYTES = 32 << 20  # A slab spans many huge pages, so that few of its pages are small ones.


cdef class RowCache:
    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t strip_width, size_t itemsize, double budget):
        self.n_rows = n_rows
        self.strip_width = strip_width
        self.itemsize = itemsize
        self.n_strips = ceil_div(n_rows, strip_width)
        cdef size_t tables = self.n_strips * (sizeof(Strip) + n_rows * sizeof(index) + sizeof(Slot))
        cdef size_t per_row = self.n_strips * (strip_width * itemsize + sizeof(Slot))
        self.capacity = <Py_ssize_t>min(max(budget - tables, 0) / per_row, n_rows)
        if self.capacity == 0:
            return
        self.nbytes = tables + self.capacity * per_row
        self.slab_slots = 1 + SLAB_BYTES // per_row
        self.slab_lock = allocated(PyThread_allocate_lock())
        self.slabs = <Buffer*>allocated(calloc(ceil_div(self.capacity, self.slab_slots), sizeof(Buffer)))
        self.strips = <Strip*>allocated(calloc(self.n_strips, sizeof(Strip)))
        for s in range(self.n_strips):
            self.strips[s].lock = allocated(PyThread_allocate_lock())
            self.strips[s].slot_of = <index*>allocated(calloc(n_rows, sizeof(index)))
            self.strips[s].slots = <Slot*>allocated(calloc(self.capacity + 1, sizeof(Slot)))

    def __dealloc__(self):
        for s in range(self.n_strips if self.strips else 0):
            if self.strips[s].lock:
                PyThread_free_lock(self.strips[s].lock)
            free(self.strips[s].slot_of)
            free(self.strips[s].slots)
        for s in range(ceil_div(self.capacity, self.slab_slots) if self.slabs else 0):
            release(&self.slabs[s])
        if self.slab_lock:
            PyThread_free_lock(self.slab_lock)
        free(self.strips)
        free(self.slabs)

    def use(self, Py_ssize_t strip, index row):
        """Find the row or else claim a place for it, as a kernel does. Return whether it was there."""
        if not (self.capacity and 0 <= strip < self.n_strips and 0 <= row < self.n_rows):
            raise IndexError("The cache has no such place.")
        if self.find(strip, row):
            return True
        self.claim(strip, row)
        return False

    cdef void lock(self, Py_ssize_t strip) noexcept nogil:
        PyThread_acquire_lock(self.strips[strip].lock, WAIT_LOCK)

    cdef void unlock(self, Py_ssize_t strip) noexcept nogil:
        PyThread_release_lock(self.strips[strip].lock)

    cdef bint holds(self, Py_ssize_t strip, index row) noexcept nogil:
        return self.strips[strip].slot_of[row] != 0

    cdef void discard(self, Py_ssize_t strip, index row) noexcept nogil:
        self.strips[strip].slot_of[row] = 0

    cdef void* find(self, Py_ssize_t strip, index row) noexcept nogil:
        cdef index slot = self.strips[strip].slot_of[row]
        if slot == 0:
            return NULL
        unlink(self.strips[strip].slots, slot)
        link_as_newest(self.strips[strip].slots, slot)
        return values_at(self, strip, slot)

    cdef void* claim(self, Py_ssize_t strip, index row) except NULL nogil:
        cdef Strip* own = &self.strips[strip]
        cdef index slot
        if own.used < self.capacity:
            if own.used % self.slab_slots == 0:
                allocate_slab(self, own.used)
            own.used += 1
            slot = own.used
        else:
            slot = own.slots[0].newer
            if own.slot_of[own.slots[slot].row] == slot:  # A row that was discarded may have another slot by now.
                own.slot_of[own.slots[slot].row] = 0
            unlink(own.slots, slot)
        own.slot_of[row] = slot
        own.slots[slot].row = row
        link_as_newest(own.slots, slot)
        return values_at(self, strip, slot)


cdef void* allocated(void* memory) except NULL:
    if memory == NULL:
        raise MemoryError("Unable to allocate the kernel cache.")
    return memory


cdef int allocate_slab(RowCache cache, Py_ssize_t earlier_slots) except -1 nogil:
    """The first strip to need a slab allocates it for all."""
    cdef Py_ssize_t n_slots = min(<Py_ssize_t>cache.slab_slots, cache.capacity - earlier_slots)
    cdef size_t size = n_slots * cache.n_strips * cache.strip_width * cache.itemsize
    PyThread_acquire_lock(cache.slab_lock, WAIT_LOCK)
    try:
        reserve(&cache.slabs[earlier_slots // cache.slab_slots], size)
    finally:
        PyThread_release_lock(cache.slab_lock)
    return 0


cdef inline void* values_at(RowCache cache, Py_ssize_t strip, index slot) noexcept nogil:
    """The strips of one slot lie together, so a half-empty slab has touched only half of its pages."""
    cdef char* slab = <char*>cache.slabs[(slot - 1) // cache.slab_slots].data
    return slab + ((slot - 1) % cache.slab_slots * cache.n_strips + strip) * cache.strip_width * cache.itemsize


cdef inline void unlink(Slot* slots, index slot) noexcept nogil:
    slots[slots[slot].older].newer = slots[slot].newer
    slots[slots[slot].newer].older = slots[slot].older


cdef inline void link_as_newest(Slot* slots, index slot) noexcept nogil:
    slots[slot].older = slots[0].older
    slots[slot].newer = 0
    slots[slots[0].older].newer = slot
    slots[0].older = slot
