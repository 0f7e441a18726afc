from libc.math cimport sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy

from ..runtime.buffer cimport release, reserve, round_up
from ..runtime.costs cimport gather_cost, memory_cost
from ..runtime.thread_pool cimport check_interrupt
from ..simd.loops cimport PADDING, SMO_WORK_ROWS, WorkingSet
from .variables cimport lower, multiplier, update_state, upper


cdef class Subproblem:
    def __cinit__(self, MemoryBudget budget):
        self.budget = budget

    def __dealloc__(self):
        release(&self.matrix_memory)
        release(&self.rows)
        release(&self.arrays)

    cdef double largest_size(self, Kernel kernel) noexcept nogil:
        return sqrt(self.budget.largest / kernel.loops.itemsize) - 2 * PADDING

    cdef double load(self, Worker* worker, Kernel kernel, const Variables* x, Subset chosen) except -1 nogil:
        cdef Py_ssize_t k, size = chosen.count, n_distinct = 0
        cdef bint is_loaded = size == self.size and kernel.loops == self.loops
        cdef index* rows = <index*>reserve(&self.rows, (3 * size + PADDING) * sizeof(index))
        for k in range(size):
            is_loaded = is_loaded and rows[k] == x.row[chosen.members[k]]
            rows[k] = x.row[chosen.members[k]]
            n_distinct += k == 0 or rows[k] != rows[k - 1]
        if is_loaded:
            return 0

        # The stride is an odd multiple of a cache line, so that rows share no cache sets.
        cdef Py_ssize_t stride = round_up(size, 2 * PADDING) + PADDING
        cdef Py_ssize_t n_bytes = size * stride * kernel.loops.itemsize
        if n_bytes > <Py_ssize_t>self.matrix_memory.size:  # Fresh pages are costly, so there is room to grow.
            self.budget.acquire(worker, &self.matrix_memory, max(n_bytes, min(3 * n_bytes, self.budget.largest)))
        self.matrix = Matrix(self.matrix_memory.data, stride)
        self.size = size
        self.loops = kernel.loops
        if kernel.value_cost * (size * size - n_distinct * n_distinct) / 2 > gather_cost(size * size) / 4:
            self.load_distinct(worker, kernel, rows)
        else:
            kernel.submatrix(worker, rows, size, rows, size, self.matrix.values, stride)
        return (kernel.value_cost + memory_cost(kernel.loops.itemsize)) * size * size / 2

    cdef int load_distinct(self, Worker* worker, Kernel kernel, index* rows) except -1 nogil:
        """Where variables share rows, compute each value once, and then spread the matrix out in place."""
        cdef index* distinct = rows + self.size
        cdef index* place = distinct + self.size
        cdef Py_ssize_t k, count = 0, row_bytes = self.matrix.stride * self.loops.itemsize
        cdef void* source = reserve(&self.arrays, row_bytes)
        for k in range(self.size):
            count += k == 0 or rows[k] != rows[k - 1]
            distinct[count - 1] = rows[k]
            place[k] = count - 1
        for k in range(self.size, round_up(self.size, PADDING)):  # The padding must be finite.
            place[k] = 0
        kernel.submatrix(worker, distinct, count, distinct, count, self.matrix.values, self.matrix.stride)
        cdef char* matrix = <char*>self.matrix.values
        for k in range(self.size - 1, -1, -1):
            check_interrupt(worker)
            memcpy(source, matrix + place[k] * row_bytes, round_up(count, PADDING) * self.loops.itemsize)
            self.loops.gather(&source, 1, place, 0, round_up(self.size, PADDING), matrix + k * row_bytes, 0)
        return 0

    cdef void release_matrix(self) noexcept nogil:
        self.budget.give_back(&self.matrix_memory)
        self.size = 0

    cdef int64_t solve(
        self, Variables* x, Subset chosen, const Extremes* extremes, double relaxation, double goal, int64_t limit
    ) except -1 nogil:
        cdef Py_ssize_t k, size = self.size, stride = self.matrix.stride
        cdef double* residual = <double*>reserve(&self.arrays, (6 + SMO_WORK_ROWS) * stride * sizeof(double))
        cdef double* low = residual + stride
        cdef double* high = low + stride
        cdef double* beta = high + stride
        self.before = beta + stride
        cdef uint8_t* group = <uint8_t*>(self.before + stride)
        cdef double* work = self.before + 2 * stride

        cdef double middle[2]  # Only differences of residuals matter, and float32 holds them best around zero.
        cdef index v
        for k in range(x.n_groups):
            middle[k] = multiplier(extremes, k)
        for k in range(size):
            v = chosen.members[k]
            group[k] = x.group[v]
            low[k] = lower(x, v)
            high[k] = upper(x, v)
            beta[k] = self.before[k] = x.beta[v]
            residual[k] = x.residual[v] - middle[group[k]]

        cdef WorkingSet problem = WorkingSet(
            size, stride, x.n_groups, self.matrix.values, residual, low, high, group, beta, relaxation, work
        )
        cdef int64_t updates = self.loops.smo(&problem, goal, limit)
        for k in range(size):
            x.beta[chosen.members[k]] = beta[k]
            update_state(x, chosen.members[k])
        return updates
