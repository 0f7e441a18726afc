from libc.stdint cimport uint8_t

from .buffer cimport release, reserve, round_up
from .kernel cimport PADDING
from .simd cimport BLOCK_WORK_ROWS, Block, index
from .variables cimport multiplier, update_state


cdef class BlockSolver:
    def __dealloc__(self):
        release(&self.matrix)
        release(&self.arrays)

    cdef int64_t solve(
        self, Member* me, Kernel kernel, Variables* x, Subset chosen, const Survey* found, double goal, int64_t limit
    ) except -1 nogil:
        cdef Py_ssize_t k, size = chosen.count
        cdef Py_ssize_t stride = round_up(size, 2 * PADDING) + PADDING  # odd, so that rows share no cache sets
        cdef size_t bytes = size * stride * kernel.loops.itemsize
        if bytes > self.matrix.size:  # with room to grow: fresh pages are dear
            reserve(&self.matrix, max(bytes, min(2 * bytes, <size_t>LARGEST_MATRIX)))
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
