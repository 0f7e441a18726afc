from libc.math cimport sqrt
from libc.stdint cimport uint8_t
from libc.string cimport memcpy
from posix.unistd cimport usleep

from .buffer cimport release, reserve, round_up
from .platform cimport atomic_add
from .simd cimport BLOCK_WORK_ROWS, PADDING, Block, index
from .team cimport poll
from .variables cimport multiplier, update_state

cdef Py_ssize_t GROWTH = 4  # a matrix reserves this many times its size, if that is spare
cdef Py_ssize_t JITTER = 8  # or else one part in so many more, since blocks vary a little
cdef Py_ssize_t SPARE_SHARES = 16  # so many solvers can have room to grow, and none of them waits
cdef int WAIT_MICROSECONDS = 200
cdef double SPREAD_COST = 0.6  # per value of the matrix, against that of its upper half


cdef class Allowance:
    def __cinit__(self, double size, Py_ssize_t n_problems):
        self.left = self.whole = <Py_ssize_t>min(size, 1e15)
        self.largest = self.whole // min(n_problems, 2)  # by the problems, since the threads must change nothing
        self.spare = self.whole if n_problems == 1 else self.whole // SPARE_SHARES


cdef class BlockSolver:
    def __cinit__(self, Allowance allowance):
        self.allowance = allowance

    def __dealloc__(self):
        release(&self.matrix)
        release(&self.rows)
        release(&self.arrays)

    cdef int make_room(self, Member* me, Py_ssize_t size) except -1 nogil:
        """Wait for a matrix of this size. Waiting with empty hands cannot deadlock, and changes no result."""
        size = max(size, min(GROWTH * size, self.allowance.spare), min(size + size // JITTER, self.allowance.largest))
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
        self.forget()

    cdef double room(self, Kernel kernel) noexcept nogil:
        return sqrt(self.allowance.largest / kernel.loops.itemsize) - 2 * PADDING

    cdef double load(self, Member* me, Kernel kernel, const Variables* x, Subset chosen) except -1 nogil:
        cdef Py_ssize_t k, size = chosen.count, distinct = 0
        cdef bint known = size == self.size and kernel.loops == self.loops
        cdef index* rows = <index*>reserve(&self.rows, (3 * size + PADDING) * sizeof(index))
        for k in range(size):
            known = known and rows[k] == x.row[chosen.members[k]]
            rows[k] = x.row[chosen.members[k]]
            distinct += k == 0 or rows[k] != rows[k - 1]
        if known:
            return 0
        self.stride = round_up(size, 2 * PADDING) + PADDING  # an odd multiple, so that rows share no cache sets
        if size * self.stride * kernel.loops.itemsize > <Py_ssize_t>self.matrix.size:
            self.make_room(me, size * self.stride * kernel.loops.itemsize)
        self.size, self.loops = size, kernel.loops
        if kernel.cost * (size * size - distinct * distinct) > SPREAD_COST * size * size:
            self.load_distinct(me, kernel, rows)
        else:
            kernel.block(me, rows, size, rows, size, self.matrix.data, self.stride)
        return kernel.cost * size * size

    cdef int load_distinct(self, Member* me, Kernel kernel, index* rows) except -1 nogil:
        """Where variables share rows, compute each value once, and then spread the matrix out in place."""
        cdef index* distinct = rows + self.size
        cdef index* place = distinct + self.size
        cdef Py_ssize_t k, count = 0, line = self.stride * self.loops.itemsize
        cdef void* source = reserve(&self.arrays, line)
        for k in range(self.size):
            count += k == 0 or rows[k] != rows[k - 1]
            distinct[count - 1], place[k] = rows[k], count - 1
        for k in range(self.size, round_up(self.size, PADDING)):  # the padding must be finite
            place[k] = 0
        kernel.block(me, distinct, count, distinct, count, self.matrix.data, self.stride)
        cdef char* matrix = <char*>self.matrix.data
        for k in range(self.size - 1, -1, -1):
            poll(me)
            memcpy(source, matrix + place[k] * line, round_up(count, PADDING) * self.loops.itemsize)
            self.loops.gather(&source, 1, place, 0, round_up(self.size, PADDING), matrix + k * line, 0)
        return 0

    cdef void forget(self) noexcept nogil:
        self.size = 0

    cdef int64_t solve(
        self, Variables* x, Subset chosen, const Survey* found, double relaxation, double goal, int64_t limit
    ) except -1 nogil:
        cdef Py_ssize_t k, size = self.size, stride = self.stride
        cdef double* arrays = <double*>reserve(&self.arrays, (6 + BLOCK_WORK_ROWS) * stride * sizeof(double))
        cdef double* gradient = arrays
        cdef double* low = arrays + stride
        cdef double* high = arrays + 2 * stride
        cdef double* beta = arrays + 3 * stride
        cdef uint8_t* group = <uint8_t*>(arrays + 4 * stride)
        cdef double* work = arrays + 6 * stride
        self.before = arrays + 5 * stride

        cdef double middle[2]  # only differences matter, and around zero float32 holds them best
        cdef index v
        for k in range(x.n_groups):
            middle[k] = multiplier(found, k)
        for k in range(size):
            v = chosen.members[k]
            group[k], low[k], high[k] = x.group[v], x.low[v], x.high[v]
            beta[k] = self.before[k] = x.beta[v]
            gradient[k] = x.gradient[v] - middle[group[k]]

        cdef Block block = Block(
            size, stride, x.n_groups, self.matrix.data, gradient, low, high, group, beta, relaxation, work
        )
        cdef int64_t updates = self.loops.smo(&block, goal, limit)
        for k in range(size):
            x.beta[chosen.members[k]] = beta[k]
            update_state(x, chosen.members[k])
        return updates
