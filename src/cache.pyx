from cpython.pythread cimport (
    WAIT_LOCK,
    PyThread_acquire_lock,
    PyThread_allocate_lock,
    PyThread_free_lock,
    PyThread_release_lock,
)
from libc.stdlib cimport calloc, free

from .buffer cimport release, reserve


cdef class RowCache:
    def __cinit__(self, Py_ssize_t n_rows, Py_ssize_t strip_width, size_t itemsize, double budget):
        self.n_rows, self.strip_width, self.itemsize = n_rows, strip_width, itemsize
        self.n_strips = (n_rows + strip_width - 1) // strip_width
        cdef size_t tables = self.n_strips * (sizeof(Strip) + n_rows * sizeof(index) + sizeof(Slot))
        cdef size_t per_row = self.n_strips * (strip_width * itemsize + sizeof(Slot))
        self.capacity = <Py_ssize_t>min(max(budget - tables, 0) / per_row, n_rows)
        if self.capacity == 0:
            return
        self.nbytes = tables + self.capacity * per_row
        reserve(&self.values, self.capacity * self.n_strips * strip_width * itemsize)
        self.strips = <Strip*>calloc(self.n_strips, sizeof(Strip))
        if self.strips == NULL:
            raise MemoryError("Unable to allocate the kernel cache.")
        cdef Strip* strip
        for s in range(self.n_strips):
            strip = &self.strips[s]
            strip.lock = PyThread_allocate_lock()
            strip.slot_of = <index*>calloc(n_rows, sizeof(index))
            strip.slots = <Slot*>calloc(self.capacity + 1, sizeof(Slot))
            if not (strip.lock and strip.slot_of and strip.slots):
                raise MemoryError("Unable to allocate the kernel cache.")

    def __dealloc__(self):
        for s in range(self.n_strips if self.strips else 0):
            if self.strips[s].lock:
                PyThread_free_lock(self.strips[s].lock)
            free(self.strips[s].slot_of)
            free(self.strips[s].slots)
        free(self.strips)
        release(&self.values)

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

    cdef void disown(self, Py_ssize_t strip, index row) noexcept nogil:
        self.strips[strip].slot_of[row] = 0

    cdef void* find(self, Py_ssize_t strip, index row) noexcept nogil:
        cdef index slot = self.strips[strip].slot_of[row]
        if slot == 0:
            return NULL
        unlink(self.strips[strip].slots, slot)
        link_as_newest(self.strips[strip].slots, slot)
        return values_at(self, strip, slot)

    cdef void* claim(self, Py_ssize_t strip, index row) noexcept nogil:
        cdef Strip* own = &self.strips[strip]
        cdef index slot
        if own.used < self.capacity:
            own.used += 1
            slot = own.used
        else:
            slot = own.slots[0].newer
            if own.slot_of[own.slots[slot].row] == slot:  # unless it was disowned
                own.slot_of[own.slots[slot].row] = 0
            unlink(own.slots, slot)
        own.slot_of[row], own.slots[slot].row = slot, row
        link_as_newest(own.slots, slot)
        return values_at(self, strip, slot)


cdef inline void* values_at(RowCache cache, Py_ssize_t strip, index slot) noexcept nogil:
    """Slot-major, so that a half-empty cache has touched only half of its pages."""
    return <char*>cache.values.data + ((slot - 1) * cache.n_strips + strip) * cache.strip_width * cache.itemsize


cdef inline void unlink(Slot* slots, index slot) noexcept nogil:
    slots[slots[slot].older].newer = slots[slot].newer
    slots[slots[slot].newer].older = slots[slot].older


cdef inline void link_as_newest(Slot* slots, index slot) noexcept nogil:
    slots[slot].older, slots[slot].newer = slots[0].older, 0
    slots[slots[0].older].newer = slot
    slots[0].older = slot
