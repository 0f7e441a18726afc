from .buffer cimport release, reserve
from .platform cimport atomic_add, sleep_seconds
from .thread_pool cimport check_interrupt

# No matrix is larger than this many bytes, so that a generous cache_size is a ceiling and not a request.
cdef double LARGEST_MATRIX = 2e9


cdef class MemoryBudget:
    def __cinit__(self, double size, Py_ssize_t n_problems):
        self.total = self.available = <Py_ssize_t>min(size, 1e15)
        self.largest = <Py_ssize_t>min(size / min(n_problems, 2), LARGEST_MATRIX)

    cdef void* acquire(self, Worker* worker, Buffer* buffer, Py_ssize_t size) except NULL nogil:
        self.give_back(buffer)
        while atomic_add(&self.available, -size) < min(size, self.total):
            atomic_add(&self.available, size)
            check_interrupt(worker)
            sleep_seconds(2e-4)
        return reserve(buffer, size)

    cdef void give_back(self, Buffer* buffer) noexcept nogil:
        atomic_add(&self.available, buffer.size)
        release(buffer)
