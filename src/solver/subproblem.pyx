from libc.stdint cimport uint8_t

from ..runtime.buffer cimport release, reserve, round_up
from ..simd.loops cimport PADDING, SMO_WORK_ROWS, WorkingSet, index
from .variables cimport lower, update_state, upper


cdef class Subproblem:
    def __cinit__(self, WorkingMatrix matrix):
        self.matrix = matrix

    def __dealloc__(self):
        release(&self.arrays)

    cdef int64_t solve(
        self, Variables* x, Subset chosen, const double* multipliers, double relaxation, double goal, int64_t limit
    ) except -1 nogil:
        cdef Py_ssize_t k, size = chosen.count, stride = round_up(size, 2 * PADDING) + PADDING
        cdef double* residual = <double*>reserve(&self.arrays, (5 + SMO_WORK_ROWS) * stride * sizeof(double))
        cdef double* low = residual + stride
        cdef double* high = low + stride
        cdef double* beta = high + stride
        cdef uint8_t* group = <uint8_t*>(beta + stride)
        cdef double* work = beta + 2 * stride

        cdef index v
        for k in range(size):
            v = chosen.members[k]
            group[k] = x.group[v]
            low[k] = lower(x, v)
            high[k] = upper(x, v)
            beta[k] = x.beta[v]
            # Only differences of residuals matter, and float32 holds them best around zero.
            residual[k] = x.residual[v] - multipliers[group[k]]

        cdef WorkingSet problem = WorkingSet(
            self.matrix.size, stride, x.n_groups, self.matrix.rows, self.matrix.first,
            residual, low, high, group, beta, relaxation, work,
        )
        cdef int64_t updates = self.matrix.loops.smo(&problem, goal, limit)
        for k in range(size):
            x.beta[chosen.members[k]] = beta[k]
            update_state(x, chosen.members[k])
        return updates
