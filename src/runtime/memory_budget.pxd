"""The memory that the matrices of concurrent solvers may have between them.

A solver sizes its matrices by `largest`, which does not depend on the threads, and waits until
that much is free. So the budget bounds the memory without changing any result.
"""

from .buffer cimport Buffer
from .thread_pool cimport Worker


cdef class MemoryBudget:
    cdef Py_ssize_t total, largest
    cdef Py_ssize_t available  # This is atomic.

    # Give `buffer` this size. A solver must hold no other buffer of the budget, so waiting cannot deadlock.
    cdef void* acquire(self, Worker* worker, Buffer* buffer, Py_ssize_t size) except NULL nogil
    cdef void give_back(self, Buffer* buffer) noexcept nogil
