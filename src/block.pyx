from libc.stdint cimport uint8_t
from posix.unistd cimport usleep

from .buffer cimport release, reserve, round_up
from .kernel cimport PADDING
from .platform cimport atomic_add
from .simd cimport BLOCK_WORK_ROWS, Block, index
from .team cimport poll
from .variables cimport multiplier, update_state

cdef int WAIT_MICROSECONDS = 200


cdef class Allowance:
    def __cinit__(self, double size):
        self.left = self.whole = <Py_ssize_t>min(size, 1e15)


cdef class BlockSolver:
    def __cinit__(self, Allowance allowance):
        self.allowance = allowance

    def __dealloc__(self):
        release(&self.matrix)
        release(&self.arrays)

    cdef int make_room(self, Member* me, Py_ssize_t size) except -1 nogil:
        """Wait for a matrix of this size. Waiting with empty hands cannot deadlock, and changes no result."""
        size = max(size, min(2 * size, self.allowance.whole // 16))  # room to grow: fresh pages are dear
        self.give_back()
        while atomic_add(&self.allowance.left, -size) < min(size, self.allowance.whole):
            atomic_add(&self.allowance.left, size)
            poll(me)
            usleep(WAIT_MICROSECONDS)
        reserve(&self.matrix, size)
        return 0

    cdef void give_back(self) noexcept nogil:
        atomic_add(&self.allowance.left, self.matrix.size)
        release(&self.matrix)

    cdef int64_t solve(
        self, Member* me, Kernel kernel, Variables* x, Subset chosen, const Survey* found, double goal, int64_t limit
    ) except -1 nogil:
        cdef Py_ssize_t k, size = chosen.count
        cdef Py_ssize_t stride = round_up(size, 2 * PADDING) + PADDING  # odd, so that rows share no cache sets
        cdef size_t bytes = size * stride * kernel.loops.itemsize
        if bytes > self.matrix.size:
            self.make_room(me, bytes)
        cdef double* arrays = <double*>reserve(&self.arrays, (7 + BLOCK_WORK_ROWS) * stride * sizeof(double))
        cdef double* gradient = arrays
        cdef double* low = arrays + stride
        cdef double* high = arrays + 2 * stride
        cdef double* beta = arrays + 3 * stride
        cdef uint8_t* group = <uint8_t*>(arrays + 4 * stride)
        cdef index* rows = <index*>(arrays + 5 * stride)
        self.stride, self.before = stride, arrays + 6 * stride

        cdef double middle[2]  # only differences matter, and around zero float32 holds them best
        cdef index v
        for k in range(x.n_groups):
            middle[k] = multiplier(found, k)
        for k in range(size):
            v = chosen.members[k]
            rows[k], group[k], low[k], high[k] = x.row[v], x.group[v], x.low[v], x.high[v]
            beta[k] = self.before[k] = x.beta[v]
            gradient[k] = x.gradient[v] - middle[group[k]]
        kernel.block(me, rows, size, rows, size, self.matrix.data, stride)

        cdef Block block = Block(
            size, stride, x.n_groups, self.matrix.data, gradient, low, high, group, beta, arrays + 7 * stride
        )
        cdef int64_t updates = kernel.loops.smo(&block, goal, limit)
        for k in range(size):
            x.beta[chosen.members[k]] = beta[k]
            update_state(x, chosen.members[k])
        return updates
