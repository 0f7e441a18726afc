"""The kernel matrix of a working set. Where values are costly, it keeps those that the next set shares."""

cimport cython

from ..kernels.kernel cimport Kernel
from ..runtime.buffer cimport Buffer
from ..runtime.memory_budget cimport MemoryBudget
from ..runtime.thread_pool cimport Worker
from ..simd.loops cimport Loops, index
from .variables cimport Subset, Variables


@cython.final
cdef class WorkingMatrix:
    cdef MemoryBudget budget
    cdef bint keeps_values
    cdef Buffer values
    cdef Buffer tables[2]
    cdef const Loops* loops  # These are for the matrix's precision.
    cdef Py_ssize_t size, stride
    cdef Py_ssize_t room  # It can grow to this size with the same stride.
    cdef void** rows  # They fill the first `size` strides of `values`, in any order.
    cdef index* members  # Each row and column stands for this row of the kernel.
    cdef index* first  # The chosen variables first[k]:first[k + 1] stand on member k.
    cdef char* spare  # The memory that was asked for beside the matrix starts here.

    cdef inline double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return (<float*>self.rows[i])[j] if self.loops.itemsize == sizeof(float) else (<double*>self.rows[i])[j]

    # Return the most rows on which a working set may stand.
    cdef double largest_size(self, Kernel kernel) noexcept nogil

    # Become the matrix of these variables, and return the cost.
    cdef double load(
        self, Worker* worker, Kernel kernel, const Variables* x, Subset chosen, Py_ssize_t spare_bytes=*
    ) except -1 nogil
    cdef int compute(self, Worker* worker, Kernel kernel, Py_ssize_t most_rows, Py_ssize_t spare_bytes) except -1 nogil
    cdef int update(self, Worker* worker, Kernel kernel, void** old_rows, const index* old_place) except -1 nogil
    cdef void give_back(self) noexcept nogil
